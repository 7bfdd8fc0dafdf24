//! Questions about whose uncommitted work is where.

use std::collections::BTreeSet;

use onepen_git::{Committed, Repository};
use onepen_protocol::{
    Refusal, WorkspacePath,
    command::{GuardedFile, GuardedWork, ListGuardedWork},
};
use onepen_work::Work;

pub(crate) use super::people::People;
use super::{Touch, ledger::bytes, store, survey::Occasion};
use crate::{Coordinator, journal::contents::Blob, rpc::Caller};

/// A file in which some session has uncommitted work, however long it has been offline.
#[allow(dead_code)]
pub(crate) struct WorkedFile {
    pub path: WorkspacePath,
    /// As git stores it: with LF where it converts line endings, and before any smudge filter.
    pub head: Committed,
    /// `None` if the file is absent.
    pub text: Option<Blob>,
    pub mode: Option<u32>,
    /// The work in `text`. Its `parts` say who added and removed each line.
    pub work: Work,
}

impl Coordinator {
    /// Calls `each` with every file that `wanted` picks and that holds work, in order, after
    /// taking in what has changed on disk. Returns `HEAD`'s commit. The caller holds no path's lock.
    pub(crate) fn each_worked_file(
        &self,
        wanted: impl Fn(&WorkspacePath) -> bool,
        mut each: impl FnMut(WorkedFile) -> Result<(), Refusal>,
    ) -> Result<Option<String>, Refusal> {
        drop(self.catch_up_ledger(None)?);
        let mut paths = self.shelved_paths()?;
        paths.retain(|path| !self.surroundings.is_ignored(path));
        paths.extend(self.journal.read(store::paths_with_work)?);
        paths.retain(wanted);
        if self.commands.root.is_some() {
            self.survey(
                &mut self.commands.floor.lock(),
                paths.iter().cloned().collect(),
                Occasion::Touch(Touch::Read),
            )?;
        }
        let (commit, mut commits) = (self.commands.try_git(Repository::head)?, self.commits());
        for path in paths {
            let known = self.journal.read(|db| store::known(db, &path))?;
            if known.work.is_empty() {
                continue;
            }
            let Some(text) = self.text(known.state.map(|state| state.version)) else { continue };
            let mode =
                known.state.map(|state| state.mode).filter(|mode| *mode != store::MODE_UNKNOWN);
            let head = commits.get(commit.as_deref(), &path);
            let work = self.uncommitted(
                &known.work,
                (&path, mode, bytes(&text)),
                (commit.as_deref(), &head),
                false,
            );
            if !work.is_empty() {
                each(WorkedFile { path, head, text, mode, work })?;
            }
        }
        Ok(commit)
    }

    pub(crate) fn list_guarded_work(
        &self,
        caller: &Caller,
        _: ListGuardedWork,
    ) -> Result<GuardedWork, Refusal> {
        let (people, now, mut files) = (People::new(self), self.clock.wall(), Vec::new());
        self.each_worked_file(
            |_| true,
            |WorkedFile { path, work, .. }| {
                let work = work.binding(|owner| people.are_kin(&owner.session, caller.id()));
                let owners = work.owners().filter(|owner| {
                    !people.are_kin(&owner.session, caller.id()) && people.guards(owner, now)
                });
                let sessions: BTreeSet<_> =
                    owners.map(|owner| people.name(&owner.session)).collect();
                files.extend(
                    (!sessions.is_empty())
                        .then(|| GuardedFile { path, sessions: sessions.into_iter().collect() }),
                );
                Ok(())
            },
        )?;
        Ok(GuardedWork { files, git_is_stopped: self.commands.ask_git(|git| git.is_stopped()) })
    }
}
