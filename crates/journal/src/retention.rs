//! Which stored contents are old, and which must stay.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use onepen_protocol::{Version, WallMs, WorkspacePath};

use rusqlite::Connection as Db;

use crate::{
    error::{Error, Result},
    lineage,
    sql::{execute, from_word, row, rows},
};

/// How far the upkeep has come. The first three are ids of events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub noted: u64,
    pub packed: u64,
    pub silenced: u64,
    pub newest: u64,
    /// What old contents take.
    pub bytes: u64,
}

pub fn progress(db: &Db) -> Result<Progress> {
    let sql = "SELECT noted, packed, silenced, (SELECT ifnull(max(id), 0) FROM events), bytes
               FROM upkeep";
    let progress = row(db, sql, [], |row| {
        Ok(Progress {
            noted: row.get(0)?,
            packed: row.get(1)?,
            silenced: row.get(2)?,
            newest: row.get(3)?,
            bytes: row.get(4)?,
        })
    })?;
    progress.ok_or_else(|| Error::damaged("its upkeep is gone"))
}

/// Moves one of [`Progress`]'s marks, by its name.
pub fn advance(db: &Db, mark: &str, event: u64) -> Result<()> {
    execute(db, &format!("UPDATE upkeep SET {mark} = ?"), [event])
}

/// The next events' ids, each with its change's seq and time.
pub fn events_after(db: &Db, event: u64, limit: usize) -> Result<Vec<(u64, u64, WallMs)>> {
    let sql = "SELECT events.id, seq, at FROM events JOIN changes USING (seq)
               WHERE events.id > ? ORDER BY events.id LIMIT ?";
    rows(db, sql, (event, limit), |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
}

/// Starts the age of every version that a change names. What it has published is not old yet.
pub fn note_uses(db: &Db, seq: u64, at: WallMs) -> Result<()> {
    let sql = "INSERT INTO uses SELECT version, ?2, iif(is_old, length(zstd), 0) FROM (
                   SELECT old AS version, 1 AS is_old FROM files WHERE seq = ?1
                   UNION ALL SELECT new, outcome != 'applied'
                       FROM files JOIN changes USING (seq) WHERE seq = ?1
                   UNION ALL SELECT version, 1 FROM kept WHERE seq = ?1
               ) JOIN contents USING (version) WHERE true
               ON CONFLICT DO UPDATE SET at = max(at, excluded.at), bytes = max(bytes, excluded.bytes)";
    execute(db, sql, (seq, at))
}

/// A version, when it was last used, and what it counts for as old contents.
pub type Use = (Version, WallMs, u64);

pub fn used_before(db: &Db, time: WallMs, limit: usize) -> Result<Vec<Use>> {
    uses(db, "at < ? ORDER BY at LIMIT ?", (time, limit))
}

pub fn oldest(db: &Db, limit: usize) -> Result<Vec<Use>> {
    uses(db, "bytes > 0 ORDER BY at LIMIT ?", [limit])
}

fn uses(db: &Db, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Use>> {
    let sql = format!("SELECT version, at, bytes FROM uses WHERE {condition}");
    rows(db, &sql, params, |row| Ok((Version(row.get(0)?), row.get(1)?, row.get(2)?)))
}

/// Counts a version as no old contents, and as used at the time `at`.
pub fn spare(db: &Db, version: Version, at: WallMs) -> Result<()> {
    execute(db, "UPDATE uses SET bytes = 0, at = ? WHERE version = ?", (at, version.0))
}

/// The files that hold a version, as far as the checkpoint or their work knows.
pub fn holders(db: &Db, version: Version) -> Result<Vec<WorkspacePath>> {
    let sql = "SELECT path FROM checkpoint WHERE version = ?1
               UNION SELECT path FROM work WHERE version = ?1
               UNION SELECT path FROM pre_conflict WHERE version = ?1";
    rows(db, sql, [version.0], |row| from_word(row.get(0)?))
}

/// The versions named by open changes, which are evidence, and by those after `event`.
pub fn in_use(db: &Db, event: u64) -> Result<HashSet<Version>> {
    let sql = "WITH live (seq) AS (SELECT seq FROM events WHERE id > ?
                   UNION ALL SELECT seq FROM changes WHERE outcome = 'unknown')
               SELECT old FROM live CROSS JOIN files USING (seq) WHERE old IS NOT NULL
               UNION SELECT new FROM live CROSS JOIN files USING (seq) WHERE new IS NOT NULL
               UNION SELECT version FROM live CROSS JOIN kept USING (seq)";
    Ok(rows(db, sql, [event], |row| Ok(Version(row.get(0)?)))?.into_iter().collect())
}

