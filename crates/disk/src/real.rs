//! The machine's own disk, and what its platforms share.

mod probe;
mod snapshot;
#[cfg(unix)]
mod unix;

use std::{path::Path, sync::Arc};

#[cfg(unix)]
use unix::RealDisk;

use crate::{Disk, Error, Kind, Result};

/// Pins a workspace's root and its existing staging folder, and probes what their volume can do.
pub fn open(root: &Path, staging: &Path) -> Result<Arc<dyn Disk>> {
    let mut disk = RealDisk::pin(root, staging)?;
    disk.volume = probe::volume(&disk, staging);
    Ok(Arc::new(disk))
}

/// Refuses a name that would lead out of its pinned folder.
fn single_name(name: &str) -> Result<&str> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
        return Err(Error::new(Kind::BadName, "the name is not that of one entry in a folder"));
    }
    Ok(name)
}

/// Turns the absence of an entry into `None`.
fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == Kind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
