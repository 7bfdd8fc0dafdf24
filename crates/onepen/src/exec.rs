//! `onepen exec`: checkpoints the tree, runs a command in it, and settles what the command did.

mod child;
mod git_run;
pub mod git_shim;
mod guarded;
mod notes;
mod progress;
mod traced;
mod trees;
mod turn;

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

pub use guarded::Guarded;
use onepen_client::{Link, Start, new_id};
use onepen_protocol::{
    command::{BeginCommand, SESSION_VARIABLE, Sort},
    history::SelectWork,
    session::{Role, Who},
};
use onepen_workspace::Workspace;
pub use turn::{Turn, checkpoint, own_folder, settle, surrounding_command};

use crate::{
    here,
    history::{self, mine::Mine, sandbox},
    usage::missing,
};

/// Run a command, and put back any other session's work that it drops
///
/// The command runs in the real tree, with this terminal, and its exit status is passed on. What it
/// changes is recorded as the session's. If something had to be put back, the status is not 0.
#[derive(clap::Args)]
pub struct Args {
    /// The session that runs the command; with --mine, may be repeated [default: a person]
    #[arg(long, value_name = "NAME", env = SESSION_VARIABLE)]
    session: Vec<String>,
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
    /// With --mine: go ahead although some of the session's work must be left out
    #[arg(long, requires = "mine")]
    partial: bool,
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

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let workspace = match &args.workspace {
        Some(folder) => Workspace::discover(&here::folder()?.join(folder))?,
        None => here::workspace()?,
    };
    let mut names = args.session.into_iter().filter(|name| !name.is_empty());
    let (name, others): (_, Vec<_>) = (names.next(), names.collect());
    if !args.mine && !others.is_empty() {
        return Err(missing("exec", "--session can be repeated only with --mine"));
    }
    let role = match role(Who { id: args.session_id, name, host: args.host, parent: args.parent }) {
        Role::Person => history::own_session().map_or(Role::Person, role),
        role => role,
    };
    let start = if args.no_start { Start::Never } else { Start::this_binary() };
    let (text, mut mine, mut is_cut_off) = (label(&args.command), None, false);
    if args.mine {
        let link = Link::new(workspace.clone(), role.clone(), start.clone());
        let Role::For { who } = &role else {
            return Err(missing("exec", "--mine needs a session: add --session NAME"));
        };
        is_cut_off = sandbox::is_cut_off(&workspace);
        let own = if is_cut_off { None } else { link.welcome()?.session.map(|own| own.id) };
        let own = own.or(who.id.clone()).or(who.name.clone());
        let sessions = own.into_iter().chain(others).collect();
        let request = SelectWork { sessions, uncertain: args.uncertain, ..SelectWork::default() };
        mine = Some(Mine::enter(&link, request, args.partial, &mut args.command)?);
    }
    let program = Path::new(&args.command[0]);
    let is_named = |name| program.file_stem().is_some_and(|it| it.eq_ignore_ascii_case(name));
    let begin = BeginCommand {
        id: new_id(),
        text: args.label.is_some().then(|| text.clone()),
        label: args.label.unwrap_or(text),
        folder: env::current_dir().ok().and_then(|it| it.into_os_string().into_string().ok()),
        sort: if args.background { Sort::Server } else { Sort::Shell },
        slow_start: is_named("pwsh") || is_named("powershell"),
        alone: args.alone,
        background: args.mine,
        detached: false,
        inside: surrounding_command(),
    };

    // Windows itself would find no `npm.cmd` under the name `npm`. It does find the git shim.
    let search = || match &mine {
        Some(mine) => mine.find(program),
        None => which::which(program).ok(),
    };
    let found = if cfg!(windows) && !is_named("git") { search() } else { None };
    let mut command = Command::new(found.as_deref().unwrap_or(program));
    command.args(&args.command[1..]);
    let guarded = Guarded { workspace, role, start, begin, session_variable: None };
    match mine {
        None => guarded.run(command),
        // The host's hooks settle the command that this is a part of.
        Some(mut mine) if is_cut_off => {
            mine.lead_into(&mut command)?;
            guarded::end(child::run(&mut command), &command, false)
        }
        Some(mut mine) => guarded.run_with(command, |command| mine.lead_into(command)),
    }
}

/// Acts as one of `exec`'s helpers, if that is how this process was started.
pub fn intercept() -> Option<ExitCode> {
    traced::intercept().or_else(git_shim::intercept)
}

fn role(who: Who) -> Role {
    if who.id.is_none() && who.name.is_none() { Role::Person } else { Role::For { who } }
}
