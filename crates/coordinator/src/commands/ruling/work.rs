//! Judges one file's change against the work in it, on whichever `HEAD` the command has left.

use std::collections::{BTreeMap, BTreeSet};

use onepen_git::Committed;
use onepen_protocol::WorkspacePath;
use onepen_work::{Author, Case, Fate, Lines, Owner, Verdict, Work, judge, likeness, rebase};

use super::{Bench, Finding};
use crate::{
    commands::{ledger::is_executable, report::Topic, store::State},
    journal::{changes::LINK_MODE, contents::Blob},
};

#[derive(Clone)]
pub(super) struct File {
    pub blob: Blob,
    pub mode: u32,
}

impl File {
    pub(super) fn state(&self) -> State {
        State { version: self.blob.version(), mode: self.mode }
    }

    fn with(&self, bytes: Vec<u8>) -> Self {
        Self { blob: Blob::new(bytes), mode: self.mode }
    }

    fn is_link(&self) -> bool {
        self.mode == LINK_MODE
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.state() == other.state()
    }
}

pub(super) fn bytes(file: &Option<File>) -> Option<&[u8]> {
    file.as_ref().map(|file| file.blob.bytes())
}

/// Whether two files are equal but for their modes and line endings.
pub(super) fn read_alike(a: &Option<File>, b: &Option<File>) -> bool {
    alike(bytes(a), bytes(b))
}

pub(super) fn alike(a: Option<&[u8]>, b: Option<&[u8]>) -> bool {
    a == b || a.zip(b).is_some_and(|(a, b)| Lines::new(a).same_as(&Lines::new(b)))
}

pub(super) struct Trial<'a> {
    pub path: &'a WorkspacePath,
    /// The file in `HEAD`, before the command and after it.
    pub heads: [&'a Committed; 2],
    /// The versions that tool calls replaced while the command ran.
    pub earlier: &'a [Blob],
    pub before: Option<File>,
    pub work: Work,
    pub after: Option<File>,
    /// The change may just as well be another running command's.
    pub is_doubtful: bool,
}

/// A file as it should be, with its work.
pub(super) struct Judged {
    pub file: Option<File>,
    pub work: Work,
    pub findings: Vec<Finding>,
}

