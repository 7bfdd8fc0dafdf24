//! Runs Claude Code's commands under `exec`, by way of its shell prefix.
//!
//! The prefix is applied after the permission check, so rules match the command as it was written.
//! It runs inside Claude Code's sandbox, which refuses sockets; there the hooks checkpoint and settle instead.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};
use onepen_protocol::{command::Sort, session::Who};
use onepen_workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::rules::Rules;
use crate::context::Context;
use crate::files;
use crate::hook::event::Event;
use crate::hook::log::HookLog;
use crate::system::{sh_quoted, text_of};

pub const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
pub const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";
const PREFIX_NAME: &str = "onepen-shell";
const NOTE: &str = "shell";

/// What the hook knows of the next command, and the prefix would not.
#[derive(Default, Serialize, Deserialize)]
struct Announced {
    who: Who,
    root: Option<PathBuf>,
    label: Option<String>,
    is_background: bool,
    /// The hooks checkpoint and settle it.
    is_covered: bool,
}

/// The prefix's path, unless the user has one of their own, which may be a sandbox and so stays.
pub fn prefix(cx: &Context, rules: &Rules) -> Result<Option<String>> {
    if cfg!(windows) || has_users_prefix(rules) {
        return Ok(None);
    }
    // Hooks and MCP servers start through the prefix too. They have the variable, and no `pwd`.
    let script = format!(
        "#!/bin/sh\n\
         case $1 in *'pwd -P >|'*) ;; *) [ -z \"$CLAUDE_PROJECT_DIR\" ] || exec /bin/sh -c \"$1\" ;; esac\n\
         exec {} hook claude --wrap \"$1\"\n",
        sh_quoted(&cx.exe)
    );
    text_of(&files::bundle(&[(PREFIX_NAME, &script)])?.join(PREFIX_NAME)).map(Some)
}

pub fn has_users_prefix(rules: &Rules) -> bool {
    let inherited = env::var(PREFIX_VARIABLE).ok().filter(|prefix| !prefix.is_empty());
    rules.variable(PREFIX_VARIABLE).chain(inherited.as_deref()).any(|prefix| !is_ours(prefix))
}

fn is_ours(prefix: &str) -> bool {
    Path::new(prefix).ends_with(PREFIX_NAME)
}

/// A command's script loads a snapshot of the user's shell, which resets `PATH`. Claude Code runs
/// what a session's first hooks leave in this file after that.
pub fn keep_git_shim_first() -> Result<()> {
    let Some(path) = env::var_os("CLAUDE_ENV_FILE") else { return Ok(()) };
    let mut file = File::options().create(true).append(true).open(path)?;
    Ok(writeln!(file, r#"export PATH="${{ONEPEN_GIT_SHIM:+$ONEPEN_GIT_SHIM:}}$PATH""#)?)
}

/// Tells the prefix of the command that comes next, and returns whether it will guard it.
pub fn announce(event: &Event, who: &Who, at: &Workspace, rules: &Rules) -> Result<bool> {
    let is_shell = matches!(event.tool_name.as_str(), "Bash" | "Monitor");
    if !is_shell || !env::var(PREFIX_VARIABLE).is_ok_and(|prefix| is_ours(&prefix)) {
        return Ok(false);
    }
    let announced = Announced {
        who: who.clone(),
        root: Some(at.root().to_owned()),
        label: event.argument("command").map(|text| text.chars().take(1000).collect()),
        is_background: event.sort() == Sort::Server,
        is_covered: rules.has_sandbox(),
    };
    // Subagents' shells have their parent's session id, so the note is the parent's.
    HookLog::of(&event.session_id)?.leave(NOTE, "", &serde_json::to_string(&announced)?)?;
    Ok(!announced.is_covered)
}

/// The shell that runs `script`, under `exec` unless the hooks cover it.
pub fn wrap(script: OsString) -> Result<Command> {
    let id = env::var(SESSION_VARIABLE).context("this is for Claude Code's shell prefix")?;
    let id = HookLog::session_of(&id);
    let note = HookLog::of(&id)?.look(NOTE, "").and_then(|note| serde_json::from_str(&note).ok());
    let Announced { who, root, label, is_background, is_covered } = note.unwrap_or_default();
    let shell = shell_of(&script.to_string_lossy());
    let mut command = Command::new(if is_covered { shell.clone() } else { env::current_exe()? });
    if !is_covered {
        command.args(["exec", "--host", "claude"]);
        command.arg(format!("--session-id={}", who.id.unwrap_or(id)));
        if let Some(parent) = who.parent {
            command.arg(format!("--parent={parent}")).env_remove("ONEPEN_SESSION");
        }
        command.args(label.map(|label| format!("--label={label}")));
        command.args(is_background.then_some("--background"));
        if let Some(root) = root {
            command.arg("--workspace").arg(root);
        }
        command.args(env::var_os("SANDBOX_RUNTIME").map(|_| "--no-start")).arg("--").arg(shell);
    }
    command.arg("-c").arg(script);
    Ok(command)
}

/// The script starts by loading a snapshot of the user's shell, which only that shell can read.
fn shell_of(script: &str) -> PathBuf {
    let preamble = script.split("&&").next().unwrap_or_default();
    let kind = if preamble.contains("snapshot-zsh") { "zsh" } else { "bash" };
    let named = ["CLAUDE_CODE_SHELL", "SHELL"].into_iter().filter_map(env::var_os);
    named.map(PathBuf::from).find(|shell| shell.ends_with(kind)).unwrap_or_else(|| kind.into())
}
