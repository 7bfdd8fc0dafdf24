//! Recognises recorded hunks in a version that another program has made: git, as it commits,
//! reverts or pops a stash, or anything that writes an old copy.
//!
//! Nothing is guessed line by line. A set of whole hunks is tried, and counts only if it gives the
//! very text, of the whole file or of a stretch between two lines that nobody has touched.

use std::{num::NonZeroU32, ops::Range};

use crate::file::{Applied, Id, Role, Row, State, TrackedFile};

/// How many points in time, and how many authors, are tried for one stretch. Past that, a version
/// is recorded as a change of its own, which loses nothing.
const TRIES: usize = 256;

/// Some lines of the record, and what the new version has in their place.
pub(crate) struct Stretch<'a> {
    pub lines: Range<usize>,
    pub rows: &'a [Row<'a>],
    /// The hunks there that may be applied or not.
    pub hunks: Vec<Id>,
}

/// Looks for the hunks that give a version.
pub(crate) struct Search<'a> {
    file: &'a TrackedFile,
    needs: Vec<Vec<Id>>,
    pub applied: Applied,
}

impl<'a> Search<'a> {
    pub(crate) fn new(file: &'a TrackedFile, applied: Applied) -> Self {
        Self { file, needs: file.needs(), applied }
    }

    pub(crate) fn whole<'r>(&self, rows: &'r [Row], free: impl Fn(Id) -> bool) -> Stretch<'r> {
        let hunks = (0..self.applied.len()).filter(|id| free(*id)).collect();
        Stretch { lines: 0..self.file.lines.len(), rows, hunks }
    }

    /// The stretches that hold `free` hunks and do not read as `rows` yet. A line ends one only if
    /// both `HEAD` and the work tree have it at the same place of `rows`, so a diff that slides
    /// over repeated lines cannot cut a hunk in two.
    pub(crate) fn stretches<'r>(
        &self,
        rows: &'r [Row],
        free: impl Fn(Id) -> bool,
    ) -> Vec<Stretch<'r>> {
        let (file, extents) = (self.file, self.file.extents());
        let mut free: Vec<_> = (0..extents.len()).filter(|id| free(*id)).collect();
        if free.is_empty() {
            return Vec::new();
        }
        free.sort_by_key(|id| extents[*id].start);
        let [in_head, in_tree] = [file.in_head(), file.in_tree()].map(|applied| {
            let shown = file.shown(&applied);
            let (found, mut places) = (file.places(&shown, rows), vec![None; file.lines.len()]);
            // Counted from 1, a row's number takes a quarter of the room.
            let narrow = |row: usize| NonZeroU32::new(u32::try_from(row + 1).ok()?);
            shown.iter().zip(found).for_each(|(at, row)| places[*at] = row.and_then(narrow));
            places
        });
        let shared = (0..file.lines.len()).filter(|at| in_head[*at] == in_tree[*at]);
        let bounds = shared.filter_map(|at| Some((at, in_head[at]?.get() as usize - 1)));

        let (mut stretches, mut free) = (Vec::new(), free.into_iter().peekable());
        let (mut from, mut hunks, mut reach) = ((0, 0), Vec::new(), 0);
        for (at, row) in bounds.chain([(file.lines.len(), rows.len())]) {
            while let Some(id) = free.next_if(|id| extents[*id].start <= at) {
                reach = reach.max(extents[id].end);
                hunks.push(id);
            }
            if at >= reach {
                hunks.sort_unstable();
                let hunks = std::mem::take(&mut hunks);
                let stretch = Stretch { lines: from.0..at, rows: &rows[from.1..row], hunks };
                if !stretch.hunks.is_empty() && !self.reads_as(&stretch) {
                    stretches.push(stretch);
                }
                from = (at + 1, row + 1);
            }
        }
        stretches
    }

    pub(crate) fn shown(&self, stretch: &Stretch) -> impl Iterator<Item = usize> {
        stretch.lines.clone().filter(|at| self.file.lines[*at].is_in(&self.applied))
    }

    pub(crate) fn reads_as(&self, stretch: &Stretch) -> bool {
        let rows = stretch.rows.iter().map(|row| self.file.key(*row));
        self.shown(stretch).map(|at| self.file.key_at(at)).eq(rows)
    }

    pub(crate) fn has_its_needs(&self, id: Id) -> bool {
        self.needs[id].iter().all(|needed| self.applied[*needed])
    }

    /// Applies just those of the stretch's hunks that `picks`, if the result `fits`.
    pub(crate) fn tries(
        &mut self,
        stretch: &Stretch,
        fits: &dyn Fn(&Self, &Stretch) -> bool,
        picks: impl Fn(Id) -> bool,
    ) -> bool {
        let before: Vec<_> = stretch.hunks.iter().map(|id| self.applied[*id]).collect();
        stretch.hunks.iter().for_each(|id| self.applied[*id] = picks(*id));
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &id in &stretch.hunks {
                if self.applied[id] && !self.has_its_needs(id) {
                    (self.applied[id], has_changed) = (false, true);
                }
            }
        }
        let is_found = fits(self, stretch);
        if !is_found {
            stretch.hunks.iter().zip(before).for_each(|(id, was)| self.applied[*id] = was);
        }
        is_found
    }

    /// Tries the open hunks as they were at each earlier time, and then each author's: `alone`,
    /// or else all but those.
    pub(crate) fn tries_open_hunks(
        &mut self,
        stretch: &Stretch,
        fits: &dyn Fn(&Self, &Stretch) -> bool,
        alone: bool,
    ) -> bool {
        let file = self.file;
        let open = || stretch.hunks.iter().copied().filter(|id| file.is_open(*id));
        let author = |id: Id| (&file.change(id).actor, file.hunks[id].role == Role::Git);
        let before = |seq: u64| move |id| file.is_open(id) && file.change(id).seq < seq;
        let by = |who| move |id| file.is_open(id) && (author(id) == who) == alone;
        newest(open().map(|id| file.change(id).seq))
            .any(|seq| self.tries(stretch, fits, before(seq)))
            || newest(open().map(author)).any(|who| self.tries(stretch, fits, by(who)))
    }

    /// Tries what takes back the changes with these seqs: their hunks go, and those that they
    /// dropped return.
    pub(crate) fn tries_reversal(&mut self, stretch: &Stretch, seqs: &[u64]) -> bool {
        let file = self.file;
        self.tries(stretch, &Search::reads_as, |id| match file.hunks[id].state {
            State::Open(seq) => !seqs.contains(&seq) && !seqs.contains(&file.change(id).seq),
            State::Dropped(seq) => seqs.contains(&seq),
            State::Committed(_) => true,
        })
    }
}

/// The highest few of these values, highest first.
pub(crate) fn newest<T: Ord>(values: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.dedup();
    values.into_iter().rev().take(TRIES)
}
