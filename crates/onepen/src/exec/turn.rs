//! A command's checkpoint and its settling, in every work tree of its project.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use onepen_client::{Link, Start, list};
use onepen_protocol::{
    Code, Refusal,
    alert::ReportRemovedTree,
    command::{
        BeginCommand, Begun, COMMAND_VARIABLE, CommandInfo, HOST_VARIABLE, ListGuardedWork,
        SESSION_VARIABLE, SettleCommand, Settled, Sort, Started,
    },
    limits::COORDINATOR_WAIT,
    printable,
    session::Role,
};
use onepen_workspace::Workspace;

use super::{progress::Progress, trees::Trees};
use crate::output;

/// How often a running command shows itself, so that a new coordinator does not take it for dead.
const TOUCH_EVERY: Duration = Duration::from_secs(1);

/// A command that may run now. Unless it is detached, dropping this ends it.
#[derive(Default)]
pub struct Turn {
    /// Lines for whoever runs the command.
    pub notes: Vec<String>,
    /// The workspace's settings let it be traced.
    pub may_trace: bool,
    session: Option<String>,
    git_shim: Option<String>,
    links: Vec<Link>,
    /// The trees inside the command's own that hold others' work, each with its name and theirs.
    at_stake: Vec<(Workspace, String, BTreeSet<String>)>,
    role: Role,
    begin: BeginCommand,
}

/// The id of the command, or of the traced host, that this process runs under.
pub fn surrounding_command() -> Option<String> {
    env::var(COMMAND_VARIABLE).or_else(|_| env::var(HOST_VARIABLE)).ok()
}

/// Where this binary is, if the `PATH` leads to no `onepen`. Models are told to run that.
pub fn own_folder() -> Option<PathBuf> {
    let own = which::which("onepen").is_err().then(env::current_exe)?;
    Some(own.ok()?.parent()?.to_owned())
}

/// Checkpoints the project and waits for a turn at it.
pub fn checkpoint(
    workspace: &Workspace,
    role: &Role,
    start: &Start,
    begin: &BeginCommand,
) -> Result<Turn, Refusal> {
    let mut turn = Turn { role: role.clone(), begin: begin.clone(), ..Turn::default() };
    let mut trees = Trees::of(workspace, start);
    while let Some((tree, start)) = trees.next() {
        let link = Link::new(tree.clone(), role.clone(), start);
        let started = match (wait_for_turn(&link, begin), trees.name(&tree)) {
            (Ok(started), _) => started,
            (Err(refusal), Some(name)) if refusal.code != Code::FileBusy => {
                turn.notes.push(format!("{name} is not guarded. {}", refusal.message));
                continue;
            }
            (Err(refusal), _) => return Err(refusal),
        };
        trees.add(&tree, &started.nested);
        match trees.name(&tree) {
            None => {
                turn.notes.extend(started.notes);
                turn.session = link.welcome()?.session.map(|session| session.name);
                (turn.git_shim, turn.may_trace) = (started.git_shim, started.trace);
            }
            Some(name) => {
                turn.notes.extend(started.notes.iter().map(|note| format!("in {name}: {note}")));
                let files = link.call(&ListGuardedWork {})?.files;
                let owners: BTreeSet<_> =
                    files.into_iter().flat_map(|file| file.sessions).collect();
                turn.at_stake.extend((!owners.is_empty()).then_some((tree, name, owners)));
            }
        }
        turn.links.push(link);
    }
    if let [first, others @ ..] = &trees.left_out[..] {
        turn.notes.push(format!(
            "this project has too many work trees: {} and {} more are not guarded. Start a command in one to guard it.",
            output::path(first),
            others.len()
        ));
    }
    Ok(turn)
}

/// Ends the command with this id, which another process may have begun.
pub fn settle(
    workspace: &Workspace,
    role: &Role,
    start: &Start,
    id: &str,
) -> Result<Settled, Refusal> {
    // Any other tree that has no coordinator settles the command when it next gets one.
    let (mut all, mut trees) = (Settled::default(), Trees::of(workspace, &Start::Never));
    while let Some((tree, _)) = trees.next() {
        let name = trees.name(&tree);
        let start = if name.is_none() { start.clone() } else { Start::Never };
        let link = Link::new(tree.clone(), role.clone(), start);
        let (mut progress, request) = (Progress::new(), SettleCommand { id: id.to_owned() });
        let mut settled = link.call(&request);
        while let Ok(Settled { pending: true, left, .. }) = settled {
            progress.show(&format!("recording what the command changed: {left} files to go"));
            settled = link.call(&request);
        }
        let settled = match settled {
            // The command has removed that tree, and its coordinator has left.
            Err(_) if name.is_some() && is_removed(&tree) => continue,
            settled => settled?,
        };
        trees.add(&tree, &settled.nested);
        all.overruled |= settled.overruled;
        match name {
            Some(name) => {
                all.report.extend(settled.report.iter().map(|it| format!("in {name}: {it}")))
            }
            None => {
                all.report.extend(settled.report);
                all.changes = settled.changes;
            }
        }
    }
    Ok(all)
}

