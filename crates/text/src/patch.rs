//! Parses patches as models write them. Wrapping such as prose or a code fence is ignored, but no
//! line that could be part of a change is: a patch is understood whole, or refused.

mod envelope;
mod paths;
mod unified;

use foldhash::HashMap;
use onepen_protocol::{
    Code, Refusal,
    change::{Hunk, HunkLine},
    printable,
};

use crate::{
    BOM,
    lines::{content, lines},
};

/// How much of a bad line a refusal quotes.
const QUOTED_BYTES: usize = 60;
const PREFIX_HINT: &str = "Start each line of a hunk with a space, \"-\" or \"+\".";

/// One file of a patch. Paths are as the patch spells them, less a diff's `a/` and `b/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FilePatch {
    Add { path: String, content: String, executable: bool },
    Update { path: String, move_to: Option<String>, hunks: Vec<Hunk> },
    Delete { path: String, expect: Option<String> },
}

/// Parses the `*** Begin Patch` envelope or a unified diff. A bad one is `INVALID_ARGUMENT`,
/// naming its line.
pub fn parse_patch(patch: &str) -> Result<Vec<FilePatch>, Refusal> {
    let lines: Vec<_> = lines(patch.strip_prefix(BOM).unwrap_or(patch)).collect();
    let mut reader = Reader { lines: &lines, at: 0 };
    let mut files = Vec::new();
    while let Some(line) = reader.peek() {
        if envelope::starts(line) {
            files = envelope::parse(&mut reader)?;
        } else if unified::starts(&reader) {
            files = unified::parse(&mut reader)?;
        } else if line.starts_with("@@") {
            return Err(reader.refuse(
                "starts a hunk before any file is named",
                "Put \"*** Update File: PATH\", or \"--- a/PATH\" and \"+++ b/PATH\", above it.",
            ));
        } else {
            reader.at += 1;
        }
    }
    if files.is_empty() {
        return Err(Code::InvalidArgument.refuse(
            "The patch names no file.",
            "Send a unified diff, or \"*** Begin Patch\", \"*** Update File: PATH\", its hunks and \
             \"*** End Patch\".",
        ));
    }
    Ok(join_updates(files))
}

/// Makes one update of several that name the same file.
fn join_updates(files: Vec<FilePatch>) -> Vec<FilePatch> {
    let mut joined = Vec::new();
    let mut first_updates = HashMap::default();
    for mut file in files {
        if let FilePatch::Update { path, move_to, hunks } = &mut file {
            let first = *first_updates.entry(path.clone()).or_insert(joined.len());
            if let Some(FilePatch::Update { move_to: to @ None, hunks: all, .. }) =
                joined.get_mut(first)
            {
                *to = move_to.take();
                all.append(hunks);
                continue;
            }
        }
        joined.push(file);
    }
    joined
}

/// A place in a patch.
#[derive(Clone, Copy)]
struct Reader<'a> {
    /// With their breaks.
    lines: &'a [&'a str],
    at: usize,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.ahead(0)
    }

    fn ahead(&self, by: usize) -> Option<&'a str> {
        self.lines.get(self.at + by).map(|line| content(line))
    }

    fn has_crlf(&self) -> bool {
        self.lines.get(self.at).is_some_and(|line| line.ends_with("\r\n"))
    }

    /// Refuses the patch for what the current line does.
    fn refuse(&self, does: &str, hint: &str) -> Refusal {
        let line = self.peek().unwrap_or_default();
        let quoted = printable(&line[..line.floor_char_boundary(QUOTED_BYTES)]);
        let cut = if line.len() > QUOTED_BYTES { "…" } else { "" };
        let message = format!("Line {} of the patch, \"{quoted}{cut}\", {does}.", self.at + 1);
        Code::InvalidArgument.refuse(message, hint)
    }
}

/// The lines of one hunk, as they are read.
#[derive(Default)]
struct Body {
    hunk: Hunk,
    /// Lines with no prefix at all. They are context if the hunk goes on, and spacing if it ends.
    blanks: usize,
    /// The text of a new file: all lines but removed ones, with the breaks that they came with.
    new_text: String,
}

impl Body {
    /// Takes the current line if it can be part of a hunk. If the patch's own lines end in CRLF,
    /// as `in_crlf` says, a CR says nothing about the file.
    fn take(&mut self, reader: &mut Reader, in_crlf: bool) -> bool {
        let Some(line) = reader.peek() else { return false };
        let ending = if reader.has_crlf() && !in_crlf { "\r\n" } else { "\n" };
        match line.split_at_checked(1) {
            None if line.is_empty() => self.blanks += 1,
            Some((" ", text)) => self.push(HunkLine::Keep(text.into()), ending),
            Some(("-", text)) => self.push(HunkLine::Remove(text.into()), ending),
            Some(("+", text)) => self.push(HunkLine::Add(text.into()), ending),
            // The words of "\ No newline at end of file" depend on the locale.
            Some(("\\", text)) if text.starts_with(' ') => self.mark_no_newline(),
            _ => return false,
        }
        reader.at += 1;
        true
    }

    fn push(&mut self, line: HunkLine, ending: &str) {
        for _ in 0..std::mem::take(&mut self.blanks) {
            self.push(HunkLine::Keep(String::new()), ending);
        }
        if let HunkLine::Keep(text) | HunkLine::Add(text) = &line {
            self.new_text.extend([text, ending]);
        }
        if ending == "\r\n" {
            self.hunk.crlf.push(self.hunk.lines.len());
        }
        self.hunk.lines.push(line);
    }

    fn mark_no_newline(&mut self) {
        self.hunk.at_end = true;
        match self.hunk.lines.last() {
            Some(HunkLine::Add(_)) => self.hunk.final_newline = Some(false),
            Some(HunkLine::Remove(_)) => _ = self.hunk.final_newline.get_or_insert(true),
            Some(HunkLine::Keep(_)) | None => {}
        }
    }

    /// The content of a file that this hunk makes, unless it expects lines to be there.
    fn into_new_file(mut self) -> Option<String> {
        if self.hunk.final_newline == Some(false) {
            self.new_text.pop();
        }
        let is_new = |line: &HunkLine| match line {
            HunkLine::Add(_) => true,
            HunkLine::Keep(text) => text.is_empty(),
            HunkLine::Remove(_) => false,
        };
        self.hunk.lines.iter().all(is_new).then_some(self.new_text)
    }
}

/// The numbers of `@@ -3,4 +3,5 @@`.
#[derive(Clone, Copy)]
struct Numbers {
    /// The first old line; for a hunk that has none, the line that it goes above.
    line: usize,
    old_count: usize,
    new_count: usize,
}

impl Numbers {
    fn parse(header: &str) -> Option<Self> {
        let mut words =
            header.strip_prefix("@@")?.split([' ', '@']).filter(|word| !word.is_empty());
        let mut range = |sign: char| -> Option<(usize, usize)> {
            let word = words.next()?.strip_prefix(sign)?;
            let (start, count) = word.split_once(',').unwrap_or((word, "1"));
            Some((start.parse().ok()?, count.parse().ok()?))
        };
        let ((start, old_count), (_, new_count)) = (range('-')?, range('+')?);
        let line = start.saturating_add(usize::from(old_count == 0)).max(1);
        Some(Self { line, old_count, new_count })
    }
}
