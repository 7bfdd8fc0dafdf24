//! Questions about past changes.

use onepen_protocol::{
    Version, WallMs, WorkspacePath,
    records::{ChangeRecord, Event, FileRecord, Freeze, Kept, OUTSIDE},
};

use rusqlite::Connection as Db;

use crate::{
    changes,
    error::{Error, Result},
    lineage, sessions,
    sql::{from_word, json, row, rows},
};

/// The most records in one reply.
pub const PAGE: usize = 1_000;

/// The most sessions that one sentence names.
pub const NAMES: usize = 4;

/// Who stands between two versions of a file.
#[derive(Clone, Debug, Default)]
pub struct Authors {
    /// The first few of the other sessions, in the order of their first change.
    pub names: Vec<String>,
    /// How many more there are.
    pub more: usize,
    /// A program other than onepen has written the file.
    pub outside: bool,
}

pub fn record(db: &Db, seq: u64) -> Result<ChangeRecord> {
    let files = changes::files(db, seq)?;
    let kept = rows(db, "SELECT path, version FROM kept WHERE seq = ?", [seq], |row| {
        Ok(Kept { path: from_word(row.get(0)?)?, version: Version(row.get(1)?) })
    })?;
    let mut paths: Vec<_> =
        files.iter().flat_map(|file| file.source.iter().chain([&file.path])).cloned().collect();
    let mut seen = std::collections::HashSet::new();
    paths.retain(|path| seen.insert(path.clone()));
    let files = files.into_iter().filter_map(|file| {
        Some(FileRecord {
            effect: file.effect?,
            path: file.path,
            from: file.source,
            old: file.old,
            new: file.new,
        })
    });
    let sql = "SELECT id, session, kind, outcome, at, refusal FROM changes WHERE seq = ?";
    let head = row(db, sql, [seq], |row| {
        Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?))
    })?;
    let (id, session_id, kind, outcome, at, refusal): (_, String, _, _, _, _) =
        head.ok_or_else(|| Error::damaged("a change's record is gone"))?;
    Ok(ChangeRecord {
        id,
        seq,
        session: sessions::name_of(db, &session_id)?,
        session_id,
        kind,
        outcome: from_word(outcome)?,
        at,
        paths,
        files: files.collect(),
        refusal: json(refusal)?,
        kept,
        command: None,
        undone_by: None,
    })
}

/// The text of the command whose first change this is, while that is on record.
pub fn command_text(db: &Db, change: &ChangeRecord) -> Result<Option<String>> {
    let sql = "SELECT command ->> '$.begin.label' FROM commands WHERE session = ? AND id = ?";
    Ok(row(db, sql, (&change.session_id, &change.id), |row| Ok(row.get(0)?))?.flatten())
}

/// The newest changes below `before`, of the sessions with these ids and on or below a path.
pub fn newest(
    db: &Db,
    sessions: Option<&[String]>,
    path: Option<&WorkspacePath>,
    before: u64,
    limit: usize,
) -> Result<Vec<u64>> {
    let seq = |row: &rusqlite::Row| Ok(row.get::<_, u64>(0)?);
    let mut found = Vec::new();
    match (path, sessions) {
        (None, None) => {
            found = rows(
                db,
                "SELECT seq FROM changes WHERE seq < ? ORDER BY seq DESC LIMIT ?",
                (before, limit),
                seq,
            )?
        }
        (None, Some(sessions)) => {
            for session in sessions {
                let sql = "SELECT seq FROM changes WHERE session = ? AND seq < ? ORDER BY seq DESC LIMIT ?";
                found.extend(rows(db, sql, (session, before, limit), seq)?);
            }
        }
        (Some(path), sessions) => {
            let sessions = sessions.map(serde_json::to_string).transpose()?;
            // No change of these sessions lies at or below `floor`, and then none that is wanted.
            let sql =
                "SELECT ifnull(min((SELECT min(seq) FROM changes WHERE session = value)), ?2) - 1
                       FROM json_each(?1)";
            let first = sessions.as_ref().map(|ids| row(db, sql, (ids, before.max(1)), seq));
            let mut floor = first.transpose()?.flatten().unwrap_or(0);
            for column in ["path", "source"] {
                let sql = format!(
                    "SELECT seq FROM files WHERE {column} = ?1 AND seq < ?2 AND seq > ?3 AND (?5 IS NULL OR
                       (SELECT session FROM changes WHERE changes.seq = files.seq) IN (SELECT value FROM json_each(?5)))
                     ORDER BY seq DESC LIMIT ?4"
                );
                for name in lineage::names_within(db, column, path)? {
                    found.extend(rows(db, &sql, (name, before, floor, limit, &sessions), seq)?);
                    if found.len() > 2 * limit {
                        keep_newest(&mut found, limit);
                        floor = found
                            .last()
                            .filter(|_| found.len() == limit)
                            .map_or(floor, |last| *last);
                    }
                }
            }
        }
    }
    keep_newest(&mut found, limit);
    Ok(found)
}

