//! Finds changes by a path, a command or a session's name, in a time that does not grow with history.
//!
//! Each change that has ended has one text in a trigram index. Its words are in lower case, so a
//! mark in upper case is never found by them. The text has the earlier names of the change's files
//! too. Their later names are found by going back from each move.

use onepen_protocol::WorkspacePath;
use rusqlite::Connection as Db;

use crate::{
    changes,
    error::Result,
    history, retention,
    sql::{execute, row, rows},
};

/// The change moved a file.
const MOVED: &str = "MOVED";
/// Before the session's name.
const BY: &str = "BY";
/// Before the command's text, which a trigger cuts off when the command goes off the record.
const RAN: &str = "RAN";
/// How many moves a file is followed through.
const MOVES: usize = 32;
/// The changes that one transaction indexes.
const STEP: usize = 256;
/// Whether a change is of a session in the JSON array `?1`, if there is one.
const IS_OF_SESSIONS: &str = "(?1 IS NULL OR session IN (SELECT value FROM json_each(?1)))";

/// What is looked for: any of these pieces of a change's text.
pub struct Wanted(Vec<String>);

impl Wanted {
    /// A part of a path, of a command or of a session's name.
    pub fn text(text: &str) -> Self {
        Self(vec![folded(text)])
    }

    /// A file, or all in a folder.
    pub fn path(path: &WorkspacePath) -> Self {
        Self(["\n", "/"].map(|end| format!("\n{}{end}", folded(path.as_str()))).into())
    }

    pub fn fits(&self, path: &WorkspacePath) -> bool {
        self.is_in(&format!("\n{}\n", folded(path.as_str())))
    }

    fn is_in(&self, text: &str) -> bool {
        self.0.iter().any(|piece| text.contains(piece))
    }

    fn globs(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|piece| {
            format!("*{}*", piece.replace('[', "[[]").replace('*', "[*]").replace('?', "[?]"))
        })
    }
}

/// Neither case nor the way of a slash matters.
fn folded(text: &str) -> String {
    text.replace('\\', "/").chars().flat_map(char::to_lowercase).collect()
}

/// A name, and the seqs between which one file had it.
struct Span {
    name: String,
    seqs: std::ops::Range<u64>,
}

/// The names of the file that was at `path` just below `seq`, newest first.
fn spans(db: &Db, path: &WorkspacePath, seq: u64) -> Result<Vec<Span>> {
    let last_move = |column: &str, index: &str, name: &str, below: u64| {
        let sql = format!(
            "SELECT seq, source FROM files INDEXED BY {index} CROSS JOIN changes USING (seq)
             WHERE {column} = ? AND source IS NOT NULL AND seq < ? AND outcome = 'applied'
             ORDER BY seq DESC LIMIT 1"
        );
        row(db, &sql, (name, below), |row| Ok((row.get::<_, u64>(0)?, row.get::<_, String>(1)?)))
    };
    let (mut spans, mut next) = (Vec::new(), Some((seq, path.as_str().to_owned())));
    while let Some((end, name)) = next.take_if(|_| spans.len() <= MOVES) {
        // Before the name was last given up, it was another file's.
        let freed = last_move("source", "files_by_source", &name, end)?.map_or(0, |(seq, _)| seq);
        next = last_move("path", "moves_by_path", &name, end)?;
        next.take_if(|(seq, _)| *seq < freed);
        spans.push(Span { name, seqs: next.as_ref().map_or(freed, |(seq, _)| *seq)..end });
    }
    Ok(spans)
}

fn text_of(db: &Db, seq: u64) -> Result<String> {
    let (mut text, files) = (String::from("\n"), changes::files(db, seq)?);
    for file in &files {
        let mut names: Vec<_> =
            spans(db, file.old_path(), seq)?.into_iter().map(|span| span.name).collect();
        names.push(file.path.as_str().to_owned());
        names.dedup();
        text.extend(names.iter().map(|name| folded(name) + "\n"));
    }
    if files.iter().any(|file| file.source.is_some()) {
        text += MOVED;
    }
    let change = history::record(db, seq)?;
    text.extend([BY, &folded(&change.session)]);
    if let Some(command) = history::command_text(db, &change)? {
        text.extend([RAN, &folded(&command)]);
    }
    Ok(text)
}

