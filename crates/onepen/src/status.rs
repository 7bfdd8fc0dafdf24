//! `onepen status`: who is at work, and what needs a person. It starts nothing.

use std::process::ExitCode;

use anstream::println;
use onepen_client::{Link, Start, state_name};
use onepen_protocol::{
    printable,
    records::{GetStatus, Status},
    session::{Role, SessionInfo},
};
use onepen_workspace::Workspace;
use serde_json::json;

use crate::{
    here,
    output::{self, BAD, FAINT, NAME, STRONG, WARN},
};

/// Show the sessions, their claims, and any frozen files
#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let workspace = here::workspace()?;
    let asked = Link::new(workspace.clone(), Role::Person, Start::Never).call(&GetStatus {});
    let (status, silent) = match asked {
        Ok(status) => (status, None),
        Err(refusal) => {
            let frozen = onepen_coordinator::freezes_on_record(&workspace)?;
            (
                Status { frozen, ..Status::default() },
                workspace.holder().map(|holder| (holder, refusal)),
            )
        }
    };
    if args.json {
        let mut status = json!(status);
        if let Some(pid) = silent.as_ref().and_then(|(holder, _)| holder.pid) {
            status["coordinator"] = json!({"pid": pid, "epoch": null});
        }
        println!("{status}");
    } else if silent.is_none() {
        show(&workspace, &status);
    }
    silent.map_or(Ok(ExitCode::SUCCESS), |(_, refusal)| Err(refusal.into()))
}

fn show(workspace: &Workspace, status: &Status) {
    let branch = workspace.branch().map(|branch| format!(" on {}", printable(&branch)));
    println!("{STRONG}{}{STRONG:#}{}", output::path(workspace.root()), branch.unwrap_or_default());
    match &status.coordinator {
        Some(coordinator) => println!("The coordinator is running (pid {}).", coordinator.pid),
        None => println!("No coordinator is running. The first agent starts one."),
    }
    status.sessions.iter().for_each(show_session);
    if !status.frozen.is_empty() || !status.residue.is_empty() {
        println!();
    }
    for freeze in &status.frozen {
        let (change, session) = (printable(&freeze.change), printable(&freeze.session));
        let reason = printable(&freeze.reason);
        println!("{BAD}Frozen:{BAD:#} {} (change {change} by {session}): {reason}", freeze.path);
    }
    for name in &status.residue {
        println!("{WARN}Kept in staging:{WARN:#} {}", printable(name));
    }
    let next = match status.frozen.first() {
        Some(freeze) => format!("onepen resolve {}", output::argument(freeze.path.as_str())),
        None if status.sessions.is_empty() => "onepen run HOST".into(),
        None => "onepen log".into(),
    };
    println!("\n{FAINT}Next:{FAINT:#} {next}");
}

fn show_session(session: &SessionInfo) {
    let (name, host) = (printable(&session.name), printable(&session.host));
    println!("\n{NAME}{name}{NAME:#} ({host}, {})", state_name(session.state));
    let field = |label: &str, text: String| println!("  {FAINT}{label:<9}{FAINT:#}  {text}");
    if let Some(task) = &session.task {
        field("task", printable(task));
    }
    for claim in &session.claims {
        let reason = claim.reason.as_deref().map(|reason| format!(": {}", printable(reason)));
        let left = claim.expires_in_seconds;
        field("claims", format!("{} ({left} s left){}", claim.path, reason.unwrap_or_default()));
    }
    for (label, paths) in [("waits for", &session.waiting_for), ("changed", &session.recent_files)]
    {
        if !paths.is_empty() {
            field(label, onepen_client::list(paths));
        }
    }
}
