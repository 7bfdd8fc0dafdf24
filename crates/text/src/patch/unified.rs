//! Unified diffs, plain or from git. Models miscount, so a hunk ends where its lines do, and its
//! counts only settle what is in doubt: a line such as `--- x`, or one without a prefix.

use onepen_protocol::{
    Refusal,
    change::{Hunk, HunkLine},
};

use super::{Body, FilePatch, Numbers, PREFIX_HINT, Reader, envelope, paths};
use crate::BOM;

const GIT: &str = "diff --git ";
/// What `git format-patch` puts below the last hunk.
const SIGNATURE: &str = "-- ";

pub(super) fn starts(reader: &Reader) -> bool {
    reader.peek().is_some_and(|line| line.starts_with(GIT) || is_binary(line))
        || names(reader).is_some()
}

fn is_binary(line: &str) -> bool {
    line == "GIT binary patch" || (line.starts_with("Binary files ") && line.ends_with(" differ"))
}

/// What follows `---` and `+++`, if those are the next two lines.
fn names<'a>(reader: &Reader<'a>) -> Option<(&'a str, &'a str)> {
    Some((reader.peek()?.strip_prefix("--- ")?, reader.ahead(1)?.strip_prefix("+++ ")?))
}

/// Reads to the end of the patch.
pub(super) fn parse(reader: &mut Reader) -> Result<Vec<FilePatch>, Refusal> {
    let mut files = Vec::new();
    // The first line since the last file that is no part of a diff.
    let mut stray: Option<Reader> = None;
    let mut in_mail = false;
    while let Some(line) = reader.peek() {
        if starts(reader) {
            files.push(file(reader)?);
            (stray, in_mail) = (None, false);
            continue;
        }
        in_mail |= line == SIGNATURE;
        if envelope::starts(line) {
            return Err(reader.refuse("starts another kind of patch", "Use one kind in a call."));
        }
        if line.starts_with("@@") || (!in_mail && line.starts_with(['+', '-'])) {
            return Err(stray.unwrap_or(*reader).refuse("is no part of a hunk", PREFIX_HINT));
        }
        stray.get_or_insert(*reader);
        reader.at += 1;
    }
    Ok(files)
}

/// What the lines above a file's hunks say. A side without a path does not exist.
#[derive(Default)]
struct Header {
    old: Option<String>,
    new: Option<String>,
    renamed_from: Option<String>,
    renamed_to: Option<String>,
    creates: bool,
    deletes: bool,
    executable: bool,
}

impl Header {
    fn parse(reader: &mut Reader) -> Result<Self, Refusal> {
        let mut header = Self::default();
        let git = reader.peek().and_then(|line| line.strip_prefix(GIT));
        if let Some(both) = git {
            header.old = paths::of_git_line(both);
            header.new.clone_from(&header.old);
            reader.at += 1;
            while header.take_git_line(reader)? {
                reader.at += 1;
            }
        }
        if reader.peek().is_some_and(is_binary) {
            return Err(reader.refuse("changes a binary file", "Leave that file out."));
        }
        if let Some((old, new)) = names(reader) {
            (header.old, header.new) =
                paths::of_names(old, new, header.old.as_deref()).ok_or_else(|| bad_path(reader))?;
            header.creates |= header.old.is_none();
            header.deletes |= header.new.is_none();
            reader.at += 2;
        }
        header.old = header.renamed_from.take().or(header.old);
        header.new = header.renamed_to.take().or(header.new);
        Ok(header)
    }

