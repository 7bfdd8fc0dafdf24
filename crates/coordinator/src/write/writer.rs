//! The writer: takes plans for locked paths to a durable outcome, all or none.
//!
//! Nothing is published before the staged files and the intent are flushed, and nothing is
//! acknowledged before the folders and the outcome are. Each stage consumes the one before it.

use std::collections::HashSet;

use onepen_disk::{Dir, Failure, Like, Mark, Step, Type, Unflushed};
use onepen_protocol::{
    Code, Refusal,
    change::{ChangeResult, Outcome},
};

use onepen_journal::{
    Survives,
    changes::{self, ChangeHeader, FileRow},
    contents::{self, Blob},
};
use onepen_ownership::LINK_MODE;

use crate::{
    failure::OrLog,
    locks::Hold,
    target::{self, Found, Target},
    write::{
        Writer,
        frozen::{Knowledge, Open},
        plan::Plan,
    },
};

/// Steps whose files are written, and not yet flushed.
#[derive(Default)]
struct Staged<'a> {
    steps: Vec<Step>,
    flushes: Vec<(&'a Target, Option<Unflushed>)>,
}

type Flush = Box<dyn FnOnce() -> Result<(), Refusal> + Send>;

/// A change whose files and intent are durable. Only this can be published.
struct Recorded(Open);

impl Writer {
    /// Makes a change. `landed` is its result if it lands, and is kept for a retry. An error means
    /// that nothing was done and nothing could be recorded.
    pub(crate) fn write(
        &self,
        hold: &Hold,
        head: ChangeHeader,
        plans: &[Plan],
        umask: u32,
        landed: ChangeResult,
    ) -> Result<ChangeResult, Refusal> {
        let files: Vec<_> = plans.iter().map(Plan::row).collect();
        if plans.iter().all(|plan| matches!(plan, Plan::Leave { .. })) {
            return self.conclude(head, files, landed);
        }
        self.check_intact()?;
        let _in_flight = self.in_flight(head.seq);
        let rejected =
            |refusal| ChangeResult::bare(landed.id.clone(), Outcome::Rejected, Some(refusal));
        let mut staged = Staged::default();
        if let Err(refusal) =
            plans.iter().try_for_each(|plan| self.stage(head.seq, plan, umask, &mut staged))
        {
            drop(staged.flushes);
            self.discard(head.seq, staged.steps.len() + 1);
            return self.conclude(head, files, rejected(refusal));
        }
        let open = Open { head, files, steps: staged.steps };

        // The intent's flush runs beside the files'.
        let intent = {
            let (Open { head, files, steps }, landed) = (open.clone(), landed.clone());
            let blobs: Vec<_> = plans.iter().flat_map(Plan::blobs).collect();
            self.shared.journal.submit(Survives::PowerCut, move |db| {
                blobs.iter().try_for_each(|blob| contents::store(db, blob))?;
                changes::open(db, &head, &files, &steps, &landed)
            })
        };
        let mut flushes: Vec<Flush> = Vec::new();
        for (target, file) in staged.flushes {
            let (disk, target) = (self.shared.disk.clone(), target.clone());
            flushes.push(Box::new(move || {
                let flushed = file.map_or_else(
                    || disk.flush_file(target.entry()),
                    |file| disk.flush_staged(file),
                );
                flushed.map_err(|error| target::failed(target.path(), &error))
            }));
        }
        flushes.extend(self.flush_of_staging(&open.steps));
        // The intent takes longer, so this thread keeps it. A busy journal takes it along anyway.
        let commit: &dyn Fn() = &|| drop(intent.wait());
        let leads = self.shared.threaded && self.shared.journal.is_idle();
        let flushed = self.pool.run(flushes, leads.then_some(commit));
        let ended = match (intent.wait(), flushed) {
            (Ok(()), Ok(())) => self.publish(hold, Recorded(open), umask),
            (Ok(()), Err(refusal)) => {
                self.give_up(hold, open, Knowledge::nothing_published(refusal))
            }
            (Err(error), _) => {
                self.discard(open.head.seq, open.steps.len());
                return self.conclude(open.head, open.files, rejected(error.into()));
            }
        };
        Ok(match ended {
            Ok(()) => landed,
            Err(refusal) if refusal.code == Code::OutcomeUnknown => {
                ChangeResult::bare(landed.id, Outcome::Unknown, Some(refusal))
            }
            Err(refusal) => rejected(refusal),
        })
    }

    /// Without an exchange, the old file is linked into staging before the atomic call. Only the
    /// staged file's name then shows that the call was not made, so a power cut must not take it.
    fn flush_of_staging(&self, steps: &[Step]) -> Option<Flush> {
        let links = |step: &&Step| {
            matches!(step, Step::Replace { .. }) && !self.shared.disk.volume().exchange
        };
        let (path, disk) =
            (steps.iter().find(links)?.site().path.clone(), self.shared.disk.clone());
        Some(Box::new(move || {
            disk.flush_dir(&disk.staging()).map_err(|error| target::failed(&path, &error))
        }))
    }

    /// Records a change that publishes nothing: one that is refused, or that changes no byte.
    pub(crate) fn conclude(
        &self,
        head: ChangeHeader,
        files: Vec<FileRow>,
        result: ChangeResult,
    ) -> Result<ChangeResult, Refusal> {
        let stored = result.clone();
        self.shared.journal.write(Survives::PowerCut, move |db| {
            changes::record(db, &head, &files, Some(&stored))
        })?;
        Ok(result)
    }

