//! Gives new lines the line endings of the place where they go.

use memchr::memchr;

use crate::{
    BOM, Diff,
    lines::{content, line_end, line_start, lines},
};

/// The break that `text` ends with.
pub(crate) fn ending(text: &str) -> Option<&'static str> {
    match text.as_bytes() {
        [.., b'\r', b'\n'] => Some("\r\n"),
        [.., b'\n'] => Some("\n"),
        _ => None,
    }
}

/// The break of the line that holds `offset`, or else of the line above.
pub(crate) fn ending_at(text: &str, offset: usize) -> Option<&'static str> {
    ending(&text[..line_end(text, offset)]).or_else(|| ending(&text[..line_start(text, offset)]))
}

/// The break for lines put in at the start of a line: that of the line above, or else below.
pub(crate) fn ending_above(text: &str, offset: usize) -> Option<&'static str> {
    ending(&text[..offset]).or_else(|| ending_at(text, offset))
}

/// Appends `new`. Its lines take the endings of the lines of `replaced` in turn, and then the last
/// of those. Where `replaced` has none they take `around`, and without that they keep their own.
pub(crate) fn push_ended(out: &mut String, new: &str, replaced: &str, around: Option<&str>) {
    let mut replaced = lines(replaced);
    let mut current = around;
    for line in lines(new) {
        current = replaced.next().and_then(ending).or(current);
        out.push_str(content(line));
        out.extend(ending(line).map(|own| current.unwrap_or(own)));
    }
}

/// `new` in the place of `old`: equal lines keep their endings, and others follow their place.
pub(crate) fn adopt_endings(old: &str, new: &str, around: Option<&str>) -> String {
    let mut out = String::with_capacity(new.len());
    let mut endings = lines(old).filter_map(ending);
    let first = endings.next();
    if endings.all(|ending| Some(ending) == first) {
        push_ended(&mut out, new, "", first.or(around));
        return out;
    }
    let mut copied = 0;
    for hunk in Diff::new(old, new).hunks() {
        out.push_str(&old[copied..hunk.old.start]);
        let around = ending_above(old, hunk.old.start);
        push_ended(&mut out, &new[hunk.new.clone()], &old[hunk.old.clone()], around);
        copied = hunk.old.end;
    }
    out + &old[copied..]
}

/// `content` as a `write` over `old` stores it: no leading BOM, equal lines with their old
/// endings, new lines with their neighbours', unless endings are all that changes.
pub fn conform(old: &str, content: &str) -> String {
    // A text that starts with a BOM had two in its file, and the second is a character.
    let content = content.strip_prefix(BOM).filter(|_| !old.starts_with(BOM)).unwrap_or(content);
    let has_cr = |text: &str| memchr(b'\r', text.as_bytes()).is_some();
    if !(has_cr(old) || has_cr(content)) || same_lines(old, content) {
        return content.to_owned();
    }
    adopt_endings(old, content, None)
}

/// Whether two texts are equal but for LF against CRLF.
pub fn same_lines(a: &str, b: &str) -> bool {
    a == b || lines(a).map(line_key).eq(lines(b).map(line_key))
}

/// What makes lines equal: their content, and whether they have a break at all.
pub(crate) fn line_key(line: &str) -> (&str, bool) {
    let content = content(line);
    (content, content.len() < line.len())
}
