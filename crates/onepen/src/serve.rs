//! `onepen serve`: the coordinator's process.

use std::{process::ExitCode, time::Duration};

use onepen_coordinator::Served;
use onepen_protocol::{Code, RELEASE, Refusal};
use onepen_workspace::Workspace;

use crate::{here, output};

/// Outlasts the gap between a person's commands, or a host's restart.
const IDLE_EXIT: Duration = Duration::from_secs(60);

/// Run the coordinator in the foreground
///
/// This is never needed: the first client starts one in the background, which leaves after a
/// minute without clients.
#[derive(clap::Args)]
pub struct Args {
    /// Run as a client starts it: silent, and gone when idle
    #[arg(long, hide = true)]
    background: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.background {
        return Ok(in_background());
    }
    let workspace = here::workspace()?;
    let root = output::path(workspace.root());
    let listening = || anstream::eprintln!("Serving {root} (pid {}).", std::process::id());
    match serve(&workspace, None, listening)? {
        Served::Left(why) => anstream::eprintln!("Stopped: {why}."),
        Served::Held(holder) => {
            let pid = holder.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
            anyhow::bail!(Code::CoordinatorUnavailable.refuse(
                format!("Another coordinator{pid} already serves {root}."),
                "Run `onepen stop` first, or go on using that one."
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(
    workspace: &Workspace,
    idle: Option<Duration>,
    listening: impl FnOnce(),
) -> Result<Served, Refusal> {
    let served = onepen_coordinator::serve(workspace, onepen_hosts::guard_files(), idle, || {
        tracing::info!(release = RELEASE, "the coordinator listens");
        listening();
    });
    match &served {
        Ok(Served::Left(why)) => tracing::info!("the coordinator left: {why}"),
        Ok(Served::Held(holder)) => tracing::debug!(pid = holder.pid, "another coordinator serves"),
        Err(refusal) => tracing::error!(code = %refusal.code, "the coordinator cannot start"),
    }
    served
}

fn in_background() -> ExitCode {
    let served =
        here::workspace().and_then(|workspace| Ok(serve(&workspace, Some(IDLE_EXIT), || ())?));
    let Err(error) = served else { return ExitCode::SUCCESS };
    let refusal = error.downcast::<Refusal>().unwrap_or_else(|error| {
        Code::CoordinatorUnavailable.refuse(format!("{error:#}."), "Run `onepen doctor`.")
    });
    onepen_workspace::report_launch_failure(&refusal);
    ExitCode::FAILURE
}
