//! A hook that the user has for a host's own writer, where a model uses onepen's in its place.
//!
//! The host would pass it over, so onepen runs it, with the event that the host's writer would have had.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use regex_automata::meta::Regex;
use serde_json::{Value, json};

use super::deadline::DENIED;
use super::event::Event;

#[derive(Default)]
pub struct UserHook {
    /// A line for the shell.
    pub command: String,
    pub tool_name: &'static str,
    pub tool_input: Value,
    /// What else the host puts in the event.
    pub members: Vec<(&'static str, Value)>,
    /// Where it runs, if not in the agent's folder.
    pub folder: Option<PathBuf>,
    pub variables: Vec<(String, String)>,
    /// Any exit status but 0 is an objection.
    pub objects_by_failing: bool,
}

/// What a hook has answered.
#[derive(Default)]
pub struct Said {
    /// Why the call may not run, or what is wrong with its result.
    pub objection: Option<String>,
    pub asks: bool,
    pub for_model: Option<String>,
}

/// Whether a group of hooks is for the tool of this name. Its matcher is a regular expression.
pub fn matches(group: &Value, name: &str) -> bool {
    match group["matcher"].as_str().map(str::trim) {
        None | Some("" | "*") => true,
        Some(matcher) => Regex::new(matcher).map_or(matcher == name, |regex| regex.is_match(name)),
    }
}

impl UserHook {
    pub fn run(&self, event: &Event) -> Result<Said> {
        let mut input = json!(event.rest);
        input["hook_event_name"] = json!(event.name);
        input["session_id"] = json!(event.session_id);
        input["cwd"] = json!(event.cwd.to_string_lossy());
        input["permission_mode"] = json!(event.permission_mode);
        input["tool_use_id"] = json!(event.tool_use_id);
        (input["tool_name"], input["tool_input"]) =
            (json!(self.tool_name), self.tool_input.clone());
        self.members.iter().for_each(|(name, value)| input[name] = value.clone());
        // A file, unlike a pipe, waits for no hook that leaves its input unread.
        let mut file = tempfile::tempfile()?;
        file.write_all(input.to_string().as_bytes())?;
        file.rewind()?;
        let (shell, flags): (_, &[_]) = if cfg!(windows) {
            ("powershell", &["-NoProfile", "-Command"])
        } else {
            ("bash", &["-c"])
        };
        let mut hook = Command::new(shell);
        hook.args(flags).arg(&self.command).stdin(Stdio::from(file));
        hook.current_dir(self.folder.as_ref().unwrap_or(&event.cwd)).envs(self.variables.clone());
        let ended = hook.output().context("a hook of the user's cannot be started")?;

        let complaint = String::from_utf8_lossy(&ended.stderr).trim().to_owned();
        let has_failed = self.objects_by_failing && !ended.status.success();
        if has_failed || ended.status.code() == Some(DENIED.into()) {
            return Ok(Said { objection: Some(complaint), ..Said::default() });
        }
        let answer: Value = serde_json::from_slice(&ended.stdout).unwrap_or_default();
        let specific = answer.get("hookSpecificOutput").unwrap_or(&answer);
        let decisions = [&answer["decision"], &specific["permissionDecision"]];
        let reason = answer["reason"].as_str().or(specific["permissionDecisionReason"].as_str());
        let objects = decisions.iter().any(|&it| it == "deny" || it == "block")
            || answer["continue"] == false;
        Ok(Said {
            objection: objects.then(|| reason.unwrap_or_default().to_owned()),
            asks: decisions.iter().any(|&it| it == "ask"),
            for_model: specific["additionalContext"].as_str().map(String::from),
        })
    }
}
