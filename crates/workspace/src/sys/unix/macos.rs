//! What macOS does in its own way.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        macos::fs::MetadataExt,
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
};

use onepen_disk::Identity;
use rustix::{
    fs::statfs,
    io::{FdFlags, fcntl_setfd},
    net::{AddressFamily, SocketType, socket, sockopt::set_socket_nosigpipe},
};

use crate::{locate::differ_by_case_at_most, sys::FileId, volume::Weakness};

/// `OPEN_MAX`, above which `setrlimit` may refuse although the hard limit is infinite.
pub const OPEN_FILES_MAX: u64 = 10_240;

/// APFS does not reuse ids, and setting an old modification time moves the birth time, so the
/// id stands alone.
pub fn identify(path: &Path) -> io::Result<FileId> {
    let found = fs::metadata(path)?;
    let identity = Identity { id: [found.st_ino(), 0], born: 0 };
    Ok(FileId { identity, volume: found.st_dev(), mount: 0 })
}

/// `realpath` gives each name in its stored case and Unicode form.
pub fn stored_folder(path: PathBuf) -> PathBuf {
    fs::canonicalize(&path).unwrap_or(path)
}

/// A link, or a file that is swapped into staging meanwhile, resolves to another name altogether.
pub fn stored_name(path: &Path) -> Option<OsString> {
    let stored = fs::canonicalize(path).ok()?.file_name()?.to_owned();
    differ_by_case_at_most(&stored, path.file_name()?).then_some(stored)
}

pub fn state_home() -> Option<PathBuf> {
    Some(env::home_dir()?.join("Library/Application Support"))
}

pub fn weakness_of(path: &Path) -> Option<Weakness> {
    let volume = statfs(path).ok()?;
    let name = volume.f_fstypename.map(|letter| letter as u8);
    if volume.f_flags & libc::MNT_LOCAL as u32 == 0 {
        return Some(Weakness::Network);
    }
    (name.starts_with(b"msdos\0") || name.starts_with(b"exfat\0")).then_some(Weakness::Fat)
}

pub fn new_socket() -> io::Result<OwnedFd> {
    let socket = socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    set_socket_nosigpipe(&socket, true)?;
    Ok(socket)
}

pub fn peer_user(socket: &UnixStream) -> io::Result<u32> {
    let (mut user, mut group) = (u32::MAX, u32::MAX);
    // SAFETY: both pointers are to integers that outlive the call.
    match unsafe { libc::getpeereid(socket.as_raw_fd(), &mut user, &mut group) } {
        0 => Ok(user),
        _ => Err(io::Error::last_os_error()),
    }
}
