//! Shows a diff as unified hunks, within the room that a reply has.

use std::ops::Range;

use super::{Diff, Replaced, common_prefix};
use crate::{
    Budget, Excerpt,
    excerpt::{GAP, LONG_LINE_BYTES, row, widen},
    lines::{count_breaks, count_lines, is_line_start, lines_down, lines_up, spans},
};

const NO_NEWLINE: &str = "\\ No newline at end of file\n";
/// The row that stands for lines left out, with the longest count.
const OMISSION_BYTES: usize = 40;

/// One hunk with its share of the context. Blocks that touch go under one header.
struct Block {
    span: Replaced,
    rows: String,
    shown: Vec<Range<usize>>,
    whole: bool,
}

impl Diff<'_> {
    /// Unified hunks without file headers, those nearest to the offset `near` of the new text
    /// first to get room. `shown` is of the new text.
    pub fn render(&self, context: usize, near: usize, budget: &mut Budget) -> Excerpt {
        let mut blocks = self.choose(context, near, *budget);
        blocks.sort_by_key(|block| (block.span.old.start, block.span.new.start));
        let mut text = String::new();
        let (mut old, mut new) = (Counter::of(self.old), Counter::of(self.new));
        for group in blocks.chunk_by(|above, below| above.span.old.end == below.span.old.start) {
            let (first, last) = (&group[0].span, &group[group.len() - 1].span);
            let old = old.name(first.old.start..last.old.end);
            let new = new.name(first.new.start..last.new.end);
            text.push_str(&format!("@@ -{old} +{new} @@\n"));
            text.extend(group.iter().map(|block| block.rows.as_str()));
        }
        budget.spend(text.len(), count_lines(&text));
        text.pop();
        let whole = blocks.len() == self.hunks.len() && blocks.iter().all(|block| block.whole);
        Excerpt { text, shown: blocks.into_iter().flat_map(|block| block.shown).collect(), whole }
    }

    /// The blocks that fit, going out from `near`.
    fn choose(&self, context: usize, near: usize, mut room: Budget) -> Vec<Block> {
        let digits = (self.old.len().max(self.new.len()) + 1).ilog10() as usize + 1;
        let header_bytes = "@@ -, +, @@\n".len() + 4 * digits;
        let mut blocks = Vec::new();
        let mut below = self.hunks.partition_point(|hunk| hunk.new.end < near);
        let mut above = below;
        let mut covered: Option<Range<usize>> = None;
        loop {
            let up = above.checked_sub(1).map(|at| (near.abs_diff(self.hunks[at].new.end), at));
            let down =
                self.hunks.get(below).map(|hunk| (hunk.new.start.saturating_sub(near), below));
            let Some((_, index)) = up.into_iter().chain(down).min() else { break };
            (above, below) = (above.min(index), below.max(index + 1));
            let span = self.with_context(index, context);
            let Range { start, end } = covered.clone().unwrap_or(span.old.clone());
            let joins = covered.is_some() && (span.old.end == start || span.old.start == end);
            covered = Some(start.min(span.old.start)..end.max(span.old.end));
            if !joins && !room.spend(header_bytes, 1) {
                break;
            }
            let Some(block) = self.block(index, span, &mut room) else { break };
            blocks.push(block);
        }
        blocks
    }

    /// A hunk and its context. Lines between two hunks go to the upper one first.
    fn with_context(&self, index: usize, context: usize) -> Replaced {
        let widen = |text: &str, above: Range<usize>, below: Range<usize>| {
            let taken = if index == 0 { 0 } else { context };
            let floor = lines_down(text, above.start, taken, above.end);
            lines_up(text, above.end, context, floor)
                ..lines_down(text, below.start, context, below.end)
        };
        let (above, below) = (self.run(index), self.run(index + 1));
        Replaced {
            old: widen(self.old, above.old, below.old),
            new: widen(self.new, above.new, below.new),
        }
    }

    /// The whole block if it fits, or else as much of it as does, if that is any of the change.
    fn block(&self, index: usize, span: Replaced, room: &mut Budget) -> Option<Block> {
        let Replaced { old, new } = self.hunks[index].clone();
        let same =
            common_prefix(self.old[old.clone()].as_bytes(), self.new[new.clone()].as_bytes());
        let sections = [
            Section { sign: " ", text: self.new, focus: 0, lines: span.new.start..new.start },
            Section { sign: "-", text: self.old, focus: old.start + same, lines: old },
            Section { sign: "+", text: self.new, focus: new.start + same, lines: new.clone() },
            Section { sign: " ", text: self.new, focus: 0, lines: new.end..span.new.end },
        ];
        let mut block = Block { span, rows: String::new(), shown: Vec::new(), whole: true };
        let cost = |count: fn(Budget) -> usize| sections.iter().map(|s| count(s.cost())).sum();
        let (bytes, lines) = (cost(|cost| cost.bytes), cost(|cost| cost.lines));
        if room.spend(bytes, lines) {
            for section in &sections {
                section.write(&mut block, None);
            }
            return Some(block);
        }
        // What the file says now matters most, so what comes before it gets only a share.
        let shares = [4, if new.is_empty() { 1 } else { 3 }, 1, 1];
        let mut shows_change = false;
        for (section, share) in sections.iter().zip(shares) {
            let before = block.rows.len();
            let part = Budget { bytes: room.bytes / share, lines: room.lines / share };
            shows_change |= section.write(&mut block, Some(part)) && section.sign != " ";
            room.spend(block.rows.len() - before, count_lines(&block.rows[before..]));
        }
        shows_change.then_some(block)
    }
}

