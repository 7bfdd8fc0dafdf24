//! Whether a run of git would take another session's work.
//!
//! A host's hook asks this too, from outside the sandbox, so no question to git runs a filter.

use std::{collections::BTreeSet, fs, path::Path};

use onepen_client::Link;
use onepen_git::{Git, Objects};
use onepen_protocol::{
    argument,
    command::{GuardedFile, ListGuardedWork},
    history::Blame,
    limits::FILE_BYTES_DEFAULT,
};

use super::intent::Intent;

/// How many files a refusal names.
const FILES_NAMED: usize = 5;

pub struct Judge {
    pub link: Link,
    /// Git in the folder from which its paths start.
    git: Git,
    /// The files with others' work.
    files: Vec<GuardedFile>,
}

impl Judge {
    /// `None` if nothing is at stake.
    pub fn new(link: Link, folder: &Path) -> Option<Self> {
        let guarded = link.call(&ListGuardedWork {}).ok()?;
        let is_at_stake = !guarded.git_is_stopped && !guarded.files.is_empty();
        is_at_stake.then(|| Self { link, git: Git::for_user(folder), files: guarded.files })
    }

    /// The name of the session that runs git.
    pub fn session(&self) -> Option<String> {
        Some(self.link.welcome().ok()?.session?.name)
    }

    /// What is refused, and what to do instead.
    pub fn objection(&self, intent: &Intent) -> Option<[String; 2]> {
        let commit_own = || {
            let session = self.session().map_or("NAME".into(), |name| argument(&name));
            format!(
                "Commit your own lines with `onepen commit --session {session} -m TEXT`, or name only your own files."
            )
        };
        let (act, taken, instead) = match intent {
            Intent::Switch { target: Some(target) } if !self.is_elsewhere(target) => return None,
            Intent::Switch { .. } => {
                let instead = "`onepen commit --branch BRANCH -m TEXT` puts your work on a branch without a switch. For the rest, use a tree of your own (`git worktree add ../NAME BRANCH`).";
                ("switch branches under", None, instead.to_owned())
            }
            Intent::Stash { staged, untracked, paths } => {
                let taken =
                    if *staged { self.staged(paths)? } else { self.named(paths, *untracked)? };
                let instead = "Stash only your own files (`git stash push -- PATHS`), or pull with `onepen sync`.";
                ("stash", Some(taken), instead.to_owned())
            }
            Intent::Add { untracked, paths } => {
                ("stage", Some(self.named(paths, *untracked)?), commit_own())
            }
            Intent::Commit { all, include, paths } => {
                let names_files = *all || !paths.is_empty();
                let mut taken =
                    if names_files { self.named(paths, false)? } else { BTreeSet::new() };
                if *include || !names_files {
                    taken.extend(self.staged_with_others_work()?);
                }
                ("commit", Some(taken), commit_own())
            }
        };
        let is_taken = |file: &&GuardedFile| {
            taken.as_ref().is_none_or(|taken| taken.contains(file.path.as_str()))
        };
        let files: Vec<_> = self.files.iter().filter(is_taken).collect();
        let refused = format!(
            "git was not run: it would {act} other sessions' uncommitted work, in {}.",
            name_files(&files)
        );
        (!files.is_empty()).then_some([refused, instead])
    }

    fn list(&self, question: &[&str], paths: &[String]) -> Option<BTreeSet<String>> {
        let mut arguments = [&["-c", "core.fsmonitor="], question, &["--"]].concat();
        arguments.extend(paths.iter().map(String::as_str).chain(paths.is_empty().then_some(":/")));
        Some(self.git.list(&arguments).ok()?.into_iter().collect())
    }

    /// The files that these paths stand for. None stand for all.
    fn named(&self, paths: &[String], untracked: bool) -> Option<BTreeSet<String>> {
        let others: &[_] = if untracked { &["--others", "--exclude-standard"] } else { &[] };
        let mut files =
            self.list(&[&["ls-files", "-z", "--cached", "--full-name"], others].concat(), paths)?;
        files.extend(self.staged(paths)?);
        Some(files)
    }

    fn staged(&self, paths: &[String]) -> Option<BTreeSet<String>> {
        match self.git.resolve("HEAD").ok()? {
            Some(head) => self.list(
                &["diff-index", "-z", "--cached", "--name-only", "--no-renames", &head],
                paths,
            ),
            None => self.list(&["ls-files", "-z", "--cached", "--full-name"], paths),
        }
    }

    /// A file of which only a part is staged may hold the caller's lines alone.
    fn staged_with_others_work(&self) -> Option<BTreeSet<String>> {
        let root = self.link.workspace().root();
        let (git, mut staged) = (Git::confined(root), self.staged(&[])?);
        let (index, head) = (git.index_entries().ok()?, git.resolve("HEAD").ok()?);
        let mut objects = Objects::new(&git, FILE_BYTES_DEFAULT);
        let mut is_without = |file: &GuardedFile| {
            let entry = &index.iter().find(|it| it.path == file.path.as_str())?.entry;
            let text = objects.check_out(&file.path, entry).ok()??;
            let committed = head.as_ref().and_then(|head| objects.stored(head, &file.path).ok());
            let committed = committed.as_ref().and_then(|it| it.bytes()).unwrap_or_default();
            let on_disk = fs::read(root.join(file.path.as_str())).unwrap_or_default();
            let [text, committed, on_disk] =
                [&*text, committed, &on_disk].map(String::from_utf8_lossy);
            let runs = self
                .link
                .call(&Blame { path: file.path.clone() })
                .map(|it| it.runs)
                .unwrap_or_default();
            let others = runs
                .iter()
                .filter(|run| run.session.as_ref().is_some_and(|it| file.sessions.contains(it)));
            let mut lines = others.flat_map(|run| run.text.lines());
            let committed: BTreeSet<_> = committed.lines().collect();
            let added: BTreeSet<_> =
                text.lines().filter(|line| !committed.contains(line)).collect();
            Some(!text.lines().eq(on_disk.lines()) && !lines.any(|line| added.contains(line)))
        };
        for file in &self.files {
            if staged.contains(file.path.as_str()) && is_without(file) == Some(true) {
                staged.remove(file.path.as_str());
            }
        }
        Some(staged)
    }

    /// Whether a name stands for another branch, be it only a remote's so far, or for a commit.
    fn is_elsewhere(&self, target: &str) -> bool {
        let target = if target == "-" { "@{-1}" } else { target };
        let ask = |question: &[&str]| self.git.ask(question).ok();
        let resolve =
            |name: &str| ask(&["rev-parse", "-q", "--verify", "--symbolic-full-name", name]);
        match resolve(target) {
            Some(name) => Some(name) != resolve("HEAD"),
            // A target with a wildcard is a pattern of paths.
            None if target.contains(['*', '?', '[']) => false,
            None => {
                ask(&["for-each-ref", "--format=%(refname)", &format!("refs/remotes/*/{target}")])
                    .is_some_and(|found| !found.is_empty())
            }
        }
    }
}

fn name_files(files: &[&GuardedFile]) -> String {
    let name = |file: &&GuardedFile| format!("{} ({})", file.path, file.sessions.join(", "));
    let named = files.iter().take(FILES_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match files.len().saturating_sub(FILES_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
