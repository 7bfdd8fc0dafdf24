//! Runs one of onepen's own commands as a process, exactly as in a terminal, so that git's hooks
//! have an output that can be shown.

use std::{
    io::{self, Read, Seek, SeekFrom},
    process::{Command, Stdio},
};

use onepen_protocol::{Code, Refusal};

/// Of a longer output the end is kept, which is where a hook says why it has failed.
const OUTPUT_BYTES: u64 = 24 << 10;

pub struct Ran {
    /// Stdout and stderr, in the order written, without the refusal.
    pub output: String,
    pub refusal: Option<Refusal>,
}

/// `command` is the `onepen` binary with its arguments.
pub fn run_own_command(command: &mut Command) -> Result<Ran, Refusal> {
    let (has_succeeded, output) = capture(command).map_err(|error| {
        let message = format!("onepen cannot run its own command: {error}.");
        Code::OperationAborted.refuse(message, "Run it in a terminal.")
    })?;
    Ok(if has_succeeded { Ran { output, refusal: None } } else { failed(&output) })
}

fn capture(command: &mut Command) -> io::Result<(bool, String)> {
    // A file, since a pipe would stay open in whatever a hook leaves running.
    let mut output = tempfile::tempfile()?;
    command.env("NO_COLOR", "1").env_remove("CLICOLOR_FORCE");
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    let has_succeeded = command.status()?.success();
    let mut bytes = Vec::new();
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(OUTPUT_BYTES)))?;
    output.take(OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok((has_succeeded, anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()))
}

/// A command that fails ends its output with `CODE: what happened`, and the next step below.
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
    Ran { output: lines[..end].join("\n"), refusal: Some(refusal) }
}
