//! The journal: one SQLite database a workspace.
//!
//! Writes queue up, and whoever finds the writer free commits the whole queue as one transaction,
//! so concurrent changes share a flush. Reads use connections of their own, and wait for no flush.

pub(crate) mod changes;
pub(crate) mod contents;
pub(crate) mod format;
pub(crate) mod history;
pub(crate) mod lineage;
pub(crate) mod messages;
pub(crate) mod retention;
pub(crate) mod sessions;
pub(crate) mod watch;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use onepen_protocol::{Code, Refusal};
use parking_lot::{Condvar, Mutex, MutexGuard};
pub(crate) use rusqlite::Connection as Db;

/// Idle read connections that are kept open, each with its own small page cache.
const READERS_KEPT: usize = 8;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct Error {
    cause: String,
    /// The stored bytes make no sense, so waiting will not help.
    damaged: bool,
}

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), damaged: true }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let damaged = matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase));
        Self { cause: error.to_string(), damaged }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self { cause: error.to_string(), damaged: false }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let hint = match error.damaged {
            true => "Ask the user to run `onepen doctor`.",
            false => {
                "Check that the volume with onepen's state has room and can be written, then try again."
            }
        };
        Code::StorageError.refuse(format!("onepen's journal failed: {error}."), hint)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Survives {
    /// Flushed before it is reported done.
    PowerCut,
    /// Flushed with the next write that must be.
    Kill,
}

type Work = Box<dyn FnOnce(&Db) -> Result<()> + Send>;

struct Job {
    survives: Survives,
    work: Work,
    done: Arc<OnceLock<Result<()>>>,
}

struct Queue {
    jobs: Vec<Job>,
    /// Taken by whoever is committing.
    writer: Option<Writer>,
}

pub(crate) struct Journal {
    path: PathBuf,
    readers: Mutex<Vec<Db>>,
    queue: Mutex<Queue>,
    committed: Condvar,
}

/// A write in the queue. It is committed when anybody waits for any write.
#[must_use]
pub(crate) struct Pending<'a> {
    journal: &'a Journal,
    done: Arc<OnceLock<Result<()>>>,
}

impl Journal {
    /// Opens the journal, making it if there is none.
    pub(crate) fn open(path: &Path) -> Result<Self, Refusal> {
        let writer = Writer {
            db: format::open_for_writing(path)?,
            path: path.to_owned(),
            survives: Survives::PowerCut,
            has_failed: false,
        };
        Ok(Self {
            path: path.to_owned(),
            readers: Mutex::default(),
            queue: Mutex::new(Queue { jobs: Vec::new(), writer: Some(writer) }),
            committed: Condvar::new(),
        })
    }

    /// Runs `work` atomically, and waits until it is committed.
    pub(crate) fn write(
        &self,
        survives: Survives,
        work: impl FnOnce(&Db) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.submit(survives, work).wait()
    }

    /// As [`write`](Self::write), without the wait.
    pub(crate) fn submit(
        &self,
        survives: Survives,
        work: impl FnOnce(&Db) -> Result<()> + Send + 'static,
    ) -> Pending<'_> {
        let done = Arc::new(OnceLock::new());
        self.queue.lock().jobs.push(Job { survives, work: Box::new(work), done: done.clone() });
        Pending { journal: self, done }
    }

    /// Whether nobody is committing.
    pub(crate) fn is_idle(&self) -> bool {
        self.queue.lock().writer.is_some()
    }

    /// Runs queries on what has been committed.
    pub(crate) fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let db = idle.map_or_else(|| format::open_for_reading(&self.path), Ok)?;
        let answer = query(&db);
        let mut readers = self.readers.lock();
        if readers.len() < READERS_KEPT {
            readers.push(db);
        }
        answer
    }

    /// Commits all that is queued, unless nothing is or somebody else is committing.
    fn commit_queue(&self, queue: &mut MutexGuard<Queue>) -> bool {
        if queue.jobs.is_empty() {
            return false;
        }
        let Some(mut writer) = queue.writer.take() else { return false };
        let jobs = std::mem::take(&mut queue.jobs);
        MutexGuard::unlocked(queue, || writer.commit(jobs));
        queue.writer = Some(writer);
        self.committed.notify_all();
        true
    }
}