    /// Whether the current line is one of git's extended headers.
    fn take_git_line(&mut self, reader: &Reader) -> Result<bool, Refusal> {
        let line = reader.peek().unwrap_or_default();
        let path = |name: &str| paths::unquote(name).ok_or_else(|| bad_path(reader));
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
        let unsupported = |does: &str| {
            Err(reader.refuse(does, "Leave that out of the patch, and use a shell command for it."))
        };
        if let Some(name) = line.strip_prefix("rename from ") {
            self.renamed_from = Some(path(name)?);
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.renamed_to = Some(path(name)?);
        } else if starts(&["old mode ", "new mode "]) {
            return unsupported("changes a file's mode");
        } else if starts(&["copy from ", "copy to "]) {
            return unsupported("copies a file");
        } else if starts(&["new file", "deleted file", "index "]) {
            if line.ends_with(" 120000") || line.ends_with(" 160000") {
                return unsupported("is about a link or a submodule");
            }
            self.creates |= line.starts_with("new");
            self.executable |= line.trim_end() == "new file mode 100755";
            self.deletes |= line.starts_with("deleted");
        } else {
            return Ok(starts(&["similarity index ", "dissimilarity index "]));
        }
        Ok(true)
    }
}

fn bad_path(reader: &Reader) -> Refusal {
    reader.refuse("has no path that can be read", "Write \"--- a/PATH\" and \"+++ b/PATH\".")
}

fn file(reader: &mut Reader) -> Result<FilePatch, Refusal> {
    let start = *reader;
    let Header { old, new, creates, deletes, executable, .. } = Header::parse(reader)?;
    let mut bodies = Vec::new();
    while reader.peek() == Some("") {
        reader.at += 1;
    }
    while reader.peek().is_some_and(|line| line.starts_with("@@")) {
        bodies.extend(hunk(reader, start.has_crlf())?);
    }
    match (old, new) {
        (_, Some(path)) if creates && !deletes => {
            let content: Option<String> = bodies.into_iter().map(Body::into_new_file).collect();
            let hint = "Start each of its lines with \"+\".";
            let refuse = || start.refuse("starts a new file that has old lines", hint);
            Ok(FilePatch::Add { path, content: content.ok_or_else(refuse)?, executable })
        }
        (Some(path), _) if deletes && !creates => {
            let expect = (!bodies.is_empty()).then(|| old_file(&bodies).ok_or(()));
            let hint = "Start each of its lines with \"-\".";
            let refuse = |()| start.refuse("deletes a file that keeps lines", hint);
            Ok(FilePatch::Delete { path, expect: expect.transpose().map_err(refuse)? })
        }
        (Some(path), Some(new)) if !creates => {
            let move_to = (new != path).then_some(new);
            if bodies.is_empty() && move_to.is_none() {
                return Err(start.refuse("has no hunk below it", "Start each hunk with \"@@\"."));
            }
            let hunks = bodies.into_iter().map(|body| without_bom(body.hunk)).collect();
            Ok(FilePatch::Update { path, move_to, hunks })
        }
        _ => Err(bad_path(&start)),
    }
}

/// Reads the hunk whose header is the current line, and gives it unless it is empty.
fn hunk(reader: &mut Reader, in_crlf: bool) -> Result<Option<Body>, Refusal> {
    let numbers = reader.peek().and_then(Numbers::parse);
    reader.at += 1;
    let mut body = Body::default();
    body.hunk.line = numbers.map(|numbers| numbers.line);
    // The old and new lines still to come, for as long as the counts can be right.
    let mut left = numbers.map(|numbers| (numbers.old_count, numbers.new_count));
    let only_adds = numbers.is_some_and(|numbers| numbers.old_count == 0);
    let mut counts_are_met = false;
    while let Some(line) = reader.peek() {
        let is_signature = line == SIGNATURE
            && left == Some((0, 0))
            && reader.ahead(1).is_some_and(|next| next.starts_with(|c: char| c.is_ascii_digit()));
        if is_signature || starts_next_file(reader, left) || !body.take(reader, in_crlf) {
            break;
        }
        let old = usize::from(!(line.starts_with(['+', '\\']) || only_adds && line.is_empty()));
        let new = usize::from(!line.starts_with(['-', '\\']));
        left = left.and_then(|left| left.0.checked_sub(old).zip(left.1.checked_sub(new)));
        counts_are_met = left == Some((0, 0)) || counts_are_met && line.is_empty();
    }
    if !counts_are_met {
        check_end(reader, left.is_some())?;
    }
    Ok((!body.hunk.lines.is_empty()).then_some(body))
}

