//! The workspace's private folder, which holds staging, the record of the state and the holder's pid.
//!
//! It is `onepen/` in the git folder, or else `.onepen/` in the root. Once it is the latter it
//! stays so, since `git init` must not strand a running coordinator or the evidence in staging.

use std::path::{Path, PathBuf};

use onepen_protocol::Refusal;

use crate::{
    files::{self, cannot},
    git,
    state::Record,
    sys,
};

pub const IN_ROOT: &str = ".onepen";
const IN_GIT: &str = "onepen";
pub const STAGING: &str = "staging";

/// Whether `root` has been served with its private folder in it.
pub fn is_in_root(root: &Path) -> bool {
    root.join(IN_ROOT).join(STAGING).is_dir()
}

/// Where the private folder is, if there is one.
pub fn find(root: &Path) -> PathBuf {
    usable_git_dir(root).map_or_else(|| root.join(IN_ROOT), |git_dir| git_dir.join(IN_GIT))
}

/// Makes the private folder where [`find`] will see it once it holds staging.
pub fn make(root: &Path) -> Result<PathBuf, Refusal> {
    let mount = |path| sys::identify(path).ok().map(|file| (file.volume, file.mount));
    let git_dir = usable_git_dir(root);
    if let Some(git_dir) = git_dir.as_deref().filter(|git_dir| mount(git_dir) == mount(root)) {
        let folder = git_dir.join(IN_GIT);
        files::make_private(&folder)?;
        return Ok(folder);
    }
    let folder = root.join(IN_ROOT);
    files::make_private(&folder)?;
    files::hide_from_git(&folder).map_err(cannot("write in", &folder))?;
    Ok(folder)
}

fn usable_git_dir(root: &Path) -> Option<PathBuf> {
    git::dir_of(root).filter(|git_dir| !is_in_root(root) && !serves_another(git_dir, root))
}

/// A copy of a linked worktree or of a submodule points at the git folder of its original.
fn serves_another(git_dir: &Path, root: &Path) -> bool {
    !git_dir.starts_with(root)
        && Record::read(&git_dir.join(IN_GIT)).is_some_and(|Record { folder, .. }| {
            !folder.is(root) && git::dir_of(folder.path()).as_deref() == Some(git_dir)
        })
}
