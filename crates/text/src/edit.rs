//! Finds where an edit applies, and applies splices.

use std::ops::Range;

use onepen_protocol::Ranges;

use crate::{
    endings::{adopt_endings, ending_at},
    lines::line_end,
    matches,
    nearest::{Fit, absent},
};

/// How many matches an ambiguity lists.
const LISTED_MATCHES: usize = 5;

/// Puts `text` in the place of `range`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

/// Where one match of an edit, or one hunk of a patch, applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The old text; for a hunk, with its context. Empty for a hunk that only adds lines.
    pub matched: Range<usize>,
    /// In order, inside `matched`, with the line endings of the place.
    pub splices: Vec<Splice>,
}

/// Why an edit or a patch does not apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    /// `nearest` is the most similar lines, and `differs` a sentence on how they differ.
    Absent { hunk: Option<usize>, nearest: Option<Range<usize>>, differs: Option<String> },
    /// `first` is the first few of the `count` matches.
    Ambiguous { hunk: Option<usize>, count: usize, first: Vec<Range<usize>> },
    /// The result would pass `max_bytes`.
    TooLarge,
}

impl Miss {
    pub(crate) fn ambiguous(
        hunk: Option<usize>,
        mut found: impl Iterator<Item = Range<usize>>,
    ) -> Self {
        let first: Vec<_> = found.by_ref().take(LISTED_MATCHES).collect();
        Self::Ambiguous { hunk, count: first.len() + found.count(), first }
    }
}

/// The sites of an edit, in order: exactly one unless `all`. `old` is not empty.
pub fn locate_edit(
    text: &str,
    old: &str,
    new: &str,
    all: bool,
    max_bytes: usize,
) -> Result<Vec<Site>, Miss> {
    let mut found = matches(text, old).peekable();
    let first = found.next().ok_or_else(|| absent(text, old, Fit::Anywhere, None))?;
    if !all && found.peek().is_some() {
        return Err(Miss::ambiguous(None, std::iter::once(first).chain(found)));
    }
    let adds_breaks = new.contains('\n');
    let mut sites = Vec::new();
    let (mut done, mut size) = (0, 0);
    // The end and the ending of the last match's line, which a million matches may share.
    let mut line = (0, None);
    for matched in std::iter::once(first).chain(found) {
        if matched.start < done {
            continue;
        }
        let new = if adds_breaks {
            if matched.start >= line.0 {
                line = (line_end(text, matched.start), ending_at(text, matched.start));
            }
            adopt_endings(&text[matched.clone()], new, line.1)
        } else {
            new.to_owned()
        };
        size += matched.start - done + new.len();
        done = matched.end;
        if size > max_bytes {
            return Err(Miss::TooLarge);
        }
        sites.push(Site { splices: vec![Splice { range: matched.clone(), text: new }], matched });
    }
    if size + (text.len() - done) > max_bytes {
        return Err(Miss::TooLarge);
    }
    Ok(sites)
}

/// `text` with `splices`, which are in order and do not overlap.
pub fn splice(text: &str, splices: &[Splice]) -> String {
    let size = splices.iter().fold(text.len(), |size, s| size - s.range.len() + s.text.len());
    let mut out = String::with_capacity(size);
    let mut copied = 0;
    for splice in splices {
        out.push_str(&text[copied..splice.range.start]);
        out.push_str(&splice.text);
        copied = splice.range.end;
    }
    out + &text[copied..]
}

/// Where `known` lies after `splices`, together with the text that they put in.
pub fn carry_through(known: &Ranges, splices: &[Splice]) -> Ranges {
    let mut carried = Vec::new();
    let (mut old, mut new) = (0, 0);
    for splice in splices.iter().map(Some).chain([None]) {
        let kept = old..splice.map_or(usize::MAX, |splice| splice.range.start);
        carried
            .extend(known.within(&kept).map(|part| part.start - old + new..part.end - old + new));
        if let Some(splice) = splice {
            let start = new + kept.len();
            (old, new) = (splice.range.end, start + splice.text.len());
            carried.push(start..new);
        }
    }
    carried.into_iter().collect()
}
