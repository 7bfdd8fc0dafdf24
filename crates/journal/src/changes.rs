//! The life of a change in the journal: its intent, its outcome, and its one event.
//!
//! A change's row is never deleted, so that a retry of its id acts only once.

use onepen_disk::Step;
use onepen_ownership::Actor;
use onepen_protocol::{
    Refusal, Version, WallMs, WorkspacePath,
    change::{ChangeResult, Effect, Outcome},
};
use rusqlite::params;

use rusqlite::Connection as Db;

use crate::{
    contents::{self, Blob},
    error::{Error, Result},
    kind::ChangeKind,
    sql::{execute, from_word, json, row, rows, word},
};

/// Who makes a change, and under which id.
#[derive(Clone, Debug)]
pub struct ChangeHeader {
    /// Taken while the change's paths are locked, so that it orders each path's changes.
    pub seq: u64,
    pub actor: Actor,
    pub id: String,
    pub kind: ChangeKind,
    pub fingerprint: Option<Version>,
    pub at: WallMs,
}

/// What a change does to one file.
#[derive(Clone, Debug)]
pub struct FileRow {
    pub path: WorkspacePath,
    pub source: Option<WorkspacePath>,
    pub effect: Option<Effect>,
    pub old: Option<Version>,
    pub new: Option<Version>,
    pub old_mode: Option<u32>,
    pub new_mode: Option<u32>,
}

impl FileRow {
    /// Its path, after the one that the file came from.
    pub fn paths(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.source.iter().chain([&self.path])
    }

    /// Where the file was before.
    pub fn old_path(&self) -> &WorkspacePath {
        self.source.as_ref().unwrap_or(&self.path)
    }

    /// A path that a change named before it was refused.
    pub fn named(path: WorkspacePath) -> Self {
        Self {
            path,
            source: None,
            effect: None,
            old: None,
            new: None,
            old_mode: None,
            new_mode: None,
        }
    }
}

/// A change as recovery needs it.
pub struct Intent {
    pub head: ChangeHeader,
    pub outcome: Outcome,
    /// `None` if the stored steps no longer match their seal.
    pub steps: Option<Vec<Step>>,
    /// How many steps are known to have been published.
    pub witnessed: usize,
    pub overruled: bool,
    pub doubt: Option<String>,
}

/// Records a change whose outcome is not known yet, which freezes its paths across a crash.
/// `result` is what a retry is answered if it lands.
pub fn open(
    db: &Db,
    head: &ChangeHeader,
    files: &[FileRow],
    steps: &[Step],
    result: &ChangeResult,
) -> Result<()> {
    insert(db, head, files, Outcome::Unknown, None)?;
    insert_intent(db, head, steps, result)
}

/// Records a change that is over already: refused, without effect, or made by another program.
pub fn record(
    db: &Db,
    head: &ChangeHeader,
    files: &[FileRow],
    result: Option<&ChangeResult>,
) -> Result<()> {
    let refusal = result.and_then(|result| result.refusal.as_ref());
    insert(db, head, files, outcome_of(refusal), refusal)?;
    if let Some(result) = result {
        insert_intent(db, head, &[], result)?;
    }
    let acted = files.iter().any(|file| file.effect != Some(Effect::Unchanged));
    insert_event(db, head.seq, refusal, acted)
}

/// Ends an open change as applied, or as rejected for a reason. One that has ended stays as it is.
pub fn close(db: &Db, seq: u64, refusal: Option<&Refusal>) -> Result<()> {
    let sql = "UPDATE changes SET outcome = ?, refusal = ? WHERE seq = ? AND outcome = 'unknown'";
    execute(
        db,
        sql,
        (word(outcome_of(refusal))?, refusal.map(serde_json::to_string).transpose()?, seq),
    )?;
    if db.changes() == 1 { insert_event(db, seq, refusal, true) } else { Ok(()) }
}

/// Records that the first `steps` steps were published.
pub fn witness(db: &Db, seq: u64, steps: usize) -> Result<()> {
    execute(db, "UPDATE intents SET witnessed = ? WHERE seq = ?", (steps, seq))
}

