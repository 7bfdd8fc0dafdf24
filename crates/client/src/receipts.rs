//! The receipts that a session holds in one workspace, and which of them count for a call.
//!
//! The coordinator judges receipts. This only makes sure that none is presented for text that the
//! model had not been given when it made the call, or has lost since. Forgetting one is always
//! safe: it costs a read.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Instant,
};

use onepen_protocol::{WorkspacePath, limits::RECEIPTS_PER_PATH, read::Receipt};

/// Far more than a model's context can hold the text of. The file used longest ago goes first.
const RECEIPTS: usize = 10_000;

/// The moment from which the receipts of one reply count. It is unset until the reply is sent.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gate(Arc<OnceLock<Instant>>);

impl Gate {
    pub fn open(&self, now: Instant) {
        self.0.get_or_init(|| now);
    }

    pub fn was_open_at(&self, made: Instant) -> bool {
        self.0.get().is_some_and(|opened| *opened <= made)
    }
}

/// The call whose reply shows the text.
pub(crate) struct Source {
    pub call_id: Arc<str>,
    pub gate: Gate,
}

pub(crate) enum Seen {
    Part(Receipt),
    /// All of the file, which outdates every earlier receipt.
    Whole(Receipt),
    /// No file, which does the same.
    Absent,
}

struct Held {
    serial: u64,
    seen: Seen,
    /// `None` for what the session wrote itself, which counts at once.
    gate: Option<Gate>,
    /// The calls whose text this rests on. It goes if any of them is revoked.
    calls: Arc<[Arc<str>]>,
}

impl Held {
    fn counts_at(&self, made: Instant) -> bool {
        self.gate.as_ref().is_none_or(|gate| gate.was_open_at(made))
    }

    fn outdates_at(&self, made: Instant) -> bool {
        !matches!(self.seen, Seen::Part(_)) && self.counts_at(made)
    }
}

#[derive(Default)]
pub(crate) struct Receipts {
    /// Oldest first, and never empty.
    by_path: HashMap<WorkspacePath, Vec<Held>>,
    total: usize,
    serial: u64,
    revocations: u64,
}

/// What [`Receipts::present`] gave out, for [`Receipts::replace`] to take back.
pub(crate) struct Presented {
    made: Instant,
    revocations: u64,
}

impl Receipts {
    pub fn add(&mut self, path: &WorkspacePath, seen: Seen, source: &Source, now: Instant) {
        // The latest whole read that counts has made those before it useless.
        let outdated = self.current(path, now).next().filter(|held| held.outdates_at(now));
        if let Some(first) = outdated.map(|held| held.serial) {
            self.retain(path, |held| held.serial >= first);
        }
        self.push(path, seen, Some(source.gate.clone()), Arc::new([source.call_id.clone()]));
    }

    /// The receipts that count for a call made at `made`. The caller has these paths to itself
    /// until it has called [`replace`](Self::replace).
    pub fn present(&self, paths: &[WorkspacePath], made: Instant) -> (Vec<Receipt>, Presented) {
        let held = paths.iter().flat_map(|path| self.current(path, made));
        let receipts = held.filter_map(|held| match &held.seen {
            Seen::Part(receipt) | Seen::Whole(receipt) => Some(receipt.clone()),
            Seen::Absent => None,
        });
        (receipts.collect(), Presented { made, revocations: self.revocations })
    }

