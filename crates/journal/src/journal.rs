//! The connections to the database.
//!
//! Writes queue up, and whoever finds the writer free commits the whole queue as one transaction,
//! so concurrent changes share a flush. Reads use connections of their own, and wait for no flush.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use onepen_protocol::Refusal;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rusqlite::Connection as Db;

use crate::{
    error::{Error, Result},
    format,
    sql::{execute, row, rows},
};

/// Idle read connections that are kept open, each with its own small page cache.
const READERS_KEPT: usize = 8;

/// Less unused room than this is left for the next changes.
const SLACK_BYTES: u64 = 1 << 20;
/// The pages that one transaction gives back, so that no change waits long behind it.
const PAGES_PER_STEP: usize = 2_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Survives {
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

pub struct Journal {
    path: PathBuf,
    readers: Mutex<Vec<Db>>,
    queue: Mutex<Queue>,
    committed: Condvar,
}

/// A write in the queue. It is committed when anybody waits for any write.
#[must_use]
pub struct Pending<'a> {
    journal: &'a Journal,
    done: Arc<OnceLock<Result<()>>>,
}

impl Journal {
    /// Opens the journal, making it if there is none.
    pub fn open(path: &Path) -> Result<Self, Refusal> {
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
    pub fn write(
        &self,
        survives: Survives,
        work: impl FnOnce(&Db) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.submit(survives, work).wait()
    }

    /// As [`write`](Self::write), without the wait.
    pub fn submit(
        &self,
        survives: Survives,
        work: impl FnOnce(&Db) -> Result<()> + Send + 'static,
    ) -> Pending<'_> {
        let done = Arc::new(OnceLock::new());
        self.queue.lock().jobs.push(Job { survives, work: Box::new(work), done: done.clone() });
        Pending { journal: self, done }
    }

    /// Whether nobody is committing.
    pub fn is_idle(&self) -> bool {
        self.queue.lock().writer.is_some()
    }

    /// Runs queries on what has been committed.
    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        query(&*self.reader()?)
    }

    /// A connection for many such queries.
    pub fn reader(&self) -> Result<Reader<'_>> {
        let idle = self.readers.lock().pop();
        let db = idle.map_or_else(|| format::open_for_reading(&self.path), Ok)?;
        Ok(Reader { journal: self, db: Some(db) })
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

/// A read connection, which goes back to the idle ones when it is dropped.
pub struct Reader<'a> {
    journal: &'a Journal,
    db: Option<Db>,
}

impl std::ops::Deref for Reader<'_> {
    type Target = Db;

    fn deref(&self) -> &Db {
        self.db.as_ref().expect("it is taken only on drop")
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut readers = self.journal.readers.lock();
        if readers.len() < READERS_KEPT {
            readers.extend(self.db.take());
        }
    }
}

impl Pending<'_> {
    pub fn wait(&self) -> Result<()> {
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

impl Journal {
    /// Gives some unused room back to the volume, if there is much. Says whether more may be left.
    pub fn shrink(&self) -> Result<bool> {
        let sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
        let unused = self.read(|db| row(db, sql, [], |row| Ok(row.get::<_, u64>(0)?)))?;
        if unused.is_none_or(|unused| unused < SLACK_BYTES) {
            return Ok(false);
        }
        let sql = format!("PRAGMA incremental_vacuum({PAGES_PER_STEP})");
        self.alone(|db| rows(db, &sql, [], |_| Ok(())).map(drop))?;
        Ok(true)
    }

    /// Moves the write-ahead log into the database, and leaves it empty.
    pub fn empty_log(&self) -> Result<()> {
        self.alone(|_| Ok(()))
    }

    /// Writes the database anew, so that neither it nor its log holds anything that was deleted.
    pub fn rewrite(&self) -> Result<()> {
        self.alone(|db| {
            // The copy may be larger than memory.
            let copied = db.execute_batch("PRAGMA temp_store = FILE; VACUUM");
            Ok(db.execute_batch("PRAGMA temp_store = MEMORY").and(copied)?)
        })
    }

    /// Runs `work` outside a transaction, while writes wait, and then empties the log.
    fn alone(&self, work: impl FnOnce(&Db) -> Result<()>) -> Result<()> {
        let mut queue = self.queue.lock();
        let mut writer = loop {
            match queue.writer.take() {
                Some(writer) => break writer,
                None => self.committed.wait(&mut queue),
            }
        };
        drop(queue);
        // A checkpoint follows only a flush that is known to have worked.
        let done = std::sync::Arc::default();
        writer.commit(vec![Job {
            survives: Survives::PowerCut,
            work: Box::new(|db| execute(db, "UPDATE upkeep SET flushes = flushes + 1", [])),
            done: std::sync::Arc::clone(&done),
        }]);
        let flushed = done.get().cloned().unwrap_or(Ok(()));
        let ended = flushed.and_then(|()| work(&writer.db)).and_then(|()| {
            let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
            match row(&writer.db, sql, [], |row| Ok(row.get(0)?))? {
                Some(false) => Ok(()),
                _ => Err(std::io::Error::other("another program is reading it").into()),
            }
        });
        writer.has_failed |= ended.is_err();
        self.queue.lock().writer = Some(writer);
        self.committed.notify_all();
        ended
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
        if !self.db.is_autocommit()
            && let Err(error) = self.run("ROLLBACK")
        {
            // The next `BEGIN` then fails, and the rollback is tried again.
            tracing::warn!(%error, "the journal could not roll back");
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
