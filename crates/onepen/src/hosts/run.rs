//! `onepen run`: starts an agent protected, and changes none of its settings.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result};
use clap::Arg;
use clap::builder::TypedValueParser;
use clap::error::{ContextKind, ContextValue};
use onepen_client::{Start, new_id};
use onepen_hosts::{Context, Host, npm_shim};
use onepen_protocol::command::{BeginCommand, SESSION_VARIABLE, Sort};
use onepen_protocol::session::{Role, Who};
use onepen_protocol::{argument, limits};
use onepen_workspace::Workspace;

use super::parser::host_parser;
use crate::exec::{self, Guarded};
use crate::here;

/// Start an agent protected, for this run only
///
/// `onepen run -- PROGRAM` starts any other agent as one session. What it changes is recorded, and
/// what it drops of other sessions' work is put back, as with `onepen exec`.
#[derive(clap::Args)]
pub struct Args {
    /// The session's name, as other agents see it
    #[arg(long)]
    name: Option<String>,
    /// The host (claude, codex, opencode, gemini, copilot, pi or dsh), and its own arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["HOST", "ARGS"], num_args = 1..)]
    words: Vec<OsString>,
}

pub fn run(Args { name, mut words }: Args) -> Result<ExitCode> {
    let follows_dashes = env::args_os().nth_back(words.len()).is_some_and(|word| word == "--");
    // The host's name is not an argument of its own, or `--help` after it would be onepen's.
    let mut usage = clap::Command::new("onepen run").arg(Arg::new("HOST").required(true));
    usage.build();
    let (shown, first) = (usage.get_positionals().next(), words.remove(0));
    match host_parser().parse_ref(&usage, shown, &first) {
        Ok(host) => run_host(host, name, words),
        Err(_) if follows_dashes => run_program(Path::new(&first), name, words),
        Err(mut usage) => {
            let program = argument(&first.to_string_lossy());
            let tip = format!("to run an agent that onepen does not know: onepen run -- {program}");
            usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            usage.exit()
        }
    }
}

fn run_host(host: &dyn Host, name: Option<String>, mut words: Vec<OsString>) -> Result<ExitCode> {
    if words.first().is_some_and(|word| word == "--") {
        words.remove(0);
    }
    let program = host.program().with_context(|| {
        format!("`{}` is not on PATH. Install {}, and try again.", host.name(), host.title())
    })?;
    let cx = Context::new(here::workspace()?)?;
    // A mistake in the settings is better heard of now than from the model.
    let settings = cx.workspace.settings()?;

    let mut command = npm_shim::command(&program)?;
    if let Some(name) = name {
        command.env(SESSION_VARIABLE, name);
    }
    if let Some((path, own)) = env::var_os("PATH").zip(exec::own_folder()) {
        command.env("PATH", env::join_paths(env::split_paths(&path).chain([own])).unwrap_or(path));
    }
    host.protect(&cx, words, &mut command)?;
    match host.hooks() {
        // Its commands pass no `exec`, so only a keeper around the host itself can see their writes.
        Some(hooks)
            if cfg!(target_os = "linux")
                && settings.trace
                && !hooks.wraps_commands(&cx, &command) =>
        {
            let traced = guarded(cx.workspace, Role::Person, Sort::Host, host.name());
            Guarded { session_variable: hooks.session_variable(), ..traced }.run(command)
        }
        _ => become_process(&mut command).with_context(|| format!("cannot start {}", host.title())),
    }
}

fn run_program(program: &Path, name: Option<String>, words: Vec<OsString>) -> Result<ExitCode> {
    let label = program.file_stem().unwrap_or_default().to_string_lossy();
    let host = label.chars().filter(char::is_ascii_alphanumeric).take(limits::NAME_BYTES / 2);
    let host = Some(String::from_iter(host)).filter(|host| !host.is_empty());
    let who = Who { id: name.is_none().then(new_id), name, host, parent: None };
    // Windows itself would find no `aider.cmd` under the name `aider`.
    let found = if cfg!(windows) { which::which(program).ok() } else { None };
    let mut command = npm_shim::command(found.as_deref().unwrap_or(program))?;
    command.args(words);
    guarded(here::workspace()?, Role::For { who }, Sort::Agent, &label).run(command)
}

fn guarded(workspace: Workspace, role: Role, sort: Sort, label: &str) -> Guarded {
    let (id, inside) = (new_id(), exec::surrounding_command());
    let begin = BeginCommand { id, label: label.into(), sort, inside, ..BeginCommand::default() };
    Guarded { workspace, role, start: Start::this_binary(), begin, session_variable: None }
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
