//! Runs a program between its checkpoint and its settling, traced where that is possible.

use std::{
    io::ErrorKind,
    path::Path,
    process::{Command, ExitCode},
};

use onepen_client::Start;
use onepen_protocol::{command::BeginCommand, session::Role};
use onepen_workspace::Workspace;

use super::{
    child,
    notes::tell,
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
    pub fn run(self, mut command: Command) -> anyhow::Result<ExitCode> {
        let Self { workspace, role, start, begin, session_variable } = self;
        let turn = turn::checkpoint(&workspace, &role, &start, &begin)?;
        turn.notes.iter().for_each(|note| tell(note));
        command.envs(turn.environment());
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

        let destroyed = turn.destroyed_trees();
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
                false
            }
        };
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
}