pub fn overrule(db: &Db, seq: u64) -> Result<()> {
    execute(db, "UPDATE intents SET overruled = 1 WHERE seq = ?", [seq])
}

pub fn note_doubt(db: &Db, seq: u64, doubt: &str) -> Result<()> {
    execute(db, "UPDATE intents SET doubt = ? WHERE seq = ?", (doubt, seq))
}

/// Saves bytes that this change displaced from `path`.
pub fn keep(db: &Db, seq: u64, path: &WorkspacePath, blob: &Blob) -> Result<()> {
    contents::store(db, blob)?;
    execute(
        db,
        "INSERT OR IGNORE INTO kept VALUES (?, ?, ?)",
        (seq, path.as_str(), blob.version().0),
    )
}

pub fn has_kept(db: &Db, seq: u64, version: Version) -> Result<bool> {
    let sql = "SELECT 1 FROM kept JOIN contents USING (version) WHERE seq = ? AND version = ?";
    Ok(row(db, sql, (seq, version.0), |_| Ok(()))?.is_some())
}

/// The versions that any change has displaced from `path`.
pub fn kept_at(db: &Db, path: &WorkspacePath) -> Result<Vec<Version>> {
    let sql = "SELECT DISTINCT version FROM kept WHERE path = ?";
    rows(db, sql, [path.as_str()], |row| Ok(Version(row.get(0)?)))
}

/// The seq and fingerprint of a session's change.
pub fn find(db: &Db, session: &str, id: &str) -> Result<Option<(u64, Option<Version>)>> {
    row(
        db,
        "SELECT seq, fingerprint FROM changes WHERE id = ? AND session = ?",
        (id, session),
        |row| Ok((row.get(0)?, row.get::<_, Option<_>>(1)?.map(Version))),
    )
}

/// The seq and session of a change that was sent with this id: `asker`'s own, or else the newest.
pub fn find_any(db: &Db, asker: &str, id: &str) -> Result<Option<(u64, String)>> {
    let sql = "SELECT seq, session FROM changes WHERE id = ? AND kind != 'status'
               ORDER BY session != ?, seq DESC LIMIT 1";
    row(db, sql, (id, asker), |row| Ok((row.get(0)?, row.get(1)?)))
}

/// Gives a rejected change another id, so that its own can be tried again.
pub fn free_id(db: &Db, session: &str, id: &str) -> Result<()> {
    let sql = "UPDATE changes SET id = printf('raced-%x', seq)
               WHERE session = ? AND id = ? AND outcome = 'rejected'";
    execute(db, sql, (session, id))
}

/// What a retry of a change is answered. An open change has no refusal yet.
pub fn result(db: &Db, seq: u64) -> Result<ChangeResult> {
    let sql = "SELECT id, outcome, refusal, result FROM changes LEFT JOIN intents USING (seq) WHERE seq = ?";
    let result = row(db, sql, [seq], |row| {
        let outcome = from_word(row.get(1)?)?;
        let stored: Option<ChangeResult> = json(row.get(3)?)?;
        let plain = ChangeResult::bare(row.get(0)?, outcome, json(row.get(2)?)?);
        Ok(stored.filter(|stored| stored.outcome == outcome).unwrap_or(plain))
    })?;
    result.ok_or_else(|| Error::damaged("a change's record is gone"))
}

pub fn open_changes(db: &Db) -> Result<Vec<u64>> {
    rows(db, "SELECT seq FROM changes WHERE outcome = 'unknown' ORDER BY seq", [], |row| {
        Ok(row.get(0)?)
    })
}

