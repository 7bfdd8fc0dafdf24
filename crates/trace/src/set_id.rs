//! Programs that gain privileges, which no process inside an ordinary user's filter can.
//!
//! Each folder on `PATH` with such programs gets a folder of shims before it. A shim is a link to
//! this binary, which has the keeper start the real program.

use std::{
    env,
    ffi::OsString,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
};

use rustix::process::{getegid, geteuid};

/// In the state folder. Below it is a folder for each one on `PATH`, with the three names that follow.
const SHIMS: &str = "onepen-set-id";
const PROGRAMS: &str = "bin";
/// A link to the folder with the real programs.
const REAL: &str = "real";
/// When that folder had last changed as it was read.
const READ: &str = "read";

/// Whether running the file would give this process an owner, a group or capabilities.
pub fn is_privileged(program: &Path) -> bool {
    let Ok(file) = fs::metadata(program) else { return false };
    let has = |bits: u32| file.mode() & bits == bits;
    let has_capabilities =
        || rustix::fs::getxattr(program, "security.capability", &mut [0; 64]).is_ok();
    // A snap is a link to this launcher, which calls its set-id helper by its full path.
    let is_snap =
        || fs::read_link(program).is_ok_and(|target| target == Path::new("/usr/bin/snap"));
    file.is_file()
        && ((has(libc::S_ISUID) && file.uid() != geteuid().as_raw())
            || (has(libc::S_ISGID | libc::S_IXGRP) && file.gid() != getegid().as_raw())
            || has_capabilities()
            || is_snap())
}

/// The real program, if this process was started as its shim.
pub fn shimmed_program() -> Option<PathBuf> {
    let shim = crate::platform::started_as()?;
    let folder = shim.parent()?.parent()?;
    if !folder.parent()?.ends_with(SHIMS) {
        return None;
    }
    Some(fs::read_link(folder.join(REAL)).ok()?.join(shim.file_name()?))
}

/// `PATH` with the shims, which are made or renewed as needed.
pub(crate) fn path_with_shims(state: &Path) -> Option<OsString> {
    let mut folders = Vec::new();
    for folder in env::split_paths(&env::var_os("PATH")?) {
        match shims(state, &folder) {
            Ok(shims) => folders.extend(shims),
            Err(error) => tracing::warn!(%error, "set-id programs have no shims"),
        }
        folders.push(folder);
    }
    env::join_paths(folders).ok()
}

fn shims(state: &Path, real: &Path) -> io::Result<Option<PathBuf>> {
    // Other folders hold no such programs as a rule, and may be slow to read, as Windows' are in WSL.
    let found = match fs::metadata(real) {
        Ok(found) if real.is_absolute() && found.is_dir() && found.uid() == 0 => found,
        _ => return Ok(None),
    };
    let (binary, mut hasher) = (env::current_exe()?, DefaultHasher::new());
    (real, &binary).hash(&mut hasher);
    let folder = state.join(SHIMS).join(format!("{:x}", hasher.finish()));
    let programs = folder.join(PROGRAMS);
    let changed = format!("{}.{}", found.ctime(), found.ctime_nsec());
    if !fs::read_to_string(folder.join(READ)).is_ok_and(|read| read == changed) {
        fs::create_dir_all(&folder)?;
        link(real, &folder.join(REAL))?;
        for name in names(real)?.iter().filter(|name| is_privileged(&real.join(name))) {
            fs::create_dir_all(&programs)?;
            link(&binary, &programs.join(name))?;
        }
        for name in names(&programs)?.iter().filter(|name| !is_privileged(&real.join(name))) {
            fs::remove_file(programs.join(name))?;
        }
        fs::write(folder.join(READ), changed)?;
    }
    Ok(programs.is_dir().then_some(programs))
}

fn names(folder: &Path) -> io::Result<Vec<OsString>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name())).collect(),
    }
}

/// Another keeper may be making the same link.
fn link(target: &Path, name: &Path) -> io::Result<()> {
    match symlink(target, name) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}
