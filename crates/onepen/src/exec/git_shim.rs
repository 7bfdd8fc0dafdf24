//! The `git` that comes first on a command's `PATH`: this binary, under that name.
//!
//! It refuses the three things that settling cannot mend: a stash of another session's work, a
//! branch switch under it, and a commit of it. Whenever it is in doubt it runs the real git.

mod intent;
mod objection;
mod script;
mod staged;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use onepen_client::{Link, Start};
use onepen_git::real_git;
use onepen_protocol::{
    Code, Refusal,
    command::{COMMAND_VARIABLE, SESSION_VARIABLE},
    session::{Role, Who},
};
use onepen_workspace::Workspace;

use self::{
    intent::{Intent, Invocation},
    objection::Judge,
    staged::Staging,
};
use super::{child, git_run::become_git, notes::tell};

/// Acts as git, if that is the name under which this process was started.
pub fn intercept() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    if !Path::new(&arguments.next()?).file_stem()?.eq_ignore_ascii_case("git") {
        return None;
    }
    let arguments: Vec<_> = arguments.collect();
    let mut git = match real_git() {
        Ok(git) => git,
        Err(error) => {
            tell(&format!("{error}."));
            return Some(ExitCode::from(127));
        }
    };
    match judge(&arguments) {
        Some((judge, Intent::Add { .. })) => {
            let staging = Staging::begin(&judge);
            if let Ok(status) = child::run(git.args(&arguments)) {
                staging.into_iter().for_each(Staging::note);
                child::end_like(status)
            }
        }
        Some((judge, intent)) if let Some(lines) = judge.objection(&intent) => {
            lines.iter().for_each(|line| tell(line));
            if Staging::take_back(&judge) {
                tell("What you had staged with `git add` is unstaged again.");
            }
            return Some(ExitCode::FAILURE);
        }
        _ => {}
    }
    tell(&format!("cannot run git: {}", become_git(&mut git, &arguments)));
    Some(ExitCode::from(127))
}

fn judge(arguments: &[OsString]) -> Option<(Judge, Intent)> {
    // Whoever brings an index of their own chooses with care what goes into it.
    if env::var_os(COMMAND_VARIABLE).is_none() || env::var_os("GIT_INDEX_FILE").is_some() {
        return None;
    }
    let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let invocation = Invocation::parse(&words, &env::current_dir().ok()?)?;
    let role = match env::var(SESSION_VARIABLE) {
        Ok(name) => Role::For { who: Who { name: Some(name), ..Who::default() } },
        Err(_) => Role::Person,
    };
    let link = Link::new(Workspace::discover(&invocation.folder).ok()?, role, Start::Never);
    Some((Judge::new(link, &invocation.folder)?, invocation.intent))
}

/// For hosts whose commands may lack this `git`: refuses a script in which git would stage or
/// commit another session's work, before any of it has run.
pub fn check_script(text: &str, folder: &Path, role: &Role) -> Result<(), Refusal> {
    for (folder, words) in script::runs_of_git(text, folder) {
        let objection = || {
            let Invocation { folder, intent } = Invocation::parse(&words, &folder)?;
            if !matches!(intent, Intent::Add { .. } | Intent::Commit { .. }) {
                return None;
            }
            let link = Link::new(Workspace::discover(&folder).ok()?, role.clone(), Start::Never);
            Judge::new(link, &folder)?.objection(&intent)
        };
        if let Some([what, instead]) = objection() {
            return Err(Code::PermissionDenied
                .refuse(format!("{what} Nor was the rest of the command."), instead));
        }
    }
    Ok(())
}
