//! The disk on Linux and macOS. Every call is relative to a folder's descriptor and follows no link.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod metadata;

use std::{ffi::OsStr, fs::File, io::Write, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
use rustix::{
    fs::{self, Access, AtFlags, FileType, Mode, OFlags, RenameFlags},
    io::Errno,
};

use super::{found, respell, single_name, snapshot};
use crate::{
    Dir, Disk, Entry, Error, Identity, Kind, Like, Result, Snapshot, Stat, Type, Unflushed, Volume,
};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
/// If a FIFO or a terminal takes a file's place after its type was checked, opening it is harmless.
const READ: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
const CREATE: OFlags =
    OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::EXCL).union(OFlags::CLOEXEC);

pub(super) struct RealDisk {
    pub(super) volume: Volume,
    root: Dir,
    staging: Dir,
    stats: Stats,
}

impl RealDisk {
    pub(super) fn pin(root: &Path, staging: &Path) -> Result<Self> {
        let root = File::from(fs::open(root, FOLDER, Mode::empty())?);
        let staging = File::from(fs::open(staging, FOLDER | OFlags::NOFOLLOW, Mode::empty())?);
        let stats = Stats { trusts_birth: os::keeps_birth_times(&root)? };
        Ok(Self {
            volume: Volume { exchange: true, folds_case: false, folds_unicode: false },
            root: stats.pinned(root)?,
            staging: stats.pinned(staging)?,
            stats,
        })
    }

    fn read_once(&self, entry: Entry, max_bytes: u64) -> Result<Snapshot> {
        let stat = self.stats.at(entry)?.stat;
        let replaced = |errno| match errno {
            Errno::LOOP | Errno::INVAL | Errno::NXIO => snapshot::unstable(),
            other => other.into(),
        };
        match stat.kind {
            Type::File if stat.size <= max_bytes => {
                let file = fs::openat(fd(entry.dir), entry.name, READ, Mode::empty());
                let file = File::from(file.map_err(replaced)?);
                snapshot::take(&file, max_bytes, |file| Ok(self.stats.of(file)?.stat))
            }
            Type::Link => {
                let target = fs::readlinkat(fd(entry.dir), entry.name, []).map_err(replaced)?;
                if self.stats.at(entry)?.stat != stat {
                    return Err(snapshot::unstable());
                }
                Ok(Snapshot { stat, bytes: Some(target.into_bytes()) })
            }
            _ => Ok(Snapshot { stat, bytes: None }),
        }
    }

    /// Looks before it opens, since merely opening a device or a FIFO can have effects.
    fn open_file(&self, entry: Entry) -> Result<File> {
        if self.stats.at(entry)?.stat.kind != Type::File {
            return Err(Error::new(Kind::WrongType, "it is not a regular file"));
        }
        Ok(fs::openat(fd(entry.dir), entry.name, READ, Mode::empty())?.into())
    }
}

impl Disk for RealDisk {
    fn volume(&self) -> Volume {
        self.volume
    }

    fn root(&self) -> Dir {
        self.root.clone()
    }

    fn staging(&self) -> Dir {
        self.staging.clone()
    }

    fn open_dir(&self, entry: Entry) -> Result<Dir> {
        self.stats.pinned(open_folder(entry)?)
    }

    fn list(&self, dir: &Dir) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(fd(dir))? {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.retain(|name| name != "." && name != "..");
        names.sort();
        Ok(names)
    }

    fn stat(&self, entry: Entry) -> Result<Option<Stat>> {
        found(self.stats.at(entry).map(|inode| inode.stat))
    }

    fn read(&self, entry: Entry, max_bytes: u64) -> Result<Option<Snapshot>> {
        found(snapshot::retry(|| self.read_once(entry, max_bytes)))
    }

