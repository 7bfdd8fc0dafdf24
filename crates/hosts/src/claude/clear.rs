//! Keeps one session across `/clear`, so that the work before it is still the agent's own.
//!
//! Claude Code ends the conversation and starts another with a new id. Only its process joins the two.

use std::env;

use anyhow::Result;

use crate::hook::event::{Event, Moment};
use crate::hook::log::{HookLog, notes};

pub fn follow(event: &mut Event, moment: Moment) -> Result<Moment> {
    let process = env::var("CLAUDE_PID").ok();
    let process = process.map(|pid| HookLog::of(&format!("claude process {pid}"))).transpose()?;
    if event.name == "SessionStart"
        && event.field("source") == "clear"
        && let Some(earlier) = process.as_ref().and_then(|log| log.take(notes::CONTINUES, ""))
    {
        HookLog::of(&event.session_id)?.leave(notes::CONTINUES, "", &earlier)?;
        HookLog::of(&earlier)?.take(notes::TASK, "");
    }
    event.session_id = HookLog::session_of(&event.session_id);
    match process {
        Some(process) if event.name == "SessionEnd" && event.field("reason") == "clear" => {
            process.leave(notes::CONTINUES, "", &event.session_id)?;
            Ok(Moment::TurnEnds)
        }
        _ => Ok(moment),
    }
}
