//! Numbered lines for a model, within the room that a reply has.

use std::ops::Range;

use onepen_protocol::Ranges;

use crate::lines::{content, count_breaks, lines_down, lines_up, spans, whole_lines};

/// A longer line is shown in part.
pub(crate) const LONG_LINE_BYTES: usize = 1_000;
/// How much of a long line is shown on each side of what matters.
pub(crate) const MARGIN_BYTES: usize = 200;
/// Stands for text that is left out.
pub(crate) const GAP: &str = "…";

/// Room in a reply. Functions that take it by `&mut` spend from it.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub bytes: usize,
    pub lines: usize,
}

impl Budget {
    /// Spends all of this or nothing, and says which.
    pub(crate) fn spend(&mut self, bytes: usize, lines: usize) -> bool {
        let fits = bytes <= self.bytes && lines <= self.lines;
        if fits {
            *self = Self { bytes: self.bytes - bytes, lines: self.lines - lines };
        }
        fits
    }
}

/// Text for a model, without a final line break, and exactly the ranges that it shows.
#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub text: String,
    pub shown: Ranges,
    /// Nothing was left out for lack of room.
    pub whole: bool,
}

/// `part` of `line` as a row of a reply, with a mark on each side where the line goes on.
pub(crate) fn row(prefix: &str, text: &str, line: &Range<usize>, part: &Range<usize>) -> String {
    let mark = |is_cut: bool| if is_cut { GAP } else { "" };
    let (left, right) = (mark(part.start > line.start), mark(part.end < line.end));
    [prefix, left, content(&text[part.clone()]), right, "\n"].concat()
}

/// The numbered lines (`12\ttext`) that `ranges` touch, with `context` lines around. Of a very
/// long line it shows the part around the range.
pub fn excerpt(text: &str, ranges: &Ranges, context: usize, budget: &mut Budget) -> Excerpt {
    let mut page = Page { text, budget, out: String::new(), shown: Vec::new() };
    let whole = page.fill(ranges, context).is_some();
    page.out.pop();
    Excerpt { text: page.out, shown: page.shown.into_iter().collect(), whole }
}

/// Its methods give `None` once the room has run out.
struct Page<'a> {
    text: &'a str,
    budget: &'a mut Budget,
    out: String,
    shown: Vec<Range<usize>>,
}

impl Page<'_> {
    fn fill(&mut self, ranges: &Ranges, context: usize) -> Option<()> {
        let text = self.text;
        let (mut touched, mut done, mut number) = (0, 0, 1);
        for range in ranges.within(&(0..text.len())) {
            if range.end <= touched {
                continue;
            }
            let lines = whole_lines(text, &range);
            touched = lines.end;
            let start = lines_up(text, lines.start, context, done);
            if start > done && !self.out.is_empty() {
                self.push(&format!("{GAP}\n"))?;
            }
            number += count_breaks(text, done..start);
            done = lines_down(text, lines.end, context, text.len());
            for line in spans(text, start..done) {
                for part in parts(text, &line, ranges).iter() {
                    self.show(&format!("{number}\t"), &line, part)?;
                }
                number += 1;
            }
        }
        Some(())
    }

    fn show(&mut self, prefix: &str, line: &Range<usize>, part: Range<usize>) -> Option<()> {
        let room = self.budget.bytes.saturating_sub(prefix.len() + 2 * GAP.len() + 1);
        let is_cut = part.len() > room && room >= MARGIN_BYTES;
        let end = if is_cut { self.text.floor_char_boundary(part.start + room) } else { part.end };
        self.push(&row(prefix, self.text, line, &(part.start..end)))?;
        self.shown.push(part.start..end);
        (!is_cut).then_some(())
    }

    fn push(&mut self, row: &str) -> Option<()> {
        self.budget.spend(row.len(), 1).then(|| self.out.push_str(row))
    }
}

/// What to show of `line`: all of a short one; of a long one, what is near `ranges` or its start.
fn parts(text: &str, line: &Range<usize>, ranges: &Ranges) -> Ranges {
    if line.len() <= LONG_LINE_BYTES {
        return Ranges::of(line.clone());
    }
    let near: Ranges = ranges.within(line).map(|part| widen(text, line, &part)).collect();
    if near.is_empty() { Ranges::of(widen(text, line, &(line.start..line.start))) } else { near }
}

/// `part` with its margins, inside `line`.
pub(crate) fn widen(text: &str, line: &Range<usize>, part: &Range<usize>) -> Range<usize> {
    let start = text.floor_char_boundary(part.start.saturating_sub(MARGIN_BYTES));
    let end = text.ceil_char_boundary(part.end + MARGIN_BYTES);
    // A cut that leaves out only the line's break, or half of it, would save nothing.
    start.max(line.start)..if end + "\r\n".len() >= line.end { line.end } else { end }
}
