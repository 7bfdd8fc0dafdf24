//! Each file's [`TrackedFile`], and the adoptions that changed their owners.

use std::collections::{BTreeMap, BTreeSet};

use onepen_ownership::{Actor, Change, TrackedFile};
use onepen_protocol::{Version, WallMs, WorkspacePath};
use rusqlite::{Connection as Db, params};

use crate::{
    contents::{self, Blob},
    error::{Error, Result},
    sql::{execute, from_word, row, rows},
};

/// The most that a record holds, by which it is looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    CommittedWork,
    /// Work that may come back, as from a stash.
    DroppedWork,
    /// Uncommitted changes, none of them a session's.
    PersonsWork,
    SessionsWork,
}

/// What an actor has to do with a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// It may have made another's change, or has dropped one.
    Other,
    Author,
    UncertainAuthor,
}

/// An actor with more files than the first number has only the second listed in brief.
const BRIEF_FILES: (usize, usize) = (200, 20);

/// A record that is ready to be stored.
pub struct Encoded {
    /// The text that it describes. Its bytes are here only if history may lack them.
    version: Option<Version>,
    blob: Option<Blob>,
    origin: Option<String>,
    holds: Holds,
    /// Each with its most notable part, and the time of its newest change.
    actors: BTreeMap<Actor, (Part, WallMs)>,
    awaited: bool,
    record: Vec<u8>,
}

impl Encoded {
    /// `None` for a record that need not be kept.
    pub fn of(db: &Db, path: &WorkspacePath, file: &TrackedFile) -> Result<Option<Self>> {
        if file.is_empty() {
            return Ok(None);
        }
        let mut blob = file.current().map(|current| Blob::new(current.bytes));
        let version = blob.as_ref().map(Blob::version);
        if let Some(version) = version
            && contents::has(db, version)?
        {
            blob = None;
        }
        let changes = file.changes();
        let mut actors = BTreeMap::new();
        for change in changes.iter().copied().chain(file.unreadable()).chain(file.droppers()) {
            let part = match changes.binary_search_by_key(&change.seq, |change| change.seq) {
                Ok(_) if change.is_uncertain() => Part::UncertainAuthor,
                Ok(_) => Part::Author,
                Err(_) if file.unreadable() == Some(change) => Part::Author,
                Err(_) => Part::Other,
            };
            let candidates = change.candidates.iter().map(|actor| (actor, Part::Other));
            for (actor, part) in candidates.chain([(&change.actor, part)]) {
                let known = actors.entry(actor.clone()).or_insert((part, change.at));
                *known = (part.max(known.0), change.at.max(known.1));
            }
        }
        let holds = match (actors.keys().any(Actor::is_session), changes.is_empty()) {
            (true, false) => Holds::SessionsWork,
            (true, true) if file.unreadable().is_some() => Holds::SessionsWork,
            (false, false) => Holds::PersonsWork,
            (_, true) if file.has_dropped_work() => Holds::DroppedWork,
            (_, true) => Holds::CommittedWork,
        };
        let mut names = file.committed_name().into_iter().chain(file.names());
        Ok(Some(Self {
            version,
            blob,
            origin: names.find(|name| *name != path.as_str()).map(String::from),
            holds,
            actors,
            awaited: file.awaits_commit(),
            record: contents::compress(&file.encode())?,
        }))
    }

    fn store_text(&self, db: &Db) -> Result<Option<[u8; 32]>> {
        self.blob.iter().try_for_each(|blob| contents::store(db, blob))?;
        Ok(self.version.map(|version| version.0))
    }
}

pub fn save(db: &Db, path: &WorkspacePath, file: Option<&Encoded>, at: WallMs) -> Result<()> {
    execute(db, "DELETE FROM work_actors WHERE path = ?", [path.as_str()])?;
    for (actor, (part, at)) in file.iter().flat_map(|file| &file.actors) {
        let values = (actor.id(), *part as u8, at, path.as_str());
        execute(db, "INSERT INTO work_actors VALUES (?, ?, ?, ?)", values)?;
    }
    let Some(file) = file else {
        return execute(db, "DELETE FROM work WHERE path = ?", [path.as_str()]);
    };
    let Encoded { origin, holds, awaited, record, .. } = file;
    let values =
        params![path.as_str(), file.store_text(db)?, origin, *holds as u8, awaited, at, record];
    execute(db, "INSERT OR REPLACE INTO work VALUES (?, ?, ?, ?, ?, ?, ?)", values)
}