pub fn intent(db: &Db, seq: u64) -> Result<Option<Intent>> {
    let sql = "SELECT session, id, kind, fingerprint, at, outcome, steps, seal, witnessed, doubt,
                      overruled
               FROM changes LEFT JOIN intents USING (seq) WHERE seq = ?";
    row(db, sql, [seq], |row| {
        let fingerprint = row.get::<_, Option<_>>(3)?.map(Version);
        let head = ChangeHeader {
            seq,
            actor: Actor::from(row.get::<_, String>(0)?),
            id: row.get(1)?,
            kind: from_word(row.get(2)?)?,
            fingerprint,
            at: row.get(4)?,
        };
        let sealed: Option<Vec<u8>> = row.get(7)?;
        let steps = row
            .get::<_, Option<String>>(6)?
            .filter(|steps| sealed.as_deref() == Some(&seal(&head, steps).0));
        Ok(Intent {
            outcome: from_word(row.get(5)?)?,
            steps: steps.and_then(|steps| serde_json::from_str(&steps).ok()),
            witnessed: row.get::<_, Option<_>>(8)?.unwrap_or(0),
            doubt: row.get(9)?,
            overruled: row.get::<_, Option<_>>(10)?.unwrap_or(false),
            head,
        })
    })
}

pub fn files(db: &Db, seq: u64) -> Result<Vec<FileRow>> {
    let sql = "SELECT path, source, effect, old, new, old_mode, new_mode FROM files WHERE seq = ? ORDER BY position";
    rows(db, sql, [seq], |row| {
        Ok(FileRow {
            path: from_word(row.get(0)?)?,
            source: from_word(row.get(1)?)?,
            effect: from_word(row.get(2)?)?,
            old: row.get::<_, Option<_>>(3)?.map(Version),
            new: row.get::<_, Option<_>>(4)?.map(Version),
            old_mode: row.get(5)?,
            new_mode: row.get(6)?,
        })
    })
}

fn outcome_of(refusal: Option<&Refusal>) -> Outcome {
    if refusal.is_some() { Outcome::Rejected } else { Outcome::Applied }
}

fn insert(
    db: &Db,
    head: &ChangeHeader,
    files: &[FileRow],
    outcome: Outcome,
    refusal: Option<&Refusal>,
) -> Result<()> {
    let raw = |version: Option<Version>| version.map(|version| version.0);
    let refusal = refusal.map(serde_json::to_string).transpose()?;
    execute(
        db,
        "INSERT INTO changes (seq, session, id, kind, fingerprint, outcome, at, refusal) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            head.seq,
            head.actor.id(),
            head.id,
            word(head.kind)?,
            raw(head.fingerprint),
            word(outcome)?,
            head.at,
            refusal
        ],
    )?;
    for (position, file) in files.iter().enumerate() {
        let (path, source) = (file.path.as_str(), file.source.as_ref().map(WorkspacePath::as_str));
        execute(
            db,
            "INSERT INTO files (seq, position, path, source, effect, old, new, old_mode, new_mode) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                head.seq,
                position,
                path,
                source,
                word(file.effect)?,
                raw(file.old),
                raw(file.new),
                file.old_mode,
                file.new_mode
            ],
        )?;
    }
    Ok(())
}

fn insert_intent(
    db: &Db,
    head: &ChangeHeader,
    steps: &[Step],
    result: &ChangeResult,
) -> Result<()> {
    let steps = serde_json::to_string(steps)?;
    let sql = "INSERT INTO intents (seq, steps, seal, result) VALUES (?, ?, ?, ?)";
    execute(db, sql, (head.seq, &steps, seal(head, &steps).0, serde_json::to_string(result)?))
}

fn insert_event(db: &Db, seq: u64, refusal: Option<&Refusal>, acted: bool) -> Result<()> {
    let kind = match (refusal, acted) {
        (Some(_), _) => "change.rejected",
        (None, true) => "file.changed",
        (None, false) => "file.noop",
    };
    execute(db, "INSERT INTO events (seq, kind) VALUES (?, ?)", (seq, kind))
}

fn seal(head: &ChangeHeader, steps: &str) -> Version {
    Version::of(
        &[&head.fingerprint.map_or([0; 32], |fingerprint| fingerprint.0), steps.as_bytes()]
            .concat(),
    )
}
