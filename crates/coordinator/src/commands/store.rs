//! The journal's tables for checkpoints, work and commands.

use onepen_protocol::{Version, WallMs, WorkspacePath, records::OUTSIDE};
use onepen_tree::Stamp;
use onepen_work::Work;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{
    COMMAND, PUT_BACK, UNCERTAIN,
    floor::{Command, Key},
    ledger::Ledger,
    report::Outcome,
};
use crate::journal::{Db, Result, changes::json, execute, from_word, row, rows};

/// A settled command's report is kept for this long, for a client that asks late.
const REPORT_KEPT_MS: WallMs = 7 * 24 * 60 * 60 * 1_000;
/// The mode of a file that a tool has made, until it is looked at.
pub(super) const MODE_UNKNOWN: u32 = u32::MAX;

/// A file that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct State {
    pub version: Version,
    pub mode: u32,
}

/// A row of the checkpoint. The default is a file that is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Known {
    pub state: Option<State>,
    /// With no `state`, this marks a file that could not be read.
    pub stamp: Option<Stamp>,
    pub written: bool,
    pub work: Work,
}

/// A file with its work, as it was before git stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parcel {
    pub state: Option<State>,
    pub work: Work,
    pub head: Option<String>,
    /// A tool has changed the file since, and so has had the last word on it.
    pub overtaken: bool,
}

pub(super) fn known(db: &Db, path: &WorkspacePath) -> Result<Known> {
    let sql = "SELECT version, mode, stamp, written, work FROM checkpoint WHERE path = ?";
    let found = row(db, sql, [path.as_str()], |row| {
        let state = row.get::<_, Option<_>>(0)?.zip(row.get(1)?);
        Ok(Known {
            state: state.map(|(version, mode)| State { version: Version(version), mode }),
            stamp: row.get::<_, Option<_>>(2)?.map(Stamp),
            written: row.get(3)?,
            work: json(row.get(4)?)?.unwrap_or_default(),
        })
    });
    Ok(found?.unwrap_or_default())
}

/// `seq` is the last change that the row takes into account.
pub(super) fn set_known(db: &Db, path: &WorkspacePath, known: &Known, seq: u64) -> Result<()> {
    let work = work_json(&known.work)?;
    if known.stamp.is_none() && work.is_none() {
        return execute(db, "DELETE FROM checkpoint WHERE path = ?", [path.as_str()]);
    }
    let (version, mode) = known.state.map(|state| (state.version.0, state.mode)).unzip();
    let values = params![
        path.as_str(),
        version,
        mode,
        known.stamp.map(|stamp| stamp.0),
        seq,
        known.written,
        work
    ];
    execute(db, "INSERT OR REPLACE INTO checkpoint VALUES (?, ?, ?, ?, ?, ?, ?)", values)
}

pub(super) fn set_work(db: &Db, path: &WorkspacePath, work: &Work) -> Result<()> {
    execute(db, "UPDATE checkpoint SET work = ? WHERE path = ?", (work_json(work)?, path.as_str()))
}

fn work_json(work: &Work) -> Result<Option<String>> {
    Ok((!work.is_empty()).then(|| serde_json::to_string(work)).transpose()?)
}

/// Calls `each` with every file that was there: its path, its stamp, and whether it was read.
pub(super) fn each_file(db: &Db, mut each: impl FnMut(String, Stamp, bool)) -> Result<()> {
    let sql = "SELECT path, stamp, version IS NOT NULL FROM checkpoint WHERE stamp IS NOT NULL";
    rows(db, sql, [], |row| {
        each(row.get(0)?, Stamp(row.get(1)?), row.get(2)?);
        Ok(())
    })?;
    Ok(())
}

pub(super) fn paths_with_work(db: &Db) -> Result<Vec<WorkspacePath>> {
    let sql = "SELECT path FROM checkpoint INDEXED BY files_with_work WHERE work IS NOT NULL ORDER BY path";
    rows(db, sql, [], |row| from_word(row.get(0)?))
}

/// A file's last known version, even if the checkpoint has not caught up with the tools yet.
pub(super) fn last_version(db: &Db, path: &WorkspacePath) -> Result<Option<Version>> {
    let sql = "SELECT version FROM (
                   SELECT version, seq, 1 AS rank FROM checkpoint WHERE path = ?1
                   UNION ALL SELECT * FROM (SELECT new, seq, 0 FROM files JOIN changes USING (seq)
                       WHERE path = ?1 AND outcome = 'applied' AND effect != 'unchanged' ORDER BY seq DESC LIMIT 1)
                   UNION ALL SELECT * FROM (SELECT NULL, seq, -1 FROM files JOIN changes USING (seq)
                       WHERE source = ?1 AND outcome = 'applied' ORDER BY seq DESC LIMIT 1)
               ) ORDER BY seq DESC, rank DESC LIMIT 1";
    Ok(row(db, sql, [path.as_str()], |row| Ok(row.get::<_, Option<_>>(0)?.map(Version)))?.flatten())
}

