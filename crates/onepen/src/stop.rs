//! `onepen stop`.

use std::{
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use onepen_client::{Link, Start};
use onepen_protocol::{
    Code, Refusal,
    limits::COORDINATOR_WAIT,
    session::{Role, Stop},
};
use onepen_workspace::Workspace;

use crate::here;

/// Stop the coordinator, once its changes in flight have ended
///
/// Every claim ends with it. An agent that is still running starts another at its next call.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    match stop(&here::workspace()?)? {
        Some(pid) => anstream::eprintln!("Stopped the coordinator (pid {pid})."),
        None => anstream::eprintln!("No coordinator is running."),
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the pid of the coordinator, if there was one, once it has let go of the workspace.
pub fn stop(workspace: &Workspace) -> Result<Option<u32>, Refusal> {
    let link = Link::new(workspace.clone(), Role::Person, Start::Never);
    let pid = match link.welcome() {
        Ok(welcome) => welcome.pid,
        Err(refusal) if refusal == Link::none_runs() || workspace.holder().is_none() => {
            return Ok(None);
        }
        Err(refusal) => return Err(refusal),
    };
    // It may leave before its answer is out, so only the lock tells.
    let _ = link.call(&Stop {});
    drop(link);
    let asked = Instant::now();
    while workspace.holder().is_some_and(|holder| holder.pid.is_none_or(|holder| holder == pid)) {
        if asked.elapsed() > COORDINATOR_WAIT {
            return Err(Code::CoordinatorUnavailable.refuse(
                format!("The coordinator (pid {pid}) was asked to stop, and is still at work."),
                "Run `onepen stop` again in a moment.",
            ));
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(Some(pid))
}
