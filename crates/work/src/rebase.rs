//! Carries a file's uncommitted changes onto another `HEAD`.

use std::ops::Range;

use crate::{
    Lines,
    compare::{Span, hunks},
    lines::Bag,
};

pub struct Rebased {
    pub bytes: Vec<u8>,
    /// Somewhere an uncommitted change stands in the place of a committed one.
    pub overrides: bool,
}

/// `new_head` with what `text` changed in `old_head`. Where both changed a place, `text` wins,
/// unless the commit holds its change already.
pub fn rebase(old_head: &[u8], text: &[u8], new_head: &[u8]) -> Rebased {
    let (base, mine, theirs) = (Lines::new(old_head), Lines::new(text), Lines::new(new_head));
    let sides = [hunks(&base, &mine), hunks(&base, &theirs)];
    let mut rebased = Rebased { bytes: Vec::new(), overrides: false };
    let (mut next, mut copied) = ([0, 0], 0);
    while let Some(first) = (0..2)
        .filter_map(|side| sides[side].get(next[side]))
        .min_by_key(|hunk| (hunk.old.start, hunk.old.end))
    {
        let (from, mut place) = (next, first.old.clone());
        let joins =
            |hunk: &Span, place: &Range<usize>| hunk.old.start < place.end || hunk.old == *place;
        while let Some(side) =
            (0..2).find(|&side| sides[side].get(next[side]).is_some_and(|hunk| joins(hunk, &place)))
        {
            place.end = place.end.max(sides[side][next[side]].old.end);
            next[side] += 1;
        }
        let [in_mine, in_theirs] = [0, 1].map(|side| {
            let map = |line: usize, hunks: &[Span]| {
                hunks.last().map_or(line, |last| last.new.end + line - last.old.end)
            };
            map(place.start, &sides[side][..from[side]])..map(place.end, &sides[side][..next[side]])
        });
        let words = [
            base.tokens(place.clone()),
            mine.tokens(in_mine.clone()),
            theirs.tokens(in_theirs.clone()),
        ];
        let [was, uncommitted, committed] = words.map(Bag::of);
        let (take_theirs, take_mine) = if from[1] == next[1] {
            (false, true)
        } else if from[0] == next[0] || holds(&was, &uncommitted, &committed) {
            (true, false)
        } else if holds(&was, &committed, &uncommitted) {
            (false, true)
        } else {
            // Lines that both added at one place can all stay, unless they are the whole file.
            let both = place.is_empty() && base.count() > 0;
            rebased.overrides |= !both;
            (both, true)
        };
        let mut append = |lines: &Lines, range: Range<usize>| {
            if !range.is_empty() {
                mine.end_line(&theirs, &mut rebased.bytes);
                lines.copy(range, &mine, &mut rebased.bytes);
            }
        };
        append(&mine, copied..in_mine.start);
        copied = in_mine.end;
        if take_theirs {
            append(&theirs, in_theirs);
        }
        if take_mine {
            append(&mine, in_mine);
        }
    }
    rebased.bytes.extend(mine.get(copied..mine.count()));
    rebased
}

/// Whether `other` has all that `changed` added to `base`, and nothing that it removed.
fn holds(base: &Bag, changed: &Bag, other: &Bag) -> bool {
    changed.beyond(base).all(|token| other.count(token) >= changed.count(token))
        && base.beyond(changed).all(|token| other.count(token) < base.count(token))
}
