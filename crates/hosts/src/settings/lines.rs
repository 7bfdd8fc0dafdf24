//! Whole lines, added at the end of a text and taken out again.

/// Where `lines` stand in `text`, as whole lines.
fn position(text: &str, lines: &str) -> Option<usize> {
    format!("\n{text}").find(&format!("\n{lines}"))
}

pub fn append(text: &str, lines: &str) -> String {
    match position(text, lines) {
        Some(_) => text.to_owned(),
        None if text.is_empty() || text.ends_with('\n') => format!("{text}{lines}"),
        None => format!("{text}\n{lines}"),
    }
}

pub fn remove(text: &str, lines: &str, original: &str) -> String {
    match (position(text, lines), position(&original.replace("\r\n", "\n"), lines)) {
        (Some(at), None) => format!("{}{}", &text[..at], &text[at + lines.len()..]),
        _ => text.to_owned(),
    }
}
