//! Keeps the checkpoint and its work in step with the tools and with `HEAD`.
//!
//! A tool call does nothing for this. The ledger follows the journal's events at its own pace,
//! and catches up whenever somebody asks, so a crash loses nothing and a reply waits for nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Instant,
};

use onepen_git::{Committed, Entry, Objects, Repository};
use onepen_protocol::{
    Refusal, Version, WorkspacePath,
    change::Effect,
    records::{OUTSIDE, PERSON},
};
use onepen_tree::{Probe, Stamp};
use onepen_work::{Author, Owner, Work, likeness};
use parking_lot::MutexGuard;

use super::{
    custody::HeadFiles,
    floor::Floor,
    store::{self, Known, MODE_UNKNOWN, State},
};
use crate::{
    Coordinator,
    journal::{
        Survives,
        changes::{self, FileRow},
        contents::Blob,
    },
};

/// The events that one transaction takes in.
const EVENTS_PER_STEP: usize = 64;
/// The file by which Cargo, pytest, uv and others mark a folder as their cache.
const CACHE_TAG: &str = "CACHEDIR.TAG";
/// The caches that carry no such mark.
const CACHES: [&str; 2] = ["node_modules", "__pycache__"];

#[derive(Default)]
pub(super) struct Ledger {
    pub event: u64,
    pub head: Option<String>,
    pub whole: bool,
    /// The paths that tools have changed since the tree was last looked at.
    pub touched: BTreeSet<WorkspacePath>,
}

/// Reads committed files. Outside git, and before the first commit, there are none.
pub(super) struct Commits(Option<Objects>);

impl Commits {
    pub(super) fn get(&mut self, commit: Option<&str>, path: &WorkspacePath) -> Committed {
        let Some((objects, commit)) = self.0.as_mut().zip(commit) else { return Committed::Absent };
        let stored = objects.stored(commit, path);
        stored.inspect_err(|_| tracing::warn!("git failed")).unwrap_or(Committed::Unknown)
    }
}

pub(super) fn is_executable(mode: u32) -> bool {
    mode != MODE_UNKNOWN && mode & 0o100 != 0
}

pub(super) fn bytes(blob: &Option<Blob>) -> Option<&[u8]> {
    blob.as_ref().map(Blob::bytes)
}

impl Coordinator {
    pub(super) fn commits(&self) -> Commits {
        Commits(self.commands.ask_git(|git| Some(git.objects(self.settings.max_file_bytes))))
    }

    /// `None` if the commit lacks the file.
    pub(super) fn is_executable_in(&self, commit: &str, path: &WorkspacePath) -> Option<bool> {
        let entry = self.commands.ask_git_or_default(|git| git.objects(0).entry(commit, path));
        entry.map(|entry| entry.mode == Entry::EXECUTABLE)
    }

    /// Whether the file is a program's output, in which the last writer wins. That includes the
    /// caches and installed packages that a project has forgotten to ignore.
    pub(super) fn is_nobodys(&self, path: &WorkspacePath) -> bool {
        let is_tagged = |root: &PathBuf, folder: &WorkspacePath| {
            WorkspacePath::parse(&format!("{}/{CACHE_TAG}", folder.as_str())).is_ok_and(|tag| {
                let known = || self.journal.read(|db| store::known(db, &tag));
                Probe::is_file(root, &tag) || known().is_ok_and(|known| known.state.is_some())
            })
        };
        self.surroundings.is_generated(path)
            || std::iter::successors(path.parent(), WorkspacePath::parent).any(|folder| {
                CACHES.contains(&folder.file_name())
                    || self.commands.root.iter().any(|root| is_tagged(root, &folder))
            })
    }

    /// The bytes of a file. `None` if they were there and are gone from history.
    pub(super) fn text(&self, version: Option<Version>) -> Option<Option<Blob>> {
        version.map_or(Some(None), |version| self.contents(version).map(Some))
    }

