//! The record of one file, and the text that a set of its hunks gives.
//!
//! Two things always hold: the committed hunks give what `HEAD` has, and the committed and the open
//! ones together give what the work tree has.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    change::{Change, LINK_MODE, Snapshot},
    line::Line,
    lines::Lines,
};

/// The index of a hunk.
pub(crate) type Id = usize;

/// For each hunk, whether it is applied.
pub(crate) type Applied = Vec<bool>;

/// The name and the mode are lines too, so that a move or a `chmod` is a hunk like any other. An
/// absent file has no line at all.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) enum Part {
    Name,
    Mode,
    #[default]
    Text,
}

/// How many lines come before the text of a file that is there.
pub(crate) const HEADER: usize = 2;

/// A line of some version, with its bytes.
pub(crate) type Row<'a> = (Part, &'a [u8]);

/// Two lines are the same line if these are equal.
pub(crate) type Key<'a> = (Part, &'a [u8], bool);

/// The part of one change at one place, which is applied whole or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hunk {
    /// Of [`TrackedFile::changes`].
    pub change: usize,
    pub role: Role,
    pub state: State,
    /// When it came into that state, in milliseconds since the Unix epoch.
    pub since: i64,
    /// Of [`TrackedFile::changes`]: the one that dropped it, if that was not its commit's doing.
    pub dropped_by: Option<usize>,
    /// It makes or deletes the file.
    pub presence: bool,
    /// The hunks without which it has no place, beside those whose lines it removes.
    pub needs: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Work,
    /// It goes along with the lines that it lays out, and binds nobody.
    Formatting,
    /// The work tree differs from `HEAD` through git's doing: it has not caught up with a new
    /// commit, or it shows a conflict. This binds nobody either.
    Git,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum State {
    /// In the work tree and not in `HEAD`, since the change with this seq.
    Open(u64),
    /// In both, since this move of `HEAD`, counted from 1.
    Committed(u64),
    /// In neither, since the change with this seq: undone, reverted or stashed.
    Dropped(u64),
}

/// One file's changes since `HEAD`, and those that ended lately and may come back.
#[derive(Clone, Debug, Default)]
pub struct TrackedFile {
    pub(crate) bytes: Vec<u8>,
    /// Ordered by part, and then by their place in any version that has them.
    pub(crate) lines: Vec<Line>,
    pub(crate) hunks: Vec<Hunk>,
    pub(crate) changes: Vec<Change>,
    pub(crate) facts: Facts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    /// Git converts the file's line endings, so LF against CRLF is no difference.
    pub converts: bool,
    /// The hunks of a commit that onepen is making.
    pub expected: Vec<Id>,
    /// For a file that git stores through a filter: each stored form, and the last move of `HEAD`
    /// that it holds.
    pub stored_forms: Vec<(String, u64)>,
    /// Who has made the file too large or unreadable, so that its bytes are not on record.
    pub unreadable: Option<Change>,
    /// Up to this seq, lines that their own author has replaced are no longer kept.
    pub folded: u64,
}

impl TrackedFile {
    /// A file that is as `HEAD` has it. `converts` says that git converts its line endings.
    pub fn new(committed: Option<&Snapshot>, converts: bool) -> Self {
        let mut file = Self { facts: Facts { converts, ..Facts::default() }, ..Self::default() };
        with_rows(committed, |rows| {
            file.bytes.reserve_exact(rows.iter().map(|row| row.1.len()).sum());
            file.lines = rows.iter().map(|row| file.new_line(*row)).collect();
        });
        file
    }

    /// What the work tree should have.
    pub fn current(&self) -> Option<Snapshot> {
        self.snapshot(&self.in_tree())
    }

    /// What `HEAD` has, as git would check it out.
    pub fn committed(&self) -> Option<Snapshot> {
        self.snapshot(&self.in_head())
    }

    /// The name under which `HEAD` has the file.
    pub fn committed_name(&self) -> Option<&str> {
        self.name_in(&self.in_head())
    }

