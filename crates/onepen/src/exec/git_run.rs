//! Tells the coordinator when a command's git starts and ends. Git sets work aside and brings it
//! back, so a run is judged as a whole, and what git accounts for is certainly its session's.

use std::{env, ffi::OsString, io, path::PathBuf, process::Command, time::Duration};

use onepen_client::{Link, Start};
use onepen_protocol::{
    command::{BeginGit, COMMAND_VARIABLE, EndGit},
    session::Role,
};
use onepen_workspace::Workspace;

use super::child;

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
/// Git's own options that take the next argument.
const VALUED: [&str; 5] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"];

/// Becomes git. Returns only if it cannot be started.
pub fn become_git(git: &mut Command, arguments: &[OsString]) -> io::Error {
    git.args(arguments);
    let Some(link) = begin(arguments) else { return child::become_child(git) };
    let ended = child::run(git);
    if let Err(refusal) = link.call(&EndGit {}) {
        tracing::debug!(code = %refusal.code, "the end of a run of git goes unreported");
    }
    match ended {
        Ok(status) => child::end_like(status),
        Err(error) => error,
    }
}

fn begin(arguments: &[OsString]) -> Option<Link> {
    let command = env::var(COMMAND_VARIABLE).ok()?;
    let (mut words, mut folder) = (arguments.iter(), env::current_dir().ok()?);
    let verb = loop {
        match words.next()?.to_str()? {
            "-C" => folder.push(PathBuf::from(words.next()?)),
            option if VALUED.contains(&option) => drop(words.next()),
            option if option.starts_with('-') => {}
            verb => break verb,
        }
    };
    if READERS.contains(&verb) {
        return None;
    }
    let link = Link::new(Workspace::discover(&folder).ok()?, Role::Person, Start::Never);
    let begun = link.call_once(&BeginGit { command }, ANSWER_WAIT);
    begun
        .inspect_err(|it| tracing::debug!(code = %it.code, "a run of git goes unreported"))
        .ok()?;
    Some(link)
}
