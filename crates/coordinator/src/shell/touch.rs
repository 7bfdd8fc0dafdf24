//! Tool calls and questions about files that a running command has changed.
//!
//! The file may be half written, or set aside for a moment. So a call either settles it first, or
//! takes the last known version in its place.

use std::{collections::BTreeSet, sync::atomic::Ordering, thread, time::Duration};

use onepen_ownership::likeness;
use onepen_protocol::{
    Code, Refusal, Version, WallMs, WorkspacePath,
    change::{ChangeResult, Outcome},
};

use onepen_journal::{
    Survives, changes, checkpoint,
    contents::Blob,
    lineage::{self, LATEST},
};

use crate::{
    failure::OrLog,
    settling::{Settling, Touch},
    shell::{
        Shell,
        attribution::{Key, Writer},
        bulk::{PART_FILES, has_maker},
        command::Command,
        report::Topic,
        running::STILL_MS,
    },
    target::Target,
    write::plan::Plan,
};

const STILL: Duration = Duration::from_millis(STILL_MS as u64);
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
        if self.shared.surroundings.work_tree().is_none() {
            return;
        }
        let deadline = self.shared.clock.now() + STILL + 10 * POLL;
        let is_due = |path: &&WorkspacePath| match self.command_is_running() {
            true => self.await_stillness(path, deadline),
            false => {
                self.has_lost_work_unseen(path).or_log("a file was not compared") == Some(true)
            }
        };
        let paths: Vec<_> = paths.iter().copied().filter(is_due).cloned().collect();
        if !paths.is_empty()
            && let Some(mut running) = self.running.try_lock_for(STILL)
        {
            let mut settle = || {
                self.end_abandoned(&mut running)?;
                self.observe(&mut running, paths.clone())?;
                let now = self.tracker.work_tree()?.now();
                let paused = |path: &&WorkspacePath| {
                    running.unjudged.get(path).is_some_and(|file| running.has_paused(file, now))
                };
                let paused: Vec<_> = paths.iter().filter(paused).collect();
                self.judge(&mut running, paths.clone(), |file| {
                    touch == Touch::Write || paused.contains(&&file.sighting.path)
                })
            };
            settle().or_log("a running command's change was not settled");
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
            let target = self.shared.look(path);
            // One that has begun meanwhile may have emptied the file.
            if !self.command_is_running() {
                return target;
            }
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
        {
            for path in paths {
                let mut writers = running.announcements.evidence(path.as_str()).0;
                writers.extend(
                    running.unjudged.get(path).and_then(|it| it.author.presumed().cloned()),
                );
                writers.extend(
                    running.untraced(0, self.tracker.is_watched(), self.shared.clock.now()).pop(),
                );
                let Some(command) = writers.first().and_then(|it| running.command(it.key())) else {
                    continue;
                };
                command.record.outcome.add(Topic::Displaced, path, false);
            }
        }
    }

    fn refresh(&self, sessions: &[String], paths: BTreeSet<WorkspacePath>) -> Result<(), Refusal> {
        let Some(tree) = self.shared.surroundings.work_tree() else {
            return self.tracker.catch_up().map(drop);
        };
        let running = &mut *self.lock_for_caller();
        let is_asked = |key: &Key| sessions.contains(&key.session);
        // What a running command has changed is judged against the commit that it started from.
        let has_moved = self.tracker.moved_head()?.is_some();
        let is_cheap = self.tracker.is_watched() && self.tracker.suspect_count() <= PART_FILES;
        if running.commands.iter().any(|it| has_moved || is_cheap || is_asked(it.key())) {
            self.observe_all(running)?;
        }
        drop(self.tracker.catch_up()?);
        self.observe(running, self.tracker.stale(paths)?)?;
        let (has_maker, now) = (has_maker(running), tree.now());
        let is_left = move |keys: &[Key]| has_maker(keys) && !keys.iter().any(is_asked);
        let paths = running.unjudged.paths_past(is_left, |file| {
            let is_asked = file.author.writers().iter().any(|writer| is_asked(writer.key()));
            running.has_paused(file, now) || (is_asked && !running.is_in_git_run(&file.author))
        });
        self.judge(running, paths, |file| file.author.writers().is_empty())?;
        self.follow_head(running)
    }

    fn unfinished_changes(&self, sessions: &[String]) -> Vec<(String, String)> {
        let running = self.lock_for_caller();
        let own = running
            .foreground(self.shared.clock.now())
            .filter(|command| sessions.contains(&command.key().session));
        let changes = |command: &Command| {
            let (session, ids) =
                (command.key().session.clone(), command.record.outcome.changes.clone());
            ids.into_iter().map(move |id| (session.clone(), id))
        };
        own.flat_map(changes).collect()
    }

    fn between_scans(
        &self,
        work: &mut dyn FnMut(bool) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        work(self.running.lock().foreground(self.shared.clock.now()).next().is_some())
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
        while !self.is_whole(path, tree.now() - probe.changed) {
            if changes == RESTLESS
                || !self.shared.threaded
                || self.shared.clock.now() >= deadline
                || self.last_version(path) != known
            {
                // A new file has no other version to build on, so it is at least recorded.
                return known.is_none();
            }
            if !self.command_is_running() {
                break;
            }
            thread::sleep(POLL);
            let now = tree.probe(path);
            if !now.same_as(&probe) {
                (probe, changes) = (now, changes + 1);
            }
        }
        true
    }

    /// Whether whoever wrote a file is done with it. It has not changed for `still` milliseconds.
    fn is_whole(&self, path: &WorkspacePath, still: WallMs) -> bool {
        let Some(mut running) = self.running.try_lock_for(POLL) else { return still >= STILL_MS };
        self.hear(&mut running).or_log("notices were not read");
        let found = running.unjudged.get(path).map_or(&[][..], |file| file.author.writers());
        let announced = running.announcements.evidence(path.as_str()).0;
        let untraced = running.untraced(0, self.tracker.is_watched(), self.shared.clock.now());
        let is_in_git_run = |writer: &Writer| {
            running.with_id(&writer.key().id).is_some_and(|it| it.git_run().is_some())
        };
        let exists =
            self.shared.surroundings.work_tree().and_then(|tree| tree.size(path)).is_some();
        // A traced command that has closed the file is done, unless it has only moved it away.
        let is_closed = untraced.is_empty()
            && !running.announcements.is_being_written(path.as_str())
            && (exists || (found.is_empty() && announced.is_empty()));
        still >= STILL_MS || (is_closed && !found.iter().chain(&announced).any(is_in_git_run))
    }

    /// Whether another program has dropped a session's work in a file since its last change.
    fn has_lost_work_unseen(&self, path: &WorkspacePath) -> Result<bool, Refusal> {
        let is_changed = || -> Result<bool, Refusal> {
            let last = self.shared.journal.read(|db| lineage::before(db, path, LATEST, 1))?.pop();
            let differs = |known| {
                self.shared.look(path).is_ok_and(|it| it.blob().map(Blob::version) != known)
            };
            Ok(last.is_some_and(|last| differs(last.at_path(path).1)))
        };
        // Another session's change is on disk a moment before it is on record.
        let is_still_changed = || {
            let _hold = self.shared.locks.take([self.shared.key(path)]);
            is_changed()
        };
        Ok(is_changed()? && is_still_changed()? && self.has_lost_work(path)?)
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

    pub(super) fn last_version(&self, path: &WorkspacePath) -> Option<Version> {
        self.shared
            .journal
            .read(|db| checkpoint::last_version(db, path))
            .or_log("a file's last version was not read")
            .flatten()
    }
}
