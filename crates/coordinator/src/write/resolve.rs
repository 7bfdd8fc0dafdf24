//! A person ends a freeze: the only override of the evidence.
//!
//! Every candidate is in history before anything is chosen. The choice is an ordinary change of the
//! person's, made while the frozen one is still open, so a crash leaves the paths frozen.

use std::collections::BTreeMap;

use onepen_disk::{Finding, Step};
use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath, argument,
    change::{ChangeResult, Outcome},
    records::ChangeRecord,
    resolve::{
        Candidate, Choice, Dilemma, Disputed, KeptBytes, ReadKept, ResolveFreeze, ShowFreeze,
    },
};
use onepen_text::{Budget, Diff, Document};

use onepen_journal::{
    Actor, ChangeKind, Survives,
    changes::{self, FileRow},
    contents::{self, Blob},
    history,
};

use crate::{
    caller::Caller,
    failure::OrLog,
    locks::Hold,
    target::{self, Target},
    write::{Writer, frozen::Frozen, plan::Plan},
};

/// All the diffs of one freeze: more than a person reads, and far less than a frame holds.
const DIFFS: Budget = Budget { bytes: 1 << 20, lines: 10_000 };
const CONTEXT_LINES: usize = 3;
/// For a folder that a choice makes again, and a file whose mode is not on record.
const UMASK: u32 = 0o022;

/// A version and its mode. `None` is an absent file.
type Wanted = Option<(Version, Option<u32>)>;

/// One path of a frozen change.
struct Place {
    path: WorkspacePath,
    old: Wanted,
    new: Wanted,
    /// An error if something is there that onepen cannot replace, such as a folder.
    now: Result<Target, Refusal>,
    /// What the change has left in staging for this path.
    staged: Vec<Blob>,
}

impl Place {
    fn current(&self) -> Option<&Blob> {
        Some(&self.now.as_ref().ok()?.found.as_ref()?.blob)
    }

    fn wanted(&self, choice: Choice) -> Wanted {
        match choice {
            Choice::Current => self.current().map(|blob| (blob.version(), None)),
            Choice::Old => self.old,
            Choice::New => self.new,
        }
    }

    fn version(&self, choice: Choice) -> Option<Version> {
        self.wanted(choice).map(|(version, _)| version)
    }
}

/// A frozen change under its locks, with all its candidates saved.
struct FrozenFiles<'a> {
    hold: Hold<'a>,
    frozen: Frozen,
    places: Vec<Place>,
}

impl FrozenFiles<'_> {
    fn seen(&self) -> Version {
        let now: Vec<_> = self.places.iter().map(|place| place.version(Choice::Current)).collect();
        Version::of(&serde_json::to_vec(&(self.frozen.open.head.seq, now)).expect("plain data"))
    }
}

impl Writer {
    pub(crate) fn show_freeze(
        &self,
        caller: &Caller,
        request: ShowFreeze,
    ) -> Result<Dilemma, Refusal> {
        let frozen_files = self.frozen_files(caller, &request.path)?;
        let (seq, mut room) = (frozen_files.frozen.open.head.seq, DIFFS);
        let disputed = |place: &Place| Disputed {
            path: place.path.clone(),
            evidence: self.evidence(&frozen_files.frozen, place),
            candidates: self.candidates(place, &mut room),
        };
        Ok(Dilemma {
            change: self.shared.journal.read(|db| history::record(db, seq))?,
            reason: frozen_files.frozen.reason.clone(),
            files: frozen_files.places.iter().map(disputed).collect(),
            seen: frozen_files.seen(),
        })
    }

