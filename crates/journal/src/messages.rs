//! Messages on record: one row a recipient.

use onepen_protocol::{WallMs, mail::Message};

use rusqlite::Connection as Db;

use crate::{
    error::Result,
    sessions,
    sql::{execute, row, rows},
};

pub fn store(
    db: &Db,
    (sender, request): (&str, &str),
    recipient: &str,
    text: &str,
    at: WallMs,
) -> Result<()> {
    let sql = "INSERT INTO messages (sender, request, recipient, text, at) VALUES (?, ?, ?, ?, ?)";
    execute(db, sql, (sender, request, recipient, text, at))
}

/// The ids of the sessions that this request has reached already.
pub fn recipients(db: &Db, sender: &str, request: &str) -> Result<Vec<String>> {
    rows(
        db,
        "SELECT recipient FROM messages WHERE sender = ? AND request = ?",
        (sender, request),
        |row| Ok(row.get(0)?),
    )
}

pub fn count_unread(db: &Db, recipient: &str) -> Result<usize> {
    let sql = "SELECT count(*) FROM messages WHERE recipient = ? AND NOT shown";
    Ok(row(db, sql, [recipient], |row| Ok(row.get(0)?))?.unwrap_or(0))
}

/// The oldest unread messages.
pub fn unread(db: &Db, recipient: &str, limit: usize) -> Result<Vec<Message>> {
    let sql = "SELECT id, sender, recipient, text, at FROM messages WHERE recipient = ? AND NOT shown ORDER BY id LIMIT ?";
    rows(db, sql, (recipient, limit), |row| message(db, row))
}

pub fn mark_shown(db: &Db, recipient: &str, id: u64) -> Result<()> {
    execute(db, "UPDATE messages SET shown = 1 WHERE id = ? AND recipient = ?", (id, recipient))
}

fn message(db: &Db, row: &rusqlite::Row) -> Result<Message> {
    let name = |column| sessions::name_of(db, &row.get::<_, String>(column)?);
    Ok(Message {
        id: row.get(0)?,
        from: name(1)?,
        to: name(2)?,
        text: row.get(3)?,
        at: row.get(4)?,
    })
}
