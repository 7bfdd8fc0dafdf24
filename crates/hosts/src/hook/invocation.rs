//! One run of a hook, and what it works with.

use std::ffi::OsString;

use anyhow::Result;
use onepen_protocol::Refusal;
use onepen_protocol::command::{BeginCommand, Settled};
use onepen_protocol::session::{Role, Who};
use onepen_workspace::Workspace;

use super::event::Event;
use super::log::HookLog;
use crate::host::Hooks;

/// Begins and ends commands, as `onepen exec` does.
pub trait Commands: Sync {
    fn checkpoint(
        &self,
        workspace: &Workspace,
        role: &Role,
        begin: &BeginCommand,
    ) -> Result<Checkpoint, Refusal>;

    fn settle(&self, workspace: &Workspace, role: &Role, id: &str) -> Result<Settled, Refusal>;
}

/// A command that may run now.
pub struct Checkpoint {
    /// Lines for the model.
    pub notes: Vec<String>,
    pub environment: Vec<(&'static str, OsString)>,
}

pub struct Hook<'a> {
    pub host: &'a dyn Hooks,
    pub commands: &'a dyn Commands,
    pub event: &'a Event,
    pub workspace: Workspace,
    pub who: Who,
    pub log: HookLog,
}

impl<'a> Hook<'a> {
    pub fn new(host: &'a dyn Hooks, commands: &'a dyn Commands, event: &'a Event) -> Result<Self> {
        let workspace = Workspace::discover(&host.project(event))?;
        let (who, log) = (event.who(host.name()), HookLog::of(event.agent())?);
        Ok(Self { host, commands, event, workspace, who, log })
    }

    pub fn role(&self) -> Role {
        Role::For { who: self.who.clone() }
    }
}
