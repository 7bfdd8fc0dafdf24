//! Hides from a grammar the valid code that it is known to reject.
//!
//! Every byte keeps its place, so a node's text is still read from the file itself. But for trailing
//! commas, what is hidden depends on its own line alone, so trees can be reused line by line.

use std::borrow::Cow;

use crate::language::Language;

const SCRIPT: &[(&str, &str)] = &[("&", "|"), ("export type *", "export      *")];
const JSON: &[(&str, &str)] = &[("e+", "e-"), ("E+", "E-")];
const RUST: &[(&str, &str)] = &[
    ("unsafe extern ", "       extern "),
    (" safe fn ", "      fn "),
    (" safe static ", "      static "),
    (" unsafe static ", "        static "),
];

pub(crate) fn hide(language: Language, text: &str) -> Cow<'_, str> {
    let replacements = match language {
        Language::JavaScript | Language::Tsx | Language::TypeScript => SCRIPT,
        Language::Json | Language::LaxJson | Language::Notebook => JSON,
        Language::Rust => RUST,
        _ => &[],
    };
    let mut text = Cow::from(text);
    for (valid, accepted) in replacements {
        if text.contains(valid) {
            text = text.replace(valid, accepted).into();
        }
    }
    if language == Language::LaxJson {
        let commas = text.match_indices(',').map(|(at, _)| at);
        for at in Vec::from_iter(commas.filter(|at| is_closed_next(&text[at + 1..]))) {
            text.to_mut().replace_range(at..=at, " ");
        }
    }
    text
}

/// Whether a bracket follows, after any comments.
fn is_closed_next(mut rest: &str) -> bool {
    loop {
        rest = rest.trim_start();
        let end = if rest.starts_with("//") { "\n" } else { "*/" };
        match rest.strip_prefix('/').and_then(|comment| comment.split_once(end)) {
            Some((_, after)) => rest = after,
            None => return rest.starts_with(['}', ']']),
        }
    }
}
