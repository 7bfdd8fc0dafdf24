//! What the coordinator must know of a workspace beside its files. A simulation has its own.

use std::path::Path;

use onepen_protocol::{Refusal, Version, WallMs, WorkspacePath};
use onepen_tree::{News, Probe, Stamp, Wakeup};

pub trait Surroundings: Send + Sync {
    /// Whether git ignores the file, so that its contents are shown to no other session.
    fn is_ignored(&self, path: &WorkspacePath) -> bool;
    fn branch(&self) -> Option<String>;
    /// Whether the root and the state are still the ones that were opened.
    fn is_intact(&self) -> bool;
    /// Whether the file is a program's output that is never put back, such as a lockfile.
    fn is_generated(&self, _: &WorkspacePath) -> bool {
        false
    }
    /// Without one, no command can run.
    fn work_tree(&self) -> Option<&dyn WorkTree> {
        None
    }
    /// `None` outside git.
    fn repository(&self) -> Option<&dyn Repository> {
        None
    }
}

/// Looks at files' metadata.
pub trait WorkTree {
    fn watch(&self) -> Box<dyn Watcher>;
    fn probe(&self, path: &WorkspacePath) -> Probe;
    /// `None` unless a file is there.
    fn size(&self, path: &WorkspacePath) -> Option<u64>;
    /// The root's absolute path.
    fn root(&self) -> String;
    /// The time on the clock that stamps files.
    fn now(&self) -> WallMs;
    /// The version of a file that `Disk` refuses to read, since it lies in another work tree.
    fn nested_version(&self, path: &WorkspacePath) -> Option<Version>;
    /// Installs the `git` shim, and returns its folder.
    fn git_shim(&self) -> Option<String>;
}

/// Knows which files may have changed. [`onepen_tree::Tree`] describes each method.
pub trait Watcher: Send {
    fn look(&mut self);
    fn dirty_paths(&self) -> Vec<WorkspacePath>;
    fn accept(&mut self, path: &str, stamp: Option<Stamp>);
    fn suspect(&mut self, path: &str);
    fn glance(&mut self);
    fn take_news(&mut self) -> News;
    fn wakeup(&self) -> Option<Wakeup>;
    fn is_watched(&self) -> bool;
    fn suspect_count(&self) -> usize;
    fn is_suspect(&self, path: &str) -> bool;
    fn pin(&mut self, path: &str);
    fn unpin(&mut self, path: &str);
    fn is_pinned(&self, path: &str) -> bool;
    fn take_departed(&mut self) -> Vec<WorkspacePath>;
    fn take_ignored_suspects(&mut self) -> Vec<WorkspacePath>;
    fn unwatched_folder<'a>(&self, path: &'a str) -> Option<&'a str>;
    fn was_hidden(&self, path: &str) -> bool;
    fn nested(&self) -> Vec<WorkspacePath>;
}

/// What git has committed. Commits go by their ids.
pub trait Repository {
    fn head(&self) -> Result<Option<String>, Refusal>;
    /// The work tree's root and its git folder, where real git can move `HEAD`.
    fn folders(&self) -> Option<(&Path, &Path)> {
        None
    }
    /// It serves one job, and is then dropped.
    fn reader(&self) -> Box<dyn CommitReader>;
    fn changed_between(&self, old: &str, new: &str) -> Result<Vec<WorkspacePath>, Refusal>;
    /// When `HEAD` last moved, if that was by a commit and not by a pull, a switch or a reset.
    fn committed_at(&self) -> Option<WallMs>;
    /// When the stash last changed, if it holds anything.
    fn stashed_at(&self) -> Option<WallMs> {
        None
    }
    /// Whether a merge, a rebase, a cherry-pick or a revert has stopped halfway.
    fn is_stopped(&self) -> bool {
        false
    }
    /// The paths on which git reports a conflict.
    fn unmerged(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(Vec::new())
    }
    /// The paths at which the index differs from `HEAD`.
    fn staged(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(Vec::new())
    }
    /// The files that a sparse checkout leaves out.
    fn sparse_paths(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(Vec::new())
    }
    /// The files that git tracks although a rule would ignore them.
    fn tracked_despite_rules(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(Vec::new())
    }
    /// The repository's other work trees that lie inside this one.
    fn inner_work_trees(&self) -> Vec<WorkspacePath> {
        Vec::new()
    }
}

pub trait CommitReader {
    fn file(&mut self, commit: &str, path: &WorkspacePath) -> Result<InCommit, Refusal>;
    /// The name under which the commit has a file, if that differs only in a case that git ignores.
    fn other_spelling(
        &mut self,
        _commit: &str,
        _: &WorkspacePath,
    ) -> Result<Option<WorkspacePath>, Refusal> {
        Ok(None)
    }
    /// Whether the commit is known to hold these bytes of the work tree's, for an opaque file.
    fn holds(&mut self, _commit: &str, _: &WorkspacePath, _: &[u8]) -> Result<bool, Refusal> {
        Ok(false)
    }
    /// Whether the work tree can show that a file has this mode in git.
    fn keeps_mode(&mut self, _mode: u32) -> Result<bool, Refusal> {
        Ok(true)
    }
}

/// A path in a commit.
pub enum InCommit {
    Absent,
    /// `converts` says that git converts its line endings.
    File {
        bytes: Vec<u8>,
        mode: u32,
        converts: bool,
    },
    /// Only a filter can say how it is checked out, and the coordinator runs none: a sandboxed
    /// command can write one. Or it is too large. `form` tells one from another.
    Opaque {
        form: String,
        is_too_large: bool,
    },
}