    fn is_writable(&self, entry: Entry) -> Result<bool> {
        // Root may write anything, but a file without a write bit was protected on purpose.
        if self.stats.at(entry)?.stat.mode & 0o222 == 0 {
            return Ok(false);
        }
        match fs::accessat(fd(entry.dir), entry.name, Access::WRITE_OK, AtFlags::empty()) {
            // A running program cannot be written in place, but it can be replaced.
            Ok(()) | Err(Errno::TXTBSY) => Ok(true),
            Err(Errno::ACCESS | Errno::PERM) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    fn stage(&self, name: &str, bytes: &[u8], like: Like) -> Result<Unflushed> {
        let staging = fd(&self.staging);
        let write = || -> Result<(File, Inode)> {
            let private = Mode::RUSR | Mode::WUSR;
            let mut file = File::from(fs::openat(staging, single_name(name)?, CREATE, private)?);
            file.write_all(bytes)?;
            let inode = self.stats.of(&file)?;
            Ok((file, inode))
        };
        let (file, inode) = match like {
            Like::File { entry, mode } => {
                let model = self.open_file(entry)?;
                let (file, inode) = write()?;
                metadata::copy(&model, &self.stats.of(&model)?, mode, &file, &inode)?;
                (file, inode)
            }
            Like::New { dir, mode, umask } => {
                let (file, inode) = write()?;
                metadata::inherit(fd(dir), &self.stats.of(fd(dir))?, mode, umask, &file, &inode)?;
                (file, inode)
            }
            Like::Link => {
                fs::symlinkat(OsStr::from_bytes(bytes), staging, single_name(name)?)?;
                // A link cannot be opened. Flushing its folder is what makes it durable.
                (staging.try_clone()?, self.stats.at(self.staging.entry(name))?)
            }
        };
        Ok(Unflushed { identity: inode.stat.identity, handle: Box::new(file) })
    }

    fn flush_staged(&self, file: Unflushed) -> Result<()> {
        Ok(os::flush(file.handle.downcast_ref().expect("this disk staged the file"))?)
    }

    fn flush_file(&self, entry: Entry) -> Result<()> {
        match self.open_file(entry) {
            Err(error) if error.kind == Kind::WrongType => self.flush_dir(entry.dir),
            file => Ok(os::flush(&file?)?),
        }
    }

    fn flush_dir(&self, dir: &Dir) -> Result<()> {
        match os::flush(fd(dir)) {
            // Shared folders of some virtual machines and file servers have no such call.
            Err(Errno::INVAL) => Ok(()),
            result => Ok(result?),
        }
    }

    fn exchange(&self, a: Entry, b: Entry) -> Result<()> {
        rename_with(a, b, RenameFlags::EXCHANGE)
    }

    fn rename_new(&self, from: Entry, to: Entry) -> Result<()> {
        match rename_exclusive(from, to) {
            Err(error) if error.kind == Kind::Exists => respell(self, from, to, rename_exclusive),
            result => result,
        }
    }

    fn rename_over(&self, from: Entry, to: Entry) -> Result<()> {
        let (old, new) = (single_name(from.name)?, single_name(to.name)?);
        Ok(fs::renameat(fd(from.dir), old, fd(to.dir), new)?)
    }

    fn link(&self, from: Entry, to: Entry) -> Result<()> {
        link(from, to)
    }

    fn remove_file(&self, entry: Entry) -> Result<()> {
        unlink(entry, AtFlags::empty())
    }

    fn make_dir(&self, entry: Entry, umask: u32) -> Result<()> {
        let parent = fd(entry.dir);
        if os::ignores_umask(parent)? {
            return Ok(fs::mkdirat(parent, single_name(entry.name)?, permissions(0o777))?);
        }
        let wanted = 0o777 & !umask;
        fs::mkdirat(parent, single_name(entry.name)?, permissions(wanted))?;
        // This process's own umask may have taken away more than the client's would.
        let widen = || {
            let mode = self.stats.at(entry)?.stat.mode;
            if mode & wanted == wanted {
                return Ok(());
            }
            metadata::set_mode(&open_folder(entry)?, mode | wanted)
        };
        widen().inspect_err(|_| drop(self.remove_dir(entry)))
    }

    fn remove_dir(&self, entry: Entry) -> Result<()> {
        unlink(entry, AtFlags::REMOVEDIR)
    }
}

/// A [`Stat`] with its owner.
struct Inode {
    stat: Stat,
    user: u32,
    group: u32,
}

/// Asks for metadata, and leaves out birth times that the volume would not keep.
#[derive(Clone, Copy)]
struct Stats {
    trusts_birth: bool,
}

impl Stats {
    fn at(self, entry: Entry) -> Result<Inode> {
        Ok(self.trusted(os::inode_at(fd(entry.dir), single_name(entry.name)?)?))
    }

    fn of(self, file: &File) -> Result<Inode> {
        Ok(self.trusted(os::inode_of(file)?))
    }

    fn pinned(self, folder: File) -> Result<Dir> {
        let Stat { identity, volume, .. } = self.of(&folder)?.stat;
        Ok(Dir { identity, volume, handle: Arc::new(folder) })
    }

    fn trusted(self, mut inode: Inode) -> Inode {
        if !self.trusts_birth {
            inode.stat.identity = Identity { born: 0, ..inode.stat.identity };
        }
        inode
    }
}

fn fd(dir: &Dir) -> &File {
    dir.handle.downcast_ref().expect("this disk pinned the folder")
}

fn open_folder(entry: Entry) -> Result<File> {
    let name = single_name(entry.name)?;
    Ok(fs::openat(fd(entry.dir), name, FOLDER | OFlags::NOFOLLOW, Mode::empty())?.into())
}

fn rename_with(from: Entry, to: Entry, flags: RenameFlags) -> Result<()> {
    let (old, new) = (single_name(from.name)?, single_name(to.name)?);
    fs::renameat_with(fd(from.dir), old, fd(to.dir), new, flags).map_err(|errno| match errno {
        Errno::INVAL | Errno::NOSYS | Errno::NOTSUP => {
            Error::new(Kind::Unsupported, "the volume lacks this kind of atomic rename")
        }
        other => other.into(),
    })
}

/// Where a volume has no rename that refuses a taken name, as on NFS, a hard link refuses it.
fn rename_exclusive(from: Entry, to: Entry) -> Result<()> {
    match rename_with(from, to, RenameFlags::NOREPLACE) {
        Err(error) if error.kind == Kind::Unsupported && from.dir.volume == to.dir.volume => {
            link(from, to)?;
            unlink(from, AtFlags::empty()).map_err(|error| Error::new(Kind::Io, error))
        }
        result => result,
    }
}

fn link(from: Entry, to: Entry) -> Result<()> {
    let (old, new) = (single_name(from.name)?, single_name(to.name)?);
    Ok(fs::linkat(fd(from.dir), old, fd(to.dir), new, AtFlags::empty())?)
}

fn unlink(entry: Entry, flags: AtFlags) -> Result<()> {
    Ok(fs::unlinkat(fd(entry.dir), single_name(entry.name)?, flags)?)
}

fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode((mode & 0o7777) as fs::RawMode)
}

fn type_of(mode: fs::RawMode) -> Type {
    match FileType::from_raw_mode(mode) {
        FileType::RegularFile => Type::File,
        FileType::Directory => Type::Folder,
        FileType::Symlink => Type::Link,
        _ => Type::Special,
    }
}

fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(fraction)
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        let error = std::io::Error::from(errno);
        match errno {
            Errno::LOOP => Self::new(Kind::WrongType, "it is a symbolic link"),
            Errno::ILSEQ => Self::new(Kind::BadName, error),
            Errno::NOTSUP => Self::new(Kind::Unsupported, error),
            _ => error.into(),
        }
    }
}
