//! What the person has yet to learn of.

use onepen_protocol::{WallMs, alert::Alert};
use rusqlite::Connection as Db;

use crate::{
    error::Result,
    sql::{execute, rows},
};

const KEPT_MS: WallMs = 7 * 24 * 60 * 60 * 1_000;

/// The alert's own id does not count: it gets the next one.
pub fn add(db: &Db, alert: &Alert) -> Result<()> {
    execute(db, "DELETE FROM alerts WHERE at < ?", [alert.at - KEPT_MS])?;
    let sql = "INSERT INTO alerts (at, alert) VALUES (?, ?)";
    execute(db, sql, (alert.at, serde_json::to_string(alert)?))
}

pub fn newest(db: &Db, now: WallMs, limit: usize) -> Result<Vec<Alert>> {
    let sql = "SELECT id, alert FROM alerts WHERE at >= ? ORDER BY at DESC, id DESC LIMIT ?";
    rows(db, sql, (now - KEPT_MS, limit), |row| {
        Ok(Alert { id: row.get(0)?, ..serde_json::from_str(&row.get::<_, String>(1)?)? })
    })
}

pub fn dismiss(db: &Db, id: u64) -> Result<()> {
    execute(db, "DELETE FROM alerts WHERE id = ?", [i64::try_from(id).unwrap_or(-1)])
}
