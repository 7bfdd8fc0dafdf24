//! A side copy: a work tree of the same repository that holds one git tree, and the tree's own
//! dependencies.
//!
//! Git is not told of it, so the user's filters apply and `git` works in it, but no list shows it.
//! Git rewrites only the files that differ, and what it ignores stays, so builds are incremental.

mod dependencies;
mod environment;
mod local_files;
mod python;
mod walk;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    path::{Component, Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::Context;
use onepen_git::{Entry, Git, common_dir, missing_is_fine};
use onepen_protocol::{Version, WorkspacePath};
use onepen_workspace::Workspace;
use serde::{Deserialize, Serialize};

use self::{dependencies::Provided, environment::Relocation};
use super::git::{self, Checkout};
use crate::output;

/// In the state folder. It has a folder for each copy, with these in it.
const COPIES: &str = "mine";
const TREE: &str = "tree";
const GIT: &str = "git";
const LOCK: &str = "lock";
const STATE: &str = "state.json";
/// Only where the repository cannot be written.
const OBJECTS: &str = "objects";
const MORE_OBJECTS: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES";

pub(super) enum Head<'a> {
    /// A branch's full name.
    On(&'a str),
    /// Detached at a commit, if there is any.
    At(Option<&'a str>),
}

pub(super) struct Contents<'a> {
    pub head: Head<'a>,
    pub tree: &'a str,
}

/// What a copy was left with.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// The caller's name for the contents.
    label: Option<String>,
    /// Of the files that git had checked out.
    stamp: Option<u64>,
    provided: BTreeMap<String, Provided>,
    python: python::Known,
}

/// A side copy that is this process's alone.
pub(super) struct SideCopy {
    home: PathBuf,
    relocation: Relocation,
    state: State,
    _lock: File,
}

impl SideCopy {
    /// The copy in which hooks run and commits are rebased.
    pub(super) fn for_git(checkout: &Checkout) -> anyhow::Result<Self> {
        Self::open(&checkout.workspace, "git", "another commit's hooks")
    }

    pub(super) fn open(workspace: &Workspace, name: &str, waits_for: &str) -> anyhow::Result<Self> {
        let copies = copies_folder(workspace)?;
        let home = copies.join(name);
        fs::create_dir_all(home.join(TREE))
            .and_then(|()| fs::create_dir_all(home.join(GIT)))
            .with_context(|| cannot(&home))?;
        let lock = git::lock(&home.join(LOCK), waits_for)?;
        // The lock's time is that of the last use.
        File::options()
            .write(true)
            .open(home.join(LOCK))?
            .set_modified(std::time::SystemTime::now())?;
        remove_unused(&copies, workspace.settings()?.history_days)?;
        let state = missing_is_fine(fs::read(home.join(STATE)))?;
        let state = state.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let relocation = Relocation::new(workspace.root(), &home.join(TREE));
        Ok(Self { home, relocation, state, _lock: lock })
    }

    pub(super) fn root(&self) -> PathBuf {
        self.home.join(TREE)
    }

    /// A file in the copy's own git folder.
    pub(super) fn git_file(&self, name: &str) -> PathBuf {
        self.home.join(GIT).join(name)
    }

    pub(super) fn git(&self) -> Git {
        let git = Git::for_user(&self.root());
        self.own_objects().into_iter().fold(git, |git, objects| git.with(MORE_OBJECTS, objects))
    }

    /// Has git store what is new beside the copy, and not in the repository.
    pub(super) fn take_new_objects(&self, checkout: &mut Checkout) -> io::Result<()> {
        let (own, shared) = (self.home.join(OBJECTS), common_dir(&checkout.git_dir).join(OBJECTS));
        fs::create_dir_all(&own)?;
        checkout.use_git(checkout.git.with("GIT_OBJECT_DIRECTORY", own).with(MORE_OBJECTS, shared));
        Ok(())
    }

    fn own_objects(&self) -> Option<PathBuf> {
        Some(self.home.join(OBJECTS)).filter(|objects| objects.is_dir())
    }

    /// Whether the copy was filled under this label, and no command has changed it since.
    pub(super) fn holds(&self, label: &str) -> bool {
        self.state.label.as_deref() == Some(label) && self.is_untouched()
    }

    pub(super) fn set_label(&mut self, label: String) -> anyhow::Result<()> {
        self.state.label = Some(label);
        self.save()
    }

