//! Which changes to a file are still open: `HEAD` does not hold them.

use std::{cell::OnceCell, collections::BTreeSet};

use onepen_git::Committed;
use onepen_protocol::{Refusal, Version, WorkspacePath};
use onepen_work::Work;

use super::{
    LATEST,
    revert::merge_bytes,
    trail::{HOPS_READ, Hop, MOVES, bytes, checkouts},
};
use crate::{
    Coordinator,
    commands::{PUT_BACK, custody::HeadFiles, ownership::WorkedFile},
    journal::{contents::Blob, lineage::Act},
};

/// How many of the commits that `HEAD` has named are looked at.
const FORMER_HEADS: usize = 1_000;

/// Finds the open changes of some sessions.
pub(super) struct Open<'a> {
    coordinator: &'a Coordinator,
    is_mine: &'a dyn Fn(&str) -> bool,
    head: HeadFiles,
    former_heads: OnceCell<Vec<(String, i64)>>,
}

impl<'a> Open<'a> {
    pub(super) fn new(coordinator: &'a Coordinator, is_mine: &'a dyn Fn(&str) -> bool) -> Self {
        Self { coordinator, is_mine, head: coordinator.head_files(), former_heads: OnceCell::new() }
    }

    /// Anybody's open changes to a path, oldest first. A move belongs to its destination.
    pub(super) fn at(&mut self, path: &WorkspacePath, moves: usize) -> Result<Vec<Act>, Refusal> {
        let coordinator = self.coordinator;
        let now = coordinator.look_past_commands(path).ok();
        let now = now.and_then(|target| target.blob().map(Blob::version));
        let mut hops = coordinator.trail(path, (LATEST, now), LATEST as usize)?;
        let (head, work) = (self.head.get(path), coordinator.work_in(path)?);
        let clean = checkouts(&head);
        let mut clean_before: Vec<_> =
            (0..hops.len()).filter(|at| clean.contains(&hops[*at].old)).collect();
        clean_before.extend(clean.contains(&now).then_some(hops.len()));
        match (clean_before.pop(), head.bytes()) {
            (Some(mut start), stored) => {
                let is_there = hops[start..].iter().all(|hop| hop.new.is_some());
                if let Some(stored) = stored.filter(|_| is_there)
                    && self.reached_head(path, &head, &hops[start..])
                {
                    let last = hops.split_off(start);
                    hops = self.drop_committed(path, stored, last);
                } else {
                    // A file also looks committed when a session has removed another's lines from
                    // it or changed only its mode, or when it has moved away.
                    while let Some(earlier) = clean_before.pop()
                        && self.is_open(path, (&head, &work), &hops[earlier..start], moves)?
                    {
                        start = earlier;
                    }
                    hops.drain(..start);
                }
            }
            (None, None) => {}
            (None, Some(_)) if work.is_empty() => hops.clear(),
            (None, Some(_)) if coordinator.is_filtered(path) => {
                self.drop_before_last_commit(path, &head, &work, &mut hops);
            }
            (None, Some(stored)) => hops = self.drop_committed(path, stored, hops),
        }
        Ok(hops.into_iter().filter_map(|hop| hop.act).filter(|it| it.file.path == *path).collect())
    }

    /// The sessions' changes that make up their work in a file, under whichever names it has had,
    /// unless `found` has them all. A file's old name shows nothing once its move is committed.
    pub(super) fn behind(
        &self,
        file: &WorkedFile,
        found: &BTreeSet<(u64, WorkspacePath)>,
    ) -> Result<Vec<Act>, Refusal> {
        let own = file.work.owners().filter(|owner| (self.is_mine)(&owner.session));
        let own: BTreeSet<_> = own.map(|owner| owner.seq).collect();
        if own.iter().all(|seq| found.contains(&(*seq, file.path.clone()))) {
            return Ok(Vec::new());
        }
        let now = file.text.as_ref().map(Blob::version);
        let mut hops = self.coordinator.ancestry(&file.path, (LATEST, now), MOVES)?;
        let is_held = |hop: &Hop| hop.seq().is_some_and(|seq| own.contains(&seq));
        let Some(first) = hops.iter().position(is_held) else { return Ok(Vec::new()) };
        let mut acts: Vec<_> =
            hops.iter().filter(|hop| is_held(hop)).filter_map(|hop| hop.act.clone()).collect();
        // Taking back the making or the move of a committed file would take that file away.
        acts.retain(|act| {
            file.head == Committed::Absent || (act.file.old.is_some() && act.file.source.is_none())
        });
        // Lines that a session has since rewritten itself show no longer which change made them.
        let clean = checkouts(&file.head);
        hops.drain(..hops[..=first].iter().rposition(|hop| clean.contains(&hop.old)).unwrap_or(0));
        if let Some(stored) = file.head.bytes()
            && !self.coordinator.is_filtered(&file.path)
        {
            let open = self.drop_committed(&file.path, stored, hops).into_iter();
            acts.extend(open.filter(|hop| !is_held(hop)).filter_map(|hop| hop.act).filter(|act| {
                (self.is_mine)(&act.session) && act.file.source.is_none() && act.kind != PUT_BACK
            }));
        }
        Ok(acts)
    }