pub fn load(db: &Db, path: &WorkspacePath) -> Result<Option<TrackedFile>> {
    row(db, "SELECT version, record FROM work WHERE path = ?", [path.as_str()], |row| {
        decode(db, row)
    })
}

fn decode(db: &Db, row: &rusqlite::Row) -> Result<TrackedFile> {
    let version = row.get::<_, Option<_>>(0)?.map(Version);
    let text = version.map(|version| contents::load(db, version)).transpose()?.flatten();
    let record = contents::decompress(&row.get::<_, Vec<u8>>(1)?);
    record
        .and_then(|record| TrackedFile::decode(&record, text.as_ref().map_or(&[], Blob::bytes)))
        .ok_or_else(|| Error::damaged("the record of a file's work does not fit its text"))
}

/// The most that a path's record holds, and when it was last changed.
pub fn summary(db: &Db, path: &WorkspacePath) -> Result<Option<(Holds, WallMs)>> {
    row(db, "SELECT holds, at FROM work WHERE path = ?", [path.as_str()], |row| {
        let all = [Holds::DroppedWork, Holds::PersonsWork, Holds::SessionsWork];
        let number: u8 = row.get(0)?;
        let holds = all.into_iter().find(|holds| *holds as u8 == number);
        Ok((holds.unwrap_or(Holds::CommittedWork), row.get(1)?))
    })
}

/// The paths whose records hold at least this much.
pub fn paths(db: &Db, least: Holds) -> Result<BTreeSet<WorkspacePath>> {
    let sql = "SELECT path FROM work WHERE holds >= ?";
    Ok(rows(db, sql, [least as u8], |row| from_word(row.get(0)?))?.into_iter().collect())
}

/// The paths whose records may hold something of these actors'.
pub fn paths_of(db: &Db, actors: &[Actor]) -> Result<BTreeSet<WorkspacePath>> {
    let (sql, mut paths) = ("SELECT path FROM work_actors WHERE actor = ?", BTreeSet::new());
    for actor in actors {
        paths.extend(rows(db, sql, [actor.id()], |row| from_word(row.get(0)?))?);
    }
    Ok(paths)
}

/// The paths at which there is uncommitted work, but of an actor's very many only the newest.
#[derive(Default)]
pub struct Brief {
    pub paths: BTreeSet<WorkspacePath>,
    /// For each author: in how many files, and whether some of those were passed over.
    pub counts: Vec<(Actor, usize, bool)>,
}

pub fn brief(db: &Db) -> Result<Brief> {
    let sql = "SELECT actor, part, count(*) FROM work_actors WHERE part > 0 GROUP BY actor, part";
    let groups: Vec<(String, u8, usize)> = rows(db, sql, [], |row| Ok(row.try_into()?))?;
    let mut brief = Brief::default();
    for (actor, part, count) in groups {
        let listed = if count > BRIEF_FILES.0 { BRIEF_FILES.1 } else { count };
        let sql =
            "SELECT path FROM work_actors WHERE actor = ? AND part = ? ORDER BY at DESC LIMIT ?";
        brief.paths.extend(rows(db, sql, (&actor, part, listed), |row| from_word(row.get(0)?))?);
        brief.counts.push((actor.into(), count, listed < count));
    }
    Ok(brief)
}

/// Those of these paths that [`watched_paths`] would give.
pub fn watched_among(db: &Db, paths: Vec<WorkspacePath>) -> Result<BTreeSet<WorkspacePath>> {
    let sql = "SELECT 1 FROM work WHERE (path = ?1 OR origin = ?1) AND +holds > 0";
    let mut watched = BTreeSet::new();
    for path in paths {
        watched.extend(row(db, sql, [path.as_str()], |_| Ok(()))?.map(|()| path));
    }
    Ok(watched)
}

/// Where work of at most this kind is, or may come back: a stash can bring a file back under its
/// other name.
pub fn watched_paths(db: &Db, most: Holds) -> Result<BTreeSet<WorkspacePath>> {
    let sql = "SELECT path, origin FROM work WHERE holds BETWEEN 1 AND ?";
    let names =
        rows(db, sql, [most as u8], |row| Ok([row.get::<_, Option<String>>(0)?, row.get(1)?]))?;
    names.into_iter().flatten().flatten().map(|name| from_word(name.into())).collect()
}