fn is_removed(tree: &Workspace) -> bool {
    Workspace::around(tree.root()).as_ref() != Some(tree)
}

impl Turn {
    /// The variables that the command runs with.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        if self.begin.sort == Sort::Host {
            return vec![(HOST_VARIABLE, self.begin.id.clone().into())];
        }
        let mut variables = vec![(COMMAND_VARIABLE, self.begin.id.clone().into())];
        variables.extend(self.session.clone().map(|name| (SESSION_VARIABLE, name.into())));
        // A host whose shell sets its own `PATH` puts this folder first again.
        variables.extend(self.git_shim.clone().map(|folder| ("ONEPEN_GIT_SHIM", folder.into())));
        if let Some(path) = env::var_os("PATH") {
            let folders = self
                .git_shim
                .iter()
                .map(PathBuf::from)
                .chain(env::split_paths(&path))
                .chain(own_folder());
            // A folder whose name holds the separator cannot be on the path.
            variables.push(("PATH", env::join_paths(folders).unwrap_or(path)));
        }
        variables
    }

    pub(super) fn trees(&self) -> impl Iterator<Item = &Workspace> {
        self.links.iter().map(Link::workspace)
    }

    /// A line for each work tree with others' work that the command has removed whole. The person
    /// is told too.
    pub(super) fn report_removed_trees(&self, own: &Link) -> Vec<String> {
        let report = |(_, name, owners): &(_, String, BTreeSet<String>)| {
            let removed =
                ReportRemovedTree { path: name.clone(), owners: owners.iter().cloned().collect() };
            if let Err(refusal) = own.call(&removed) {
                tracing::warn!(code = %refusal.code, "the person is not told of a removed tree");
            }
            format!(
                "this command removed or moved the work tree {name}, with uncommitted work of {}. That cannot be put back: tell the user.",
                removed.owners.join(", ")
            )
        };
        self.at_stake.iter().filter(|(tree, ..)| is_removed(tree)).map(report).collect()
    }

    /// Shows the command to any coordinator that takes over while it runs.
    pub(super) fn keep_in_touch(&self) {
        let link = |tree: &Workspace| Link::new(tree.clone(), self.role.clone(), Start::Never);
        let (links, begin): (Vec<_>, _) = (self.trees().map(link).collect(), self.begin.clone());
        thread::spawn(move || {
            loop {
                thread::sleep(TOUCH_EVERY);
                for refusal in links.iter().filter_map(|link| link.call(&begin).err()) {
                    tracing::trace!(code = %refusal.code, "no coordinator knows of the command");
                }
            }
        });
    }
}

fn wait_for_turn(link: &Link, begin: &BeginCommand) -> Result<Started, Refusal> {
    let mut progress = Progress::new();
    let mut waiting_since = None;
    loop {
        match link.call(begin)? {
            Begun::Started(started) => return Ok(started),
            Begun::Reading { done, total } => progress
                .show(&format!("reading what has changed in the tree: {done} of {total} files")),
            Begun::Waiting { on } => {
                // Short commands take turns, however many there are. Only `--alone` can last.
                let lasting = begin.alone || on.iter().any(|command| command.alone);
                if lasting
                    && waiting_since.get_or_insert_with(Instant::now).elapsed() >= COORDINATOR_WAIT
                {
                    return Err(busy(&on));
                }
                if lasting && !on.is_empty() {
                    progress.show(&format!(
                        "waiting for {}",
                        list(on.iter().map(|it| printable(&it.session)))
                    ));
                }
            }
        }
    }
}

fn busy(commands: &[CommandInfo]) -> Refusal {
    let name = |command: &CommandInfo| {
        let alone = if command.alone { " with --alone" } else { "" };
        // Another session's command line may hold a secret.
        format!("{} has run a command{alone} for {} s", command.session, command.seconds)
    };
    Code::FileBusy.refuse(
        format!(
            "The tree is in use: {}. Nothing was run.",
            commands.iter().map(name).collect::<Vec<_>>().join("; ")
        ),
        "Try again when that has ended, or `message` its session.",
    )
}
