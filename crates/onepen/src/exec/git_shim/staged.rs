//! Notes what a session's `git add` stages, so that a refusal can put the index back as it was.
//! Otherwise every later commit would be refused too, or would take that work.

use std::{collections::BTreeMap, fs, path::PathBuf};

use onepen_git::{Entry, Git};
use onepen_protocol::Version;

use super::objection::Judge;

type Index = BTreeMap<String, Entry>;
/// By path, the entries before the session's first `git add` and after its last.
type Noted = BTreeMap<String, [Option<Entry>; 2]>;

pub struct Staging {
    git: Git,
    file: PathBuf,
    before: Index,
    noted: Noted,
}

impl Staging {
    pub fn begin(judge: &Judge) -> Option<Self> {
        let workspace = judge.link.workspace();
        let session = Version::of(judge.session().unwrap_or_default().as_bytes());
        let file = workspace.git_dir()?.join(format!("onepen-staged-{session:?}"));
        let git = Git::for_user(workspace.root());
        let (before, head) = (index(&git).ok()?, git.resolve("HEAD").ok()?);
        let stored = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let (then, mut noted): (Option<String>, Noted) = stored.unwrap_or_default();
        // What was committed since, or staged anew by somebody else, is not the session's any more.
        noted.retain(|path, [_, after]| then == head && before.get(path) == after.as_ref());
        Some(Self { git, file, before, noted })
    }

    /// Comes after `git add`.
    pub fn note(mut self) {
        let mut write = || -> anyhow::Result<()> {
            let after = index(&self.git)?;
            for path in self.before.keys().chain(after.keys()) {
                let [old, new] = [&self.before, &after].map(|index| index.get(path));
                if old != new {
                    self.noted.entry(path.clone()).or_insert([old.cloned(), None])[1] =
                        new.cloned();
                }
            }
            Ok(fs::write(
                &self.file,
                serde_json::to_vec(&(self.git.resolve("HEAD")?, &self.noted))?,
            )?)
        };
        if write().is_err() {
            tracing::warn!("what git has staged cannot be noted");
        }
    }

    /// Says whether it has unstaged anything.
    pub fn take_back(judge: &Judge) -> bool {
        let Some(Self { git, file, noted, .. }) = Self::begin(judge) else { return false };
        let entries: Vec<_> = noted.into_iter().map(|(path, [before, _])| (path, before)).collect();
        let restore = || -> anyhow::Result<_> {
            git.update_index(&entries)?;
            Ok(fs::remove_file(file)?)
        };
        !entries.is_empty()
            && restore().inspect_err(|_| tracing::warn!("the index cannot be put back")).is_ok()
    }
}

fn index(git: &Git) -> onepen_git::Result<Index> {
    Ok(git
        .index_entries()?
        .into_iter()
        .filter(|it| !it.is_unmerged)
        .map(|it| (it.path, it.entry))
        .collect())
}
