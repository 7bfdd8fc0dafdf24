//! `read`.

use std::{slice, time::Instant};

use onepen_protocol::{
    Code, Refusal,
    read::{ByteRange, Content, FileRead, ReadFile, Window},
};
use onepen_workspace::LastLink;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Arguments, Context};
use crate::{
    Details,
    receipts::Seen,
    words::{ReplyBudget, count, terms},
};

/// What a read leaves of a reply for the lines that say how to go on and who holds a claim.
const FOOTER: ReplyBudget = ReplyBudget { bytes: 1_000, lines: 3 };

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// Absolute, or relative to the working folder
    file_path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Number of lines
    limit: Option<usize>,
    /// In place of lines, to continue a very long one
    byte_range: Option<Bytes>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Bytes {
    start: usize,
    end: usize,
}

impl Arguments for Read {
    fn files(self) -> Result<Vec<String>, Refusal> {
        Ok(vec![self.file_path])
    }

    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let Context { session, call, source, .. } = context;
        let (workspace, path) = session.locate(&self.file_path, LastLink::Follow)?;
        let byte_range = self.byte_range.map(|Bytes { start, end }| ByteRange { start, end });
        let budget = call.budget();
        let request = ReadFile {
            path: path.clone(),
            offset: self.offset,
            limit: self.limit,
            byte_range,
            max_bytes: Some(budget.bytes - FOOTER.bytes.min(budget.bytes / 2)),
            max_lines: Some(budget.lines - FOOTER.lines.min(budget.lines / 2)),
        };

        let _turn = context.take_turn(&workspace, slice::from_ref(&path))?;
        let keep = |seen| workspace.receipts.lock().add(&path, seen, source, Instant::now());
        let read = workspace.ask(&request, &call.cancel).inspect_err(|refusal| {
            if refusal.code == Code::NotFound {
                keep(Seen::Absent);
            }
        })?;
        let FileRead { size, content, receipt, complete, claim, .. } = read;
        keep(if complete { Seen::Whole(receipt) } else { Seen::Part(receipt) });

        let window = match content {
            Content::Text(window) => window,
            Content::Opaque(why) => {
                return Err(Code::UnsupportedEncoding.refuse(
                    format!(
                        "{} ({}) is not text: {why}.",
                        workspace.show(&path),
                        count(size, "byte")
                    ),
                    "You can rename or delete it. If it is text, the user can name its encoding \
                     under [encodings] in .onepen.toml.",
                ));
            }
        };
        let mut lines = Vec::from_iter(numbered(&window));
        if !complete || window.text.is_empty() {
            lines.push(how_to_go_on(&window, size, byte_range.is_some()));
        }
        if let Some(claim) = claim {
            let me = workspace.link.last_welcome().and_then(|welcome| welcome.session);
            if me.is_none_or(|me| me.name != claim.session) {
                let (holder, terms) = (&claim.session, terms(&claim));
                lines.push(format!(
                    "({holder} has claimed this file {terms}. To change it, `wait` for it.)"
                ));
            }
        }
        let details = Details::Read { path: workspace.absolute(&path), window };
        Ok(Answer { text: lines.join("\n"), code: None, details })
    }
}

/// `None` for an empty window.
fn numbered(window: &Window) -> Option<String> {
    let (source, mut start) = (&window.text, 0);
    let mut text = String::with_capacity(2 * source.len());
    let open_end = (!source.is_empty() && !source.ends_with('\n')).then_some(source.len());
    let ends = memchr::memchr_iter(b'\n', source.as_bytes()).chain(open_end);
    for (end, number) in ends.zip(window.first_line..) {
        let line = &source[start..end];
        let line = line.strip_suffix('\r').filter(|_| end < source.len()).unwrap_or(line);
        text.extend([itoa::Buffer::new().format(number), "\t", line, "\n"]);
        start = end + 1;
    }
    text.pop().map(|_| text)
}

/// Says what the window leaves out, and the arguments that get the next part.
fn how_to_go_on(window: &Window, size: usize, by_bytes: bool) -> String {
    let Window { first_line, total_lines, bytes, .. } = *window;
    if total_lines == 0 {
        return "(The file is empty.)".into();
    }
    let last_line = first_line + window.text.lines().count().saturating_sub(1);
    let mut note = if by_bytes || window.text.is_empty() {
        format!("(Bytes {} to {} of {size}.", bytes.start, bytes.end)
    } else {
        format!("(Lines {first_line} to {last_line} of {total_lines}.")
    };
    if let Some(ByteRange { start, end }) = window.rest_of_line {
        note += &format!(
            " Line {last_line} is cut; for its rest, read with byte_range {{\"start\": {start}, \"end\": {end}}}."
        );
    }
    if last_line < total_lines {
        let what = if window.rest_of_line.is_some() { "the next line" } else { "more" };
        note += &format!(" For {what}, read with offset {}.", last_line + 1);
    }
    note + ")"
}
