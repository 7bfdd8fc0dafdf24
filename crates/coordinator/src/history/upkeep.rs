//! What history does between calls: it records the outside edits that changes have come upon,
//! packs contents, and lets old ones go.
//!
//! All of it follows the journal's events at its own pace, so no reply waits for it, and what a
//! crash cuts short is done by the next coordinator.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use onepen_protocol::{Refusal, WallMs, WorkspacePath, change::Effect};

use onepen_journal::{
    self as journal, Actor, ChangeKind, Db, Survives,
    changes::{self, ChangeHeader, FileRow},
    contents, lineage,
    retention::{self, Use},
    search,
    work::{self, Holds},
};

use crate::{
    failure::OrLog,
    history::History,
    tracker::{
        let_go,
        records::{WORK_KEPT_MS, ended_before},
    },
};

/// The events or versions of one transaction, behind which a change may have to wait.
const STEP: usize = 32;
/// What one tick may take.
const TICK: Duration = Duration::from_millis(200);
/// For this many ticks, a burst of changes has the journal and the processor to itself.
const PATIENT_TICKS: u64 = 20;
/// What a coordinator that is leaving may take.
const FAREWELL: Duration = Duration::from_secs(3);
/// A listing waits for no more events than this to be taken in.
const AWAITED_EVENTS: u64 = 256;
/// A log that grows is slower to flush than one that is written over, so it is emptied seldom.
const BURST_EVENTS: u64 = 500;
const HOUR_MS: WallMs = 60 * 60 * 1_000;

impl History {
    /// Whatever fails is still due at the next tick.
    pub(crate) fn tick(&self) {
        if self.shared.surroundings.work_tree().is_some() {
            self.keep_up(Instant::now() + TICK, false).or_log("the upkeep of history failed");
        }
    }

    /// Leaves the journal small, and fit for a `status` that has no coordinator to ask.
    pub(crate) fn close(&self) {
        let until = Instant::now() + FAREWELL;
        self.tracker.catch_up_within(FAREWELL).or_log("the last changes were not tracked");
        self.keep_up(until, true).or_log("the upkeep of history failed");
        self.shared.journal.empty_log().or_log("the journal's log was not emptied");
    }

    /// Brings outside edits on record, unless that would take long.
    pub(crate) fn notice_outside_edits(&self) -> Result<(), Refusal> {
        let progress = self.shared.journal.read(retention::progress)?;
        let slowest = progress.noted.min(self.tracker.last_event().unwrap_or(progress.newest));
        if self.shared.surroundings.work_tree().is_none()
            || progress.newest > slowest + AWAITED_EVENTS
        {
            return Ok(());
        }
        for _ in 0..(progress.newest - progress.noted).div_ceil(STEP as u64) {
            self.shared.journal.write(Survives::Kill, note_events)?;
        }
        self.settling.refresh(&[], self.tracker.watched_paths(None)?)
    }

    fn keep_up(&self, until: Instant, is_last: bool) -> Result<(), Refusal> {
        let [seen, emptied, behind] = &mut *self.upkeep.lock();
        let newest = self.shared.journal.read(retention::progress)?.newest;
        let is_quiet = std::mem::replace(seen, newest) == newest || is_last;
        if *emptied == 0 {
            *emptied = newest;
        }
        *behind += 1;
        while Instant::now() < until && (is_quiet || *behind > PATIENT_TICKS) {
            let progress = self.shared.journal.read(retention::progress)?;
            if progress.noted < newest {
                self.shared.journal.write(Survives::Kill, note_events)?;
            } else if progress.packed < newest {
                self.pack(progress.packed, until)?;
            } else if self.shared.journal.read(search::indexed)? < newest {
                self.shared.journal.write(Survives::Kill, search::index_more)?;
            } else if !(self.let_old_go(&progress)?
                || (is_quiet && self.shared.journal.shrink()?))
            {
                if is_quiet && newest > *emptied + BURST_EVENTS {
                    *emptied = newest;
                    self.shared.journal.empty_log()?;
                }
                *behind = 0;
                break;
            }
        }
        Ok(())
    }

    /// Packs each new version against the one that it replaced.
    fn pack(&self, mut event: u64, until: Instant) -> journal::Result<()> {
        for (next, seq, _) in
            self.shared.journal.read(|db| retention::events_after(db, event, STEP))?
        {
            for file in self.shared.journal.read(|db| changes::files(db, seq))? {
                if let Some((new, old)) = file.new.zip(file.old)
                    && let Some(packed) =
                        self.shared.journal.read(|db| contents::pack(db, new, old))?
                {
                    self.shared
                        .journal
                        .write(Survives::Kill, move |db| contents::store_packed(db, &packed))?;
                }
            }
            event = next;
            if Instant::now() >= until {
                break;
            }
        }
        self.shared.journal.write(Survives::Kill, move |db| retention::advance(db, "packed", event))
    }

