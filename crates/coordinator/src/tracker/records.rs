//! Loads files' records, and applies to them what the journal and git tell of. Nothing here writes:
//! the caller saves the result, or only asks a question of it.

use std::collections::{BTreeMap, BTreeSet};

use onepen_journal::{
    self as journal, Actor, ChangeKind, Db,
    changes::{self, ChangeHeader, FileRow},
    checkpoint::{self, FileState, LastSeen, MODE_UNKNOWN, TrackerCursor},
    contents::{self, Blob},
    lineage,
    work::{self, Encoded, Holds},
};
use onepen_ownership::{Change, Event, Found, LINK_MODE, Loss, Snapshot, TrackedFile};
use onepen_protocol::{Refusal, Version, WallMs, WorkspacePath, alert::Alert, change::Effect};
use onepen_tree::Stamp;
use onepen_workspace::Settings;

use crate::{
    failure::OrLog,
    surroundings::{CommitReader, InCommit, Surroundings},
    tracker::{drops::Drops, ignored::is_copy},
};

const HOUR_MS: WallMs = 60 * 60 * 1_000;
/// For this long, work that was committed or stashed can become its owner's again.
pub(crate) const WORK_KEPT_MS: WallMs = 7 * 24 * HOUR_MS;
/// The events that one transaction takes in.
const EVENTS_PER_STEP: usize = 64;
/// For a file whose mode is not on record.
const USUAL_MODE: u32 = 0o644;

/// Work that ended before this time is forgotten. Its lines are old contents too.
pub(crate) fn ended_before(settings: &Settings, now: WallMs) -> WallMs {
    now - (settings.history_days as WallMs * 24 * HOUR_MS).clamp(HOUR_MS, WORK_KEPT_MS)
}

/// Where records come from.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub db: &'a Db,
    pub surroundings: &'a dyn Surroundings,
    pub settings: &'a Settings,
    pub now: WallMs,
}

impl Source<'_> {
    /// The bytes of a file, or that it is absent. `None` if they are gone from history.
    pub(crate) fn blob(&self, version: Option<Version>) -> journal::Result<Option<Option<Blob>>> {
        version.map_or(Ok(Some(None)), |version| Ok(contents::load(self.db, version)?.map(Some)))
    }

    /// As [`blob`](Self::blob), with a path and a mode.
    pub(crate) fn snapshot(
        &self,
        path: &WorkspacePath,
        state: Option<FileState>,
    ) -> journal::Result<Option<Option<Snapshot>>> {
        let blob = self.blob(state.map(|state| state.version))?;
        Ok(blob.map(|blob| Some(snapshot(path, blob?.bytes(), Some(state?.mode)))))
    }
}

pub(crate) fn snapshot(path: &WorkspacePath, bytes: &[u8], mode: Option<u32>) -> Snapshot {
    let mode = mode.filter(|mode| *mode != MODE_UNKNOWN).unwrap_or(USUAL_MODE);
    Snapshot { path: path.as_str().to_owned(), mode, bytes: bytes.to_vec() }
}

pub(crate) fn state(version: Option<Version>, mode: Option<u32>) -> Option<FileState> {
    Some(FileState { version: version?, mode: mode.unwrap_or(MODE_UNKNOWN) })
}

/// Changed records and rows of the checkpoint, ready to be saved.
#[derive(Default)]
pub(crate) struct Update {
    at: WallMs,
    files: Vec<(WorkspacePath, Option<Encoded>)>,
    pre_conflict: Vec<(WorkspacePath, Option<Encoded>)>,
    /// What tools have left at each path, and the seq of the last.
    seen: BTreeMap<WorkspacePath, (LastSeen, u64)>,
    alerts: Vec<Alert>,
    /// What tools have made from ignored files, under names that are not ignored.
    secrets: Vec<Version>,
}

impl Update {
    pub(crate) fn seen_paths(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.seen.keys()
    }

