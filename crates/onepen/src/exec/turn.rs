//! A command's checkpoint and its settling, in a workspace and the live ones nested in it.

use std::{
    env,
    ffi::OsString,
    io::{IsTerminal, Write},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use onepen_client::{Link, Start};
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    command::{BeginCommand, Begun, CommandInfo, FOREGROUND, SettleCommand, Settled, Started},
    limits::COORDINATOR_WAIT,
    printable,
    session::Role,
};
use onepen_workspace::Workspace;

/// How often a running command shows itself, so that a new coordinator does not take it for dead.
const TOUCH_EVERY: Duration = Duration::from_secs(1);
/// How often progress gets a line of its own where there is no terminal.
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// A command that may run now. Unless it is detached, dropping this ends it.
#[derive(Default)]
pub struct Turn {
    /// Lines for whoever runs the command.
    pub notes: Vec<String>,
    session: Option<String>,
    courtesy: Option<String>,
    links: Vec<Link>,
    role: Role,
    begin: BeginCommand,
}

/// Checkpoints the tree and waits for a turn at it.
pub fn checkpoint(
    workspace: &Workspace,
    role: &Role,
    start: &Start,
    begin: &BeginCommand,
) -> Result<Turn, Refusal> {
    let mut turn = Turn { role: role.clone(), begin: begin.clone(), ..Turn::default() };
    let mut queue = vec![(workspace.clone(), start.clone())];
    while let Some((workspace, start)) = queue.pop() {
        let link = Link::new(workspace, role.clone(), start);
        let started = wait_for_turn(&link, begin)?;
        queue.extend(live(link.workspace(), &started.nested).map(|nested| (nested, Start::Never)));
        turn.notes.extend(started.notes);
        if turn.links.is_empty() {
            turn.session = link.welcome()?.session.map(|session| session.name);
            turn.courtesy = started.courtesy;
        }
        turn.links.push(link);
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
    let link = Link::new(workspace.clone(), role.clone(), start.clone());
    let mut settled = Settled { pending: true, ..Settled::default() };
    while settled.pending {
        settled = link.call(&SettleCommand { id: id.to_owned() })?;
    }
    for nested in live(workspace, &settled.nested.clone()) {
        let inner = settle(&nested, role, &Start::Never, id)?;
        let folder = crate::output::path(
            nested.root().strip_prefix(workspace.root()).unwrap_or(nested.root()),
        );
        settled.overruled |= inner.overruled;
        settled.report.extend(inner.report.iter().map(|line| format!("in {folder}: {line}")));
    }
    Ok(settled)
}

impl Turn {
    /// The variables that the command runs with.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![(super::COMMAND_VARIABLE, self.begin.id.clone().into())];
        variables.extend(self.session.clone().map(|name| (super::SESSION_VARIABLE, name.into())));
        if let Some(path) = env::var_os("PATH") {
            let folders = self.courtesy.iter().map(PathBuf::from).chain(env::split_paths(&path));
            // A folder whose name holds the separator cannot be on the path, and is only a courtesy.
            variables.push(("PATH", env::join_paths(folders).unwrap_or(path)));
        }
        variables
    }

    /// Shows the command to any coordinator that takes over while it is in the foreground.
    pub(super) fn keep_in_touch(&self) {
        let link =
            |link: &Link| Link::new(link.workspace().clone(), self.role.clone(), Start::Never);
        let (links, begin): (Vec<_>, _) =
            (self.links.iter().map(link).collect(), self.begin.clone());
        let began = Instant::now();
        thread::spawn(move || {
            while begin.alone || began.elapsed() < FOREGROUND {
                thread::sleep(TOUCH_EVERY);
                links.iter().for_each(|link| _ = link.call(&begin));
            }
            // Closing the links would end the command for a coordinator that knows no others.
            loop {
                thread::park();
            }
        });
    }
}

fn live<'a>(
    outer: &'a Workspace,
    nested: &'a [WorkspacePath],
) -> impl Iterator<Item = Workspace> + 'a {
    let found =
        nested.iter().filter_map(|path| Workspace::around(&outer.root().join(path.as_str())));
    found.filter(move |inner| inner != outer && inner.holder().is_some())
}

fn wait_for_turn(link: &Link, begin: &BeginCommand) -> Result<Started, Refusal> {
    let mut progress = Progress::default();
    let mut waiting_since = None;
    loop {
        match link.call(begin)? {
            Begun::Started(started) => return Ok(started),
            Begun::Reading { done, total } => progress.show(done, total),
            Begun::Waiting { on } => {
                // Short commands take turns, however many there are. Only `--alone` can last.
                let lasting = begin.alone || on.iter().any(|command| command.alone);
                if lasting
                    && waiting_since.get_or_insert_with(Instant::now).elapsed() >= COORDINATOR_WAIT
                {
                    return Err(busy(&on));
                }
            }
        }
    }
}

fn busy(commands: &[CommandInfo]) -> Refusal {
    let name = |command: &CommandInfo| {
        let alone = if command.alone { " with --alone" } else { "" };
        format!(
            "{} has run `{}`{alone} for {} s",
            command.session,
            printable(&command.label),
            command.seconds
        )
    };
    Code::FileBusy.refuse(
        format!(
            "The tree is in use: {}. Nothing was run.",
            commands.iter().map(name).collect::<Vec<_>>().join("; ")
        ),
        "Try again when that has ended, or `message` its session.",
    )
}

#[derive(Default)]
struct Progress {
    shown: Option<Instant>,
}

impl Progress {
    fn show(&mut self, done: usize, total: usize) {
        let line = format!("checkpointing the tree: {done} of {total} files read");
        if std::io::stderr().is_terminal() {
            let _ = write!(anstream::stderr(), "\ronepen: {line}");
        } else if self.shown.is_none_or(|shown| shown.elapsed() >= PROGRESS_EVERY) {
            super::tell(&line);
        } else {
            return;
        }
        self.shown = Some(Instant::now());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown.is_some() && std::io::stderr().is_terminal() {
            let _ = write!(anstream::stderr(), "\r\x1b[K");
        }
    }
}
