//! Locks that are files held open. One that shares neither writing nor deletion cannot be removed
//! or renamed, and nor can the folders above it.

use std::{
    fs::File,
    io,
    os::windows::{fs::OpenOptionsExt, io::OwnedHandle},
    path::{Path, PathBuf},
    ptr,
};

use windows_sys::Win32::{
    Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION},
    Storage::FileSystem::{
        FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_DELETE, FILE_SHARE_READ, SYNCHRONIZE,
    },
    System::Threading::{CreateEventW, OpenEventW},
};

use super::{code, identify, own, wide};

const LOCK: &str = "lock";

pub fn workspace_lock(_root: &Path, private: &Path) -> PathBuf {
    private.join(LOCK)
}

pub fn state_lock(state: &Path) -> PathBuf {
    state.join(LOCK)
}

pub struct Lock {
    _file: File,
}

/// `None` if somebody holds the lock, or is looking at it.
pub fn try_lock(path: &Path) -> io::Result<Option<Lock>> {
    let mut options = File::options();
    options.write(true).create(true).truncate(false).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT);
    match options.share_mode(FILE_SHARE_READ).open(path) {
        Err(error) if code(&error) == ERROR_SHARING_VIOLATION => Ok(None),
        opened => Ok(Some(Lock { _file: opened? })),
    }
}

/// An open that refuses to share with a writer fails only if there is one.
pub fn is_locked(path: &Path) -> bool {
    let mut options = File::options();
    options.read(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT);
    let look = options.share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path);
    look.is_err_and(|error| code(&error) == ERROR_SHARING_VIOLATION)
}

/// Says that a folder has a served workspace below it. This is an event named after the folder,
/// which exists as long as anybody has it open.
pub struct Mark {
    _event: OwnedHandle,
}

fn mark_name(folder: &Path) -> io::Result<Vec<u16>> {
    let folder = identify(folder)?;
    let (volume, [low, high]) = (folder.volume, folder.identity.id);
    Ok(wide(format!(r"Global\onepen-below-{volume:x}-{high:x}-{low:x}")))
}

pub fn mark(folder: &Path) -> io::Result<Mark> {
    let name = mark_name(folder)?;
    // SAFETY: the name ends with a NUL, and the handle is new.
    Ok(Mark { _event: unsafe { own(CreateEventW(ptr::null(), 0, 0, name.as_ptr())) }? })
}

pub fn is_marked(folder: &Path) -> bool {
    let Ok(name) = mark_name(folder) else { return false };
    // SAFETY: the name ends with a NUL, and the handle is new.
    let event = unsafe { own(OpenEventW(SYNCHRONIZE, 0, name.as_ptr())) };
    // Another user's mark cannot be opened, but it is there.
    event.err().is_none_or(|error| code(&error) == ERROR_ACCESS_DENIED)
}
