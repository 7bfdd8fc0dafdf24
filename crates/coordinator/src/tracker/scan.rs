//! Compares files with the checkpoint, and stores the bytes of those that differ.

use std::collections::BTreeSet;

use onepen_disk::{Blocked, Kind, Type, Walk};
use onepen_journal::{
    Survives,
    checkpoint::{self, FileState, LastSeen, MODE_UNKNOWN},
    contents::{self, Blob},
    retention,
    work::{self, Holds},
};
use onepen_protocol::{Refusal, Version, WorkspacePath};
use onepen_tree::Stamp;

use crate::{
    target::Found,
    tracker::{
        Scanner, Tracker, ignored,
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

    pub(super) fn was_hidden(&self, path: &WorkspacePath) -> bool {
        self.watcher.as_ref().is_some_and(|watcher| watcher.was_hidden(path.as_str()))
    }
}

impl Tracker {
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
    /// Up to `room` bytes of the changed files are handed back, and not stored.
    pub(crate) fn scan(
        &self,
        paths: Vec<WorkspacePath>,
        due: &BTreeSet<WorkspacePath>,
        mut room: usize,
    ) -> Result<Scanned, Refusal> {
        let (tree, mut scanner) = (self.work_tree()?, self.scanner.lock());
        // With the paths locked, no event can come that concerns them.
        let (cursor, db) = (self.catch_up()?.cursor.clone(), self.shared.journal.reader()?);
        let (mut scanned, mut rows, mut blobs, mut size) =
            (Scanned::default(), Vec::new(), Vec::new(), 0);
        let (mut accepted, mut secrets) = (Vec::new(), Vec::new());
        for path in paths {
            let (mut before, probe) = (checkpoint::last_seen(&db, &path)?, tree.probe(&path));
            let holds = work::summary(&db, &path)?.map(|(holds, _)| holds);
            let may_be_old = holds.is_none() && (!cursor.whole || scanner.was_hidden(&path));
            let sighting = |path, before, after| Sighting {
                path,
                before,
                head: cursor.head.clone(),
                after,
                blob: None,
                probe,
                has_record: holds.is_some(),
            };
            let is_kept = scanner.kept.contains(&path) && !before.written && holds.is_none();
            let limit = if is_kept { ignored::FILE_BYTES } else { u64::MAX };
            let found = match self.sight(&path, limit.min(self.shared.settings.max_file_bytes)) {
                Sight::Found(found) => Some(found),
                Sight::Absent => None,
                Sight::Unsteady => {
                    scanned.unsteady.insert(path);
                    continue;
                }
                Sight::Unreadable if is_kept => {
                    scanner.kept.remove(&path);
                    scanner.watcher.iter_mut().for_each(|watcher| watcher.unpin(path.as_str()));
                    accepted.push((path.clone(), None));
                    rows.push((path, None));
                    continue;
                }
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
            let was_unprotected = scanner.unprotected.remove(&path);
            let is_due = (was_unprotected && holds.is_some()) || due.contains(&path);
            let is_as_known =
                |it: &Found| before.state.is_some_and(|known| known.version == it.blob.version());
            if was_unprotected && !found.as_ref().is_some_and(is_as_known) {
                scanned.destroyed.push(sighting(path.clone(), before.clone(), None));
            }
            let is_ignored =
                (is_kept || before.written) && self.shared.surroundings.is_ignored(&path);
            let secret = found.as_ref().filter(|it| is_ignored && !it.blob.bytes().is_empty());
            secrets.extend(secret.map(|found| found.blob.version()));
            let after =
                found.as_ref().map(|it| FileState { version: it.blob.version(), mode: it.mode() });
            if let Some((state, after)) =
                before.state.as_mut().filter(|it| it.mode == MODE_UNKNOWN).zip(after)
            {
                state.mode = after.mode;
            }
            let version = before.state.map(|state| state.version);
            let mut blob = found.map(|found| found.blob).filter(|it| version != Some(it.version()));
            let is_first_sight = before.state.is_none() && (before.stamp.is_some() || may_be_old);
            if (before.state != after && !is_first_sight) || is_due {
                let blob = blob.take_if(|blob| blob.bytes().len() <= room);
                room -= blob.as_ref().map_or(0, |blob| blob.bytes().len());
                scanned.changed.push(Sighting { blob, ..sighting(path, before, after) });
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
            size += blob.as_ref().map_or(0, |blob| blob.bytes().len());
            blobs.extend(blob);
            if size >= BATCH_BYTES {
                self.save_seen(Vec::new(), std::mem::take(&mut blobs))?;
                size = 0;
            }
        }
        self.mark_secrets(secrets)?;
        self.save_seen(rows, blobs)?;
        accepted.iter().for_each(|(path, stamp)| scanner.accept(path, *stamp));
        Ok(scanned)
    }

    /// Keeps what ignored files hold from sessions, unless it came from a file that all may see.
    fn mark_secrets(&self, versions: Vec<Version>) -> Result<(), Refusal> {
        let db = self.shared.journal.reader()?;
        for version in versions {
            let is_ignored = |path| self.shared.surroundings.is_ignored(path);
            if !contents::is_secret(&db, version)?
                && retention::holders(&db, version)?.iter().all(is_ignored)
            {
                self.shared
                    .journal
                    .write(Survives::Kill, move |db| contents::mark_secret(db, version))?;
            }
        }
        Ok(())
    }

    /// Remembers a file in what has become another work tree, or else takes it off the record.
    pub(crate) fn keep_nested(
        &self,
        Sighting { path, before, .. }: &Sighting,
        keeps: bool,
    ) -> Result<(), Refusal> {
        let stamp = keeps.then_some(Stamp::OUT_OF_REACH);
        self.scanner.lock().accept(path, stamp);
        let seen = stamp.map(|stamp| LastSeen { stamp: Some(stamp.0), ..before.clone() });
        self.save_seen(vec![(path.clone(), seen)], Vec::new())
    }

    /// Says that the caller answers for what a scan found, so the file need not be read again.
    pub(crate) fn accept(&self, sighting: &Sighting) {
        self.scanner.lock().accept(&sighting.path, sighting.after.map(|_| sighting.probe.stamp()));
    }

    /// Has a file read again at the next scan. `exists` says whether the checkpoint has one.
    pub(crate) fn doubt(&self, path: &WorkspacePath, exists: bool) {
        let mut scanner = self.scanner.lock();
        scanner.accept(path, exists.then_some(Stamp::UNSURE));
        scanner.watcher.iter_mut().for_each(|watcher| watcher.suspect(path.as_str()));
    }

    /// A row of `None` takes the file and its work off the record.
    pub(super) fn save_seen(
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

    fn sight(&self, path: &WorkspacePath, limit: u64) -> Sight {
        let disk = &*self.shared.disk;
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
