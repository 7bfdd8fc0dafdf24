//! The applied changes of one file or one session, and which of them were undone.

use onepen_protocol::{Version, WorkspacePath};

use rusqlite::Connection as Db;

use crate::{
    changes::{self, ChangeHeader, FileRow},
    error::Result,
    kind::ChangeKind,
    sql::{execute, from_word, row, rows},
};

/// Above every seq. SQLite's integers are signed.
pub const LATEST: u64 = i64::MAX as u64;

/// What one applied change did to one file.
#[derive(Clone, Debug)]
pub struct Act {
    pub header: ChangeHeader,
    pub file: FileRow,
}

impl Act {
    /// Makes a command's act end where `next` does, if that is its put-back. Says whether it is.
    pub fn absorb_put_back(&mut self, next: &Act) -> bool {
        let follows = self.header.kind.is_command()
            && next.header.kind == ChangeKind::PutBack
            && (&next.header.actor, &next.file.path) == (&self.header.actor, &self.file.path)
            && next.file.old == self.file.new
            && (self.file.source.is_none() || next.file.new.is_some());
        if follows {
            (self.file.new, self.file.new_mode) = (next.file.new, next.file.new_mode);
        }
        follows
    }

    /// What `path`, which is one of the act's own, held before and after.
    pub fn at_path(&self, path: &WorkspacePath) -> (Option<Version>, Option<Version>) {
        match &self.file.source {
            None => (self.file.old, self.file.new),
            Some(source) if source == path => (self.file.old, None),
            Some(_) => (None, self.file.new),
        }
    }
}

/// From a row that starts with a change's seq, session, id, kind and time.
fn header(row: &rusqlite::Row) -> Result<ChangeHeader> {
    Ok(ChangeHeader {
        seq: row.get(0)?,
        actor: row.get::<_, String>(1)?.into(),
        id: row.get(2)?,
        kind: from_word(row.get(3)?)?,
        fingerprint: None,
        at: row.get(4)?,
    })
}

/// The ids of the next events, each with its change if that was applied.
pub fn events_after(db: &Db, event: u64, limit: usize) -> Result<Vec<(u64, Option<ChangeHeader>)>> {
    let sql = "SELECT seq, session, changes.id, changes.kind, at, events.id, outcome = 'applied'
               FROM events JOIN changes USING (seq) WHERE events.id > ? ORDER BY events.id LIMIT ?";
    rows(db, sql, (event, limit), |row| {
        Ok((row.get(5)?, row.get::<_, bool>(6)?.then(|| header(row)).transpose()?))
    })
}

pub fn header_of(db: &Db, seq: u64) -> Result<Option<ChangeHeader>> {
    row(db, "SELECT seq, session, id, kind, at FROM changes WHERE seq = ?", [seq], header)
}

