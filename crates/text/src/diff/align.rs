//! Decides which lines changed, in time that grows no faster than the texts.
//!
//! A light change gets a shortest diff. A heavy one is first cut at the lines that each side has
//! exactly once. Work is counted, and whatever is left when it runs out counts as replaced, which
//! can refuse a merge but never spoils one. All ranges here are of lines.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Lines, Replaced, myers::Search};

/// The comparisons that a whole diff may make: so many a line, and a fixed number more.
const WORK_PER_LINE: usize = 48;
const WORK_BASE: usize = 1 << 22;

/// The comparisons to spend on a shortest diff of `region` before cutting it up.
fn quick_allowance(region: &Replaced) -> usize {
    2 * size(region) + 4_096
}

fn size(region: &Replaced) -> usize {
    region.old.len() + region.new.len()
}

/// The changes in order. Some may touch.
pub(super) fn changes(old: &Lines, new: &Lines) -> Vec<Replaced> {
    let whole = Replaced { old: 0..old.len(), new: 0..new.len() };
    let mut changes = Vec::new();
    if whole.old.is_empty() || whole.new.is_empty() {
        changes.extend((size(&whole) > 0).then_some(whole));
        return changes;
    }
    let search = Search::run(&whole, |x, y| old.key(x) == new.key(y), quick_allowance(&whole));
    if search.is_complete {
        search.commit(&mut changes);
        return changes;
    }
    let ([old, new], count) = numbered(old, new);
    let mut aligner = Aligner {
        old: &old,
        new: &new,
        tallies: vec![Tally::default(); count],
        work: WORK_BASE + WORK_PER_LINE * size(&whole),
        pending: vec![whole],
        changes,
    };
    while let Some(region) = aligner.pending.pop() {
        aligner.align(region);
    }
    aligner.changes
}

/// Each side's lines as ids, which are equal for equal lines, and how many ids there are.
fn numbered(old: &Lines, new: &Lines) -> ([Vec<u32>; 2], usize) {
    // The table holds ids alone, since a file may have millions of lines.
    let key = |at: usize| at.checked_sub(old.len()).map_or_else(|| old.key(at), |at| new.key(at));
    let (hasher, total) = (RandomState::default(), old.len() + new.len());
    let (mut table, mut firsts) = (HashTable::<u32>::new(), Vec::<u32>::new());
    let mut id_of = |at: usize| {
        let (line, next) = (key(at), firsts.len() as u32);
        let key_of = |id: &u32| key(firsts[*id as usize] as usize);
        let found = table.entry(
            hasher.hash_one(line),
            |id| key_of(id) == line,
            |id| hasher.hash_one(key_of(id)),
        );
        let id = *found.or_insert(next).get();
        firsts.extend((id == next).then_some(at as u32));
        id
    };
    let ids = [0..old.len(), old.len()..total].map(|side| side.map(&mut id_of).collect());
    (ids, firsts.len())
}

/// How often one line occurs in a region.
#[derive(Clone, Copy, Default)]
struct Tally {
    old: u32,
    new: u32,
    last_new: u32,
}

/// Equal lines have equal ids.
struct Aligner<'a> {
    old: &'a [u32],
    new: &'a [u32],
    /// By id, and all zero between regions.
    tallies: Vec<Tally>,
    work: usize,
    /// The topmost region is last.
    pending: Vec<Replaced>,
    changes: Vec<Replaced>,
}

