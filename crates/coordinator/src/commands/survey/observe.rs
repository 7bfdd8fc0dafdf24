//! Compares files with the checkpoint, and stores the bytes of those that differ.

use std::{collections::BTreeSet, fs};

use onepen_disk::{Blocked, Kind, Type, Walk};
use onepen_protocol::{GUARD_SETTINGS, Refusal, WorkspacePath};
use onepen_tree::{Probe, Stamp, Tree};

use crate::{
    Coordinator,
    commands::{
        floor::Floor,
        people::People,
        report::Topic,
        store::{self, Known, MODE_UNKNOWN, Parcel, State},
    },
    journal::{
        Survives,
        contents::{self, Blob},
    },
    target::Found,
};

/// The contents that wait in memory for one transaction.
const BATCH_BYTES: usize = 8 << 20;
/// How often a file is read that changes while it is read.
const READS: usize = 5;

/// A file that differs from the checkpoint, or whose work is parked.
pub(in crate::commands) struct Change {
    pub path: WorkspacePath,
    pub before: Known,
    /// The commit from which `before` differs.
    pub head: Option<String>,
    pub after: Option<State>,
    pub probe: Probe,
    pub parcel: Option<Box<Parcel>>,
}

enum Sight {
    Found(Found),
    /// Also where a folder or a device is, or a file is in the place of a folder above.
    Absent,
    /// Too large, or closed to this user.
    Unreadable,
    /// In what has become a work tree of its own.
    Elsewhere,
    /// To be read again at the next survey.
    Unsteady,
}

impl Floor {
    pub(in crate::commands) fn accept(&mut self, path: &WorkspacePath, stamp: Option<Stamp>) {
        self.tree.iter_mut().for_each(|tree| tree.accept(path.as_str(), stamp));
    }

    pub(super) fn was_hidden(&self, path: &WorkspacePath) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.was_hidden(path.as_str()))
    }
}

impl Coordinator {
    /// Every path that may differ from the checkpoint.
    pub(in crate::commands) fn suspects(
        &self,
        floor: &mut Floor,
    ) -> Result<Vec<WorkspacePath>, Refusal> {
        let touched = std::mem::take(&mut self.catch_up_ledger(None)?.touched);
        let tree = match &mut floor.tree {
            Some(tree) => tree,
            none => {
                let git_dir = self.commands.ask_git(|git| Some(git.dir().to_owned()));
                let mut tree = Tree::new(self.commands.root()?, git_dir.as_deref(), true);
                self.journal.read(|db| {
                    store::each_file(db, |path, stamp, was_read| {
                        tree.accept(&path, Some(stamp));
                        floor.unprotected.extend(
                            (!was_read).then(|| WorkspacePath::parse(&path).ok()).flatten(),
                        );
                    })
                })?;
                GUARD_SETTINGS.iter().for_each(|path| tree.pin(path));
                self.commands
                    .try_git(|git| git.tracked_despite_rules())?
                    .iter()
                    .for_each(|path| tree.pin(path.as_str()));
                none.insert(tree)
            }
        };
        tree.look();
        for path in touched {
            // The checkpoint knows it, whatever lay hidden there before.
            if tree.was_hidden(path.as_str()) {
                tree.accept(path.as_str(), Some(Stamp::UNSURE));
            }
            tree.suspect(path.as_str());
            if self.surroundings.is_ignored(&path) {
                tree.pin(path.as_str());
            }
        }
        let mut forgotten = Vec::new();
        for path in tree.take_departed() {
            let known = self.journal.read(|db| store::known(db, &path))?;
            if tree.is_nested(path.as_str()) && !known.work.is_empty() {
                tree.accept(path.as_str(), Some(Stamp::UNSURE));
                tree.suspect(path.as_str());
            } else if known.written {
                tree.accept(path.as_str(), Some(Stamp::UNSURE));
                tree.pin(path.as_str());
                tree.suspect(path.as_str());
            } else {
                floor.unprotected.remove(&path);
                forgotten.push(path);
            }
        }
        if !forgotten.is_empty() {
            self.save_rows(
                forgotten.into_iter().map(|path| (path, Known::default())).collect(),
                Vec::new(),
            )?;
        }
        let parked = self.journal.read(store::parked_paths)?;
        parked.iter().chain(floor.deferred.keys()).for_each(|path| tree.suspect(path.as_str()));
        Ok(tree.suspects().filter(|path| !path.is_private()).collect())
    }

