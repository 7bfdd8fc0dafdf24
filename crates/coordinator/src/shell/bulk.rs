//! Records a great many new files in parts, so that nobody else waits for all of them.
//!
//! Only new files are treated so. They drop nobody's work, and whoever touches one has it recorded
//! first, as with any other.

use std::{sync::atomic::Ordering, thread, time::Duration};

use onepen_protocol::Refusal;
use parking_lot::MutexGuard;

use crate::shell::{
    Shell, attribution::Key, command::Command, running::RunningCommands, unjudged::Unjudged,
};

/// Up to this many new files of one author stay one change, which one `undo` takes back.
const WHOLE_FILES: usize = 2_000;
/// The files that are read while others wait.
pub(super) const PART_FILES: usize = 250;
/// The files that are recorded while others wait, which takes longer.
const RECORDED_FILES: usize = 100;
/// A `status` or a short command makes several calls, which should not each wait for a part.
const GIVE_WAY: Duration = Duration::from_millis(50);

impl Shell {
    /// Records one part, if too many new files are waiting. Says whether it did. All that has changed
    /// must have been read, since a deletion could turn a new file into a move.
    ///
    /// A command that has `ended` may share its files with several others that ran beside it. Each
    /// such lot is then a part, however small.
    pub(super) fn record_part(
        &self,
        running: &mut RunningCommands,
        ended: Option<&Key>,
    ) -> Result<bool, Refusal> {
        let waiting = running.unjudged.len();
        if waiting <= WHOLE_FILES {
            return Ok(false);
        }
        let now = self.tracker.work_tree()?.now();
        let part = running.unjudged.new_by_author().find_map(|(keys, files)| {
            let author = &files.values().next()?.author;
            if ended.is_some_and(|key| !keys.contains(key))
                || running.is_in_git_run(author)
                || running.unjudged.deletions().any(|file| file.author.is_same(author))
            {
                return None;
            }
            let is_due = |file: &&Unjudged| {
                ended.is_none() || keys.len() == 1 || running.has_paused(file, now)
            };
            let due: Vec<_> = files.values().filter(is_due).take(WHOLE_FILES + 1).collect();
            let count = match due.len() > WHOLE_FILES {
                true => RECORDED_FILES,
                false => {
                    ended.and((author.is_uncertain() && !due.is_empty()).then_some(due.len()))?
                }
            };
            Some(due[..count].iter().map(|file| file.sighting.path.clone()).collect())
        });
        let Some(part) = part else { return Ok(false) };
        self.judge(running, part, |_| false)?;
        Ok(running.unjudged.len() < waiting)
    }

    /// Locks the running commands for a call that somebody waits for.
    pub(super) fn lock_for_caller(&self) -> MutexGuard<'_, RunningCommands> {
        self.callers.fetch_add(1, Ordering::Relaxed);
        self.running.lock()
    }

    /// Does one part of a big job, and then lets in whoever has come meanwhile.
    pub(super) fn giving_way<T>(
        &self,
        running: &mut MutexGuard<RunningCommands>,
        part: impl FnOnce(&mut RunningCommands) -> Result<Option<T>, Refusal>,
    ) -> Result<Option<T>, Refusal> {
        let callers = self.callers.load(Ordering::Relaxed);
        let Some(left) = part(running)? else { return Ok(None) };
        if self.callers.load(Ordering::Relaxed) == callers {
            MutexGuard::bump(running);
        } else {
            MutexGuard::unlocked_fair(running, || thread::sleep(GIVE_WAY));
        }
        Ok(Some(left))
    }
}

/// Says of an author's commands whether one still runs and has made many files, which are left to it.
pub(super) fn has_maker(running: &RunningCommands) -> impl Fn(&[Key]) -> bool {
    let is_maker = |key: &&Key| {
        let made = running.unjudged.new_by_author().filter(|(keys, _)| keys.contains(key));
        made.map(|(_, files)| files.len()).sum::<usize>() > PART_FILES
    };
    let makers: Vec<_> = running.unsettled().map(Command::key).filter(is_maker).collect();
    move |keys| keys.iter().any(|key| makers.contains(&key))
}
