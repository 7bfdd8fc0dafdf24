//! The answers that follow from the record: some changes alone, all but some, and each line's owner.

use std::ops::Range;

use crate::{
    change::{Change, Snapshot},
    file::{Applied, HEADER, Id, Part, Role, State, TrackedFile, reversed, spread},
    lines::Lines,
};

/// Some of a file's changes, applied to what `HEAD` has.
#[derive(Clone, Debug)]
pub struct Selection {
    /// What `HEAD` has, with `needs` applied.
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
    /// The other changes that these build on. With any, `after` holds those too.
    pub needs: Vec<Change>,
    /// Counts of lines.
    pub added: usize,
    pub removed: usize,
    pub(crate) hunks: Vec<Id>,
}

/// Why some changes cannot be taken out.
#[derive(Clone, Debug)]
pub struct Overlap {
    /// One of them.
    pub earlier: Box<Change>,
    /// The change that builds on it.
    pub later: Change,
    /// Where that is in the present text, from 0. It is empty where lines were only removed.
    pub lines: Range<usize>,
    /// It has made a file in the place of one that was deleted.
    pub has_made_file: bool,
}

impl TrackedFile {
    /// The changes that `picks`, alone. `None` if none of them is uncommitted here.
    pub fn select(&self, picks: &dyn Fn(&Change) -> bool) -> Option<Selection> {
        let is_picked = |id: Id| self.is_open(id) && picks(self.change(id));
        self.open().find(|id| is_picked(*id))?;
        let (in_head, needs) = (self.in_head(), self.needs());
        let is_work = |id: Id| self.hunks[id].role == Role::Work;
        let mut applied = in_head.clone();
        self.open().for_each(|id| applied[id] = is_picked(id) && is_work(id));
        loop {
            spread(&mut applied, &needs, |id| self.is_open(id));
            let Some(missing) = self.missing_from(&applied) else { break };
            applied[missing] = true;
        }
        let mut before = in_head.clone();
        self.open().for_each(|id| {
            before[id] = applied[id] && is_work(id) && !is_picked(id) && !self.is_blank(id)
        });
        spread(&mut before, &needs, |id| self.is_open(id));

        // Formatting comes along with the lines that it lays out, or when its author commits.
        for id in self.open().filter(|id| !is_work(*id)) {
            let is_on_picked = |needed: &Id| applied[*needed] && !before[*needed];
            let is_formatting = self.hunks[id].role == Role::Formatting;
            let is_on_lines = needs[id].iter().any(is_on_picked) && is_formatting;
            if (is_on_lines || is_picked(id)) && needs[id].iter().all(|needed| applied[*needed]) {
                applied[id] = true;
            }
        }
        let text = self.lines.iter().filter(|line| line.part == Part::Text);
        let count = |from: &[bool], to: &[bool]| {
            text.clone().filter(|line| line.is_in(to) && !line.is_in(from)).count()
        };
        let others = self.open().filter(|id| before[*id] && is_work(*id) && !is_picked(*id));
        Some(Selection {
            before: self.snapshot(&before),
            after: self.snapshot(&applied),
            needs: self.changes_of(others).into_iter().cloned().collect(),
            added: count(&before, &applied),
            removed: count(&applied, &before),
            hunks: self.open().filter(|id| applied[*id]).collect(),
        })
    }

    /// Whether the person has made an empty file with this hunk. That goes with whoever fills it.
    fn is_blank(&self, id: Id) -> bool {
        let added = self.lines.iter().filter(|line| line.added() == Some(id));
        self.hunks[id].presence && !self.change(id).actor.is_session() && added.count() == HEADER
    }

    /// An open hunk without which these give no proper file: one whose last line is followed by
    /// more, or that is new under a name which it no longer has.
    fn missing_from(&self, applied: &[bool]) -> Option<Id> {
        let lacks = |id: &Id| self.is_open(*id) && !applied[*id];
        let shown = self.shown(applied);
        let name = &self.lines[*shown.first()?];
        let is_gits = |id: Id| self.is_open(id) && self.hunks[id].role == Role::Git;
        if name.added().is_some_and(is_gits)
            && let Some(mover) = name.removed.iter().copied().find(lacks)
        {
            return Some(mover);
        }
        let is_unended = |at: usize| !Lines::ends_a_line(self.bytes_of(&self.lines[at]));
        let two = shown.get(HEADER..)?.windows(2).find(|two| is_unended(two[0]))?;
        two.iter().flat_map(|at| &*self.lines[*at].removed).copied().find(lacks)
    }

    /// The file without the changes that `picks`.
    pub fn revert(&self, picks: &dyn Fn(&Change) -> bool) -> Result<Option<Snapshot>, Overlap> {
        Ok(self.snapshot(&self.without(picks)?))
    }

    /// Whether [`revert`](Self::revert) takes back just what the change with this seq did.
    pub fn has_all_of(&self, seq: u64) -> bool {
        let mut hunks = (0..self.hunks.len()).filter(|id| self.change(*id).seq == seq).peekable();
        let moved_others = (0..self.hunks.len()).any(|id| {
            let states = [State::Open(seq), State::Dropped(seq)];
            states.contains(&self.hunks[id].state) && self.change(id).seq != seq
        });
        (!self.is_folded(seq) && !moved_others)
            && (hunks.peek().is_some() && hunks.all(|id| self.is_open(id)))
    }

