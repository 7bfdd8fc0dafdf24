use std::{
    fmt, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, ChildStderr, Command, Stdio},
    sync::LazyLock,
};

use onepen_protocol::session::{Role, Who};
use onepen_workspace::Workspace;
use regex_lite::Regex;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Mcp, Rpc};

static VARYING: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    [
        (r"\b[0-9a-f]{12}\b", "[id]"),
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "[time]"),
        (r"\d+\.\d MB", "[size]"),
        (r"pid \d+", "pid [pid]"),
        (r"\d+ s (left|more)", "[n] s $1"),
    ]
    .map(|(pattern, name)| (Regex::new(pattern).unwrap(), name))
});

/// An empty git work tree with a home of its own. Dropping it stops its coordinator.
pub struct Scratch {
    binary: PathBuf,
    root: PathBuf,
    home: PathBuf,
    nested: Vec<PathBuf>,
    has_long_head_start: bool,
    _folder: TempDir,
}

impl Scratch {
    /// `binary` is `env!("CARGO_BIN_EXE_onepen")`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self::at(binary, "")
    }

    /// As [`new`](Self::new), with the work tree and the home in the subfolder `below`.
    pub fn at(binary: impl Into<PathBuf>, below: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("onepen-").tempdir().unwrap();
        let root = make_work_tree(&folder.path().join(below).join("tree"));
        let home = root.with_file_name("home");
        fs::create_dir(&home).unwrap();
        Self {
            binary: binary.into(),
            root,
            home,
            nested: Vec::new(),
            has_long_head_start: false,
            _folder: folder,
        }
    }

    /// Has an untraced command count as a short one on the slowest machine. Commands of two
    /// sessions then cannot overlap.
    pub fn with_long_head_start(mut self) -> Self {
        self.has_long_head_start = true;
        self
    }

    /// Makes another work tree at `path` inside this one.
    pub fn nest(&mut self, path: &str) {
        self.nested.push(make_work_tree(&self.root.join(path)));
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The user's home. State lives in its subfolder `state`.
    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::discover(&self.root).unwrap()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// Writes as an outside program does, making folders as needed.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    #[track_caller]
    pub fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// Any program, in the work tree, cut off from the user's own settings and sessions.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in std::env::vars_os() {
            if [
                "ONEPEN_", "GIT_", "XDG_", "CLICOLOR", "DSH_", "CLAUDE", "CODEX", "GEMINI",
                "OPENCODE",
            ]
            .iter()
            .any(|ours| name.to_string_lossy().starts_with(ours))
            {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&self.root)
            .envs([("HOME", &self.home), ("USERPROFILE", &self.home)])
            .env("ONEPEN_HOME", self.home.join("state"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(self.has_long_head_start.then_some(("ONEPEN_TEST_LONG_HEAD_START", "1")))
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs git, which must succeed, and returns its stdout.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.program("git").args(args)).ok()
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"]).ok()).unwrap()
    }

    /// `onepen log --json` with `args`, newest first.
    pub fn log(&self, args: &[&str]) -> Vec<Value> {
        let lines = self.run(&[&["log", "--json"], args].concat()).ok();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// An initialized `onepen mcp --name NAME`.
    pub fn mcp(&self, name: &str) -> Mcp {
        Mcp::start(self.command(&["mcp", "--name", name]))
    }

    /// A coordinator that is the test's own child, and so can be killed or paused.
    pub fn serve(&self) -> Served {
        Served::start(self.command(&["serve"]))
    }

    /// A raw connection, as a new incarnation of the session `id`, to a coordinator that runs.
    pub fn rpc(&self, id: &str) -> Rpc {
        let who = Who { id: Some(id.into()), name: Some(id.into()), ..Who::default() };
        Rpc::greet(&self.workspace(), Role::Session { who, resume: None, watching: Vec::new() })
    }

    /// Fixes what differs from run to run: this folder, ids, pids, sizes, times and seconds left.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (path, name) in [(&self.root, "[root]"), (&self.home, "[home]")] {
            text = text.replace(&*path.to_string_lossy(), name);
        }
        for (pattern, name) in &*VARYING {
            text = pattern.replace_all(&text, *name).into_owned();
        }
        text
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        for root in self.nested.iter().chain([&self.root]) {
            if Workspace::discover(root).is_ok_and(|workspace| workspace.holder().is_some()) {
                let _ = self.command(&["stop"]).current_dir(root).output();
            }
        }
    }
}

/// Lays out what `git init` would, without the cost of a process. Returns the resolved root.
fn make_work_tree(root: &Path) -> PathBuf {
    for folder in ["objects", "refs/heads", "info"] {
        fs::create_dir_all(root.join(".git").join(folder)).unwrap();
    }
    fs::write(root.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
    let config = "[core]\nrepositoryformatversion = 0\nautocrlf = false\n\
                  [user]\nname = test\nemail = test@example.invalid\n";
    fs::write(root.join(".git/config"), config).unwrap();
    Workspace::discover(root).unwrap().root().to_owned()
}

/// A command that has ended. It displays as a snapshot of all three of its results.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The stdout of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self}");
        self.stdout
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "--- stderr\n{}", self.stderr)?;
        }
        match self.code {
            Some(0) => Ok(()),
            Some(code) => writeln!(f, "--- exit status {code}"),
            None => writeln!(f, "--- killed"),
        }
    }
}

/// `onepen serve`, listening. Dropping it kills it.
pub struct Served {
    pub child: Child,
    _stderr: BufReader<ChildStderr>,
}

impl Served {
    pub fn start(mut command: Command) -> Self {
        // Paused in an orphaned group, as under `setsid`, it would be sent a SIGHUP.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let mut line = String::new();
        stderr.read_line(&mut line).unwrap();
        let served = Self { child, _stderr: stderr };
        assert!(line.starts_with("Serving "), "{line}");
        served
    }

    pub fn pause(&self) {
        crate::platform::set_paused(&self.child, true);
    }

    pub fn resume(&self) {
        crate::platform::set_paused(&self.child, false);
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
