//! What git's own files say. Running git would cost more than a whole call may.

mod rules;

use std::{
    fs,
    path::{Path, PathBuf},
};

pub use rules::GitRules;

use crate::{files, sys};

/// As many digits as git shows by default.
const SHORT_ID: usize = 7;

/// The git folder of the work tree whose root is `root`. As for git, a `.git` folder without a
/// `HEAD`, which sandboxes leave behind, makes no work tree.
pub fn dir_of(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    if fs::metadata(&dot_git).ok()?.is_dir() {
        return fs::symlink_metadata(dot_git.join("HEAD")).is_ok().then_some(dot_git);
    }
    Some(follow(root, files::read_text(&dot_git)?.strip_prefix("gitdir: ")?))
}

/// The folder that all the worktrees of a repository share.
pub fn common_dir(git_dir: &Path) -> PathBuf {
    let shared = onepen_git::common_dir(git_dir);
    if shared == git_dir { shared } else { sys::canonicalize(&shared).unwrap_or(shared) }
}

fn follow(base: &Path, line: &str) -> PathBuf {
    let target = base.join(line.trim_end_matches(['\r', '\n']));
    sys::canonicalize(&target).unwrap_or(target)
}

pub fn branch(git_dir: &Path) -> Option<String> {
    let head = files::read_text(&git_dir.join("HEAD"))?;
    let Some(name) = head.trim_end().strip_prefix("ref: ") else {
        let id = head.get(..SHORT_ID)?;
        return id.bytes().all(|digit| digit.is_ascii_hexdigit()).then(|| id.to_owned());
    };
    let name = name.strip_prefix("refs/heads/").unwrap_or(name);
    // A repository that keeps its refs in a reftable has only this placeholder in the file.
    (name != ".invalid").then(|| name.to_owned())
}
