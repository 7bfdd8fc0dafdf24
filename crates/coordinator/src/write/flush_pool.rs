//! Threads that wait for flushes side by side, so that these share the volume's own commits.
//!
//! A caller does every job that no helper has taken yet. So it waits only for work that is under
//! way, and with no helper to be had it does all in order.

use std::{collections::VecDeque, sync::Arc, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::failure::AbortOnPanic;

const HELPERS: usize = 32;
/// The most that one caller asks for, which leaves some for the others.
const HELPERS_PER_CALL: usize = 16;

pub(crate) struct FlushPool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    roster: Mutex<Roster>,
    called: Condvar,
}

#[derive(Default)]
struct Roster {
    calls: VecDeque<Box<dyn FnOnce() + Send>>,
    /// How many more helpers may be started.
    spare: usize,
    closed: bool,
}

struct Batch<J, E> {
    progress: Mutex<Progress<J, E>>,
    ended: Condvar,
}

struct Progress<J, E> {
    jobs: std::vec::IntoIter<J>,
    running: usize,
    failure: Option<E>,
}

impl FlushPool {
    pub(crate) fn new(threaded: bool) -> Self {
        let roster = Roster { spare: if threaded { HELPERS } else { 0 }, ..Roster::default() };
        Self(Arc::new(Shared { roster: Mutex::new(roster), called: Condvar::new() }))
    }

    /// Runs every job, unless one fails. With `first`, the helpers begin while the caller does that.
    pub(crate) fn run<J, E>(&self, jobs: Vec<J>, first: Option<&dyn Fn()>) -> Result<(), E>
    where
        J: FnOnce() -> Result<(), E> + Send + 'static,
        E: Send + 'static,
    {
        let helpers = jobs.len().saturating_sub(first.is_none().into()).min(HELPERS_PER_CALL);
        let progress = Mutex::new(Progress { jobs: jobs.into_iter(), running: 0, failure: None });
        let batch = Arc::new(Batch { progress, ended: Condvar::new() });
        for _ in 0..helpers {
            let batch = batch.clone();
            self.call(Box::new(move || drop(batch.drain())));
        }
        first.inspect(|first| first());
        let mut progress = batch.drain();
        batch.ended.wait_while(&mut progress, |progress| progress.running > 0);
        progress.failure.take().map_or(Ok(()), Err)
    }

    /// Gives `work` to a helper that is idle or can be started, and otherwise drops it.
    fn call(&self, work: Box<dyn FnOnce() + Send>) {
        let mut roster = self.0.roster.lock();
        let start = |roster: &mut Roster| {
            let shared = self.0.clone();
            let started = roster.spare > 0
                && thread::Builder::new().name("flush".into()).spawn(move || shared.help()).is_ok();
            roster.spare -= usize::from(started);
            started
        };
        if self.0.called.notify_one() || start(&mut roster) {
            roster.calls.push_back(work);
        }
    }
}

impl Drop for FlushPool {
    fn drop(&mut self) {
        self.0.roster.lock().closed = true;
        self.0.called.notify_all();
    }
}

impl Shared {
    fn help(&self) {
        let _abort = AbortOnPanic;
        let mut roster = self.roster.lock();
        while !roster.closed {
            match roster.calls.pop_front() {
                Some(work) => MutexGuard::unlocked(&mut roster, work),
                None => self.called.wait(&mut roster),
            }
        }
    }
}

impl<J: FnOnce() -> Result<(), E>, E> Batch<J, E> {
    fn drain(&self) -> MutexGuard<'_, Progress<J, E>> {
        let mut progress = self.progress.lock();
        while let Some(job) = progress.jobs.next() {
            progress.running += 1;
            if let Err(error) = MutexGuard::unlocked(&mut progress, job) {
                (progress.jobs, progress.failure) = (Default::default(), Some(error));
            }
            progress.running -= 1;
        }
        if progress.running == 0 {
            self.ended.notify_one();
        }
        progress
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    #[test]
    fn jobs_run_beside_each_other_and_the_caller_and_all_have_ended_on_return() {
        let (pool, meeting) = (FlushPool::new(true), Arc::new(Barrier::new(4)));
        let (done, ended) = mpsc::channel();
        let job = |number| {
            let (meeting, done) = (meeting.clone(), done.clone());
            move || {
                meeting.wait();
                done.send(number)
            }
        };
        pool.run((0..3).map(job).collect(), Some(&|| _ = meeting.wait())).unwrap();
        assert_eq!(ended.try_iter().count(), 3);
    }

    #[test]
    fn without_helpers_jobs_run_in_order_until_one_fails() {
        let (done, ended) = mpsc::channel();
        let job = |number| {
            let done = done.clone();
            move || if number == 2 { Err(number) } else { done.send(number).map_err(|_| 0) }
        };
        assert_eq!(FlushPool::new(false).run((0..4).map(job).collect(), None), Err(2));
        assert_eq!(Vec::from_iter(ended.try_iter()), [0, 1]);
    }
}
