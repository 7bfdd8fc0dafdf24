//! Ends the changes that a crash, a fault or an outside program has cut short.
//!
//! Recovery reads evidence under the change's own locks. It never performs the change's actions
//! again, and it keeps the evidence until the outcome is on record, so it can itself be cut short.

use std::{collections::BTreeMap, sync::atomic::Ordering};

use onepen_disk::{Blocked, Doubt, Finding, Step, flush_folders};
use onepen_protocol::{Code, Refusal, change::Outcome, printable};

use onepen_journal::{
    self as journal, Survives,
    changes::{self, ChangeHeader, FileRow},
    sessions,
};

use crate::{
    failure::OrLog,
    locks::Hold,
    write::{
        Writer,
        frozen::{Frozen, Knowledge, Open},
    },
};

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    /// Every step is published: record that.
    Commit,
    /// These steps are published and the others are not: take them back, and close the intent.
    Abort(Vec<usize>),
    /// The evidence of this step fits nothing: keep every byte, and ask a person.
    Freeze(usize, Doubt),
}

fn verdict(findings: &[Finding]) -> Verdict {
    let mut published = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        match finding {
            Finding::Unpublished => {}
            Finding::Published => published.push(index),
            Finding::InDoubt(doubt) => return Verdict::Freeze(index, *doubt),
        }
    }
    if published.len() == findings.len() { Verdict::Commit } else { Verdict::Abort(published) }
}

/// Why recovery could not end a change. Both hold a clause.
enum Stuck {
    Fault(String),
    Doubt(String),
}

impl From<onepen_disk::Error> for Stuck {
    fn from(error: onepen_disk::Error) -> Self {
        Self::Fault(error.cause)
    }
}

impl From<journal::Error> for Stuck {
    fn from(error: journal::Error) -> Self {
        Self::Fault(error.to_string())
    }
}

impl From<Blocked> for Stuck {
    fn from(blocked: Blocked) -> Self {
        match blocked {
            Blocked::Disk(error) => error.into(),
            Blocked::NotAFolder(_) | Blocked::WorkTree(_) | Blocked::Swapped => {
                Self::Doubt(Doubt::SwappedFolder.to_string())
            }
        }
    }
}

impl Writer {
    /// At start-up: freezes every open change, ends those that the evidence decides, and sweeps.
    pub(crate) fn recover_all(&self) -> journal::Result<()> {
        for seq in self.shared.journal.read(changes::open_changes)? {
            let (intent, files) = self
                .shared
                .journal
                .read(|db| Ok((changes::intent(db, seq)?, changes::files(db, seq)?)))?;
            let (Some(intent), false) = (intent, files.is_empty()) else {
                return Err(journal::Error::damaged("an open change's record is gone"));
            };
            let open = Open { head: intent.head, files, steps: intent.steps.unwrap_or_default() };
            let known = Knowledge {
                witnessed: intent.witnessed,
                overruled: intent.overruled,
                ..Knowledge::default()
            };
            self.freeze(&open, known, Stuck::Fault("not yet examined".into()));
        }
        self.thaw(|_| true);
        self.sweep();
        Ok(())
    }

    /// Tries to end the freezes that `chosen` picks. The caller holds no path's lock.
    pub(crate) fn thaw(&self, chosen: impl Fn(&Frozen) -> bool) {
        let picked: Vec<(u64, Vec<String>)> = {
            let freezes = self.freezes.lock();
            freezes
                .iter()
                .filter(|(_, frozen)| chosen(frozen))
                .map(|(&seq, frozen)| (seq, frozen.paths.keys().cloned().collect()))
                .collect()
        };
        for (seq, keys) in picked {
            let hold = self.shared.locks.take(keys);
            let frozen = self.freezes.lock().get(&seq).cloned();
            if let Some(Frozen { open, known, .. }) = frozen {
                // The outcome is in the journal, where the change's caller will ask for it.
                if let Err(refusal) = self.give_up(&hold, open, known) {
                    tracing::debug!(seq, code = %refusal.code, "a change that was cut short has not landed");
                }
            }
        }
    }

