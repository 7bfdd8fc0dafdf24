//! Tool calls on a file that a running command has changed.
//!
//! The file may be half written, or set aside for a moment. So a call either settles it first, or
//! takes the last known version in its place.

use std::{
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    change::{ChangeResult, Outcome},
};
use onepen_tree::Probe;
use onepen_work::likeness;

use super::{report, store, survey::Occasion};
use crate::{
    Coordinator,
    journal::{Survives, contents::Blob},
    target::Target,
    writer::Plan,
};

/// A file that has not changed for this long is taken to be whole. No call waits much longer.
pub(super) const STILL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);
/// A file that changes this often during the wait will not hold still.
const RESTLESS: usize = 2;
/// How often a file is read that changes while it is read.
const READS: usize = 20;
/// How many edits behind a formatter may be, and still be recognised as one.
const RECENT_VERSIONS: usize = 8;
/// How often, and for how long, a change is tried that keeps losing a race with a command.
const ATTEMPTS: usize = 30;
const ATTEMPTS_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    Read,
    Write,
}

impl Coordinator {
    pub(crate) fn command_is_running(&self) -> bool {
        self.commands.busy.load(Ordering::SeqCst)
    }

    /// Settles those of these files that a running command has finished changing. The caller
    /// holds no path's lock. If this fails, the last known versions stand in.
    pub(crate) fn before_touching<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a WorkspacePath>,
        touch: Touch,
    ) {
        if !self.command_is_running() {
            return;
        }
        let deadline = Instant::now() + STILL + 10 * POLL;
        let still: Vec<_> = paths
            .into_iter()
            .filter(|path| self.await_stillness(path, deadline))
            .cloned()
            .collect();
        if !still.is_empty()
            && let Some(mut floor) = self.commands.floor.try_lock_for(STILL)
        {
            let _ = self
                .end_overdue(&mut floor)
                .and_then(|()| self.survey(&mut floor, still, Occasion::Touch(touch)));
        }
    }

    /// Makes a session's change by `attempt`, and again while that is rejected only because a
    /// running command wrote the file in the same moment. The caller holds the change's id.
    pub(crate) fn outlast_commands(
        &self,
        session: &str,
        mut attempt: impl FnMut() -> Result<ChangeResult, Refusal>,
    ) -> Result<ChangeResult, Refusal> {
        let began = Instant::now();
        for _ in 1..ATTEMPTS {
            let (was_running, admitted) = (self.command_is_running(), self.commands.admitted());
            let result = attempt()?;
            let lost_a_race = result.outcome == Outcome::Rejected
                && result.refusal.as_ref().is_some_and(|refusal| refusal.code == Code::PathChanged)
                && (was_running || self.commands.admitted() != admitted);
            if !lost_a_race || began.elapsed() >= ATTEMPTS_FOR {
                return Ok(result);
            }
            let session = session.to_owned();
            self.journal
                .write(Survives::Kill, move |db| store::free_id(db, &session, &result.id))?;
        }
        attempt()
    }

    /// Whether the file differs from its last known version, and holds still.
    fn await_stillness(&self, path: &WorkspacePath, deadline: Instant) -> bool {
        let Ok(root) = self.commands.root() else { return false };
        let mut probe = Probe::take(root, path);
        let known = self.last_version(path);
        let found = self.look(path).map(|target| target.blob().cloned());
        if found.as_ref().is_ok_and(|found| found.as_ref().map(Blob::version) == known)
            || (known.is_none() && self.surroundings.is_ignored(path))
        {
            return false;
        }
        if found.ok().flatten().is_some_and(|found| self.is_formatted(path, known, &found)) {
            return true;
        }
        let mut changes = 0;
        while onepen_tree::now() - probe.changed < STILL.as_millis() as i64 {
            if changes == RESTLESS
                || Instant::now() >= deadline
                || !self.command_is_running()
                || self.last_version(path) != known
            {
                // A new file has no other version to build on, so it is at least recorded.
                return known.is_none();
            }
            thread::sleep(POLL);
            let now = Probe::take(root, path);
            if !now.same_as(&probe) {
                (probe, changes) = (now, changes + 1);
            }
        }
        true
    }

    /// Whether `found` has just the words of a recent version, which a half-written file lacks.
    fn is_formatted(&self, path: &WorkspacePath, known: Option<Version>, found: &Blob) -> bool {
        let earlier = self.journal.read(|db| store::replaced_since(db, path, 0, RECENT_VERSIONS));
        let versions = known.into_iter().chain(earlier.unwrap_or_default());
        let mut texts = versions.filter_map(|version| self.contents(version));
        !found.bytes().is_empty() && texts.any(|text| likeness(text.bytes(), found.bytes()) >= 1.0)
    }

    /// As [`look`](Self::look), with the last known version standing in for a running command's.
    pub(crate) fn look_past_commands(&self, path: &WorkspacePath) -> Result<Target, Refusal> {
        if !self.command_is_running() {
            return self.look(path);
        }
        let mut target = self.look_patiently(path)?;
        let known = self
            .last_version(path)
            .filter(|known| Some(*known) != target.blob().map(Blob::version));
        target.known = known.and_then(|known| self.contents(known)).map(Box::new);
        Ok(target)
    }

    pub(super) fn look_patiently(&self, path: &WorkspacePath) -> Result<Target, Refusal> {
        let mut looks = std::iter::repeat_with(|| self.look(path)).take(READS);
        let steady = looks
            .find(|look| !look.as_ref().is_err_and(|refusal| refusal.code == Code::PathChanged));
        steady.unwrap_or_else(|| self.look(path))
    }

    /// Tells the running commands that a tool call has replaced what one of them was writing.
    pub(crate) fn tell_displaced(&self, plans: &[Plan], result: &ChangeResult) {
        let paths = plans.iter().filter_map(|plan| match plan {
            Plan::Put { target, .. } if target.known.is_some() => Some(target.path()),
            _ => None,
        });
        let paths: Vec<_> = paths.collect();
        if !paths.is_empty()
            && result.refusal.is_none()
            && let Some(mut floor) = self.commands.floor.try_lock()
            && let Some(command) = floor.commands.iter_mut().rfind(|command| !command.background)
        {
            paths.iter().for_each(|path| command.outcome.add(report::Topic::Displaced, path));
        }
    }

    fn last_version(&self, path: &WorkspacePath) -> Option<Version> {
        self.journal.read(|db| store::last_version(db, path)).ok().flatten()
    }
}
