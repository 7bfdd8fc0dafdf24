//! Keeps the user's hooks around an edit: those that block it, and those that format its file.
//!
//! What a hook writes after an edit is recorded as a command of the session's, so that it is
//! committed and undone with the edit.

use anyhow::Result;
use onepen_protocol::command::Sort;

use super::deadline::give_up_in_time;
use super::event::{Decision, Event};
use super::intent::Intent;
use super::invocation::{Commands, Hook};
use super::user_hook::UserHook;
use crate::host::Hooks;

impl Hook<'_> {
    /// What the user's hooks say to this call of one of onepen's tools, if they are against it.
    pub(super) fn ask_user_hooks(&self) -> Result<Option<Decision>> {
        let (hooks, mut decision) = (self.user_hooks(), None);
        if !hooks.is_empty() {
            give_up_in_time();
        }
        for hook in hooks {
            let said = hook.run(self.event)?;
            if let Some(why) = said.objection {
                return Ok(Some(Decision::Deny(format!(
                    "A hook of the user's blocks this: {why}"
                ))));
            }
            if said.asks {
                decision = Some(Decision::Ask("One of your hooks asks about this edit.".into()));
            }
        }
        Ok(decision)
    }

    /// After one of onepen's tools. Returns what the model must know.
    pub(super) fn run_user_hooks(&self) -> Result<Vec<String>> {
        let hooks = self.user_hooks();
        let response = self.event.field("tool_response");
        if hooks.is_empty() || !response["error"].is_null() || response["isError"] == true {
            return Ok(Vec::new());
        }
        let mut lines = self.checkpoint(Sort::Tool)?.for_model;
        for hook in hooks {
            let said = hook.run(self.event)?;
            lines.extend(said.objection.into_iter().chain(said.for_model));
        }
        Ok(lines)
    }

    fn user_hooks(&self) -> Vec<UserHook> {
        let tool = self.event.tool_name.strip_prefix(self.host.prefix()).unwrap_or_default();
        let intents = Intent::all_of(tool, &self.event.tool_input);
        if intents.is_empty() { Vec::new() } else { self.host.user_hooks(self.event, &intents) }
    }
}

/// For an adapter whose host runs the user's hooks itself: they come next, for this call.
pub fn before_host_runs_hooks(
    host: &dyn Hooks,
    commands: &dyn Commands,
    call: &Event,
) -> Result<Vec<String>> {
    Ok(Hook::new(host, commands, call)?.begin_command(Sort::Tool)?.for_model)
}

/// They have ended. Returns what the model must know.
pub fn after_host_ran_hooks(
    host: &dyn Hooks,
    commands: &dyn Commands,
    call: &Event,
) -> Result<Vec<String>> {
    Ok(Hook::new(host, commands, call)?.settle())
}
