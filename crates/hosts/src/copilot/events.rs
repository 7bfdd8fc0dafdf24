//! What Copilot CLI's hook events mean, where that differs from the other hosts'.

use std::path::Path;

use anyhow::Result;

use super::{config, record};
use crate::hook::call::ShownLines;
use crate::hook::event::{Event, Moment};
use crate::hook::log::{HookLog, Step, notes};

/// The note that names a subagent's outermost conversation, or a session's present one.
const CONVERSATION: &str = "conversation";
/// By conversation: how many prompts it had when the last turn began.
const PROMPTS: &str = "prompts";
/// By the shell's id: the call that started a command which still runs.
const SHELL: &str = "shell";
/// By file: the time of the last response that viewed it, which all calls of a response share.
const VIEWED: &str = "viewed";
/// The time of the last prompt, if that came in plan mode.
const PLANS: &str = "plans";

const PLAN_PREFIX: &str = "[[PLAN]] ";

/// What ends a part of a long file. The line before it is cut short.
const TRUNCATED: &str = "\n\n[Output truncated. Use view_range=";

pub fn interpret(event: &mut Event, moment: Moment) -> Result<Moment> {
    let conversation = match event.field("parent_agent_id").as_str().map(String::from) {
        Some(parent) => {
            event.session_id = HookLog::session_of(&parent);
            HookLog::of(&event.session_id)?.look(CONVERSATION, "").unwrap_or(parent)
        }
        None => {
            let conversation = event.session_id.clone();
            follow_clear(event)?;
            conversation
        }
    };
    let log = HookLog::of(event.agent())?;
    if moment == Moment::TurnBegins {
        log.leave(CONVERSATION, "", &conversation)?;
        if event.agent_id.is_none() {
            follow_rewind(&conversation, &log)?;
            follow_plan_mode(event, &conversation)?;
        }
    }
    event.rest.insert(CONVERSATION.into(), conversation.into());
    if event.argument("mode") == Some("async") && event.tool_name == "Bash" {
        event.tool_input["run_in_background"] = true.into();
    }
    if moment == Moment::AfterTool {
        follow_shell(event, &log)?;
    }
    if moment == Moment::BeforeTool
        && event.tool_name == "Read"
        && let Some(path) = event.argument("path")
        && let Ok(file) = dunce::canonicalize(event.cwd.join(path))
    {
        log.leave(VIEWED, &file.to_string_lossy(), time(event))?;
    }
    Ok(moment)
}

/// The id under which Copilot CLI keeps the conversation that this event is part of.
pub fn conversation(event: &Event) -> &str {
    event.field(CONVERSATION).as_str().unwrap_or(&event.session_id)
}

/// Whether the response that makes this call also views `file`, so that the model has not seen it.
pub fn has_just_viewed(event: &Event, file: &Path) -> Result<bool> {
    let note = HookLog::of(event.agent())?.look(VIEWED, &dunce::simplified(file).to_string_lossy());
    Ok(note.as_deref() == Some(time(event)))
}

/// Copilot CLI writes its record late, so a prompt counts until the record has a newer word.
pub fn is_planning(event: &Event) -> Result<bool> {
    let prompted = HookLog::of(conversation(event))?.look(PLANS, "");
    let recorded = record::read(conversation(event))?.mode;
    Ok(recorded.max(prompted.map(|at| (at, true))).is_some_and(|(_, is_plan)| is_plan))
}

fn follow_plan_mode(event: &mut Event, conversation: &str) -> Result<()> {
    let log = HookLog::of(conversation)?;
    log.take(PLANS, "");
    if let Some(prompt) = event.field("prompt").as_str().and_then(|it| it.strip_prefix(PLAN_PREFIX))
    {
        log.leave(PLANS, "", time(event))?;
        event.rest.insert("prompt".into(), prompt.into());
    }
    Ok(())
}

/// In UTC, so that times sort as text.
fn time(event: &Event) -> &str {
    event.field("timestamp").as_str().unwrap_or_default()
}

/// `/clear` ends a conversation, and the process's next one continues its session.
fn follow_clear(event: &mut Event) -> Result<()> {
    if let Some(process) = config::process() {
        let process = HookLog::of(&process)?;
        if event.name == "SessionEnd" {
            process.leave(notes::CONTINUES, "", &HookLog::session_of(&event.session_id))?;
        } else if event.name == "SessionStart"
            && let Some(earlier) = process.take(notes::CONTINUES, "")
            && event.field("source") == "new"
        {
            HookLog::of(&event.session_id)?.leave(notes::CONTINUES, "", &earlier)?;
            HookLog::of(&earlier)?.take(notes::TASK, "");
        }
    }
    event.session_id = HookLog::session_of(&event.session_id);
    Ok(())
}

/// `/rewind` has no event. It leaves the conversation with no more prompts than it had at the last.
fn follow_rewind(conversation: &str, log: &HookLog) -> Result<()> {
    let prompts = record::read(conversation)?.prompts;
    let before = log.look(PROMPTS, conversation).and_then(|count| count.parse().ok());
    if before.is_some_and(|before: usize| prompts <= before) {
        log.record(Step::Forgets)?;
    }
    log.leave(PROMPTS, conversation, &prompts.to_string())
}

/// A command can outlive its call. It is settled by the call that sees it end, or with the turn.
fn follow_shell(event: &mut Event, log: &HookLog) -> Result<()> {
    let status = last_line(event);
    let has_ended = exit_status(event).is_some() || status.ends_with(" stopped>");
    if event.tool_name == "Bash" {
        let id = status.split_once("shellId: ").and_then(|(_, it)| it.split([' ', '>']).next());
        if let Some(id) = id.filter(|_| !has_ended) {
            log.leave(SHELL, id, &event.call())?;
            event.tool_use_id = Some(String::new());
        }
    } else if has_ended && let Some(id) = event.argument("shellId") {
        event.tool_use_id = log.take(SHELL, id);
    }
    Ok(())
}

pub fn exit_status(event: &Event) -> Option<&str> {
    last_line(event).rsplit_once(" completed with exit code ")?.1.strip_suffix('>')
}

fn last_line(event: &Event) -> &str {
    result(event).and_then(|text| text.lines().last()).unwrap_or_default()
}

/// The lines in a result of `view`. Text that is taken for one by mistake matches no line of the
/// file, and so earns nothing.
pub fn shown_lines(event: &Event) -> Option<ShownLines> {
    if event.tool_name != "Read" {
        return None;
    }
    let path = event.cwd.join(event.argument("path")?).to_str()?.to_owned();
    let first = usize::try_from(event.tool_input["view_range"][0].as_u64().unwrap_or(1)).ok()?;
    let text = result(event).unwrap_or_default();
    let text = match text.rsplit_once(TRUNCATED) {
        Some((part, _)) => part.rsplit_once('\n')?.0,
        None => text,
    };
    let text = if first == 1 { text.strip_prefix('\u{feff}').unwrap_or(text) } else { text };
    // A range's last line has no line feed, but keeps its carriage return.
    let lines = text.split_terminator('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
    Some(ShownLines { path, first, lines: lines.map(String::from).collect() })
}

fn result(event: &Event) -> Option<&str> {
    event.field("tool_result")["text_result_for_llm"].as_str()
}
