//! The one process that writes a workspace.
//!
//! [`serve`] puts a [`Coordinator`] behind the workspace's endpoint. The coordinator reaches files
//! only through a `Disk` and time only through a [`Clock`], so tests can fail or replay any step.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

mod apply;
mod claiming;
mod claims;
mod clock;
mod commands;
mod coordinator;
mod crew;
mod decide;
mod greeting;
mod journal;
mod locks;
mod mail;
mod names;
mod past;
mod reading;
mod records;
mod recovery;
mod resolve;
mod room;
mod rpc;
mod server;
mod signer;
mod staging;
mod target;
mod views;
mod watch;
mod writer;

pub use clock::{Clock, SystemClock};
pub use coordinator::{Coordinator, Parts, Surroundings};
pub use past::work_on_record;
pub use records::{check_journal, freezes_on_record};
pub use rpc::Connection;
pub use server::{Served, serve, serve_with};
