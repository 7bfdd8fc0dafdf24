//! Reads a file that another program may be writing, so that bytes and metadata belong together.

use std::{
    fs::File,
    io::{Read, Seek},
    thread,
    time::{Duration, SystemTime},
};

use crate::{Error, Kind, Result, Snapshot, Stat, Type};

/// With pauses that double from 1 ms, this waits out a save for about an eighth of a second.
const ATTEMPTS: u32 = 8;
/// Outlasts one tick of the clock that stamps files: up to 10 ms on Linux, and 16 ms on Windows.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Repeats `attempt` for as long as it finds the file changing, within a bound.
pub(super) fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for pauses in 0..ATTEMPTS - 1 {
        match attempt() {
            Err(error) if error.kind == Kind::Unstable => {
                thread::sleep(Duration::from_millis(1 << pauses));
            }
            result => return result,
        }
    }
    attempt()
}

pub(super) fn unstable() -> Error {
    Error::new(Kind::Unstable, "another program keeps changing the file")
}

/// One attempt on a file that was just opened.
pub(super) fn take(
    mut file: &File,
    max_bytes: u64,
    stat_of: impl Fn(&File) -> Result<Stat>,
) -> Result<Snapshot> {
    let stat = stat_of(file)?;
    if stat.kind != Type::File || stat.size > max_bytes {
        return Ok(Snapshot { stat, bytes: None });
    }
    let bytes = read_all(file, stat.size)?;
    // A second write within one tick leaves the times as they were, so only the bytes show it.
    if is_fresh(&stat) {
        file.rewind()?;
        if read_all(file, stat.size)? != bytes {
            return Err(unstable());
        }
    }
    if stat_of(file)? != stat {
        return Err(unstable());
    }
    Ok(Snapshot { stat, bytes: Some(bytes) })
}

fn read_all(mut file: &File, size: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(size).map_err(|error| Error::new(Kind::Io, error))?];
    match file.read_exact(&mut bytes) {
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(unstable()),
        result => Ok(result.map(|()| bytes)?),
    }
}

fn is_fresh(stat: &Stat) -> bool {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.abs_diff(Duration::from_nanos(stat.modified.unsigned_abs())) < CLOCK_TICK
}
