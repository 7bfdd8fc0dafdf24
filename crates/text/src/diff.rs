//! A line diff, and the map between offsets of its two texts.

mod align;
mod myers;
mod render;

use std::ops::Range;

use onepen_protocol::Ranges;

use crate::{
    Splice,
    endings::{line_key, same_lines},
    lines::{
        count_breaks, is_line_start, line_end, line_start, lines, lines_down, lines_up, spans,
        whole_lines,
    },
};

/// A line diff, in bounded time. Lines that differ only in LF against CRLF are equal.
pub struct Diff<'a> {
    old: &'a str,
    new: &'a str,
    /// In order, with at least one unchanged line between any two.
    hunks: Vec<Replaced>,
    /// Pairs of an old and a new offset, after each unchanged line whose ending differs.
    shifts: Vec<(usize, usize)>,
}

/// The lines `old` became the lines `new`. Both are byte ranges, and one may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replaced {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let middle = without_common_lines(old, new);
        let (old_lines, new_lines) = (Lines::of(old, &middle.old), Lines::of(new, &middle.new));
        let in_bytes = |hunk: Replaced| Replaced {
            old: old_lines.bytes(hunk.old),
            new: new_lines.bytes(hunk.new),
        };
        let hunks = align::changes(&old_lines, &new_lines).into_iter().map(in_bytes);
        let mut diff = Self { old, new, hunks: slide_down(old, new, hunks), shifts: Vec::new() };
        diff.shifts = diff.find_shifts();
        diff
    }

    pub fn hunks(&self) -> &[Replaced] {
        &self.hunks
    }

    /// What turns the old text into the new one, byte for byte, and touches no more than it must.
    pub fn splices(&self) -> Vec<Splice> {
        let mut changed = self.hunks.clone();
        for run in self.runs().filter(|run| self.old[run.old.clone()] != self.new[run.new.clone()])
        {
            let lines = spans(self.old, run.old).zip(spans(self.new, run.new));
            let converted = lines.filter(|(old, new)| old.len() != new.len());
            changed.extend(converted.map(|(old, new)| Replaced { old, new }));
        }
        changed.sort_by_key(|hunk| (hunk.old.start, hunk.new.start));
        let splice = |hunk: Replaced| {
            let (old, new) = (&self.old[hunk.old.clone()], &self.new[hunk.new]);
            let head = old.floor_char_boundary(common_prefix(old.as_bytes(), new.as_bytes()));
            let tail = common_suffix(&old.as_bytes()[head..], &new.as_bytes()[head..]);
            let tail = old.len() - old.ceil_char_boundary(old.len() - tail);
            Splice {
                range: hunk.old.start + head..hunk.old.end - tail,
                text: new[head..new.len() - tail].to_owned(),
            }
        };
        changed.into_iter().map(splice).collect()
    }

    /// The parts of the new text that are `known` parts of the old one, in unchanged lines.
    pub fn carry(&self, known: &Ranges) -> Ranges {
        let mut carried = Vec::new();
        for run in self.runs() {
            let moved = |offset| self.forward((run.old.start, run.new.start), offset);
            carried.extend(known.within(&run.old).map(|part| moved(part.start)..moved(part.end)));
        }
        carried.into_iter().collect()
    }

    /// Where a range of the new text was in the old one, if all the lines that it touches are
    /// unchanged and were adjacent then too.
    pub fn to_old(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let index = self.hunks.partition_point(|hunk| hunk.new.end <= range.start);
        let run = self.run(index);
        // The end of a last line that has no break belongs to that line.
        let in_open_line = run.new.is_empty() && !is_line_start(self.new, range.start);
        if range.end <= run.new.end && !in_open_line {
            let start = (run.old.start, run.new.start);
            return Some(self.backward(start, range.start)..self.backward(start, range.end));
        }
        // Beside repeated lines a diff is one of several that are as short. The lines are unchanged
        // if the old text has them all around one that this diff kept.
        let runs = (index..=self.hunks.len()).map(|index| self.run(index));
        let mut touched = runs
            .take_while(|run| run.new.start < range.end)
            .filter(|run| range.start < run.new.end && !run.new.is_empty());
        let (first, last) = (touched.next(), touched.last());
        first.into_iter().chain(last).find_map(|run| self.to_old_around(range, &run))
    }

    fn to_old_around(&self, range: &Range<usize>, run: &Replaced) -> Option<Range<usize>> {
        let new = whole_lines(self.new, range);
        let kept = new.start.max(run.new.start);
        let old_kept = self.backward((run.old.start, run.new.start), kept);
        let start = lines_up(self.old, old_kept, count_breaks(self.new, new.start..kept), 0);
        let count = spans(self.new, new.clone()).count();
        let end = lines_down(self.old, start, count, self.old.len());
        if !same_lines(&self.old[start..end], &self.new[new.clone()]) {
            return None;
        }
        let last_column = range.end - line_start(self.new, range.end);
        let end =
            if range.end == new.end { end } else { line_start(self.old, end - 1) + last_column };
        Some(start + (range.start - new.start)..end)
    }

    /// Whether at least half of the old text's non-blank lines are left.
    pub fn half_is_left(&self) -> bool {
        let count = |text: &str| lines(text).filter(|line| !line.trim().is_empty()).count();
        let gone: usize = self.hunks.iter().map(|hunk| count(&self.old[hunk.old.clone()])).sum();
        let all = lines(self.old).filter(|line| !line.trim().is_empty());
        all.take(2 * gone).count() == 2 * gone
    }

    /// Whether some unchanged line has another ending in the new text.
    pub fn changes_endings(&self) -> bool {
        !self.shifts.is_empty()
    }

    /// Where an old line's start is in the new text, given that the first `hunks` lie before it.
    pub(crate) fn to_new(&self, hunks: usize, offset: usize) -> usize {
        let run = self.run(hunks);
        self.forward((run.old.start, run.new.start), offset)
    }

    /// The unchanged lines above the hunk with this index, or below the last.
    fn run(&self, index: usize) -> Replaced {
        let above = index.checked_sub(1).map(|above| &self.hunks[above]);
        let (old, new) = above.map_or((0, 0), |hunk| (hunk.old.end, hunk.new.end));
        match self.hunks.get(index) {
            Some(below) => Replaced { old: old..below.old.start, new: new..below.new.start },
            None => Replaced { old: old..self.old.len(), new: new..self.new.len() },
        }
    }

    fn runs(&self) -> impl Iterator<Item = Replaced> {
        (0..=self.hunks.len()).map(|index| self.run(index))
    }

    /// The new offset of an old one in the run that starts at `start`.
    fn forward(&self, start: (usize, usize), offset: usize) -> usize {
        let (old, new) = self.last_shift(start, |&(old, _)| old <= offset);
        offset - old + new
    }

    /// The old offset of a new one in the run that starts at `start`.
    fn backward(&self, start: (usize, usize), offset: usize) -> usize {
        let (old, new) = self.last_shift(start, |&(_, new)| new <= offset);
        offset - new + old
    }

    fn last_shift(
        &self,
        start: (usize, usize),
        is_before: impl Fn(&(usize, usize)) -> bool,
    ) -> (usize, usize) {
        let before = &self.shifts[..self.shifts.partition_point(is_before)];
        before.last().map_or(start, |&shift| shift.max(start))
    }

    fn find_shifts(&self) -> Vec<(usize, usize)> {
        self.runs()
            .filter(|run| self.old[run.old.clone()] != self.new[run.new.clone()])
            .flat_map(|run| spans(self.old, run.old).zip(spans(self.new, run.new)))
            .filter(|(old, new)| old.len() != new.len())
            .map(|(old, new)| (old.end, new.end))
            .collect()
    }
}