pub(crate) fn keep_newest(seqs: &mut Vec<u64>, limit: usize) {
    seqs.sort_unstable_by(|a, b| b.cmp(a));
    seqs.dedup();
    seqs.truncate(limit);
}

pub fn events(db: &Db, after: u64) -> Result<Vec<Event>> {
    rows(
        db,
        "SELECT id, kind, seq FROM events WHERE id > ? ORDER BY id LIMIT ?",
        (after, PAGE),
        |row| Ok(Event { id: row.get(0)?, kind: row.get(1)?, change: record(db, row.get(2)?)? }),
    )
}

/// The paths of the open changes, with the reasons on record.
pub fn freezes(db: &Db) -> Result<Vec<Freeze>> {
    let mut frozen = Vec::new();
    for seq in changes::open_changes(db)? {
        let change = record(db, seq)?;
        let doubt = changes::intent(db, seq)?.and_then(|intent| intent.doubt);
        let reason = doubt.unwrap_or_else(|| {
            "the change was cut short, and the next coordinator will check it".into()
        });
        let freeze = |path| Freeze {
            path,
            change: change.id.clone(),
            session: change.session.clone(),
            reason: reason.clone(),
        };
        frozen.extend(change.paths.iter().cloned().map(freeze));
    }
    Ok(frozen)
}

/// Who, other than `asker`, took a file from the version `from`, which it had at `seq`, to `to`.
/// Wherever one change does not start from the last one's result, an outside program came between.
pub fn authors(
    db: &Db,
    path: &WorkspacePath,
    asker: &str,
    (seq, from): (u64, Version),
    to: Version,
) -> Result<Authors> {
    let sql = "SELECT session, old, new FROM files JOIN changes USING (seq)
               WHERE path = ? AND seq > ? AND outcome = 'applied' AND effect != 'unchanged' ORDER BY seq";
    let (mut ids, mut outside, mut last) = (Vec::new(), false, Some(from.0));
    rows(db, sql, (path.as_str(), seq), |row| {
        let (session, old, new): (String, Option<[u8; 32]>, _) =
            (row.get(0)?, row.get(1)?, row.get(2)?);
        outside |= (old != last && old.is_some() && last.is_some()) || session == OUTSIDE;
        if session != asker && session != OUTSIDE && !ids.contains(&session) {
            ids.push(session);
        }
        last = new;
        if last == Some(from.0) {
            (ids, outside) = (Vec::new(), false);
        }
        Ok(())
    })?;
    let names =
        ids.iter().take(NAMES).map(|id| sessions::name_of(db, id)).collect::<Result<_>>()?;
    Ok(Authors {
        names,
        more: ids.len().saturating_sub(NAMES),
        outside: outside || last != Some(to.0),
    })
}

/// Who took a path away after `seq`, and where they moved it, if that was the last word on it.
pub fn fate(
    db: &Db,
    path: &WorkspacePath,
    seq: u64,
) -> Result<Option<(String, Option<WorkspacePath>)>> {
    let sql = "SELECT session, path, effect FROM changes JOIN (
                   SELECT * FROM files WHERE path = ?1 AND seq > ?2 UNION ALL SELECT * FROM files WHERE source = ?1 AND seq > ?2
               ) USING (seq) WHERE outcome = 'applied' ORDER BY seq DESC, source IS NULL LIMIT 1";
    let last = row(db, sql, (path.as_str(), seq), |row| {
        Ok((
            row.get::<_, String>(0)?,
            from_word::<WorkspacePath>(row.get(1)?)?,
            row.get::<_, String>(2)?,
        ))
    })?;
    match last {
        Some((session, to, effect))
            if session != OUTSIDE && (to != *path || effect == "deleted") =>
        {
            Ok(Some((sessions::name_of(db, &session)?, Some(to).filter(|to| to != path))))
        }
        _ => Ok(None),
    }
}

/// A session other than `asker` that has changed a path since the time `since`.
pub fn recent_author(
    db: &Db,
    path: &WorkspacePath,
    asker: &str,
    since: WallMs,
) -> Result<Option<String>> {
    let sql = "SELECT session, at, source, seq FROM files JOIN changes USING (seq)
               WHERE path = ? AND seq < ? AND outcome = 'applied' AND effect != 'unchanged'
                 AND (session NOT IN (?, ?) OR source IS NOT NULL)
               ORDER BY seq DESC LIMIT 1";
    let (mut path, mut before) = (path.as_str().to_owned(), i64::MAX);
    loop {
        let last = row(db, sql, (&path, before, asker, OUTSIDE), |row| {
            let (session, at): (String, WallMs) = (row.get(0)?, row.get(1)?);
            Ok((session, at, row.get(2)?, row.get(3)?))
        })?;
        match last.filter(|(_, at, ..)| *at >= since) {
            // Moving a file does not make another's lines one's own.
            Some((session, _, Some(source), seq)) if [asker, OUTSIDE].contains(&&*session) => {
                (path, before) = (source, seq);
            }
            last => return last.map(|(session, ..)| sessions::name_of(db, &session)).transpose(),
        }
    }
}