impl Aligner<'_> {
    fn align(&mut self, region: Replaced) {
        let mut region = self.trim(region);
        if size(&region) == 0 {
            return;
        }
        if self.work < size(&region) {
            return self.changes.push(region);
        }
        self.work -= size(&region);
        let (shared, unique) = self.census(&region);
        if shared == 0 {
            return self.changes.push(region);
        }
        if self.replace_in_place(&region, shared) {
            return;
        }
        let (old, new) = (self.old, self.new);
        let equal = |x: usize, y: usize| old[x] == new[y];
        if !unique.is_empty() {
            let search = Search::run(&region, equal, quick_allowance(&region));
            self.work = self.work.saturating_sub(search.work);
            if search.is_complete {
                search.commit(&mut self.changes);
            } else {
                self.cut(region, &unique);
            }
            return;
        }
        // One hopeless region must leave work for those below it.
        let mut allowance = self.work.min(WORK_BASE / 2 + WORK_PER_LINE * size(&region));
        while allowance > 0 && !region.old.is_empty() && !region.new.is_empty() {
            let search = Search::run(&region, equal, allowance);
            allowance = allowance.saturating_sub(search.work);
            self.work = self.work.saturating_sub(search.work);
            region = search.commit(&mut self.changes);
        }
        let region = self.trim(region);
        self.changes.extend((size(&region) > 0).then_some(region));
    }

    fn trim(&self, Replaced { mut old, mut new }: Replaced) -> Replaced {
        while !old.is_empty() && !new.is_empty() && self.old[old.start] == self.new[new.start] {
            (old.start, new.start) = (old.start + 1, new.start + 1);
        }
        while !old.is_empty() && !new.is_empty() && self.old[old.end - 1] == self.new[new.end - 1] {
            (old.end, new.end) = (old.end - 1, new.end - 1);
        }
        Replaced { old, new }
    }

    /// The most lines that any diff of `region` could keep, and where those lines are that each
    /// side has once.
    fn census(&mut self, region: &Replaced) -> (usize, Vec<(usize, usize)>) {
        let (old, new) = (&self.old[region.old.clone()], &self.new[region.new.clone()]);
        for &id in old {
            self.tallies[id as usize].old += 1;
        }
        let mut shared = 0;
        for (y, &id) in region.new.clone().zip(new) {
            let tally = &mut self.tallies[id as usize];
            (tally.new, tally.last_new) = (tally.new + 1, y as u32);
            shared += usize::from(tally.new <= tally.old);
        }
        let once = |(x, &id): (usize, &u32)| {
            let tally = self.tallies[id as usize];
            (tally.old == 1 && tally.new == 1).then_some((x, tally.last_new as usize))
        };
        let unique = region.old.clone().zip(old).filter_map(once).collect();
        for &id in old.iter().chain(new) {
            self.tallies[id as usize] = Tally::default();
        }
        (shared, unique)
    }

    /// Compares line with line, if that keeps as many as any diff could.
    fn replace_in_place(&mut self, region: &Replaced, shared: usize) -> bool {
        let pairs = region.old.clone().zip(region.new.clone());
        let differing = pairs.filter(|&(x, y)| self.old[x] != self.new[y]);
        let is_shortest = region.old.len() == region.new.len()
            && differing.clone().count() + shared == region.old.len();
        if is_shortest {
            self.changes.extend(differing.map(|(x, y)| Replaced { old: x..x + 1, new: y..y + 1 }));
        }
        is_shortest
    }

    /// Keeps the most of the `unique` lines that are in the same order on both sides, found by
    /// patience sorting, and queues the regions between them.
    fn cut(&mut self, region: Replaced, unique: &[(usize, usize)]) {
        let mut tops: Vec<usize> = Vec::new();
        let mut above = Vec::with_capacity(unique.len());
        for (index, &(_, y)) in unique.iter().enumerate() {
            let is_above = |&top: &usize| unique[top].1 < y;
            let in_order = tops.last().is_none_or(is_above);
            let pile = if in_order { tops.len() } else { tops.partition_point(is_above) };
            above.push(pile.checked_sub(1).map(|pile| tops[pile]));
            if in_order {
                tops.push(index);
            } else {
                tops[pile] = index;
            }
        }
        let Replaced { mut old, mut new } = region;
        for index in std::iter::successors(tops.last().copied(), |&index| above[index]) {
            let (x, y) = unique[index];
            let below = Replaced { old: x + 1..old.end, new: y + 1..new.end };
            self.pending.extend((size(&below) > 0).then_some(below));
            (old.end, new.end) = (x, y);
        }
        self.pending.push(Replaced { old, new });
    }
}
