//! Each file as it was last seen, and how far the tracker has come.

use onepen_protocol::{Version, WorkspacePath};
use rusqlite::{Connection as Db, params};

use crate::{
    error::{Error, Result},
    sql::{execute, row, rows},
};

/// The mode of a file that a tool has made, until it is looked at.
pub const MODE_UNKNOWN: u32 = u32::MAX;

/// A file that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileState {
    pub version: Version,
    pub mode: u32,
}

/// A row of the checkpoint. The default is a file that is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastSeen {
    pub state: Option<FileState>,
    /// Of its metadata. With no `state`, this marks a file that could not be read.
    pub stamp: Option<i64>,
    /// A tool has written it, so it is looked at even if git ignores it.
    pub written: bool,
}

/// What the checkpoint and the work take into account.
#[derive(Clone, Debug)]
pub struct TrackerCursor {
    /// The last event.
    pub event: u64,
    /// The commit from which the work differs.
    pub head: Option<String>,
    /// Every file has been read once.
    pub whole: bool,
}

pub fn last_seen(db: &Db, path: &WorkspacePath) -> Result<LastSeen> {
    let sql = "SELECT version, mode, stamp, written FROM checkpoint WHERE path = ?";
    let found = row(db, sql, [path.as_str()], |row| {
        let state = row.get::<_, Option<_>>(0)?.zip(row.get(1)?);
        Ok(LastSeen {
            state: state.map(|(version, mode)| FileState { version: Version(version), mode }),
            stamp: row.get(2)?,
            written: row.get(3)?,
        })
    });
    Ok(found?.unwrap_or_default())
}

/// `seq` is the last change that the row takes into account.
pub fn set_last_seen(db: &Db, path: &WorkspacePath, seen: &LastSeen, seq: u64) -> Result<()> {
    if seen.stamp.is_none() {
        return execute(db, "DELETE FROM checkpoint WHERE path = ?", [path.as_str()]);
    }
    let (version, mode) = seen.state.map(|state| (state.version.0, state.mode)).unzip();
    let values = params![path.as_str(), version, mode, seen.stamp, seq, seen.written];
    execute(db, "INSERT OR REPLACE INTO checkpoint VALUES (?, ?, ?, ?, ?, ?)", values)
}

/// Calls `each` with every file that was there: its path, its stamp, and whether it was read.
pub fn each_file(db: &Db, mut each: impl FnMut(String, i64, bool)) -> Result<()> {
    rows(db, "SELECT path, stamp, version IS NOT NULL FROM checkpoint", [], |row| {
        each(row.get(0)?, row.get(1)?, row.get(2)?);
        Ok(())
    })?;
    Ok(())
}

/// A file's last known version, even if the checkpoint has not caught up with the tools yet.
pub fn last_version(db: &Db, path: &WorkspacePath) -> Result<Option<Version>> {
    let sql = "SELECT version FROM (
                   SELECT version, seq, 1 AS rank FROM checkpoint WHERE path = ?1
                   UNION ALL SELECT * FROM (SELECT new, seq, 0 FROM files JOIN changes USING (seq)
                       WHERE path = ?1 AND outcome = 'applied' AND effect != 'unchanged' ORDER BY seq DESC LIMIT 1)
                   UNION ALL SELECT * FROM (SELECT NULL, seq, -1 FROM files JOIN changes USING (seq)
                       WHERE source = ?1 AND outcome = 'applied' ORDER BY seq DESC LIMIT 1)
               ) ORDER BY seq DESC, rank DESC LIMIT 1";
    Ok(row(db, sql, [path.as_str()], |row| Ok(row.get::<_, Option<_>>(0)?.map(Version)))?.flatten())
}

pub fn cursor(db: &Db) -> Result<TrackerCursor> {
    let found = row(db, "SELECT event, head, whole FROM tracker", [], |row| {
        Ok(TrackerCursor { event: row.get(0)?, head: row.get(1)?, whole: row.get(2)? })
    });
    found?.ok_or_else(|| Error::damaged("its tracker is gone"))
}

pub fn set_cursor(db: &Db, TrackerCursor { event, head, whole }: &TrackerCursor) -> Result<()> {
    execute(db, "UPDATE tracker SET event = ?, head = ?, whole = ?", (event, head, whole))
}
