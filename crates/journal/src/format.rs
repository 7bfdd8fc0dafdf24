//! Opens the database and brings it to this release's format. One that is newer or damaged is
//! refused, never made anew: it may hold the only copy of somebody's work.

use std::{
    fs,
    io::{self, Read, Write},
    path::Path,
    time::Duration,
};

use onepen_protocol::{Code, Refusal, printable};
use rusqlite::OpenFlags;

use rusqlite::Connection as Db;

use crate::{
    error::{Error, Result},
    sql::{execute, row},
};

/// The script at index `n` takes format `n` to format `n + 1`. A released script never changes.
const MIGRATIONS: &[&str] = &[include_str!("format1.sql"), include_str!("format2.sql")];

/// Outlasts another process's recovery of the write-ahead log, such as `onepen status`.
const BUSY_WAIT: Duration = Duration::from_secs(5);

/// What one start of a coordinator learns from its journal.
pub struct Start {
    pub id: String,
    pub secret: Vec<u8>,
    pub epoch: u64,
}

/// Opens the database, and raises its epoch durably.
#[expect(clippy::disallowed_methods, reason = "the marker is in the state folder")]
pub(crate) fn open_for_writing(path: &Path) -> Result<Db, Refusal> {
    // SQLite takes an emptied file for a new database. This marker tells the two apart.
    let marker = path.with_extension("made");
    let size = fs::metadata(path).map(|file| file.len()).ok();
    if size.is_none() && marker.exists() {
        fs::remove_file(&marker).map_err(|error| refuse(path, &error.into()))?;
    }
    let was_made = size.is_some() && marker.exists();
    if was_made && size == Some(0) {
        return Err(refuse(path, &Error::damaged("it is empty")));
    }
    rewrite_log(path).map_err(|error| refuse(path, &error.into()))?;
    let mut db =
        connect(path, OpenFlags::SQLITE_OPEN_CREATE).map_err(|error| refuse(path, &error))?;
    let format = known_format(&db, path)?;
    if was_made && format == 0 {
        return Err(refuse(path, &Error::damaged("its tables are gone")));
    }
    migrate(&mut db, format).map_err(|error| refuse(path, &error))?;
    if !was_made {
        fs::write(marker, "").map_err(|error| refuse(path, &error.into()))?;
    }
    Ok(db)
}

/// Writes the write-ahead log over itself, so that the next flush covers all of it.
///
/// When a flush fails, Linux drops its pages from those to be written, yet still serves them to
/// readers. SQLite would then append to a log with a hole in it, and a power cut would take every
/// commit past the hole.
#[expect(clippy::disallowed_types, reason = "the log is no file of the workspace")]
pub(crate) fn rewrite_log(path: &Path) -> io::Result<()> {
    let log = path.with_extension("db-wal");
    let mut to = match fs::File::options().write(true).open(&log) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    // Not `io::copy`, which may leave it to the kernel to share the very same blocks.
    let (mut from, mut chunk) = (fs::File::open(&log)?, vec![0; 1 << 18]);
    loop {
        match from.read(&mut chunk)? {
            0 => return Ok(()),
            length => to.write_all(&chunk[..length])?,
        }
    }
}

pub(crate) fn open_for_reading(path: &Path) -> Result<Db> {
    let db = connect(path, OpenFlags::empty())?;
    db.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -512")?;
    Ok(db)
}

/// Opens a journal that no coordinator need be serving, to read it. `None` if none was made yet.
/// An older format is migrated in a transaction that is never committed.
pub fn inspect(path: &Path) -> Result<Option<Db>, Refusal> {
    match fs::metadata(path) {
        Ok(file) if file.len() > 0 => {}
        Ok(_) if path.with_extension("made").exists() => {
            return Err(refuse(path, &Error::damaged("it is empty")));
        }
        _ => return Ok(None),
    }
    let db = open_for_reading(path).map_err(|error| refuse(path, &error))?;
    let migrated = match known_format(&db, path)? {
        0 => return Ok(None),
        format if format == MIGRATIONS.len() => Ok(()),
        format => {
            let begin = "PRAGMA query_only = OFF; PRAGMA cache_spill = OFF; BEGIN";
            [begin].iter().chain(&MIGRATIONS[format..]).try_for_each(|sql| db.execute_batch(sql))
        }
    };
    migrated.map(|()| Some(db)).map_err(|error| refuse(path, &error.into()))
}

/// Has all later reads of an inspected journal see one moment, whatever a coordinator writes.
pub fn hold_still(db: &Db) -> Result<()> {
    Ok(if db.is_autocommit() { db.execute_batch("BEGIN") } else { Ok(()) }?)
}

pub fn check_integrity(db: &Db) -> Result<()> {
    match row(db, "PRAGMA quick_check(1)", [], |row| Ok(row.get::<_, String>(0)?))? {
        Some(fault) if fault != "ok" => Err(Error::damaged(printable(&fault))),
        _ => Ok(()),
    }
}

pub fn start(db: &Db) -> Result<Start> {
    let start = row(db, "SELECT id, secret, epoch FROM meta", [], |row| {
        Ok(Start { id: row.get(0)?, secret: row.get(1)?, epoch: row.get(2)? })
    })?;
    start.ok_or_else(|| Error::damaged("its epoch is gone"))
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Db> {
    let db = Db::open_with_flags(
        path,
        flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    db.busy_timeout(BUSY_WAIT)?;
    db.set_prepared_statement_cache_capacity(128);
    // Otherwise a statement with `LIMIT ?` is compiled again for each value.
    db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // Without `fullfsync`, a commit on macOS stays in the drive's cache.
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY",
    )?;
    Ok(db)
}

fn known_format(db: &Db, path: &Path) -> Result<usize, Refusal> {
    let format = db.pragma_query_value(None, "user_version", |row| row.get(0));
    let format: usize = format.map_err(|error| refuse(path, &error.into()))?;
    if format > MIGRATIONS.len() {
        return Err(Code::StorageError.refuse(
            format!(
                "The journal {} has format {format}, from a newer onepen; this one reads up to {}.",
                shown(path),
                MIGRATIONS.len()
            ),
            "Upgrade onepen. The journal was not changed.",
        ));
    }
    Ok(format)
}

fn migrate(db: &mut Db, format: usize) -> Result<()> {
    if format == 0 {
        db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    db.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    for (done, script) in MIGRATIONS.iter().enumerate().skip(format) {
        transaction.execute_batch(script)?;
        transaction.pragma_update(None, "user_version", done + 1)?;
    }
    if format == 0 {
        let mut random = [0; 38];
        getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
        execute(
            &transaction,
            "INSERT INTO meta VALUES (?, ?, 0)",
            (hex::encode(&random[..6]), &random[6..]),
        )?;
    }
    execute(&transaction, "UPDATE meta SET epoch = epoch + 1", [])?;
    Ok(transaction.commit()?)
}

/// Names the database and the way out.
pub fn refuse(path: &Path, error: &Error) -> Refusal {
    if !error.damaged {
        return Code::StorageError.refuse(
            format!("The journal {} cannot be opened: {error}.", shown(path)),
            onepen_disk::size_limit_hint().unwrap_or_else(|| {
                "Check that its volume has room and can be written, then try again.".into()
            }),
        );
    }
    Code::StorageError.refuse(
        format!("The journal {} is damaged: {error}. Your files are not affected.", shown(path)),
        "Restore it from a backup, or move its folder aside to go on with an empty history.",
    )
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