    /// Every name that the file has had.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.lines.iter().take_while(|line| line.part == Part::Name);
        names.filter_map(|line| str::from_utf8(self.bytes_of(line)).ok())
    }

    /// The change that gave the file its present name, unless that is committed.
    pub fn named_by(&self) -> Option<&Change> {
        let in_tree = self.in_tree();
        let id = self.lines.iter().find(|line| line.is_in(&in_tree))?.added()?;
        self.is_open(id).then(|| self.change(id))
    }

    /// The changes of which something is uncommitted, oldest first, formatting included.
    pub fn changes(&self) -> Vec<&Change> {
        self.changes_of(self.open())
    }

    /// As [`changes`](Self::changes), but only those that bind others.
    pub fn work(&self) -> Vec<&Change> {
        self.changes_of(self.open().filter(|id| self.hunks[*id].role == Role::Work))
    }

    /// The changes that have dropped another's work, which undoing them brings back.
    pub fn droppers(&self) -> impl Iterator<Item = &Change> {
        (0..self.hunks.len()).filter_map(|id| self.dropper(id))
    }

    pub(crate) fn dropper(&self, id: Id) -> Option<&Change> {
        let (hunk, dropper) = (&self.hunks[id], &self.changes[self.hunks[id].dropped_by?]);
        (hunk.role == Role::Work && dropper.actor != self.change(id).actor).then_some(dropper)
    }

    /// Whether it holds work that may come back, as from a stash.
    pub fn has_dropped_work(&self) -> bool {
        self.in_tree().contains(&false)
    }

    /// Whether anything is still gone that the change with this seq dropped.
    pub fn has_dropped_at(&self, seq: u64) -> bool {
        self.hunks.iter().any(|hunk| hunk.state == State::Dropped(seq))
    }

    /// Whether `HEAD` has had the file in a form that cannot be compared with it.
    pub fn has_stored_form(&self) -> bool {
        !self.facts.stored_forms.is_empty()
    }

    /// Whether git converts the file's line endings.
    pub fn converts(&self) -> bool {
        self.facts.converts
    }

    /// Who has made the file too large or unreadable.
    pub fn unreadable(&self) -> Option<&Change> {
        self.facts.unreadable.as_ref()
    }

    /// Whether the record says no more than `HEAD` does.
    pub fn is_empty(&self) -> bool {
        self.hunks.is_empty() && self.facts.unreadable.is_none()
    }

    /// Whether onepen has selected some of the work for a commit that has not been seen yet.
    pub fn awaits_commit(&self) -> bool {
        !self.facts.expected.is_empty()
    }

    /// Whether a commit at this time or later has left no work in the file.
    pub fn is_committed_since(&self, at: i64) -> bool {
        let is_new = |hunk: &Hunk| matches!(hunk.state, State::Committed(_)) && hunk.since >= at;
        self.work().is_empty() && self.hunks.iter().any(is_new)
    }

    pub(crate) fn changes_of(&self, hunks: impl IntoIterator<Item = Id>) -> Vec<&Change> {
        let mut changes: Vec<_> = hunks.into_iter().map(|id| self.change(id)).collect();
        changes.sort_by_key(|change| change.seq);
        changes.dedup();
        changes
    }

    pub(crate) fn change(&self, id: Id) -> &Change {
        &self.changes[self.hunks[id].change]
    }

    pub(crate) fn is_open(&self, id: Id) -> bool {
        matches!(self.hunks[id].state, State::Open(_))
    }

    pub(crate) fn open(&self) -> impl DoubleEndedIterator<Item = Id> {
        (0..self.hunks.len()).filter(|id| self.is_open(*id))
    }

    pub(crate) fn in_head(&self) -> Applied {
        self.hunks.iter().map(|hunk| matches!(hunk.state, State::Committed(_))).collect()
    }

    pub(crate) fn in_tree(&self) -> Applied {
        self.hunks.iter().map(|hunk| !matches!(hunk.state, State::Dropped(_))).collect()
    }

    /// The indexes of the lines that these hunks give.
    pub(crate) fn shown(&self, applied: &[bool]) -> Vec<usize> {
        (0..self.lines.len()).filter(|at| self.lines[*at].is_in(applied)).collect()
    }

    pub(crate) fn name_in(&self, applied: &[bool]) -> Option<&str> {
        let first = self.lines.iter().find(|line| line.is_in(applied))?;
        if first.part == Part::Name { str::from_utf8(self.bytes_of(first)).ok() } else { None }
    }

    pub(crate) fn snapshot(&self, applied: &[bool]) -> Option<Snapshot> {
        let path = self.name_in(applied)?.to_owned();
        let lines = self.lines.iter().filter(|line| line.is_in(applied));
        let bytes = Vec::with_capacity(lines.clone().map(|line| line.bytes.len()).sum());
        let mut snapshot = Snapshot { path, mode: 0, bytes };
        for line in lines {
            match line.part {
                Part::Name => {}
                Part::Mode => snapshot.mode = mode_of(self.bytes_of(line)),
                Part::Text => snapshot.bytes.extend(self.bytes_of(line)),
            }
        }
        Some(snapshot)
    }

    pub(crate) fn bytes_of(&self, line: &Line) -> &[u8] {
        &self.bytes[line.bytes.clone()]
    }

    pub(crate) fn key<'a>(&self, (part, bytes): Row<'a>) -> Key<'a> {
        match part {
            Part::Mode if mode_of(bytes) == LINK_MODE => (part, b"link", false),
            Part::Mode => (part, &[], mode_of(bytes) & 0o100 != 0),
            Part::Text if self.facts.converts => match bytes.strip_suffix(b"\n") {
                Some(bare) => (part, bare.strip_suffix(b"\r").unwrap_or(bare), true),
                None => (part, bytes, false),
            },
            Part::Name | Part::Text => (part, bytes, false),
        }
    }

    pub(crate) fn key_at(&self, at: usize) -> Key<'_> {
        self.key((self.lines[at].part, self.bytes_of(&self.lines[at])))
    }

    /// Stores the bytes of a line, which the caller then gives its place.
    pub(crate) fn new_line(&mut self, (part, bytes): Row) -> Line {
        let start = self.bytes.len();
        self.bytes.extend(bytes);
        Line::new(part, start..self.bytes.len())
    }

    /// For each hunk, those that must be applied if it is.
    pub(crate) fn needs(&self) -> Vec<Vec<Id>> {
        let mut needs: Vec<_> = self.hunks.iter().map(|hunk| hunk.needs.clone()).collect();
        for line in &self.lines {
            for (remover, adder) in line.removed.iter().filter_map(|id| Some((*id, line.added()?)))
            {
                if needs[remover].last() != Some(&adder) {
                    needs[remover].push(adder);
                }
            }
        }
        needs
    }

    /// For each hunk, the lines from its first to its last.
    pub(crate) fn extents(&self) -> Vec<Range<usize>> {
        let mut extents = vec![0..0; self.hunks.len()];
        for (at, line) in self.lines.iter().enumerate() {
            for id in line.hunks() {
                extents[id] = if extents[id].is_empty() { at } else { extents[id].start }..at + 1;
            }
        }
        extents
    }
}

