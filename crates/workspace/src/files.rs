//! Reads small files, and makes onepen's own files and folders durable.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use onepen_protocol::{Code, Refusal, limits, printable};
use serde::{Serialize, de::DeserializeOwned};

use crate::sys;

/// Far more than any file of settings or rules needs, and little enough to parse at once.
const SMALL_BYTES: u64 = 4 << 20;
/// The pause between two tries for something that another process holds for a moment.
const PAUSE: Duration = Duration::from_millis(1);

pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// For `map_err`: onepen could not `act` on one of its own files.
pub fn cannot(act: &str, path: &Path) -> impl FnOnce(io::Error) -> Refusal {
    move |cause| {
        let is_too_large = cause.kind() == io::ErrorKind::FileTooLarge;
        let limited = onepen_disk::size_limit_hint().filter(|_| is_too_large);
        Code::StorageError.refuse(
            format!("onepen cannot {act} {}: {cause}.", shown(path)),
            limited.as_deref().unwrap_or(
                "Check that it is yours and writable and that its volume has room, then try again.",
            ),
        )
    }
}

/// Reads a regular file. A FIFO or a device, which could block for ever, is an error.
pub fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > SMALL_BYTES {
        let cause = format!("it has {} bytes, and the limit is {SMALL_BYTES}", metadata.len());
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(SMALL_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Option<String> {
    String::from_utf8(read_small(path).ok()?).ok()
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read_small(path).ok()?).ok()
}

/// Replaces a file atomically and durably, unless it says the same already.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let bytes = serde_json::to_vec(value)?;
    if read_small(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let draft = path.with_extension("new");
    write_flushed(&draft, &bytes)?;
    patiently(|| fs::rename(&draft, path))?;
    flush_parent(path)
}

/// Hides a folder, and all in it, from git.
pub fn hide_from_git(folder: &Path) -> io::Result<()> {
    let path = folder.join(".gitignore");
    if read_small(&path).is_ok_and(|old| old == b"*\n") {
        return Ok(());
    }
    match write_flushed(&path, b"*\n") {
        // Another starting coordinator is writing the same.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        written => written.and_then(|()| sys::flush_folder(folder)),
    }
}

fn write_flushed(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = create_anew(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

/// An empty file that shares nothing with what had the name, which a clone may have made a link.
pub fn create_anew(path: &Path) -> io::Result<File> {
    remove(path)?;
    patiently(|| File::create_new(path))
}

pub fn remove(path: &Path) -> io::Result<()> {
    match patiently(|| fs::remove_file(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Makes an owner-only folder and its missing parents, so that they survive a power cut.
pub fn make_folders(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|dir| !dir.exists()).collect();
    for folder in missing.into_iter().rev() {
        match sys::make_private_folder(folder) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => flush_parent(folder)?,
        }
    }
    Ok(())
}

/// As [`make_folders`], and an existing one must be a real folder of this user's.
pub fn make_private(path: &Path) -> Result<(), Refusal> {
    make_folders(path).map_err(cannot("make", path))?;
    let is_folder = fs::symlink_metadata(path).map_err(cannot("inspect", path))?.is_dir();
    if !is_folder || !(sys::is_mine(path) || gives_files_its_owner(path)) {
        return Err(Code::PermissionDenied.refuse(
            format!("{} is not a folder of this user's, so onepen cannot use it.", shown(path)),
            "Run onepen as its owner, or move it away.",
        ));
    }
    sys::keep_private(path).map_err(cannot("protect", path))
}

/// FAT, and many network and container mounts, show one owner whoever made a file.
fn gives_files_its_owner(folder: &Path) -> bool {
    let probe = folder.join(format!("owner-{}", std::process::id()));
    let same = create_anew(&probe).is_ok() && sys::have_one_owner(folder, &probe);
    remove(&probe).is_ok() && same
}

fn flush_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sys::flush_folder)
}

/// Outlasts a reader or a virus scanner that has the file open.
fn patiently<T>(mut step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut patience = Patience::new();
    loop {
        match step() {
            Err(error) if sys::may_pass(&error) && patience.pause() => {}
            result => return result,
        }
    }
}

/// A bounded wait, which ends while the client that started this process still listens.
pub struct Patience(Instant);

impl Patience {
    pub fn new() -> Self {
        Self(Instant::now() + limits::COORDINATOR_WAIT / 2)
    }

    /// Sleeps a moment, and says whether another try is in time.
    pub fn pause(&mut self) -> bool {
        thread::sleep(PAUSE);
        Instant::now() < self.0
    }
}