    /// Drops some of what is too old or too much. Says whether there was any.
    fn let_old_go(&self, progress: &retention::Progress) -> Result<bool, Refusal> {
        let now = self.shared.clock.wall();
        let aged = now - self.shared.settings.history_days as WallMs * 24 * HOUR_MS;
        let mut old = self.shared.journal.read(|db| retention::used_before(db, aged, STEP))?;
        let mut excess = progress.bytes.saturating_sub(self.shared.settings.history_bytes);
        if old.is_empty() && excess > 0 {
            let is_needed = |(.., bytes): &Use| {
                let was = excess;
                excess = excess.saturating_sub(*bytes);
                was > 0
            };
            let oldest = self.shared.journal.read(|db| retention::oldest(db, STEP))?;
            old = oldest.into_iter().take_while(is_needed).collect();
        }
        // Replies go with the contents of their time, though not while a retry may come.
        let silent = old.iter().map(|(_, at, _)| *at).fold(aged, WallMs::max).min(now - HOUR_MS);
        let mut replies =
            self.shared.journal.read(|db| retention::events_after(db, progress.silenced, STEP))?;
        replies.truncate(replies.iter().take_while(|(.., at)| *at < silent).count());
        let silenced = replies.last().map(|(event, ..)| *event);
        if let Some(event) = silenced {
            self.shared.journal.write(Survives::Kill, move |db| {
                replies.iter().try_for_each(|(_, seq, _)| retention::silence(db, *seq))?;
                retention::advance(db, "silenced", event)
            })?;
        }
        let until = ended_before(&self.shared.settings, now);
        if self.shared.journal.read(|db| work::has_ended(db, until))? {
            self.shared.journal.write(Survives::Kill, move |db| work::drop_ended(db, until))?;
        }
        Ok((!old.is_empty() && self.evict(old, aged, progress.noted)?) || silenced.is_some())
    }

    /// Erases those of these versions that nothing needs. Says whether any was dealt with.
    fn evict(&self, mut old: Vec<Use>, aged: WallMs, noted: u64) -> Result<bool, Refusal> {
        let (now, mut acted) = (self.shared.clock.wall(), false);
        self.between_scans(&[], |command_runs| {
            let in_use = self.shared.journal.read(|db| retention::in_use(db, noted))?;
            let (mut erased, mut spared, mut ignored) = (HashSet::new(), Vec::new(), Vec::new());
            if command_runs {
                return Ok(false);
            }
            for (version, at, _) in old.drain(..) {
                let holders = self.shared.journal.read(|db| retention::holders(db, version))?;
                // What a file holds now stays, unless git ignores the file and it has aged.
                let mut is_needed = in_use.contains(&version);
                for path in &holders {
                    is_needed = is_needed
                        || at >= aged
                        || !self.shared.surroundings.is_ignored(path)
                        || self.holds_recent_work(path)?;
                }
                if is_needed {
                    spared.push((version, if at < aged { now + HOUR_MS } else { at }));
                } else {
                    erased.insert(version);
                    ignored.extend(holders);
                }
                acted = true;
            }
            let lets_go = !ignored.is_empty();
            erased.iter().for_each(|version| self.shared.views.lock().forget(*version));
            self.shared.journal.write(Survives::Kill, move |db| {
                spared.iter().try_for_each(|(version, at)| retention::spare(db, *version, *at))?;
                ignored.iter().try_for_each(|path| let_go(db, path, true))?;
                // A change may have found one of them stored since the look above.
                contents::erase(db, &(&erased - &retention::in_use(db, noted)?))
            })?;
            Ok(lets_go)
        })?;
        Ok(acted)
    }

    /// No commit ends the work in a file that git ignores, so its age does.
    fn holds_recent_work(&self, path: &WorkspacePath) -> Result<bool, Refusal> {
        let since = self.shared.clock.wall() - WORK_KEPT_MS;
        let summary = self.shared.journal.read(|db| work::summary(db, path))?;
        Ok(summary.is_some_and(|(holds, at)| holds == Holds::SessionsWork && at >= since))
    }
}

/// Takes the next events in.
fn note_events(db: &Db) -> journal::Result<()> {
    let events = retention::events_after(db, retention::progress(db)?.noted, STEP)?;
    for (_, seq, at) in &events {
        retention::note_uses(db, *seq, *at)?;
        record_gaps(db, *seq)?;
    }
    events.last().map_or(Ok(()), |(event, ..)| retention::advance(db, "noted", *event))
}

/// Where a tool's change did not start from the last one's result, records the outside edit
/// between them, under the seq that every change leaves free below its own.
fn record_gaps(db: &Db, seq: u64) -> journal::Result<()> {
    let (mut gaps, mut at) = (Vec::new(), 0);
    for act in lineage::of_change(db, seq)? {
        if act.header.kind.is_scanned() || act.header.kind == ChangeKind::Resolve {
            return Ok(());
        }
        let path = act.file.source.unwrap_or(act.file.path);
        let Some(last) = lineage::before(db, &path, seq, 1)?.pop() else { continue };
        let (old, new) = (last.at_path(&path).1, act.file.old);
        let effect = match (old, new) {
            _ if old == new => continue,
            (None, _) => Effect::Created,
            (_, None) => Effect::Deleted,
            _ => Effect::Updated,
        };
        let (old_mode, new_mode) = (old.and(last.file.new_mode), act.file.old_mode);
        gaps.push(FileRow {
            effect: Some(effect),
            old,
            new,
            old_mode,
            new_mode,
            ..FileRow::named(path)
        });
        at = act.header.at;
    }
    if gaps.is_empty() || lineage::id_of(db, seq - 1)?.is_some() {
        return Ok(());
    }
    let (seq, kind) = (seq - 1, ChangeKind::Outside);
    let id = format!("{kind}-{seq:x}");
    let head = ChangeHeader { seq, actor: Actor::Outside, id, kind, fingerprint: None, at };
    changes::record(db, &head, &gaps, None)
}