fn mode_of(bytes: &[u8]) -> u32 {
    bytes.try_into().map_or(0, u32::from_le_bytes)
}

/// Calls `with` with the lines of a version.
pub(crate) fn with_rows<T>(snapshot: Option<&Snapshot>, with: impl FnOnce(&[Row]) -> T) -> T {
    let Some(Snapshot { path, mode, bytes }) = snapshot else { return with(&[]) };
    let (mode, lines) = (mode.to_le_bytes(), Lines::new(bytes));
    let text = (0..lines.count()).map(|line| (Part::Text, lines.get(line..line + 1)));
    let header = [(Part::Name, path.as_bytes()), (Part::Mode, &mode[..])];
    with(&header.into_iter().chain(text).collect::<Vec<_>>())
}

/// Marks all that `edges` lead to from the marked hunks, as far as `passes` allows.
pub(crate) fn spread(marked: &mut [bool], edges: &[Vec<Id>], passes: impl Fn(Id) -> bool) {
    let mut waiting: Vec<_> = (0..marked.len()).filter(|id| marked[*id]).collect();
    while let Some(id) = waiting.pop() {
        for &next in &edges[id] {
            if !marked[next] && passes(next) {
                marked[next] = true;
                waiting.push(next);
            }
        }
    }
}

/// For each hunk, those that need it.
pub(crate) fn reversed(needs: &[Vec<Id>]) -> Vec<Vec<Id>> {
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (id, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|needed| needed_by[*needed].push(id));
    }
    needed_by
}
