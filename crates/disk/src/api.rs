//! The [`Disk`] trait and its values.

use std::{any::Any, fmt, io, sync::Arc};

use onepen_protocol::WorkspacePath;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed step. A failed call that names two entries has changed neither, unless the kind is
/// [`Kind::Io`], where only the evidence can tell.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub kind: Kind,
    /// The system's words, as a clause.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    NotFound,
    /// The name is taken, or the folder is not empty.
    Exists,
    /// A link or a file where a folder was wanted, or the reverse.
    WrongType,
    /// A name that this volume cannot hold, or that is an alias: too long, reserved, a stream.
    BadName,
    Denied,
    /// Another program keeps the file open without sharing, and waiting did not help.
    Busy,
    /// The volume lacks the call, or the two names are on different volumes.
    Unsupported,
    /// The file kept changing while it was read.
    Unstable,
    /// Full, over quota or read-only.
    NoRoom,
    Io,
}

impl Error {
    pub fn new(kind: Kind, cause: impl fmt::Display) -> Self {
        Self { kind, cause: cause.to_string() }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Os;
        let kind = match error.kind() {
            Os::NotFound => Kind::NotFound,
            Os::AlreadyExists | Os::DirectoryNotEmpty => Kind::Exists,
            Os::NotADirectory | Os::IsADirectory => Kind::WrongType,
            Os::InvalidFilename => Kind::BadName,
            Os::PermissionDenied => Kind::Denied,
            Os::ResourceBusy | Os::ExecutableFileBusy => Kind::Busy,
            Os::Unsupported | Os::CrossesDevices => Kind::Unsupported,
            Os::StorageFull | Os::QuotaExceeded | Os::ReadOnlyFilesystem => Kind::NoRoom,
            // A sharing or a lock violation.
            _ if cfg!(windows) && matches!(error.raw_os_error(), Some(32 | 33)) => Kind::Busy,
            _ => Kind::Io,
        };
        Self::new(kind, error)
    }
}

/// Which file this is on its volume. It survives a rename and a reboot, but ids are reused, so it
/// is evidence only together with the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The low and high halves of the file id.
    pub id: [u64; 2],
    /// Birth time in nanoseconds, where the volume has one that no rename changes; else 0.
    pub born: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    File,
    Folder,
    /// A symbolic link or a junction.
    Link,
    /// A device, socket or FIFO.
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub identity: Identity,
    /// Comparable only within one run, since device numbers change at reboot.
    pub volume: u64,
    pub kind: Type,
    pub size: u64,
    pub links: u64,
    /// Permission bits. Where there are none: `0o644`, or `0o444` for a read-only file.
    pub mode: u32,
    /// Nanoseconds since the Unix epoch.
    pub modified: i64,
    /// As `modified`, for the last change of data or metadata.
    pub changed: i64,
}

/// An entry and its bytes, which belonged together at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub stat: Stat,
    /// A file's contents or a link's target. `None` for other types, and past the size limit.
    pub bytes: Option<Vec<u8>>,
}

/// A pinned folder. Steps on it reach that folder even if its path has since been swapped.
#[derive(Clone)]
pub struct Dir {
    pub identity: Identity,
    pub volume: u64,
    /// Belongs to the [`Disk`] that made it.
    pub handle: Arc<dyn Any + Send + Sync>,
}

/// One name in a pinned folder.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub dir: &'a Dir,
    pub name: &'a str,
}

impl Dir {
    pub fn entry<'a>(&'a self, name: &'a str) -> Entry<'a> {
        Entry { dir: self, name }
    }
}

/// Where a staged file's metadata comes from.
#[derive(Clone, Copy)]
pub enum Like<'a> {
    /// This file's mode, and its owner, ACL, attributes and streams where the OS permits. A
    /// `mode` overrides the file's.
    File { entry: Entry<'a>, mode: Option<u32> },
    /// What a new file in `dir` would get: its group and default ACL, else `mode` less `umask`.
    New { dir: &'a Dir, mode: u32, umask: u32 },
    /// A symbolic link, whose target is the bytes.
    Link,
}

/// A written file that is not yet flushed. Flushing consumes it, since a second flush can report
/// success for data that the first one lost.
pub struct Unflushed {
    pub identity: Identity,
    /// Belongs to the [`Disk`] that made it.
    pub handle: Box<dyn Any + Send>,
}

/// What the workspace's volume can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume {
    pub exchange: bool,
    pub folds_case: bool,
    pub folds_unicode: bool,
}

impl Volume {
    /// The one key of all the spellings of `path` on this volume.
    pub fn key(&self, path: &WorkspacePath) -> String {
        let path = path.as_str();
        let key = if self.folds_unicode { path.nfc().collect() } else { path.to_owned() };
        if self.folds_case { key.chars().flat_map(char::to_lowercase).collect() } else { key }
    }
}

/// A workspace's volume, one fallible step at a time. No step flushes unless its name says so.
pub trait Disk: Send + Sync {
    fn volume(&self) -> Volume;
    fn root(&self) -> Dir;
    /// A private folder on the root's volume.
    fn staging(&self) -> Dir;

    /// Pins a folder. A link to one is [`Kind::WrongType`].
    fn open_dir(&self, entry: Entry) -> Result<Dir>;
    /// The names in a folder, sorted.
    fn list(&self, dir: &Dir) -> Result<Vec<String>>;
    /// `None` if nothing has the name.
    fn stat(&self, entry: Entry) -> Result<Option<Stat>>;
    /// `None` if nothing has the name. It never blocks on a FIFO, and never reads a file that is
    /// larger than `max_bytes`.
    fn read(&self, entry: Entry, max_bytes: u64) -> Result<Option<Snapshot>>;
    /// Whether this user may write the file.
    fn is_writable(&self, entry: Entry) -> Result<bool>;

    /// Makes and writes a new file in staging. A failure may leave a part of it behind.
    fn stage(&self, name: &str, bytes: &[u8], like: Like) -> Result<Unflushed>;
    fn flush_staged(&self, file: Unflushed) -> Result<()>;
    fn flush_file(&self, entry: Entry) -> Result<()>;
    fn flush_dir(&self, dir: &Dir) -> Result<()>;

    /// Swaps two existing entries atomically. Only where [`Volume::exchange`] holds.
    fn exchange(&self, a: Entry, b: Entry) -> Result<()>;
    /// Renames, unless the new name is taken by another file. A change of case alone works.
    fn rename_new(&self, from: Entry, to: Entry) -> Result<()>;
    /// Renames over an existing file, whose name is never missing meanwhile.
    fn rename_over(&self, from: Entry, to: Entry) -> Result<()>;
    /// Gives a file a second name, which must be free.
    fn link(&self, from: Entry, to: Entry) -> Result<()>;
    fn remove_file(&self, entry: Entry) -> Result<()>;
    /// Makes a folder as `mkdir` would under `umask`.
    fn make_dir(&self, entry: Entry, umask: u32) -> Result<()>;
    /// Removes a folder, if it is empty.
    fn remove_dir(&self, entry: Entry) -> Result<()>;
}
