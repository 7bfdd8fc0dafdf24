//! Compares files with the checkpoint, and stores the bytes of those that differ.

use std::collections::BTreeSet;

use onepen_disk::{Blocked, Kind, Type, Walk};
use onepen_journal::{
    Survives,
    checkpoint::{self, FileState, LastSeen, MODE_UNKNOWN},
    contents::{self, Blob},
    work::{self, Holds},
};
use onepen_protocol::{Refusal, WorkspacePath};
use onepen_tree::Stamp;

use crate::{
    surroundings::Watcher,
    target::Found,
    tracker::{
        Scanner, Tracker,
        sighting::{Scanned, Sighting},
    },
};

/// The contents that wait in memory for one transaction.
const BATCH_BYTES: usize = 8 << 20;
/// How often a file is read that changes while it is read.
const READS: usize = 5;

enum Sight {
    Found(Found),
    /// Also where a folder or a device is, or a file is in the place of a folder above.
    Absent,
    /// Too large, or closed to this user.
    Unreadable,
    /// In what has become a work tree of its own.
    Elsewhere,
    /// To be read again at the next scan.
    Unsteady,
}

impl Scanner {
    fn accept(&mut self, path: &WorkspacePath, stamp: Option<Stamp>) {
        self.watcher.iter_mut().for_each(|watcher| watcher.accept(path.as_str(), stamp));
    }

    fn was_hidden(&self, path: &WorkspacePath) -> bool {
        self.watcher.as_ref().is_some_and(|watcher| watcher.was_hidden(path.as_str()))
    }
}

impl Tracker {
    /// Every path that may differ from the checkpoint, and these.
    pub(crate) fn dirty_paths(
        &self,
        also: &BTreeSet<WorkspacePath>,
    ) -> Result<Vec<WorkspacePath>, Refusal> {
        let Scanner { watcher, unprotected } = &mut *self.scanner.lock();
        let touched = std::mem::take(&mut self.catch_up()?.touched);
        let db = self.shared.journal.reader()?;
        let watcher = match watcher {
            Some(watcher) => watcher,
            none => {
                let mut watcher = self.work_tree()?.watch();
                checkpoint::each_file(&db, |path, stamp, was_read| {
                    watcher.accept(&path, Some(Stamp(stamp)));
                    unprotected
                        .extend((!was_read).then(|| WorkspacePath::parse(&path).ok()).flatten());
                })?;
                self.shared.guard_files.paths().for_each(|path| watcher.pin(path));
                self.pin_tracked(&mut *watcher)?;
                none.insert(watcher)
            }
        };
        watcher.look();
        for path in touched {
            // The checkpoint knows it, whatever lay hidden there before.
            if watcher.was_hidden(path.as_str()) {
                watcher.accept(path.as_str(), Some(Stamp::UNSURE));
            }
            watcher.suspect(path.as_str());
            if self.shared.surroundings.is_ignored(&path) {
                watcher.pin(path.as_str());
            }
        }
        let (mut forgotten, nested) = (Vec::new(), watcher.nested());
        for path in watcher.take_departed() {
            let has_work =
                work::summary(&db, &path)?.is_some_and(|(holds, _)| holds == Holds::SessionsWork);
            let is_nested = has_work && nested.iter().any(|tree| tree.contains(&path));
            if !is_nested && !checkpoint::last_seen(&db, &path)?.written {
                unprotected.remove(&path);
                forgotten.push((path, None));
                continue;
            }
            watcher.accept(path.as_str(), Some(Stamp::UNSURE));
            if !is_nested {
                watcher.pin(path.as_str());
            }
            watcher.suspect(path.as_str());
        }
        self.save_seen(forgotten, Vec::new())?;
        also.iter().for_each(|path| watcher.suspect(path.as_str()));
        Ok(watcher.dirty_paths().into_iter().filter(|path| !path.is_private()).collect())
    }

    pub(super) fn pin_tracked(&self, watcher: &mut dyn Watcher) -> Result<(), Refusal> {
        if let Some(git) = self.shared.surroundings.repository() {
            git.tracked_despite_rules()?.iter().for_each(|path| watcher.pin(path.as_str()));
        }
        Ok(())
    }

