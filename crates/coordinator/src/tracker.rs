//! Turns the journal, the disk and git into events for each file's record.
//!
//! A tool call does nothing for this. The tracker follows the journal's events at its own pace, and
//! catches up whenever somebody asks, so a crash loses nothing and a reply waits for nothing.

pub(crate) mod alerts;
mod drops;
mod format1;
pub(crate) mod ignored;
pub(crate) mod records;
mod scan;
pub(crate) mod sighting;
mod watching;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use onepen_journal::{
    self as journal, Actor, Db, Survives,
    checkpoint::{self, LastSeen, TrackerCursor},
    work::{self, Holds},
};
use onepen_protocol::{Code, Refusal, WorkspacePath};
use onepen_tree::Stamp;
use parking_lot::{Mutex, MutexGuard};

use self::records::{Records, Source, Update};
use crate::{
    shared::Shared,
    surroundings::{Watcher, WorkTree},
};

/// Up to this many are looked up one by one, which costs less than a look at each file with work.
const FEW_SUSPECTS: usize = 1_000;

/// More of one transaction's work.
pub(crate) type Also = Box<dyn FnOnce(&Db) -> journal::Result<()> + Send>;

pub(crate) struct Tracker {
    shared: Arc<Shared>,
    scanner: Mutex<Scanner>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Scanner {
    /// Loaded at the first command.
    watcher: Option<Box<dyn Watcher>>,
    /// The files that are too large or cannot be read.
    unprotected: BTreeSet<WorkspacePath>,
    /// The files that are read although git ignores them, since they may be the only copy.
    kept: BTreeSet<WorkspacePath>,
    cannot_read_index: bool,
}

/// Whoever saves a record holds this.
pub(crate) struct Progress {
    pub cursor: TrackerCursor,
    /// The paths that tools have changed since the tree was last looked at.
    touched: BTreeSet<WorkspacePath>,
    /// The work of format 1, if there was any, has its records.
    is_migrated: bool,
}

/// Takes a file's bytes and work off the record. One that git does not ignore is read again, as no
/// news, before the next command.
pub(crate) fn let_go(db: &Db, path: &WorkspacePath, is_ignored: bool) -> journal::Result<()> {
    let was_seen = checkpoint::last_seen(db, path)?.stamp.is_some();
    let stamp = (was_seen && !is_ignored).then_some(Stamp::UNSURE.0);
    checkpoint::set_last_seen(db, path, &LastSeen { stamp, ..LastSeen::default() }, 0)?;
    work::erase(db, path)
}

/// Brings `records` up to date in memory, for a question that no coordinator is there to answer.
pub(crate) fn catch_up_alone(
    records: &mut Records,
    cursor: &mut TrackerCursor,
) -> Result<(), Refusal> {
    format1::replay(records, cursor)?;
    while records.take_in_events(cursor)? {}
    Ok(())
}

impl Tracker {
    pub(crate) fn open(shared: Arc<Shared>) -> journal::Result<Self> {
        let cursor = shared.journal.read(checkpoint::cursor)?;
        let is_migrated = shared.journal.read(work::format1)?.is_empty();
        let progress = Mutex::new(Progress { cursor, touched: BTreeSet::new(), is_migrated });
        Ok(Self { shared, scanner: Mutex::default(), progress })
    }

    pub(crate) fn source<'a>(&'a self, db: &'a Db) -> Source<'a> {
        let Shared { surroundings, settings, clock, .. } = &*self.shared;
        Source { db, surroundings: &**surroundings, settings, now: clock.wall() }
    }

    pub(crate) fn work_tree(&self) -> Result<&dyn WorkTree, Refusal> {
        self.shared.surroundings.work_tree().ok_or_else(|| {
            Code::InvalidArgument
                .refuse("This coordinator has no work tree.", "Run commands in a workspace.")
        })
    }

    /// Answers a question from the records as they are. What it does to them is not saved.
    pub(crate) fn read<T>(
        &self,
        question: impl FnOnce(&mut Records) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let head = self.catch_up()?.cursor.head.clone();
        question(&mut Records::new(self.source(&*self.shared.journal.reader()?), head))
    }

    /// The files that may have changed where these actors' work is or may come back, or with `None`,
    /// anybody's.
    pub(crate) fn watched_paths(
        &self,
        actors: Option<&[Actor]>,
    ) -> Result<BTreeSet<WorkspacePath>, Refusal> {
        drop(self.catch_up()?);
        let db = self.shared.journal.reader()?;
        if self.is_watched() && self.suspect_count() <= FEW_SUSPECTS {
            return Ok(work::watched_among(&db, self.dirty_paths()?)?);
        }
        Ok(match actors {
            Some(actors) => {
                &work::watched_paths(&db, Holds::DroppedWork)? | &work::paths_of(&db, actors)?
            }
            None => work::watched_paths(&db, Holds::SessionsWork)?,
        })
    }

    /// Changes the records of these paths, and saves that along with what else `change` returns.
    pub(crate) fn amend<T>(
        &self,
        paths: &BTreeSet<WorkspacePath>,
        change: impl FnOnce(&mut Records) -> Result<(T, Option<Also>), Refusal>,
    ) -> Result<T, Refusal> {
        let _hold = self.shared.locks.take(paths.iter().map(|path| self.shared.key(path)));
        let (progress, db) = (self.catch_up()?, self.shared.journal.reader()?);
        let mut records = Records::new(self.source(&db), progress.cursor.head.clone());
        let (answer, also) = change(&mut records)?;
        let (update, survives) = (
            records.take_update()?,
            if also.is_some() { Survives::PowerCut } else { Survives::Kill },
        );
        self.shared.journal.write(survives, move |db| {
            update.save(db)?;
            also.map_or(Ok(()), |also| also(db))
        })?;
        Ok(answer)
    }

