//! `onepen hook`: what a host runs around each tool call and turn.

use std::{path::Path, process::ExitCode};

use anyhow::{Context as _, Result};
use onepen_client::Start;
use onepen_hosts::Host;
use onepen_hosts::hook::{self, Checkpoint, Commands};
use onepen_protocol::command::{BeginCommand, Settled, Sort};
use onepen_protocol::{Refusal, session::Role};
use onepen_workspace::Workspace;

use super::parser::host_parser;
use super::run::become_process;
use crate::exec;

/// Answer one event of an agent host; `run` and `setup` make hosts call this
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[arg(value_parser = host_parser())]
    host: &'static dyn Host,
    /// Run this script of the host's as the command that the last hook announced
    #[arg(long, value_name = "SCRIPT", allow_hyphen_values = true)]
    wrap: Option<std::ffi::OsString>,
}

impl Args {
    /// This process's arguments, if they are just `hook HOST`. That runs around every tool call, so
    /// it does not wait for the parser of every command to be built.
    pub fn if_plain() -> Option<Self> {
        let [_, command, name] = <[_; 3]>::try_from(Vec::from_iter(std::env::args_os())).ok()?;
        let host = onepen_hosts::named(name.to_str()?)?;
        (command == "hook").then_some(Self { host, wrap: None })
    }
}

pub fn run(Args { host, wrap }: Args) -> Result<ExitCode> {
    let Some(script) = wrap else { return hook::run(host, &AsExec) };
    let mut shell = host.hooks().context("this host has no hooks")?.wrap(script)?;
    become_process(&mut shell).context("cannot start the shell")
}

pub struct AsExec;

impl Commands for AsExec {
    fn checkpoint(
        &self,
        workspace: &Workspace,
        role: &Role,
        begin: &BeginCommand,
    ) -> Result<Checkpoint, Refusal> {
        if begin.sort != Sort::Tool {
            let folder = begin.folder.as_deref().map_or(workspace.root(), Path::new);
            exec::git_shim::check_script(
                begin.text.as_ref().unwrap_or(&begin.label),
                folder,
                role,
            )?;
        }
        // Hooks are not told of the shell, and each of Windows' starts slowly.
        let (inside, slow_start) = (exec::surrounding_command(), cfg!(windows));
        let begin = BeginCommand { inside, slow_start, ..begin.clone() };
        let turn = exec::checkpoint(workspace, role, &Start::this_binary(), &begin)?;
        Ok(Checkpoint { notes: turn.notes.clone(), environment: turn.environment() })
    }

    fn settle(&self, workspace: &Workspace, role: &Role, id: &str) -> Result<Settled, Refusal> {
        exec::settle(workspace, role, &Start::this_binary(), id)
    }
}