    /// The ledger, with every change that has landed taken in, or as many as time allows.
    pub(super) fn catch_up_ledger(
        &self,
        until: Option<Instant>,
    ) -> Result<MutexGuard<'_, Ledger>, Refusal> {
        let mut ledger = self.commands.ledger.lock();
        while until.is_none_or(|until| Instant::now() < until) {
            let steps =
                self.journal.read(|db| store::steps_after(db, ledger.event, EVENTS_PER_STEP))?;
            let Some(event) = steps.last().map(|step| step.event) else { break };
            let (mut rows, mut heads) = (BTreeMap::new(), None);
            for owner in steps.iter().filter_map(|step| step.change.as_ref()) {
                for file in self.journal.read(|db| changes::files(db, owner.seq))? {
                    self.trace(owner, &file, &mut rows, &mut heads)?;
                }
            }
            ledger.touched.extend(rows.keys().cloned());
            self.journal.write(Survives::Kill, move |db| {
                for (path, (known, seq)) in &rows {
                    store::set_known(db, path, known, *seq)?;
                    if let Some(parcel) = store::parcel(db, path)? {
                        store::set_parcel(
                            db,
                            path,
                            Some(&store::Parcel { overtaken: true, ..parcel }),
                        )?;
                    }
                }
                store::set_event(db, event)
            })?;
            ledger.event = event;
        }
        Ok(ledger)
    }

    /// Carries a file's work through one tool call.
    fn trace(
        &self,
        author: &Owner,
        file: &FileRow,
        rows: &mut BTreeMap<WorkspacePath, (Known, u64)>,
        heads: &mut Option<HeadFiles>,
    ) -> Result<(), Refusal> {
        if matches!(file.effect, None | Some(Effect::Unchanged)) {
            return Ok(());
        }
        let from = file.source.as_ref().unwrap_or(&file.path);
        let known = match rows.remove(from) {
            Some((known, _)) => known,
            None => self.journal.read(|db| store::known(db, from))?,
        };
        let owner =
            Some(author).filter(|author| ![PERSON, OUTSIDE].contains(&author.session.as_str()));
        let mut work = Work::default();
        if !self.is_nobodys(&file.path)
            && let Some((old, new)) = self.text(file.old).zip(self.text(file.new))
        {
            work = self.work_as_found(from, known, &old)?;
            work = work.carry(bytes(&old), bytes(&new), Author::Tool(owner));
            if let Some((source, text)) = file.source.as_ref().zip(bytes(&new)) {
                let head = heads.get_or_insert_with(|| self.head_files()).get(source);
                work = self.moved(work, (source, &head), text, owner);
            }
        }
        if file.source.is_some() {
            rows.insert(
                from.clone(),
                (Known { work: Work::deleted(owner), ..Known::default() }, author.seq),
            );
        }
        let state =
            file.new.map(|version| State { version, mode: file.new_mode.unwrap_or(MODE_UNKNOWN) });
        let known = Known { state, stamp: state.map(|_| Stamp::UNSURE), written: true, work };
        rows.insert(file.path.clone(), (known, author.seq));
        Ok(())
    }

    /// The work in the version that a tool call found, which an outside program may have left.
    fn work_as_found(
        &self,
        path: &WorkspacePath,
        known: Known,
        found: &Option<Blob>,
    ) -> Result<Work, Refusal> {
        let last = known.state.map(|state| state.version);
        if last == found.as_ref().map(Blob::version) {
            return Ok(known.work);
        }
        let Some(last) = self.text(last) else { return Ok(Work::default()) };
        let mut work = known.work.carry(bytes(&last), bytes(found), Author::Outside);
        if let Some(returned) = self.unshelve(path, bytes(&last), bytes(found))? {
            work.overlay(returned);
        }
        self.shelve(path, &known.work, last.as_ref(), bytes(found))?;
        Ok(work)
    }

    /// The work in `text` after `mover` has moved it away from a path, of which `HEAD` has `head`.
    pub(crate) fn moved(
        &self,
        work: Work,
        (source, head): (&WorkspacePath, &Committed),
        text: &[u8],
        mover: Option<&Owner>,
    ) -> Work {
        let is_comparable = || match head {
            Committed::Absent => self.is_in_git(),
            Committed::Bytes(head) => likeness(head, text) >= 0.5 || !self.is_filtered(source),
            Committed::Unknown => false,
        };
        match head.bytes() != Some(text) && is_comparable() {
            true => work.moved_from(head.bytes(), text, mover),
            false => work.moved(text, mover),
        }
    }

    /// Ends the work that has reached `HEAD`. `whole` says that every file has been read by now.
    pub(super) fn follow_head(&self, floor: &mut Floor, whole: bool) -> Result<(), Refusal> {
        let head = self.commands.try_git(Repository::head)?;
        let mut ledger = self.commands.ledger.lock();
        let whole = whole || ledger.whole;
        if (&ledger.head, ledger.whole) == (&head, whole) {
            return Ok(());
        }
        drop(ledger);
        ledger = self.catch_up_ledger(None)?;
        let (mut commits, mut ended) = (self.commits(), Vec::new());
        for path in self
            .journal
            .read(store::paths_with_work)?
            .into_iter()
            .filter(|path| !floor.deferred.contains_key(path))
        {
            let known = self.journal.read(|db| store::known(db, &path))?;
            let Some(text) = self.text(known.state.map(|state| state.version)) else { continue };
            let [was, is] =
                [&ledger.head, &head].map(|commit| commits.get(commit.as_deref(), &path));
            let file = (&path, known.state.map(|state| state.mode), bytes(&text));
            let work = self.uncommitted(
                &known.work,
                file,
                (head.as_deref(), &is),
                ledger.head.is_some() && was != is,
            );
            if work != known.work {
                ended.push((path, work));
            }
        }
        let saved = head.clone();
        self.journal.write(Survives::Kill, move |db| {
            ended.iter().try_for_each(|(path, work)| store::set_work(db, path, work))?;
            store::set_head(db, saved.as_deref(), whole)
        })?;
        (ledger.head, ledger.whole) = (head, whole);
        if let Some(tree) = &mut floor.tree {
            self.commands
                .try_git(|git| git.tracked_despite_rules())?
                .iter()
                .for_each(|path| tree.pin(path.as_str()));
        }
        Ok(())
    }

    /// What is left of the work in a file (its path, mode and bytes) beside a commit's version.
    /// `just_committed` says that the commit has changed the file.
    pub(super) fn uncommitted(
        &self,
        work: &Work,
        (path, mode, text): (&WorkspacePath, Option<u32>, Option<&[u8]>),
        (commit, committed): (Option<&str>, &Committed),
        just_committed: bool,
    ) -> Work {
        if work.is_empty() || *committed == Committed::Unknown {
            return work.clone();
        }
        let mut work = work.uncommitted(committed.bytes(), text);
        if let (Some(_), Some(commit)) = (&work.mode, commit)
            && self.is_executable_in(commit, path) == mode.map(is_executable)
        {
            work.mode = None;
        }
        // What a filter such as LFS has stored cannot be compared with the file.
        let is_opaque = || {
            committed.bytes().zip(text).is_some_and(|(stored, text)| likeness(stored, text) < 0.5)
        };
        if just_committed && !work.is_empty() && is_opaque() && self.is_filtered(path) {
            return self.left_out_of_commit(path, work);
        }
        work
    }
}
