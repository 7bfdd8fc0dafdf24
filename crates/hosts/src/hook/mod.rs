//! What a host runs around each tool call and turn, as `onepen hook HOST`.
//!
//! A failure before a tool call denies the call. Only a command's checkpoint, its settling and
//! the mail talk to the coordinator, so the other calls cost little more than this process's start.

pub(crate) mod call;
pub(crate) mod clear;
mod command;
pub(crate) mod deadline;
mod dispatch;
pub(crate) mod edit_hooks;
pub(crate) mod event;
mod guard;
pub(crate) mod intent;
mod invocation;
pub(crate) mod line;
pub(crate) mod log;
mod mail;
pub(crate) mod place;
mod rewind;
pub(crate) mod user_hook;

pub use call::ADAPTER_TOOL;
pub use dispatch::run;
pub use invocation::{Checkpoint, Commands};
