//! A git and a watcher of the tree for the simulated disk.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use onepen_coordinator::{
    Clock, CommitReader, InCommit, Repository, Surroundings, Watcher, WorkTree,
};
use onepen_protocol::{Refusal, Version, WallMs, WorkspacePath};
use onepen_tree::{News, Probe, Stamp, Wakeup};
use parking_lot::Mutex;

use crate::{
    SimDisk,
    files::{Files, without_folders},
    path,
};

#[derive(Default)]
struct History {
    /// A commit's id is its place here.
    commits: Vec<Files>,
    head: usize,
    /// When `HEAD` last moved, if that was by a commit.
    committed_at: Option<WallMs>,
}

#[derive(Clone)]
pub(crate) struct SimCheckout {
    disk: SimDisk,
    clock: Arc<dyn Clock>,
    history: Arc<Mutex<History>>,
}

impl SimCheckout {
    /// Its first commit holds what the disk has.
    pub(crate) fn new(disk: SimDisk, clock: Arc<dyn Clock>) -> Self {
        let checkout = Self { disk, clock, history: Arc::default() };
        checkout.commit(checkout.files());
        checkout
    }

    /// Returns the commit that `HEAD` was at.
    pub(crate) fn commit(&self, files: Files) -> usize {
        let history = &mut *self.history.lock();
        history.commits.push(files);
        history.committed_at = Some(self.clock.wall());
        std::mem::replace(&mut history.head, history.commits.len() - 1)
    }

    pub(crate) fn reset_soft(&self, commit: usize) {
        let mut history = self.history.lock();
        (history.head, history.committed_at) = (commit, None);
    }

    pub(crate) fn committed(&self) -> Files {
        let history = self.history.lock();
        history.commits[history.head].clone()
    }

    fn files(&self) -> Files {
        without_folders(self.disk.files(""))
    }

    fn in_commit(&self, id: &str) -> Files {
        self.history.lock().commits[id.parse::<usize>().unwrap()].clone()
    }

    fn stamp(&self, path: &str) -> Option<Stamp> {
        let digest = Version::of(self.disk.text(path)?.as_bytes()).0;
        Some(Stamp(i64::from_le_bytes(digest[..8].try_into().unwrap()) | 1))
    }
}

impl Surroundings for SimCheckout {
    fn is_ignored(&self, _: &WorkspacePath) -> bool {
        false
    }

    fn branch(&self) -> Option<String> {
        None
    }

    fn is_intact(&self) -> bool {
        true
    }

    fn work_tree(&self) -> Option<&dyn WorkTree> {
        Some(self)
    }

    fn repository(&self) -> Option<&dyn Repository> {
        Some(self)
    }
}

impl Repository for SimCheckout {
    fn head(&self) -> Result<Option<String>, Refusal> {
        Ok(Some(self.history.lock().head.to_string()))
    }

    fn reader(&self) -> Box<dyn CommitReader> {
        Box::new(self.clone())
    }

    fn changed_between(&self, old: &str, new: &str) -> Result<Vec<WorkspacePath>, Refusal> {
        let (old, new) = (self.in_commit(old), self.in_commit(new));
        let changed = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
        Ok(changed.collect::<BTreeSet<_>>().into_iter().map(|name| path(name)).collect())
    }

    fn committed_at(&self) -> Option<WallMs> {
        self.history.lock().committed_at
    }
}

impl CommitReader for SimCheckout {
    fn file(&mut self, commit: &str, path: &WorkspacePath) -> Result<InCommit, Refusal> {
        let file =
            |text: String| InCommit::File { bytes: text.into(), mode: 0o644, converts: false };
        Ok(self.in_commit(commit).remove(path.as_str()).map_or(InCommit::Absent, file))
    }
}

impl WorkTree for SimCheckout {
    fn watch(&self) -> Box<dyn Watcher> {
        Box::new(SimWatcher {
            checkout: self.clone(),
            accepted: BTreeMap::new(),
            dirty: BTreeSet::new(),
        })
    }

    fn probe(&self, path: &WorkspacePath) -> Probe {
        Probe::settled(self.stamp(path.as_str()), self.now())
    }

    fn size(&self, path: &WorkspacePath) -> Option<u64> {
        Some(self.disk.text(path.as_str())?.len() as u64)
    }

    fn root(&self) -> String {
        "/simulated".into()
    }

    fn now(&self) -> WallMs {
        self.clock.wall()
    }

    fn nested_version(&self, _: &WorkspacePath) -> Option<Version> {
        None
    }

    fn git_shim(&self) -> Option<String> {
        None
    }
}

/// Compares every stamp at each look, as on a volume without change notices. Nothing is ignored.
struct SimWatcher {
    checkout: SimCheckout,
    accepted: BTreeMap<String, Stamp>,
    dirty: BTreeSet<String>,
}

impl Watcher for SimWatcher {
    fn look(&mut self) {
        let names = self.checkout.files().into_keys().chain(self.accepted.keys().cloned());
        self.dirty.extend(
            names.filter(|name| self.checkout.stamp(name) != self.accepted.get(name).copied()),
        );
    }

    fn glance(&mut self) {
        self.look();
    }

    fn dirty_paths(&self) -> Vec<WorkspacePath> {
        self.dirty.iter().map(|name| path(name)).collect()
    }

    fn accept(&mut self, path: &str, stamp: Option<Stamp>) {
        self.dirty.remove(path);
        self.accepted.remove(path);
        self.accepted.extend(stamp.map(|stamp| (path.into(), stamp)));
    }

    fn suspect(&mut self, path: &str) {
        self.dirty.insert(path.into());
    }

    fn suspect_count(&self) -> usize {
        self.dirty.len()
    }

    fn is_suspect(&self, path: &str) -> bool {
        self.dirty.contains(path)
    }

    fn take_news(&mut self) -> News {
        News { has_gaps: true, ..News::default() }
    }

    fn wakeup(&self) -> Option<Wakeup> {
        None
    }

    fn is_watched(&self) -> bool {
        false
    }

    fn pin(&mut self, _: &str) {}

    fn unpin(&mut self, _: &str) {}

    fn is_pinned(&self, _: &str) -> bool {
        false
    }

    fn take_departed(&mut self) -> Vec<WorkspacePath> {
        Vec::new()
    }

    fn take_ignored_suspects(&mut self) -> Vec<WorkspacePath> {
        Vec::new()
    }

    fn unwatched_folder<'a>(&self, _: &'a str) -> Option<&'a str> {
        None
    }

    fn was_hidden(&self, _: &str) -> bool {
        false
    }

    fn nested(&self) -> Vec<WorkspacePath> {
        Vec::new()
    }
}