    /// Puts what an applied action earned in the place of what was presented for its `paths`.
    pub fn replace<'a>(
        &mut self,
        presented: &Presented,
        paths: impl Iterator<Item = &'a WorkspacePath>,
        earned: Vec<Receipt>,
        source: &Source,
    ) {
        let mut lists: Vec<Arc<[Arc<str>]>> = Vec::new();
        for path in paths {
            lists.extend(self.current(path, presented.made).map(|held| held.calls.clone()));
            self.retain(path, |held| !held.counts_at(presented.made));
        }
        // Text that was revoked while the change was in flight must not come back through it.
        if presented.revocations != self.revocations {
            return;
        }
        lists.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let calls = lists.iter().flat_map(|list| list.iter()).chain([&source.call_id]);
        // One list has no call twice, and a run of edits on one file makes it long.
        let mut known = HashSet::new();
        let calls = calls.filter(|call| lists.len() == 1 || known.insert(*call));
        // Hosts forget the oldest calls first, so those are the ones to remember.
        let calls: Arc<[_]> = calls.take(RECEIPTS_PER_PATH).cloned().collect();
        for receipt in earned {
            self.push(&receipt.path.clone(), Seen::Part(receipt), None, calls.clone());
        }
    }

    pub fn revoke(&mut self, call_id: &str) {
        self.revocations += 1;
        for path in self.paths() {
            // What a revoked read had outdated must not count again.
            let rests_on_it = |held: &Held| held.calls.iter().any(|call| **call == *call_id);
            let whole = |held: &&Held| rests_on_it(held) && !matches!(held.seen, Seen::Part(_));
            let first = self.by_path[&path].iter().rfind(whole).map_or(0, |held| held.serial);
            self.retain(&path, |held| held.serial > first && !rests_on_it(held));
        }
    }

    pub fn revoke_all(&mut self) {
        *self = Self { serial: self.serial, revocations: self.revocations + 1, ..Self::default() };
    }

    pub fn paths(&self) -> Vec<WorkspacePath> {
        self.by_path.keys().cloned().collect()
    }

    fn current(&self, path: &WorkspacePath, made: Instant) -> impl Iterator<Item = &Held> {
        let held = self.by_path.get(path).map_or(&[][..], Vec::as_slice);
        let first = held.iter().rposition(|held| held.outdates_at(made)).unwrap_or(0);
        held[first..].iter().filter(move |held| held.counts_at(made))
    }

    fn push(
        &mut self,
        path: &WorkspacePath,
        seen: Seen,
        gate: Option<Gate>,
        calls: Arc<[Arc<str>]>,
    ) {
        self.serial += 1;
        self.total += 1;
        let held = self.by_path.entry(path.clone()).or_default();
        held.push(Held { serial: self.serial, seen, gate, calls });
        if held.len() > RECEIPTS_PER_PATH {
            held.remove(0);
            self.total -= 1;
        }
        if self.total > RECEIPTS {
            let last_use = |held: &[Held]| held.last().map(|held| held.serial);
            let stalest = self.by_path.iter().min_by_key(|(_, held)| last_use(held));
            if let Some(path) = stalest.map(|(path, _)| path.clone()) {
                self.retain(&path, |_| false);
            }
        }
    }

    fn retain(&mut self, path: &WorkspacePath, keep: impl Fn(&Held) -> bool) {
        let Some(held) = self.by_path.get_mut(path) else { return };
        self.total -= held.extract_if(.., |held| !keep(held)).count();
        if held.is_empty() {
            self.by_path.remove(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use onepen_protocol::{Ranges, Version, read::Basis};

    use super::*;

    /// One file's receipts, told apart by `seq`, on a clock that counts seconds.
    struct World {
        receipts: Receipts,
        path: WorkspacePath,
        start: Instant,
    }

    impl World {
        fn new() -> Self {
            let path = WorkspacePath::parse("a.txt").unwrap();
            Self { receipts: Receipts::default(), path, start: Instant::now() }
        }

        fn at(&self, second: u64) -> Instant {
            self.start + Duration::from_secs(second)
        }

        fn receipt(&self, seq: u64) -> Receipt {
            Receipt {
                path: self.path.clone(),
                version: Version::of(b""),
                ranges: Ranges::default(),
                basis: Basis::View,
                seq,
                origin: None,
                signature: String::new(),
            }
        }

        /// The call `seq` reads, and its reply is sent at second `sent`.
        fn read(&mut self, seq: u64, seen: fn(Receipt) -> Seen, sent: Option<u64>) {
            let source = source(seq);
            let now = self.at(sent.unwrap_or(0));
            self.receipts.add(&self.path, seen(self.receipt(seq)), &source, now);
            if sent.is_some() {
                source.gate.open(now);
            }
        }

        fn change(&mut self, seq: u64, made: u64, meanwhile: impl FnOnce(&mut Receipts)) {
            let paths = [self.path.clone()];
            let (_, presented) = self.receipts.present(&paths, self.at(made));
            meanwhile(&mut self.receipts);
            self.receipts.replace(&presented, paths.iter(), vec![self.receipt(seq)], &source(seq));
        }

        fn presented(&self, made: u64) -> Vec<u64> {
            let (receipts, _) =
                self.receipts.present(std::slice::from_ref(&self.path), self.at(made));
            receipts.iter().map(|receipt| receipt.seq).collect()
        }
    }

    fn source(seq: u64) -> Source {
        Source { call_id: seq.to_string().into(), gate: Gate::default() }
    }

    #[test]
    fn a_receipt_counts_only_for_calls_made_after_its_reply_was_sent() {
        let mut world = World::new();
        world.read(1, Seen::Part, Some(5));
        world.read(2, Seen::Part, None);
        assert_eq!(world.presented(4), [0; 0]);
        assert_eq!(world.presented(6), [1]);
    }

    #[test]
    fn a_whole_read_outdates_earlier_receipts_only_once_it_counts() {
        let mut world = World::new();
        world.read(1, Seen::Part, Some(1));
        world.read(2, Seen::Whole, Some(5));
        assert_eq!(world.presented(4), [1]);
        assert_eq!(world.presented(6), [2]);
        world.read(3, |_| Seen::Absent, Some(7));
        assert_eq!(world.presented(8), [0; 0]);
    }

    #[test]
    fn a_change_replaces_what_it_presented_and_keeps_a_read_still_on_its_way() {
        let mut world = World::new();
        world.read(1, Seen::Whole, Some(1));
        world.read(2, Seen::Part, Some(5));
        world.change(3, 2, |_| ());
        assert_eq!(world.presented(2), [3]);
        assert_eq!(world.presented(6), [2, 3]);
    }

    #[test]
    fn revoking_a_read_drops_what_was_carried_from_it() {
        let mut world = World::new();
        world.read(1, Seen::Whole, Some(1));
        world.change(2, 2, |_| ());
        world.change(3, 3, |_| ());
        world.read(4, Seen::Part, Some(4));
        world.receipts.revoke("1");
        assert_eq!(world.presented(5), [4]);
    }

    #[test]
    fn revoking_a_whole_read_revives_nothing_older() {
        let mut world = World::new();
        world.read(1, Seen::Whole, Some(1));
        world.read(2, Seen::Whole, Some(2));
        world.receipts.revoke("2");
        assert_eq!(world.presented(3), [0; 0]);
    }

    #[test]
    fn a_compaction_during_a_change_leaves_nothing() {
        let mut world = World::new();
        world.read(1, Seen::Whole, Some(1));
        world.change(2, 2, Receipts::revoke_all);
        assert_eq!(world.presented(3), [0; 0]);
    }

    #[test]
    fn receipts_stay_bounded_for_one_file_and_for_all() {
        let mut world = World::new();
        for seq in 0..RECEIPTS_PER_PATH as u64 + 5 {
            world.read(seq, Seen::Part, Some(1));
        }
        assert_eq!(world.presented(2).len(), RECEIPTS_PER_PATH);
        for seq in 0..RECEIPTS as u64 + 5 {
            world.path = WorkspacePath::parse(&seq.to_string()).unwrap();
            world.read(seq, Seen::Whole, Some(1));
        }
        assert_eq!(world.receipts.paths().len(), RECEIPTS);
        assert_eq!(world.presented(2), [RECEIPTS as u64 + 4]);
    }
}
