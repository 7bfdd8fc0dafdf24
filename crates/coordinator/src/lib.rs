//! The one process that writes a workspace.
#![allow(unused_variables, clippy::todo)]

use std::time::Duration;

use onepen_protocol::{Refusal, records::Freeze};
use onepen_workspace::{Holder, Workspace};

/// How [`serve`] ended.
#[derive(Debug)]
pub enum Served {
    /// It served, and left for this reason, which is a clause.
    Left(&'static str),
    /// Another coordinator has the workspace.
    Held(Holder),
}

/// Serves `workspace` until it is stopped, or has had no connection for `idle`.
/// `listening` is called once, when clients can connect.
pub fn serve(
    workspace: &Workspace,
    idle: Option<Duration>,
    listening: impl FnOnce(),
) -> Result<Served, Refusal> {
    todo!()
}

/// The freezes on record, read from the journal without a coordinator.
pub fn freezes_on_record(workspace: &Workspace) -> Result<Vec<Freeze>, Refusal> {
    todo!()
}
