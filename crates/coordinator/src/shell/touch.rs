//! Tool calls and questions about files that a running command has changed.
//!
//! The file may be half written, or set aside for a moment. So a call either settles it first, or
//! takes the last known version in its place.

use std::{sync::atomic::Ordering, thread, time::Duration};

use onepen_ownership::likeness;
use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    change::{ChangeResult, Outcome},
};

use onepen_journal::{
    Survives, changes, checkpoint,
    contents::Blob,
    lineage::{self, LATEST},
    work,
};

use crate::{
    failure::OrLog,
    settling::{Settling, Touch},
    shell::{
        Shell, report,
        running::{Command, STILL, ScanReason},
    },
    target::Target,
    write::plan::Plan,
};

const POLL: Duration = Duration::from_millis(5);
/// A file that changes this often during the wait will not hold still.
const RESTLESS: usize = 2;
/// How many edits behind a formatter may be, and still be recognised as one.
const RECENT_VERSIONS: usize = 8;
/// How often, and for how long, a change is tried that keeps losing a race with a command.
const ATTEMPTS: usize = 30;
const ATTEMPTS_FOR: Duration = Duration::from_secs(10);

impl Settling for Shell {
    fn command_is_running(&self) -> bool {
        self.busy.load(Ordering::SeqCst)
    }

    fn before_touching(&self, paths: &[&WorkspacePath], touch: Touch) {
        if !self.command_is_running() {
            return;
        }
        let deadline = self.shared.clock.now() + STILL + 10 * POLL;
        let still: Vec<_> = paths
            .iter()
            .copied()
            .filter(|path| self.await_stillness(path, deadline))
            .cloned()
            .collect();
        if !still.is_empty()
            && let Some(mut running) = self.running.try_lock_for(STILL)
        {
            self.end_overdue(&mut running)
                .and_then(|()| self.scan(&mut running, still, ScanReason::Touch(touch)))
                .or_log("a running command's change was not settled");
        }
    }

    fn outlast_commands(
        &self,
        session: &str,
        attempt: &mut dyn FnMut() -> Result<ChangeResult, Refusal>,
    ) -> Result<ChangeResult, Refusal> {
        let began = self.shared.clock.now();
        for _ in 1..ATTEMPTS {
            let (was_running, admitted) =
                (self.command_is_running(), self.admitted.load(Ordering::SeqCst));
            let result = attempt()?;
            let lost_a_race = result.outcome == Outcome::Rejected
                && result.refusal.as_ref().is_some_and(|refusal| refusal.code == Code::PathChanged)
                && (was_running || self.admitted.load(Ordering::SeqCst) != admitted);
            if !lost_a_race || self.shared.clock.now() >= began + ATTEMPTS_FOR {
                return Ok(result);
            }
            let session = session.to_owned();
            self.shared
                .journal
                .write(Survives::Kill, move |db| changes::free_id(db, &session, &result.id))?;
        }
        attempt()
    }

    fn look_past_commands(&self, path: &WorkspacePath) -> Result<Target, Refusal> {
        if !self.command_is_running() {
            return self.shared.look(path);
        }
        let mut target = self.shared.look_patiently(path)?;
        let known = self
            .last_version(path)
            .filter(|known| Some(*known) != target.blob().map(Blob::version));
        target.known = known.and_then(|known| self.shared.contents(known)).map(Box::new);
        Ok(target)
    }

    fn tell_displaced(&self, plans: &[Plan], result: &ChangeResult) {
        let paths = plans.iter().filter_map(|plan| match plan {
            Plan::Put { target, .. } if target.known.is_some() => Some(target.path()),
            _ => None,
        });
        let paths: Vec<_> = paths.collect();
        if !paths.is_empty()
            && result.refusal.is_none()
            && let Some(mut running) = self.running.try_lock()
            && let Some(command) = running.commands.iter_mut().rfind(|command| !command.background)
        {
            paths.iter().for_each(|path| command.outcome.add(report::Topic::Displaced, path));
        }
    }

    fn refresh(&self, sessions: &[String]) -> Result<(), Refusal> {
        if self.shared.surroundings.work_tree().is_none() {
            return self.tracker.catch_up().map(drop);
        }
        let (mut running, reason) = (self.running.lock(), ScanReason::Touch(Touch::Read));
        // What a running command has changed is judged against the commit that it started from.
        let has_moved = self.tracker.moved_head()?.is_some();
        if running.foreground().any(|command| has_moved || sessions.contains(&command.key.session))
        {
            return self.scan_all(&mut running, reason).map(drop);
        }
        drop(self.tracker.catch_up()?);
        let paths = self.shared.journal.read(work::watched_paths)?;
        self.scan(&mut running, self.tracker.stale(paths)?, reason)?;
        if running.foreground().next().is_none() {
            self.follow_head(&mut running, false)?;
        }
        Ok(())
    }

    fn unfinished_changes(&self, sessions: &[String]) -> Vec<(String, String)> {
        let running = self.running.lock();
        let own = running.foreground().filter(|command| sessions.contains(&command.key.session));
        let changes = |command: &Command| {
            let (session, ids) = (command.key.session.clone(), command.outcome.changes.clone());
            ids.into_iter().map(move |id| (session.clone(), id))
        };
        own.flat_map(changes).collect()
    }

    fn between_scans(
        &self,
        work: &mut dyn FnMut(bool) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        work(self.running.lock().foreground().next().is_some())
    }
}

impl Shell {
    /// Whether the file differs from its last known version, and holds still.
    fn await_stillness(&self, path: &WorkspacePath, deadline: Duration) -> bool {
        let Some(tree) = self.shared.surroundings.work_tree() else { return false };
        let mut probe = tree.probe(path);
        let known = self.last_version(path);
        let found = self.shared.look(path).map(|target| target.blob().cloned());
        if found.as_ref().is_ok_and(|found| found.as_ref().map(Blob::version) == known)
            || (known.is_none() && self.shared.surroundings.is_ignored(path))
        {
            return false;
        }
        if found.ok().flatten().is_some_and(|found| self.is_formatted(path, known, &found)) {
            return true;
        }
        let mut changes = 0;
        while tree.now() - probe.changed < STILL.as_millis() as i64 {
            if changes == RESTLESS
                || !self.shared.threaded
                || self.shared.clock.now() >= deadline
                || !self.command_is_running()
                || self.last_version(path) != known
            {
                // A new file has no other version to build on, so it is at least recorded.
                return known.is_none();
            }
            thread::sleep(POLL);
            let now = tree.probe(path);
            if !now.same_as(&probe) {
                (probe, changes) = (now, changes + 1);
            }
        }
        true
    }

    /// Whether `found` has just the words of a recent version, which a half-written file lacks.
    fn is_formatted(&self, path: &WorkspacePath, known: Option<Version>, found: &Blob) -> bool {
        let earlier =
            self.shared.journal.read(|db| lineage::before(db, path, LATEST, RECENT_VERSIONS));
        let earlier = earlier.or_log("a file's changes were not read").unwrap_or_default();
        let edits = earlier.into_iter().filter(|act| !act.header.kind.is_scanned());
        let versions = known.into_iter().chain(edits.filter_map(|act| act.file.old));
        let mut texts = versions.filter_map(|version| self.shared.contents(version));
        !found.bytes().is_empty() && texts.any(|text| likeness(text.bytes(), found.bytes()) >= 1.0)
    }

    fn last_version(&self, path: &WorkspacePath) -> Option<Version> {
        self.shared
            .journal
            .read(|db| checkpoint::last_version(db, path))
            .or_log("a file's last version was not read")
            .flatten()
    }
}
