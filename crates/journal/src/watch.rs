//! A watcher's questions, none of which takes longer as the journal grows.

use onepen_protocol::watch::{Latest, MessageRecord};

use rusqlite::Connection as Db;

use crate::{
    error::Result,
    sessions,
    sql::{row, rows},
};

pub fn latest(db: &Db) -> Result<Latest> {
    // A message's row counts once for being stored, and once more for being shown.
    let sql = "SELECT (SELECT coalesce(max(id), 0) FROM events),
                      (SELECT 2 * coalesce(max(id), 0) FROM messages) - (SELECT count(*) FROM messages WHERE NOT shown)";
    let latest = row(db, sql, (), |row| Ok(Latest { event: row.get(0)?, mail: row.get(1)? }))?;
    Ok(latest.unwrap_or(Latest { event: 0, mail: 0 }))
}

/// A message has a row for each recipient, and goes by the id of the first.
pub fn messages(db: &Db, before: i64, limit: usize) -> Result<Vec<MessageRecord>> {
    let sql = "SELECT id, sender, request, text, at FROM messages AS this WHERE id < ?
                 AND id = (SELECT min(id) FROM messages WHERE sender = this.sender AND request = this.request)
               ORDER BY id DESC LIMIT ?";
    rows(db, sql, (before, limit), |row| {
        let (sender, request): (String, String) = (row.get(1)?, row.get(2)?);
        let sql = "SELECT recipient, shown FROM messages WHERE sender = ? AND request = ?";
        let recipients = rows(db, sql, (&sender, request), |row| {
            Ok((sessions::name_of(db, &row.get::<_, String>(0)?)?, row.get::<_, bool>(1)?))
        })?;
        let unread = recipients.iter().filter(|(_, shown)| !shown).map(|(name, _)| name.clone());
        Ok(MessageRecord {
            id: row.get(0)?,
            from: sessions::name_of(db, &sender)?,
            unread: unread.collect(),
            to: recipients.into_iter().map(|(name, _)| name).collect(),
            text: row.get(3)?,
            at: row.get(4)?,
        })
    })
}
