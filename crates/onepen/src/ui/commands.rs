//! The page's actions that are commands of this binary.
//!
//! Each runs as a process, as in a terminal, so git's hooks have an output that the page can show.

use std::{
    io::{self, Read, Seek, SeekFrom},
    process::{Command, Stdio},
};

use onepen_client::Link;
use onepen_protocol::{Code, Refusal, WorkspacePath};
use serde::{Deserialize, Serialize};

/// The end of a longer output is shown, which is where a hook says why it failed.
const OUTPUT_BYTES: u64 = 64 << 10;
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

fn run(link: &Link, args: &[String]) -> Result<Ran, Refusal> {
    let (has_succeeded, output) = capture(link, args).map_err(|error| {
        let message = format!("onepen cannot run its own command: {error}.");
        Code::OperationAborted.refuse(message, "Run it in a terminal.")
    })?;
    if has_succeeded {
        Ok(Ran { output, refusal: None, choices: Vec::new() })
    } else {
        Ok(failed(&output))
    }
}

fn capture(link: &Link, args: &[String]) -> io::Result<(bool, String)> {
    // A file, since a pipe would stay open in whatever a hook leaves running.
    let mut output = tempfile::tempfile()?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(args)
        .current_dir(link.workspace().root())
        .env_remove("ONEPEN_SESSION")
        .env("NO_COLOR", "1");
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    let has_succeeded = command.status()?.success();
    let mut bytes = Vec::new();
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(OUTPUT_BYTES)))?;
    output.take(OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok((has_succeeded, anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()))
}

/// Takes off the end of `output` what [`crate::output::report`] has printed there.
fn failed(output: &str) -> Ran {
    let lines: Vec<_> = output.lines().collect();
    let reported = lines.iter().enumerate().rev().find_map(|(at, line)| {
        let (label, message) = line.split_once(": ")?;
        let code = match label {
            "error" => Code::OperationAborted,
            code => serde_json::from_value(code.into()).ok()?,
        };
        // A message that lists things goes on in indented lines.
        let listed = lines[at + 1..].iter().take_while(|line| line.starts_with("  ")).count();
        let (list, hint) = lines[at + 1..].split_at(listed);
        Some((at, code.refuse([&[message], list].concat().join("\n"), hint.join("\n"))))
    });
    let cut_short =
        || Code::OutcomeUnknown.refuse("The command was cut short.", "Look at the log.");
    let (end, refusal) = reported.unwrap_or_else(|| (lines.len(), cut_short()));
    let is_offered = |flag: &&str| refusal.hint.contains(&format!("--{flag}"));
    let choices = CHOICES.into_iter().filter(is_offered).collect();
    Ran { output: lines[..end].join("\n"), refusal: Some(refusal), choices }
}
