//! Which folders the plugin protects, and what dsh may do there outside any session.

use std::path::Path;

use anyhow::Result;
use onepen_hosts::dsh;
use onepen_protocol::{Code, printable};
use onepen_workspace::Workspace;

use crate::{here, output};

#[derive(Clone, Copy)]
pub enum Scope {
    /// Under `onepen run`.
    Everywhere,
    /// The projects that `onepen setup` was run in.
    SetUp,
}

impl Scope {
    /// Whether an agent that works in `folder` is protected.
    pub fn covers(self, folder: &Path) -> Result<bool> {
        match (self, Workspace::discover(folder)) {
            (Self::Everywhere, _) => Ok(true),
            (Self::SetUp, Ok(workspace)) => dsh::is_in_set_up_project(workspace.root()),
            (Self::SetUp, Err(_)) => dsh::is_in_set_up_project(folder),
        }
    }

    /// dsh's own file service writes only where no protected workspace is.
    pub fn permit_host_write(self, path: &Path) -> Result<()> {
        let protected = match (self, Workspace::around(path)) {
            (Self::Everywhere, workspace) => workspace.is_some() || dsh::is_guard_file(path)?,
            (Self::SetUp, Some(workspace)) => dsh::is_in_set_up_project(workspace.root())?,
            (Self::SetUp, None) => dsh::is_in_set_up_project(path)?,
        };
        if !protected {
            return Ok(());
        }
        let message = format!("{} is changed only through onepen.", output::path(path));
        let hint = "Use write or edit, in a session that works in its project.";
        Err(Code::UnmediatedWriteDenied.refuse(message, hint).into())
    }

    /// A call for no agent has no session to answer for its effects.
    pub fn permit_host_tool(self, tool: &str) -> Result<()> {
        if !self.covers(&here::folder()?)? {
            return Ok(());
        }
        let message = format!("{} was called for no agent, and was not run.", printable(tool));
        Err(Code::UnmediatedWriteDenied.refuse(message, "Call it for an agent.").into())
    }
}
