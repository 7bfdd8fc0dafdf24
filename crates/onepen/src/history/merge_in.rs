//! Has the coordinator merge files into the tree and move `HEAD`, with an index to match.
//!
//! The coordinator takes the last step, so that a kill of this process cannot cut it short.

use std::collections::HashMap;

use onepen_client::{Cancel, Link, list, new_id};
use onepen_git::{Difference, Entry, HeadMove, PreparedMove};
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    branches::{Incoming, MergeIn, MergedIn, Overlap, Stored},
    resolve::KeptBytes,
};

use super::{git::Checkout, sandbox, tree_merge::merge_entry};

/// How often the index is prepared again because another git has written it meanwhile.
const TRIES: usize = 20;
/// How the name of the empty file starts, in SHA-1 and in SHA-256. `git add -N` stages that.
const EMPTY: [&str; 2] = ["e69de29bb2d1d643", "473a0f4c3be8a936"];

pub(super) fn request(files: Vec<Incoming>) -> MergeIn {
    MergeIn { id: new_id(), files, umask: Some(onepen_workspace::umask()), ..MergeIn::default() }
}

/// One file of a request. A filter runs here, in the caller's sandbox.
pub(super) fn incoming(checkout: &mut Checkout, file: &Difference) -> Result<Incoming, Refusal> {
    let path = WorkspacePath::parse(&file.path)?;
    let is_filtered = checkout.trees.objects.is_filtered(&path)?;
    let stored = |entry: &Entry| {
        let question = ["cat-file", "--filters", &format!("--path={}", file.path), &entry.object];
        let bytes =
            (is_filtered && entry.mode != Entry::LINK).then(|| checkout.git.pipe(&question, &[]));
        let checked_out = bytes.transpose()?.map(|bytes| KeptBytes::new(&bytes));
        Ok::<_, Refusal>(Stored { mode: entry.mode, object: entry.object.clone(), checked_out })
    };
    let [old, new] = [&file.old, &file.new].map(|side| side.as_ref().map(stored).transpose());
    Ok(Incoming { path, from: None, old: old?, new: new? })
}

/// Sends the request. `Stale` means that `HEAD` has moved on from where `head_move` starts.
pub(super) fn send(
    checkout: &mut Checkout,
    link: &Link,
    request: MergeIn,
    head_move: Option<&HeadMove>,
) -> Result<MergedIn, Refusal> {
    let request = MergeIn { moves_head: head_move.is_some(), ..request };
    let send = |checkout: &Checkout| match link.change(&request.id, &request, &Cancel::default()) {
        Err(refusal)
            if request.session.is_some() && sandbox::is_for_want_of_a_socket(link, &refusal) =>
        {
            Ok(sandbox::merge_in(checkout, &request)?)
        }
        reply => reply,
    };
    let Some(head_move) = head_move else { return send(checkout) };
    for _ in 0..TRIES {
        prepare(checkout, &request.id, head_move, head_move.old.as_deref())?;
        let reply = send(checkout)?;
        if !matches!(reply, MergedIn::Stale)
            || checkout.git.resolve("HEAD")? != head_move.old
            || checkout.branch()? != head_move.branch
        {
            return Ok(reply);
        }
    }
    Err(Code::FileBusy.refuse(
        "Another git keeps writing the index, so nothing was changed.",
        "Try again when it is done.",
    ))
}

/// Writes a move down, with an index that holds its new commit plus whatever is staged over `base`.
pub(super) fn prepare(
    checkout: &mut Checkout,
    id: &str,
    head_move: &HeadMove,
    base: Option<&str>,
) -> onepen_git::Result<PreparedMove> {
    let root = checkout.workspace.root();
    let prepared = PreparedMove::new(root, &checkout.git_dir, id, head_move.clone())?;
    let (index, trees) = (prepared.index(), &mut checkout.trees);
    let staged = index.index_entries()?;
    let staged: HashMap<_, _> = staged.iter().map(|it| (it.path.as_str(), it)).collect();
    let base = trees.root_of(base)?;
    let (mut entries, mut skipped) = (Vec::new(), Vec::new());
    for Difference { path, old, new } in trees.differences(&base, &head_move.new)? {
        let staged = staged.get(path.as_str());
        if staged.is_some_and(|it| it.is_unmerged) {
            continue;
        }
        let is_intent =
            |it: &Entry| old.is_none() && EMPTY.iter().any(|id| it.object.starts_with(id));
        let own = staged.map(|it| it.entry.clone()).filter(|entry| !is_intent(entry));
        let (entry, _) = merge_entry(trees, [&old, &own, &new])?;
        skipped.extend(staged.filter(|it| it.is_skipped && entry.is_some()).map(|it| &*it.path));
        entries.push((path, entry));
    }
    index.update_index(&entries)?;
    if !skipped.is_empty() {
        index.skip_in_index(&skipped)?;
    }
    Ok(prepared)
}

/// Such as "a.txt, lines 4-6".
pub(super) fn place(Overlap { path, lines }: &Overlap) -> String {
    let spans = lines.iter().map(|span| match span.len() {
        ..=1 => span.start.to_string(),
        _ => format!("{}-{}", span.start, span.end - 1),
    });
    match &lines[..] {
        [] => path.to_string(),
        [span] if span.len() == 1 => format!("{path}, line {}", span.start),
        _ => format!("{path}, lines {}", list(spans)),
    }
}