/// The last event that the index takes into account.
pub fn indexed(db: &Db) -> Result<u64> {
    Ok(row(db, "SELECT searchable FROM upkeep", [], |row| Ok(row.get(0)?))?.unwrap_or(0))
}

/// Takes the next events into the index.
pub fn index_more(db: &Db) -> Result<()> {
    let events = retention::events_after(db, indexed(db)?, STEP)?;
    for (_, seq, _) in &events {
        let sql = "INSERT OR REPLACE INTO search (rowid, text) VALUES (?, ?)";
        execute(db, sql, (seq, text_of(db, *seq)?))?;
    }
    events.last().map_or(Ok(()), |(event, ..)| retention::advance(db, "searchable", *event))
}

/// The newest changes below `before` that have what is wanted, of the sessions with these ids.
pub fn newest(
    db: &Db,
    wanted: &Wanted,
    sessions: Option<&[String]>,
    before: u64,
    limit: usize,
) -> Result<Vec<u64>> {
    let ids = sessions.map(serde_json::to_string).transpose()?;
    let seq = |row: &rusqlite::Row| Ok(row.get::<_, u64>(0)?);
    let mut found = Vec::new();
    let sql = format!(
        "SELECT seq FROM changes INDEXED BY open_changes WHERE outcome = 'unknown' AND {IS_OF_SESSIONS}"
    );
    for open in rows(db, &sql, [&ids], seq)? {
        if open < before && wanted.is_in(&text_of(db, open)?) {
            found.push(open);
        }
    }
    let sql = format!(
        "SELECT seq FROM search CROSS JOIN changes ON seq = search.rowid
         WHERE text GLOB ?2 AND search.rowid < ?3 AND {IS_OF_SESSIONS}
         ORDER BY search.rowid DESC LIMIT ?4"
    );
    for glob in wanted.globs() {
        found.extend(rows(db, &sql, (&ids, glob, before, limit), seq)?);
    }
    history::keep_newest(&mut found, limit);

    // What came before an older move is too old for a page that is full.
    let floor = if found.len() == limit { found.last().copied().unwrap_or(before) } else { 0 };
    let sql = format!(
        "SELECT seq FROM files CROSS JOIN changes USING (seq)
         WHERE path = ?2 AND seq >= ?3 AND seq < ?4 AND {IS_OF_SESSIONS} ORDER BY seq DESC LIMIT ?5"
    );
    for Span { name, seqs } in earlier_names(db, wanted, floor)? {
        let params = (&ids, name, seqs.start.max(floor), seqs.end.min(before), limit);
        found.extend(rows(db, &sql, params, seq)?);
    }
    history::keep_newest(&mut found, limit);
    Ok(found)
}

/// The names that files had before a move above `floor` gave them a wanted one.
fn earlier_names(db: &Db, wanted: &Wanted, floor: u64) -> Result<Vec<Span>> {
    let sql = format!(
        "SELECT seq FROM search CROSS JOIN changes ON seq = search.rowid
         WHERE text GLOB '*{MOVED}*' AND text GLOB ? AND search.rowid > ? AND outcome = 'applied'"
    );
    let mut found = Vec::new();
    for glob in wanted.globs() {
        for seq in rows(db, &sql, (glob, floor), |row| Ok(row.get(0)?))? {
            for file in changes::files(db, seq)? {
                if wanted.fits(&file.path) && !wanted.fits(file.old_path()) {
                    found.extend(spans(db, file.old_path(), seq)?);
                }
            }
        }
    }
    Ok(found)
}