    pub(super) fn fill(&mut self, checkout: &Checkout, contents: &Contents) -> anyhow::Result<()> {
        let is_untouched = self.is_untouched();
        self.lay_out(&common_dir(&checkout.git_dir), &contents.head)
            .with_context(|| cannot(&self.home))?;
        let git = self.git();
        let plain = [
            "-c",
            "core.fsmonitor=",
            "-c",
            "submodule.recurse=false",
            "-c",
            "core.sparseCheckout=false",
        ];
        git.ask(&[&plain[..], &["read-tree", "--reset", "-u", contents.tree]].concat())?;
        if !is_untouched {
            let spared = self
                .state
                .provided
                .keys()
                .map(|path| format!("--exclude=/{}", escape_pattern(path)));
            let spared: Vec<_> = spared.collect();
            let spared: Vec<_> = spared.iter().map(String::as_str).collect();
            git.ask(&[&plain[..], &["clean", "-ffdq"], &spared].concat())?;
        }
        if self.root().join(".gitmodules").exists() {
            self.fill_submodules(checkout.workspace.root(), &git, &self.root())?;
        }
        (self.state.label, self.state.stamp) = (None, Some(self.stamp()?));
        self.save()
    }

    /// Gives the copy the tree's dependencies and local settings. `installs` says that the next
    /// command may write to them.
    pub(super) fn provide(&mut self, checkout: &Checkout, installs: bool) -> anyhow::Result<()> {
        let wanted = local_files::find(checkout.workspace.root(), &checkout.git_dir)?;
        for step in dependencies::plan(&self.relocation, wanted, &self.state.provided, installs)? {
            // Until the step has ended, the path counts as provided and out of date.
            self.state.provided.insert(step.path.clone(), Provided::default());
            self.save()?;
            match step.take(&self.relocation).with_context(|| cannot(&self.home))? {
                Some(provided) => self.state.provided.insert(step.path, provided),
                None => self.state.provided.remove(&step.path),
            };
            self.save()?;
        }
        Ok(())
    }

    /// A word of a command, which may be a path into the shared tree.
    pub(super) fn relocate(&self, word: &OsStr) -> OsString {
        self.relocation.word(word)
    }

    /// Changes the variables of a command that would lead it back into the shared tree.
    pub(super) fn lead_into(&self, command: &mut Command) {
        self.relocation.variables(command);
        command.envs(self.own_objects().map(|objects| (MORE_OBJECTS, objects)));
    }

    /// Does the same for a Python outside the tree that has it as an editable install.
    pub(super) fn lead_python_into(&mut self, command: &mut Command) -> anyhow::Result<()> {
        let known = self.state.python.clone();
        python::lead_into(&self.relocation, command, &mut self.state.python);
        if known == self.state.python { Ok(()) } else { self.save() }
    }

    fn is_untouched(&self) -> bool {
        self.state.stamp.is_some() && self.stamp().ok() == self.state.stamp
    }

    fn stamp(&self) -> io::Result<u64> {
        let own = ["HEAD", "index"].map(|name| self.git_file(name));
        walk::stamp(&self.root(), &self.home.join(GIT), &own, |path| {
            self.state.provided.contains_key(path)
        })
    }

    fn save(&self) -> anyhow::Result<()> {
        let fresh = self.home.join("state.new");
        fs::write(&fresh, serde_json::to_vec(&self.state)?)?;
        fs::rename(&fresh, self.home.join(STATE)).with_context(|| cannot(&self.home))
    }

    /// Writes the three files by which git knows a linked work tree.
    fn lay_out(&self, common_dir: &Path, head: &Head) -> io::Result<()> {
        // What else is there is from a git that was killed, or that stopped halfway.
        for entry in fs::read_dir(self.home.join(GIT))? {
            let entry = entry?;
            if !entry.file_name().to_string_lossy().ends_with("index")
                && !entry.file_name().to_string_lossy().starts_with("sharedindex.")
            {
                dependencies::remove(&entry.path())?;
            }
        }
        dependencies::remove(&self.root().join(".git"))?;
        fs::write(self.root().join(".git"), format!("gitdir: ../{GIT}\n"))?;
        fs::write(self.git_file("commondir"), way(&self.home.join(GIT), common_dir)? + "\n")?;
        let head = match head {
            Head::On(branch) => format!("ref: {branch}\n"),
            Head::At(commit) => format!("{}\n", commit.unwrap_or("ref: refs/heads/onepen-mine")),
        };
        fs::write(self.git_file("HEAD"), head)
    }

