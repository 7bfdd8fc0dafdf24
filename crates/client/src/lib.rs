//! Talks to onepen's coordinator, and offers its tools to a model.
//!
//! A [`Link`] carries typed calls to one workspace's coordinator. A [`Session`] is one agent: it
//! runs the [`TOOLS`], and keeps that agent's receipts, claims and mail. Neither writes a file.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

mod after_command;
mod call;
mod claims;
mod host_reads;
mod link;
mod mail;
mod own_command;
mod receipts;
mod refused;
mod reply;
mod session;
mod tools;
mod turns;
mod wakes;
mod words;
mod workspace_session;

use std::hash::{BuildHasher, RandomState};

pub use after_command::{after_command, take_mail};
pub use call::{Cancel, Progress, ToolCall};
pub use link::{Link, Start};
pub use mail::{MARK, quote};
pub use own_command::{Ran, run_own_command};
pub use reply::{ChangedFile, Delivery, Details, Reply};
pub use session::{Session, SessionOptions, task_of};
pub use tools::{Access, INSTRUCTIONS, SHORT_INSTRUCTIONS, TOOLS, Tool, state_name};
pub use words::{ago, count, list};

/// A fresh id for a change, a claim request, a message or a command: 48 random bits, which a
/// person can still type.
pub fn new_id() -> String {
    format!("{:012x}", RandomState::new().hash_one(()) >> 16)
}