    /// Saves what a scan has made of its locked paths, along with `also`.
    pub(crate) fn save(
        &self,
        survives: Survives,
        updates: Vec<Update>,
        also: Also,
    ) -> Result<(), Refusal> {
        let _progress = self.progress.lock();
        Ok(self.shared.journal.write(survives, move |db| {
            updates.iter().try_for_each(|update| update.save(db))?;
            also(db)
        })?)
    }

    /// Runs `erase` with these paths locked and all changes taken in. It says whether it has
    /// [let go](let_go) of a file.
    pub(crate) fn erase(
        &self,
        paths: &[WorkspacePath],
        erase: impl FnOnce() -> Result<bool, Refusal>,
    ) -> Result<(), Refusal> {
        let _hold = self.shared.locks.take(paths.iter().map(|path| self.shared.key(path)));
        let (mut scanner, mut progress) = (self.scanner.lock(), self.catch_up()?);
        if erase()? {
            // The next scan then starts from the checkpoint alone.
            scanner.watcher = None;
            scanner.kept.clear();
            progress.touched.clear();
        }
        Ok(())
    }

    /// Takes in every change that has landed.
    pub(crate) fn catch_up(&self) -> Result<MutexGuard<'_, Progress>, Refusal> {
        self.catch_up_until(Duration::MAX)
    }

    /// Takes in as many as time allows.
    pub(crate) fn catch_up_within(&self, time: Duration) -> Result<(), Refusal> {
        self.catch_up_until(self.shared.clock.now() + time).map(drop)
    }

    fn catch_up_until(&self, until: Duration) -> Result<MutexGuard<'_, Progress>, Refusal> {
        let (mut progress, db) = (self.progress.lock(), self.shared.journal.reader()?);
        let mut records = Records::new(self.source(&db), progress.cursor.head.clone());
        while self.shared.clock.now() < until {
            let (mut cursor, migrates) = (progress.cursor.clone(), !progress.is_migrated);
            if migrates {
                format1::replay(&mut records, &cursor)?;
            } else if !records.take_in_events(&mut cursor)? {
                break;
            }
            let (update, saved) = (records.take_update()?, cursor.clone());
            progress.touched.extend(update.seen_paths().cloned());
            self.shared.journal.write(Survives::Kill, move |db| {
                update.save(db)?;
                if migrates { work::clear_format1(db) } else { checkpoint::set_cursor(db, &saved) }
            })?;
            (progress.cursor, progress.is_migrated) = (cursor, true);
        }
        Ok(progress)
    }

    /// The last event that the records take into account, unless they are being saved.
    pub(crate) fn last_event(&self) -> Option<u64> {
        Some(self.progress.try_lock()?.cursor.event)
    }

    pub(crate) fn head(&self) -> Result<Option<String>, Refusal> {
        self.shared.surroundings.repository().map_or(Ok(None), |git| git.head())
    }

    /// `HEAD`'s commit or that it has none, if the records do not follow that yet.
    pub(crate) fn moved_head(&self) -> Result<Option<Option<String>>, Refusal> {
        let head = self.head()?;
        Ok((head != self.progress.lock().cursor.head).then_some(head))
    }

    /// Has the records follow `HEAD`. `look` is first given the paths concerned, since git may have
    /// changed their files along with `HEAD`. It returns those whose records must wait.
    ///
    /// Returns the sessions' work that a commit has taken which onepen did not make.
    pub(crate) fn follow_head(
        &self,
        look: impl FnOnce(BTreeSet<WorkspacePath>) -> Result<BTreeSet<WorkspacePath>, Refusal>,
    ) -> Result<Vec<(Actor, WorkspacePath)>, Refusal> {
        let mut taken = Vec::new();
        let Some(head) = self.moved_head()? else { return Ok(taken) };
        let changed = self.read(|records| records.changed_until(head.as_deref()))?;
        let waiting = look(self.read(|records| records.concerned_by(changed.as_deref()))?)?;
        let (mut progress, db) = (self.catch_up()?, self.shared.journal.reader()?);
        let (mut records, mut updates) = (Records::new(self.source(&db), head.clone()), Vec::new());
        for path in &records.concerned_by(changed.as_deref())? - &waiting {
            taken.extend(records.follow_head(&path)?.into_iter().map(|it| (it, path.clone())));
            updates.push(records.take_update()?);
        }
        let cursor = TrackerCursor { head, ..progress.cursor.clone() };
        let saved = cursor.clone();
        self.shared.journal.write(Survives::Kill, move |db| {
            updates.iter().try_for_each(|update| update.save(db))?;
            checkpoint::set_cursor(db, &saved)
        })?;
        progress.cursor = cursor;
        drop(progress);
        self.pin_tracked(&mut self.scanner.lock());
        Ok(taken)
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.progress.lock().cursor.whole
    }

    /// Notes that every file has been read once.
    pub(crate) fn mark_whole(&self) -> Result<(), Refusal> {
        let mut progress = self.progress.lock();
        if !progress.cursor.whole {
            let cursor = TrackerCursor { whole: true, ..progress.cursor.clone() };
            self.shared
                .journal
                .write(Survives::Kill, move |db| checkpoint::set_cursor(db, &cursor))?;
            progress.cursor.whole = true;
        }
        Ok(())
    }
}
