//! The `*** Begin Patch` envelope. Its markers count only at the start of a line, so a file may
//! contain them.

use onepen_protocol::{Code, Refusal, change::Hunk};

use super::{Body, FilePatch, Numbers, PREFIX_HINT, Reader, unified};

const BEGIN: &str = "*** Begin Patch";
pub(super) const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const UPDATE: &str = "*** Update File:";
const DELETE: &str = "*** Delete File:";
const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

pub(super) fn starts(line: &str) -> bool {
    is(line.trim_start(), BEGIN) || [ADD, UPDATE, DELETE].iter().any(|m| line.starts_with(m))
}

/// Models sometimes close a marker with stars too.
fn is(line: &str, marker: &str) -> bool {
    line.trim_end_matches([' ', '\t', '*']) == marker
}

/// Reads to the end of the patch, which may hold several envelopes.
pub(super) fn parse(reader: &mut Reader) -> Result<Vec<FilePatch>, Refusal> {
    let mut files = Vec::new();
    let mut is_open = true;
    while let Some(line) = reader.peek() {
        if let Some(file) = file(reader)? {
            files.push(file);
            is_open = true;
            continue;
        }
        if is(line.trim_start(), BEGIN) || is(line, END) {
            is_open = !is(line, END);
        } else if is_open && !line.trim().is_empty() {
            return Err(reader.refuse(
                "names no file",
                &format!("Start each file with \"{ADD}\", \"{UPDATE}\" or \"{DELETE}\"."),
            ));
        } else if line.starts_with(['+', '-', '@', '*']) || unified::starts(reader) {
            return Err(reader.refuse("comes after the end", &format!("Move it above \"{END}\".")));
        }
        reader.at += 1;
    }
    if is_open {
        return Err(Code::InvalidArgument.refuse(
            format!("The patch stops at line {} without \"{END}\".", reader.at),
            "It may have been cut off. Send all of it, with that line last.",
        ));
    }
    Ok(files)
}

fn file(reader: &mut Reader) -> Result<Option<FilePatch>, Refusal> {
    let header = *reader;
    if let Some(path) = path(reader, DELETE)? {
        return Ok(Some(FilePatch::Delete { path, expect: None }));
    }
    if let Some(path) = path(reader, ADD)? {
        let content = content(reader, header.has_crlf())?;
        return Ok(Some(FilePatch::Add { path, content, executable: false }));
    }
    let Some(from) = path(reader, UPDATE)? else { return Ok(None) };
    let move_to = path(reader, MOVE)?;
    let hunks = hunks(reader, header.has_crlf())?;
    if hunks.is_empty() && move_to.is_none() {
        return Err(header.refuse("has no hunk below it", PREFIX_HINT));
    }
    Ok(Some(FilePatch::Update { path: from, move_to, hunks }))
}

/// Takes the current line if it is `marker` and a path.
fn path(reader: &mut Reader, marker: &str) -> Result<Option<String>, Refusal> {
    let Some(path) = reader.peek().and_then(|line| line.strip_prefix(marker)) else {
        return Ok(None);
    };
    if path.trim().is_empty() {
        return Err(reader.refuse("has no path", "Put the path on the same line."));
    }
    reader.at += 1;
    Ok(Some(path.trim().to_owned()))
}

/// The current line, unless it ends the file's part of the patch.
fn line_of_file<'a>(reader: &Reader<'a>) -> Option<&'a str> {
    reader.peek().filter(|line| !line.starts_with("*** ") || is(line, END_OF_FILE))
}

fn content(reader: &mut Reader, in_crlf: bool) -> Result<String, Refusal> {
    let mut body = Body::default();
    while let Some(line) = line_of_file(reader) {
        if is(line, END_OF_FILE) || (line.starts_with("@@") && body.hunk.lines.is_empty()) {
            reader.at += 1;
        } else if line.starts_with([' ', '-']) || !body.take(reader, in_crlf) {
            return Err(reader.refuse("is in a new file", "Start each of its lines with \"+\"."));
        }
    }
    Ok(body.into_new_file().unwrap_or_default())
}

fn hunks(reader: &mut Reader, in_crlf: bool) -> Result<Vec<Hunk>, Refusal> {
    let mut hunks = Vec::new();
    let mut body = Body::default();
    let mut finish = |body: &mut Body| {
        if !body.hunk.lines.is_empty() {
            hunks.push(std::mem::take(body).hunk);
        }
        body.blanks = 0;
    };
    while let Some(line) = line_of_file(reader) {
        if let Some(anchor) = line.strip_prefix("@@") {
            finish(&mut body);
            let anchor = anchor.trim_end().trim_end_matches("@@").trim();
            match Numbers::parse(line) {
                Some(numbers) => body.hunk.line = Some(numbers.line),
                None if anchor.is_empty() || anchor == "..." => {}
                None => body.hunk.after.push(anchor.to_owned()),
            }
            reader.at += 1;
        } else if is(line, END_OF_FILE) {
            body.hunk.at_end = !body.hunk.lines.is_empty();
            finish(&mut body);
            reader.at += 1;
        } else if line.is_empty() && hunk_is_unopened(reader, &body) {
            reader.at += 1;
        } else if !body.take(reader, in_crlf) {
            return Err(reader.refuse("has no prefix", PREFIX_HINT));
        }
    }
    finish(&mut body);
    Ok(hunks)
}

/// Whether an empty line here is spacing below a marker, and not context below an `@@`.
fn hunk_is_unopened(reader: &Reader, body: &Body) -> bool {
    body.hunk.lines.is_empty() && body.blanks == 0 && !reader.lines[reader.at - 1].starts_with("@@")
}