    pub(crate) fn resolve_freeze(
        &self,
        caller: &Caller,
        ResolveFreeze { path, keep, seen }: ResolveFreeze,
    ) -> Result<ChangeRecord, Refusal> {
        let frozen_files = self.frozen_files(caller, &path)?;
        if frozen_files.seen() != seen {
            return Err(Code::PathChanged.refuse(
                "A frozen file has changed since it was shown to you, so nothing was done.",
                format!("Run `onepen resolve {}` again.", argument(path.as_str())),
            ));
        }
        let FrozenFiles { hold, frozen: Frozen { open, .. }, places } = frozen_files;
        let mut plans = Vec::new();
        for place in places.iter().filter(|place| keep != Choice::Current || place.now.is_ok()) {
            plans.push(self.plan(place, keep)?);
        }
        self.overrule(open.head.seq)?;
        let mut head = self.shared.header(Actor::Person, "", ChangeKind::Resolve, None);
        head.id = format!("keep-{}-{:x}", keep.name(), head.seq);
        let landed = ChangeResult::bare(head.id.clone(), Outcome::Applied, None);
        if let Some(refusal) = self.write(&hold, head, &plans, UMASK, landed)?.refusal {
            return Err(refusal);
        }

        // What the person chose to leave may be the frozen change's own, unflushed work.
        let tidied = open
            .steps
            .iter()
            .try_for_each(|step| step.remove_made_folders(&*self.shared.disk).map(drop));
        let flushed = tidied.and_then(|()| self.flush_all(&open.steps));
        flushed.map_err(|error| target::failed(&path, &error))?;
        let as_meant =
            |place: &Place| place.now.is_ok() && place.version(keep) == place.version(Choice::New);
        if places.iter().all(as_meant) {
            self.commit(&hold, &open)?;
        } else {
            let refusal = Code::OperationAborted.refuse(
                format!("The change was cut short, and the user kept the {} files.", keep.name()),
                "Read them again before you decide what to do.",
            );
            self.abort(&hold, &open, &refusal)?;
        }
        Ok(self.shared.journal.read(|db| history::record(db, open.head.seq))?)
    }

    pub(crate) fn read_kept(
        &self,
        caller: &Caller,
        request: ReadKept,
    ) -> Result<KeptBytes, Refusal> {
        check_person(caller)?;
        let ReadKept { path, version } = request;
        let mut kept = self.shared.journal.read(|db| changes::kept_at(db, &path))?;
        kept.retain(|kept| kept.to_string().starts_with(&version.to_lowercase()));
        let blob = if let [version] = kept[..] { self.shared.contents(version) } else { None };
        let missing = || {
            Code::NotFound.refuse(
                format!(
                    "That names {} of the saved versions of {path}.",
                    if kept.len() > 1 { "several" } else { "none" }
                ),
                "`onepen log --json PATH` lists them under `kept`.",
            )
        };
        Ok(KeptBytes::new(blob.ok_or_else(missing)?.bytes()))
    }

    fn frozen_files(
        &self,
        caller: &Caller,
        path: &WorkspacePath,
    ) -> Result<FrozenFiles<'_>, Refusal> {
        check_person(caller)?;
        let key = self.shared.key(path);
        self.thaw(|frozen| frozen.holds(&key));
        let not_frozen = || {
            Code::NotFound
                .refuse(format!("{path} is not frozen."), "`onepen status` lists what is.")
        };
        let newest = || self.freezes.lock().values().rfind(|frozen| frozen.holds(&key)).cloned();
        let before = newest().ok_or_else(not_frozen)?;
        let hold = self.shared.locks.take(before.paths.keys().cloned());
        let seq = before.open.head.seq;
        let frozen = self.freezes.lock().get(&seq).cloned().ok_or_else(not_frozen)?;
        let places = self.places(&frozen)?;

