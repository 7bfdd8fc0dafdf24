//! Shell commands on record, each as the JSON of the coordinator's own type.

use onepen_protocol::WallMs;
use rusqlite::Connection as Db;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::Result,
    sql::{execute, row, rows},
};

/// A settled command's report is kept for this long, for a client that asks late.
const REPORT_KEPT_MS: WallMs = 7 * 24 * 60 * 60 * 1_000;

pub fn save(
    db: &Db,
    (session, id): (&str, &str),
    command: &impl Serialize,
    ended: Option<WallMs>,
) -> Result<()> {
    if let Some(now) = ended {
        execute(db, "DELETE FROM commands WHERE ended < ?", [now - REPORT_KEPT_MS])?;
    }
    let values = (session, id, ended, serde_json::to_string(command)?);
    execute(db, "INSERT OR REPLACE INTO commands VALUES (?, ?, ?, ?)", values)
}

pub fn unsettled<C: DeserializeOwned>(db: &Db) -> Result<Vec<C>> {
    rows(db, "SELECT command FROM commands WHERE ended IS NULL", [], parse)
}

pub fn settled<C: DeserializeOwned>(db: &Db, session: &str, id: &str) -> Result<Option<C>> {
    let sql = "SELECT command FROM commands WHERE session = ? AND id = ? AND ended IS NOT NULL";
    row(db, sql, (session, id), parse)
}

fn parse<C: DeserializeOwned>(row: &rusqlite::Row) -> Result<C> {
    Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)
}
