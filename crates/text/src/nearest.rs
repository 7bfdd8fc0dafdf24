//! Explains a miss: finds the place most like the old text, and says what differs there. Nothing
//! found here is ever edited.

use std::ops::Range;

use onepen_protocol::printable;

use crate::{
    Miss,
    lines::{line_at, line_end, line_start},
    search::Folded,
};

/// The start of a long text is enough to find its place by.
const SAMPLE_BYTES: usize = 4_096;
/// Places are compared by their runs of this many bytes.
const GRAM: usize = 3;
/// A place is similar if a quarter of the runs line up with it, or this many.
const ENOUGH_GRAMS: usize = 16;
/// How much of a line is quoted on each side of the difference.
const QUOTED_BYTES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fit {
    Anywhere,
    WholeLines,
}

/// The miss of `old`, which is not in `text`.
pub(crate) fn absent(text: &str, old: &str, fit: Fit, hunk: Option<usize>) -> Miss {
    let folded = Folded::new(text);
    let (text, old) = (&*folded.text, &*Folded::new(old).text);
    let Some(Place { range, in_text, in_old }) = most_similar(text, old) else {
        return Miss::Absent { hunk, nearest: None, differs: None };
    };
    let differs = if is_numbered(old) {
        Some("The old text starts with a line number, which is not part of the file.".into())
    } else {
        difference(text, in_text, old, in_old, fit).map(|(a, b)| describe(text, a, old, b))
    };
    let nearest = Some(folded.unfold(range.start)..folded.unfold(range.end));
    Miss::Absent { hunk, nearest, differs }
}

/// A similar place, and one byte of it that lines up with one of the old text.
struct Place {
    range: Range<usize>,
    in_text: usize,
    in_old: usize,
}

/// The bytes that count for similarity, with their offsets. Spacing and letter case do not.
fn significant(text: &str) -> impl DoubleEndedIterator<Item = (usize, u8)> + '_ {
    let bytes = text.bytes().map(|byte| byte.to_ascii_lowercase());
    bytes.enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace())
}

/// Each run of `GRAM` significant bytes as a number, with the offset of its last byte.
fn grams(text: &str) -> impl Iterator<Item = (usize, u32)> + '_ {
    let roll = |gram: &mut u32, (at, byte): (usize, u8)| {
        *gram = (*gram << 8 | u32::from(byte)) & ((1 << (8 * GRAM)) - 1);
        Some((at, *gram))
    };
    significant(text).scan(0, roll).skip(GRAM - 1)
}

/// Each run that the two texts share votes for the shift that would line it up.
fn most_similar(text: &str, old: &str) -> Option<Place> {
    const SLOT_BITS: u32 = 14;
    let slot = |gram: u32| (gram.wrapping_mul(0x9e37_79b1) >> (32 - SLOT_BITS)) as usize;
    let sample: Vec<_> = grams(old).take(SAMPLE_BYTES).collect();
    let mut slots = vec![u16::MAX; 1 << SLOT_BITS];
    for (index, &(_, gram)) in sample.iter().enumerate().rev() {
        slots[slot(gram)] = index as u16;
    }
    let distinct = (0..).zip(&sample).filter(|(index, (_, gram))| slots[slot(*gram)] == *index);
    let enough = (distinct.count() / 4).min(ENOUGH_GRAMS);
    // Only as many shifts as the sample is long can still get votes, so they share a ring.
    let mut tallies = vec![(0, 0); sample.len().next_power_of_two()];
    let ring = tallies.len() - 1;
    let (mut most, mut best) = (0, None);
    for (position, (in_text, gram)) in grams(text).enumerate() {
        let index = usize::from(slots[slot(gram)]);
        let Some(&(in_old, _)) = sample.get(index).filter(|found| found.1 == gram) else {
            continue;
        };
        let shift = position + sample.len() - index;
        let tally = &mut tallies[shift & ring];
        *tally = (shift, if tally.0 == shift { tally.1 + 1 } else { 1 });
        if tally.1 > most {
            (most, best) = (tally.1, Some((in_text, in_old)));
        }
    }
    let (in_text, in_old) = best.filter(|_| most >= enough)?;
    let (in_text, in_old) = (text.floor_char_boundary(in_text), old.floor_char_boundary(in_old));
    let before = significant(&text[..in_text]).rev().take(significant(&old[..in_old]).count());
    let after = significant(&text[in_text..]).take(significant(&old[in_old..]).count());
    let start = text.floor_char_boundary(before.last().map_or(in_text, |(at, _)| at));
    let end = text.ceil_char_boundary(in_text + after.last().map_or(0, |(at, _)| at + 1));
    Some(Place { range: start..end, in_text, in_old })
}

/// The offsets in `text` and `old` at which they part, going out from a place where they agree.
fn difference(text: &str, a: usize, old: &str, b: usize, fit: Fit) -> Option<(usize, usize)> {
    let equal = |(x, y): &(char, char)| x == y;
    let width = |(c, _): (char, char)| c.len_utf8();
    let before = text[..a].chars().rev().zip(old[..b].chars().rev());
    let back: usize = before.take_while(equal).map(width).sum();
    let (start, old_start) = (a - back, b - back);
    let starts_in_line = fit == Fit::WholeLines && start != line_start(text, start);
    if old_start > 0 || starts_in_line {
        let step_back = |text: &str, at: usize| text.floor_char_boundary(at.saturating_sub(1));
        return Some((step_back(text, start), step_back(old, old_start)));
    }
    let on: usize = text[a..].chars().zip(old[b..].chars()).take_while(equal).map(width).sum();
    let (end, old_end) = (a + on, b + on);
    let ends_in_line = fit == Fit::WholeLines && text[end..].starts_with(|c| c != '\n');
    (old_end < old.len() || ends_in_line).then_some((end, old_end))
}

fn describe(text: &str, a: usize, old: &str, b: usize) -> String {
    let (has, wants) = (around(text, a), around(old, b));
    if a == text.len() {
        return format!("The file ends where the old text goes on, at \"{}\".", printable(wants));
    }
    let bytes = |text| significant(text).map(|(at, _)| text.as_bytes()[at]);
    let cause = match (text[a..].chars().next(), old[b..].chars().next()) {
        _ if bytes(has).eq(bytes(wants)) => ": the whitespace differs".to_owned(),
        (Some(x), Some(y)) if !x.is_ascii() || !y.is_ascii() => {
            format!(": U+{:04X} against U+{:04X}", u32::from(x), u32::from(y))
        }
        _ => String::new(),
    };
    let (line, has, wants) = (line_at(text, a), printable(has), printable(wants));
    format!("Line {line} has \"{has}\" where the old text has \"{wants}\"{cause}.")
}

/// The part of a line around `offset`.
fn around(text: &str, offset: usize) -> &str {
    let start = line_start(text, offset).max(offset.saturating_sub(QUOTED_BYTES));
    let end = line_end(text, offset).min(offset + QUOTED_BYTES);
    text[text.floor_char_boundary(start)..text.ceil_char_boundary(end)].trim_end_matches('\n')
}

/// Whether `old` looks copied from a read together with its line numbers, which count up.
fn is_numbered(old: &str) -> bool {
    let number = |line: &str| line.trim_start().split_once('\t')?.0.parse::<u32>().ok();
    let mut numbers = old.lines().map(|line| number(line).map(u64::from));
    let first = numbers.next().flatten();
    first.is_some_and(|first| numbers.zip(first + 1..).all(|(found, next)| found == Some(next)))
}