impl Pending<'_> {
    pub(crate) fn wait(&self) -> Result<()> {
        let mut queue = self.journal.queue.lock();
        loop {
            if let Some(result) = self.done.get() {
                return result.clone();
            }
            if !self.journal.commit_queue(&mut queue) {
                self.journal.committed.wait(&mut queue);
            }
        }
    }
}

struct Writer {
    db: Db,
    path: PathBuf,
    /// What the connection's `synchronous` setting gives now.
    survives: Survives,
    /// The last transaction failed, perhaps in its flush.
    has_failed: bool,
}

impl Writer {
    fn commit(&mut self, jobs: Vec<Job>) {
        let flush = jobs.iter().any(|job| job.survives == Survives::PowerCut);
        let (works, dones): (Vec<_>, Vec<_>) =
            jobs.into_iter().map(|job| (job.work, job.done)).unzip();
        let results = self.transact(if flush { Survives::PowerCut } else { Survives::Kill }, works);
        self.has_failed = results.is_err();
        if !self.db.is_autocommit() {
            // If this fails too, the next `BEGIN` fails and the rollback is tried again.
            let _ = self.run("ROLLBACK");
        }
        for (index, done) in dones.iter().enumerate() {
            done.get_or_init(|| {
                results.as_ref().map_err(Error::clone).and_then(|each| each[index].clone())
            });
        }
    }

    /// One job's failure undoes that job alone, unless it took the transaction with it.
    fn transact(&mut self, survives: Survives, works: Vec<Work>) -> Result<Vec<Result<()>>> {
        if self.has_failed {
            format::rewrite_log(&self.path)?;
        }
        if survives != self.survives {
            // A checkpoint does not report a flush that fails, so it follows only one that did not.
            self.db.execute_batch(match survives {
                Survives::PowerCut => "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 1000",
                Survives::Kill => "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0",
            })?;
            self.survives = survives;
        }
        self.run("BEGIN IMMEDIATE")?;
        let alone = works.len() == 1;
        let mut results = Vec::with_capacity(works.len());
        for work in works {
            if alone {
                results.push(Ok(work(&self.db)?));
                continue;
            }
            self.run("SAVEPOINT job")?;
            let result = work(&self.db);
            if let Err(error) = &result {
                self.run("ROLLBACK TO job").map_err(|_| error.clone())?;
            }
            self.run("RELEASE job")?;
            results.push(result);
        }
        self.run("COMMIT")?;
        Ok(results)
    }

    fn run(&self, sql: &str) -> Result<()> {
        execute(&self.db, sql, [])
    }
}

pub(crate) fn execute(db: &Db, sql: &str, params: impl rusqlite::Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

/// Every row of a query.
pub(crate) fn rows<T>(
    db: &Db,
    sql: &str,
    params: impl rusqlite::Params,
    mut each: impl FnMut(&rusqlite::Row) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, |row| each(row))?.collect()
}

/// The first row of a query.
pub(crate) fn row<T>(
    db: &Db,
    sql: &str,
    params: impl rusqlite::Params,
    mut each: impl FnMut(&rusqlite::Row) -> Result<T>,
) -> Result<Option<T>> {
    db.prepare_cached(sql)?.query_and_then(params, |row| each(row))?.next().transpose()
}

/// A path, an outcome or an effect as the wire spells it, which is how the journal stores it.
pub(crate) fn word(value: impl serde::Serialize) -> Result<Option<String>> {
    Ok(serde_json::to_value(value)?.as_str().map(str::to_owned))
}

/// The reverse of [`word`].
pub(crate) fn from_word<T: serde::de::DeserializeOwned>(word: Option<String>) -> Result<T> {
    Ok(serde_json::from_value(word.into())?)
}
