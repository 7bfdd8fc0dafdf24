//! Paths, owners and private folders.

pub use std::fs::canonicalize;
use std::{
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use rustix::process::geteuid;

/// The error is what is wrong with the spelling. Unix has no wrong ones.
pub fn absolute(_root: &Path, cwd: &Path, spelled: &str) -> Result<PathBuf, String> {
    std::path::absolute(cwd.join(spelled)).map_err(|error| error.to_string())
}

/// A path that the OS gave, in the form that people write.
pub fn plain(path: PathBuf) -> PathBuf {
    path
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Shuts others out of a folder that a copy or an archive has opened up.
pub fn keep_private(folder: &Path) -> io::Result<()> {
    let mode = fs::metadata(folder)?.mode();
    if mode & 0o777 == 0o700 {
        return Ok(());
    }
    match fs::set_permissions(folder, Permissions::from_mode(mode & 0o7000 | 0o700)) {
        // A volume without modes refuses even the owner.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        changed => changed,
    }
}

fn owner(path: &Path) -> Option<u32> {
    fs::symlink_metadata(path).ok().filter(|it| !it.is_symlink()).map(|it| it.uid())
}

pub fn is_mine(path: &Path) -> bool {
    owner(path) == Some(geteuid().as_raw())
}

pub fn have_one_owner(a: &Path, b: &Path) -> bool {
    owner(a).is_some_and(|uid| owner(b) == Some(uid))
}

pub fn flush_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Whether an error comes of another program's having the file open. On Unix none does.
pub fn may_pass(_: &io::Error) -> bool {
    false
}
