//! Which folders the plugin protects, and what its host may do there outside any session.

use std::path::Path;

use anyhow::Result;
use onepen_hosts::Plugin;
use onepen_protocol::{Code, printable};
use onepen_workspace::Workspace;

use crate::{here, output};

pub struct Scope {
    pub plugin: &'static Plugin,
    /// Only the projects that `onepen setup` was run in. Under `onepen run`, all are protected.
    pub only_set_up: bool,
}

impl Scope {
    /// Whether an agent that works in `folder` is protected.
    pub fn covers(&self, folder: &Path) -> Result<bool> {
        if !self.only_set_up {
            return Ok(true);
        }
        let workspace = Workspace::discover(folder);
        self.plugin.is_in_set_up_project(workspace.as_ref().map_or(folder, Workspace::root))
    }

    /// The host's own file service writes only where no protected workspace is.
    pub fn permit_host_write(&self, path: &Path) -> Result<()> {
        let workspace = Workspace::around(path);
        let protected = if self.only_set_up {
            self.plugin.is_in_set_up_project(workspace.as_ref().map_or(path, Workspace::root))?
        } else {
            workspace.is_some() || self.plugin.is_guard_file(path)?
        };
        if !protected {
            return Ok(());
        }
        let message = format!("{} is changed only through onepen.", output::path(path));
        let hint = "Use write or edit, in a session that works in its project.";
        Err(Code::UnmediatedWriteDenied.refuse(message, hint).into())
    }

    /// A call for no agent has no session to answer for its effects.
    pub fn permit_host_tool(&self, tool: &str) -> Result<()> {
        if !self.covers(&here::folder()?)? {
            return Ok(());
        }
        let message = format!("{} was called for no agent, and was not run.", printable(tool));
        Err(Code::UnmediatedWriteDenied.refuse(message, "Call it for an agent.").into())
    }
}
