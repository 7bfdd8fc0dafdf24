//! Works out what a held call is about to do.

use std::{
    ffi::OsStr,
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    sync::LazyLock,
};

use rustix::{
    fs::{Access, Dev, FileType, Mode, OFlags},
    io::Errno,
};

use crate::{
    filter::{self, At, Shape, WRITING},
    platform,
    process::Process,
};

/// A process that opens this for writing gets a line to its keeper. No such file exists.
pub(crate) const KEEPER_PATH: &str = "/proc/self/onepen-keeper";
/// The flag of a ring that libuv uses for files. Its other ring only waits for events.
const RING_POLLS: u32 = 2;
/// The paths that lead elsewhere for each process, and their places in its folder in `/proc`.
const OWN_PATHS: [(&str, &str); 6] = [
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
    ("/dev/fd", "fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];
/// The most links that the kernel follows in one path.
const LINKS_MAX: usize = 40;
/// The programs that are Node.js. Copilot CLI is one under its own name.
const NODES: [&str; 3] = ["node", "nodejs", "copilot"];

/// The volume of the folder in which the command starts.
pub(crate) static VOLUME: LazyLock<Option<Dev>> =
    LazyLock::new(|| rustix::fs::stat(".").ok().map(|folder| folder.st_dev));

/// A change that is about to be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// Absolute, and without links in its folders.
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The file is opened for writing, and may change until it is closed.
    Open,
    /// The name is removed, or a file is moved to it or from it.
    Move,
    /// The file gets another mode or length, or is made as a link.
    Alter,
    /// A folder is moved to or from this name.
    MoveFolder,
}

pub(crate) enum Call {
    Writes(Vec<Write>),
    Executes(PathBuf),
    /// The process is setting up a sandbox.
    Confines,
    WantsKeeper,
    /// The process may write from now on without being seen.
    Hides,
}

pub(crate) fn read(process: Process, call: &libc::seccomp_data) -> Call {
    let Some(shape) = filter::shape(call) else { return Call::Hides };
    match (Arguments { process, values: call.args }).decode(shape) {
        Ok(call) => call,
        // The process keeps its memory to itself, or the file's name here is not known.
        Err(Errno::PERM | Errno::NAMETOOLONG | Errno::NOSYS) => Call::Hides,
        // The call is about to fail in the same way.
        Err(_) => Call::Writes(Vec::new()),
    }
}

/// The files that a process has open for writing, and that a child would inherit.
pub(crate) fn inherited() -> io::Result<Vec<Write>> {
    let mut writes = Vec::new();
    for entry in fs::read_dir("/proc/self/fd")? {
        let link = entry?.path();
        // The link's own mode tells how the file was opened.
        let is_written = fs::symlink_metadata(&link).is_ok_and(|it| !it.permissions().readonly());
        if is_written && link.is_file() {
            writes.push(Write { path: fs::read_link(link)?, kind: Kind::Open });
        }
    }
    Ok(writes)
}

struct Arguments {
    process: Process,
    values: [u64; 6],
}

impl Arguments {
    fn decode(&self, shape: Shape) -> Result<Call, Errno> {
        let one = |path, kind| Call::Writes(vec![Write { path, kind }]);
        Ok(match shape {
            Shape::Open { at, flags } => self.open(at, self.values[flags] as u32)?,
            Shape::OpenHow(at) => self.open(at, self.word(self.values[2])?)?,
            #[cfg(target_arch = "x86_64")]
            Shape::Create(at) => self.open(at, libc::O_CREAT as u32)?,
            Shape::Remove(at) => match name(&self.path(at)?)? {
                (path, Some(found)) if found != FileType::Directory => one(path, Kind::Move),
                _ => Call::Writes(Vec::new()),
            },
            Shape::Rename { from, to, flags } => {
                self.rename(from, to, flags.map_or(0, |at| self.values[at] as u32))?
            }
            Shape::Link(at) => match name(&self.path(at)?)? {
                (path, None) => one(path, Kind::Alter),
                _ => Call::Writes(Vec::new()),
            },
            Shape::Alter(at) => one(regular_file(&self.path(at)?)?, Kind::Alter),
            Shape::AlterOpenFile => one(regular_file(&self.descriptor(0))?, Kind::Alter),
            Shape::Execute(at) => Call::Executes(self.path(at)?),
            // Node makes a ring in every process, and would otherwise never count as seen.
            Shape::Ring
                if self.word(self.values[1] + 8)? & RING_POLLS == 0
                    && NODES.iter().any(|name| self.process.runs(name)) =>
            {
                Call::Writes(Vec::new())
            }
            Shape::Ring => Call::Hides,
            Shape::Control | Shape::Landlock => Call::Confines,
        })
    }

    fn open(&self, at: At, flags: u32) -> Result<Call, Errno> {
        let has = |flag: i32| flags & flag as u32 != 0;
        if flags & WRITING == 0 || has(libc::O_PATH) {
            return Ok(Call::Writes(Vec::new()));
        }
        let text = self.text(at)?;
        if text == KEEPER_PATH.as_bytes() {
            return Ok(Call::WantsKeeper);
        }
        let path = self.reach(at, &text);
        let path = match regular_file(&path) {
            Ok(_) if has(libc::O_CREAT) && has(libc::O_EXCL) => return Err(Errno::EXIST),
            Ok(file) => {
                // An open that fails is never closed, so the file would seem to stay open.
                rustix::fs::access(&path, Access::WRITE_OK)?;
                file
            }
            Err(Errno::NOENT) if has(libc::O_CREAT) => last_name(&path)?,
            Err(error) => return Err(error),
        };
        Ok(Call::Writes(vec![Write { path, kind: Kind::Open }]))
    }

    fn rename(&self, from: At, to: At, flags: u32) -> Result<Call, Errno> {
        let ((from, source), (to, target)) = (name(&self.path(from)?)?, name(&self.path(to)?)?);
        if target.is_some() && flags & libc::RENAME_NOREPLACE != 0 {
            return Err(Errno::EXIST);
        }
        let is_folder = source.ok_or(Errno::NOENT)? == FileType::Directory;
        let kind = if is_folder { Kind::MoveFolder } else { Kind::Move };
        let moves = if flags & libc::RENAME_EXCHANGE == 0 { 1 } else { 2 };
        let both = [from, to].map(|path| Write { path, kind });
        Ok(Call::Writes(std::iter::repeat_n(both, moves).flatten().collect()))
    }

    fn word(&self, address: u64) -> Result<u32, Errno> {
        let mut bytes = [0; 4];
        platform::read_memory(self.process.id(), address, &mut bytes)?;
        Ok(u32::from_ne_bytes(bytes))
    }

    fn text(&self, At(_, text): At) -> Result<Vec<u8>, Errno> {
        // A piece never crosses into the next page, which may not exist.
        const PIECE: u64 = 256;
        let (mut address, mut bytes) = (self.values[text], Vec::new());
        while bytes.len() < libc::PATH_MAX as usize {
            let piece = &mut [0; PIECE as usize][..(PIECE - address % PIECE) as usize];
            platform::read_memory(self.process.id(), address, piece)?;
            bytes.extend(piece.iter().take_while(|byte| **byte != 0));
            if piece.contains(&0) {
                return Ok(bytes);
            }
            address += piece.len() as u64;
        }
        Err(Errno::INVAL)
    }

    fn path(&self, at: At) -> Result<PathBuf, Errno> {
        Ok(self.reach(at, &self.text(at)?))
    }

    /// A path by which this process comes to what the caller's text names.
    fn reach(&self, At(folder, _): At, text: &[u8]) -> PathBuf {
        let path = Path::new(OsStr::from_bytes(text));
        for (name, own) in OWN_PATHS {
            if let Ok(rest) = path.strip_prefix(name) {
                return PathBuf::from_iter(self.process.file(own).iter().chain(rest));
            }
        }
        match (path.strip_prefix("/"), folder) {
            (Ok(rest), _) => self.process.file("root").join(rest),
            (_, Some(at)) if self.values[at] as i32 != libc::AT_FDCWD => {
                if text.is_empty() {
                    self.descriptor(at)
                } else {
                    self.descriptor(at).join(path)
                }
            }
            _ => self.process.file("cwd").join(path),
        }
    }

    fn descriptor(&self, at: usize) -> PathBuf {
        self.process.file(&format!("fd/{}", self.values[at] as i32))
    }
}

fn find(path: &Path) -> Result<OwnedFd, Errno> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// Fails with `PERM` for a file of the workspace's volume that a sandbox has mounted under another
/// name, since that may be a file of the workspace.
fn location(found: &OwnedFd) -> Result<PathBuf, Errno> {
    let link = || rustix::fs::readlink(format!("/proc/self/fd/{}", found.as_raw_fd()), Vec::new());
    let (path, file) = (link()?, rustix::fs::fstat(found)?);
    let is_there = || {
        rustix::fs::stat(&path).is_ok_and(|it| (it.st_dev, it.st_ino) == (file.st_dev, file.st_ino))
    };
    // A file that was removed or has just moved is not there either.
    if *VOLUME == Some(file.st_dev) && file.st_nlink > 0 && !is_there() && link()? == path {
        return Err(Errno::PERM);
    }
    Ok(OsStr::from_bytes(path.as_bytes()).into())
}

/// Where a path leads, if to a regular file.
fn regular_file(path: &Path) -> Result<PathBuf, Errno> {
    let found = find(path)?;
    if FileType::from_raw_mode(rustix::fs::fstat(&found)?.st_mode) != FileType::RegularFile {
        return Err(Errno::NXIO);
    }
    let now_at = location(&found)?;
    // What was found may have been replaced by now, and the call will go by the name.
    Ok(last_name(path).unwrap_or(now_at))
}

/// The place at the end of a path's links, where there may be no file yet.
fn last_name(path: &Path) -> Result<PathBuf, Errno> {
    let mut next = name(path)?;
    for _ in 0..LINKS_MAX {
        let (link, Some(FileType::Symlink)) = next else { return Ok(next.0) };
        let target = rustix::fs::readlink(&link, Vec::new())?;
        next = name(&link.with_file_name(OsStr::from_bytes(target.as_bytes())))?;
    }
    Err(Errno::LOOP)
}

/// The place of a path's last name, which is not followed, and what is there.
fn name(path: &Path) -> Result<(PathBuf, Option<FileType>), Errno> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let folder = find(folder)?;
    let found = match rustix::fs::statat(&folder, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) => Some(FileType::from_raw_mode(found.st_mode)),
        Err(Errno::NOENT) => None,
        Err(error) => return Err(error),
    };
    Ok((location(&folder)?.join(name), found))
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::symlink, thread};

    use super::*;

    #[test]
    fn a_file_that_is_being_replaced_goes_by_its_name() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().canonicalize().unwrap();
        let [file, next, link] = ["file", "next", "link"].map(|name| folder.join(name));
        fs::write(&file, "").unwrap();
        symlink("file", &link).unwrap();
        thread::scope(|scope| {
            let replacing = scope.spawn(|| {
                for _ in 0..2_000 {
                    fs::write(&next, "").and_then(|()| fs::rename(&next, &file)).unwrap();
                }
            });
            while !replacing.is_finished() {
                assert_eq!(regular_file(&file).as_ref(), Ok(&file));
                assert_eq!(regular_file(&link).as_ref(), Ok(&file));
            }
        });
    }
}
