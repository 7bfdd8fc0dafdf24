//! What every part of the coordinator works with.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use onepen_disk::Disk;
use onepen_journal::{
    Actor, ChangeKind, Journal,
    changes::ChangeHeader,
    contents::{self, Blob},
};
use onepen_protocol::{GuardFiles, Version, WorkspacePath};
use onepen_workspace::Settings;
use parking_lot::Mutex;

use crate::{
    clock::Clock, failure::OrLog, locks::Locks, signer::Signer, surroundings::Surroundings,
    views::Views,
};

pub(crate) struct Shared {
    pub disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub surroundings: Arc<dyn Surroundings>,
    pub settings: Settings,
    pub guard_files: GuardFiles,
    pub threaded: bool,
    pub journal: Journal,
    pub journal_id: String,
    pub epoch: u64,
    /// The last number given to a change, a claim, an incarnation or an execution epoch.
    pub seq: AtomicU64,
    pub signer: Signer,
    pub locks: Locks,
    pub views: Mutex<Views>,
}

impl Shared {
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
    pub(crate) fn header(
        &self,
        actor: Actor,
        id: &str,
        kind: ChangeKind,
        fingerprint: Option<Version>,
    ) -> ChangeHeader {
        // The number below stays free, for an outside edit that this change comes upon.
        let seq = self.seq.fetch_add(2, Ordering::SeqCst) + 2;
        ChangeHeader { seq, actor, id: id.into(), kind, fingerprint, at: self.clock.wall() }
    }

    /// The bytes of a version, if a view or history still has them.
    pub(crate) fn contents(&self, version: Version) -> Option<Blob> {
        let viewed = self.views.lock().get(version);
        viewed.or_else(|| {
            self.journal.read(|db| contents::load(db, version)).or_log("contents were not read")?
        })
    }
}
