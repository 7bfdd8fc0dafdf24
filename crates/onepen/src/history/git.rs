//! The person's own git, with their settings, filters and hooks.

use std::{
    fs::{File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, bail};
use onepen_protocol::{Code, printable};
use onepen_workspace::Workspace;

use crate::{exec::courtesy::real_git, output};

/// Git in one work tree.
#[derive(Clone)]
pub(super) struct Git {
    pub root: PathBuf,
    /// An index other than the work tree's own.
    pub index: Option<PathBuf>,
}

/// A file in an index or a tree.
#[derive(Clone, PartialEq)]
pub(super) struct Entry {
    pub mode: String,
    pub object: String,
}

impl Git {
    /// Also returns the work tree's git folder.
    pub(super) fn of(workspace: &Workspace) -> anyhow::Result<(Self, &Path)> {
        let folder = workspace.git_dir().ok_or_else(|| {
            let message = format!("{} is no git work tree.", output::path(workspace.root()));
            Code::InvalidArgument.refuse(message, "Run `git init` there first.")
        })?;
        Ok((Self { root: workspace.root().to_owned(), index: None }, folder))
    }

    pub(super) fn command(&self, arguments: &[&str]) -> anyhow::Result<Command> {
        let mut git = real_git().context("git is not installed, or not on the PATH")?;
        // A git hook that runs onepen has set these for itself.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            git.env_remove(inherited);
        }
        git.args(arguments).current_dir(&self.root);
        git.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        Ok(git)
    }

    /// What git prints for this input.
    pub(super) fn pipe(&self, arguments: &[&str], input: &[u8]) -> anyhow::Result<Vec<u8>> {
        let mut git = self.command(arguments)?;
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = git.spawn().context("git cannot be started")?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let output = std::thread::scope(|scope| {
            // If git stops reading, its exit status says why.
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output()
        })?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let complaint: Vec<_> = complaint.lines().map(printable).collect();
            bail!("`git {}` failed: {}", printable(&arguments.join(" ")), complaint.join("\n"));
        }
        Ok(output.stdout)
    }

    /// What git prints, without the last line break.
    pub(super) fn ask(&self, arguments: &[&str]) -> anyhow::Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(arguments, &[])?).trim_end_matches('\n').to_owned())
    }

    pub(super) fn head(&self) -> Option<String> {
        self.ask(&["rev-parse", "--quiet", "--verify", "HEAD"]).ok()
    }

    /// Whether a setting that is on by default is.
    pub(super) fn is_on(&self, setting: &str) -> anyhow::Result<bool> {
        Ok(self.ask(&["config", "--type=bool", "--default=true", setting])? == "true")
    }

    /// Stores bytes, and returns their object's name.
    pub(super) fn store(&self, options: &[&str], bytes: &[u8]) -> anyhow::Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(options, bytes)?).trim_end().to_owned())
    }

    /// The index's entries by path, each with whether it is free of conflict.
    pub(super) fn entries(&self) -> anyhow::Result<Vec<(String, Entry, bool)>> {
        let listing = self.ask(&["ls-files", "--stage", "-z"])?;
        let entry = |line: &str| {
            let (fields, path) = line.split_once('\t')?;
            let [mode, object, stage] = fields.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((path.into(), Entry { mode: mode.into(), object: object.into() }, stage == "0"))
        };
        Ok(listing.split('\0').filter_map(entry).collect())
    }

    /// Sets entries of the index. One with the mode 0 removes its path.
    pub(super) fn update_index(&self, entries: &[(String, Entry)]) -> anyhow::Result<()> {
        let line = |(path, Entry { mode, object }): &_| format!("{mode} {object}\t{path}\0");
        let lines: String = entries.iter().map(line).collect();
        self.pipe(&["update-index", "-z", "--index-info"], lines.as_bytes()).map(drop)
    }
}

/// Takes the lock on a file, which ends with the process, and says so if that means waiting.
pub(super) fn lock(path: &Path, waits_for: &str) -> anyhow::Result<File> {
    let cannot = || format!("{} cannot be locked", output::path(path));
    let file =
        File::options().create(true).append(true).read(true).open(path).with_context(cannot)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            anstream::eprintln!("Waiting for {waits_for} to end.");
            file.lock().with_context(cannot)?;
        }
        Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
    }
    Ok(file)
}
