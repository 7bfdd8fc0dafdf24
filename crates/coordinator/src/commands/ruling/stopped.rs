//! Files with which git is not done: a conflict, or a merge or rebase that has stopped.
//!
//! Nothing is put back there. The file's last version from before is parked, and is what the file
//! is judged against once git is done. What git writes until then, be it conflict markers or a
//! person's stashed lines, is no session's work.

use std::collections::BTreeSet;

use onepen_git::Committed;
use onepen_protocol::WorkspacePath;
use onepen_work::Author;

use super::{
    Bench, Change,
    work::{File, Judged, Trial, alike, bytes},
};
use crate::commands::{report::Topic, store::Parcel};

fn shows_conflict(file: &Option<File>) -> bool {
    let mut lines = bytes(file).unwrap_or_default().split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"<<<<<<<"))
}

impl Bench<'_> {
    /// Judges a change, and gives the path's new parcel, or that it has none any longer. `from`
    /// is the change itself unless the file was moved, and `is` the path in `HEAD`.
    pub(super) fn try_beside_git(
        &mut self,
        trial: &Trial,
        change: &Change,
        from: &Change,
        is: &Committed,
    ) -> (Judged, Option<Option<Parcel>>) {
        let (path, parcel) = (&change.path, change.parcel.as_deref());
        if let Some(parcel) = parcel.filter(|_| !self.is_held(path)) {
            return (self.unpark(trial, parcel, is), Some(None));
        }
        let judged = self.try_change(trial, path);
        // Asking git costs a read of its index, so that waits for a sign.
        let may_be_held = self.git_is_stopped
            || !trial.work.is_empty()
            || judged.file != trial.after
            || shows_conflict(&trial.after);
        if parcel.is_none() && !(may_be_held && self.is_held(path)) {
            return (judged, None);
        }

        let is_changed = trial.before != trial.after;
        let mut parcel = parcel.cloned();
        if let Some(parcel) = parcel.as_mut().filter(|_| is_changed && !self.git_is_stopped) {
            // Whoever resolves a conflict in their own work has the last word on it.
            parcel.work.retain(|owner| !self.is_own(&owner.session));
        }
        let is_uncommitted =
            !trial.work.is_empty() || !alike(trial.heads[0].bytes(), bytes(&trial.before));
        let parcel = parcel.or_else(|| {
            (from.path == *path && is_uncommitted).then(|| Parcel {
                state: from.before.state,
                work: trial.work.clone(),
                head: from.head.clone(),
                overtaken: false,
            })
        });
        let owners = trial.work.owners().map(|owner| &owner.session);
        let owners: BTreeSet<_> =
            owners.filter(|owner| is_changed && !self.is_own(owner)).collect();
        let parked = |owner: &String| (Some(owner.clone()), Topic::Parked(self.people.name(owner)));
        let findings = owners.into_iter().map(parked).collect();
        (Judged { findings, ..self.try_uncredited(trial, false) }, Some(parcel))
    }

    /// Whether git waits for a person to finish with this path.
    fn is_held(&mut self, path: &WorkspacePath) -> bool {
        let ask = || {
            self.coordinator.commands.ask_git_or_default(|git| git.unmerged()).into_iter().collect()
        };
        self.git_is_stopped || self.unmerged.get_or_insert_with(ask).contains(path)
    }

    fn try_uncredited(&self, trial: &Trial, may_put_back: bool) -> Judged {
        let mut judged = self.try_work(trial, may_put_back);
        judged.work.retain(|owner| Some(owner) != self.actor.as_ref());
        judged
    }

    /// Judges the change, and then its result against the parcel.
    fn unpark(&mut self, trial: &Trial, parcel: &Parcel, is: &Committed) -> Judged {
        // Conflict markers come back only where a tool call has worked between them.
        let may_put_back = parcel.overtaken || !shows_conflict(&trial.before);
        let mut judged = self.try_uncredited(trial, may_put_back);
        judged.findings.retain(|_| may_put_back);
        let Some(before) = self.load(parcel.state) else { return judged };
        let was = self.commits.get(parcel.head.as_deref(), trial.path);
        let since_parking = Trial {
            path: trial.path,
            heads: [&was, is],
            earlier: &[],
            before,
            work: parcel.work.clone(),
            after: judged.file.clone(),
            is_doubtful: false,
        };
        let mut returned = self.try_uncredited(&since_parking, !parcel.overtaken);
        if returned.file != judged.file {
            let (old, new) = (bytes(&judged.file), bytes(&returned.file));
            judged.work = judged.work.carry(old, new, Author::Command(None));
        }
        judged.work.overlay(returned.work);
        if !parcel.overtaken {
            judged.findings.append(&mut returned.findings);
        }
        Judged { file: returned.file, ..judged }
    }
}
