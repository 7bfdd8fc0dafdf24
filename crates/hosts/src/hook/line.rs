//! The command line of a hook, for hosts that give it to a shell, and a trial of it.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use super::deadline::DENIED;
use super::event::Moment;
use crate::context::Context;
use crate::finding::Finding;
use crate::host::Hooks;
use crate::system::sh_quoted;

const FAILED: &str =
    "UNMEDIATED_WRITE_DENIED: The guard did not run. Ask the user to run: onepen doctor";

/// Hosts let a call pass when its hook crashes or is missing, so the line itself denies then.
pub fn shell_line(cx: &Context, host: &dyn Hooks, moment: Moment) -> String {
    let (name, guards) = (host.name(), moment == Moment::BeforeTool);
    if cfg!(windows) {
        return windows_line(&cx.exe, name, guards);
    }
    let call = format!("{} hook {name}", sh_quoted(&cx.exe));
    // At any other moment, Gemini CLI would take a status above 1 for an order to stop the agent.
    let otherwise = if guards {
        format!("{{ echo '{FAILED}' >&2; exit {DENIED}; }}")
    } else {
        "exit 1".to_owned()
    };
    format!("{call} || {otherwise}")
}

/// A line for both PowerShell and `cmd`, since Codex uses whichever is its session's shell. `cmd`
/// takes PowerShell's part for text to echo, and PowerShell takes `cmd`'s for a comment. It has no
/// double quote, which hosts escape in a way that `cmd` does not know.
fn windows_line(exe: &str, host: &str, guards: bool) -> String {
    let (mut quoted, mut escaped) = (String::new(), String::new());
    for character in exe.chars() {
        // PowerShell also ends a string at a typographic quote.
        if "&^%'‘’‚‛".contains(character) {
            quoted += &format!("'+[char]{}+'", u32::from(character));
        } else {
            quoted.push(character);
        }
        escaped
            .extend(" &^(),;=".contains(character).then_some('^').into_iter().chain([character]));
    }
    let (mut powershell, mut cmd) =
        (format!(". ('{quoted}') hook {host}"), format!("{escaped} hook {host}"));
    if guards {
        let deny = format!("[Console]::Error.WriteLine('{FAILED}'); exit {DENIED}");
        powershell =
            format!("try {{ {powershell}; if ($LASTEXITCODE) {{ throw }} }} catch {{ {deny} }}");
        cmd = format!("{cmd} || (echo {FAILED} 1>&2 & exit {DENIED})");
    }
    format!("echo @(); {powershell} # >nul & {cmd}")
}

/// Runs the guard's line as a host would, for a call of `writer` that must be denied.
pub fn try_line(cx: &Context, host: &dyn Hooks, writer: &str) -> Finding {
    let name = host.moments().iter().find(|(_, moment)| *moment == Moment::BeforeTool);
    let event = json!({
        "hook_event_name": name.map(|(name, _)| name),
        "session_id": "doctor",
        "cwd": cx.root().to_string_lossy(),
        "tool_name": writer,
        "tool_input": {},
    });
    let (shell, flag) = if cfg!(windows) { ("powershell", "-Command") } else { ("sh", "-c") };
    let tried = Command::new(shell)
        .args([flag, &shell_line(cx, host, Moment::BeforeTool)])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .and_then(|mut hook| {
            hook.stdin.take().map(|mut input| write!(input, "{event}")).transpose()?;
            hook.wait_with_output()
        });
    match tried.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()) {
        Ok(answer) if answer.contains("would write past onepen") => {
            Finding::fine(host.name(), format!("Its hook runs, and denies {writer}."))
        }
        other => {
            let answer = other.unwrap_or_else(|error| error.to_string());
            let answer = onepen_protocol::printable(answer.trim());
            let text =
                format!("Its hook does not work, so every tool is denied. Mend this: {answer}");
            Finding::problem(host.name(), text)
        }
    }
}
