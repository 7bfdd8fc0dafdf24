//! The one process that writes a workspace.
//!
//! [`serve`] puts a [`Coordinator`] behind the workspace's endpoint. The coordinator reaches files
//! only through a `Disk`, git and the tree's watcher only through its [`Surroundings`], and time only
//! through a [`Clock`], so tests can fail or replay any step.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

mod caller;
mod clock;
mod coordinator;
mod failure;
mod history;
mod locks;
mod server;
mod sessions;
mod settling;
mod shared;
mod shell;
mod signer;
mod surroundings;
mod target;
mod tracker;
mod views;
mod write;

pub use clock::{Clock, SystemClock};
pub use coordinator::{Coordinator, Parts};
pub use history::on_record::{
    OnRecord, alerts_on_record, check_journal, freezes_on_record, work_on_record,
};
pub use server::{Served, checkout::Checkout, rpc::Connection, serve, serve_with};
pub use surroundings::{CommitReader, InCommit, Repository, Surroundings, Watcher, WorkTree};