    pub(crate) fn save(&self, db: &Db) -> journal::Result<()> {
        for (path, file) in &self.files {
            work::save(db, path, file.as_ref(), self.at)?;
        }
        for (path, file) in &self.pre_conflict {
            work::save_pre_conflict(db, path, file.as_ref())?;
        }
        self.secrets.iter().try_for_each(|version| contents::mark_secret(db, *version))?;
        self.alerts.iter().try_for_each(|alert| journal::alerts::add(db, alert))?;
        self.seen.iter().try_for_each(|(path, (seen, seq))| {
            checkpoint::set_last_seen(db, path, seen, *seq)?;
            work::overtake_pre_conflict(db, path)
        })
    }
}

/// The records on file, with those in memory laid over them.
pub(crate) struct Records<'a> {
    pub source: Source<'a>,
    /// The commit that the records follow.
    pub head: Option<String>,
    commits: Option<Box<dyn CommitReader>>,
    /// When `HEAD` was last moved by a commit, once that was asked.
    committed_at: Option<Option<WallMs>>,
    /// `HEAD`'s commit, once that was asked since the last events were read.
    newest: Option<Option<String>>,
    files: BTreeMap<WorkspacePath, TrackedFile>,
    update: Update,
}

/// A file's record after an event.
pub(crate) struct Advanced {
    pub file: TrackedFile,
    /// The record of the path that it has moved away from.
    pub left_behind: Option<TrackedFile>,
    pub losses: Vec<Loss>,
}

impl<'a> Records<'a> {
    pub(crate) fn new(source: Source<'a>, head: Option<String>) -> Self {
        let commits = source.surroundings.repository().map(|git| git.reader());
        Self {
            source,
            head,
            commits,
            committed_at: None,
            newest: None,
            files: BTreeMap::new(),
            update: Update::default(),
        }
    }

    /// The paths whose records may hold at least this much.
    pub(crate) fn paths(&self, least: Holds) -> Result<BTreeSet<WorkspacePath>, Refusal> {
        let mut paths = work::paths(self.source.db, least)?;
        paths.extend(self.files.keys().cloned());
        Ok(paths)
    }

    /// As [`paths`](Self::paths), but of an actor's very many only the newest. Also returns how
    /// many each such actor has.
    pub(crate) fn brief_paths(&self) -> Result<work::Brief, Refusal> {
        let mut brief = work::brief(self.source.db)?;
        brief.paths.extend(self.files.keys().cloned());
        Ok(brief)
    }

    /// The paths whose records may hold something of these actors'.
    pub(crate) fn paths_of(&self, actors: &[Actor]) -> Result<BTreeSet<WorkspacePath>, Refusal> {
        let mut paths = work::paths_of(self.source.db, actors)?;
        paths.extend(self.files.keys().cloned());
        Ok(paths)
    }

    pub(crate) fn get(&self, path: &WorkspacePath) -> Result<Option<TrackedFile>, Refusal> {
        match self.files.get(path) {
            Some(file) => Ok((!file.is_empty()).then(|| file.clone())),
            None => Ok(work::load(self.source.db, path)?),
        }
    }

    pub(crate) fn put(&mut self, path: &WorkspacePath, file: TrackedFile) {
        self.files.insert(path.clone(), file);
    }

    /// Keeps a record from before git's conflict, or with `None`, no longer does.
    pub(crate) fn put_pre_conflict(
        &mut self,
        path: &WorkspacePath,
        file: Option<&TrackedFile>,
    ) -> Result<(), Refusal> {
        let encoded = file.map(|file| Encoded::of(self.source.db, path, file)).transpose()?;
        self.update.pre_conflict.push((path.clone(), encoded.flatten()));
        Ok(())
    }

    /// Takes what has changed, which the caller saves before it asks for those records again.
    pub(crate) fn take_update(&mut self) -> Result<Update, Refusal> {
        let mut update = Update { at: self.source.now, ..std::mem::take(&mut self.update) };
        for (path, mut file) in std::mem::take(&mut self.files) {
            file.prune(ended_before(self.source.settings, self.source.now));
            let encoded = Encoded::of(self.source.db, &path, &file)?;
            update.files.push((path, encoded));
        }
        Ok(update)
    }

