//! `onepen run`: starts a host protected, and changes none of its settings.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result};
use clap::Arg;
use clap::builder::TypedValueParser;
use onepen_hosts::{Context, npm_shim};

use super::parser::host_parser;
use crate::here;

/// Start an agent host protected, for this run only
#[derive(clap::Args)]
pub struct Args {
    /// The session's name, as other agents see it
    #[arg(long)]
    name: Option<String>,
    /// The host (claude, codex, opencode, gemini or dsh), and its own arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["HOST", "ARGS"], num_args = 1..)]
    words: Vec<OsString>,
}

pub fn run(Args { name, mut words }: Args) -> Result<ExitCode> {
    // The host's name is not an argument of its own, or `--help` after it would be onepen's.
    let mut usage = clap::Command::new("onepen run").arg(Arg::new("HOST").required(true));
    usage.build();
    let shown = usage.get_positionals().next();
    let host = host_parser().parse_ref(&usage, shown, &words.remove(0));
    let host = host.unwrap_or_else(|usage| usage.exit());
    if words.first().is_some_and(|word| word == "--") {
        words.remove(0);
    }
    let program = host.program().with_context(|| {
        format!("`{}` is not on PATH. Install {}, and try again.", host.name(), host.title())
    })?;
    let cx = Context::new(here::workspace()?)?;
    // A mistake in the settings is better heard of now than from the model.
    cx.workspace.settings()?;

    let mut command = npm_shim::command(&program)?;
    if let Some(name) = name {
        command.env("ONEPEN_SESSION", name);
    }
    host.protect(&cx, words, &mut command)?;
    become_process(&mut command).with_context(|| format!("cannot start {}", host.title()))
}

#[cfg(unix)]
pub(super) fn become_process(command: &mut Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(windows)]
pub(super) fn become_process(command: &mut Command) -> std::io::Result<ExitCode> {
    // The console sends Ctrl-C to the host as well, which decides what it means.
    ctrlc::set_handler(|| ()).map_err(std::io::Error::other)?;
    std::process::exit(command.status()?.code().unwrap_or(1))
}
