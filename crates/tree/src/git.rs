//! Asks git what it has committed.
//!
//! The coordinator runs outside every sandbox, and a command can edit git's settings. So nothing
//! here lets git run a filter, a monitor or a fetch, and contents come as they are stored.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use onepen_protocol::WorkspacePath;

use crate::Stamp;

/// What git leaves in its folder while an operation waits for a person.
const STOPPED: [&str; 5] =
    ["MERGE_HEAD", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

pub struct Git {
    root: PathBuf,
    dir: PathBuf,
    common_dir: PathBuf,
    /// `HEAD`'s commit, and the state of the files from which it follows.
    head: Option<(Evidence, Option<String>)>,
    /// The last `COMMIT:FOLDER` that was listed, and which of its files are executable.
    listed: (String, HashMap<String, bool>),
}

type Evidence = ([Option<String>; 3], Option<Stamp>);

/// A path in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Committed {
    Absent,
    /// A file's stored bytes, or a link's target.
    Bytes(Vec<u8>),
    /// It is too large, or git cannot say.
    Unknown,
}

impl Committed {
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

impl Git {
    pub fn new(root: &Path, dir: &Path) -> Self {
        let shared = fs::read_to_string(dir.join("commondir"));
        let common_dir =
            shared.map_or_else(|_| dir.to_owned(), |shared| dir.join(shared.trim_end()));
        Self {
            root: root.to_owned(),
            dir: dir.to_owned(),
            common_dir,
            head: None,
            listed: Default::default(),
        }
    }

    /// The folder that all of a repository's work trees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// `HEAD`'s commit, if there is one. Git runs only when that may have changed.
    pub fn head(&mut self) -> Option<String> {
        let read = |path: PathBuf| fs::read_to_string(path).ok();
        let head = read(self.dir.join("HEAD"));
        let branch = head.as_ref().and_then(|head| head.strip_prefix("ref: "));
        let tip = branch.and_then(|branch| read(self.common_dir.join(branch.trim_end())));
        let tables = [&self.dir, &self.common_dir]
            .map(|dir| read(dir.join("reftable/tables.list")).unwrap_or_default());
        let evidence =
            ([head, tip, Some(tables.concat())], Stamp::at(&self.common_dir.join("packed-refs")));
        if self.head.as_ref().is_none_or(|(seen, _)| *seen != evidence) {
            let commit = self.output(&["rev-parse", "--quiet", "--verify", "HEAD"]);
            self.head = Some((evidence, commit.map(|commit| commit.trim_end().to_owned())));
        }
        self.head.as_ref()?.1.clone()
    }

    /// The last `limit` commits that `HEAD` has named, newest first, each with the second from
    /// which it did. Without a reflog, its ancestors stand in.
    pub fn former_heads(&self, limit: usize) -> Vec<(String, i64)> {
        let list = |walk, format| -> Vec<_> {
            let limit = format!("-{limit}");
            let log = ["log", "--no-show-signature", "--date=unix", walk, format, &limit];
            let entry = |line: &str| {
                let (commit, time) = line.split_once(' ')?;
                let time = time.trim_matches(|sign: char| !sign.is_ascii_digit());
                Some((commit.to_owned(), time.parse().ok()?))
            };
            let listing = self.output(&[&log[..], &["HEAD", "--"]].concat());
            listing.unwrap_or_default().lines().filter_map(entry).collect()
        };
        Some(list("--walk-reflogs", "--format=%H %gd"))
            .filter(|heads| !heads.is_empty())
            .unwrap_or_else(|| list("--first-parent", "--format=%H %ct"))
    }

    /// Whether a merge, a rebase, a cherry-pick or a revert has stopped halfway.
    pub fn is_stopped(&self) -> bool {
        STOPPED.iter().any(|name| self.dir.join(name).exists())
    }

    /// The paths on which git reports a conflict.
    pub fn unmerged(&self) -> Vec<WorkspacePath> {
        let mut paths = self.paths(&["ls-files", "-z", "--unmerged"], |entry| {
            entry.split_once('\t').map(|(_, path)| path)
        });
        paths.dedup();
        paths
    }

    /// The files that git tracks although a rule would ignore them.
    pub fn tracked_despite_rules(&self) -> Vec<WorkspacePath> {
        self.paths(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"], |path| {
            Some(path)
        })
    }

