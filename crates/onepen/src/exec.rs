//! `onepen exec`: checkpoints the tree, runs a command in it, and settles what the command did.

mod child;
pub mod git_shim;
mod turn;

use std::{
    env,
    ffi::OsString,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use onepen_client::{Start, new_id};
use onepen_protocol::{
    command::{BeginCommand, Sort},
    printable,
    session::{Role, Who},
};
use onepen_workspace::Workspace;
pub use turn::{Turn, checkpoint, settle};

use crate::{
    here,
    history::mine,
    output::{self, WARN},
};

/// Holds the id of the command that a process runs under.
pub const COMMAND_VARIABLE: &str = "ONEPEN_COMMAND";
const SESSION_VARIABLE: &str = "ONEPEN_SESSION";

/// Run a command, and put back any other session's work that it drops
///
/// The command runs in the real tree, with this terminal, and its exit status is passed on. What it
/// changes is recorded as one change. If something had to be put back, the status is not 0.
#[derive(clap::Args)]
pub struct Args {
    /// The session that runs the command [default: a person]
    #[arg(long, value_name = "NAME", env = SESSION_VARIABLE)]
    session: Option<String>,
    /// For hosts: the session's id, which wins over its name
    #[arg(long, value_name = "ID", hide_short_help = true)]
    session_id: Option<String>,
    /// For hosts: the host's name, if the session is new
    #[arg(long, hide_short_help = true)]
    host: Option<String>,
    /// For hosts: the id of the session whose subagent this is
    #[arg(long, value_name = "ID", hide_short_help = true)]
    parent: Option<String>,
    /// For hosts: what to call the command [default: its words]
    #[arg(long, value_name = "TEXT", hide_short_help = true, allow_hyphen_values = true)]
    label: Option<String>,
    /// The workspace to guard [default: the one around the working folder]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Fail if no coordinator runs, and start none, as inside a sandbox
    #[arg(long)]
    no_start: bool,
    /// Wait up to 10 s for other sessions' commands to end, and keep new ones out
    #[arg(long)]
    alone: bool,
    /// For hosts: the host has put it in the background, like a dev server
    #[arg(long, hide_short_help = true)]
    background: bool,
    /// Run it in a side copy that holds the last commit and this session's work alone
    #[arg(long, conflicts_with = "alone")]
    mine: bool,
    /// With --mine: take in the session's uncertain changes too
    #[arg(long, requires = "mine")]
    uncertain: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// A command as `onepen log` shows it. Nothing is escaped, so that `forget` finds a path in it.
fn label(command: &[OsString]) -> String {
    let is_special = |it: char| it.is_whitespace() || "'\"`$&|;<>()*?".contains(it);
    let words = command.iter().map(|word| match word.to_string_lossy() {
        word if word.contains('\'') => format!("\"{word}\""),
        word if word.is_empty() || word.contains(is_special) => format!("'{word}'"),
        word => word.into_owned(),
    });
    words.collect::<Vec<_>>().join(" ")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let workspace = match &args.workspace {
        Some(folder) => Workspace::discover(&here::folder()?.join(folder))?,
        None => here::workspace()?,
    };
    let name = args.session.filter(|name| !name.is_empty());
    let role = role(Who { id: args.session_id, name, host: args.host, parent: args.parent });
    let start = if args.no_start { Start::Never } else { Start::this_binary() };
    let begin = BeginCommand {
        id: new_id(),
        label: args.label.unwrap_or_else(|| label(&args.command)),
        alone: args.alone,
        background: args.mine,
        sort: if args.background { Sort::Server } else { Sort::Shell },
        inside: env::var(COMMAND_VARIABLE).ok(),
        ..BeginCommand::default()
    };

    let mine = args
        .mine
        .then(|| mine::Copy::enter(&workspace, &role, &start, args.uncertain))
        .transpose()?;
    let turn = checkpoint(&workspace, &role, &start, &begin)?;
    turn.notes.iter().for_each(|note| tell(note));
    let environment = turn.environment();
    let path = environment.iter().find(|(name, _)| *name == "PATH").map(|(_, path)| path);
    // Windows itself would find no `npm.cmd` under the name `npm`.
    let found = cfg!(windows).then(|| which::which_in(&args.command[0], path, ".").ok());
    let mut command = Command::new(found.flatten().map_or(args.command[0].clone(), OsString::from));
    command.args(&args.command[1..]).envs(environment);
    mine.iter().for_each(|copy| copy.tell(&mut command));
    turn.keep_in_touch();
    let ended = child::run(&mut command);

    let overruled = match settle(&workspace, &role, &start, &begin.id) {
        Ok(settled) => {
            settled.report.iter().for_each(|line| tell(line));
            settled.overruled
        }
        Err(refusal) => {
            tell(
                "the command has run, but is not settled yet. The next coordinator will settle it.",
            );
            output::report(&refusal.into());
            true
        }
    };
    match ended {
        Ok(status) if status.success() && overruled => Ok(ExitCode::FAILURE),
        Ok(status) => child::end_like(status),
        Err(error) => {
            tell(&format!("cannot run {}: {error}", output::path(Path::new(&args.command[0]))));
            Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
        }
    }
}

fn role(who: Who) -> Role {
    if who.id.is_none() && who.name.is_none() { Role::Person } else { Role::For { who } }
}

/// Says something beside the command's own output. Its reader may be gone by now.
fn tell(line: &str) {
    use std::io::Write;
    let _ = writeln!(anstream::stderr(), "{WARN}onepen:{WARN:#} {}", printable(line));
}