/// The paths whose records a commit can concern that changes these files.
pub fn concerned_by(db: &Db, changed: &[WorkspacePath]) -> Result<BTreeSet<WorkspacePath>> {
    let path = |row: &rusqlite::Row| from_word(row.get(0)?);
    let mut paths = BTreeSet::from_iter(rows(db, "SELECT path FROM work WHERE awaited", [], path)?);
    for changed in changed {
        // Git may ignore case. With `OR`, SQLite would use neither index.
        let sql = "SELECT path FROM work WHERE path = ?1 COLLATE NOCASE \
                   UNION ALL SELECT path FROM work WHERE origin = ?1";
        paths.extend(rows(db, sql, [changed.as_str()], path)?);
    }
    Ok(paths)
}

/// Whether any record has held no uncommitted change since the time `until`.
pub fn has_ended(db: &Db, until: WallMs) -> Result<bool> {
    let sql = "SELECT 1 FROM work INDEXED BY ended_work WHERE holds < 2 AND at < ?";
    Ok(row(db, sql, [until], |_| Ok(()))?.is_some())
}

pub fn drop_ended(db: &Db, until: WallMs) -> Result<()> {
    let ended = "SELECT path FROM work INDEXED BY ended_work WHERE holds < 2 AND at < ?";
    execute(db, &format!("DELETE FROM work_actors WHERE path IN ({ended})"), [until])?;
    execute(db, "DELETE FROM work INDEXED BY ended_work WHERE holds < 2 AND at < ?", [until])
}

/// Erases all that is on record of the work at a path.
pub fn erase(db: &Db, path: &WorkspacePath) -> Result<()> {
    save(db, path, None, 0)?;
    save_pre_conflict(db, path, None)
}

/// A file's record from before git stopped on a conflict.
pub struct PreConflictState {
    pub file: TrackedFile,
    /// A tool has changed the file since, and so has had the last word on it.
    pub overtaken: bool,
}

pub fn pre_conflict_paths(db: &Db) -> Result<Vec<WorkspacePath>> {
    rows(db, "SELECT path FROM pre_conflict", [], |row| from_word(row.get(0)?))
}

pub fn pre_conflict(db: &Db, path: &WorkspacePath) -> Result<Option<PreConflictState>> {
    let sql = "SELECT version, record, overtaken FROM pre_conflict WHERE path = ?";
    row(db, sql, [path.as_str()], |row| {
        Ok(PreConflictState { file: decode(db, row)?, overtaken: row.get(2)? })
    })
}

pub fn save_pre_conflict(db: &Db, path: &WorkspacePath, file: Option<&Encoded>) -> Result<()> {
    let Some(file) = file else {
        return execute(db, "DELETE FROM pre_conflict WHERE path = ?", [path.as_str()]);
    };
    let values = (path.as_str(), file.store_text(db)?, &file.record);
    execute(db, "INSERT OR REPLACE INTO pre_conflict VALUES (?, ?, ?, 0)", values)
}

pub fn overtake_pre_conflict(db: &Db, path: &WorkspacePath) -> Result<()> {
    execute(db, "UPDATE pre_conflict SET overtaken = 1 WHERE path = ?", [path.as_str()])
}

/// One change's work in one file, before and after it was given to another.
#[derive(Clone)]
pub struct Adoption {
    pub path: WorkspacePath,
    pub was: Change,
    pub became: Change,
}

pub fn note_adoption(db: &Db, seq: u64, Adoption { path, was, became }: &Adoption) -> Result<()> {
    let [before, after] = [was, became].map(serde_json::to_string);
    let values = (seq, path.as_str(), was.seq, before?, after?);
    execute(db, "INSERT INTO adoptions VALUES (?, ?, ?, ?, ?)", values)
}

pub fn adoptions(db: &Db, seq: u64) -> Result<Vec<Adoption>> {
    rows(db, "SELECT path, was, became FROM adoptions WHERE seq = ?", [seq], |row| {
        let change = |column| Ok::<_, Error>(serde_json::from_str(&row.get::<_, String>(column)?)?);
        Ok(Adoption { path: from_word(row.get(0)?)?, was: change(1)?, became: change(2)? })
    })
}

/// A file in which format 1 had work, and which has no record yet.
pub struct Format1Work {
    pub path: WorkspacePath,
    /// Of its oldest change.
    pub seq: u64,
    /// What it held before git stopped on a conflict, in hex. Empty for an absent file.
    pub pre_conflict: Option<String>,
}

pub fn format1(db: &Db) -> Result<Vec<Format1Work>> {
    rows(db, "SELECT path, seq, pre_conflict FROM format1_work", [], |row| {
        Ok(Format1Work {
            path: from_word(row.get(0)?)?,
            seq: row.get(1)?,
            pre_conflict: row.get(2)?,
        })
    })
}

pub fn clear_format1(db: &Db) -> Result<()> {
    execute(db, "DELETE FROM format1_work", [])
}
