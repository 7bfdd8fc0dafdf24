//! The part of a document that one read shows. A window always holds at least one character of a
//! file that has any, so that reading on comes to an end.

use std::ops::Range;

use onepen_protocol::{
    Code, Refusal,
    limits::LINE_PREFIX_BYTES,
    read::{ByteRange, Window},
};

use crate::{
    Budget, Document,
    lines::{count_lines, is_line_start, line_at, line_end, lines_down, spans},
};

#[derive(Clone, Copy, Debug)]
pub enum Want {
    Lines { offset: usize, limit: Option<usize> },
    RawBytes(ByteRange),
}

impl Document<'_> {
    /// A window that fits `budget`, counting `LINE_PREFIX_BYTES` a line, and the range of the
    /// text that it shows. Bad arguments are `INVALID_ARGUMENT`.
    pub fn window(&self, want: Want, budget: Budget) -> Result<(Window, Range<usize>), Refusal> {
        let text = self.text();
        let total_lines = count_lines(text);
        let (wanted, most_lines) = match want {
            Want::Lines { offset, limit } => {
                check_lines(offset, limit, total_lines)?;
                let start = lines_down(text, 0, offset - 1, text.len());
                (start..text.len(), limit.unwrap_or(usize::MAX))
            }
            Want::RawBytes(range) => (self.text_range(range)?, usize::MAX),
        };
        let lines = budget.lines.min(most_lines);
        let shown = wanted.start..fit(text, wanted.clone(), Budget { lines, ..budget });
        if shown.is_empty() && !wanted.is_empty() {
            return Err(Code::InvalidArgument.refuse(
                format!("A limit of {} bytes leaves no room for any text.", budget.bytes),
                format!("Allow at least {} bytes.", LINE_PREFIX_BYTES + char::MAX.len_utf8()),
            ));
        }
        let bytes = ByteRange { start: self.to_raw(shown.start), end: self.to_raw(shown.end) };
        let stops_in_line = shown.end < text.len() && !is_line_start(text, shown.end);
        let window = Window {
            text: text[shown.clone()].to_owned(),
            first_line: line_at(text, shown.start),
            total_lines,
            bytes,
            rest_of_line: stops_in_line.then(|| ByteRange {
                start: bytes.end,
                end: self.to_raw(line_end(text, shown.end)),
            }),
        };
        Ok((window, shown))
    }

    /// An end past the file's is taken as the file's.
    fn text_range(&self, ByteRange { start, end }: ByteRange) -> Result<Range<usize>, Refusal> {
        let size = self.raw_len();
        if start > end || (start == end && size > 0) {
            return Err(Code::InvalidArgument.refuse(
                format!("The byte range {start} to {end} holds no bytes."),
                "Give an end that is greater than the start.",
            ));
        }
        if start >= size.max(1) {
            return Err(Code::InvalidArgument.refuse(
                format!("The byte range starts at {start}, but the file has {size} bytes."),
                "Start inside the file.",
            ));
        }
        let offset = |raw: usize| {
            self.to_offset(raw).ok_or_else(|| {
                let whole = (0..raw).rev().find(|&raw| self.to_offset(raw).is_some()).unwrap_or(0);
                Code::InvalidArgument.refuse(
                    format!("Byte {raw} is in the middle of a character."),
                    format!("Use {whole}, where that character starts."),
                )
            })
        };
        Ok(offset(start)?..offset(end.min(size))?)
    }
}

fn check_lines(offset: usize, limit: Option<usize>, total: usize) -> Result<(), Refusal> {
    let refuse = |message: &str, hint: &str| Err(Code::InvalidArgument.refuse(message, hint));
    if offset == 0 {
        return refuse("The offset is 0, but lines count from 1.", "Use 1 for the first line.");
    }
    if limit == Some(0) {
        return refuse("The limit is 0 lines.", "Ask for at least 1, or leave the limit out.");
    }
    if offset > total.max(1) {
        let lines = if total == 1 { "line" } else { "lines" };
        return refuse(
            &format!("The offset is {offset}, but the file has {total} {lines}."),
            &format!("Use an offset of at most {}.", total.max(1)),
        );
    }
    Ok(())
}

/// Where a window on `wanted` ends: after the last line that fits, or inside the first.
fn fit(text: &str, wanted: Range<usize>, mut budget: Budget) -> usize {
    let mut end = wanted.start;
    for line in spans(text, wanted.clone()) {
        if budget.spend(LINE_PREFIX_BYTES + line.len(), 1) {
            end = line.end;
            continue;
        }
        if end == wanted.start && budget.lines > 0 {
            end = text.floor_char_boundary(end + budget.bytes.saturating_sub(LINE_PREFIX_BYTES));
            if text[wanted.start..end].ends_with('\r') && text[end..].starts_with('\n') {
                end -= 1;
            }
        }
        break;
    }
    end
}
