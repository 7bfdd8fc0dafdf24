//! Whether a run of git would destroy what onepen has no copy of: a file that is too large to keep,
//! or a whole work tree with uncommitted work.

use std::{
    env,
    ffi::OsString,
    path::PathBuf,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use onepen_client::{Link, Start};
use onepen_git::{Git, real_git};
use onepen_protocol::{
    WorkspacePath,
    command::{GitBegun, ListGuardedWork, SESSION_VARIABLE},
    session::{Role, Stop, Who},
};
use onepen_workspace::Workspace;

use super::arguments::Run;

/// The longest that a removal waits for the work tree's coordinator to leave.
const LEAVING: Duration = Duration::from_secs(10);

pub(super) fn objection(run: &Run, workspace: &Workspace, begun: &GitBegun) -> Option<String> {
    if run.verb == "worktree" {
        return objection_to_removal(run);
    }
    if (begun.unprotected.is_empty() && begun.nested.is_empty()) || run.has('n', "--dry-run") {
        return None;
    }
    let (root, is_forced) = (workspace.root().canonicalize().ok()?, run.has('f', "--force"));
    let place = |path: &WorkspacePath| path.names().fold(root.clone(), |all, name| all.join(name));
    // What it reaches, and whether that goes whole or is only reverted.
    let (reached, is_removed) = match run.verb {
        "clean" => (cleaned(run)?, true),
        "rm" if is_forced && !run.has(' ', "--cached") => (tracked(run, run.words())?, true),
        "submodule" if is_forced && run.words().next()? == "deinit" => {
            (tracked(run, run.words().skip(1))?, true)
        }
        _ if begun.unprotected.is_empty() => return None,
        "reset" if run.has(' ', "--hard") => (vec![root.clone()], false),
        "checkout" | "switch" if is_forced && tracked(run, run.words())?.is_empty() => {
            (vec![root.clone()], false)
        }
        "restore" if run.has('S', "--staged") && !run.has('W', "--worktree") => return None,
        "checkout" | "restore" if is_forced || run.words().next().is_some() => {
            (tracked(run, run.words())?, false)
        }
        _ => return None,
    };
    let is_reached = |path: &&WorkspacePath| reached.iter().any(|it| place(path).starts_with(it));
    let is_changed = |path: &&WorkspacePath| {
        let status = ["status", "--porcelain", "-uno", "--", path.as_str()];
        run.verb == "clean" || Git::for_user(&root).ask(&status).is_ok_and(|it| !it.is_empty())
    };
    if let Some(path) = begun.unprotected.iter().filter(is_reached).find(is_changed) {
        let instead = if run.verb == "clean" {
            "Leave that out with `-e`"
        } else {
            "Name only the other files"
        };
        return Some(format!(
            "it would destroy uncommitted contents of {path}, which is too large to keep a copy of. {instead}, or delete it by name first if the user wants it gone."
        ));
    }
    begun.nested.iter().filter(|_| is_removed).filter(is_reached).find_map(|tree| {
        let file = Git::for_user(&place(tree)).uncommitted().ok()?.pop_first()?;
        Some(format!(
            "it would remove the work tree {tree}, with uncommitted work such as {file}. Have that committed or discarded first."
        ))
    })
}

/// What this run of `git clean` would remove.
fn cleaned(run: &Run) -> Option<Vec<PathBuf>> {
    let end = run.rest.iter().position(|word| word == "--").unwrap_or(run.rest.len());
    let dry = ["--dry-run", "--no-quiet", "--no-interactive"].map(OsString::from);
    let listed = ask(run, "clean", run.rest[..end].iter().chain(&dry).chain(&run.rest[end..]))?;
    Some(places(run, listed.lines().filter_map(|line| line.strip_prefix("Would remove "))))
}

/// The tracked files and submodules that these words stand for. None stand for all.
fn tracked<'a>(run: &Run, words: impl Iterator<Item = &'a OsString>) -> Option<Vec<PathBuf>> {
    let mut arguments = ["-z", "--"].map(OsString::from).to_vec();
    arguments.extend(words.cloned());
    Some(places(run, ask(run, "ls-files", arguments.iter())?.split_terminator('\0')))
}

fn ask<'a>(run: &Run, verb: &str, rest: impl Iterator<Item = &'a OsString>) -> Option<String> {
    let mut git = real_git().ok()?;
    git.args(run.options).args(["-c", "core.quotePath=false", verb]).args(rest);
    let listed = git.env("LC_ALL", "C").stdin(Stdio::null()).output().ok()?.stdout;
    Some(String::from_utf8_lossy(&listed).into_owned())
}

fn places<'a>(run: &Run, names: impl Iterator<Item = &'a str>) -> Vec<PathBuf> {
    names.filter_map(|name| run.folder.join(name).canonicalize().ok()).collect()
}

fn objection_to_removal(run: &Run) -> Option<String> {
    let mut words = run.words();
    let (action, folder) = (words.next()?, run.folder.join(words.next()?));
    let tree = Workspace::discover(&folder).ok()?;
    if action != "remove" || tree.main_checkout().is_none() {
        return None;
    }
    let role = env::var(SESSION_VARIABLE)
        .map_or(Role::Person, |name| Role::For { who: Who { name: Some(name), ..Who::default() } });
    let link = Link::new(tree, role, Start::Never);
    if let Some(file) = link.call(&ListGuardedWork {}).ok()?.files.first() {
        return Some(format!(
            "that work tree holds uncommitted work of {}, such as {}. Ask them to commit it first.",
            file.sessions.join(", "),
            file.path
        ));
    }
    // Windows removes no folder that a process works in.
    if cfg!(windows) && link.call(&Stop {}).is_ok() {
        let asked = Instant::now();
        while link.workspace().holder().is_some() && asked.elapsed() < LEAVING {
            thread::sleep(Duration::from_millis(20));
        }
    }
    None
}
