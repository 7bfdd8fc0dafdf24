//! A small file that is read again whenever it may have changed.

use std::{
    fs, io,
    path::PathBuf,
    time::{Duration, SystemTime},
};

/// The coarsest timestamps, FAT's. A file this young can change again and keep its time.
const TICK: Duration = Duration::from_secs(2);
/// Git itself passes over a larger file of patterns.
const MAX_BYTES: u64 = 100 << 20;

pub(super) struct WatchedFile {
    path: PathBuf,
    follows_links: bool,
    /// Size and time, once they can vouch for the bytes.
    stamp: Option<(u64, SystemTime)>,
    /// A missing file is empty. One that has become unreadable keeps its last bytes.
    pub bytes: Vec<u8>,
}

impl WatchedFile {
    /// The file counts as empty until the first refresh.
    pub fn new(path: PathBuf, follows_links: bool) -> Self {
        Self { path, follows_links, stamp: None, bytes: Vec::new() }
    }

    /// Says whether the bytes have changed. An unchanged or missing file costs one system call.
    pub fn refresh(&mut self) -> bool {
        let found = match self.follows_links {
            true => fs::metadata(&self.path),
            false => fs::symlink_metadata(&self.path),
        };
        let found = found.ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES);
        let stamp = found.as_ref().and_then(|found| Some((found.len(), found.modified().ok()?)));
        if stamp.is_some() && stamp == self.stamp {
            return false;
        }
        self.stamp = stamp.filter(|(_, time)| time.elapsed().is_ok_and(|age| age > TICK));
        let bytes = match found.map(|_| fs::read(&self.path)) {
            Some(Ok(bytes)) => bytes,
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(path = %self.path.display(), %error, "a file of git's is unreadable");
                self.stamp = None;
                return false;
            }
            _ => Vec::new(),
        };
        std::mem::replace(&mut self.bytes, bytes) != self.bytes
    }
}
