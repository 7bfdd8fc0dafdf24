//! A checkout in the demo's temporary folder, and the processes that run in it.

use std::{
    env, fs,
    io::{BufRead, BufReader, Lines},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use onepen_workspace::Workspace;

use super::edits::{FILES, NOTES};

pub const SCRATCH_PREFIX: &str = "onepen-demo-";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Way {
    Plain,
    Onepen,
}

impl Way {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Onepen => "onepen",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Plain => "without onepen",
            Self::Onepen => "through onepen",
        }
    }
}

/// Dropping it stops its coordinator.
pub struct Checkout {
    pub way: Way,
    root: PathBuf,
    binary: PathBuf,
}

impl Checkout {
    pub fn new(scratch: &Path, act: &str, way: Way, has_git: bool) -> Result<Self> {
        let root = scratch.join(format!("{act}-{}", way.name()));
        // A work tree of its own, even with no git, and if the temporary folder lies in another.
        fs::create_dir_all(root.join(".git"))?;
        fs::write(root.join(".git/HEAD"), "ref: refs/heads/main\n")?;
        let checkout = Self { way, root, binary: env::current_exe()? };
        for (file, text) in FILES.into_iter().chain([(NOTES, "# Notes\n")]) {
            checkout.save(file, text)?;
        }
        if has_git {
            for words in [
                "init -q",
                "config user.name demo",
                "config user.email demo@example.invalid",
                "add .",
                "commit -qm Start",
            ] {
                output(&mut checkout.git(words))?;
            }
        }
        Ok(checkout)
    }

    pub fn read(&self, file: &str) -> Result<String> {
        Ok(fs::read_to_string(self.root.join(file))?)
    }

    /// Writes as an editor does, past onepen.
    pub fn save(&self, file: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.root.join(file), text)?)
    }

    pub fn git(&self, words: &str) -> Command {
        self.command(Path::new("git"), words)
    }

    pub fn onepen(&self, words: &str) -> Command {
        self.command(&self.binary, words)
    }

    /// The process that makes one agent's edits.
    pub fn agent(&self, number: usize) -> Command {
        self.onepen(&format!("demo --agent {number} --way {}", self.way.name()))
    }

    fn command(&self, program: &Path, words: &str) -> Command {
        let mut command = Command::new(program);
        // The user's repository, hooks, signing keys and sessions have no part in this.
        for (name, _) in env::vars_os() {
            if ["GIT_", "ONEPEN_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
                command.env_remove(name);
            }
        }
        command
            .args(words.split(' '))
            .current_dir(&self.root)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", self.root.with_file_name("no-settings"))
            .env("ONEPEN_HOME", self.root.with_file_name("state"))
            .stdin(Stdio::null());
        command
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        if let Err(refusal) = Workspace::discover(&self.root).and_then(|it| crate::stop::stop(&it))
        {
            crate::output::report(&refusal.into());
        }
    }
}

/// The stdout of a command that must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let words = Vec::from_iter(command.get_args().map(|word| word.to_string_lossy())).join(" ");
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "The demo's `{words}` failed: {said}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A process that prints a line when it is ready, and acts when its input ends.
pub struct Waiting {
    pub child: Child,
    pub printed: Lines<BufReader<ChildStdout>>,
}

impl Waiting {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let stdout = child.stdout.take().context("A process of the demo has no output.")?;
        let mut printed = BufReader::new(stdout).lines();
        printed.next().context("A process of the demo did not start.")??;
        Ok(Self { child, printed })
    }

    pub fn release(&mut self) {
        self.child.stdin = None;
    }
}
