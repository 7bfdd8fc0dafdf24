//! The person's own uncommitted work, which git knows of and onepen may never have seen.

use onepen_client::Link;
use onepen_git::Git;
use onepen_protocol::{
    WorkspacePath,
    history::NoteFiles,
    records::{OUTSIDE, PERSON},
};

/// The files that one call names.
const PATHS_PER_CALL: usize = 1_000;

/// Puts that work on record, if one of these names stands for the person. Git runs here, since it
/// may start a filter, which the coordinator never does.
pub fn note_work(link: &Link, sessions: &[String]) -> anyhow::Result<()> {
    let workspace = link.workspace();
    if workspace.git_dir().is_none()
        || !sessions.iter().any(|name| name == PERSON || name == OUTSIDE)
    {
        return Ok(());
    }
    let git = Git::for_user(workspace.root()).with("GIT_OPTIONAL_LOCKS", "0");
    let entries =
        git.list(&["status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules"])?;
    let paths: Vec<_> =
        entries.iter().filter_map(|entry| WorkspacePath::parse(entry.get(3..)?).ok()).collect();
    for paths in paths.chunks(PATHS_PER_CALL) {
        link.call(&NoteFiles { paths: paths.to_vec() })?;
    }
    Ok(())
}
