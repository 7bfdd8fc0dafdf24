//! Gives the work of journal format 1 its records, by playing each file's changes again.
//!
//! That format kept only who owned each line last. The changes themselves are on record, though.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use onepen_journal::{
    Actor, ChangeKind,
    checkpoint::TrackerCursor,
    lineage::{self, Act, LATEST},
    work,
};
use onepen_ownership::{Change, Lines, TrackedFile};
use onepen_protocol::{Refusal, WorkspacePath};

use crate::{
    surroundings::InCommit,
    tracker::records::{Records, state},
};

/// How many changes before a file's oldest work are looked at. Their lines may all be replaced.
const EARLIER_CHANGES: usize = 100;

pub(super) fn replay(records: &mut Records, cursor: &TrackerCursor) -> Result<(), Refusal> {
    let (source, old) = (records.source, work::format1(records.source.db)?);
    if old.is_empty() {
        return Ok(());
    }
    // Tool calls after the cursor are taken in later, as any are.
    let later = lineage::events_after(source.db, cursor.event, LATEST as usize)?;
    let later =
        later.into_iter().filter_map(|(_, header)| header).filter(|it| !it.kind.is_scanned());
    let later: HashSet<_> = later.map(|header| header.seq).collect();

    let mut waiting: Vec<_> = old.iter().map(|it| (it.path.clone(), it.seq, LATEST)).collect();
    let mut acts = BTreeMap::new();
    while let Some((path, oldest, until)) = waiting.pop() {
        let mut own = lineage::before(source.db, &path, until, LATEST as usize)?;
        own.retain(|act| !later.contains(&act.header.seq));
        let start = first_open(records, &path, &own, oldest)?;
        for act in own.split_off(start) {
            let moved = act.file.source.clone().map(|from| (from, oldest, act.header.seq));
            if acts.insert((act.header.seq, act.file.path.clone()), act).is_none() {
                waiting.extend(moved);
            }
        }
    }
    let mut steps: Vec<Act> = Vec::new();
    for act in acts.into_values() {
        let last = steps.iter_mut().rfind(|step| step.file.path == act.file.path);
        if !last.is_some_and(|last| last.absorb_put_back(&act)) {
            steps.push(act);
        }
    }

    let (head, mut begun, mut skipped) = (records.head.clone(), BTreeSet::new(), BTreeMap::new());
    for Act { header, file: row } in &steps {
        let mut change = Change::new(header.seq, header.at, header.actor.clone());
        change.candidates.extend((header.kind == ChangeKind::Uncertain).then_some(Actor::Person));
        // A change whose result has aged out shows only in the next one's, which is then uncertain.
        let others: &mut Vec<Actor> = skipped.entry(row.old_path()).or_default();
        let Some(new) = source.snapshot(&row.path, state(row.new, row.new_mode))? else {
            others.push(header.actor.clone());
            continue;
        };
        change.candidates.extend(others.drain(..).filter(|other| *other != header.actor));
        let (from, is_first) = (row.old_path(), begun.insert(row.old_path().clone()));
        let file = match (source.snapshot(from, state(row.old, row.old_mode))?, records.get(from)?)
        {
            (Some(old), None) if is_first => TrackedFile::new(old.as_ref(), false),
            (Some(old), _) => records.open(from, old.as_ref(), head.as_deref(), &change)?,
            (None, Some(file)) => file,
            (None, None) => {
                let mut file = records.open(from, None, head.as_deref(), &change)?;
                if let Some(committed) = file.committed() {
                    file = TrackedFile::new(Some(&committed), file.converts());
                }
                file
            }
        };
        let version = row.old.map(|version| version.to_string()).unwrap_or_default();
        if old.iter().any(|it| it.path == *from && it.pre_conflict.as_ref() == Some(&version)) {
            records.put_pre_conflict(from, Some(&file))?;
        }
        records.apply_change(file, (header, change), row, new.as_ref())?;
        begun.insert(row.path.clone());
    }
    begun.iter().try_for_each(|path| records.follow_head(path).map(drop))
}

/// Where among a path's changes it was last as `HEAD` has it, before its oldest work.
fn first_open(
    records: &mut Records,
    path: &WorkspacePath,
    acts: &[Act],
    oldest: u64,
) -> Result<usize, Refusal> {
    let last =
        acts.partition_point(|act| act.header.seq < oldest).min(acts.len().saturating_sub(1));
    let (first, head) = (last.saturating_sub(EARLIER_CHANGES), records.head.clone());
    let committed = records.in_commit(head.as_deref(), path)?;
    for (at, act) in acts.iter().enumerate().take(last + 1).skip(first).rev() {
        let is_committed = match (records.source.blob(act.at_path(path).0)?, &committed) {
            (Some(None), InCommit::Absent) => true,
            (Some(Some(old)), InCommit::File { bytes, .. }) => {
                Lines::new(old.bytes()).same_as(&Lines::new(bytes))
            }
            // What a filter has stored cannot be compared, so format 1's own word counts.
            (_, InCommit::Opaque { .. }) => true,
            _ => false,
        };
        if is_committed {
            return Ok(at);
        }
    }
    Ok(first)
}
