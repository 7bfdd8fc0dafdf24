//! Runs a program between its checkpoint and its settling, traced where that is possible.

use std::{
    io::{self, ErrorKind},
    path::Path,
    process::{Command, ExitCode, ExitStatus},
};

use onepen_client::{Link, Start, after_command};
use onepen_protocol::{
    command::{BeginCommand, COMMAND_VARIABLE, Sort},
    session::Role,
};
use onepen_workspace::Workspace;

use super::{
    child,
    notes::{pass_on, tell},
    traced::{self, Plan},
    turn,
};
use crate::output;

pub struct Guarded {
    pub workspace: Workspace,
    pub role: Role,
    pub start: Start,
    pub begin: BeginCommand,
    /// For a traced host: the variable in which its commands have their session's id.
    pub session_variable: Option<&'static str>,
}

impl Guarded {
    /// Ends this process as the program ends, unless something had to be put back.
    pub fn run(self, command: Command) -> anyhow::Result<ExitCode> {
        self.run_with(command, |_| Ok(()))
    }

    /// `adjust` has the last word on the command's variables.
    pub fn run_with(
        self,
        mut command: Command,
        adjust: impl FnOnce(&mut Command) -> anyhow::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let Self { workspace, role, start, begin, session_variable } = self;
        // The output of a command inside another may go anywhere.
        let is_outermost = std::env::var_os(COMMAND_VARIABLE).is_none();
        let turn = turn::checkpoint(&workspace, &role, &start, &begin)?;
        turn.notes.iter().for_each(|note| tell(note));
        adjust(command.envs(turn.environment()))?;
        turn.keep_in_touch();
        let plan = Plan {
            id: begin.id.clone(),
            role: role.clone(),
            roots: turn.trees().map(|tree| tree.root().to_owned()).collect(),
            state: workspace.state_dir().unwrap_or_default(),
            session_variable: session_variable.map(str::to_owned),
        };
        let traced = if turn.may_trace { traced::run(&command, &plan) } else { None };
        let ended = traced.unwrap_or_else(|| child::run(&mut command));

        let link = Link::new(workspace.clone(), role.clone(), Start::Never);
        let destroyed = turn.report_removed_trees(&link);
        destroyed.iter().for_each(|line| tell(line));
        let overruled = match turn::settle(&workspace, &role, &start, &begin.id) {
            Ok(settled) => {
                settled.report.iter().for_each(|line| tell(line));
                settled.overruled || !destroyed.is_empty()
            }
            Err(refusal) => {
                tell(
                    "the command has run, but is not settled yet. The next coordinator will settle it.",
                );
                output::report(&refusal.into());
                return end(ended, &command, !destroyed.is_empty());
            }
        };
        if matches!(role, Role::For { .. })
            && !begin.background
            && begin.sort == Sort::Shell
            && is_outermost
        {
            let passed = ended.as_ref().ok().filter(|_| !overruled).map(ExitStatus::success);
            after_command(&link, &begin.label, passed).iter().for_each(|lines| pass_on(lines));
        }
        end(ended, &command, overruled)
    }
}

/// Ends this process as the command has ended.
pub(super) fn end(
    ended: io::Result<ExitStatus>,
    command: &Command,
    overruled: bool,
) -> anyhow::Result<ExitCode> {
    match ended {
        Ok(status) if status.success() && overruled => Ok(ExitCode::FAILURE),
        Ok(status) => child::end_like(status),
        Err(error) => {
            tell(&format!(
                "cannot run {}: {error}",
                output::path(Path::new(command.get_program()))
            ));
            Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
        }
    }
}