/// Some lines of a text, by number.
struct Lines<'a> {
    text: &'a str,
    /// The offset of each line, and then of the end.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str, range: &Range<usize>) -> Self {
        let mut starts = Vec::with_capacity(count_breaks(text, range.clone()) + 2);
        starts.push(range.start);
        starts.extend(spans(text, range.clone()).map(|line| line.end));
        Self { text, starts }
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn bytes(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    fn key(&self, line: usize) -> (&'a str, bool) {
        line_key(&self.text[self.bytes(line..line + 1)])
    }
}

/// How many bytes two texts start with in common.
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.chunks(BLOCK).zip(b.chunks(BLOCK)).take_while(|(a, b)| a == b);
    let same: usize = blocks.map(|(block, _)| block.len()).sum();
    same + a[same..].iter().zip(&b[same..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.rchunks(BLOCK).zip(b.rchunks(BLOCK)).take_while(|(a, b)| a == b);
    let same: usize = blocks.map(|(block, _)| block.len()).sum();
    let (a, b) = (&a[..a.len() - same], &b[..b.len() - same]);
    same + a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

/// Bytes are compared this many at a time, which is one call of `memcmp`.
const BLOCK: usize = 256;

/// What is left of two texts without the lines that they start and end with in common.
fn without_common_lines(old: &str, new: &str) -> Replaced {
    let start = line_start(old, common_prefix(old.as_bytes(), new.as_bytes()));
    let same = common_suffix(&old.as_bytes()[start..], &new.as_bytes()[start..]);
    let (old_end, new_end) = (old.len() - same, new.len() - same);
    let is_whole = is_line_start(old, old_end) && is_line_start(new, new_end);
    let rest = if is_whole { 0 } else { line_end(old, old_end) - old_end };
    Replaced { old: start..old_end + rest, new: start..new_end + rest }
}

/// Moves each hunk that only adds or only removes lines as far down as it means the same, so that
/// one change looks the same in any two diffs. Joins hunks that touch.
fn slide_down(old: &str, new: &str, hunks: impl Iterator<Item = Replaced>) -> Vec<Replaced> {
    let mut slid = Vec::new();
    let mut hunks = hunks.peekable();
    while let Some(mut hunk) = hunks.next() {
        loop {
            if let Some(next) = hunks.next_if(|next| next.old.start == hunk.old.end) {
                (hunk.old.end, hunk.new.end) = (next.old.end, next.new.end);
                continue;
            }
            let old_line = hunk.old.start..line_end(old, hunk.old.start);
            let new_line = hunk.new.start..line_end(new, hunk.new.start);
            if !(hunk.old.is_empty() || hunk.new.is_empty())
                || !same_lines(&old[old_line.clone()], &new[new_line.clone()])
            {
                break;
            }
            hunk.old = old_line.end..line_end(old, hunk.old.end);
            hunk.new = new_line.end..line_end(new, hunk.new.end);
        }
        slid.push(hunk);
    }
    slid
}
