//! Merges two changes of one text by lines. The result holds every line that either side added,
//! and none that either removed; where that cannot be, it is a conflict.

use std::ops::Range;

use crate::{
    Diff, Replaced,
    endings::{adopt_endings, ending_above, ending_at, push_ended, same_lines},
    lines::{count_lines, is_line_start, line_end, line_start, lines},
};

/// Lines that both sides changed, each in its own way, as ranges of the three texts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub base: Range<usize>,
    pub mine: Range<usize>,
    pub theirs: Range<usize>,
}

/// Merges three ways by lines. Changes to neighbouring lines merge, and so do equal changes.
/// A conflict gives the ranges of `theirs` that overlap a change of `mine`.
pub fn merge(base: &str, mine: &str, theirs: &str) -> Result<String, Vec<Range<usize>>> {
    let (text, conflicts) = merge_with(base, mine, theirs, |_| None);
    if conflicts.is_empty() {
        return Ok(text);
    }
    Err(conflicts.into_iter().map(|conflict| conflict.theirs).collect())
}

/// As [`merge`], but `resolve` may give the lines that take the place of a conflict. Where it gives
/// none, the text has the lines of `theirs`, and the conflict is listed.
pub fn merge_with(
    base: &str,
    mine: &str,
    theirs: &str,
    mut resolve: impl FnMut(&Conflict) -> Option<String>,
) -> (String, Vec<Conflict>) {
    let mut sides = [mine, theirs].map(|text| {
        let diff = Diff::new(base, text);
        let converts = diff.changes_endings() || base.contains("\r\n") != text.contains("\r\n");
        Side { text, diff, converts, done: 0 }
    });
    let mut out = String::with_capacity(mine.len().max(theirs.len()));
    let mut conflicts = Vec::new();
    let mut done = 0;
    loop {
        let next = sides.iter().filter_map(Side::next).map(|hunk| (hunk.old.start, hunk.old.end));
        let first = next.min();
        let start = first.map_or(base.len(), |(start, _)| start);
        let [mine, theirs] = sides.each_ref().map(|side| &side.text[side.at(done)..side.at(start)]);
        push_unchanged(&mut out, &base[done..start], mine, theirs);
        let Some((_, end)) = first else { break };
        let group = Group::gather(base, &mut sides, start..end);
        let length = out.len();
        if group.resolve(base, &sides, &mut out).is_none() {
            out.truncate(length);
            let [mine, theirs] = group.in_side;
            let conflict = Conflict { base: group.in_base.clone(), mine, theirs };
            let their_lines = &sides[1].text[conflict.theirs.clone()];
            match resolve(&conflict) {
                Some(lines) => push(&mut out, &adopt_endings(their_lines, &lines, None)),
                None => {
                    push(&mut out, their_lines);
                    conflicts.push(conflict);
                }
            }
        }
        done = group.in_base.end;
    }
    (out, conflicts)
}

struct Side<'a> {
    text: &'a str,
    diff: Diff<'a>,
    /// It has other line endings than the base, be it only in lines that it has rewritten.
    converts: bool,
    /// How many of its hunks are merged.
    done: usize,
}

impl Side<'_> {
    fn next(&self) -> Option<&Replaced> {
        self.diff.hunks().get(self.done)
    }

    /// Where an offset of the base, between the hunks that are merged and the rest, is here.
    fn at(&self, offset: usize) -> usize {
        self.diff.to_new(self.done, offset)
    }
}

/// Hunks that must be decided together. Arrays hold mine, then theirs.
struct Group {
    in_base: Range<usize>,
    in_side: [Range<usize>; 2],
    hunks: [Range<usize>; 2],
}

impl Group {
    /// Takes the hunk that changes `first` of the base, and all that overlap what it has taken.
    fn gather(base: &str, sides: &mut [Side; 2], first: Range<usize>) -> Self {
        let before = sides.each_ref().map(|side| (side.done, side.at(first.start)));
        let mut in_base = first.clone();
        loop {
            let joins = |side: usize| {
                let Some(hunk) = sides[side].next() else { return false };
                let other = &sides[1 - side];
                let last = other.diff.hunks()[before[1 - side].0..other.done].last();
                hunk.old == first
                    || hunk.old.start < in_base.end
                    || last.is_some_and(|last| {
                        let (above, below) = ((other.text, last), (sides[side].text, hunk));
                        repeats(base, above, below) || displaces(base, above, below)
                    })
            };
            let Some(side) = (0..2).find(|&side| joins(side)) else { break };
            in_base.end = in_base.end.max(sides[side].diff.hunks()[sides[side].done].old.end);
            sides[side].done += 1;
        }
        let in_side = [0, 1].map(|side| before[side].1..sides[side].at(in_base.end));
        Self { in_base, in_side, hunks: [0, 1].map(|side| before[side].0..sides[side].done) }
    }

