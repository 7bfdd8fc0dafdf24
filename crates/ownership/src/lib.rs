//! Each file's uncommitted changes, and whose they are.
//!
//! A [`TrackedFile`] holds every line that the file has had since `HEAD`, with the change that
//! added it and the change that removed it. A change is compared once, with its own before and
//! after. Any set of changes then gives one text, with no further diff: the first few give an
//! earlier version, one session's give its commit, and all but those give its undo.
//!
//! [`TrackedFile::apply`] is the only place where owners change. This crate does no I/O, and reads
//! no clock.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

mod change;
mod compare;
mod event;
mod file;
mod formatting;
mod found;
mod head;
mod line;
mod lines;
mod loss;
mod prune;
mod recognise;
mod record;
mod select;
mod stored;

pub use change::{Actor, Change, LINK_MODE, Snapshot};
pub use event::Event;
pub use file::TrackedFile;
pub use found::Found;
pub use lines::{Lines, likeness};
pub use loss::{Fate, Loss};
pub use select::{Overlap, Selection};