    pub(crate) fn in_commit(
        &mut self,
        commit: Option<&str>,
        path: &WorkspacePath,
    ) -> Result<InCommit, Refusal> {
        let Some((git, commit)) = self.commits.as_mut().zip(commit) else {
            return Ok(InCommit::Absent);
        };
        let (found, db) = (git.file(commit, path)?, self.source.db);
        // Where git ignores case, it is the same file, unless onepen has seen it renamed.
        if matches!(found, InCommit::Absent)
            && let Some(other) = git.other_spelling(commit, path)?
            && !self.files.contains_key(&other)
            && work::summary(db, &other)?.is_none()
            && checkpoint::last_seen(db, &other)?.state.is_none()
        {
            return git.file(commit, &other);
        }
        Ok(found)
    }

    /// A committed file. Where the work tree cannot show its mode, it has that of `like`.
    fn committed(
        &mut self,
        path: &WorkspacePath,
        (bytes, mut mode): (Vec<u8>, u32),
        like: Option<&Snapshot>,
    ) -> Result<Snapshot, Refusal> {
        if let Some((git, like)) = self.commits.as_mut().zip(like)
            && ((mode ^ like.mode) & (LINK_MODE | 0o100) == 0 || !git.keeps_mode(mode)?)
        {
            mode = like.mode;
        }
        Ok(Snapshot { path: path.as_str().to_owned(), mode, bytes })
    }

    /// The record of a file that was `found` so, when the records followed `head`. Whatever else it
    /// held by then is another program's doing, under the seq that is free below the next change's.
    pub(crate) fn open(
        &mut self,
        path: &WorkspacePath,
        found: Option<&Snapshot>,
        head: Option<&str>,
        next: &Change,
    ) -> Result<TrackedFile, Refusal> {
        let on_record = self.get(path)?;
        self.open_from(on_record, (path, found), head, next)
    }

    fn open_from(
        &mut self,
        on_record: Option<TrackedFile>,
        (path, found): (&WorkspacePath, Option<&Snapshot>),
        head: Option<&str>,
        next: &Change,
    ) -> Result<TrackedFile, Refusal> {
        let seq = if on_record.is_some() { next.seq.saturating_sub(1) } else { 0 };
        let change = Change::new(seq, next.at, Actor::Outside);
        let as_found = |mut file: TrackedFile| {
            if file.current().as_ref() != found {
                file.apply(Event::Found(Found::unguarded(&change, found)));
            }
            file
        };
        if let Some(file) = on_record {
            return Ok(as_found(file));
        }
        let Some(git) = self.source.surroundings.repository() else {
            return Ok(TrackedFile::new(found, false));
        };
        let newest = self.newest.take().map_or_else(|| git.head(), Ok)?;
        // The records may lag behind a commit or a pull that came before the change.
        if let Some(newest) =
            self.newest.insert(newest).clone().filter(|newest| Some(&**newest) != head)
            && let InCommit::File { bytes, mode, converts } = self.in_commit(Some(&newest), path)?
            && let committed = self.committed(path, (bytes, mode), found)?
            && let file = as_found(TrackedFile::new(Some(&committed), converts))
            && file.is_empty()
        {
            return Ok(file);
        }
        Ok(as_found(match self.in_commit(head, path)? {
            InCommit::Absent => TrackedFile::default(),
            InCommit::File { bytes, mode, converts } => {
                TrackedFile::new(Some(&self.committed(path, (bytes, mode), found)?), converts)
            }
            InCommit::Opaque { form, .. } => {
                let mut file = TrackedFile::new(found, false);
                file.apply(Event::FilteredHead { form: &form, holds: &|_| false, at: next.at });
                file
            }
        }))
    }

    /// The paths at which `head` differs from the commit that the records follow. `None` for all.
    pub(crate) fn changed_until(
        &self,
        head: Option<&str>,
    ) -> Result<Option<Vec<WorkspacePath>>, Refusal> {
        let git = self.source.surroundings.repository();
        let Some((git, (old, new))) = git.zip(self.head.as_deref().zip(head)) else {
            return Ok(None);
        };
        // The old commit may be gone, and each record can do without it.
        Ok(git.changed_between(old, new).or_log("two commits were not compared"))
    }

