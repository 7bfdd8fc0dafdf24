//! This binary as a traced command's caller, as its keeper, and as a set-id program's shim.

use std::{
    env,
    ffi::OsStr,
    io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::{Command, ExitCode, ExitStatus},
};

use onepen_protocol::command::{COMMAND_VARIABLE, HOST_VARIABLE};
use onepen_trace::Kept;

use super::{
    announcer::{Announcer, SERVICE},
    plan::Plan,
};
use crate::{
    exec::{child, notes::tell},
    output,
};

/// The name under which this binary is a keeper. Its arguments are the command.
const KEEPER: &str = "onepen-keeper";
const PLAN_VARIABLE: &str = "ONEPEN_KEEPER_PLAN";
/// How many paths in a command's text are checked for being set-id programs.
const PATHS_CHECKED: usize = 256;

/// Runs the command under a keeper. `None` if it has not run, and should run untraced.
pub fn run(command: &Command, plan: &Plan) -> Option<io::Result<ExitStatus>> {
    if names_set_id_program(command) {
        tracing::info!("a command is not traced, as it names a set-id program by its path");
        return None;
    }
    // This path leads to the binary even after an upgrade has replaced it.
    let mut keeper = Command::new("/proc/self/exe");
    keeper.arg0(KEEPER).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => keeper.env(name, value),
            None => keeper.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        keeper.current_dir(folder);
    }
    child::catch_signals();
    let started = serde_json::to_string(plan)
        .map_err(io::Error::other)
        .and_then(|plan| Kept::start(keeper.env(PLAN_VARIABLE, plan)));
    let mut kept =
        started.inspect_err(|error| tracing::warn!(%error, "no keeper starts")).ok()??;
    let ended = child::relaying_to(kept.id(), || kept.wait());
    if !ended.as_ref().is_ok_and(ExitStatus::success) {
        for program in kept.unprivileged().map(output::path) {
            tell(&format!(
                "{program} ran without its privileges, because this command is traced. If that is why it failed, put that full path in the command's own text (a comment will do), and the command runs untraced."
            ));
        }
    }
    Some(ended)
}

/// Whether the text has the path of a set-id program, which no shim on `PATH` would stand in for.
fn names_set_id_program(command: &Command) -> bool {
    let is_break = |byte: &u8| byte.is_ascii_whitespace() || b"'\"`;&|()<>=#".contains(byte);
    let arguments = std::iter::once(command.get_program()).chain(command.get_args());
    let words = arguments.flat_map(|argument| argument.as_bytes().split(is_break));
    // Root's filter costs no privileges.
    !rustix::process::geteuid().is_root()
        && (words.filter(|word| word.contains(&b'/')).take(PATHS_CHECKED))
            .any(|word| onepen_trace::is_privileged(Path::new(OsStr::from_bytes(word))))
}

/// Acts as a keeper or a shim, if that is how this process was started.
pub fn intercept() -> Option<ExitCode> {
    if let Some(program) = onepen_trace::shimmed_program() {
        return Some(stand_in_for(&program));
    }
    let mut words = env::args_os();
    if words.next()? == KEEPER {
        let mut command = Command::new(words.next()?);
        command.args(words).env_remove(PLAN_VARIABLE);
        return Some(keep(command));
    }
    let may_be_traced =
        [COMMAND_VARIABLE, HOST_VARIABLE].iter().any(|it| env::var_os(it).is_some());
    if may_be_traced && words.eq(SERVICE.iter().copied()) {
        return onepen_trace::start_outside(&env::current_exe().ok()?).map(|_| ExitCode::SUCCESS);
    }
    None
}

fn keep(command: Command) -> ExitCode {
    let kept = || -> io::Result<()> {
        let plan: Plan = serde_json::from_str(&env::var(PLAN_VARIABLE).map_err(io::Error::other)?)?;
        let state = plan.state.clone();
        onepen_trace::keep(command, &state, &mut Announcer::new(plan))
    };
    match kept() {
        Ok(()) => return ExitCode::SUCCESS,
        // The keeper of the command around this one sees its writes too.
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
            tracing::debug!("a command is inside another listener's filter");
        }
        Err(error) => tracing::warn!(error = %error.kind(), "a command is not traced"),
    }
    ExitCode::FAILURE
}

fn stand_in_for(program: &Path) -> ExitCode {
    child::catch_signals();
    let error = match onepen_trace::start_outside(program) {
        Some(mut kept) => match child::relaying_to(kept.id(), || kept.wait()) {
            Ok(status) => child::end_like(status),
            Err(error) => error,
        },
        None => child::become_child(Command::new(program).args(env::args_os().skip(1))),
    };
    tell(&format!("cannot run {}: {error}", output::path(program)));
    ExitCode::from(126)
}
