//! What a parser says of a merge or an edit.
//!
//! - [`veto`] judges any combination of two changes: a merge, an undo, a put-back or a partial commit.
//! - [`merge`] is the line merge with that veto. It also keeps two insertions at one place, where
//!   their order does not matter.
//! - [`review`] says whether one session's own change broke a file, and which functions it changed.
//!
//! A file's name gives its language. Of another kind of file, or past the bounds on size and time,
//! the parser says nothing. This crate does no I/O.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

mod effects;
mod errors;
mod functions;
mod gaps;
mod insertions;
mod language;
mod merge;
mod names;
mod notebook;
mod outline;
mod parse;
mod recent;
mod review;
mod veto;

pub use merge::{Rejection, merge};
pub use parse::{PARSED_BYTES_MAX, is_parsed, parses};
pub use review::{Review, review};
pub use veto::{Fault, veto};
