//! Keeps one session across `/clear`, so that the work before it is still the agent's own.
//!
//! A host ends the conversation and at once starts another with a new id. Only the terminal joins the two.

use anyhow::Result;

use super::event::{Event, Moment};
use super::log::{HookLog, notes};

/// Gives `event` the id of its session. `terminal` is the same for both events of one `/clear`.
pub fn follow(event: &mut Event, moment: Moment, terminal: Option<String>) -> Result<Moment> {
    let terminal = terminal.as_deref().map(HookLog::of).transpose()?;
    if event.name == "SessionStart"
        && event.field("source") == "clear"
        && let Some(earlier) = terminal.as_ref().and_then(|log| log.take(notes::CONTINUES, ""))
    {
        HookLog::of(&event.session_id)?.leave(notes::CONTINUES, "", &earlier)?;
        HookLog::of(&earlier)?.take(notes::TASK, "");
    }
    event.session_id = HookLog::session_of(&event.session_id);
    match terminal {
        Some(terminal) if event.name == "SessionEnd" && event.field("reason") == "clear" => {
            terminal.leave(notes::CONTINUES, "", &event.session_id)?;
            Ok(Moment::TurnEnds)
        }
        _ => Ok(moment),
    }
}
