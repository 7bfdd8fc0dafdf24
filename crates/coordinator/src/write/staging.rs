//! The staging folder: the names in it, and its clearing.
//!
//! An entry is removed only if the journal accounts for it. Anything else may be somebody's only
//! copy, so it is kept and reported as residue.

use onepen_disk::{Kind, Step, Type, spare_slot};
use onepen_protocol::change::Outcome;

use onepen_journal::{Survives, changes, contents::Blob};

use crate::write::Writer;

/// While this lives, a sweep leaves the change's entries alone.
pub(crate) struct InFlight<'a>(&'a Writer, u64);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.staging.lock().in_flight.remove(&self.1);
    }
}

/// A step failed, so the entry is still there.
struct Failed;

impl<E: std::error::Error> From<E> for Failed {
    fn from(error: E) -> Self {
        tracing::warn!(%error, "staging was not cleared");
        Self
    }
}

impl Writer {
    /// The name in staging of one step of a change.
    pub(crate) fn slot(&self, seq: u64, index: usize) -> String {
        format!("{}-{seq:x}-{index}", self.shared.journal_id)
    }

    /// The change and the step that a name in staging belongs to, if it is this journal's.
    fn parse_slot(&self, name: &str) -> Option<(u64, usize)> {
        let (seq, index) =
            name.strip_prefix(&self.shared.journal_id)?.strip_prefix('-')?.split_once('-')?;
        let (seq, index) =
            (u64::from_str_radix(seq, 16).ok()?, index.split('.').next()?.parse().ok()?);
        let slot = self.slot(seq, index);
        (name == slot || name == spare_slot(&slot)).then_some((seq, index))
    }