    /// An outcome that went to a deleted journal would be no record at all.
    fn check_intact(&self) -> Result<(), Refusal> {
        if self.shared.surroundings.is_intact() {
            return Ok(());
        }
        Err(Code::CoordinatorUnavailable.refuse(
            "The workspace or onepen's state was moved or deleted, so this coordinator is leaving.",
            "Try again, which starts a new one.",
        ))
    }

    fn stage<'a>(
        &self,
        seq: u64,
        plan: &'a Plan,
        umask: u32,
        staged: &mut Staged<'a>,
    ) -> Result<(), Refusal> {
        let old = |target: &Target| {
            target.found.as_ref().map(Found::mark).ok_or_else(|| target::changed(target.path()))
        };
        let mut put = |target: &'a Target, content: &Blob, like| {
            let slot = self.slot(seq, staged.steps.len());
            let file = self
                .shared
                .disk
                .stage(&slot, content.bytes(), like)
                .map_err(|error| target::failed(target.path(), &error))?;
            let (at, new) = (
                target.site.clone(),
                Mark {
                    identity: file.identity,
                    version: content.version(),
                    size: content.bytes().len() as u64,
                },
            );
            staged.flushes.push((target, Some(file)));
            staged.steps.push(match &target.found {
                Some(found) => Step::Replace { at, slot, old: found.mark(), new },
                None => Step::Create { at, slot, new },
            });
            Ok::<_, Refusal>(())
        };
        let deleted = match plan {
            Plan::Put { target, content, mode } => {
                return put(target, content, self.like(target, target, *mode, umask));
            }
            Plan::Move { from, to, content: Some(content) } => {
                put(to, content, self.like(from, to, None, umask))?;
                from
            }
            Plan::Move { from, to, content: None } => {
                staged.flushes.push((from, None));
                staged.steps.push(Step::Rename {
                    at: from.site.clone(),
                    to: to.site.clone(),
                    old: old(from)?,
                });
                return Ok(());
            }
            Plan::Delete { target } => target,
            Plan::Leave { .. } => return Ok(()),
        };
        staged.steps.push(Step::Delete {
            at: deleted.site.clone(),
            slot: self.slot(seq, staged.steps.len()),
            old: old(deleted)?,
        });
        Ok(())
    }

    /// The metadata of a file that takes over from `model` at `place`.
    fn like<'a>(
        &self,
        model: &'a Target,
        place: &'a Target,
        mode: Option<u32>,
        umask: u32,
    ) -> Like<'a> {
        if mode == Some(LINK_MODE) {
            return Like::Link;
        }
        if model.found.as_ref().is_some_and(|found| found.stat.kind == Type::File) {
            return Like::File { entry: model.entry(), mode };
        }
        match mode.or(self.shared.settings.new_file_mode) {
            Some(mode) => Like::New { dir: &place.dir, mode, umask: 0 },
            None => Like::New { dir: &place.dir, mode: 0o666, umask },
        }
    }

    fn publish(&self, hold: &Hold, Recorded(open): Recorded, umask: u32) -> Result<(), Refusal> {
        let seq = open.head.seq;
        let last_rename = open.steps.iter().rposition(|step| matches!(step, Step::Rename { .. }));
        let mut folders = Vec::new();
        let mut seen = HashSet::new();
        for (index, step) in open.steps.iter().enumerate() {
            let path = &step.site().path;
            let (refusal, tried, raced) = match step.publish(&*self.shared.disk, umask) {
                Ok(dirs) => {
                    folders.extend(
                        dirs.into_iter()
                            .filter(|dir: &Dir| seen.insert((dir.volume, dir.identity))),
                    );
                    if matches!(step, Step::Rename { .. }) {
                        // Flushed before the folders, so that a power cut rarely keeps the rename
                        // and loses its witness. If it fails, the outcome is witness enough.
                        let survives = if last_rename == Some(index) {
                            Survives::PowerCut
                        } else {
                            Survives::Kill
                        };
                        self.shared
                            .journal
                            .write(survives, move |db| changes::witness(db, seq, index + 1))
                            .or_log("a rename's witness was not saved");
                    }
                    continue;
                }
                Err(Failure::Changed) => (target::changed(path), index, None),
                Err(Failure::Blocked(cause)) => (target::blocked(path, cause), index, None),
                Err(Failure::Raced) => (target::changed(path), index + 1, Some(index)),
                Err(Failure::Unsure(error)) => (target::failed(path, &error), index + 1, None),
            };
            return self.give_up(
                hold,
                open,
                Knowledge {
                    // A rename that this process has just called needs no other witness.
                    witnessed: tried,
                    tried: Some(tried),
                    raced,
                    untouched: tried == 0,
                    overruled: false,
                    refusal: Some(refusal),
                },
            );
        }
        let flushes = folders.into_iter().map(|dir| {
            let disk = self.shared.disk.clone();
            move || disk.flush_dir(&dir)
        });
        let flushed = self.pool.run(flushes.collect(), None);
        // A second flush could report success for what the first one lost, so this call ends here.
        let ended = flushed
            .map_err(|error| error.to_string())
            .and_then(|()| self.commit(hold, &open).map_err(|error| error.to_string()));
        ended.map_err(|fault| {
            self.freeze_by_fault(
                hold,
                &open,
                Knowledge { witnessed: open.steps.len(), ..Knowledge::default() },
                &fault,
            )
        })
    }
}
