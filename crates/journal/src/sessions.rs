//! Sessions on record.

use onepen_protocol::{
    WallMs,
    records::{OUTSIDE, PERSON},
};
use rusqlite::params;

use rusqlite::Connection as Db;

use crate::{
    error::Result,
    sql::{execute, row, rows},
};

#[derive(Clone, Debug)]
pub struct SessionRow {
    pub id: String,
    pub name: String,
    pub host: String,
    pub parent: Option<String>,
    pub task: Option<String>,
    /// The number of its newest incarnation.
    pub incarnation: u64,
    pub last_seen: WallMs,
}

pub fn by_id(db: &Db, id: &str) -> Result<Option<SessionRow>> {
    select(db, "id = ?", id)
}

/// The last session that had this name.
pub fn by_name(db: &Db, name: &str) -> Result<Option<SessionRow>> {
    select(db, "name = ? ORDER BY incarnation DESC", name)
}

pub fn by_name_or_id(db: &Db, word: &str) -> Result<Option<SessionRow>> {
    by_name(db, word)?.map_or_else(|| by_id(db, word), |session| Ok(Some(session)))
}

/// A session's name. `PERSON` and `OUTSIDE` are their own names.
pub fn name_of(db: &Db, id: &str) -> Result<String> {
    Ok(by_id(db, id)?.map_or_else(|| id.to_owned(), |session| session.name))
}

/// The ids of the session with this name or id and of all its subagents; empty if there is none.
pub fn family(db: &Db, word: &str) -> Result<Vec<String>> {
    if word == PERSON || word == OUTSIDE {
        return Ok(vec![word.to_owned()]);
    }
    let Some(session) = by_name_or_id(db, word)? else { return Ok(Vec::new()) };
    let sql = "WITH RECURSIVE family (id) AS (SELECT ? UNION SELECT sessions.id FROM sessions JOIN family ON parent = family.id)
               SELECT id FROM family";
    rows(db, sql, [session.id], |row| Ok(row.get(0)?))
}

/// The session at the top of a session's line of subagents.
pub fn top_of(db: &Db, id: &str) -> Result<Option<SessionRow>> {
    let sql = "WITH RECURSIVE line (id, parent, depth) AS (
                   SELECT id, parent, 0 FROM sessions WHERE id = ?
                   UNION ALL SELECT above.id, above.parent, depth + 1
                   FROM sessions above JOIN line ON above.id = line.parent WHERE depth < 32
               ) SELECT id FROM line ORDER BY depth DESC LIMIT 1";
    let top = row(db, sql, [id], |row| Ok(row.get::<_, String>(0)?))?;
    top.map_or(Ok(None), |top| by_id(db, &top))
}

pub fn save(db: &Db, session: &SessionRow) -> Result<()> {
    let SessionRow { id, name, host, parent, task, incarnation, last_seen } = session;
    let sql = "INSERT OR REPLACE INTO sessions (id, name, host, parent, task, incarnation, last_seen) VALUES (?, ?, ?, ?, ?, ?, ?)";
    execute(db, sql, params![id, name, host, parent, task, incarnation, last_seen])
}

pub fn set_task(db: &Db, id: &str, task: Option<&str>) -> Result<()> {
    execute(db, "UPDATE sessions SET task = ? WHERE id = ?", (task, id))
}

pub fn set_last_seen(db: &Db, id: &str, at: WallMs) -> Result<()> {
    execute(db, "UPDATE sessions SET last_seen = ? WHERE id = ?", (at, id))
}

pub fn set_connected(db: &Db, id: &str, is_connected: bool) -> Result<()> {
    let sql = match is_connected {
        true => "INSERT OR IGNORE INTO connected (session) VALUES (?)",
        false => "DELETE FROM connected WHERE session = ?",
    };
    execute(db, sql, [id])
}

pub fn connected(db: &Db) -> Result<Vec<String>> {
    rows(db, "SELECT session FROM connected", [], |row| Ok(row.get(0)?))
}

fn select(db: &Db, condition: &str, value: &str) -> Result<Option<SessionRow>> {
    let sql = format!(
        "SELECT id, name, host, parent, task, incarnation, last_seen FROM sessions WHERE {condition} LIMIT 1"
    );
    row(db, &sql, [value], |row| {
        Ok(SessionRow {
            id: row.get(0)?,
            name: row.get(1)?,
            host: row.get(2)?,
            parent: row.get(3)?,
            task: row.get(4)?,
            incarnation: row.get(5)?,
            last_seen: row.get(6)?,
        })
    })
}

pub fn count_of_host(db: &Db, host: &str) -> Result<usize> {
    Ok(row(db, "SELECT count(*) FROM sessions WHERE host = ?", [host], |row| Ok(row.get(0)?))?
        .unwrap_or(0))
}