    /// The paths whose records a commit can concern that changes these files.
    pub(crate) fn concerned_by(
        &self,
        changed: Option<&[WorkspacePath]>,
    ) -> Result<BTreeSet<WorkspacePath>, Refusal> {
        let Some(changed) = changed else { return self.paths(Holds::CommittedWork) };
        let mut paths = work::concerned_by(self.source.db, changed)?;
        paths.extend(self.files.keys().cloned());
        Ok(paths)
    }

    /// Returns the sessions whose work a commit has taken, unless onepen made that commit.
    pub(crate) fn follow_head(&mut self, path: &WorkspacePath) -> Result<BTreeSet<Actor>, Refusal> {
        let Some(mut file) = self.get(path)? else { return Ok(BTreeSet::new()) };
        let is_plain = !file.awaits_commit() && self.committed_at().is_some();
        let mut taken: Vec<_> = file.work().into_iter().filter(|_| is_plain).cloned().collect();
        self.follow(&mut file, path, None)?;
        let left: BTreeSet<_> = file.work().iter().map(|change| change.seq).collect();
        taken.retain(|it| it.actor.is_session() && !it.is_output && !left.contains(&it.seq));
        self.put(path, file);
        Ok(taken.into_iter().map(|change| change.actor).collect())
    }

    /// Has a record follow `head`. `found` is the change that came along with the move, if any did.
    pub(crate) fn follow(
        &mut self,
        file: &mut TrackedFile,
        path: &WorkspacePath,
        found: Option<&Change>,
    ) -> Result<(), Refusal> {
        let (head, at, current) = (self.head.clone(), self.source.now, file.current());
        let like = current.clone().or_else(|| file.committed());
        // A file that has moved may be committed under one of its earlier names.
        let others = file.names().filter(|name| *name != path.as_str()).map(WorkspacePath::parse);
        for name in [Ok(path.clone())].into_iter().chain(others).collect::<Result<Vec<_>, _>>()? {
            let is_its_own = name == *path || file.committed_name() == Some(name.as_str());
            match self.in_commit(head.as_deref(), &name)? {
                InCommit::File { bytes, mode, converts } => {
                    let to = self.committed(&name, (bytes, mode), like.as_ref())?;
                    if is_its_own || file.has_been(&to) {
                        file.apply(Event::Head { to: Some(&to), converts, at });
                        if !is_its_own && self.get(&name)?.is_none_or(|it| it.changes().is_empty())
                        {
                            self.put(&name, left_behind(file, &name));
                        }
                        return Ok(());
                    }
                }
                InCommit::Opaque { form, .. } if is_its_own => {
                    let holds_all = match (self.commits.as_mut().zip(head.as_deref()), &current) {
                        (Some((git, head)), Some(current)) => {
                            git.holds(head, &name, &current.bytes)?
                        }
                        _ => false,
                    };
                    if holds_all {
                        file.apply(Event::Committing(None));
                    }
                    // A commit takes what was there by then. A pull brings only what came with it.
                    let until = self.committed_at();
                    let holds = |change: &Change| {
                        (holds_all || change.seq == 0)
                            || Some(change) == found
                            || until.is_some_and(|until| change.at <= until)
                    };
                    file.apply(Event::FilteredHead { form: &form, holds: &holds, at });
                    return Ok(());
                }
                InCommit::Absent | InCommit::Opaque { .. } => {}
            }
        }
        if self.commits.is_some() {
            file.apply(Event::Head { to: None, converts: false, at });
        }
        Ok(())
    }

    fn committed_at(&mut self) -> Option<WallMs> {
        *self
            .committed_at
            .get_or_insert_with(|| self.source.surroundings.repository()?.committed_at())
    }

