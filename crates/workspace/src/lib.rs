//! Finds a workspace, its settings, its state and its coordinator, and carries bytes between the
//! two sides. With `disk`, this is the only crate that knows which OS it runs on.
#![allow(unused_variables, dead_code, clippy::todo)]

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use onepen_protocol::{Refusal, WorkspacePath};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workspace {
    root: PathBuf,
}

/// What to do when a path's last name is a symbolic link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastLink {
    Follow,
    /// Name the link itself, and keep the last name's letter case as given.
    Keep,
}

#[derive(Clone, Debug)]
pub enum Located {
    /// In this workspace, or in one nested in it.
    Inside { workspace: Workspace, path: WorkspacePath },
    /// The root of this workspace, or of one nested in it.
    Root(Workspace),
    /// The resolved path, which is in neither.
    Outside(PathBuf),
}

impl Workspace {
    /// The workspace of a client that starts in `folder`. It creates nothing.
    pub fn discover(folder: &Path) -> Result<Self, Refusal> {
        todo!()
    }
    /// The workspace around a resolved path, if there is one already.
    pub fn around(path: &Path) -> Option<Self> {
        todo!()
    }
    pub fn root(&self) -> &Path {
        &self.root
    }
    pub fn git_dir(&self) -> Option<&Path> {
        todo!()
    }
    /// Resolves any spelling of a path, which need not exist, relative to `cwd`.
    pub fn locate(&self, cwd: &Path, spelled: &str, last: LastLink) -> Result<Located, Refusal> {
        todo!()
    }
    /// Reads `.onepen.toml`.
    pub fn settings(&self) -> Result<Settings, Refusal> {
        todo!()
    }
    /// The branch, or the short commit id of a detached `HEAD`. Cheap enough for every call.
    pub fn branch(&self) -> Option<String> {
        todo!()
    }
    /// Where the journal is, if this workspace has one. It creates nothing.
    pub fn state_dir(&self) -> Option<PathBuf> {
        todo!()
    }
    /// The coordinator that holds the lock now, paused or not.
    pub fn holder(&self) -> Option<Holder> {
        todo!()
    }
    /// Connects to the coordinator, which must be this user's. `None` if none listens.
    pub fn connect(&self) -> io::Result<Option<Stream>> {
        todo!()
    }
    /// Starts `EXE serve --background` in the root, detached from this process and its stdio.
    pub fn launch(&self, exe: &Path) -> Result<Launched, Refusal> {
        todo!()
    }
    /// Takes the workspace's lock and its state's, making the state and staging if need be.
    pub fn occupy(&self) -> Result<Tenancy, OccupyError> {
        todo!()
    }
    /// Sentences on a volume that weakens the promises: network, FAT, cloud-synced.
    pub fn volume_warnings(&self) -> Vec<String> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Holder {
    /// Unknown for a moment after the lock is taken, or if the record of it was deleted.
    pub pid: Option<u32>,
}

/// A coordinator that is starting. Its process is reaped whenever it ends.
pub struct Launched;

impl Launched {
    /// Once the process has ended: `Ok` if it found another coordinator or left in order, else
    /// the refusal that it gave to [`report_launch_failure`].
    pub fn ended(&mut self) -> Option<Result<(), Refusal>> {
        todo!()
    }
}

/// In `serve --background`: tells the launcher why this process will exit with status 1.
pub fn report_launch_failure(refusal: &Refusal) {
    todo!()
}

/// This process's umask.
pub fn umask() -> u32 {
    todo!()
}

/// Lifts this process's soft limit on open files as far as it may.
pub fn raise_open_file_limit() {
    todo!()
}

#[derive(Debug)]
pub enum OccupyError {
    Held(Holder),
    Refused(Refusal),
}

/// The locks of the one coordinator. They last until this is dropped or the process dies.
pub struct Tenancy;

impl Tenancy {
    pub fn state_dir(&self) -> &Path {
        todo!()
    }
    pub fn staging_dir(&self) -> &Path {
        todo!()
    }
    /// Opens the owner-only endpoint and records where it is.
    pub fn listen(&self) -> io::Result<Listener> {
        todo!()
    }
    /// Whether the root, staging, the state, `journal.db` in it and the endpoint are still what
    /// they were at [`listen`](Self::listen).
    pub fn is_intact(&self) -> bool {
        todo!()
    }
}

pub struct Listener;

impl Listener {
    /// The next connection of this same user, or `None` after `timeout`.
    pub fn accept(&self, timeout: Duration) -> io::Result<Option<Stream>> {
        todo!()
    }
}

/// A blocking connection. `&Stream` reads and writes too.
pub struct Stream;

impl Stream {
    /// After this long, a read or a write fails with [`io::ErrorKind::TimedOut`], and may be tried again.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        todo!()
    }
}

impl io::Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        todo!()
    }
}
impl io::Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        todo!()
    }
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
impl io::Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}
impl io::Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Settle,
    Deny,
}

/// `.onepen.toml`, checked, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Settings {
    pub merge: bool,
    pub shell: Shell,
    pub claim_ttl: Duration,
    pub auto_renew: bool,
    pub new_file_mode: Option<u32>,
    pub max_file_bytes: u64,
    pub history_days: u64,
    pub history_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        todo!()
    }
}

impl Settings {
    pub fn parse(toml: &str) -> Result<Self, Refusal> {
        todo!()
    }
    pub fn encoding_of(&self, path: &WorkspacePath) -> Option<onepen_text::Encoding> {
        todo!()
    }
    pub fn allows_tool(&self, name: &str) -> bool {
        todo!()
    }
    /// The globs of `allow_tools`, as written.
    pub fn allow_tools(&self) -> &[String] {
        todo!()
    }
}

/// What git's own files say of a path, read again when they change. It never runs git.
pub struct GitRules;

impl GitRules {
    pub fn new(workspace: &Workspace, settings: &Settings) -> Self {
        todo!()
    }
    /// By `.gitignore` files, `info/exclude` and the user's global excludes.
    pub fn is_ignored(&self, path: &WorkspacePath) -> bool {
        todo!()
    }
    /// By the setting `generated`, or else known lockfiles and `linguist-generated`.
    pub fn is_generated(&self, path: &WorkspacePath) -> bool {
        todo!()
    }
}