    /// The caller holds the path's lock.
    pub(crate) fn check_not_frozen(&self, key: &str) -> Result<(), Refusal> {
        let freezes = self.freezes.lock();
        let Some(frozen) = freezes.values().find(|frozen| frozen.holds(key)) else { return Ok(()) };
        let (path, id) = (&frozen.paths[key], &frozen.open.head.id);
        Err(Code::ResourceRecovering.refuse(
            format!(
                "{path} is frozen, since {}'s change {id} was cut short: {}.",
                frozen.session, frozen.reason
            ),
            frozen.way_out(path),
        ))
    }

    /// Publishes no more of a change, and ends it as the evidence says: `Ok` if it has landed after
    /// all, `OUTCOME_UNKNOWN` if it is frozen, and otherwise the reason for its rejection.
    pub(crate) fn give_up(
        &self,
        hold: &Hold,
        open: Open,
        mut known: Knowledge,
    ) -> Result<(), Refusal> {
        let untouched = known.untouched;
        let rejection = known.refusal.clone().unwrap_or_else(|| {
            Code::OperationAborted.refuse(
                "The coordinator stopped before this change had landed.",
                "Make the change again.",
            )
        });
        match self.recover(hold, &open, &mut known, &rejection) {
            Ok(Outcome::Applied) => Ok(()),
            Ok(_) => Err(rejection),
            Err(stuck) => {
                self.tell_waiters(hold, &open.steps, false);
                let unknown = self.freeze(&open, known, stuck);
                Err(if untouched { rejection } else { unknown })
            }
        }
    }

    pub(crate) fn freeze_by_fault(
        &self,
        hold: &Hold,
        open: &Open,
        known: Knowledge,
        fault: &str,
    ) -> Refusal {
        self.tell_waiters(hold, &open.steps, true);
        self.freeze(open, known, Stuck::Fault(fault.into()))
    }

    fn recover(
        &self,
        hold: &Hold,
        open: &Open,
        known: &mut Knowledge,
        rejection: &Refusal,
    ) -> Result<Outcome, Stuck> {
        let (disk, steps) = (&*self.shared.disk, &open.steps);
        if steps.is_empty() {
            return Err(Stuck::Doubt("its intent in the journal has been altered".into()));
        }
        if known.overruled {
            return Err(Stuck::Doubt("a person's choice was not carried out to its end".into()));
        }
        if let Some(index) = known.raced {
            self.put_back(open, index)?;
            (known.raced, known.tried) = (None, Some(index));
        }
        let mut findings = vec![Finding::Unpublished; steps.len()];
        for (index, step) in steps.iter().enumerate().take(known.tried.unwrap_or(steps.len())) {
            findings[index] = step.examine(disk, index < known.witnessed)?;
        }
        let verdict = verdict(&findings);
        tracing::info!(seq = open.head.seq, rule = ?verdict, "recovery");
        let published = match verdict {
            Verdict::Freeze(index, doubt) => {
                return Err(Stuck::Doubt(format!("at {}, {doubt}", steps[index].site().path)));
            }
            Verdict::Commit => {
                self.flush_all(steps)?;
                self.commit(hold, open)?;
                return Ok(Outcome::Applied);
            }
            Verdict::Abort(published) => published,
        };
        for &index in &published {
            if !steps[index].stands(disk)? {
                return Err(Stuck::Doubt(format!(
                    "only a part of it landed, and {} has changed since",
                    steps[index].site().path
                )));
            }
        }
        published.iter().rev().try_for_each(|&index| self.put_back(open, index))?;
        let mut made_folders = false;
        for step in steps.iter().rev() {
            made_folders |= step.remove_made_folders(disk)?;
        }
        // A put-back, this one or an earlier one, must not come undone after "rejected" is said.
        if !known.untouched || made_folders {
            self.flush_all(steps)?;
        }
        self.abort(hold, open, rejection)?;
        Ok(Outcome::Rejected)
    }

    /// Leaves a frozen change to a person for good.
    pub(crate) fn overrule(&self, seq: u64) -> journal::Result<()> {
        // The flush of the choice's own intent covers this.
        self.shared.journal.write(Survives::Kill, move |db| changes::overrule(db, seq))?;
        self.freezes.lock().entry(seq).and_modify(|frozen| frozen.known.overruled = true);
        Ok(())
    }

