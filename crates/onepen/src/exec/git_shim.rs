//! The `git` that comes first on a command's `PATH`: this binary, under that name.
//!
//! It refuses the three things that settling cannot mend: a stash of another session's work, a
//! branch switch under it, and a commit of it. Whenever it is in doubt it runs the real git.

mod intent;

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    path::Path,
    process::{ExitCode, Stdio},
};

use intent::{Intent, Invocation};
use onepen_client::{Link, Start};
use onepen_git::real_git;
use onepen_protocol::{
    command::{GuardedFile, ListGuardedWork},
    session::Who,
};
use onepen_workspace::Workspace;

use super::{COMMAND_VARIABLE, SESSION_VARIABLE, git_run::become_git, role, tell};

/// How many files a refusal names.
const FILES_NAMED: usize = 5;

/// Acts as git, if that is the name under which this process was started.
pub fn intercept() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    if !Path::new(&arguments.next()?).file_stem()?.eq_ignore_ascii_case("git") {
        return None;
    }
    let arguments: Vec<_> = arguments.collect();
    if let Some(lines) = objection(&arguments) {
        lines.iter().for_each(|line| tell(line));
        return Some(ExitCode::FAILURE);
    }
    match real_git() {
        Ok(mut git) => tell(&format!("cannot run git: {}", become_git(&mut git, &arguments))),
        Err(error) => tell(&format!("{error}.")),
    }
    Some(ExitCode::from(127))
}

fn objection(arguments: &[OsString]) -> Option<[String; 2]> {
    // Whoever brings an index of their own chooses with care what goes into it.
    if env::var_os(COMMAND_VARIABLE).is_none() || env::var_os("GIT_INDEX_FILE").is_some() {
        return None;
    }
    let Invocation { options, intent } = Invocation::parse(arguments)?;
    let ask = |question: &[&str], paths: &[String]| {
        let mut git = real_git().ok()?;
        git.args(&options).args(["-c", "diff.relative=false"]).args(question).args(paths);
        let answer =
            git.stdin(Stdio::null()).output().ok().filter(|answer| answer.status.success())?;
        Some(String::from_utf8_lossy(&answer.stdout).into_owned())
    };
    let list = |question: &[&str], paths: &[String]| -> Option<BTreeSet<String>> {
        Some(ask(question, paths)?.split_terminator('\0').map(str::to_owned).collect())
    };
    let differing = |from: &[&str], paths: &[String]| {
        list(&[&["diff", "--name-only", "--no-renames", "-z"], from, &["--"]].concat(), paths)
    };

    let folder = options
        .windows(2)
        .filter(|two| two[0] == "-C")
        .fold(env::current_dir().ok()?, |folder, two| folder.join(&two[1]));
    let workspace = Workspace::discover(&folder).ok()?;
    let name = env::var(SESSION_VARIABLE).ok();
    let link =
        Link::new(workspace, role(Who { name: name.clone(), ..Who::default() }), Start::Never);
    let guarded = link.call(&ListGuardedWork {}).ok().filter(|guarded| !guarded.git_is_stopped)?;
    let mut files = Some(guarded.files).filter(|files| !files.is_empty())?;

    let (act, taken, instead) = match intent {
        Intent::Switch { target } => {
            if target.is_some_and(|target| !is_elsewhere(&target, |question| ask(question, &[]))) {
                return None;
            }
            let instead = "Use a tree of your own (`git worktree add ../NAME BRANCH`), or ask them to commit first.";
            ("switch branches under", None, instead.to_owned())
        }
        Intent::Stash { staged, untracked, paths } => {
            let mut taken = differing(if staged { &["--cached"] } else { &["HEAD"] }, &paths)?;
            if untracked {
                let everything = [":/".to_owned()];
                let paths = if paths.is_empty() { &everything[..] } else { &paths };
                taken.extend(list(
                    &["ls-files", "-z", "--others", "--exclude-standard", "--full-name", "--"],
                    paths,
                )?);
            }
            let instead = "Stash only your own files (`git stash push -- PATHS`), or pull with `git pull --rebase --autostash`.";
            ("stash", Some(taken), instead.to_owned())
        }
        Intent::Commit { all, include, paths } => {
            let (mut taken, names_files) = (BTreeSet::new(), all || !paths.is_empty());
            if names_files {
                taken.extend(differing(&["HEAD"], &paths)?);
            }
            if include || !names_files {
                // A file of which only a part is staged may hold the caller's lines alone.
                taken.extend(&differing(&["--cached"], &[])? - &differing(&[], &[])?);
            }
            let session = name.as_deref().unwrap_or("NAME");
            let instead = format!(
                "Commit your own lines with `onepen commit --session {session} -m TEXT`, or name only your own files."
            );
            ("commit", Some(taken), instead)
        }
    };
    files.retain(|file| taken.as_ref().is_none_or(|taken| taken.contains(file.path.as_str())));
    let refused = format!(
        "git was not run: it would {act} other sessions' uncommitted work, in {}.",
        name_files(&files)
    );
    (!files.is_empty()).then_some([refused, instead])
}

/// Whether a name stands for another branch, be it only a remote's so far, or for a commit.
fn is_elsewhere(target: &str, ask: impl Fn(&[&str]) -> Option<String>) -> bool {
    let target = if target == "-" { "@{-1}" } else { target };
    let resolve = |name: &str| ask(&["rev-parse", "-q", "--verify", "--symbolic-full-name", name]);
    match resolve(target) {
        Some(name) => Some(name) != resolve("HEAD"),
        // A target with a wildcard is a pattern of paths.
        None if target.contains(['*', '?', '[']) => false,
        None => ask(&["for-each-ref", "--format=%(refname)", &format!("refs/remotes/*/{target}")])
            .is_some_and(|found| !found.is_empty()),
    }
}

fn name_files(files: &[GuardedFile]) -> String {
    let name = |file: &GuardedFile| format!("{} ({})", file.path, file.sessions.join(", "));
    let named = files.iter().take(FILES_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match files.len().saturating_sub(FILES_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
