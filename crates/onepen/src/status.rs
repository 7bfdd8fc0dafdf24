//! `onepen status`: who is at work, what they could commit, and what needs a person.
//! It starts nothing.

use std::{collections::BTreeSet, process::ExitCode};

use anstream::println;
use onepen_client::{Link, Start, state_name};
use onepen_protocol::{
    alert::ListAlerts,
    command::ListCommands,
    history::{ListWork, SessionWork},
    printable,
    records::{GetStatus, PERSON, Status},
    session::{Role, SessionInfo},
};
use onepen_workspace::{JOURNAL, Workspace};
use serde_json::json;

use crate::{
    here,
    history::{self, OnBranch},
    needs_you::{self, Kind, Need, Step},
    open_work,
    output::{self, BAD, FAINT, NAME, STRONG, WARN},
};

/// The files that are listed of one session's work.
const FILES_LISTED: usize = 20;
const NEEDS_LISTED: usize = 10;

/// Show the sessions, their claims and uncommitted work, and what needs you
#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let workspace = here::workspace()?;
    let link = Link::new(workspace.clone(), Role::Person, Start::Never);
    let (status, silent) = match link.call(&GetStatus {}) {
        Ok(status) => (status, None),
        Err(refusal) => {
            let frozen = onepen_coordinator::freezes_on_record(&workspace)?;
            (
                Status { frozen, ..Status::default() },
                workspace
                    .holder()
                    .filter(|_| refusal != Link::none_runs())
                    .map(|holder| (holder, refusal)),
            )
        }
    };
    let request = ListWork { brief: !args.json, ..ListWork::default() };
    let on_record =
        || onepen_coordinator::work_on_record(&workspace, &request).map(|works| works.work);
    let mut work = if status.coordinator.is_some() {
        open_work::of_sessions(&link, &request)
    } else {
        on_record()
    }?;
    open_work::add_nested(&link, &request, &mut work)?;
    let asked = status.coordinator.as_ref().and_then(|_| link.call(&ListAlerts {}).ok());
    let alerts = asked.map_or_else(|| onepen_coordinator::alerts_on_record(&workspace), Ok)?;
    let needs = needs_you::gather(&workspace, &status, &work, &alerts.alerts);
    let branches = history::work_on_branches(&workspace, &work)?;
    if args.json {
        let mut status = json!(status);
        status["branch"] = json!(workspace.branch());
        status["work"] = json!(work);
        status["branches"] = json!(branches);
        status["needsYou"] = json!(needs);
        status["storeBytes"] = json!(store_bytes(&workspace));
        if let Some(pid) = silent.as_ref().and_then(|(holder, _)| holder.pid) {
            status["coordinator"] = json!({"pid": pid, "epoch": null});
        }
        println!("{status}");
    } else if silent.is_none() {
        let running = status.coordinator.as_ref().and_then(|_| link.call(&ListCommands {}).ok());
        let running = running.into_iter().flat_map(|it| it.commands).map(|it| it.session);
        show(&workspace, (&status, running.collect()), &branches, &work, &needs);
    }
    silent.map_or(Ok(ExitCode::SUCCESS), |(_, refusal)| Err(refusal.into()))
}

/// What the journal and its write-ahead log take.
fn store_bytes(workspace: &Workspace) -> u64 {
    let size = |name: String| Some(workspace.state_dir()?.join(name).metadata().ok()?.len());
    [JOURNAL.to_owned(), format!("{JOURNAL}-wal")].into_iter().filter_map(size).sum()
}

/// `running` has the names of the sessions that run a command, for which they need not be online.
fn show(
    workspace: &Workspace,
    (status, mut running): (&Status, BTreeSet<String>),
    branches: &[OnBranch],
    work: &[SessionWork],
    needs: &[Need],
) {
    let branch = workspace.branch().map(|branch| format!(" on {}", printable(&branch)));
    println!("{STRONG}{}{STRONG:#}{}", output::path(workspace.root()), branch.unwrap_or_default());
    match &status.coordinator {
        Some(coordinator) => println!("The coordinator is running (pid {}).", coordinator.pid),
        None => println!("No coordinator is running. The first agent starts one."),
    }
    if let bytes @ 1.. = store_bytes(workspace) {
        println!("History takes {:.1} MB.", (bytes as f64 / 1e6).max(0.1));
    }
    let label = if workspace.git_dir().is_some() { "to commit" } else { "work" };
    for session in &status.sessions {
        let own = work.iter().find(|work| work.session_id == session.id);
        running.remove(&session.name);
        show_session(session, own.is_none());
        own.into_iter().for_each(|work| show_work(label, work, branches));
    }
    for work in work.iter().filter(|work| status.sessions.iter().all(|it| it.id != work.session_id))
    {
        let (name, age) = (printable(&work.session), onepen_client::ago(work.at));
        let state = if running.remove(&work.session) { "runs a command" } else { "offline" };
        println!("\n{NAME}{name}{NAME:#} ({state}, last change {age})");
        work.task.iter().for_each(|task| field("task", printable(task)));
        show_work(label, work, branches);
    }
    for name in running.iter().filter(|name| *name != PERSON) {
        println!("\n{NAME}{}{NAME:#} (runs a command)", printable(name));
    }
    show_needs(needs);
    if !status.residue.is_empty() {
        println!();
    }
    for name in &status.residue {
        println!("{WARN}Kept in staging:{WARN:#} {}", printable(name));
    }
    println!("\n{FAINT}Next:{FAINT:#} {}", next(workspace, status, branches, work));
}

