//! Finds out what a volume can do by trying it in staging, since a file system's name does not tell.

use std::path::Path;

use crate::{Disk, Kind, Like, Result, Volume};

const PREFIX: &str = "probe-";
const PLAIN: &str = "probe-a";
const PLAIN_IN_CAPITALS: &str = "PROBE-A";
const COMPOSED: &str = "probe-\u{e9}";
const DECOMPOSED: &str = "probe-e\u{301}";

/// A full or read-only volume must still open, so that its files and records can be read.
pub(super) fn volume(disk: &dyn Disk, staging: &Path) -> Volume {
    remove_probes(disk);
    let volume = by_writing(disk).unwrap_or_else(|_| by_looking(staging));
    remove_probes(disk);
    volume
}

fn by_writing(disk: &dyn Disk) -> Result<Volume> {
    let staging = disk.staging();
    for name in [PLAIN, COMPOSED] {
        disk.stage(name, &[], Like::New { dir: &staging, mode: 0o600, umask: 0 })?;
    }
    let exchange = match disk.exchange(staging.entry(PLAIN), staging.entry(COMPOSED)) {
        Err(error) if error.kind == Kind::Unsupported => false,
        result => result.map(|()| true)?,
    };
    Ok(Volume {
        exchange,
        folds_case: disk.stat(staging.entry(PLAIN_IN_CAPITALS))?.is_some(),
        folds_unicode: disk.stat(staging.entry(DECOMPOSED))?.is_some(),
    })
}

/// Assumes an exchange wherever the OS has the call. If the volume lacks it, a replacement is
/// refused, which is better than a weaker promise that nobody was told of.
fn by_looking(staging: &Path) -> Volume {
    let in_capitals = staging.file_name().map(|name| name.to_ascii_uppercase());
    let folds_case = in_capitals.is_some_and(|name| staging.with_file_name(name).exists());
    Volume { exchange: cfg!(unix), folds_case, folds_unicode: cfg!(target_os = "macos") }
}

/// A probe that cannot be removed now is empty and harmless, and the next start tries again.
fn remove_probes(disk: &dyn Disk) {
    let staging = disk.staging();
    for name in disk.list(&staging).unwrap_or_default() {
        if name.starts_with(PREFIX) {
            let _ = disk.remove_file(staging.entry(&name));
        }
    }
}
