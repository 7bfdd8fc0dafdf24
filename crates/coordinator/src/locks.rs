//! The short locks that cover a change from its checks to its outcome: one a key, first come
//! first served. Keys are taken in sorted order, so two callers cannot deadlock.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use onepen_disk::Identity;
use parking_lot::{Condvar, Mutex};

/// Which file is at a path; `None` is "missing".
pub(crate) type Occupant = Option<Identity>;

#[derive(Default)]
pub(crate) struct Locks(Mutex<BTreeMap<String, Lock>>);

#[derive(Default)]
struct Lock {
    /// The holder, then the waiters.
    line: VecDeque<Arc<Condvar>>,
    /// Everybody who has announced the key, and where in `moves` their news begins.
    watchers: Vec<(Arc<Condvar>, usize)>,
    /// What onepen itself has put at the path since the oldest watcher came.
    moves: VecDeque<(Occupant, Occupant)>,
}

/// Keys that a caller has announced, and then holds.
pub(crate) struct Hold<'a> {
    locks: &'a Locks,
    keys: Vec<String>,
    /// Wakes this caller, and names it.
    me: Arc<Condvar>,
}

impl Locks {
    /// Starts to note what others publish at these keys, without taking them yet.
    pub(crate) fn announce(&self, keys: impl IntoIterator<Item = String>) -> Hold<'_> {
        let mut keys: Vec<_> = keys.into_iter().collect();
        keys.sort_unstable();
        keys.dedup();
        let me = Arc::new(Condvar::new());
        let mut locks = self.0.lock();
        for key in &keys {
            let lock = locks.entry(key.clone()).or_default();
            lock.watchers.push((me.clone(), lock.moves.len()));
        }
        Hold { locks: self, keys, me }
    }

    pub(crate) fn take(&self, keys: impl IntoIterator<Item = String>) -> Hold<'_> {
        let hold = self.announce(keys);
        hold.wait();
        hold
    }

    /// Returns once every change that is now in flight on or below these keys has ended.
    pub(crate) fn drain<'k>(&self, keys: impl Iterator<Item = &'k String>) {
        let busy: Vec<_> = {
            let locks = self.0.lock();
            keys.flat_map(|key| at_or_below(&locks, key)).map(|(key, _)| key.clone()).collect()
        };
        for key in busy {
            drop(self.take([key]));
        }
    }
}

/// The entries of a map of keys for a path and for all that lies below it.
pub(crate) fn at_or_below<'a, T>(
    map: &'a BTreeMap<String, T>,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    // "0" is the character after "/".
    map.get_key_value(key).into_iter().chain(map.range(format!("{key}/")..format!("{key}0")))
}

impl Hold<'_> {
    /// Waits for each key in turn. It is called once.
    pub(crate) fn wait(&self) {
        let mut locks = self.locks.0.lock();
        for key in &self.keys {
            locks.entry(key.clone()).or_default().line.push_back(self.me.clone());
            while !Arc::ptr_eq(&locks[key].line[0], &self.me) {
                self.me.wait(&mut locks);
            }
        }
    }

    /// What should be at a key, given what was `captured` there after it was announced and what
    /// onepen has published since. Anything else is an outside program's doing.
    pub(crate) fn expected(&self, key: &str, captured: Occupant) -> Occupant {
        let locks = self.locks.0.lock();
        let Some(lock) = locks.get(key) else { return captured };
        let since = lock
            .watchers
            .iter()
            .find(|(who, _)| Arc::ptr_eq(who, &self.me))
            .map_or(0, |(_, since)| *since);
        lock.moves
            .iter()
            .skip(since)
            .fold(captured, |now, &(from, to)| if now == from { to } else { now })
    }

    /// Tells the callers that wait for a key that its holder has put another file there.
    pub(crate) fn moved(&self, key: &str, from: Occupant, to: Occupant) {
        if let Some(lock) = self.locks.0.lock().get_mut(key) {
            lock.moves.push_back((from, to));
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut locks = self.locks.0.lock();
        for key in &self.keys {
            let Some(lock) = locks.get_mut(key) else { continue };
            if lock.line.pop_front_if(|holder| Arc::ptr_eq(holder, &self.me)).is_some()
                && let Some(next) = lock.line.front()
            {
                next.notify_one();
            }
            lock.watchers.retain(|(who, _)| !Arc::ptr_eq(who, &self.me));
            let Some(&(_, oldest)) = lock.watchers.first() else {
                locks.remove(key);
                continue;
            };
            lock.moves.drain(..oldest);
            lock.watchers.iter_mut().for_each(|(_, since)| *since -= oldest);
        }
    }
}

/// The keys of a path's folders, innermost first.
pub(crate) fn above(key: &str) -> impl Iterator<Item = &str> {
    key.rmatch_indices('/').map(|(slash, _)| &key[..slash])
}

/// The values on, above and below a path.
pub(crate) fn overlapping<'a, T>(
    map: &'a BTreeMap<String, T>,
    key: &'a str,
) -> impl Iterator<Item = &'a T> {
    at_or_below(map, key)
        .map(|(_, value)| value)
        .chain(above(key).filter_map(|folder| map.get(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(id: u64) -> Occupant {
        Some(Identity { id: [id, 0], born: 0 })
    }

    #[test]
    fn a_waiter_expects_what_onepen_published_and_nothing_else() {
        let locks = Locks::default();
        let holder = locks.take(["a".to_owned()]);
        let waiter = locks.announce(["a".to_owned()]);
        holder.moved("a", file(1), file(2));
        holder.moved("a", file(2), None);
        drop(holder);
        waiter.wait();
        assert_eq!(waiter.expected("a", file(1)), None);
        assert_eq!(waiter.expected("a", file(2)), None);
        assert_eq!(waiter.expected("a", file(9)), file(9));
        drop(waiter);
        assert!(locks.0.lock().is_empty());
    }
}
