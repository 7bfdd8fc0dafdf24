//! The commands that show, undo and commit sessions' work, and what they share.

pub mod adopt;
pub mod blame;
mod branch_records;
pub mod commit;
pub mod diff;
pub mod forget;
mod git;
mod merge_in;
pub mod mine;
mod nested;
pub mod person;
pub mod sandbox;
mod selection;
mod show;
mod side_copy;
pub mod sync;
mod tree_merge;
pub mod undo;

use std::{env, io, path::Path, process::ExitCode};

pub use self::branch_records::{OnBranch, work_on_branches};
use onepen_client::{Link, Start};
use onepen_protocol::{
    Code, WorkspacePath,
    command::ListCommands,
    printable,
    records::GetStatus,
    session::{Role, Who},
};
use onepen_workspace::{LastLink, Located, Workspace};
pub use show::{stat, time};

use crate::{here, usage::missing};

/// The session whose command this is: by the name that `exec` or `run` gives, or by its host's id.
pub fn own_session() -> Option<Who> {
    match env::var("ONEPEN_SESSION").ok().filter(|name| !name.is_empty()) {
        Some(name) => Some(Who { name: Some(name), ..Who::default() }),
        None => {
            let id = onepen_hosts::hooked_session().or_else(session_that_runs_onepen)?;
            Some(Who { id: Some(id), ..Who::default() })
        }
    }
}

/// In a host that tells its commands nothing: its one session whose running command names onepen.
fn session_that_runs_onepen() -> Option<String> {
    let host = onepen_hosts::host_without_session()?;
    let link = Link::new(here::workspace().ok()?, Role::Person, Start::Never);
    let asked =
        link.call(&GetStatus {}).and_then(|status| Ok((status, link.call(&ListCommands {})?)));
    let (status, running) = asked
        .inspect_err(|refusal| tracing::debug!(code = %refusal.code, "no session is known"))
        .ok()?;
    let mut sessions = status.sessions.into_iter().filter(|session| {
        let mut own = running.commands.iter().filter(|command| command.session == session.name);
        session.host == host && own.any(|command| command.label.contains("onepen"))
    });
    sessions.next().filter(|_| sessions.next().is_none()).map(|session| session.id)
}

/// The sessions that were named, or else the one whose command this is.
fn or_own(named: Vec<String>) -> Vec<String> {
    if named.is_empty() {
        Vec::from_iter(own_session().and_then(|who| who.id.or(who.name)))
    } else {
        named
    }
}

/// A link for whoever runs the command. Asking about a workspace must not give it a journal.
pub fn link(workspace: Workspace) -> anyhow::Result<Link> {
    if workspace.state_dir().is_none() {
        let message = "No agent has worked here under onepen, so nothing is on record.";
        return Err(Code::NotFound.refuse(message, "`onepen run HOST` starts one.").into());
    }
    let for_session = |who| Role::For { who };
    Ok(Link::new(workspace, own_session().map_or(Role::Person, for_session), Start::this_binary()))
}

/// The workspace that holds these paths from the command line, and the paths in it. Its root stands
/// for all, which is no path.
fn locate_all(spelled: &[String]) -> anyhow::Result<(Workspace, Vec<WorkspacePath>)> {
    let (here, folder) = (here::workspace()?, here::folder()?);
    let (mut found, mut paths, mut is_whole) = (None::<Workspace>, Vec::new(), false);
    for spelled in spelled {
        let (workspace, path) = here::locate(spelled)?;
        if found.get_or_insert_with(|| workspace.clone()).root() != workspace.root() {
            let message = format!("{} lies in another work tree.", printable(spelled));
            return Err(Code::WorkspaceOverlap
                .refuse(message, "Name it in a call of its own.")
                .into());
        }
        // A link is named along with its target, since a command can have changed either.
        if let Ok(Located::Inside { workspace: around, path }) =
            here.locate(&folder, spelled, LastLink::Keep)
            && around.root() == workspace.root()
        {
            paths.push(path);
        }
        is_whole |= path.is_none();
        paths.extend(path);
    }
    paths.dedup();
    Ok((found.unwrap_or(here), if is_whole { Vec::new() } else { paths }))
}

/// Which changes a command is about.
#[derive(clap::Args)]
struct Subject {
    /// A change's id, or its start, as `onepen log` shows it
    change: Option<String>,
    /// This session and its subagents; may be repeated [default: the one that runs the command]
    #[arg(long, value_name = "NAME")]
    session: Vec<String>,
    /// Take in the session's uncertain changes too, which another may have made
    #[arg(long)]
    uncertain: bool,
    /// Only these files or folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

struct Named {
    workspace: Workspace,
    change: Option<String>,
    sessions: Vec<String>,
    paths: Vec<WorkspacePath>,
    uncertain: bool,
}

impl Subject {
    /// A word that names a file is a path, even before `--`.
    fn named(mut self) -> anyhow::Result<Named> {
        self.paths.extend(self.change.take_if(|word| Path::new(word).symlink_metadata().is_ok()));
        let (workspace, paths) = locate_all(&self.paths)?;
        let sessions = if self.change.is_some() { self.session } else { or_own(self.session) };
        Ok(Named { workspace, change: self.change, sessions, paths, uncertain: self.uncertain })
    }
}

/// Prints a result. A reader that has left, such as `head`, is no failure.
fn print(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> anyhow::Result<ExitCode> {
    let mut text = Vec::new();
    write(&mut text)?;
    match io::Write::write_all(&mut anstream::stdout(), &text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
