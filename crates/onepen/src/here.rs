//! The workspace in which a command was started.

use std::path::PathBuf;

use anyhow::Context;
use onepen_client::{Link, Start};
use onepen_protocol::{Code, WorkspacePath, command::COMMAND_VARIABLE, printable, session::Role};
use onepen_workspace::{LastLink, Located, Workspace};

pub fn folder() -> anyhow::Result<PathBuf> {
    std::env::current_dir().context("The working folder cannot be opened")
}

pub fn workspace() -> anyhow::Result<Workspace> {
    Ok(Workspace::discover(&folder()?)?)
}

/// Whether an agent's shell command has started this process.
pub fn is_agents_command() -> bool {
    std::env::var_os(COMMAND_VARIABLE).is_some() || onepen_hosts::is_hooked_command()
}

/// Refuses a command that is a person's to run, when an agent's shell command has started it.
pub fn check_not_under_exec(command: &str) -> anyhow::Result<()> {
    if !is_agents_command() {
        return Ok(());
    }
    let message = format!("`onepen {command}` is for a person, and this runs under `onepen exec`.");
    Err(Code::PermissionDenied.refuse(message, "Ask the user to run it in a terminal.").into())
}

/// A person's link, which starts the coordinator if need be.
pub fn link(workspace: Workspace) -> Link {
    Link::new(workspace, Role::Person, Start::this_binary())
}

/// The workspace that holds a path from the command line, and the path in it: `None` for its root.
pub fn locate(spelled: &str) -> anyhow::Result<(Workspace, Option<WorkspacePath>)> {
    let workspace = workspace()?;
    match workspace.locate(&folder()?, spelled, LastLink::Follow)? {
        Located::Inside { workspace, path } => Ok((workspace, Some(path))),
        Located::Root(workspace) => Ok((workspace, None)),
        Located::Outside(_) => Err(Code::PathNotAllowed
            .refuse(
                format!(
                    "{} is outside the workspace {}.",
                    printable(spelled),
                    crate::output::path(workspace.root())
                ),
                "Run the command in the workspace that holds it.",
            )
            .into()),
    }
}