    /// Whether a file's record can move to `to` with it: no other file's past lies there. Otherwise
    /// the move counts as one file deleted and another written.
    pub(crate) fn can_move(
        &mut self,
        file: &TrackedFile,
        to: &WorkspacePath,
        head: Option<&str>,
    ) -> Result<bool, Refusal> {
        Ok(file.committed_name() == Some(to.as_str())
            || (self.get(to)?.is_none_or(|there| there.changes().is_empty())
                && matches!(self.in_commit(head, to)?, InCommit::Absent)))
    }

    /// Applies a version that was found at `to`, and the move of `HEAD` from `was` that came with it.
    pub(crate) fn advance_to_found(
        &mut self,
        mut file: TrackedFile,
        (from, to): (&WorkspacePath, &WorkspacePath),
        was: Option<&str>,
        found: Found,
    ) -> Result<Advanced, Refusal> {
        if was == self.head.as_deref() {
            return Ok(advance(file, (from, to), Event::Found(found)));
        }
        // What was committed along the way is its author's, should the commit be taken back. What
        // git has brought in is nobody's, and guarded work is judged on top of that.
        let is_own_commit =
            self.committed_at().is_some() && !file.work().into_iter().any(found.guards);
        let is_opaque = matches!(self.in_commit(was, from)?, InCommit::Opaque { .. });
        if from != to || is_own_commit || is_opaque {
            let mut advanced = advance(file, (from, to), Event::Found(found));
            self.follow(&mut advanced.file, to, Some(found.change))?;
            advanced
                .left_behind
                .iter_mut()
                .try_for_each(|file| self.follow(file, from, Some(found.change)))?;
            return Ok(advanced);
        }
        let open: BTreeSet<_> = file.changes().iter().map(|change| change.seq).collect();
        self.follow(&mut file, to, Some(found.change))?;
        let reopened: Vec<_> =
            file.work().iter().map(|change| change.seq).filter(|seq| !open.contains(seq)).collect();
        Ok(advance(file, (from, to), Event::Found(Found { reopened: &reopened, ..found })))
    }

    pub(crate) fn put_advanced(
        &mut self,
        (from, to): (&WorkspacePath, &WorkspacePath),
        advanced: Advanced,
    ) {
        self.files.extend(advanced.left_behind.map(|file| (from.clone(), file)));
        self.put(to, advanced.file);
    }

    /// Takes in the next few events. Says whether there were any.
    pub(crate) fn take_in_events(&mut self, cursor: &mut TrackerCursor) -> Result<bool, Refusal> {
        let events = lineage::events_after(self.source.db, cursor.event, EVENTS_PER_STEP)?;
        let Some((last, _)) = events.last() else { return Ok(false) };
        self.newest = None;
        for header in
            events.iter().flat_map(|(_, header)| header).filter(|it| !it.kind.is_scanned())
        {
            let mut drops = Drops::by(header);
            for row in changes::files(self.source.db, header.seq)? {
                // An undo of changes that cancel out ends them, and leaves the file as it is.
                if row.effect.is_some_and(|it| {
                    it != Effect::Unchanged
                        || (header.kind == ChangeKind::Undo && row.old.is_some())
                }) {
                    self.take_in(header, &row, &mut drops)?;
                    let state = state(row.new, row.new_mode);
                    let seen =
                        LastSeen { state, stamp: state.map(|_| Stamp::UNSURE.0), written: true };
                    let gone = row
                        .source
                        .clone()
                        .map(|source| (source, (LastSeen::default(), header.seq)));
                    self.update
                        .seen
                        .extend(gone.into_iter().chain([(row.path, (seen, header.seq))]));
                }
            }
            self.update.alerts.extend(drops.alert(self.source.db)?);
        }
        cursor.event = *last;
        Ok(true)
    }

