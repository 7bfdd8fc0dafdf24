//! Follows the tree between calls, so that each write is read before the next one replaces it.

use std::time::Duration;

use onepen_journal::{
    Actor,
    work::{self, Holds},
};
use onepen_ownership::{Change, Event, Fate, Found};
use onepen_protocol::{Refusal, Version, WorkspacePath, limits};
use onepen_tree::Wakeup;

use crate::{
    shell::{
        Shell,
        attribution::Writer,
        bulk::PART_FILES,
        command::Command,
        running::{PAUSE_MS, RunningCommands, STILL_MS},
        text::GitUse,
        unjudged::Unjudged,
    },
    tracker::records::snapshot,
};

/// The files that are read in one go, while traced commands wait.
pub(super) const FILES_PER_STEP: usize = 32;

impl Shell {
    /// What wakes a thread when a file changes. `None`, after up to `timeout`, if no command runs.
    pub(crate) fn await_commands(&self, timeout: Duration) -> Option<Wakeup> {
        let mut running = self.running.lock();
        if running.commands.is_empty() || !self.tracker.is_watched() {
            self.freed.wait_for(&mut running, timeout);
            return None;
        }
        self.tracker.wakeup()
    }

    /// Wakes whoever is in [`await_commands`](Self::await_commands).
    pub(crate) fn wake(&self) {
        self.freed.notify_all();
    }

    /// Reads a few of the files that have just been written. Says whether there are more.
    pub(crate) fn follow_writes(&self) -> Result<bool, Refusal> {
        self.read_written(&mut self.running.lock())
    }

    pub(super) fn read_written(&self, running: &mut RunningCommands) -> Result<bool, Refusal> {
        let tree = self.tracker.work_tree()?;
        self.hear(running)?;
        // Git moves `HEAD` after it has written the files, and only then accounts for them.
        let is_in_git = |it: &Writer| {
            it.git.is_some()
                || (it.command.text.runs_git && tree.now() <= it.command.head_start_ends)
        };
        let untraced = running.untraced(tree.now(), true, self.shared.clock.now());
        if running.commands.is_empty() || running.unread.is_some() || untraced.iter().any(is_in_git)
        {
            return Ok(false);
        }
        let is_announced =
            |path: &WorkspacePath| !running.announcements.evidence(path.as_str()).0.is_empty();
        let is_ready = |path: &WorkspacePath| {
            let was_just_read = running.unjudged.get(path).is_some_and(|it| {
                it.author.is_uncertain() && it.stillness(tree.now()) < PAUSE_MS / 10
            });
            !running.announcements.is_being_written(path.as_str())
                && !was_just_read
                && !self.tracker.awaits_checkpoint(path)
                && (tree.size(path) != Some(0) || is_announced(path))
        };
        let paths = self.tracker.reported_paths()?.into_iter().filter(is_ready);
        let paths: Vec<_> = paths.take(FILES_PER_STEP).collect();
        let has_more = paths.len() == FILES_PER_STEP;
        self.observe(running, paths)?;
        Ok(has_more || (untraced.is_empty() && self.record_part(running, None)?))
    }

    /// Does what is due. Whatever fails is still due at the next tick.
    pub(crate) fn tick(&self) -> Result<(), Refusal> {
        let tree = self.shared.surroundings.work_tree();
        let (Some(tree), Some(mut running)) = (tree, self.running.try_lock()) else {
            return Ok(());
        };
        let running = &mut *running;
        self.end_abandoned(running)?;
        let (is_quiet, now) = (self.hear(running)?.is_empty(), tree.now());
        if self.tracker.is_watched() && !running.commands.is_empty() && running.unread.is_none() {
            let mut paths = self.tracker.reported_paths()?;
            paths.retain(|it| !self.tracker.awaits_checkpoint(it));
            let is_all = paths.len() <= PART_FILES;
            paths.truncate(PART_FILES);
            paths.retain(|it| now - tree.probe(it).changed >= STILL_MS);
            self.observe(running, paths)?;
            if is_all {
                running.announcements.expire(now);
            }
        }
        running.put_backs.expire(now);
        // Nobody waits for the end of a dev server, of an agent, or of a child that was left behind.
        // Nor should another session's tests run on in a wiped tree.
        let is_due = |file: &Unjudged| {
            let mut foreground = running.foreground(self.shared.clock.now());
            let is_missed = |it: &Writer| {
                let is_anothers = |other: &Command| other.profile.family != it.command.family;
                it.git == Some(GitUse::Discard)
                    && running.foreground(self.shared.clock.now()).any(is_anothers)
            };
            file.stillness(now) >= STILL_MS
                && running.has_paused(file, now)
                && (!foreground.any(|it| file.author.involves(it.key()))
                    || file.author.presumed().is_some_and(is_missed))
        };
        let paths = running.unjudged.paths(is_due);
        if !paths.is_empty() {
            self.observe(
                running,
                paths.iter().filter(|it| self.tracker.may_have_changed(it)).cloned().collect(),
            )?;
            self.judge(running, paths, |file| file.stillness(now) >= STILL_MS)?;
        }
        self.note_running(running);

        // A burst of edits is left alone, and is taken in during the first pause.
        if self.writer.was_busy() || running.foreground(self.shared.clock.now()).next().is_some() {
            return Ok(());
        }
        self.tracker.catch_up_within(limits::WAIT_SLICE)?;
        if is_quiet {
            let paths = std::mem::take(&mut running.changed_meanwhile);
            let paths = paths.iter().filter_map(|path| WorkspacePath::parse(path).ok());
            self.notice_drops(running, paths.collect())?;
        }
        self.follow_head(running)
    }

    /// Records the changes to those of these files from which a session's work has gone, so that it
    /// is told. Other outside changes are recorded when the file is next needed.
    fn notice_drops(
        &self,
        running: &mut RunningCommands,
        paths: Vec<WorkspacePath>,
    ) -> Result<(), Refusal> {
        let mut dropped = Vec::new();
        for path in paths {
            if self.has_lost_work(&path)? {
                dropped.push(path);
            }
        }
        self.observe(running, dropped.clone())?;
        self.judge(running, dropped, |_| false).map(drop)
    }

    pub(super) fn has_lost_work(&self, path: &WorkspacePath) -> Result<bool, Refusal> {
        drop(self.tracker.catch_up()?);
        let db = self.shared.journal.reader()?;
        if work::summary(&db, path)?.is_none_or(|(holds, _)| holds != Holds::SessionsWork) {
            return Ok(false);
        }
        let (Some(mut file), Ok(target)) = (work::load(&db, path)?, self.shared.look(path)) else {
            return Ok(false);
        };
        let current = file.current();
        let version = current.as_ref().map(|current| Version::of(&current.bytes));
        if version == target.blob().map(|blob| blob.version()) {
            return Ok(false);
        }
        let found = target.blob().map(|it| snapshot(path, it.bytes(), current.map(|it| it.mode)));
        let change = Change::new(u64::MAX, self.shared.clock.wall(), Actor::Outside);
        let losses = file.apply(Event::Found(Found::unguarded(&change, found.as_ref())));
        Ok(losses.iter().any(|loss| loss.fate == Fate::Dropped && loss.change.actor.is_session()))
    }
}
