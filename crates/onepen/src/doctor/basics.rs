//! The checks that hold whatever the host: the workspace, its settings and its coordinator.

use onepen_client::{count, list};
use onepen_git::Repository;
use onepen_hosts::Finding;
use onepen_protocol::{Refusal, change::Reconcile, printable};
use onepen_workspace::Workspace;

use crate::{here, logging, output};

pub fn workspace(workspace: &Workspace) -> Vec<Finding> {
    let root = output::path(workspace.root());
    let place = match workspace.git_dir() {
        Some(_) => format!("{root} is a git work tree."),
        None => format!("{root} is a folder outside git."),
    };
    let settings = match workspace.settings() {
        Ok(_) => Finding::fine("settings", "They are valid."),
        Err(refusal) => problem("settings", &refusal),
    };
    let volume =
        workspace.volume_warnings().into_iter().map(|text| Finding::warning("volume", text));
    [Finding::fine("workspace", place), settings].into_iter().chain(volume).collect()
}

pub fn log(_: &Workspace) -> Vec<Finding> {
    if logging::level().is_some() {
        return Vec::new();
    }
    let text = format!(
        "{} names no level, so it counts as info. Set it to off, error, warn, info, debug or trace.",
        logging::LEVEL_VARIABLE
    );
    vec![Finding::warning("log", text)]
}

/// Asks git what the coordinator needs of it. All is well unless this says otherwise.
pub fn git(workspace: &Workspace) -> Vec<Finding> {
    let Some(git_dir) = workspace.git_dir() else { return Vec::new() };
    let mut repository = Repository::new(workspace.root(), git_dir);
    let asked = repository.head().and_then(|_| repository.unmerged());
    asked.err().map(|error| problem("git", &error.into())).into_iter().collect()
}

/// Starts the coordinator if need be, since that is what an agent's first call would do.
pub fn coordinator(workspace: &Workspace) -> Vec<Finding> {
    if let Err(refusal) = onepen_coordinator::check_journal(workspace) {
        return vec![problem("journal", &refusal)];
    }
    let link = here::link(workspace.clone());
    let asked = link.welcome().and_then(|welcome| Ok((welcome, link.call(&Reconcile {})?)));
    let (welcome, reconciled) = match asked {
        Ok(answers) => answers,
        Err(refusal) => return vec![problem("coordinator", &refusal)],
    };
    let (release, pid) = (printable(&welcome.release), welcome.pid);
    let mut findings =
        vec![Finding::fine("coordinator", format!("onepen {release} answers (pid {pid})."))];
    findings.extend(workspace.state_dir().map(|state| {
        Finding::fine("journal", format!("It is whole, in {}.", output::path(&state)))
    }));
    if !welcome.atomic_exchange {
        findings.push(Finding::warning(
            "volume",
            "It cannot swap two files in one step, so an editor's save in the instant in which \
             onepen replaces the same file can be lost.",
        ));
    }
    findings.extend(reconciled.frozen.iter().map(|freeze| {
        let (reason, argument) =
            (printable(&freeze.reason), output::argument(freeze.path.as_str()));
        Finding::problem(
            "frozen",
            format!("{}: {reason} Run `onepen resolve {argument}`.", freeze.path),
        )
    }));
    if !reconciled.residue.is_empty() {
        let names = list(reconciled.residue.iter().map(|name| printable(name)));
        let files = count(reconciled.residue.len(), "file");
        findings.push(Finding::warning(
            "staging",
            format!("It keeps {files} that onepen cannot account for: {names}. Delete what you do not need."),
        ));
    }
    findings
}

fn problem(topic: &str, refusal: &Refusal) -> Finding {
    tracing::warn!(topic, code = %refusal.code, "a check failed");
    Finding::problem(topic, refusal.to_string())
}
