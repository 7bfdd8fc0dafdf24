//! Tells the coordinator when a command's git starts and ends. Git sets work aside and brings it
//! back, so a run is judged as a whole, and what git accounts for is certainly its session's.
//!
//! It refuses the two runs that destroy what could not be put back.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    path::PathBuf,
    process::{self, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use onepen_client::{Link, Start};
use onepen_git::real_git;
use onepen_protocol::{
    WorkspacePath,
    command::{BeginGit, COMMAND_VARIABLE, EndGit, ListGuardedWork, SESSION_VARIABLE},
    session::{Role, Stop, Who},
};
use onepen_workspace::Workspace;

use super::{child, notes::tell};

/// The longest that git waits for a coordinator before it starts.
const ANSWER_WAIT: Duration = Duration::from_secs(10);
/// The commands that change no file in the work tree, and are common enough to be worth knowing.
pub(super) const READERS: &[&str] = &[
    "add",
    "blame",
    "branch",
    "cat-file",
    "check-ignore",
    "config",
    "describe",
    "diff",
    "fetch",
    "for-each-ref",
    "grep",
    "help",
    "log",
    "ls-files",
    "ls-remote",
    "ls-tree",
    "merge-base",
    "push",
    "reflog",
    "remote",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "show-ref",
    "status",
    "symbolic-ref",
    "tag",
    "version",
];
/// Git's own options that take the next argument.
const VALUED: [&str; 5] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"];

/// Becomes git. Returns only if it cannot be started.
pub fn become_git(git: &mut Command, arguments: &[OsString]) -> io::Error {
    git.args(arguments);
    let Some((run, link, unprotected)) = begin(arguments) else { return child::become_child(git) };
    let objection = match run.verb {
        "clean" => run.objection_to_clean(link.workspace(), &unprotected),
        "worktree" => run.objection_to_removal(),
        _ => None,
    };
    if let Some(objection) = objection {
        tell(&format!("git was not run: {objection}"));
        process::exit(1);
    }
    let ended = child::run(git);
    if let Err(refusal) = link.call(&EndGit {}) {
        tracing::debug!(code = %refusal.code, "the end of a run of git goes unreported");
    }
    match ended {
        Ok(status) => child::end_like(status),
        Err(error) => error,
    }
}

fn begin(arguments: &[OsString]) -> Option<(Run<'_>, Link, Vec<WorkspacePath>)> {
    let (command, run) = (env::var(COMMAND_VARIABLE).ok()?, Run::of(arguments)?);
    if READERS.contains(&run.verb) {
        return None;
    }
    let link = Link::new(Workspace::discover(&run.folder).ok()?, Role::Person, Start::Never);
    match link.call_once(&BeginGit { command, verb: run.verb.into() }, ANSWER_WAIT) {
        Ok(begun) => Some((run, link, begun.unprotected)),
        Err(refusal) => {
            tracing::debug!(code = %refusal.code, "a run of git goes unreported");
            None
        }
    }
}

struct Run<'a> {
    folder: PathBuf,
    /// The arguments before the verb, and after it.
    options: &'a [OsString],
    verb: &'a str,
    rest: &'a [OsString],
}

impl<'a> Run<'a> {
    fn of(arguments: &'a [OsString]) -> Option<Self> {
        let (mut words, mut folder) = (arguments.iter().enumerate(), env::current_dir().ok()?);
        loop {
            let (at, word) = words.next()?;
            match word.to_str()? {
                "-C" => folder.push(words.next()?.1),
                option if VALUED.contains(&option) => drop(words.next()),
                option if option.starts_with('-') => {}
                verb => {
                    return Some(Self {
                        folder,
                        options: &arguments[..at],
                        verb,
                        rest: &arguments[at + 1..],
                    });
                }
            }
        }
    }

    fn has(&self, letter: char, option: &str) -> bool {
        let mut words =
            self.rest.iter().filter_map(|word| word.to_str()).take_while(|it| *it != "--");
        words.any(|it| {
            it == option || (it.starts_with('-') && !it.starts_with("--") && it.contains(letter))
        })
    }

    fn objection_to_clean(
        &self,
        workspace: &Workspace,
        unprotected: &[WorkspacePath],
    ) -> Option<String> {
        if unprotected.is_empty() || self.has('n', "--dry-run") {
            return None;
        }
        let end = self.rest.iter().position(|word| word == "--").unwrap_or(self.rest.len());
        let mut git = real_git().ok()?;
        git.args(self.options)
            .args(["-c", "core.quotePath=false", "clean"])
            .args(&self.rest[..end]);
        git.args(["--dry-run", "--no-quiet", "--no-interactive"]).args(&self.rest[end..]);
        let listed = git.env("LC_ALL", "C").stdin(Stdio::null()).output().ok()?.stdout;
        let (listed, root) =
            (String::from_utf8_lossy(&listed), workspace.root().canonicalize().ok()?);
        let removed = listed.lines().filter_map(|line| line.strip_prefix("Would remove "));
        let removed: Vec<_> =
            removed.filter_map(|path| self.folder.join(path).canonicalize().ok()).collect();
        let is_removed = |path: &&WorkspacePath| {
            let path = path.names().fold(root.clone(), |path, name| path.join(name));
            removed.iter().any(|removed| path.starts_with(removed))
        };
        let path = unprotected.iter().find(is_removed)?;
        Some(format!(
            "it would destroy {path}, which is too large to keep a copy of. Leave that out with `-e`, or delete it by name if the user wants it gone."
        ))
    }

    fn objection_to_removal(&self) -> Option<String> {
        let mut words = self.rest.iter().filter(|word| !word.as_encoded_bytes().starts_with(b"-"));
        let (action, folder) = (words.next()?, self.folder.join(words.next()?));
        let tree = Workspace::discover(&folder).ok()?;
        if action != OsStr::new("remove") || tree.main_checkout().is_none() {
            return None;
        }
        let role = env::var(SESSION_VARIABLE).map_or(Role::Person, |name| Role::For {
            who: Who { name: Some(name), ..Who::default() },
        });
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
            while link.workspace().holder().is_some() && asked.elapsed() < ANSWER_WAIT {
                thread::sleep(Duration::from_millis(20));
            }
        }
        None
    }
}