    /// Records that a change is rejected, of which nothing stays published.
    pub(crate) fn abort(&self, hold: &Hold, open: &Open, why: &Refusal) -> journal::Result<()> {
        let (seq, why) = (open.head.seq, why.clone());
        self.shared
            .journal
            .write(Survives::PowerCut, move |db| changes::close(db, seq, Some(&why)))?;
        self.freezes.lock().remove(&seq);
        self.tell_waiters(hold, &open.steps, false);
        // Not left for later: until then the old file may have a second name in staging.
        self.clear(seq, &open.steps);
        Ok(())
    }

    fn put_back(&self, open: &Open, index: usize) -> Result<(), Stuck> {
        open.steps[index].put_back(&*self.shared.disk)?;
        self.keep_displaced(open.head.seq, &open.steps[index]);
        Ok(())
    }

    pub(crate) fn flush_all(&self, steps: &[Step]) -> onepen_disk::Result<()> {
        let mut folders = BTreeMap::new();
        for step in steps {
            folders.extend(
                step.folders(&*self.shared.disk)?
                    .into_iter()
                    .map(|dir| ((dir.volume, dir.identity.id), dir)),
            );
        }
        flush_folders(&*self.shared.disk, &folders.into_values().collect::<Vec<_>>())
    }

    /// Records that a change has landed, whose steps are all published and flushed.
    pub(crate) fn commit(&self, hold: &Hold, open: &Open) -> journal::Result<()> {
        let seq = open.head.seq;
        self.shared.journal.write(Survives::PowerCut, move |db| changes::close(db, seq, None))?;
        self.freezes.lock().remove(&seq);
        self.tell_waiters(hold, &open.steps, true);
        self.staging.lock().finished.push((seq, open.steps.clone()));
        self.landed(&open.head, &open.files);
        Ok(())
    }

    /// Every applied change passes here once, with its paths still locked.
    pub(crate) fn landed(&self, head: &ChangeHeader, files: &[FileRow]) {
        self.sessions.spread(head, files);
        self.has_landed.store(true, Ordering::Relaxed);
    }

    /// Tells the calls that wait for these paths which files onepen itself has put there.
    fn tell_waiters(&self, hold: &Hold, steps: &[Step], published: bool) {
        for step in steps {
            let (old, new) =
                (step.old().map(|mark| mark.identity), step.staged().map(|mark| mark.identity));
            for (site, (before, after)) in step.sites().zip([(old, new), (None, old)]) {
                let (from, to) = if published { (before, after) } else { (after, before) };
                hold.moved(&self.shared.key(&site.path), from, to);
            }
        }
    }

    fn freeze(&self, open: &Open, known: Knowledge, stuck: Stuck) -> Refusal {
        let seq = open.head.seq;
        let (reason, by_fault) = match stuck {
            Stuck::Fault(cause) => (format!("storage failed ({})", printable(&cause)), true),
            Stuck::Doubt(doubt) => (doubt, false),
        };
        if !by_fault && self.freezes.lock().get(&seq).is_none_or(|before| before.reason != reason) {
            // Only `onepen status` without a coordinator reads this, and it can do without.
            let reason = reason.clone();
            self.shared
                .journal
                .write(Survives::Kill, move |db| changes::note_doubt(db, seq, &reason))
                .or_log("a freeze's reason was not saved");
        }
        let paths = open.files.iter().flat_map(|file| file.source.iter().chain([&file.path]));
        let frozen = Frozen {
            paths: paths.map(|path| (self.shared.key(path), path.clone())).collect(),
            session: self
                .shared
                .journal
                .read(|db| sessions::name_of(db, open.head.actor.id()))
                .or_log("a session's name was not read")
                .unwrap_or_else(|| open.head.actor.id().to_owned()),
            open: open.clone(),
            reason,
            by_fault,
            known,
        };
        let unknown = frozen.unknown();
        self.freezes.lock().insert(seq, frozen);
        unknown
    }
}

#[cfg(test)]
mod tests {
    use super::{Finding::*, *};

    #[test]
    fn only_a_change_that_is_wholly_published_is_committed() {
        assert_eq!(verdict(&[Published, Published]), Verdict::Commit);
        assert_eq!(verdict(&[Unpublished, Unpublished]), Verdict::Abort(vec![]));
        assert_eq!(verdict(&[Published, Unpublished, Published]), Verdict::Abort(vec![0, 2]));
        assert_eq!(
            verdict(&[Published, InDoubt(Doubt::Foreign)]),
            Verdict::Freeze(1, Doubt::Foreign)
        );
    }
}