/// The versions of a file that tool calls have replaced after `seq`, newest first.
pub(super) fn replaced_since(
    db: &Db,
    path: &WorkspacePath,
    seq: u64,
    limit: usize,
) -> Result<Vec<Version>> {
    let sql = "SELECT old FROM files JOIN changes USING (seq)
               WHERE path = ? AND seq > ? AND outcome = 'applied' AND old IS NOT NULL AND kind NOT IN (?, ?, ?, ?)
               ORDER BY seq DESC LIMIT ?";
    let values = params![path.as_str(), seq, COMMAND, UNCERTAIN, PUT_BACK, OUTSIDE, limit];
    rows(db, sql, values, |row| Ok(Version(row.get(0)?)))
}

/// The session whose change last replaced this version of a file.
pub(super) fn replacer(db: &Db, path: &WorkspacePath, version: Version) -> Result<Option<String>> {
    let sql = "SELECT session FROM files JOIN changes USING (seq)
               WHERE path = ? AND old = ? AND effect = 'updated' AND outcome = 'applied' AND kind != ?
               ORDER BY seq DESC LIMIT 1";
    row(db, sql, (path.as_str(), version.0, PUT_BACK), |row| Ok(row.get(0)?))
}

/// Gives a rejected change another id, so that its own can be tried again.
pub(super) fn free_id(db: &Db, session: &str, id: &str) -> Result<()> {
    let sql = "UPDATE changes SET id = printf('raced-%x', seq)
               WHERE session = ? AND id = ? AND outcome = 'rejected'";
    execute(db, sql, (session, id))
}

/// An event, with its change if that was made by anything but a survey.
pub(super) struct Step {
    pub event: u64,
    pub change: Option<onepen_work::Owner>,
}

pub(super) fn steps_after(db: &Db, event: u64, limit: usize) -> Result<Vec<Step>> {
    let sql = "SELECT events.id, events.kind = 'file.changed' AND changes.kind NOT IN (?, ?, ?, ?), session, seq, at
               FROM events JOIN changes USING (seq) WHERE events.id > ? ORDER BY events.id LIMIT ?";
    rows(db, sql, params![COMMAND, UNCERTAIN, PUT_BACK, OUTSIDE, event, limit], |row| {
        let owner = onepen_work::Owner {
            session: row.get(2)?,
            seq: row.get(3)?,
            at: row.get(4)?,
            uncertain: false,
        };
        Ok(Step { event: row.get(0)?, change: row.get::<_, bool>(1)?.then_some(owner) })
    })
}

pub(super) fn ledger(db: &Db) -> Result<Ledger> {
    let found = row(db, "SELECT event, head, whole FROM ledger", [], |row| {
        Ok(Ledger {
            event: row.get(0)?,
            head: row.get(1)?,
            whole: row.get(2)?,
            ..Ledger::default()
        })
    });
    Ok(found?.unwrap_or_default())
}

pub(super) fn set_event(db: &Db, event: u64) -> Result<()> {
    execute(db, "UPDATE ledger SET event = ?", [event])
}

pub(super) fn set_head(db: &Db, head: Option<&str>, whole: bool) -> Result<()> {
    execute(db, "UPDATE ledger SET head = ?, whole = ?", (head, whole))
}

pub(super) fn parked_paths(db: &Db) -> Result<Vec<WorkspacePath>> {
    rows(db, "SELECT path FROM parked", [], |row| from_word(row.get(0)?))
}

pub(super) fn parcel(db: &Db, path: &WorkspacePath) -> Result<Option<Parcel>> {
    Ok(row(db, "SELECT parcel FROM parked WHERE path = ?", [path.as_str()], |row| {
        json(row.get(0)?)
    })?
    .flatten())
}

pub(super) fn set_parcel(db: &Db, path: &WorkspacePath, parcel: Option<&Parcel>) -> Result<()> {
    let Some(parcel) = parcel else {
        return execute(db, "DELETE FROM parked WHERE path = ?", [path.as_str()]);
    };
    let values =
        (path.as_str(), parcel.state.map(|state| state.version.0), serde_json::to_string(parcel)?);
    execute(db, "INSERT OR REPLACE INTO parked VALUES (?, ?, ?)", values)
}

pub(super) fn save_command(db: &Db, command: &Command, ended: Option<WallMs>) -> Result<()> {
    if let Some(now) = ended {
        execute(db, "DELETE FROM commands WHERE ended < ?", [now - REPORT_KEPT_MS])?;
    }
    let values = (&command.key.session, &command.key.id, ended, serde_json::to_string(command)?);
    execute(db, "INSERT OR REPLACE INTO commands VALUES (?, ?, ?, ?)", values)
}

pub(super) fn unsettled(db: &Db) -> Result<Vec<Command>> {
    rows(db, "SELECT command FROM commands WHERE ended IS NULL", [], |row| {
        Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)
    })
}

/// What came of a command, if it is settled.
pub(super) fn outcome(db: &Db, key: &Key) -> Result<Option<Outcome>> {
    let sql = "SELECT command FROM commands WHERE session = ? AND id = ? AND ended IS NOT NULL";
    let command = row(db, sql, (&key.session, &key.id), |row| json::<Command>(row.get(0)?))?;
    Ok(command.flatten().map(|command| command.outcome))
}
