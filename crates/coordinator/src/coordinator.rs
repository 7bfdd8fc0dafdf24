//! The coordinator's parts, its start, and what it does between calls.
//!
//! Locks are taken in this order: a change's id, its paths, then one of the mutexes here. No I/O
//! happens under a mutex.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use onepen_disk::Disk;
use onepen_protocol::{Refusal, Version, WorkspacePath};
use onepen_workspace::{Settings, Workspace};
use parking_lot::{Condvar, Mutex};

use crate::{
    Clock,
    commands::Commands,
    crew::Crew,
    journal::{
        Journal,
        changes::Head,
        contents::{self, Blob},
        format,
    },
    locks::Locks,
    past::Upkeep,
    recovery::Freezes,
    room::Room,
    signer::Signer,
    staging::Staging,
    views::Views,
};

/// What the coordinator must know of a workspace beside its files.
pub trait Surroundings: Send + Sync {
    /// Whether git ignores the file, so that its contents are shown to no other session.
    fn is_ignored(&self, path: &WorkspacePath) -> bool;
    fn branch(&self) -> Option<String>;
    /// Whether the root and the state are still the ones that were opened.
    fn is_intact(&self) -> bool;
    /// Whether the file is nobody's work, such as a lockfile.
    fn is_generated(&self, _: &WorkspacePath) -> bool {
        false
    }
    /// The real tree, without which no command can run.
    fn workspace(&self) -> Option<&Workspace> {
        None
    }
}

pub struct Parts {
    pub disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub surroundings: Arc<dyn Surroundings>,
    pub settings: Settings,
    /// The database file, in a folder that exists.
    pub journal: PathBuf,
    /// Without threads no call sleeps, and every step comes in the same order each time.
    pub threaded: bool,
}

pub struct Coordinator {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) surroundings: Arc<dyn Surroundings>,
    pub(crate) settings: Settings,
    pub(crate) threaded: bool,
    pub(crate) crew: Crew,
    pub(crate) journal: Journal,
    pub(crate) journal_id: String,
    pub(crate) epoch: u64,
    /// The last number given to a change, a claim, an incarnation or an execution epoch.
    seq: AtomicU64,
    pub(crate) signer: Signer,
    pub(crate) locks: Locks,
    pub(crate) room: Mutex<Room>,
    /// Wakes those who wait in the room: a claim has ended, or a message has come.
    pub(crate) stirred: Condvar,
    pub(crate) views: Mutex<Views>,
    pub(crate) freezes: Mutex<Freezes>,
    pub(crate) staging: Mutex<Staging>,
    pub(crate) commands: Commands,
    pub(crate) upkeep: Upkeep,
}

impl Coordinator {
    /// Raises the epoch and recovers. The caller holds the workspace's lock.
    pub fn open(parts: Parts) -> Result<Arc<Self>, Refusal> {
        let Parts { disk, clock, surroundings, settings, journal: path, threaded } = parts;
        let journal = Journal::open(&path)?;
        let start = journal.read(format::start).map_err(|error| format::refuse(&path, &error))?;
        let commands =
            Commands::open(surroundings.workspace(), &journal, &path, (clock.now(), clock.wall()))
                .map_err(|error| format::refuse(&path, &error))?;
        let coordinator = Arc::new(Self {
            commands,
            disk,
            clock,
            surroundings,
            settings,
            threaded,
            crew: Crew::new(threaded),
            journal,
            journal_id: start.id,
            epoch: start.epoch,
            seq: AtomicU64::new(start.epoch << 32),
            signer: Signer::new(&start.secret),
            locks: Locks::default(),
            room: Mutex::default(),
            stirred: Condvar::new(),
            views: Mutex::default(),
            freezes: Mutex::default(),
            staging: Mutex::default(),
            upkeep: Upkeep::default(),
        });
        coordinator.recover_all().map_err(|error| format::refuse(&path, &error))?;
        Ok(coordinator)
    }

    /// Does what is due: expires claims, and tries again what a passing fault has stopped.
    pub fn tick(&self) {
        drop(self.room());
        self.thaw(|frozen| frozen.by_fault);
        self.tick_commands();
        self.tidy();
        self.sweep_if_due();
        self.tick_history();
    }

    pub(crate) fn next_seq(&self) -> u64 {
        self.seq.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(crate) fn last_seq(&self) -> u64 {
        self.seq.load(Ordering::SeqCst)
    }

    /// Every number below this one is an earlier coordinator's.
    pub(crate) fn first_seq(&self) -> u64 {
        self.epoch << 32
    }

    pub(crate) fn key(&self, path: &WorkspacePath) -> String {
        self.disk.volume().key(path)
    }

    /// Begins a change's record. Its paths are locked, so that `seq` orders each path's changes.
    pub(crate) fn head(
        &self,
        session: &str,
        id: &str,
        kind: &str,
        fingerprint: Option<Version>,
    ) -> Head {
        Head {
            // The number below stays free, for an outside edit that this change comes upon.
            seq: self.seq.fetch_add(2, Ordering::SeqCst) + 2,
            session: session.into(),
            id: id.into(),
            kind: kind.into(),
            fingerprint,
            at: self.clock.wall(),
        }
    }

    /// The bytes of a version, if a view or history still has them.
    pub(crate) fn contents(&self, version: Version) -> Option<Blob> {
        let viewed = self.views.lock().get(version);
        viewed.or_else(|| self.journal.read(|db| contents::load(db, version)).ok().flatten())
    }
}