        let mut candidates = Vec::new();
        for place in &places {
            let recorded =
                [Choice::Old, Choice::New].map(|it| self.shared.contents(place.version(it)?));
            let found = place.current().into_iter().chain(&place.staged).cloned();
            let blobs = found.chain(recorded.into_iter().flatten());
            candidates.extend(blobs.map(|blob| (place.path.clone(), blob)));
        }
        self.shared.journal.write(Survives::PowerCut, move |db| {
            candidates.iter().try_for_each(|(path, blob)| changes::keep(db, seq, path, blob))
        })?;
        Ok(FrozenFiles { hold, frozen, places })
    }

    fn places(&self, frozen: &Frozen) -> Result<Vec<Place>, Refusal> {
        let mut staged: BTreeMap<&WorkspacePath, Vec<Blob>> = BTreeMap::new();
        for step in &frozen.open.steps {
            let path = &step.site().path;
            staged.insert(path, self.in_slots(step).map_err(|error| target::failed(path, &error))?);
        }
        let mut places = Vec::new();
        for FileRow { path, source, old, new, old_mode, new_mode, .. } in &frozen.open.files {
            let (old, new) = (old.map(|old| (old, *old_mode)), new.map(|new| (new, *new_mode)));
            let sides = match source
                .as_ref()
                .filter(|source| self.shared.key(source) != self.shared.key(path))
            {
                Some(source) => vec![(source, old, None), (path, None, new)],
                None => vec![(path, old, new)],
            };
            for (path, old, new) in sides {
                let now = match self.shared.look(path) {
                    Err(refusal) if refusal.code == Code::StorageError => return Err(refusal),
                    now => now,
                };
                let staged = staged.remove(path).unwrap_or_default();
                places.push(Place { path: path.clone(), old, new, now, staged });
            }
        }
        Ok(places)
    }

    fn plan(&self, place: &Place, keep: Choice) -> Result<Plan, Refusal> {
        let target = place.now.clone()?;
        Ok(match place.wanted(keep) {
            _ if place.version(keep) == place.version(Choice::Current) => Plan::Leave { target },
            None => Plan::Delete { target },
            Some((version, mode)) => {
                let content = self.shared.contents(version).ok_or_else(|| {
                    let lost = format!("History no longer has the {} {}.", keep.name(), place.path);
                    Code::NotFound.refuse(lost, "Choose another version.")
                })?;
                Plan::Put { target, content, mode }
            }
        })
    }

    fn evidence(&self, frozen: &Frozen, place: &Place) -> String {
        if let Err(refusal) = &place.now {
            return refusal.message.clone();
        }
        let names = |(_, step): &(_, &Step)| step.paths().any(|path| *path == place.path);
        let Some((index, step)) = frozen.open.steps.iter().enumerate().find(names) else {
            return "nothing says how far the change got here".into();
        };
        match step.examine(&*self.shared.disk, frozen.is_witnessed(index)) {
            Ok(Finding::Unpublished) => "the change has not landed here".into(),
            Ok(Finding::Published) => "the change has landed here".into(),
            Ok(Finding::InDoubt(doubt)) => doubt.to_string(),
            Err(error) => target::failed(&place.path, &error).message,
        }
    }

    fn candidates(&self, place: &Place, room: &mut Budget) -> Vec<Candidate> {
        let chosen = Choice::ALL.map(|choice| (Some(choice), place.version(choice)));
        let staged = place.staged.iter().map(|blob| (None, Some(blob.version())));
        let displaced = staged.filter(|(_, version)| chosen.iter().all(|it| it.1 != *version));
        let candidate = |(choice, version): (_, Option<Version>)| {
            let blob =
                version.map(|version| self.shared.journal.read(|db| contents::load(db, version)));
            let (saved, diff) =
                match blob.map(|blob| blob.or_log("contents were not read").flatten()) {
                    _ if choice == Some(Choice::Current) => (place.now.is_ok(), String::new()),
                    Some(None) => (false, String::new()),
                    blob => (true, self.diff(place, blob.flatten().as_ref(), room)),
                };
            Candidate { choice, version, saved, diff }
        };
        chosen.into_iter().chain(displaced).map(candidate).collect()
    }

    /// From what the path holds now to `candidate`.
    fn diff(&self, place: &Place, candidate: Option<&Blob>, room: &mut Budget) -> String {
        if candidate.map(Blob::version) == place.version(Choice::Current) {
            return "(the same as current)".into();
        }
        let [now, then] = [place.current(), candidate].map(|blob| {
            Document::decode(
                blob.map_or(&[], Blob::bytes),
                self.shared.settings.encoding_of(&place.path),
            )
        });
        let (Ok(now), Ok(then)) = (now, then) else { return "(not text)".into() };
        let diff = Diff::new(now.text(), then.text());
        let lines = diff.render(CONTEXT_LINES, 0, room);
        match (diff.hunks().is_empty(), lines.whole) {
            (true, _) => "(the same lines as current)".into(),
            (false, true) => lines.text,
            (false, false) => lines.text + "\n(and more)",
        }
    }
}

fn check_person(caller: &Caller) -> Result<(), Refusal> {
    if caller.session.is_none() {
        return Ok(());
    }
    Err(Code::PermissionDenied
        .refuse("Only a person may end a freeze.", "Ask the user to run `onepen resolve`."))
}
