//! What tools and history need of the shell, which neither of them imports.

use std::collections::BTreeSet;

use onepen_protocol::{Refusal, WorkspacePath, change::ChangeResult};

use crate::{target::Target, write::plan::Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    Read,
    Write,
}

pub(crate) trait Settling: Send + Sync {
    /// Whether a command may have left a file half written, or set aside.
    fn command_is_running(&self) -> bool;

    /// Settles those of these files that a running command has finished changing. The caller holds
    /// no path's lock. If this fails, the last known versions stand in.
    fn before_touching(&self, paths: &[&WorkspacePath], touch: Touch);

    /// Makes a session's change by `attempt`, and again while that is rejected only because a
    /// running command wrote the file in the same moment. The caller holds the change's id.
    fn outlast_commands(
        &self,
        session: &str,
        attempt: &mut dyn FnMut() -> Result<ChangeResult, Refusal>,
    ) -> Result<ChangeResult, Refusal>;

    /// What is at a path, with the last known version standing in for a running command's.
    fn look_past_commands(&self, path: &WorkspacePath) -> Result<Target, Refusal>;

    /// Tells the running commands that a change has replaced what one of them was writing.
    fn tell_displaced(&self, plans: &[Plan], result: &ChangeResult);

    /// Takes in what has happened to these files and to `HEAD`, and all that a running command of
    /// the sessions with these ids has changed so far. The caller holds no path's lock.
    fn refresh(&self, sessions: &[String], paths: BTreeSet<WorkspacePath>) -> Result<(), Refusal>;

    /// The session and id of each change by a command of these sessions that still runs.
    fn unfinished_changes(&self, sessions: &[String]) -> Vec<(String, String)>;

    /// Runs `work` while no scan does. It is told whether a command is in the foreground.
    fn between_scans(
        &self,
        work: &mut dyn FnMut(bool) -> Result<(), Refusal>,
    ) -> Result<(), Refusal>;
}
