//! Starts git, and turns each way in which it can fail into an error.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use onepen_protocol::{Code, Refusal, WorkspacePath, command::GIT_SHIM_FOLDER, printable};

/// A git hook that runs onepen has set these for its own work tree.
const INHERITED: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git is not installed, or not on the PATH")]
    NotInstalled,
    #[error("git cannot be run, or its folder cannot be written: {0}")]
    Io(io::Error),
    #[error("another git holds {}", printable(&.0.to_string_lossy()))]
    IndexLocked(PathBuf),
    #[error("git has a file whose name is not UTF-8: {}", printable(.0))]
    NotUnicode(String),
    /// `complaint` is what git said, made safe for a terminal.
    #[error("`git {subcommand}` failed: {complaint}")]
    Failed { subcommand: String, complaint: String },
}

impl Error {
    pub(crate) fn failed(arguments: &[&str], complaint: &str) -> Self {
        let mut rest = arguments;
        while let ["-c", _, after @ ..] = rest {
            rest = after;
        }
        let lines: Vec<_> = complaint.lines().map(|line| printable(line.trim())).collect();
        let subcommand = printable(rest.first().unwrap_or(&""));
        Self::Failed { subcommand, complaint: lines.join(" ") }
    }

    pub(crate) fn of(arguments: &[&str], output: &Output) -> Self {
        match String::from_utf8_lossy(&output.stderr).trim() {
            "" => Self::failed(arguments, &output.status.to_string()),
            complaint => Self::failed(arguments, complaint),
        }
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        let stop = if message.ends_with('.') { "" } else { "." };
        let (code, hint) = match error {
            Error::IndexLocked(_) => {
                (Code::FileBusy, "Try again when it has ended. If no git runs, remove that file.")
            }
            Error::NotUnicode(_) => (Code::UnsupportedEncoding, "Use git itself for this."),
            _ => (Code::GitFailed, "Try again once `git status` works here."),
        };
        code.refuse(message + stop, hint)
    }
}

/// Git, with a `PATH` on which neither it nor its hooks find onepen's own `git`.
pub fn real_git() -> Result<Command> {
    let path = env::var_os("PATH").ok_or(Error::NotInstalled)?;
    let folders = env::split_paths(&path).filter(|folder| !folder.ends_with(GIT_SHIM_FOLDER));
    let path = env::join_paths(folders).map_err(io::Error::other)?;
    let program = which::which_in("git", Some(&path), ".").map_err(|_| Error::NotInstalled)?;
    let mut git = Command::new(program);
    git.env("PATH", path);
    Ok(git)
}

/// Git in one folder.
#[derive(Clone)]
pub struct Git {
    root: PathBuf,
    is_confined: bool,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    /// The user's own git, with their filters, hooks and remotes.
    pub fn for_user(root: &Path) -> Self {
        Self { root: root.to_owned(), is_confined: false, variables: Vec::new() }
    }

    /// Git for the coordinator, which runs outside every sandbox while a command inside one can
    /// edit git's settings. It starts no monitor, hook or fetch, and callers use no subcommand that
    /// runs a filter.
    pub fn confined(root: &Path) -> Self {
        Self { is_confined: true, ..Self::for_user(root) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The same git with one more variable, such as `GIT_INDEX_FILE`.
    pub fn with(&self, name: &'static str, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.variables.push((name, value.into()));
        git
    }

    /// For a run that shares the caller's terminal.
    pub fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut git = real_git()?;
        for name in INHERITED {
            git.env_remove(name);
        }
        if self.is_confined {
            git.args([
                "--literal-pathspecs",
                "-c",
                "core.fsmonitor=",
                "-c",
                "protocol.allow=never",
                "-c",
                "core.hooksPath=/dev/null",
            ]);
            git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env("GIT_FLUSH", "1");
            // The coordinator has no console, and its children must not open one.
            #[cfg(windows)]
            std::os::windows::process::CommandExt::creation_flags(&mut git, 0x0800_0000);
        }
        git.args(arguments).current_dir(&self.root).envs(self.variables.iter().cloned());
        Ok(git)
    }

    /// What git prints for this input.
    pub fn pipe(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(Error::of(arguments, &output)) }
    }

    /// What git prints, without the last line break.
    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        self.ask_with(arguments, &[])
    }

    pub fn ask_with(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        Ok(text(&self.pipe(arguments, input)?))
    }

    /// For subcommands that say "no" by a silent exit status of 1, such as `config --get`.
    pub fn look_up(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments, &[])?;
        match output.status.code() {
            Some(0) => Ok(Some(text(&output.stdout))),
            Some(1) if output.stderr.is_empty() => Ok(None),
            _ => Err(Error::of(arguments, &output)),
        }
    }

    /// The fields that a subcommand prints with `-z`.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let listing = self.pipe(arguments, &[])?;
        Ok(String::from_utf8_lossy(&listing).split_terminator('\0').map(String::from).collect())
    }

    /// The object that a name such as `HEAD` or `refs/heads/main` stands for.
    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        if name.contains(['\n', '\r']) {
            return Ok(None);
        }
        // Unlike `rev-parse`, this says "missing" in words, so no failure can pass for that.
        let question = ["cat-file", "--batch-check=%(objectname)"];
        let answer = self.ask_with(&question, format!("{name}\n").as_bytes())?;
        if answer.ends_with(" missing") {
            Ok(None)
        } else if !answer.is_empty() && answer.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            Ok(Some(answer))
        } else {
            Err(Error::failed(&question, &format!("it answered `{answer}`")))
        }
    }

    /// Whether the second commit is the first, or descends from it.
    pub fn is_ancestor(&self, ancestor: &str, commit: &str) -> Result<bool> {
        Ok(self.look_up(&["merge-base", "--is-ancestor", ancestor, commit])?.is_some())
    }

    /// The files that differ from `HEAD`, untracked ones too. It takes no lock on the index.
    pub fn uncommitted(&self) -> Result<BTreeSet<WorkspacePath>> {
        let status =
            ["status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules"];
        let lines = self.with("GIT_OPTIONAL_LOCKS", "0").list(&status)?;
        // A folder is listed only if it is a work tree of its own.
        let names = lines.iter().filter_map(|line| line.get(3..)).filter(|it| !it.ends_with('/'));
        Ok(names.filter_map(|name| WorkspacePath::parse(name).ok()).collect())
    }

    /// A setting that is true or false.
    pub fn is_on(&self, setting: &str, by_default: bool) -> Result<bool> {
        let default = format!("--default={by_default}");
        Ok(self.ask(&["config", "--type=bool", &default, setting])? == "true")
    }

    fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut git = self.command(arguments)?;
        if input.is_empty() {
            return Ok(git.stdin(Stdio::null()).output()?);
        }
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        std::thread::scope(|scope| {
            // If git stops reading, its exit status says why.
            scope.spawn(move || stdin.write_all(input));
            Ok(child.wait_with_output()?)
        })
    }
}

fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}
