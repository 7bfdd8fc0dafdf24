//! Locks on folders themselves, which no deletion of a file defeats.

use std::{
    fs::{File, TryLockError},
    io,
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    path::{Path, PathBuf},
};

pub fn workspace_lock(root: &Path, _private: &Path) -> PathBuf {
    root.to_owned()
}

pub fn state_lock(state: &Path) -> PathBuf {
    state.to_owned()
}

/// An `flock`, exclusive or shared.
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked has yet to exec.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// `None` if somebody holds the lock, or is looking at it.
pub fn try_lock(path: &Path) -> io::Result<Option<Lock>> {
    let file = open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Lock(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub fn is_locked(path: &Path) -> bool {
    open(path)
        .map(Lock)
        .is_ok_and(|look| matches!(look.0.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Says that a folder has a served workspace below it. This is a record lock for reading, which
/// any number can hold, and which can be tested without being taken.
pub struct Mark(File);

impl Drop for Mark {
    fn drop(&mut self) {
        let _ = record_lock(&self.0, libc::F_OFD_SETLK, libc::F_UNLCK as _);
    }
}

pub fn mark(folder: &Path) -> io::Result<Mark> {
    let file = open(folder)?;
    record_lock(&file, libc::F_OFD_SETLK, libc::F_RDLCK as _)?;
    Ok(Mark(file))
}

pub fn is_marked(folder: &Path) -> bool {
    // macOS reports an `flock` here too, as a lock of length 0.
    open(folder)
        .and_then(|file| record_lock(&file, libc::F_OFD_GETLK, libc::F_WRLCK as _))
        .is_ok_and(|found| found.l_type == libc::F_RDLCK as libc::c_short && found.l_len == 1)
}

fn record_lock(file: &File, command: libc::c_int, kind: libc::c_short) -> io::Result<libc::flock> {
    let mut lock = libc::flock { l_type: kind, l_whence: 0, l_start: 0, l_len: 1, l_pid: 0 };
    // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}
