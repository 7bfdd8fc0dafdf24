//! Lets the commands on sessions' work do without the coordinator, where a host's sandbox allows no
//! socket. The host's hooks settle such a command, as they do any other.

use std::{fs, io::ErrorKind};

use onepen_client::Link;
use onepen_coordinator::OnRecord;
use onepen_git::{Entry, LockedMove, PreparedMove, missing_is_fine};
use onepen_protocol::{
    Code, Refusal,
    branches::{Incoming, MergeIn, MergedIn, Overlap, Stored},
};
use onepen_text::merge_keeping;
use onepen_workspace::Workspace;

use super::git::Checkout;

/// Whether this process may not connect to any coordinator.
pub fn is_cut_off(workspace: &Workspace) -> bool {
    workspace.connect().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// Asks the coordinator, or else the journal.
pub(super) fn ask<Q: OnRecord>(link: &Link, question: &Q) -> Result<Q::Reply, Refusal> {
    match link.call(question) {
        Err(refusal) if is_for_want_of_a_socket(link, &refusal) => {
            question.answer(link.workspace())
        }
        answer => answer,
    }
}

pub(super) fn is_for_want_of_a_socket(link: &Link, refusal: &Refusal) -> bool {
    refusal.code == Code::CoordinatorUnavailable && is_cut_off(link.workspace())
}

/// Ends a commit as the coordinator would: merges what its hooks have changed, and moves `HEAD`.
pub(super) fn merge_in(checkout: &Checkout, request: &MergeIn) -> onepen_git::Result<MergedIn> {
    let root = checkout.workspace.root();
    if request.moves_head {
        let locked = PreparedMove::open(root, &checkout.git_dir, &request.id)?.lock()?;
        if locked.map(LockedMove::finish).transpose()?.is_none() {
            return Ok(MergedIn::Stale);
        }
    }
    let mut kept = Vec::new();
    for file in &request.files {
        let lines = merge_file(checkout, file)?;
        kept.extend(lines.map(|lines| Overlap { path: file.path.clone(), lines }));
    }
    Ok(MergedIn::Done { files: request.files.len(), kept })
}

/// Returns the lines at which the tree's own stand.
fn merge_file(
    checkout: &Checkout,
    Incoming { path, old, new, .. }: &Incoming,
) -> onepen_git::Result<Option<Vec<std::ops::Range<usize>>>> {
    let place = checkout.workspace.root().join(path.as_str());
    if place.is_symlink() || old.iter().chain(new).any(|side| side.mode == Entry::LINK) {
        return Ok(Some(Vec::new()));
    }
    let check_out = |side: &Stored| {
        let path = format!("--path={}", path.as_str());
        checkout.git.pipe(&["cat-file", "--filters", &path, &side.object], &[])
    };
    let [old, new] = [old, new].map(|side| side.as_ref().map(check_out).transpose());
    match (old?, missing_is_fine(fs::read(&place))?, new?) {
        (_, found, new) if found == new => {}
        (Some(old), Some(found), Some(new)) => {
            let merged = merge_keeping([&old, &found, &new], None);
            fs::write(place, merged.bytes)?;
            return Ok(merged.overlap);
        }
        (None, None, Some(new)) => {
            place.parent().map(fs::create_dir_all).transpose()?;
            fs::write(place, new)?;
        }
        (old, found, None) if old == found => fs::remove_file(place)?,
        _ => return Ok(Some(Vec::new())),
    }
    Ok(None)
}
