//! Checkpoints before a tool call that may change anything, and settles after it.
//!
//! Hooks run outside the host's sandbox and leave the command's text alone, so the sandbox needs
//! no socket, and the user's rules match what the model wrote.

use std::ffi::OsString;

use anyhow::Result;
use onepen_client::{MARK, new_id};
use onepen_protocol::command::{BeginCommand, Sort};
use onepen_protocol::printable;

use super::deadline::give_up_in_time;
use super::event::Answer;
use super::invocation::Hook;

/// The kind of note that holds the id of a command that is not settled yet.
const OPEN: &str = "command";

impl Hook<'_> {
    pub(super) fn checkpoint(&self, sort: Sort) -> Result<Answer> {
        give_up_in_time();
        self.begin_command(sort)
    }

    pub(super) fn begin_command(&self, sort: Sort) -> Result<Answer> {
        // A host that is both set up and `run` may start two hooks for one call.
        let _alone = self.log.lock()?;
        // A call that the host refused was never settled, and may have had the same key.
        let mut lines = self.settle();
        let command = if sort == Sort::Tool { None } else { self.event.argument("command") };
        let begin = BeginCommand {
            id: new_id(),
            label: command.unwrap_or(&self.event.tool_name).to_owned(),
            text: command.is_none().then(|| self.event.tool_input.to_string()),
            folder: self.event.folder().to_str().map(String::from),
            sort,
            detached: true,
            ..BeginCommand::default()
        };
        self.log.leave(OPEN, &self.event.call(), &begin.id)?;
        let turn = self.commands.checkpoint(&self.workspace, &self.role(), &begin)?;
        lines.extend(turn.notes.iter().map(|note| marked(note)));
        let variables = turn.environment.into_iter();
        let text = |(name, value): (&str, OsString)| Some((name.into(), value.to_str()?.into()));
        Ok(Answer { environment: variables.filter_map(text).collect(), ..Answer::tell(lines) })
    }

    /// Settles this call's command, if it had one, and returns what the model must know.
    pub(super) fn settle(&self) -> Vec<String> {
        self.report(self.log.take(OPEN, &self.event.call()))
    }

    /// As [`settle`](Self::settle), for a call that has just ended.
    pub(super) fn settle_and_explain(&self) -> Vec<String> {
        let Some(id) = self.log.take(OPEN, &self.event.call()) else { return Vec::new() };
        [self.report([id]), self.after_command()].concat()
    }

    /// Settles the commands whose end no hook has seen: refused, interrupted or still running.
    pub(super) fn settle_the_rest(&self) -> Vec<String> {
        self.report(self.log.take_all(OPEN))
    }

    fn report(&self, commands: impl IntoIterator<Item = String>) -> Vec<String> {
        let settle = |id: String| {
            let settled = self.commands.settle(&self.workspace, &self.role(), &id);
            settled.map_or_else(
                |refusal| vec![format!("The command is not settled yet. {refusal}")],
                |settled| settled.report,
            )
        };
        commands.into_iter().flat_map(settle).map(|line| marked(&line)).collect()
    }
}

fn marked(line: &str) -> String {
    format!("{MARK} {}", printable(line))
}
