//! What history may ask of the checkpoint, and do to it.

use std::time::Instant;

use onepen_git::{Committed, Repository};
use onepen_protocol::{Refusal, WorkspacePath};
use onepen_tree::{Probe, Stamp};
use onepen_work::Work;

use super::{Touch, ledger::Commits, people::People, shelf, store, survey::Occasion};
use crate::{
    Coordinator,
    journal::{self, Db, Survives, contents, contents::Blob, execute},
    rpc::Caller,
};

/// Reads the files of `HEAD` as it was when this was made.
pub(crate) struct HeadFiles {
    pub commit: Option<String>,
    commits: Commits,
}

impl HeadFiles {
    pub(crate) fn get(&mut self, path: &WorkspacePath) -> Committed {
        self.commits.get(self.commit.as_deref(), path)
    }

    pub(crate) fn in_commit(&mut self, commit: &str, path: &WorkspacePath) -> Committed {
        self.commits.get(Some(commit), path)
    }
}

/// Every file with work, with the text that the work describes, as the checkpoint has them.
pub(crate) fn work_on_record(db: &Db) -> journal::Result<Vec<(WorkspacePath, Option<Blob>, Work)>> {
    let mut files = Vec::new();
    for path in store::paths_with_work(db)? {
        let known = store::known(db, &path)?;
        match known.state.map(|state| contents::load(db, state.version)).transpose()? {
            Some(None) => {}
            text => files.push((path, text.flatten(), known.work)),
        }
    }
    Ok(files)
}

/// Takes a file's bytes and work out of the checkpoint. One that git does not ignore is read
/// again, as no news, before the next command.
pub(crate) fn let_go(db: &Db, path: &WorkspacePath, is_ignored: bool) -> journal::Result<()> {
    let known = store::known(db, path)?;
    let stamp = known.stamp.filter(|_| !is_ignored).map(|_| Stamp::UNSURE);
    store::set_known(db, path, &store::Known { stamp, ..store::Known::default() }, 0)?;
    shelf::clear(db, path)?;
    execute(db, "DELETE FROM parked WHERE path = ?", [path.as_str()])
}

impl Coordinator {
    pub(crate) fn head_files(&self) -> HeadFiles {
        HeadFiles {
            commit: self.commands.ask_git_or_default(Repository::head),
            commits: self.commits(),
        }
    }

    pub(crate) fn former_heads(&self, limit: usize) -> Vec<(String, i64)> {
        self.commands.ask_git_or_default(|git| git.former_heads(limit))
    }

    /// Ends the work that has reached `HEAD`, if that has moved. The caller holds no path's lock.
    pub(crate) fn notice_commits(&self) -> Result<(), Refusal> {
        let head = self.commands.try_git(Repository::head)?;
        if self.commands.ledger.lock().head == head {
            return Ok(());
        }
        let mut floor = self.commands.floor.lock();
        // What a running command has changed is judged against the commit that it started from.
        if floor.foreground().next().is_some() {
            return self.survey_all(&mut floor, Occasion::Touch(Touch::Read)).map(drop);
        }
        self.follow_head(&mut floor, false)
    }

    pub(crate) fn is_in_git(&self) -> bool {
        self.commands.git.is_some()
    }

    pub(crate) fn is_filtered(&self, path: &WorkspacePath) -> bool {
        self.commands.ask_git_or_default(|git| git.objects(0).is_filtered(path))
    }

    /// Takes in the changes that have landed, or as many as time allows.
    pub(crate) fn trace_until(&self, until: Option<Instant>) -> Result<(), Refusal> {
        self.catch_up_ledger(until).map(drop)
    }

    /// The last event that the checkpoint takes into account.
    pub(crate) fn traced(&self) -> Option<u64> {
        Some(self.commands.ledger.try_lock()?.event)
    }

    pub(crate) fn work_in(&self, path: &WorkspacePath) -> Result<Work, Refusal> {
        Ok(self.journal.read(|db| store::known(db, path))?.work)
    }

    pub(crate) fn holds_guarded_work(&self, path: &WorkspacePath) -> Result<bool, Refusal> {
        let (people, now) = (People::new(self), self.clock.wall());
        Ok(self.work_in(path)?.owners().any(|owner| people.guards(owner, now)))
    }

    /// Records what outside programs have done to the files that hold work, unless a command runs.
    pub(crate) fn look_at_work(&self) -> Result<(), Refusal> {
        let (Ok(root), Some(mut floor)) = (self.commands.root(), self.commands.floor.try_lock())
        else {
            return Ok(());
        };
        if floor.foreground().next().is_some() {
            return Ok(());
        }
        self.trace_until(None)?;
        let mut moved = Vec::new();
        for path in self.journal.read(store::paths_with_work)? {
            let stamp = self.journal.read(|db| store::known(db, &path))?.stamp;
            if stamp == Some(Stamp::UNSURE) || stamp != Some(Probe::take(root, &path).stamp()) {
                moved.push(path);
            }
        }
        self.survey(&mut floor, moved, Occasion::Touch(Touch::Read)).map(drop)
    }

    /// Records what the caller's own command has changed so far, if one runs, as for
    /// `sed -i … && onepen commit`.
    pub(crate) fn look_at_own_command(&self, caller: &Caller) -> Result<(), Refusal> {
        if !self.command_is_running() {
            return Ok(());
        }
        let mut floor = self.commands.floor.lock();
        if floor.foreground().any(|command| command.key.session == caller.id()) {
            self.survey_all(&mut floor, Occasion::Touch(Touch::Read))?;
        }
        Ok(())
    }

    /// Lays work over what the checkpoint has for these locked paths.
    pub(crate) fn revive(&self, revived: Vec<(WorkspacePath, Work)>) -> Result<(), Refusal> {
        let _ledger = self.catch_up_ledger(None)?;
        let seq = self.last_seq();
        Ok(self.journal.write(Survives::Kill, move |db| {
            revived.into_iter().try_for_each(|(path, work)| {
                let mut known = store::known(db, &path)?;
                known.work.overlay(work);
                store::set_known(db, &path, &known, seq)
            })
        })?)
    }

    /// Runs `erase` while no survey runs and these paths are locked. It is told whether a command
    /// is in the foreground, and says whether it has [let go](let_go) of a file.
    pub(crate) fn between_surveys(
        &self,
        paths: &[WorkspacePath],
        erase: impl FnOnce(bool) -> Result<bool, Refusal>,
    ) -> Result<(), Refusal> {
        let mut floor = self.commands.floor.lock();
        let _hold = self.locks.take(paths.iter().map(|path| self.key(path)));
        let mut ledger = self.catch_up_ledger(None)?;
        if erase(floor.foreground().next().is_some())? {
            // The next survey then starts from the checkpoint alone.
            floor.tree = None;
            ledger.touched.clear();
        }
        Ok(())
    }
}
