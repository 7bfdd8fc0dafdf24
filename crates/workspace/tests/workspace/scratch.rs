use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use onepen_protocol::WorkspacePath;
use onepen_workspace::{LastLink, Located, Workspace};

pub const PATIENCE: Duration = Duration::from_secs(60);
pub const TENANT: &str = env!("CARGO_BIN_EXE_test-tenant");

/// A folder in no workspace, with its own home and `ONEPEN_HOME`.
pub struct Scratch {
    base: PathBuf,
    _dir: tempfile::TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let base = Workspace::discover(dir.path()).unwrap().root().to_owned();
        assert_eq!(base.file_name(), dir.path().file_name(), "the temp folder is in a workspace");
        Self { base, _dir: dir }
    }

    pub fn at(&self, path: &str) -> PathBuf {
        path.split('/').fold(self.base.clone(), |folder, name| folder.join(name))
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), bytes).unwrap();
    }

    pub fn discover(&self, folder: &str) -> Workspace {
        fs::create_dir_all(self.at(folder)).unwrap();
        Workspace::discover(&self.at(folder)).unwrap()
    }

    /// A work tree, made without git.
    pub fn tree(&self, folder: &str) -> Workspace {
        self.write(&format!("{folder}/.git/HEAD"), "ref: refs/heads/main\n");
        self.discover(folder)
    }

    /// A real repository with one commit.
    pub fn repository(&self, folder: &str) -> Workspace {
        self.write(&format!("{folder}/a.txt"), "a\n");
        for args in ["init -b main", "add .", "commit -m first"] {
            self.git(folder, args);
        }
        self.discover(folder)
    }

    pub fn command(&self, program: &str, folder: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.at(folder)).env("ONEPEN_HOME", self.at("state"));
        command.env("HOME", self.at("home")).env("USERPROFILE", self.at("home"));
        command.env_remove("XDG_CONFIG_HOME").env_remove("XDG_STATE_HOME");
        command
    }

    pub fn git(&self, folder: &str, args: &str) -> String {
        let config = "-c user.name=t -c user.email=t@example.com -c protocol.file.allow=always";
        let mut git = self.command("git", folder);
        git.env("GIT_CONFIG_NOSYSTEM", "1").args(config.split(' ')).args(args.split(' '));
        let output = git.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn try_serve(&self, folder: &str) -> Tenant {
        Tenant::start(&mut self.command(TENANT, folder))
    }

    pub fn serve(&self, folder: &str) -> Tenant {
        self.try_serve(folder).serving()
    }

    pub fn serve_with_home(&self, folder: &str, home: &str) -> Tenant {
        Tenant::start(self.command(TENANT, folder).env("ONEPEN_HOME", self.at(home))).serving()
    }

    pub fn copy(&self, from: &str, to: &str) {
        for entry in fs::read_dir(self.at(from)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let (from, to) = (format!("{from}/{name}"), format!("{to}/{name}"));
            if entry.path().is_dir() {
                fs::create_dir_all(self.at(&to)).unwrap();
                self.copy(&from, &to);
            } else {
                self.write(&to, fs::read(entry.path()).unwrap());
            }
        }
    }
}

/// A stand-in coordinator, which is killed when this is dropped.
pub struct Tenant {
    pub child: Child,
    pub said: String,
}

impl Tenant {
    pub fn start(command: &mut Command) -> Self {
        let command = command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut tenant = Self { child: command.spawn().unwrap(), said: String::new() };
        BufReader::new(tenant.child.stdout.take().unwrap()).read_line(&mut tenant.said).unwrap();
        tenant
    }

    pub fn serving(self) -> Self {
        assert_eq!(self.said, "serving\n");
        self
    }

    pub fn leaves(&mut self) {
        until("the coordinator leaves", || self.child.try_wait().unwrap().is_some());
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "timed out until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn assert_answers(workspace: &Workspace) {
    let mut stream = workspace.connect().unwrap().expect("a coordinator listens");
    stream.set_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(b"ping").unwrap();
    let mut echo = [0; 4];
    stream.read_exact(&mut echo).unwrap();
    assert_eq!(&echo, b"ping");
}

pub fn pid_of(workspace: &Workspace) -> Option<u32> {
    workspace.holder().expect("the lock is held").pid
}

pub fn path(text: &str) -> WorkspacePath {
    WorkspacePath::parse(text).unwrap()
}

/// `ROOT: path`, `ROOT`, `outside NAME` or a refusal's code, with each folder's last name alone.
pub fn locate(workspace: &Workspace, spelled: &str, last: LastLink) -> String {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match workspace.locate(workspace.root(), spelled, last) {
        Ok(Located::Inside { workspace, path }) => format!("{}: {path}", name(workspace.root())),
        Ok(Located::Root(workspace)) => name(workspace.root()),
        Ok(Located::Outside(path)) => format!("outside {}", name(&path)),
        Err(refusal) => refusal.code.to_string(),
    }
}