    /// Whether a commit has a file as executable. `None` if it lacks the file.
    pub fn is_executable(&mut self, commit: &str, path: &WorkspacePath) -> Option<bool> {
        // A `chmod -R` asks this of every file, in order.
        let folder = format!("{commit}:{}", crate::parent(path.as_str()));
        if self.listed.0 != folder {
            let listing = self.output(&["ls-tree", "-z", &folder]).unwrap_or_default();
            let entries = listing.split('\0').filter_map(|entry| entry.split_once('\t'));
            let files = entries.map(|(facts, name)| (name.into(), facts.starts_with("100755")));
            self.listed = (folder, files.collect());
        }
        self.listed.1.get(path.file_name()).copied()
    }

    /// The repository's other work trees that lie inside this one, in an ignored folder or not.
    pub fn inner_work_trees(&self) -> Vec<WorkspacePath> {
        let inside = |entry: fs::DirEntry| {
            let link = fs::read_to_string(entry.path().join("gitdir")).ok()?;
            let root = entry.path().join(link.trim_end()).parent()?.canonicalize().ok()?;
            let names = root.strip_prefix(self.root.canonicalize().ok()?).ok()?.iter();
            let names = names.map(|name| name.to_str()).collect::<Option<Vec<_>>>()?;
            WorkspacePath::parse(&names.join("/")).ok()
        };
        let entries = fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten();
        entries.flatten().filter_map(inside).collect()
    }

    /// Whether git stores a file in another form than it checks it out in, line endings aside.
    pub fn is_filtered(&self, path: &WorkspacePath) -> bool {
        let answer = self.output(&[
            "check-attr",
            "-z",
            "filter",
            "working-tree-encoding",
            "--",
            path.as_str(),
        ]);
        answer.is_some_and(|answer| {
            answer
                .split('\0')
                .skip(2)
                .step_by(3)
                .any(|value| !matches!(value, "unspecified" | "unset"))
        })
    }

    /// A reader of committed files of up to `max_bytes`. Git starts at its first use.
    pub fn objects(&self, max_bytes: u64) -> Objects {
        let mut command = self.command(&["cat-file", "--batch"]);
        command.stdin(Stdio::piped());
        Objects { command, running: None, max_bytes }
    }

    fn paths(&self, arguments: &[&str], path: fn(&str) -> Option<&str>) -> Vec<WorkspacePath> {
        let listing = self.output(arguments).unwrap_or_default();
        listing.split('\0').filter_map(|entry| WorkspacePath::parse(path(entry)?).ok()).collect()
    }

    fn output(&self, arguments: &[&str]) -> Option<String> {
        let output =
            self.command(arguments).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.args(["--literal-pathspecs", "-c", "core.fsmonitor=", "-c", "protocol.allow=never"])
            .args(arguments);
        // A coordinator that a git hook started has inherited these.
        for inherited in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_COMMON_DIR",
            "GIT_OBJECT_DIRECTORY",
            "ONEPEN_COMMAND",
        ] {
            git.env_remove(inherited);
        }
        git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").current_dir(&self.root);
        crate::platform::without_window(&mut git)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        git
    }
}

pub struct Objects {
    command: Command,
    running: Option<(Child, BufReader<ChildStdout>)>,
    max_bytes: u64,
}

impl Objects {
    pub fn get(&mut self, commit: &str, path: &WorkspacePath) -> Committed {
        // The request is one line.
        if path.as_str().contains(['\n', '\r']) {
            return Committed::Unknown;
        }
        self.ask(&format!("{commit}:{}\n", path.as_str())).unwrap_or_else(|_| {
            self.stop();
            Committed::Unknown
        })
    }

    fn ask(&mut self, request: &str) -> io::Result<Committed> {
        let broken = || io::Error::from(io::ErrorKind::InvalidData);
        if self.running.is_none() {
            let mut child = self.command.spawn()?;
            self.running = child.stdout.take().map(|answers| (child, BufReader::new(answers)));
        }
        let (child, answers) = self.running.as_mut().ok_or_else(broken)?;
        child.stdin.as_mut().ok_or_else(broken)?.write_all(request.as_bytes())?;
        let mut header = String::new();
        answers.read_line(&mut header)?;
        if header.ends_with(" missing\n") {
            return Ok(Committed::Absent);
        }
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
        let size: u64 = size.filter(|size| *size <= self.max_bytes).ok_or_else(broken)?;
        let mut bytes = vec![0; size as usize + 1];
        answers.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(if header.contains(" blob ") { Committed::Bytes(bytes) } else { Committed::Absent })
    }

    fn stop(&mut self) {
        if let Some((mut child, answers)) = self.running.take() {
            // With both of its pipes closed, git ends.
            drop(answers);
            let _ = child.wait();
        }
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.stop();
    }
}