/// Lines of a block that have one sign.
struct Section<'a> {
    sign: &'static str,
    text: &'a str,
    lines: Range<usize>,
    /// The offset to show of a line that is too long to show whole.
    focus: usize,
}

impl Section<'_> {
    fn cost(&self) -> Budget {
        let lines = count_lines(&self.text[self.lines.clone()]);
        let is_open = usize::from(lines > 0 && !is_line_start(self.text, self.lines.end));
        let bytes = self.lines.len() + lines + is_open * (1 + NO_NEWLINE.len());
        Budget { bytes, lines: lines + is_open }
    }

    /// Writes all of it, or with a `limit` what fits. Says whether that was any line.
    fn write(&self, block: &mut Block, limit: Option<Budget>) -> bool {
        let mut room = limit.unwrap_or(Budget { bytes: usize::MAX, lines: usize::MAX });
        let can_omit = room.spend(OMISSION_BYTES, 1);
        for line in spans(self.text, self.lines.clone()) {
            let part = if limit.is_some() && line.len() > LONG_LINE_BYTES {
                let focus = if line.contains(&self.focus) { self.focus } else { line.start };
                widen(self.text, &line, &(focus..focus))
            } else {
                line.clone()
            };
            let mut rows = row(self.sign, self.text, &line, &part);
            if part.end == line.end && !is_line_start(self.text, line.end) {
                rows.push_str(NO_NEWLINE);
            }
            if !can_omit || !room.spend(rows.len(), count_lines(&rows)) {
                if can_omit {
                    let left = count_lines(&self.text[line.start..self.lines.end]);
                    block.rows.push_str(&format!("{}{GAP} ({left} not shown)\n", self.sign));
                }
                block.whole = false;
                return line.start > self.lines.start;
            }
            block.rows.push_str(&rows);
            block.whole &= part == line;
            block.shown.extend((self.sign != "-").then_some(part));
        }
        !self.lines.is_empty()
    }
}

/// Numbers lines in one pass down a text.
struct Counter<'a> {
    text: &'a str,
    offset: usize,
    lines_above: usize,
}

impl<'a> Counter<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, offset: 0, lines_above: 0 }
    }

    /// A header's `first,count`. An empty range is named by the line above it.
    fn name(&mut self, range: Range<usize>) -> String {
        self.lines_above += count_breaks(self.text, self.offset..range.start);
        self.offset = range.start;
        match count_lines(&self.text[range]) {
            0 => format!("{},0", self.lines_above),
            1 => format!("{}", self.lines_above + 1),
            count => format!("{},{count}", self.lines_above + 1),
        }
    }
}