fn acts(db: &Db, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Act>> {
    let sql = format!(
        "SELECT seq, session, id, kind, at, path, source, effect, old, new, old_mode, new_mode
         FROM files CROSS JOIN changes USING (seq)
         WHERE outcome = 'applied' AND effect != 'unchanged' AND {condition}"
    );
    rows(db, &sql, params, |row| {
        Ok(Act {
            header: header(row)?,
            file: FileRow {
                path: from_word(row.get(5)?)?,
                source: from_word(row.get(6)?)?,
                effect: from_word(row.get(7)?)?,
                old: row.get::<_, Option<_>>(8)?.map(Version),
                new: row.get::<_, Option<_>>(9)?.map(Version),
                old_mode: row.get(10)?,
                new_mode: row.get(11)?,
            },
        })
    })
}

pub fn of_change(db: &Db, seq: u64) -> Result<Vec<Act>> {
    acts(db, "seq = ? ORDER BY position", [seq])
}

/// The last `limit` acts below `seq` that changed a path or moved its file away, oldest first.
pub fn before(db: &Db, path: &WorkspacePath, seq: u64, limit: usize) -> Result<Vec<Act>> {
    let mut found = Vec::new();
    for column in ["source", "path"] {
        let condition = format!("{column} = ? AND seq < ? ORDER BY seq DESC LIMIT ?");
        found.extend(acts(db, &condition, (path.as_str(), seq, limit))?);
    }
    found.sort_by_key(|act| act.header.seq);
    Ok(found.split_off(found.len().saturating_sub(limit)))
}

/// The newest `limit` acts above `seq`, newest first.
pub fn since(db: &Db, seq: u64, limit: usize) -> Result<Vec<Act>> {
    acts(db, "seq > ? ORDER BY seq DESC LIMIT ?", (seq, limit))
}

/// The first act above `seq` with this path as its `column`: `path` or `source`.
pub fn after(db: &Db, column: &str, path: &WorkspacePath, seq: u64) -> Result<Option<Act>> {
    let condition = format!("{column} = ? AND seq > ? ORDER BY seq LIMIT 1");
    Ok(acts(db, &condition, (path.as_str(), seq))?.pop())
}

/// The seq, id and session of up to `limit` changes whose id starts with `start`.
pub fn with_id(db: &Db, start: &str, limit: usize) -> Result<Vec<(u64, String, String)>> {
    let sql = "SELECT seq, id, session FROM changes
               WHERE id >= ?1 AND id < ?1 || char(0x10ffff) ORDER BY id LIMIT ?2";
    rows(db, sql, (start, limit), |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
}

pub fn id_of(db: &Db, seq: u64) -> Result<Option<String>> {
    row(db, "SELECT id FROM changes WHERE seq = ?", [seq], |row| Ok(row.get(0)?))
}

/// Notes that the change `seq`, if it lands, takes back what `target` did to `path`.
pub fn note_undo(db: &Db, seq: u64, target: u64, path: &WorkspacePath) -> Result<()> {
    execute(db, "INSERT OR IGNORE INTO undoes VALUES (?, ?, ?)", (seq, target, path.as_str()))
}

/// The changes that the undo `seq` took back, oldest first.
pub fn targets(db: &Db, seq: u64) -> Result<Vec<u64>> {
    let sql = "SELECT DISTINCT target FROM undoes WHERE seq = ? ORDER BY target";
    rows(db, sql, [seq], |row| Ok(row.get(0)?))
}

/// The id of the undo that has taken an act back, unless that was undone in turn.
pub fn undone_by(db: &Db, act: &Act) -> Result<Option<String>> {
    let sql = "SELECT seq FROM undoes JOIN changes USING (seq)
               WHERE target = ? AND path IN (?, ?) AND outcome = 'applied' ORDER BY seq DESC LIMIT 1";
    let source = act.file.source.as_ref().map(WorkspacePath::as_str);
    let (mut seq, mut stands) = (act.header.seq, None);
    // Each undo in the chain reverses the verdict of the one before it.
    while let Some(undo) =
        row(db, sql, (seq, act.file.path.as_str(), source), |row| Ok(row.get(0)?))?
    {
        (seq, stands) = (undo, stands.xor(Some(undo)));
    }
    stands.map_or(Ok(None), |undo| id_of(db, undo))
}

/// The id of one of the undos, if they have taken a change back in every file.
pub fn wholly_undone_by(db: &Db, seq: u64) -> Result<Option<String>> {
    let was_ever = row(db, "SELECT 1 FROM undoes WHERE target = ?", [seq], |_| Ok(()))?.is_some();
    let mut acts = if was_ever { of_change(db, seq)? } else { return Ok(None) };
    if acts.is_empty()
        && let Some(header) = header_of(db, seq)?
    {
        // An adoption names files, and changes none.
        let act = |file| Act { header: header.clone(), file };
        acts.extend(changes::files(db, seq)?.into_iter().map(act));
    }
    let undos = acts.iter().map(|act| undone_by(db, act)).collect::<Result<Option<Vec<_>>>>()?;
    Ok(undos.and_then(|mut undos| undos.pop()))
}

/// Every distinct value of a `column` of `files` that is `path` or lies below it. It seeks from
/// each to the next, so a file's many changes cost nothing.
pub fn names_within(db: &Db, column: &str, path: &WorkspacePath) -> Result<Vec<String>> {
    // "0" is the character after "/", so the range is all that lies below the path.
    let sql = format!("SELECT min({column}) FROM files WHERE {column} > ? AND {column} < ? || '0'");
    let (mut names, mut last) = (vec![path.as_str().to_owned()], format!("{}/", path.as_str()));
    while let Some(name) =
        row(db, &sql, (&last, path.as_str()), |row| Ok(row.get::<_, Option<String>>(0)?))?.flatten()
    {
        last.clone_from(&name);
        names.push(name);
    }
    Ok(names)
}