/// The command that a person most likely wants now.
fn next(
    workspace: &Workspace,
    status: &Status,
    branches: &[OnBranch],
    work: &[SessionWork],
) -> String {
    if let Some(freeze) = status.frozen.first() {
        return format!("onepen resolve {}", output::path_argument(workspace, &freeze.path));
    }
    let branch_of =
        |work: &SessionWork| branches.iter().rfind(|on| on.sessions.contains(&work.session));
    let open: Vec<_> =
        work.iter().filter(|it| branch_of(it).is_none_or(|on| on.lacks_some)).collect();
    match open.iter().find(|work| work.files.iter().all(|file| file.needs.is_empty())) {
        Some(work) => {
            let is_uncertain = work.files.iter().any(|file| file.uncertain);
            let flag = if is_uncertain { " --uncertain" } else { "" };
            let session = format!("--session {}{flag}", output::argument(&work.session));
            let branch =
                branch_of(work).map(|on| format!(" --branch {}", output::argument(&on.branch)));
            let commit =
                format!(", then onepen commit {session}{} -m TEXT", branch.unwrap_or_default());
            format!("onepen diff {session}{}", workspace.git_dir().map_or("", |_| &commit))
        }
        None if !open.is_empty() => "onepen diff".into(),
        None if !work.is_empty() => "onepen sync, once upstream has merged a branch".into(),
        None if status.sessions.is_empty() => "onepen run HOST".into(),
        None => "onepen log".into(),
    }
}

fn show_needs(needs: &[Need]) {
    if !needs.is_empty() {
        println!("\n{STRONG}Needs you{STRONG:#}");
    }
    for Need { kind, text, steps, .. } in needs.iter().take(NEEDS_LISTED) {
        let style = if *kind <= Kind::Dropped { BAD } else { WARN };
        println!("  {style}{text}{style:#}");
        for Step { does, command } in steps {
            println!("    {FAINT}{does}:{FAINT:#} {command}");
        }
    }
    if let more @ 1.. = needs.len().saturating_sub(NEEDS_LISTED) {
        println!("  and {more} more, which `onepen ui` and `onepen status --json` list");
    }
}

fn field(label: &str, text: String) {
    println!("  {FAINT}{label:<9}{FAINT:#}  {text}");
}

fn show_work(label: &str, work: &SessionWork, branches: &[OnBranch]) {
    for on in branches.iter().filter(|on| on.sessions.contains(&work.session)) {
        let below = on.stacked_on.as_ref().map(|name| format!(", stacked on {}", printable(name)));
        let lacks = if on.lacks_some { ", which lacks some of this work" } else { "" };
        field(
            "on branch",
            format!("{}{}{lacks}", printable(&on.branch), below.unwrap_or_default()),
        );
    }
    let is_on_branch = branches.iter().rfind(|on| on.sessions.contains(&work.session));
    let label = if is_on_branch.is_some_and(|on| !on.lacks_some) { "files" } else { label };
    for (index, file) in work.files.iter().take(FILES_LISTED).enumerate() {
        field(if index == 0 { label } else { "" }, history::stat(file));
    }
    if let more @ 1.. = work.files.len().saturating_sub(FILES_LISTED) + work.more {
        field("", format!("and {more} more"));
    }
}

fn show_session(session: &SessionInfo, with_recent_files: bool) {
    let (name, host) = (printable(&session.name), printable(&session.host));
    println!("\n{NAME}{name}{NAME:#} ({host}, {})", state_name(session.state));
    if let Some(task) = &session.task {
        field("task", printable(task));
    }
    for claim in &session.claims {
        let reason = claim.reason.as_deref().map(|reason| format!(": {}", printable(reason)));
        let left = claim.expires_in_seconds;
        field("claims", format!("{} ({left} s left){}", claim.path, reason.unwrap_or_default()));
    }
    let recent = if with_recent_files { &session.recent_files[..] } else { &[] };
    for (label, paths) in [("waits for", &session.waiting_for[..]), ("changed", recent)] {
        if !paths.is_empty() {
            field(label, onepen_client::list(paths));
        }
    }
}
