//! Text as onepen sees it: encodings, windows, matching, line endings, patches, diff and merge.
//!
//! This crate does no I/O. Offsets are bytes of a document's text as UTF-8 without its BOM,
//! unless a name says "raw". A line includes its line break; a lone CR is a character.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

mod abridged;
mod diff;
mod document;
mod edit;
mod edits;
mod endings;
mod excerpt;
mod hunks;
mod keeping;
mod lines;
mod merge;
mod nearest;
mod patch;
mod search;
mod window;

pub use abridged::{doubt, placeholder};
pub use diff::{Diff, Replaced};
pub use document::{Document, Encoding, NotText, Unencodable, encode_new};
pub use edit::{Miss, Site, Splice, carry_through, locate_edit, splice};
pub use edits::{Replacement, locate_edits};
pub use endings::{conform, same_lines};
pub use excerpt::{Budget, Excerpt, excerpt};
pub use hunks::locate_hunks;
pub use keeping::{Kept, merge_keeping};
pub use lines::{line_at, name_lines, or_last_byte, whole_lines, whole_lines_of};
pub use merge::{Conflict, merge, merge_with};
pub use patch::{FilePatch, parse_patch};
pub use search::matches;
pub use window::Want;

const BOM: char = '\u{feff}';
