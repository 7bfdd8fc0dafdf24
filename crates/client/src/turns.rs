//! Lets one session's calls on one file go one at a time, so that each starts from the receipts
//! and claims that the one before it earned. Calls on other files do not wait.

use std::time::{Duration, Instant};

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
    /// Files or folders. None stands for all.
    paths: Vec<WorkspacePath>,
    running: bool,
}

impl Place {
    fn overlaps(&self, paths: &[WorkspacePath]) -> bool {
        let meets = |a: &WorkspacePath| paths.iter().any(|b| a.contains(b) || b.contains(a));
        self.paths.is_empty() || paths.is_empty() || self.paths.iter().any(meets)
    }
}

/// Gives up its place when dropped.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    rank: (Instant, u64),
}

impl Turns {
    /// Waits for the calls that run on any of `paths`, and for those queued that were made earlier.
    /// No paths stand for all. `placed` runs as soon as no later call can pass this one.
    pub fn take(
        &self,
        paths: &[WorkspacePath],
        made: Instant,
        cancel: &Cancel,
        placed: impl FnOnce(),
    ) -> Result<Turn<'_>, Refusal> {
        let turn = {
            let mut queue = self.queue.lock();
            queue.serial += 1;
            let rank = (made, queue.serial);
            queue.places.push(Place { rank, paths: paths.to_vec(), running: false });
            Turn { turns: self, rank }
        };
        placed();
        let ahead =
            |place: &Place| (place.running || place.rank < turn.rank) && place.overlaps(paths);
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
        let [a, b, folder] =
            ["src/a", "src/b", "src"].map(|name| [WorkspacePath::parse(name).unwrap()]);
        let (turns, cancelled) = (Turns::default(), Cancel::default());
        cancelled.cancel();
        let take =
            |paths| turns.take(paths, Instant::now(), &cancelled, || ()).map_err(|no| no.code);
        let first = take(&a);
        assert!(take(&b).is_ok());
        for paths in [&a[..], &folder, &[]] {
            assert_eq!(take(paths).err(), Some(Code::OperationAborted));
        }
        drop(first);
        assert!(take(&a).is_ok());
    }
}
