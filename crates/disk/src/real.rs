//! The machine's own disk, and what its platforms share.

mod probe;
mod snapshot;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{path::Path, sync::Arc};

#[cfg(unix)]
use unix::RealDisk;
#[cfg(windows)]
use windows::RealDisk;
#[cfg(windows)]
pub use windows::name::checked as check_name;

use crate::{Disk, Entry, Error, Kind, Result, Type};

/// Pins a workspace's root and its existing staging folder, and probes what their volume can do.
pub fn open(root: &Path, staging: &Path) -> Result<Arc<dyn Disk>> {
    let mut disk = RealDisk::pin(root, staging)?;
    disk.volume = probe::volume(&disk, staging);
    Ok(Arc::new(disk))
}

/// What to do about a failed write, if this process may write only files up to some size.
pub fn size_limit_hint() -> Option<String> {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    #[cfg(windows)]
    let limit = None::<u64>;
    Some(format!(
        "onepen was started under `ulimit -f`, and can write no file past {} bytes. \
         In a shell without that limit, run `onepen stop` and then `onepen serve`.",
        limit?
    ))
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

/// Renames onto a taken name, if that name is only another spelling of the same entry. A second
/// link to the same file is not. `rename` must refuse a taken name.
fn respell(
    disk: &dyn Disk,
    from: Entry,
    to: Entry,
    rename: impl Fn(Entry, Entry) -> Result<()>,
) -> Result<()> {
    let identity = |entry| Ok::<_, Error>(disk.stat(entry)?.map(|stat| stat.identity));
    let is_spelled_so = || Ok::<_, Error>(disk.list(to.dir)?.iter().any(|name| name == to.name));
    let file = identity(from)?.ok_or(Error::new(Kind::NotFound, "the file does not exist"))?;
    if from.dir.identity != to.dir.identity
        || identity(to)? != Some(file)
        || is_spelled_so()?
        || disk.stat(to)?.is_some_and(|stat| stat.kind == Type::File && stat.links > 1)
    {
        return Err(Error::new(Kind::Exists, "the name is taken"));
    }
    disk.rename_over(from, to)?;
    if is_spelled_so()? {
        return Ok(());
    }
    // Linux does nothing when both names lead to one file, so the file takes a detour. A crash on
    // the way leaves it in staging, where recovery reports it and never removes it.
    let (staging, name) = (disk.staging(), format!("respelled-{}", file.id[0]));
    let detour = staging.entry(&name);
    rename(from, detour)?;
    rename(detour, to).map_err(|error| match rename(detour, from) {
        Ok(()) => error,
        Err(_) => Error::new(Kind::Io, error),
    })
}
