//! Tells the coordinator when a command's git starts and ends. Git sets work aside and brings it
//! back, so a run is judged as a whole, and what git accounts for is certainly its session's.
//!
//! It refuses the runs that destroy what could not be put back.

mod arguments;
mod destroys;

use std::{
    env,
    ffi::OsString,
    io,
    process::{self, Command},
    time::Duration,
};

use onepen_client::{Link, Start};
use onepen_protocol::{
    command::{BeginGit, COMMAND_VARIABLE, EndGit, GitBegun},
    session::Role,
};
use onepen_workspace::Workspace;

use self::arguments::Run;
use super::{child, notes::tell};

/// The longest that git waits for a coordinator before it starts.
const ANSWER_WAIT: Duration = Duration::from_secs(10);
/// The commands that change no file in the work tree, and are common enough to be worth knowing.
pub(super) const READERS: &[&str] = &[
    "add",
    "blame",
    "branch",
    "cat-file",
    "check-ignore",
    "config",
    "describe",
    "diff",
    "fetch",
    "for-each-ref",
    "grep",
    "help",
    "log",
    "ls-files",
    "ls-remote",
    "ls-tree",
    "merge-base",
    "push",
    "reflog",
    "remote",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "show-ref",
    "status",
    "symbolic-ref",
    "tag",
    "version",
];

/// Becomes git. Returns only if it cannot be started.
pub fn become_git(git: &mut Command, arguments: &[OsString]) -> io::Error {
    git.args(arguments);
    let Some((run, link, begun)) = begin(arguments) else { return child::become_child(git) };
    if let Some(objection) = destroys::objection(&run, link.workspace(), &begun) {
        tell(&format!("git was not run: {objection}"));
        process::exit(1);
    }
    let ended = child::run(git);
    if let Err(refusal) = link.call(&EndGit {}) {
        tracing::debug!(code = %refusal.code, "the end of a run of git goes unreported");
    }
    match ended {
        Ok(status) => child::end_like(status),
        Err(error) => error,
    }
}

fn begin(arguments: &[OsString]) -> Option<(Run<'_>, Link, GitBegun)> {
    let (command, run) = (env::var(COMMAND_VARIABLE).ok()?, Run::of(arguments)?);
    if READERS.contains(&run.verb) {
        return None;
    }
    let link = Link::new(Workspace::discover(&run.folder).ok()?, Role::Person, Start::Never);
    match link.call_once(&BeginGit { command, verb: run.verb.into() }, ANSWER_WAIT) {
        Ok(begun) => Some((run, link, begun)),
        Err(refusal) => {
            tracing::debug!(code = %refusal.code, "a run of git goes unreported");
            None
        }
    }
}
