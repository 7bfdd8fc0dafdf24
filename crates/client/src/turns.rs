//! Lets one session's calls on one file go one at a time, so that each starts from the receipts
//! that the one before it earned. Calls on other files do not wait.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use onepen_protocol::{Refusal, WorkspacePath};
use parking_lot::{Condvar, Mutex};

use crate::Cancel;

/// A queued call notices its cancel within this time.
const CANCEL_CHECK: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Turns {
    queue: Mutex<Queue>,
    moved: Condvar,
}

#[derive(Default)]
struct Queue {
    places: Vec<Place>,
    serial: u64,
}

struct Place {
    /// When the call was made, and a number that breaks ties.
    rank: (Instant, u64),
    paths: BTreeSet<WorkspacePath>,
    running: bool,
}

/// Gives up its place when dropped.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    rank: (Instant, u64),
}

impl Turns {
    /// Waits for the calls that run on any of `paths`, and for those queued that were made earlier.
    pub fn take(
        &self,
        paths: &[WorkspacePath],
        made: Instant,
        cancel: &Cancel,
    ) -> Result<Turn<'_>, Refusal> {
        let paths: BTreeSet<_> = paths.iter().cloned().collect();
        let turn = {
            let mut queue = self.queue.lock();
            queue.serial += 1;
            let rank = (made, queue.serial);
            queue.places.push(Place { rank, paths: paths.clone(), running: false });
            Turn { turns: self, rank }
        };
        let ahead = |place: &Place| {
            (place.running || place.rank < turn.rank) && !place.paths.is_disjoint(&paths)
        };
        let mut queue = self.queue.lock();
        while queue.places.iter().any(ahead) {
            cancel.check()?;
            self.moved.wait_for(&mut queue, CANCEL_CHECK);
        }
        for place in &mut queue.places {
            place.running |= place.rank == turn.rank;
        }
        Ok(turn)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.queue.lock().places.retain(|place| place.rank != self.rank);
        self.turns.moved.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use onepen_protocol::Code;

    use super::*;

    #[test]
    fn a_call_waits_only_for_its_own_file_and_a_cancel_frees_its_place() {
        let [a, b] = ["a", "b"].map(|name| [WorkspacePath::parse(name).unwrap()]);
        let (turns, cancelled) = (Turns::default(), Cancel::default());
        cancelled.cancel();
        let take = |paths| turns.take(paths, Instant::now(), &cancelled).map_err(|no| no.code);
        let first = take(&a);
        assert!(take(&b).is_ok());
        assert_eq!(take(&a).err(), Some(Code::OperationAborted));
        drop(first);
        assert!(take(&a).is_ok());
    }
}
