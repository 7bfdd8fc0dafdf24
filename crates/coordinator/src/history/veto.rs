//! The parser's veto on taking some of a file's changes without the others: an undo, or a commit.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use onepen_journal::{
    Actor, contents,
    lineage::{self, LATEST},
};
use onepen_ownership::{Change, Selection, Snapshot, TrackedFile};
use onepen_protocol::{Refusal, Version, WorkspacePath};
use onepen_syntax::Fault;
use onepen_text::Document;

use crate::tracker::records::Source;

/// How many of a file's newest changes are searched for the one that is in an undo's way.
const LATER_CHANGES: usize = 32;

/// A file that an undo would break.
pub(super) struct Broken {
    pub path: WorkspacePath,
    /// The last of its changes that are undone.
    pub seq: u64,
    pub fault: Fault,
    /// Who made the newest of its other changes, and with which seq.
    pub later: Option<(Actor, u64)>,
}

/// `texts` gives a file as it is, and as it would be without `undoes`.
pub(super) fn of_undo<'a>(
    source: Source,
    undoes: &BTreeSet<(u64, WorkspacePath)>,
    texts: impl Fn(&WorkspacePath) -> Option<[&'a [u8]; 2]>,
) -> Result<Vec<Broken>, Refusal> {
    let mut spans = BTreeMap::new();
    for (seq, path) in undoes {
        spans.entry(path).or_insert((*seq, *seq)).1 = *seq;
    }
    let mut broken = Vec::new();
    for (path, (first, seq)) in spans {
        let Some([now, result]) = texts(path) else { continue };
        let Some([before, after]) = versions(source, path, first..=seq)? else { continue };
        let Some(fault) = judge(source, path, [after, before], now, result)? else { continue };
        let acts = lineage::before(source.db, path, LATEST, LATER_CHANGES)?;
        let mut headers = acts.into_iter().map(|act| act.header);
        let later = headers.rfind(|it| !undoes.contains(&(it.seq, path.clone())));
        let later = later.map(|it| (it.actor, it.seq));
        broken.push(Broken { path: path.clone(), seq, fault, later });
    }
    Ok(broken)
}

/// Selects as [`TrackedFile::select`] does. Changes that would break the file alone need the earlier
/// ones of others, as if they had built on their lines.
pub(super) fn select(
    source: Source,
    path: &WorkspacePath,
    file: &TrackedFile,
    takes: &dyn Fn(&Change) -> bool,
) -> Result<Option<(Selection, Option<Fault>)>, Refusal> {
    let Some(alone) = file.select(takes) else { return Ok(None) };
    let (own, mut others): (Vec<_>, Vec<_>) = file.changes().into_iter().partition(|it| takes(it));
    let span = own.first().map_or(0, |it| it.seq)..=own.last().map_or(0, |it| it.seq);
    others.retain(|other| other.seq < *span.end());
    if others.is_empty() || !alone.needs.is_empty() {
        return Ok(Some((alone, None)));
    }
    let Some(versions) = versions(source, path, span)? else { return Ok(Some((alone, None))) };
    let fault_of = |selection: &Selection| {
        let [onto, result] = [&alone.before, &selection.after].map(bytes);
        judge(source, path, versions, onto, result)
    };
    let Some(fault) = fault_of(&alone)? else { return Ok(Some((alone, None))) };
    let with = |needed: &dyn Fn(&Change) -> bool| {
        let is_needed = |change: &Change| others.contains(&change) && needed(change);
        let mut selection = file.select(&|change| takes(change) || is_needed(change))?;
        selection.needs.extend(others.iter().copied().filter(|it| needed(it)).cloned());
        Some(selection)
    };
    for actor in others.iter().map(|change| &change.actor).collect::<BTreeSet<_>>() {
        if let Some(selection) = with(&|change| change.actor == *actor)
            && fault_of(&selection)?.is_none()
        {
            return Ok(Some((selection, Some(fault))));
        }
    }
    Ok(with(&|_| true).map(|selection| (selection, Some(fault))))
}

fn bytes(snapshot: &Option<Snapshot>) -> &[u8] {
    snapshot.as_ref().map_or(&[], |it| &it.bytes)
}

/// The file before the first of some changes and after the last, if it had this path then.
fn versions(
    source: Source,
    path: &WorkspacePath,
    span: RangeInclusive<u64>,
) -> Result<Option<[Version; 2]>, Refusal> {
    let row = |seq: u64| -> Result<_, Refusal> {
        let act = lineage::before(source.db, path, seq + 1, 1)?.pop();
        Ok(act.filter(|act| act.header.seq == seq).map(|act| act.file))
    };
    let before = row(*span.start())?.and_then(|row| row.old);
    Ok(before.zip(row(*span.end())?.and_then(|row| row.new)).map(Into::into))
}

/// What is wrong with `result`, which is `onto` with the change from one version to another.
fn judge(
    source: Source,
    path: &WorkspacePath,
    change: [Version; 2],
    onto: &[u8],
    result: &[u8],
) -> Result<Option<Fault>, Refusal> {
    if !onepen_syntax::is_parsed(path.as_str(), result.len())
        || change.contains(&Version::of(result))
    {
        return Ok(None);
    }
    let [from, to] = change.map(|version| contents::load(source.db, version));
    let Some((from, to)) = from?.zip(to?) else { return Ok(None) };
    let encoding = source.settings.encoding_of(path);
    let texts = [from.bytes(), to.bytes(), onto, result].map(|it| Document::decode(it, encoding));
    let [Ok(from), Ok(to), Ok(onto), Ok(result)] = texts else { return Ok(None) };
    Ok(onepen_syntax::veto(path.as_str(), [from.text(), to.text(), onto.text()], result.text()))
}