    /// Appends the group's lines, or gives `None` for a conflict.
    fn resolve(&self, base: &str, sides: &[Side; 2], out: &mut String) -> Option<()> {
        let [mine, theirs] = [0, 1].map(|side| &sides[side].text[self.in_side[side].clone()]);
        if let Some(idle) = self.hunks.iter().position(Range::is_empty) {
            let new = [theirs, mine][idle];
            // New lines follow the other side where it converted the lines around them.
            let converted = Some(&sides[idle])
                .filter(|side| side.converts)
                .and_then(|side| ending_at(side.text, self.in_side[idle].start))
                .filter(|&now| Some(now) != ending_at(base, self.in_base.start));
            close_line(out, new);
            push_ended(out, new, "", converted);
            return Some(());
        }
        if same_lines(mine, theirs) {
            push(out, theirs);
            return Some(());
        }
        // Where both replaced lines one for one, they may agree on each line that both changed.
        let in_place = |(side, hunks): (&Side, &Range<usize>)| {
            side.diff.hunks()[hunks.clone()].iter().all(|hunk| {
                count_lines(&base[hunk.old.clone()]) == count_lines(&side.text[hunk.new.clone()])
            })
        };
        if !sides.iter().zip(&self.hunks).all(in_place) {
            return None;
        }
        for (base, (mine, theirs)) in
            lines(&base[self.in_base.clone()]).zip(lines(mine).zip(lines(theirs)))
        {
            if same_lines(mine, base) || same_lines(mine, theirs) {
                push(out, theirs);
            } else if same_lines(theirs, base) {
                push(out, mine);
            } else {
                return None;
            }
        }
        Some(())
    }
}

/// Whether two hunks that touch may hold one insertion twice: one only adds lines, and the other
/// adds the same line at that edge, as part of a larger change.
fn repeats(base: &str, above: (&str, &Replaced), below: (&str, &Replaced)) -> bool {
    if above.1.old.end != below.1.old.start {
        return false;
    }
    let [upper, lower] = [above, below].map(|(text, hunk)| &text[hunk.new.clone()]);
    let grows =
        |hunk: &Replaced, new: &str| count_lines(new) > count_lines(&base[hunk.old.clone()]);
    if above.1.old.is_empty() {
        grows(below.1, lower)
            && same_lines(&upper[..line_end(upper, 0)], &lower[..line_end(lower, 0)])
    } else {
        let last_line = |text: &str| line_start(text, text.len() - 1);
        below.1.old.is_empty()
            && grows(above.1, upper)
            && same_lines(&upper[last_line(upper)..], &lower[last_line(lower)..])
    }
}

/// Whether of two hunks that touch, one only adds lines, and the other takes away what those belong
/// to: the head of their block, going by indentation, or the definition that they decorate.
fn displaces(base: &str, above: (&str, &Replaced), below: (&str, &Replaced)) -> bool {
    if above.1.old.end != below.1.old.start {
        return false;
    }
    let [upper, lower] = [above, below].map(|(text, hunk)| &text[hunk.new.clone()]);
    let is_filled = |line: &&str| !line.trim().is_empty();
    if above.1.old.is_empty() {
        let last = upper.lines().next_back().unwrap_or_default().trim_start();
        return lower.trim().is_empty() && (last.starts_with('@') || last.starts_with("#["));
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let depth = lower.lines().find(is_filled).map_or(0, indent);
    // A head may be spread over several lines, of which the last closes a bracket.
    let is_head = |line: &&str| indent(line) < depth && !line.trim_start().starts_with([')', ']']);
    let heads = |text: &str| text.lines().filter(is_filled).filter(is_head).count();
    below.1.old.is_empty() && heads(&base[above.1.old.clone()]) != heads(upper)
}

/// Appends lines that neither side changed, each with the ending that a side gave it.
fn push_unchanged(out: &mut String, base: &str, mine: &str, theirs: &str) {
    if mine == base {
        return push(out, theirs);
    }
    for (base, (mine, theirs)) in lines(base).zip(lines(mine).zip(lines(theirs))) {
        push(out, if mine == base { theirs } else { mine });
    }
}

fn push(out: &mut String, lines: &str) {
    close_line(out, lines);
    out.push_str(lines);
}

/// One side may leave its last line without a break while the other adds lines below it.
fn close_line(out: &mut String, next: &str) {
    if !next.is_empty() && !is_line_start(out, out.len()) {
        out.push_str(ending_above(out, out.len()).or(ending_at(next, 0)).unwrap_or("\n"));
    }
}