    /// Reads these locked paths. A file that the checkpoint lacks is no news if it lay hidden, or
    /// unless the checkpoint is `whole`.
    pub(super) fn observe(
        &self,
        floor: &mut Floor,
        paths: Vec<WorkspacePath>,
        whole: bool,
    ) -> Result<Vec<Change>, Refusal> {
        let root = self.commands.root()?;
        let (mut changes, mut rows, mut blobs, mut size) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut accepted = Vec::new();
        let shelved = if whole { BTreeSet::new() } else { self.shelved_paths()? };
        for path in paths {
            let (mut before, parcel) = self
                .journal
                .read(|db| Ok((store::known(db, &path)?, store::parcel(db, &path)?)))?;
            let probe = Probe::take(root, &path);
            let found = match self.sight(&path) {
                Sight::Found(found) => Some(found),
                Sight::Absent => None,
                Sight::Unsteady => continue,
                Sight::Elsewhere if self.waits_for_nested(floor, &path, &before) => {
                    let stamp = Some(Stamp::OUT_OF_REACH);
                    accepted.push((path.clone(), stamp));
                    rows.extend(
                        (before.stamp != stamp).then_some((path, Known { stamp, ..before })),
                    );
                    continue;
                }
                Sight::Elsewhere => {
                    accepted.push((path.clone(), None));
                    rows.extend((before != Known::default()).then(|| (path, Known::default())));
                    continue;
                }
                Sight::Unreadable => {
                    let is_news = floor.unprotected.insert(path.clone()) && !before.work.is_empty();
                    let newest = floor.commands.iter_mut().rfind(|command| !command.background);
                    if let Some(command) = newest.filter(|command| {
                        is_news
                            && before
                                .work
                                .owners()
                                .any(|owner| owner.session != command.key.session)
                    }) {
                        command.outcome.add(Topic::Unreadable, &path);
                    }
                    accepted.push((path.clone(), Some(probe.stamp())));
                    rows.push((path, Known { stamp: Some(probe.stamp()), ..before }));
                    continue;
                }
            };
            floor.unprotected.remove(&path);
            let after = found
                .as_ref()
                .map(|found| State { version: found.blob.version(), mode: found.mode() });
            if let Some((state, after)) =
                before.state.as_mut().filter(|state| state.mode == MODE_UNKNOWN).zip(after)
            {
                state.mode = after.mode;
            }
            if let Some(found) = found.filter(|found| {
                before.state.is_none_or(|state| state.version != found.blob.version())
            }) {
                size += found.blob.bytes().len();
                blobs.push(found.blob);
            }
            let may_be_old = (!whole && !shelved.contains(&path)) || floor.was_hidden(&path);
            let is_first_sight = before.state.is_none()
                && (before.stamp.is_some() || (may_be_old && before.work.is_empty()));
            if (before.state != after && !is_first_sight) || parcel.is_some() {
                changes.push(Change {
                    path,
                    before,
                    head: None,
                    after,
                    probe,
                    parcel: parcel.map(Box::new),
                });
            } else {
                let stamp = after.map(|_| probe.stamp());
                floor.deferred.remove(&path);
                accepted.push((path.clone(), stamp));
                if stamp.is_some() || before.stamp.is_some() {
                    rows.push((path, Known { state: after, stamp, ..before }));
                }
            }
            if size >= BATCH_BYTES {
                self.save_rows(Vec::new(), std::mem::take(&mut blobs))?;
                size = 0;
            }
        }
        self.save_rows(rows, blobs)?;
        accepted.iter().for_each(|(path, stamp)| floor.accept(path, *stamp));
        Ok(changes)
    }

    /// Whether to remember a file whose folder has become a work tree of its own: a command did
    /// that, and changed the file, which held another's guarded work. Both are told, once.
    fn waits_for_nested(&self, floor: &mut Floor, path: &WorkspacePath, known: &Known) -> bool {
        let (people, now) = (People::new(self), self.clock.wall());
        let guarded = known.work.owners().filter(|owner| people.guards(owner, now));
        let mut owners: BTreeSet<_> = guarded.map(|owner| &owner.session).collect();
        if known.stamp == Some(Stamp::OUT_OF_REACH) {
            return !owners.is_empty();
        }
        let newest = floor.commands.iter_mut().rfind(|command| !command.background);
        let Some(command) = newest.filter(|_| known.state.is_some()) else { return false };
        owners.retain(|owner| !people.are_kin(owner, &command.key.session));
        if owners.is_empty() || self.reads_as(path, known.state) {
            return false;
        }
        for owner in &owners {
            let topic = Topic::Nested(people.name(owner));
            let actor = format!("{}'s command", command.name);
            self.tell_owner(owner, path, topic.for_owner(&actor, path, &command.key.id));
            command.outcome.add(topic, path);
        }
        true
    }

    /// Looks into another work tree, which `disk` refuses to enter.
    fn reads_as(&self, path: &WorkspacePath, state: Option<State>) -> bool {
        let read = || {
            let full = self.commands.root().ok()?.join(path.as_str());
            let found = fs::symlink_metadata(&full).ok()?;
            if found.is_symlink() {
                return Some(fs::read_link(full).ok()?.into_os_string().into_encoded_bytes());
            }
            (found.is_file() && found.len() <= self.settings.max_file_bytes)
                .then(|| fs::read(full).ok())?
        };
        read().map(|bytes| Blob::new(bytes).version()) == state.map(|state| state.version)
    }

    fn save_rows(
        &self,
        rows: Vec<(WorkspacePath, Known)>,
        blobs: Vec<Blob>,
    ) -> Result<(), Refusal> {
        if rows.is_empty() && blobs.is_empty() {
            return Ok(());
        }
        let (seq, _ledger) = (self.last_seq(), self.commands.ledger.lock());
        // Bytes that a command is about to destroy must outlast a power cut. Stamps need not.
        let survives = if blobs.is_empty() { Survives::Kill } else { Survives::PowerCut };
        Ok(self.journal.write(survives, move |db| {
            blobs.iter().try_for_each(|blob| contents::store(db, blob))?;
            rows.iter().try_for_each(|(path, known)| store::set_known(db, path, known, seq))
        })?)
    }

    fn sight(&self, path: &WorkspacePath) -> Sight {
        for _ in 0..READS {
            let read = Walk::to(&*self.disk, path)
                .and_then(|walk| Ok(walk.read(&*self.disk, self.settings.max_file_bytes)?));
            return match read {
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
