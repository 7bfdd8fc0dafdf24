//! Text as onepen sees it: encodings, windows, matching, line endings, patches, diff and merge.
//!
//! This crate does no I/O. Offsets are bytes of a document's text as UTF-8 without its BOM,
//! unless a name says "raw". A line includes its line break; a lone CR is a character.
#![allow(unused_variables, clippy::todo)]

use std::ops::Range;

use onepen_protocol::{
    Ranges, Refusal,
    change::Hunk,
    read::{ByteRange, Window},
};

/// An encoding that `.onepen.toml` may declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Encoding {
    pub fn for_label(label: &str) -> Option<Self> {
        todo!()
    }
}

/// Why bytes are no text. Displays as a clause: "it has a NUL at byte 12".
#[derive(Clone, Debug, thiserror::Error)]
#[error("todo")]
pub struct NotText;

/// Why text cannot be stored. Displays as a clause: "GBK has no \"é\" (U+00E9)".
#[derive(Clone, Debug, thiserror::Error)]
#[error("todo")]
pub struct Unencodable;

/// A file's text, and how to store text the same way. UTF-8 is borrowed, not copied.
pub struct Document<'a>(std::borrow::Cow<'a, str>);

impl<'a> Document<'a> {
    pub fn decode(raw: &'a [u8], declared: Option<Encoding>) -> Result<Self, NotText> {
        todo!()
    }
    pub fn text(&self) -> &str {
        &self.0
    }
    /// `text` as raw bytes in this document's encoding, with its BOM. A NUL is unencodable.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, Unencodable> {
        todo!()
    }
    /// A window that fits `budget`, counting `LINE_PREFIX_BYTES` a line, and the range of the
    /// text that it shows. Bad arguments are `INVALID_ARGUMENT`.
    pub fn window(&self, want: Want, budget: Budget) -> Result<(Window, Range<usize>), Refusal> {
        todo!()
    }
}

/// The raw bytes of a new file: exactly `text`, in the declared encoding if there is one.
pub fn encode_new(text: &str, declared: Option<Encoding>) -> Result<Vec<u8>, Unencodable> {
    todo!()
}

#[derive(Clone, Copy, Debug)]
pub enum Want {
    Lines { offset: usize, limit: Option<usize> },
    RawBytes(ByteRange),
}

/// Room in a reply. Functions that take it by `&mut` spend from it.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub bytes: usize,
    pub lines: usize,
}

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

/// Every match of a non-empty `old`, overlapping ones too, left to right.
pub fn matches<'a>(text: &'a str, old: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    std::iter::empty()
}

/// The sites of an edit, in order: exactly one unless `all`. `old` is not empty.
pub fn locate_edit(
    text: &str,
    old: &str,
    new: &str,
    all: bool,
    max_bytes: usize,
) -> Result<Vec<Site>, Miss> {
    todo!()
}

/// The sites of a patch, one a hunk, in the order of the text. `Miss` counts hunks from 1.
/// Line numbers choose between equal matches only if `trust_line_numbers`.
pub fn locate_hunks(
    text: &str,
    hunks: &[Hunk],
    trust_line_numbers: bool,
) -> Result<Vec<Site>, Miss> {
    todo!()
}

/// `text` with `splices`, which are in order and do not overlap.
pub fn splice(text: &str, splices: &[Splice]) -> String {
    todo!()
}

/// Where `known` lies after `splices`, together with the text that they put in.
pub fn carry_through(known: &Ranges, splices: &[Splice]) -> Ranges {
    todo!()
}

/// `content` as a `write` over `old` stores it: no leading BOM, equal lines with their old
/// endings, new lines with their neighbours', unless endings are all that changes.
pub fn conform(old: &str, content: &str) -> String {
    todo!()
}

/// Whether two texts are equal but for LF against CRLF.
pub fn same_lines(a: &str, b: &str) -> bool {
    todo!()
}

/// Merges three ways by lines. Changes to neighbouring lines merge, and so do equal changes.
/// A conflict gives the ranges of `theirs` that overlap a change of `mine`.
pub fn merge(base: &str, mine: &str, theirs: &str) -> Result<String, Vec<Range<usize>>> {
    todo!()
}

/// `range`, widened to whole lines. An empty range at a line's start stays empty.
pub fn whole_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    todo!()
}

/// The number, from 1, of the line that holds `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    todo!()
}

/// Names the lines that `ranges` touch, briefly: "line 4", "lines 31 to 90", "lines 1 to 3, 9 and 2 more places".
pub fn name_lines(text: &str, ranges: &Ranges) -> String {
    todo!()
}

/// Text for a model, without a final line break, and exactly the ranges that it shows.
#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub text: String,
    pub shown: Ranges,
    /// Nothing was left out for lack of room.
    pub whole: bool,
}

/// The numbered lines (`12\ttext`) that `ranges` touch, with `context` lines around. Of a very
/// long line it shows the part around the range.
pub fn excerpt(text: &str, ranges: &Ranges, context: usize, budget: &mut Budget) -> Excerpt {
    todo!()
}

/// A line diff, in bounded time. Lines that differ only in LF against CRLF are equal.
pub struct Diff<'a>(&'a str, &'a str);

/// The lines `old` became the lines `new`. Both are byte ranges, and one may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replaced {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        todo!()
    }
    pub fn hunks(&self) -> &[Replaced] {
        todo!()
    }
    /// The parts of the new text that are `known` parts of the old one, in unchanged lines.
    pub fn carry(&self, known: &Ranges) -> Ranges {
        todo!()
    }
    /// Where a range of the new text was in the old one, if all the lines that it touches are
    /// unchanged and were adjacent then too.
    pub fn to_old(&self, range: &Range<usize>) -> Option<Range<usize>> {
        todo!()
    }
    /// Whether at least half of the old text's non-blank lines are left.
    pub fn half_is_left(&self) -> bool {
        todo!()
    }
    /// Unified hunks without file headers, those nearest to the offset `near` of the new text
    /// first to get room. `shown` is of the new text.
    pub fn render(&self, context: usize, near: usize, budget: &mut Budget) -> Excerpt {
        todo!()
    }
}

/// One file of a patch. Paths are as the patch spells them, less a diff's `a/` and `b/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FilePatch {
    Add { path: String, content: String },
    Update { path: String, move_to: Option<String>, hunks: Vec<Hunk> },
    Delete { path: String, expect: Option<String> },
}

/// Parses the `*** Begin Patch` envelope or a unified diff. A bad one is `INVALID_ARGUMENT`,
/// naming its line.
pub fn parse_patch(patch: &str) -> Result<Vec<FilePatch>, Refusal> {
    todo!()
}
