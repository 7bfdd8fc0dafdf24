//! The journal: one SQLite database a workspace, with all of onepen's SQL. It decides nothing.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod alerts;
pub mod changes;
pub mod checkpoint;
pub mod commands;
pub mod contents;
mod error;
pub mod format;
pub mod history;
mod journal;
mod kind;
pub mod lineage;
pub mod messages;
pub mod retention;
pub mod search;
pub mod sessions;
mod sql;
pub mod watch;
pub mod work;

pub use error::{Error, Result};
pub use journal::{Journal, Reader, Survives};
pub use kind::ChangeKind;
pub use onepen_ownership::Actor;
pub use rusqlite::Connection as Db;
