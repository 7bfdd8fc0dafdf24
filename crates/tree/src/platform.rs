//! What differs between systems: a file's metadata, links, and whether changes are reported.

#[cfg(target_os = "linux")]
mod inotify;
#[cfg(any(test, not(target_os = "linux")))]
mod notices;

use std::{fs, io, path::Path};

#[cfg(target_os = "linux")]
pub use inotify::Wakeup;
#[cfg(target_os = "linux")]
pub(crate) use inotify::Watcher;
#[cfg(not(target_os = "linux"))]
pub use notices::Wakeup;
#[cfg(not(target_os = "linux"))]
pub(crate) use notices::Watcher;

/// The metadata of a file in a listing. NTFS's listings lag for a file that is still open.
pub(crate) fn metadata(entry: &fs::DirEntry) -> io::Result<fs::Metadata> {
    if cfg!(windows) { fs::symlink_metadata(entry.path()) } else { entry.metadata() }
}

#[cfg(unix)]
pub(crate) fn facts(file: &fs::Metadata) -> [i64; 6] {
    use std::os::unix::fs::MetadataExt;
    [
        file.ino() as i64,
        file.len() as i64,
        file.mode().into(),
        file.mtime(),
        file.mtime_nsec(),
        changed_nanos(file),
    ]
}

#[cfg(windows)]
pub(crate) fn facts(file: &fs::Metadata) -> [i64; 4] {
    use std::os::windows::fs::MetadataExt;
    [file.creation_time(), file.last_write_time(), file.len(), file.file_attributes().into()]
        .map(|fact| fact as i64)
}

#[cfg(unix)]
pub(crate) fn changed_nanos(file: &fs::Metadata) -> i64 {
    use std::os::unix::fs::MetadataExt;
    file.ctime().saturating_mul(1_000_000_000).saturating_add(file.ctime_nsec())
}

#[cfg(windows)]
pub(crate) fn changed_nanos(file: &fs::Metadata) -> i64 {
    let latest = file.modified().into_iter().chain(file.created()).max();
    latest
        .and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok())
        .map_or(0, |since| since.as_nanos() as i64)
}

/// Gives a program a second name, if possible one that works when the first is removed or a
/// sandbox hides it.
#[cfg(unix)]
pub(crate) fn alias(program: &Path, name: &Path) -> io::Result<()> {
    /// A copy leaves this much to the journal, which is written meanwhile.
    const SPARE_BYTES: u64 = 64 << 20;

    // Another volume or another owner rules out a hard link, and a full volume a copy. A symbolic
    // link then serves while the first name is in sight.
    if fs::hard_link(program, name).is_ok() {
        return Ok(());
    }
    let (volume, original) = (rustix::fs::statvfs(name.with_file_name("."))?, program.metadata()?);
    if volume.f_bavail.saturating_mul(volume.f_frsize) < original.len() + SPARE_BYTES {
        return std::os::unix::fs::symlink(program, name);
    }
    fs::copy(program, name)?;
    fs::File::open(name)?.set_modified(original.modified()?)
}

/// Gives a program a second name. A link could not be replaced while the program runs.
#[cfg(windows)]
pub(crate) fn alias(program: &Path, name: &Path) -> io::Result<()> {
    fs::copy(program, name).map(drop)
}
