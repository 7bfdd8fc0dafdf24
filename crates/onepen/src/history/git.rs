//! The person's own git, with their settings, filters and hooks.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use anyhow::Context;
use onepen_git::Git;
use onepen_protocol::Code;
use onepen_workspace::Workspace;

use crate::output;

/// Git in the workspace, and the work tree's git folder.
pub(super) fn of(workspace: &Workspace) -> anyhow::Result<(Git, &Path)> {
    let folder = workspace.git_dir().ok_or_else(|| {
        let message = format!("{} is no git work tree.", output::path(workspace.root()));
        Code::InvalidArgument.refuse(message, "Run `git init` there first.")
    })?;
    Ok((Git::for_user(workspace.root()), folder))
}

/// Takes the lock on a file, which ends with the process, and says so if that means waiting.
pub(super) fn lock(path: &Path, waits_for: &str) -> anyhow::Result<File> {
    let cannot = || format!("{} cannot be locked", output::path(path));
    let file =
        File::options().create(true).append(true).read(true).open(path).with_context(cannot)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            anstream::eprintln!("Waiting for {waits_for} to end.");
            file.lock().with_context(cannot)?;
        }
        Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
    }
    Ok(file)
}