/// Drops the text that a retry would be answered with. The retry still learns the outcome.
pub fn silence(db: &Db, seq: u64) -> Result<()> {
    execute(db, "UPDATE intents SET result = NULL WHERE seq = ?", [seq])
}

/// The files on record at or below a path, and every name that they have had before or since.
pub fn aliases(db: &Db, path: &WorkspacePath) -> Result<BTreeSet<WorkspacePath>> {
    let mut queue = lineage::names_within(db, "path", path)?;
    queue.extend(lineage::names_within(db, "source", path)?);
    let sql = "SELECT path FROM checkpoint WHERE path > ?1 || '/' AND path < ?1 || '0'";
    queue.extend(rows(db, sql, [path.as_str()], |row| Ok(row.get::<_, String>(0)?))?);
    let mut found = BTreeSet::new();
    while let Some(name) = queue.pop() {
        if found.insert(from_word(Some(name.clone()))?) {
            let sql = "SELECT iif(path = ?1, source, path) FROM files JOIN changes USING (seq)
                       WHERE (path = ?1 OR source = ?1) AND source IS NOT NULL AND outcome = 'applied'";
            queue.extend(rows(db, sql, [name], |row| Ok(row.get::<_, String>(0)?))?);
        }
    }
    Ok(found)
}

/// Every version of a file that is stored.
pub fn versions_of(db: &Db, path: &WorkspacePath) -> Result<Vec<Version>> {
    let sql = "SELECT version FROM contents WHERE version IN (
                   SELECT old FROM files WHERE path = ?1 OR source = ?1
                   UNION SELECT new FROM files WHERE path = ?1 OR source = ?1
                   UNION SELECT version FROM kept WHERE path = ?1
                   UNION SELECT version FROM checkpoint WHERE path = ?1
                   UNION SELECT version FROM work WHERE path = ?1
                   UNION SELECT version FROM pre_conflict WHERE path = ?1)";
    rows(db, sql, [path.as_str()], |row| Ok(Version(row.get(0)?)))
}

/// Drops the stored replies and refusals that may quote a file.
pub fn unquote(db: &Db, path: &WorkspacePath) -> Result<()> {
    let named = "(SELECT seq FROM files WHERE path = ?1 OR source = ?1)";
    for sql in [
        format!("UPDATE intents SET result = NULL WHERE seq IN {named}"),
        format!(
            "UPDATE changes SET refusal = json_set(refusal, '$.message', 'The reason was forgotten.',
                 '$.hint', 'Read the file again.') WHERE refusal IS NOT NULL AND seq IN {named}"
        ),
    ] {
        execute(db, &sql, [path.as_str()])?;
    }
    Ok(())
}

/// Drops the ended commands that name one of these files, or during which one has changed. That
/// may be credited to any command that ran then, and not as its first change.
pub fn drop_commands(db: &Db, paths: &[WorkspacePath]) -> Result<()> {
    let mut changed = BTreeMap::new();
    for path in paths {
        let sql = "SELECT seq, at FROM changes
                   WHERE seq IN (SELECT seq FROM files WHERE path = ?1 OR source = ?1)";
        changed.extend(rows(db, sql, [path.as_str()], |row| {
            Ok((row.get::<_, u64>(0)?, row.get::<_, WallMs>(1)?))
        })?);
    }
    let sql = "SELECT session, id, ended, command ->> '$.seq', command ->> '$.begin.label'
               FROM commands WHERE ended IS NOT NULL";
    let commands: Vec<(String, String, WallMs, u64, String)> = rows(db, sql, [], |row| {
        Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?))
    })?;
    for (session, id, ended, began, text) in commands {
        if changed.range(began + 1..).next().is_some_and(|(_, at)| *at <= ended)
            || paths.iter().any(|path| text.contains(path.file_name()))
        {
            execute(db, "DELETE FROM commands WHERE session = ? AND id = ?", (session, id))?;
        }
    }
    Ok(())
}
