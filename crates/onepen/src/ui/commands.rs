//! The page's actions that are commands of this binary.
//!
//! Each runs as a process, as in a terminal, so git's hooks have an output that the page can show.

use std::process::Command;

use onepen_client::{Link, run_own_command};
use onepen_protocol::{Code, Refusal, WorkspacePath};
use serde::{Deserialize, Serialize};

/// The flags with which a refused command can go ahead.
const CHOICES: [&str; 3] = ["keep", "partial", "session"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    sessions: Vec<String>,
    paths: Vec<WorkspacePath>,
    uncertain: bool,
    partial: bool,
    message: String,
    /// With none, the shared branch.
    branch: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sync {
    keep: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UndoSync {
    change: String,
}

#[derive(Serialize)]
pub struct Ran {
    /// Stdout and stderr, in the order written, without the refusal.
    output: String,
    refusal: Option<Refusal>,
    /// Those of [`CHOICES`] that the refusal offers, for each of which the page has a button.
    choices: Vec<&'static str>,
}

pub fn commit(link: &Link, commit: Commit) -> Result<Ran, Refusal> {
    let mut args = vec!["commit".to_owned(), format!("--message={}", commit.message)];
    args.extend(commit.sessions.iter().map(|session| format!("--session={session}")));
    args.extend(commit.branch.map(|branch| format!("--branch={branch}")));
    args.extend(commit.uncertain.then(|| "--uncertain".into()));
    args.extend(commit.partial.then(|| "--partial".into()));
    args.push("--".into());
    args.extend(commit.paths.iter().map(|path| path.as_str().to_owned()));
    run(link, &args)
}

pub fn sync(link: &Link, Sync { keep }: Sync) -> Result<Ran, Refusal> {
    let mut args = vec!["sync".to_owned()];
    args.extend(keep.then(|| "--keep".into()));
    run(link, &args)
}

/// The command, since it moves `HEAD` back too.
pub fn undo_sync(link: &Link, UndoSync { change }: UndoSync) -> Result<Ran, Refusal> {
    if change.starts_with('-') {
        return Err(Code::InvalidArgument.refuse("No sync has such an id.", "See `onepen log`."));
    }
    run(link, &["undo".into(), change])
}

fn run(link: &Link, args: &[String]) -> Result<Ran, Refusal> {
    let onepen = std::env::current_exe().map_err(|error| {
        let message = format!("onepen cannot find its own program: {error}.");
        Code::OperationAborted.refuse(message, "Run the command in a terminal.")
    })?;
    let mut command = Command::new(onepen);
    command.args(args).current_dir(link.workspace().root()).env_remove("ONEPEN_SESSION");
    let onepen_client::Ran { output, refusal } = run_own_command(&mut command)?;
    let hint = refusal.as_ref().map_or("", |refusal| &refusal.hint);
    let choices = CHOICES.into_iter().filter(|flag| hint.contains(&format!("--{flag}"))).collect();
    Ok(Ran { output, refusal, choices })
}