/// Checks that a hunk is over where its counts do not say so. What looks like prose there may be
/// its own line, with the prefix forgotten.
fn check_end(reader: &Reader, is_short: bool) -> Result<(), Refusal> {
    let Some(line) = reader.peek() else {
        let last = Reader { at: reader.at - 1, ..*reader };
        let line = last.lines[last.at];
        if is_short && line.starts_with(['+', '-']) && !line.ends_with('\n') {
            return Err(last.refuse(
                "has no line break, and its hunk has fewer lines than it counts",
                "The patch may have been cut off. Send all of it, with a line break last.",
            ));
        }
        return Ok(());
    };
    let goes_on = ["@@", "diff -", "Index: "].iter().any(|start| line.starts_with(start));
    if goes_on || starts(reader) || envelope::starts(line) || closes_wrapping(reader) {
        return Ok(());
    }
    let hint = format!("{PREFIX_HINT} Leave out any text that is no part of the diff.");
    Err(reader.refuse("has no prefix", &hint))
}

/// Whether the current line ends a code fence, an envelope or a shell's here-document.
fn closes_wrapping(reader: &Reader) -> bool {
    let (above, below) = (&reader.lines[..reader.at], &reader.lines[reader.at + 1..]);
    let line = reader.peek().unwrap_or_default().trim_end();
    let is_last = || below.iter().all(|line| line.trim().is_empty());
    let is_fence = |line: &str| line.starts_with("```") || line.starts_with("~~~");
    if is_fence(line) && line.trim_matches(['`', '~']).is_empty() {
        return above.iter().rev().any(|line| is_fence(line)) || is_last();
    }
    let opens_it = |opening: &&str| {
        !opening.starts_with([' ', '+', '-'])
            && opening.split_once("<<").is_some_and(|(_, word)| word.contains(line))
    };
    is_last() && (line.starts_with(envelope::END) || above.iter().any(opens_it))
}

/// A hunk that turns `-- x` into `++ y` looks like a file's header.
fn starts_next_file(reader: &Reader, left: Option<(usize, usize)>) -> bool {
    let Some((old, new)) = names(reader) else { return false };
    let has_hunk = reader.ahead(2).is_some_and(|line| line.starts_with("@@"));
    let is_counted = left.is_some_and(|(old, new)| old > 0 && new > 0);
    match (has_hunk, paths::look_like_header(old, new)) {
        (true, true) => true,
        (true, false) => left != Some((1, 1)),
        (false, looks_like_header) => looks_like_header && !is_counted,
    }
}

/// The text of a file that `bodies` remove, if that is all they do.
fn old_file(bodies: &[Body]) -> Option<String> {
    let mut text = String::new();
    for line in bodies.iter().flat_map(|body| &body.hunk.lines) {
        match line {
            HunkLine::Remove(line) => text.extend([line, "\n"]),
            HunkLine::Keep(line) if line.is_empty() => text.push('\n'),
            HunkLine::Keep(_) | HunkLine::Add(_) => return None,
        }
    }
    if bodies.last()?.hunk.at_end {
        text.pop();
    }
    Some(text.strip_prefix(BOM).unwrap_or(&text).to_owned())
}

/// A diff shows a file's BOM as part of its first line, but it is no part of the text.
fn without_bom(mut hunk: Hunk) -> Hunk {
    if hunk.line == Some(1) {
        let old = hunk.lines.iter().position(|line| !matches!(line, HunkLine::Add(_)));
        let new = hunk.lines.iter().position(|line| !matches!(line, HunkLine::Remove(_)));
        for first in old.into_iter().chain(new.filter(|_| new != old)) {
            let (HunkLine::Keep(text) | HunkLine::Remove(text) | HunkLine::Add(text)) =
                &mut hunk.lines[first];
            if text.starts_with(BOM) {
                text.remove(0);
            }
        }
    }
    hunk
}