    /// Those of these files whose metadata does not vouch for what the checkpoint has.
    pub(crate) fn stale(
        &self,
        paths: BTreeSet<WorkspacePath>,
    ) -> Result<Vec<WorkspacePath>, Refusal> {
        let (tree, db, mut stale) = (self.work_tree()?, self.shared.journal.reader()?, Vec::new());
        for path in paths {
            let stamp = checkpoint::last_seen(&db, &path)?.stamp.map(Stamp);
            if stamp == Some(Stamp::UNSURE) || stamp != Some(tree.probe(&path).stamp()) {
                stale.push(path);
            }
        }
        Ok(stale)
    }

    /// Reads these locked paths. Those that are `due` are listed even if they have not changed. A
    /// file that the checkpoint lacks is no news if it lay hidden, or until every file was read once.
    pub(crate) fn scan(
        &self,
        paths: Vec<WorkspacePath>,
        due: &BTreeSet<WorkspacePath>,
    ) -> Result<Scanned, Refusal> {
        let (tree, mut scanner) = (self.work_tree()?, self.scanner.lock());
        // With the paths locked, no event can come that concerns them.
        let (cursor, db) = (self.catch_up()?.cursor.clone(), self.shared.journal.reader()?);
        let (mut scanned, mut rows, mut blobs, mut size) =
            (Scanned::default(), Vec::new(), Vec::new(), 0);
        let mut accepted = Vec::new();
        for path in paths {
            let (mut before, probe) = (checkpoint::last_seen(&db, &path)?, tree.probe(&path));
            let holds = work::summary(&db, &path)?.map(|(holds, _)| holds);
            let may_be_old = holds.is_none() && (!cursor.whole || scanner.was_hidden(&path));
            let sighting = |path, before, after| Sighting {
                path,
                before,
                head: cursor.head.clone(),
                after,
                probe,
                has_record: holds.is_some(),
            };
            let found = match self.sight(&path) {
                Sight::Found(found) => Some(found),
                Sight::Absent => None,
                Sight::Unsteady => continue,
                Sight::Elsewhere if holds == Some(Holds::SessionsWork) => {
                    scanned.nested.push(sighting(path, before, None));
                    continue;
                }
                Sight::Elsewhere => {
                    accepted.push((path.clone(), None));
                    rows.extend(
                        (before.stamp.is_some() || holds.is_some()).then_some((path, None)),
                    );
                    continue;
                }
                Sight::Unreadable => {
                    if scanner.unprotected.insert(path.clone()) && !may_be_old {
                        scanned.unreadable.push(sighting(path.clone(), before.clone(), None));
                    }
                    accepted.push((path.clone(), Some(probe.stamp())));
                    rows.push((path, Some(LastSeen { stamp: Some(probe.stamp().0), ..before })));
                    continue;
                }
            };
            let is_due =
                (scanner.unprotected.remove(&path) && holds.is_some()) || due.contains(&path);
            let after =
                found.as_ref().map(|it| FileState { version: it.blob.version(), mode: it.mode() });
            if let Some((state, after)) =
                before.state.as_mut().filter(|it| it.mode == MODE_UNKNOWN).zip(after)
            {
                state.mode = after.mode;
            }
            let version = before.state.map(|state| state.version);
            if let Some(found) = found.filter(|found| version != Some(found.blob.version())) {
                size += found.blob.bytes().len();
                blobs.push(found.blob);
            }
            let is_first_sight = before.state.is_none() && (before.stamp.is_some() || may_be_old);
            if (before.state != after && !is_first_sight) || is_due {
                scanned.changed.push(sighting(path, before, after));
            } else {
                let stamp = after.map(|_| probe.stamp());
                accepted.push((path.clone(), stamp));
                if stamp.is_some() || before.stamp.is_some() {
                    rows.push((
                        path,
                        Some(LastSeen { state: after, stamp: stamp.map(|it| it.0), ..before }),
                    ));
                }
            }
            if size >= BATCH_BYTES {
                self.save_seen(Vec::new(), std::mem::take(&mut blobs))?;
                size = 0;
            }
        }
        self.save_seen(rows, blobs)?;
        accepted.iter().for_each(|(path, stamp)| scanner.accept(path, *stamp));
        Ok(scanned)
    }

