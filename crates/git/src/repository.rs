//! What the coordinator asks of a work tree's repository. Nothing here runs a filter or a hook.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use onepen_protocol::WorkspacePath;

use crate::{
    objects::Objects,
    run::{Error, Git, Result},
};

/// What git leaves in its folder while an operation waits for a person.
const STOPPED: [&str; 5] =
    ["MERGE_HEAD", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

/// The folder that all of a repository's work trees share, given one's own git folder.
pub fn common_dir(git_dir: &Path) -> PathBuf {
    let shared = read(git_dir.join("commondir"));
    shared.map_or_else(|| git_dir.to_owned(), |shared| git_dir.join(shared.trim_end()))
}

/// One of git's small files. A FIFO in its place would block for ever.
fn read(path: PathBuf) -> Option<String> {
    if path.is_file() { fs::read_to_string(path).ok() } else { None }
}

pub struct Repository {
    git: Git,
    dir: PathBuf,
    common_dir: PathBuf,
    head: Option<(HeadFiles, Option<String>)>,
}

/// The state of the files from which `HEAD`'s commit follows.
#[derive(PartialEq)]
struct HeadFiles {
    head: Option<String>,
    tip: Option<String>,
    reftables: [Option<String>; 2],
    packed: Option<(u64, Option<SystemTime>, Option<SystemTime>)>,
}

impl Repository {
    pub fn new(root: &Path, dir: &Path) -> Self {
        Self {
            git: Git::confined(root),
            dir: dir.to_owned(),
            common_dir: common_dir(dir),
            head: None,
        }
    }

    /// For questions that have no method here.
    pub fn git(&self) -> &Git {
        &self.git
    }

    /// The work tree's own git folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// `HEAD`'s commit, if there is one. Git runs only when that may have changed, or has failed.
    pub fn head(&mut self) -> Result<Option<String>> {
        let head = read(self.dir.join("HEAD"));
        let branch = head.as_ref().and_then(|head| head.strip_prefix("ref: "));
        let packed = fs::metadata(self.common_dir.join("packed-refs")).ok();
        let files = HeadFiles {
            tip: branch.and_then(|branch| read(self.common_dir.join(branch.trim_end()))),
            head,
            reftables: [&self.dir, &self.common_dir]
                .map(|dir| read(dir.join("reftable/tables.list"))),
            packed: packed.map(|file| (file.len(), file.modified().ok(), file.created().ok())),
        };
        if let Some((seen, commit)) = &self.head
            && *seen == files
        {
            return Ok(commit.clone());
        }
        let commit = self.git.resolve("HEAD")?;
        if commit.is_none() && files.tip.is_some() {
            return Err(Error::failed(&["cat-file"], "the branch of `HEAD` is damaged"));
        }
        self.head = Some((files, commit.clone()));
        Ok(commit)
    }

    /// When `HEAD` last moved, if that was by a commit. Without a reflog, that may have been now.
    pub fn committed_at(&self) -> Option<SystemTime> {
        let log = self.dir.join("logs/HEAD");
        let Some(text) = read(log.clone()) else { return Some(SystemTime::now()) };
        let (_, message) = text.lines().next_back()?.split_once('\t')?;
        if message.starts_with("commit") { fs::metadata(log).ok()?.modified().ok() } else { None }
    }

    /// When the stash last changed, if it holds anything.
    pub fn stashed_at(&self) -> Option<SystemTime> {
        fs::metadata(self.common_dir.join("logs/refs/stash")).ok()?.modified().ok()
    }

    /// The files that a sparse checkout leaves out of the work tree.
    pub fn sparse_paths(&self) -> Result<Vec<WorkspacePath>> {
        if !self.dir.join("info/sparse-checkout").exists() {
            return Ok(Vec::new());
        }
        let entries = self.git.index_entries()?;
        Ok(paths(entries.iter().filter(|entry| entry.is_skipped).map(|entry| entry.path.as_str())))
    }

    /// Whether a merge, a rebase, a cherry-pick or a revert has stopped halfway.
    pub fn is_stopped(&self) -> bool {
        STOPPED.iter().any(|name| self.dir.join(name).exists())
    }

    /// The paths on which git reports a conflict.
    pub fn unmerged(&self) -> Result<Vec<WorkspacePath>> {
        let entries = self.git.list(&["ls-files", "-z", "--unmerged"])?;
        let mut paths = paths(entries.iter().filter_map(|entry| Some(entry.split_once('\t')?.1)));
        paths.dedup();
        Ok(paths)
    }

    /// The paths at which the index differs from `HEAD`, conflicts included.
    pub fn staged(&self) -> Result<Vec<WorkspacePath>> {
        let question =
            ["diff-index", "--cached", "-z", "--name-only", "--no-renames", "HEAD", "--"];
        Ok(paths(self.git.list(&question)?.iter().map(String::as_str)))
    }

    /// The files that git tracks although a rule would ignore them.
    pub fn tracked_despite_rules(&self) -> Result<Vec<WorkspacePath>> {
        let question = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        Ok(paths(self.git.list(&question)?.iter().map(String::as_str)))
    }

    /// The paths at which two commits differ.
    pub fn changed_between(&self, old: &str, new: &str) -> Result<Vec<WorkspacePath>> {
        let question = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new];
        Ok(paths(self.git.list(&question)?.iter().map(String::as_str)))
    }

    /// The repository's other work trees that lie inside this one, in an ignored folder or not.
    pub fn inner_work_trees(&self) -> Vec<WorkspacePath> {
        let inside = |entry: fs::DirEntry| {
            let link = read(entry.path().join("gitdir"))?;
            let root = entry.path().join(link.trim_end()).parent()?.canonicalize().ok()?;
            let names = root.strip_prefix(self.git.root().canonicalize().ok()?).ok()?.iter();
            let names = names.map(|name| name.to_str()).collect::<Option<Vec<_>>>()?;
            WorkspacePath::parse(&names.join("/")).ok()
        };
        let entries = fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten();
        entries.flatten().filter_map(inside).collect()
    }

    /// A reader of committed files of up to `max_bytes`.
    pub fn objects(&self, max_bytes: u64) -> Objects {
        Objects::new(&self.git, max_bytes)
    }
}

/// Git can hold names that no workspace path can, and onepen has nothing to say of those.
fn paths<'a>(names: impl Iterator<Item = &'a str>) -> Vec<WorkspacePath> {
    names.filter_map(|name| WorkspacePath::parse(name).ok()).collect()
}
