//! Finds, counts and names lines. Any offset is accepted; one past the text means its end.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};
use onepen_protocol::Ranges;

/// More places than this would make a message hard to read.
const NAMED_PLACES: usize = 4;

/// The start of the line that holds `offset`.
pub(crate) fn line_start(text: &str, offset: usize) -> usize {
    memrchr(b'\n', &text.as_bytes()[..offset.min(text.len())]).map_or(0, |at| at + 1)
}

/// The end of the line that holds `offset`, past its break.
pub(crate) fn line_end(text: &str, offset: usize) -> usize {
    let offset = offset.min(text.len());
    memchr(b'\n', &text.as_bytes()[offset..]).map_or(text.len(), |at| offset + at + 1)
}

pub(crate) fn is_line_start(text: &str, offset: usize) -> bool {
    offset == 0 || text.as_bytes().get(offset - 1) == Some(&b'\n')
}

/// Goes up `count` lines from the start of one, but not above `floor`.
pub(crate) fn lines_up(text: &str, mut start: usize, count: usize, floor: usize) -> usize {
    for _ in 0..count {
        if start <= floor {
            break;
        }
        start = line_start(text, start - 1);
    }
    start.max(floor)
}

/// Goes down `count` lines from the start of one, but not below `limit`.
pub(crate) fn lines_down(text: &str, start: usize, count: usize, limit: usize) -> usize {
    spans(text, start..limit).take(count).last().map_or(start, |line| line.end)
}

/// The lines of `range`, the first and last cut to it.
pub(crate) fn spans(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
    let Range { mut start, end } = range;
    std::iter::from_fn(move || {
        let rest = text.as_bytes().get(start..end).filter(|rest| !rest.is_empty())?;
        let line = start..memchr(b'\n', rest).map_or(end, |at| start + at + 1);
        start = line.end;
        Some(line)
    })
}

pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    spans(text, 0..text.len()).map(|line| &text[line])
}

/// A line without its break.
pub(crate) fn content(line: &str) -> &str {
    match line.as_bytes() {
        [.., b'\r', b'\n'] => &line[..line.len() - 2],
        [.., b'\n'] => &line[..line.len() - 1],
        _ => line,
    }
}

pub(crate) fn count_breaks(text: &str, range: Range<usize>) -> usize {
    memchr_iter(b'\n', &text.as_bytes()[range]).count()
}

pub(crate) fn count_lines(text: &str) -> usize {
    count_breaks(text, 0..text.len()) + usize::from(!is_line_start(text, text.len()))
}

/// `range`, widened to whole lines. An empty range at a line's start stays empty.
///
/// This takes as long as those lines are, so widen many ranges with [`whole_lines_of`].
pub fn whole_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    let end = if is_line_start(text, range.end) { range.end } else { line_end(text, range.end) };
    line_start(text, range.start)..end
}

/// The lines that `ranges` touch, in one pass however many share a line.
pub fn whole_lines_of(text: &str, ranges: &Ranges) -> Ranges {
    let mut done = 0;
    let widen = |range: Range<usize>| {
        (range.end > done).then(|| {
            let lines = whole_lines(text, &(range.start.max(done)..range.end));
            done = lines.end;
            lines
        })
    };
    ranges.iter().filter_map(widen).collect()
}

/// An empty range names no line, so the byte before it stands in.
pub fn or_last_byte(range: &Range<usize>) -> Range<usize> {
    if range.is_empty() { range.start.saturating_sub(1)..range.start.max(1) } else { range.clone() }
}

/// The number, from 1, of the line that holds `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + count_breaks(text, 0..offset.min(text.len()))
}

/// Names the lines that `ranges` touch, briefly: "line 4", "lines 31 to 90", "lines 1 to 3, 9,
/// 12, 20 and 2 more places".
pub fn name_lines(text: &str, ranges: &Ranges) -> String {
    let places = whole_lines_of(text, ranges);
    let mut several = false;
    let name = |place: Range<usize>| {
        let (first, last) = (line_at(text, place.start), line_at(text, place.end - 1));
        several |= first != last;
        if first == last { first.to_string() } else { format!("{first} to {last}") }
    };
    let mut names: Vec<_> = places.iter().take(NAMED_PLACES).map(name).collect();
    match places.iter().count() - names.len() {
        0 => {}
        1 => names.push("1 more place".into()),
        more => names.push(format!("{more} more places")),
    }
    match names.as_slice() {
        [] => "no lines".into(),
        [only] if several => format!("lines {only}"),
        [only] => format!("line {only}"),
        [most @ .., last] => format!("lines {} and {last}", most.join(", ")),
    }
}
