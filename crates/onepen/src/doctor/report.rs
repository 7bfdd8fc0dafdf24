//! `onepen doctor --report`: what a bug report needs, and nothing of what the project holds.

use std::{
    env::consts::{ARCH, OS},
    fmt::Write,
    process::{Command, Stdio},
};

use onepen_client::{Link, Start, state_name};
use onepen_hosts::{Finding, Level};
use onepen_protocol::{RELEASE, printable, records::GetStatus, session::Role};
use onepen_workspace::Workspace;

use crate::{logging, output};

/// Enough for the last few commands, and little enough to read through before sending it.
const LOG_LINES: usize = 200;

pub fn report(workspace: &Workspace, findings: &[Finding]) -> anyhow::Result<String> {
    let mut text = format!("onepen {RELEASE} on {OS} {ARCH}, {}\n\nChecks\n", git_version());
    for Finding { level, topic, text: said } in findings {
        let (word, said) = match level {
            // A parser's complaint quotes the line that it stopped at.
            Level::Problem => ("FAIL", "`onepen doctor` has the details, which may quote a file."),
            Level::Warning => ("warn", said.as_str()),
            Level::Fine => ("ok", said.as_str()),
        };
        writeln!(text, "{word:<4}  {topic:<11}  {said}")?;
    }
    writeln!(text, "\nSessions")?;
    match Link::new(workspace.clone(), Role::Person, Start::Never).call(&GetStatus {}) {
        Ok(status) => {
            for session in status.sessions {
                let (name, host) = (printable(&session.name), printable(&session.host));
                let (state, claims) = (state_name(session.state), session.claims.len());
                writeln!(text, "{name} ({host}, {state}), claims: {claims}")?;
            }
        }
        Err(refusal) => writeln!(text, "{}", refusal.code)?,
    }
    writeln!(text, "\nLog")?;
    match workspace.state_dir().map(|state| logging::last_lines(&state, LOG_LINES)) {
        Some(Ok(lines)) => lines.iter().try_for_each(|line| writeln!(text, "{line}"))?,
        Some(Err(error)) => writeln!(text, "It cannot be read: {error}.")?,
        None => writeln!(text, "This workspace has no state folder, and so no log.")?,
    }
    Ok(match std::env::home_dir() {
        Some(home) if home.parent().is_some() => text.replace(&output::path(&home), "~"),
        _ => text,
    })
}

fn git_version() -> String {
    match Command::new("git").arg("--version").stdin(Stdio::null()).output() {
        Ok(ran) => printable(String::from_utf8_lossy(&ran.stdout).trim()),
        Err(error) => format!("no git ({error})"),
    }
}