    /// Whether the change with this seq may have lost lines that its author has since replaced.
    pub fn is_folded(&self, seq: u64) -> bool {
        0 < self.facts.folded && seq <= self.facts.folded
    }

    pub(crate) fn without(&self, picks: &dyn Fn(&Change) -> bool) -> Result<Applied, Overlap> {
        let needs = self.needs();
        let is_picked = |id: Id| self.is_open(id) && picks(self.change(id));
        let is_work = |id: Id| self.hunks[id].role == Role::Work;
        // Others' work stays, with the formatting that it builds on.
        let mut stays = vec![false; needs.len()];
        self.open().for_each(|id| stays[id] = is_work(id) && !is_picked(id));
        spread(&mut stays, &needs, |id| self.is_open(id));
        let mut goes: Vec<_> = (0..needs.len()).map(|id| is_picked(id) && !stays[id]).collect();
        let needed_by = reversed(&needs);
        if let Some(earlier) = self.open().rfind(|id| stays[*id] && is_picked(*id) && is_work(*id))
        {
            let mut above = vec![false; needs.len()];
            above[earlier] = true;
            spread(&mut above, &needed_by, |id| self.is_open(id));
            let later = self.open().find(|id| above[*id] && is_work(*id) && !is_picked(*id));
            return Err(self.overlap(earlier, later.unwrap_or(earlier)));
        }
        spread(&mut goes, &needed_by, |id| self.is_open(id));
        let mut applied: Applied =
            self.in_tree().iter().zip(goes).map(|(is, goes)| *is && !goes).collect();
        self.bring_back(&mut applied, &needs, picks);
        match self.missing_from(&applied) {
            Some(earlier) => {
                let later = self.open().rfind(|id| applied[*id]);
                Err(self.overlap(earlier, later.unwrap_or(earlier)))
            }
            None => Ok(applied),
        }
    }

    /// Applies the others' hunks that the picked changes dropped, where their place is as it was.
    fn bring_back(&self, applied: &mut [bool], needs: &[Vec<Id>], picks: &dyn Fn(&Change) -> bool) {
        let extents = self.extents();
        for id in 0..applied.len() {
            let Some(dropper) = self.dropper(id) else { continue };
            let around =
                extents[id].start.saturating_sub(1)..(extents[id].end + 1).min(self.lines.len());
            let mut neighbours = self.lines[around].iter().flat_map(|line| line.hunks());
            applied[id] = (picks(dropper) && !picks(self.change(id)))
                && needs[id].iter().all(|needed| applied[*needed])
                && !neighbours.any(|other| applied[other] && self.change(other).seq > dropper.seq);
        }
    }

    fn overlap(&self, earlier: Id, later: Id) -> Overlap {
        let (shown, extent) = (self.shown(&self.in_tree()), self.extents().swap_remove(later));
        let [start, end] = [extent.start, extent.end]
            .map(|at| shown.partition_point(|other| *other < at).saturating_sub(HEADER));
        let has_made_file = self.hunks[later].presence;
        let [earlier, later] = [earlier, later].map(|id| self.change(id).clone());
        Overlap { earlier: earlier.into(), later, lines: start..end, has_made_file }
    }

    /// For each line of the present text, the uncommitted change that wrote it. A line that was
    /// only laid out anew keeps its owner.
    pub fn blame(&self) -> Vec<Option<&Change>> {
        let owners = self.owners(|hunk, _| self.hunks[hunk].role == Role::Formatting);
        owners.into_iter().map(|id| Some(self.change(id?))).collect()
    }

    /// For each line of the present text, its open hunk, or else the one that this has replaced
    /// where `inherits` says so of the two.
    pub(crate) fn owners(&self, inherits: impl Fn(Id, Id) -> bool) -> Vec<Option<Id>> {
        let mut replaced = vec![Vec::new(); self.hunks.len()];
        for line in &self.lines {
            if let Some(adder) = line.added().filter(|id| self.is_open(*id)) {
                line.removed.iter().for_each(|id| replaced[*id].push(adder));
            }
        }
        let mut owner: Vec<_> = (0..self.hunks.len()).collect();
        for id in self.open() {
            let mut below = replaced[id].iter().map(|below| owner[*below]);
            owner[id] = below.find(|below| inherits(id, *below)).unwrap_or(id);
        }
        let text = self.shown(&self.in_tree()).into_iter().skip(HEADER);
        text.map(|at| self.lines[at].added().filter(|id| self.is_open(*id)).map(|id| owner[id]))
            .collect()
    }

    /// The work tree's file, once it has caught up with `HEAD` wherever no work is in the way.
    pub fn caught_up(&self) -> Option<Snapshot> {
        let mut applied = self.in_head();
        self.open().for_each(|id| applied[id] = self.hunks[id].role != Role::Git);
        spread(&mut applied, &self.needs(), |id| self.is_open(id));
        self.snapshot(&applied)
    }

    /// The work that stands in the place of a committed change.
    pub fn overriding(&self) -> Vec<&Change> {
        let needs = self.needs();
        let is_gits = |id: &Id| self.is_open(*id) && self.hunks[*id].role == Role::Git;
        let work = self.open().filter(|id| self.hunks[*id].role == Role::Work);
        self.changes_of(work.filter(|id| needs[*id].iter().any(is_gits)))
    }
}