    /// Whether the last of these steps, which lead from what `HEAD` has back to that, is open.
    fn is_open(
        &mut self,
        path: &WorkspacePath,
        (head, work): (&Committed, &Work),
        round: &[Hop],
        moves: usize,
    ) -> Result<bool, Refusal> {
        let Some(last) = round.last().and_then(|hop| hop.act.as_ref()) else { return Ok(false) };
        if last.file.path != *path {
            return Ok(moves > 0
                && self.at(&last.file.path, moves - 1)?.iter().any(|act| act.seq == last.seq));
        }
        let modes = last.file.old_mode.zip(last.file.new_mode);
        if last.file.old == last.file.new && modes.is_some_and(|(a, b)| (a ^ b) & 0o100 != 0) {
            return Ok(work.mode.as_ref().is_some_and(|owner| owner.seq == last.seq));
        }
        Ok((self.is_mine)(&last.session) && !self.reached_head(path, head, round))
    }

    /// The other forms than `head` in which `HEAD` has had a path since a change. Git keeps whole
    /// seconds, so one from just before may be among them.
    fn forms_since(&mut self, path: &WorkspacePath, head: &Committed, act: &Act) -> Vec<Committed> {
        let former = self.former_heads.get_or_init(|| self.coordinator.former_heads(FORMER_HEADS));
        let later = former.iter().take_while(|(_, second)| *second >= act.at / 1_000).count();
        let mut forms = Vec::new();
        for (commit, _) in former.iter().take(later + 1) {
            if self.head.commit.as_ref() != Some(commit) {
                forms.push(self.head.in_commit(commit, path));
                forms.retain(|form| form != head);
                forms.dedup();
            }
        }
        forms
    }

    /// Whether an earlier `HEAD` held something of these steps that `head` lacks. Then `HEAD` has
    /// gone the way with them, by commits or by a switch of branches.
    fn reached_head(&mut self, path: &WorkspacePath, head: &Committed, hops: &[Hop]) -> bool {
        let Some(first) = hops.iter().find_map(|hop| hop.act.as_ref()) else { return false };
        self.forms_since(path, head, first).iter().any(|form| {
            let versions = checkouts(form);
            hops.iter().any(|hop| versions.contains(&hop.new))
                || hops.iter().rev().take(HOPS_READ).any(|hop| {
                    let holds = |file: &Committed| {
                        self.merged(path, [hop.old, hop.new], file.bytes()?)
                            .filter(|merged| Some(&merged[..]) == file.bytes())
                    };
                    holds(form).is_some() && holds(head).is_none()
                })
        })
    }

    /// `file`, with what changed from one version to the other.
    fn merged(
        &self,
        path: &WorkspacePath,
        versions: [Option<Version>; 2],
        file: &[u8],
    ) -> Option<Vec<u8>> {
        let [from, to] = versions.map(|version| self.coordinator.blob(version));
        let (from, to) = (from?, to?);
        let sides = [bytes(&from).unwrap_or_default(), bytes(&to).unwrap_or_default(), file];
        merge_bytes(sides, self.coordinator.settings.encoding_of(path)).ok()
    }

    /// For a file of which only a part was committed: takes each step that `head` holds out of
    /// `hops`, and out of `head`, newest first.
    fn drop_committed(&self, path: &WorkspacePath, head: &[u8], hops: Vec<Hop>) -> Vec<Hop> {
        let (mut head, mut open) = (head.to_vec(), Vec::new());
        for hop in hops.into_iter().rev().take(HOPS_READ) {
            if hop.old.is_none() || self.coordinator.blob(hop.old).is_none() {
                break;
            }
            if self.merged(path, [hop.old, hop.new], &head).is_some_and(|merged| merged == head) {
                head = self.merged(path, [hop.new, hop.old], &head).unwrap_or(head);
            } else {
                open.push(hop);
            }
        }
        open.reverse();
        open
    }

    /// For a file that git stores in a form that cannot be compared with it: keeps the steps from
    /// the sessions' oldest work on, and those since which no commit has changed the file.
    fn drop_before_last_commit(
        &mut self,
        path: &WorkspacePath,
        head: &Committed,
        work: &Work,
        hops: &mut Vec<Hop>,
    ) {
        let own = work.owners().filter(|owner| (self.is_mine)(&owner.session));
        let Some(oldest) = own.map(|owner| owner.seq).min() else { return hops.clear() };
        hops.retain(|hop| hop.act.is_some());
        let committed = hops.partition_point(|hop| {
            let mut older = hop.act.iter().filter(|act| act.seq < oldest);
            older.any(|act| !self.forms_since(path, head, act).is_empty())
        });
        hops.drain(..committed);
    }
}