impl Bench<'_> {
    /// The file as it would be if the command had only moved `HEAD`.
    pub(super) fn carried(&self, trial: &Trial) -> Judged {
        let ([was, is], before) = (trial.heads.map(Committed::bytes), &trial.before);
        if was == is || trial.heads.contains(&&Committed::Unknown) {
            return Judged { file: before.clone(), work: trial.work.clone(), findings: Vec::new() };
        }
        let (file, overrides) = match (before, is) {
            _ if alike(was, bytes(before)) && alike(is, bytes(&trial.after)) => {
                (trial.after.clone(), false)
            }
            (_, None) if alike(was, bytes(before)) => (None, false),
            (None, Some(is)) if was.is_none() => {
                (Some(File { blob: Blob::new(is.to_vec()), mode: 0o644 }), false)
            }
            (Some(before), Some(is)) => {
                let rebased = rebase(was.unwrap_or_default(), before.blob.bytes(), is);
                (Some(before.with(rebased.bytes)), rebased.overrides)
            }
            _ => (before.clone(), before.is_some() != is.is_some()),
        };
        let work = trial.work.uncommitted(was, bytes(before)).carry(
            bytes(before),
            bytes(&file),
            Author::Command(None),
        );
        let work = work.uncommitted(is, bytes(&file));
        let owners: BTreeSet<_> = work
            .owners()
            .filter(|owner| overrides && self.is_guarded(owner))
            .map(|owner| &owner.session)
            .collect();
        let findings = owners
            .into_iter()
            .map(|owner| (Some(owner.clone()), Topic::Overrides(self.people.name(owner))))
            .collect();
        Judged { file, work, findings }
    }

    pub(super) fn try_work(&self, trial: &Trial, may_put_back: bool) -> Judged {
        let guarded = |owner: &Owner| may_put_back && self.is_guarded(owner);
        let [was, is] = trial.heads.map(Committed::bytes);
        let mut start =
            Judged { file: trial.before.clone(), work: trial.work.clone(), findings: Vec::new() };
        let mut verdict = self.verdict(trial, &start, was, &guarded);
        // Work whose words are all there has survived the move of `HEAD`, however git merged it.
        if was != is && verdict.1.findings.iter().any(|found| found.fate > Fate::Rearranged) {
            start = self.carried(trial);
            verdict = self.verdict(trial, &start, is, &guarded);
        }
        let (mut file, Verdict { mut findings, .. }) = verdict;

        let mut work = match (bytes(&start.file), bytes(&file)) {
            (old, new) if old == new => start.work.clone(),
            (_, new) if new == is && start.work.is_empty() => Work::default(),
            (old, new) => start.work.carry(old, new, self.author()),
        };
        if let (Some(old), Some(new)) = (&start.file, &mut file)
            && is_executable(old.mode) != is_executable(new.mode)
        {
            let executable = self
                .commit
                .as_ref()
                .and_then(|commit| self.coordinator.is_executable_in(commit, trial.path));
            match start
                .work
                .mode
                .as_ref()
                .filter(|owner| guarded(owner) && executable != Some(is_executable(old.mode)))
            {
                Some(owner) => {
                    findings.retain(|found| found.owner.session != owner.session);
                    findings
                        .push(onepen_work::Finding { owner: owner.clone(), fate: Fate::Dropped });
                    new.mode = old.mode;
                }
                None => work.mode = self.author().owner().cloned(),
            }
        }

        let mut told = Vec::new();
        for onepen_work::Finding { owner, fate } in &findings {
            if self.is_own(&owner.session) {
                let is_worth_a_word = trial.is_doubtful && *fate == Fate::Dropped;
                told.extend(is_worth_a_word.then_some((None, Topic::DroppedOwn)));
                continue;
            }
            let name = self.people.name(&owner.session);
            let topic = match fate {
                Fate::Dropped if guarded(owner) => Topic::PutBack(name),
                Fate::Dropped => Topic::Dropped(name),
                _ if self.actor.is_none() => continue,
                _ => Topic::Rewritten(name),
            };
            told.push((Some(owner.session.clone()), topic));
        }
        if file != trial.after {
            told.extend(start.findings);
        }
        if self.actor.is_some() && was == is && self.drops_unowned(trial, &file) {
            told.push((None, Topic::DroppedUnowned));
        }
        Judged { file, work, findings: told }
    }

    /// What should be at the path, and what became of each session's work in `start`.
    fn verdict(
        &self,
        trial: &Trial,
        start: &Judged,
        head: Option<&[u8]>,
        guarded: &dyn Fn(&Owner) -> bool,
    ) -> (Option<File>, Verdict) {
        let mut verdict = Verdict { findings: Vec::new(), restored: None };
        if bytes(&start.file) == bytes(&trial.after)
            || start.work.owners().all(|owner| !trial.is_doubtful && self.is_own(&owner.session))
        {
            return (trial.after.clone(), verdict);
        }
        let work = &start.work.binding(|owner| self.is_own(&owner.session));
        let earlier: Vec<_> = trial.earlier.iter().map(Blob::bytes).collect();
        let lost = match (&start.file, &trial.after) {
            (Some(before), Some(after)) if !before.is_link() && !after.is_link() => {
                verdict = judge(&Case {
                    head,
                    earlier: &earlier,
                    before: before.blob.bytes(),
                    work,
                    after: after.blob.bytes(),
                    guarded,
                });
                return (
                    Some(
                        verdict
                            .restored
                            .take()
                            .map_or_else(|| after.clone(), |bytes| after.with(bytes)),
                    ),
                    verdict,
                );
            }
            (Some(before), _) => {
                let file = (trial.path, Some(before.mode), Some(before.blob.bytes()));
                let head = head.map_or(Committed::Absent, |head| Committed::Bytes(head.to_vec()));
                self.coordinator.uncommitted(work, file, (self.commit.as_deref(), &head), false)
            }
            // Another file under the name of a deleted one does not bring that one back.
            (None, after) => match bytes(after).is_some_and(|after| {
                head.iter().chain(&earlier).any(|old| likeness(old, after) >= 0.5)
            }) {
                true => start.work.clone(),
                false => Work::default(),
            },
        };
        let owners: BTreeMap<_, _> =
            lost.owners().map(|owner| ((&owner.session, guarded(owner)), owner)).collect();
        verdict.findings.extend(
            owners
                .into_values()
                .map(|owner| onepen_work::Finding { owner: owner.clone(), fate: Fate::Dropped }),
        );
        (if lost.owners().any(guarded) { start.file.clone() } else { trial.after.clone() }, verdict)
    }

    /// Whether the file was deleted or reverted with changes in it that are no session's.
    fn drops_unowned(&self, trial: &Trial, result: &Option<File>) -> bool {
        let (head, Some(before)) = (trial.heads[0].bytes(), bytes(&trial.before)) else {
            return false;
        };
        self.commit.is_some()
            && *trial.heads[0] != Committed::Unknown
            && (result.is_none() || alike(bytes(result), head))
            && !self.coordinator.is_nobodys(trial.path)
            && trial
                .work
                .parts(head.unwrap_or_default(), before)
                .iter()
                .any(|part| part.owner.is_none())
    }
}