    /// Checks out the commit that `git`'s index names, of each submodule that `shared` has.
    fn fill_submodules(&self, shared: &Path, git: &Git, copy: &Path) -> anyhow::Result<()> {
        for module in git.index_entries()?.iter().filter(|it| it.entry.mode == Entry::SUBMODULE) {
            let (shared, copy) = (shared.join(&module.path), copy.join(&module.path));
            if shared.join(".git").exists() {
                let index = format!("{:?}-index", Version::of(copy.as_os_str().as_encoded_bytes()));
                let git = Git::for_user(&shared).with("GIT_INDEX_FILE", self.git_file(&index));
                let git = git.with("GIT_WORK_TREE", &copy);
                let fill = [
                    "-c",
                    "core.fsmonitor=",
                    "read-tree",
                    "--no-recurse-submodules",
                    "--reset",
                    "-u",
                    &module.entry.object,
                ];
                match git.ask(&fill) {
                    Ok(_) => self.fill_submodules(&shared, &git, &copy)?,
                    Err(error) => dependencies::warn(&format!(
                        "the copy lacks the submodule {}: {error}",
                        module.path
                    )),
                }
            }
        }
        Ok(())
    }
}

fn cannot(home: &Path) -> String {
    format!("The side copy {} cannot be made", output::path(home))
}

/// In the state folder or, where a sandbox lets nothing be written there, in the temporary one.
fn copies_folder(workspace: &Workspace) -> anyhow::Result<PathBuf> {
    let copies = workspace.state_dir().context("The workspace has no state")?.join(COPIES);
    let probe = || File::options().create(true).append(true).open(copies.join(LOCK));
    if fs::create_dir_all(&copies).and_then(|()| probe()).is_ok() {
        return Ok(copies);
    }
    let copies = temporary_copies(workspace);
    onepen_workspace::make_private(&copies)?;
    Ok(copies)
}

fn temporary_copies(workspace: &Workspace) -> PathBuf {
    let root = Version::of(workspace.root().as_os_str().as_encoded_bytes());
    std::env::temp_dir().join(format!("onepen-{COPIES}-{root:?}"))
}

/// The path from one folder to another, relative if they share a volume.
fn way(from: &Path, to: &Path) -> io::Result<String> {
    let (from, to) = (dunce::canonicalize(from)?, dunce::canonicalize(to)?);
    let shared =
        from.components().zip(to.components()).take_while(|(one, other)| one == other).count();
    if shared == 0 {
        return Ok(to.to_string_lossy().into_owned());
    }
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let names =
        up.chain(to.components().skip(shared)).map(|name| name.as_os_str().to_string_lossy());
    Ok(names.collect::<Vec<_>>().join("/"))
}

fn escape_pattern(path: &str) -> String {
    path.chars()
        .flat_map(|it| ("\\*?[ ".contains(it).then_some('\\')).into_iter().chain([it]))
        .collect()
}

fn homes(copies: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(copies).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes the copies that were last used more than `days` ago. Any can be made again.
fn remove_unused(copies: &Path, days: u64) -> io::Result<()> {
    let kept = Duration::from_secs(days.saturating_mul(24 * 60 * 60));
    for home in homes(copies) {
        let Ok(lock) = File::open(home.join(LOCK)) else { continue };
        let is_old = lock.metadata()?.modified()?.elapsed().is_ok_and(|age| age > kept);
        // The lock's file stays, for whoever waits on it.
        if is_old && lock.try_lock().is_ok() {
            homes(&home)
                .filter(|it| !it.ends_with(LOCK))
                .try_for_each(|it| dependencies::remove(&it))?;
        }
    }
    Ok(())
}

pub(super) fn remove_from_copies(
    workspace: &Workspace,
    paths: &[WorkspacePath],
) -> anyhow::Result<()> {
    let folders = workspace.state_dir().map(|state| state.join(COPIES)).into_iter();
    for home in folders.chain([temporary_copies(workspace)]).flat_map(|copies| homes(&copies)) {
        let Ok(tree) = home.join(TREE).canonicalize() else { continue };
        for file in
            paths.iter().map(|path| path.names().fold(tree.clone(), |at, name| at.join(name)))
        {
            // A link on the way leads out of the copy.
            let is_inside = file
                .parent()
                .and_then(|it| it.canonicalize().ok())
                .is_some_and(|it| it.starts_with(&tree));
            if is_inside && file.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(&file)
                    .with_context(|| format!("{} cannot be removed", output::path(&file)))?;
            }
        }
    }
    Ok(())
}