    /// Remembers a file in what has become another work tree, or else takes it off the record.
    pub(crate) fn keep_nested(
        &self,
        Sighting { path, before, .. }: Sighting,
        keeps: bool,
    ) -> Result<(), Refusal> {
        let stamp = keeps.then_some(Stamp::OUT_OF_REACH);
        self.scanner.lock().accept(&path, stamp);
        let seen = stamp.map(|stamp| LastSeen { stamp: Some(stamp.0), ..before });
        self.save_seen(vec![(path, seen)], Vec::new())
    }

    /// Says that the checkpoint now has what a scan found.
    pub(crate) fn accept(&self, sighting: &Sighting) {
        self.scanner.lock().accept(&sighting.path, sighting.after.map(|_| sighting.probe.stamp()));
    }

    /// Has a file read again at the next scan. `exists` says whether the checkpoint has one.
    pub(crate) fn doubt(&self, path: &WorkspacePath, exists: bool) {
        let mut scanner = self.scanner.lock();
        scanner.accept(path, exists.then_some(Stamp::UNSURE));
        scanner.watcher.iter_mut().for_each(|watcher| watcher.suspect(path.as_str()));
    }

    /// Whether a file that the checkpoint lacks lay out of sight, and so need not be new.
    pub(crate) fn was_hidden(&self, path: &WorkspacePath) -> bool {
        self.scanner.lock().was_hidden(path)
    }

    /// Whether a look at the tree costs next to nothing.
    pub(crate) fn is_watched(&self) -> bool {
        self.scanner.lock().watcher.as_ref().is_some_and(|watcher| watcher.is_watched())
    }

    pub(crate) fn unprotected(&self) -> Vec<WorkspacePath> {
        self.scanner.lock().unprotected.iter().cloned().collect()
    }

    /// The work trees inside this one.
    pub(crate) fn nested(&self) -> Vec<WorkspacePath> {
        let mut nested = BTreeSet::new();
        nested.extend(
            self.shared.surroundings.repository().iter().flat_map(|git| git.inner_work_trees()),
        );
        nested.extend(self.scanner.lock().watcher.iter().flat_map(|watcher| watcher.nested()));
        nested.into_iter().collect()
    }

    /// A row of `None` takes the file and its work off the record.
    fn save_seen(
        &self,
        rows: Vec<(WorkspacePath, Option<LastSeen>)>,
        blobs: Vec<Blob>,
    ) -> Result<(), Refusal> {
        if rows.is_empty() && blobs.is_empty() {
            return Ok(());
        }
        // Bytes that a command is about to destroy must outlast a power cut. Stamps need not.
        let survives = if blobs.is_empty() { Survives::Kill } else { Survives::PowerCut };
        let seq = self.shared.last_seq();
        let save = move |db: &_| {
            blobs.iter().try_for_each(|blob| contents::store(db, blob))?;
            for (path, seen) in rows {
                if seen.is_none() {
                    work::erase(db, &path)?;
                }
                checkpoint::set_last_seen(db, &path, &seen.unwrap_or_default(), seq)?;
            }
            Ok(())
        };
        self.save(survives, Vec::new(), Box::new(save))
    }

    fn sight(&self, path: &WorkspacePath) -> Sight {
        let (disk, limit) = (&*self.shared.disk, self.shared.settings.max_file_bytes);
        for _ in 0..READS {
            return match Walk::to(disk, path).and_then(|walk| Ok(walk.read(disk, limit)?)) {
                Ok(None) | Err(Blocked::NotAFolder(_)) => Sight::Absent,
                Ok(Some(snapshot)) => match (snapshot.stat.kind, snapshot.bytes) {
                    (Type::Folder | Type::Special, _) => Sight::Absent,
                    (_, Some(bytes)) => {
                        Sight::Found(Found { stat: snapshot.stat, blob: Blob::new(bytes) })
                    }
                    (_, None) => Sight::Unreadable,
                },
                Err(Blocked::WorkTree(_)) => Sight::Elsewhere,
                Err(Blocked::Disk(error)) if error.kind == Kind::Unstable => continue,
                Err(Blocked::Disk(error)) if matches!(error.kind, Kind::Busy | Kind::Io) => {
                    Sight::Unsteady
                }
                Err(_) => Sight::Unreadable,
            };
        }
        Sight::Unsteady
    }
}