    /// Applies what a change on record did to one file.
    fn take_in(
        &mut self,
        header: &ChangeHeader,
        row: &FileRow,
        drops: &mut Drops,
    ) -> Result<(), Refusal> {
        if header.kind == ChangeKind::Sync && self.get(row.old_path())?.is_none() {
            return Ok(());
        }
        let old = self.source.snapshot(row.old_path(), state(row.old, row.old_mode))?;
        let new = self.source.snapshot(&row.path, state(row.new, row.new_mode))?;
        let Some((old, new)) = old.zip(new) else {
            row.paths().for_each(|path| self.put(path, TrackedFile::default()));
            return Ok(());
        };
        let (change, head) =
            (Change::new(header.seq, header.at, header.actor.clone()), self.head.clone());
        // A record may be large, so it is taken out until the change is applied.
        let on_record = match self.files.get_mut(row.old_path()) {
            Some(file) => Some(std::mem::take(file)).filter(|file| !file.is_empty()),
            None => work::load(self.source.db, row.old_path())?,
        };
        let found = (row.old_path(), old.as_ref());
        let mut file = self.open_from(on_record, found, head.as_deref(), &change)?;
        if let Some((old, new)) = old.as_ref().zip(new.as_ref())
            && self.was_secret(row)?
            && is_copy(&old.bytes, &new.bytes)
        {
            self.update.secrets.extend(row.new);
        }
        drop(old);
        drops.note(self.source.db, &mut file, &row.path, new.as_ref())?;
        self.apply_change(file, (header, change), row, new.as_ref())
    }

    /// Whether a change has moved an ignored file into sight, or changed a copy of one there.
    fn was_secret(&self, row: &FileRow) -> Result<bool, Refusal> {
        let (is_ignored, Some(old)) = (|path| self.source.surroundings.is_ignored(path), row.old)
        else {
            return Ok(false);
        };
        let was_secret = row.source.as_ref().is_some_and(is_ignored)
            || self.update.secrets.contains(&old)
            || contents::is_secret(self.source.db, old)?;
        Ok(was_secret && !is_ignored(&row.path))
    }

    /// Applies a change on record, whose result is `new`, to the record of the file that it found.
    pub(super) fn apply_change(
        &mut self,
        mut file: TrackedFile,
        (header, mut change): (&ChangeHeader, Change),
        row: &FileRow,
        new: Option<&Snapshot>,
    ) -> Result<(), Refusal> {
        let (db, head, (mut from, to)) =
            (self.source.db, self.head.clone(), (row.old_path(), &row.path));
        let undoes = if header.kind == ChangeKind::Undo {
            lineage::targets(db, header.seq)?
        } else {
            Vec::new()
        };
        // Undoing a put-back gives the command's own bytes, so they are that session's.
        if let [target] = undoes[..]
            && let Some(put_back) =
                lineage::header_of(db, target)?.filter(|it| it.kind == ChangeKind::PutBack)
        {
            change.actor = put_back.actor;
        }
        let is_found = header.kind.is_scanned()
            || matches!(header.kind, ChangeKind::Undo | ChangeKind::Resolve | ChangeKind::Sync);
        // A sync's lines wait for `HEAD` to follow, and are nobody's meanwhile.
        let is_conflict = header.kind == ChangeKind::Sync;
        let event = |to| match is_found {
            true => Event::Found(Found {
                undoes: &undoes,
                is_conflict,
                ..Found::unguarded(&change, to)
            }),
            false => Event::Edited { change: &change, to },
        };
        if from != to && !self.can_move(&file, to, head.as_deref())? {
            file.apply(event(None));
            self.put(from, file);
            (file, from) = (self.open(to, None, head.as_deref(), &change)?, to);
        }
        self.put_advanced((from, to), advance(file, (from, to), event(new)));
        Ok(())
    }
}

/// A record goes with its file.
fn advance(
    mut file: TrackedFile,
    (from, to): (&WorkspacePath, &WorkspacePath),
    event: Event,
) -> Advanced {
    let losses = file.apply(event);
    let left_behind = (from != to).then(|| left_behind(&file, from));
    Advanced { file, left_behind, losses }
}

/// The record at a name that a file has left. If `HEAD` has it there, the mover has deleted one.
fn left_behind(moved: &TrackedFile, name: &WorkspacePath) -> TrackedFile {
    let committed = moved.committed().filter(|committed| committed.path == name.as_str());
    let mut left = TrackedFile::new(committed.as_ref(), moved.converts());
    if let Some(change) = moved.named_by() {
        left.apply(Event::Edited { change, to: None });
    }
    left
}
