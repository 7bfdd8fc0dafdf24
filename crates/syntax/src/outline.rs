//! Cuts a file down to its changed lines and the lines that enclose them, by indentation alone.
//!
//! Parsing that outline takes a small part of the time of parsing the file. It is only a guess at
//! the file's structure: if it parses, the change is taken to be sound, and if not, more is parsed.

use std::ops::Range;

use onepen_protocol::Ranges;

use crate::{language::Language, parse::indent};

/// Lines that go on with a statement that a line above, in the same column, began.
const CONTINUATIONS: &[&str] = &[
    ")", "]", "}", "{", ">", "</", "/>", "else", "elif ", "except", "finally", "catch", "where",
    "case ", "default:",
];
/// Comments and decorators, which may stand in any column and can be left out.
const SKIPPED: &[&str] = &["#", "//", "/*", "* ", "*/", "@"];

#[derive(Clone, Copy)]
pub(crate) enum Detail {
    /// The changed lines, one statement on each side, and the heads and ends of what encloses them.
    Statements,
    /// All of each top-level item that has changed.
    Items,
}

/// Whole lines that changed, and the least indentation that they had or have.
#[derive(Clone)]
pub(crate) struct Change {
    pub lines: Range<usize>,
    pub depth: usize,
}

pub(crate) struct Outline {
    pub text: String,
    /// The changes, as offsets of `text`.
    pub changes: Vec<Change>,
}

/// `changes` are in order.
pub(crate) fn outline(
    language: Language,
    text: &str,
    changes: &[Change],
    detail: Detail,
) -> Outline {
    let mut kept = Vec::new();
    for Change { lines, depth } in changes {
        let depth = if matches!(detail, Detail::Items) { 0 } else { *depth };
        // Lines that hang on a changed line show whether it is still fit to head them.
        let next = code_lines(text, lines.end).next().map_or(0, |(line, _)| indent(line));
        if next > depth && matches!(detail, Detail::Statements) {
            kept.extend(below(text, lines.end, next));
        }
        let (above, below) =
            (above(language, text, lines.start, depth), below(text, lines.end, depth));
        match detail {
            Detail::Statements => {
                kept.extend(above.into_iter().chain([lines.clone()]).chain(below))
            }
            Detail::Items => {
                let start = above.last().map_or(0, |line| line.start);
                let last = below.last().map_or(lines.end, |line| line.end);
                let mut rest = code_lines(text, last).filter(|(line, _)| indent(line) == 0);
                kept.push(start..rest.next().map_or(text.len(), |(_, next)| next.start));
            }
        }
    }
    let mut outline = Outline { text: String::new(), changes: Vec::new() };
    let (mut changes, mut done) = (changes.iter().peekable(), 0);
    for part in kept.into_iter().collect::<Ranges>().iter() {
        bridge(language, &mut outline.text, &text[done..part.start], &text[part.clone()]);
        let moved = |offset: usize| offset.saturating_sub(part.start) + outline.text.len();
        while let Some(Change { lines, depth }) = changes.next_if(|next| next.lines.end <= part.end)
        {
            outline
                .changes
                .push(Change { lines: moved(lines.start)..moved(lines.end), depth: *depth });
        }
        outline.text.push_str(&text[part.clone()]);
        done = part.end;
    }
    bridge(language, &mut outline.text, &text[done..], "");
    let end = outline.text.len();
    outline.changes.extend(changes.map(|change| Change { lines: end..end, depth: change.depth }));
    outline
}

/// Mends what leaving lines out would break: a block without a body, or a comma before a bracket.
fn bridge(language: Language, out: &mut String, left_out: &str, next: &str) {
    let Some((first, _)) = code_lines(left_out, 0).next() else { return };
    let last = out.lines().rfind(|line| is_code(line)).unwrap_or_default();
    if language == Language::Python && indent(first) > indent(last) {
        let header = last.split(" #").next().unwrap_or_default();
        if header.trim_end().ends_with(':') {
            out.extend([&first[..indent(first)], "pass\n"]);
        }
    } else if language != Language::Go
        && out.trim_end().ends_with(',')
        && next.trim_start().starts_with([')', ']', '}'])
    {
        // Offsets in the outline must stay as they are.
        let comma = out.trim_end().len() - 1;
        out.replace_range(comma..=comma, " ");
    }
}

fn is_code(line: &str) -> bool {
    let line = line.trim();
    !line.is_empty() && line != "*" && !SKIPPED.iter().any(|start| line.starts_with(start))
}

fn continues(line: &str) -> bool {
    let line = line.trim_start();
    CONTINUATIONS.iter().any(|start| line.starts_with(start))
}

fn code_lines(text: &str, mut from: usize) -> impl Iterator<Item = (&str, Range<usize>)> {
    text[from..].split_inclusive('\n').filter_map(move |line| {
        from += line.len();
        is_code(line).then_some((line, from - line.len()..from))
    })
}

/// The lines to keep above `end`, nearest first.
fn above(language: Language, text: &str, mut end: usize, mut depth: usize) -> Vec<Range<usize>> {
    let (mut kept, mut wants_more) = (Vec::new(), true);
    for line in text[..end].split_inclusive('\n').rev() {
        end -= line.len();
        let own = indent(line);
        if (own < depth || own == depth && wants_more) && is_code(line) {
            kept.push(end..end + line.len());
            // In C, a function's type may stand on the line above its name.
            let lacks_type = matches!(language, Language::C | Language::Header)
                && own == 0
                && line.split_once('(').is_some_and(|(name, _)| !name.trim_end().contains(' '));
            (depth, wants_more) = (own, continues(line) || lacks_type);
            if depth == 0 && !wants_more {
                break;
            }
        }
    }
    kept
}

/// The lines to keep below `start`.
fn below(text: &str, start: usize, mut depth: usize) -> Vec<Range<usize>> {
    let (mut kept, mut wants_neighbour, mut is_skipping) = (Vec::new(), true, false);
    for (line, place) in code_lines(text, start) {
        let own = indent(line);
        if own > depth || own == depth && is_skipping {
            continue;
        }
        wants_neighbour &= own == depth;
        depth = own;
        is_skipping = !continues(line) && !std::mem::take(&mut wants_neighbour);
        if !is_skipping {
            kept.push(place);
        } else if depth == 0 {
            break;
        }
    }
    kept
}