    pub(crate) fn in_flight(&self, seq: u64) -> InFlight<'_> {
        self.staging.lock().in_flight.insert(seq);
        InFlight(self, seq)
    }

    /// Removes the old files of applied changes. It follows a reply, so that no caller waits for it.
    pub(crate) fn tidy(&self) {
        let finished = std::mem::take(&mut self.staging.lock().finished);
        finished.iter().for_each(|(seq, steps)| self.clear(*seq, steps));
    }

    /// Removes what was staged for a change that has no intent, and so has displaced nothing.
    pub(crate) fn discard(&self, seq: u64, steps: usize) {
        for name in (0..steps).map(|index| self.slot(seq, index)) {
            self.note(&name, self.remove(&name));
        }
    }

    /// Removes the entries of a change whose outcome is on record.
    pub(crate) fn clear(&self, seq: u64, steps: &[Step]) {
        for step in steps {
            for name in self.slots(step) {
                self.note(&name, self.clear_entry(seq, step, &name));
            }
        }
    }

    /// The names in staging that a step can have used.
    fn slots(&self, step: &Step) -> impl Iterator<Item = String> {
        let spare =
            if self.shared.disk.volume().exchange { None } else { step.slot().map(spare_slot) };
        step.slot().map(String::from).into_iter().chain(spare)
    }

    /// The contents of those names, where they are files within the size limit.
    pub(crate) fn in_slots(&self, step: &Step) -> onepen_disk::Result<Vec<Blob>> {
        let (staging, mut blobs) = (self.shared.disk.staging(), Vec::new());
        for name in self.slots(step) {
            let found =
                self.shared.disk.read(staging.entry(&name), self.shared.settings.max_file_bytes)?;
            blobs.extend(found.and_then(|found| found.bytes).map(Blob::new));
        }
        Ok(blobs)
    }

    /// Tries again the removals that have failed.
    pub(crate) fn sweep_if_due(&self) {
        if self.staging.lock().needs_sweep {
            self.sweep();
        }
    }

    /// Goes through all of staging, for what a crash or a fault has left there.
    pub(crate) fn sweep(&self) {
        self.staging.lock().needs_sweep = false;
        let Ok(names) = self.shared.disk.list(&self.shared.disk.staging()) else {
            return self.note("", Err(Failed));
        };
        self.staging.lock().residue.retain(|name| names.binary_search(name).is_ok());
        names.iter().for_each(|name| self.note(name, self.sweep_entry(name)));
    }

    /// Saves what a put-back has moved into a step's slot, unless that is the staged file. If this
    /// fails, the entry stays as residue.
    pub(crate) fn keep_displaced(&self, seq: u64, step: &Step) {
        let (Some(slot), Some(staged)) = (step.slot(), step.staged()) else { return };
        if let Ok(Some(found)) = self
            .shared
            .disk
            .read(self.shared.disk.staging().entry(slot), self.shared.settings.max_file_bytes)
            && found.stat.identity != staged.identity
            && let Some(bytes) = found.bytes
        {
            self.note(
                slot,
                self.keep(seq, step, Blob::new(bytes)).and_then(|()| self.remove(slot)),
            );
        }
    }

    /// Whether the entry is accounted for: it is gone now, or its change still needs it.
    fn sweep_entry(&self, name: &str) -> Result<bool, Failed> {
        let Some((seq, index)) = self.parse_slot(name) else {
            return if name.starts_with("probe-") { self.remove(name) } else { Ok(false) };
        };
        if self.staging.lock().in_flight.contains(&seq) {
            return Ok(true);
        }
        match self
            .shared
            .journal
            .read(|db| changes::intent(db, seq))?
            .map(|intent| (intent.outcome, intent.steps))
        {
            Some((Outcome::Unknown, _)) => Ok(true),
            None => self.remove(name),
            Some((_, Some(steps))) if steps.is_empty() => self.remove(name),
            Some((_, steps)) => steps
                .as_ref()
                .and_then(|steps| steps.get(index))
                .map_or(Ok(false), |step| self.clear_entry(seq, step, name)),
        }
    }

    fn clear_entry(&self, seq: u64, step: &Step, name: &str) -> Result<bool, Failed> {
        let marks = || step.old().into_iter().chain(step.staged());
        let limit =
            marks().map(|mark| mark.size).fold(self.shared.settings.max_file_bytes, u64::max);
        let Some(found) = self.shared.disk.read(self.shared.disk.staging().entry(name), limit)?
        else {
            return Ok(true);
        };
        // A second name holds nobody's only copy, and would bar the first from every change.
        if found.stat.kind == Type::File && found.stat.links > 1 {
            return self.remove(name);
        }
        let Some(blob) = found.bytes.map(Blob::new) else { return Ok(false) };
        if marks()
            .any(|mark| (mark.identity, mark.version) == (found.stat.identity, blob.version()))
        {
            return self.remove(name);
        }
        // The staged file with other bytes was torn by a power cut, or written while it was public.
        if step.staged().is_some_and(|staged| staged.identity == found.stat.identity) {
            self.keep(seq, step, blob)?;
            return self.remove(name);
        }
        let is_saved = self.shared.journal.read(|db| changes::has_kept(db, seq, blob.version()))?;
        if is_saved { self.remove(name) } else { Ok(false) }
    }

    fn keep(&self, seq: u64, step: &Step, blob: Blob) -> Result<(), Failed> {
        let path = step.site().path.clone();
        Ok(self
            .shared
            .journal
            .write(Survives::PowerCut, move |db| changes::keep(db, seq, &path, &blob))?)
    }

    fn remove(&self, name: &str) -> Result<bool, Failed> {
        match self.shared.disk.remove_file(self.shared.disk.staging().entry(name)) {
            Err(error) if error.kind == Kind::WrongType => Ok(false),
            Err(error) if error.kind != Kind::NotFound => Err(Failed),
            _ => Ok(true),
        }
    }

    fn note(&self, name: &str, accounted: Result<bool, Failed>) {
        let mut staging = self.staging.lock();
        match accounted {
            Ok(true) => drop(staging.residue.remove(name)),
            Ok(false) => drop(staging.residue.insert(name.to_owned())),
            Err(Failed) => staging.needs_sweep = true,
        }
    }
}
