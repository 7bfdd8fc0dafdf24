//! Decides what may stand of one command's changes, file by file.

use std::collections::{BTreeSet, HashSet};

use onepen_journal::{
    Actor,
    checkpoint::{self, FileState},
    work,
};
use onepen_ownership::{Change, Event, Fate, Found, Lines, Loss, Snapshot, TrackedFile};
use onepen_protocol::{Refusal, Version, WallMs, WorkspacePath};

use crate::{
    sessions::families::Families,
    shell::{Shell, guard_settings, moves::pair_moves, report::Topic},
    surroundings::InCommit,
    tracker::{
        records::{Advanced, Records, Update},
        sighting::Sighting,
    },
};

/// The file by which Cargo, pytest, uv and others mark a folder as their cache.
const CACHE_TAG: &str = "CACHEDIR.TAG";
/// The caches that carry no such mark.
const CACHES: [&str; 2] = ["node_modules", "__pycache__"];

/// Something to tell, and the id of the session whose work or claim it concerns.
pub(super) type Finding = (Option<String>, Topic);

pub(super) struct Decision {
    pub sighting: Sighting,
    /// The deleted file from which this one was moved.
    pub source: Option<Sighting>,
    /// What the path should hold. If that is not what it holds, it is put back.
    pub result: Option<FileState>,
    /// The records of `result`.
    pub update: Update,
    pub findings: Vec<Finding>,
}

/// One file's change.
struct FileCase<'a> {
    /// Where the file was, which is `to` itself unless it has moved.
    from: &'a Sighting,
    to: &'a Sighting,
    before: Option<Snapshot>,
    after: Option<Snapshot>,
}

/// What a rule makes of a [`FileCase`].
struct Verdict {
    /// Its name in the log.
    rule: &'static str,
    advanced: Advanced,
    findings: Vec<Finding>,
}

pub(super) struct Policy<'a> {
    pub shell: &'a Shell,
    pub families: &'a Families<'a>,
    /// They follow `HEAD` as it is now.
    pub records: Records<'a>,
    pub change: Change,
    /// When the command started.
    pub began: WallMs,
    /// It may have had git bring back anybody's work, as from a stash.
    pub runs_git: bool,
    /// Another session's command may just as well have made the changes. One that ends within its
    /// head start leaves too little time for that.
    pub is_doubtful: bool,
    /// The sessions with a command in the foreground.
    pub running: HashSet<String>,
    /// Asked of git when they are first needed.
    pub unmerged: Option<Vec<WorkspacePath>>,
    pub sparse: Option<HashSet<WorkspacePath>>,
}

impl Policy<'_> {
    pub(super) fn decide(mut self, sightings: Vec<Sighting>) -> Result<Vec<Decision>, Refusal> {
        let in_conflict = work::pre_conflict_paths(self.records.source.db)?;
        let is_free = |Sighting { path, .. }: &Sighting| {
            !in_conflict.contains(path)
                && !self.is_guard_setting(path)
                && self.claimant(path).is_none()
        };
        let mut waiting = pair_moves(&self.shell.shared, sightings, is_free);
        let mut decisions = Vec::with_capacity(waiting.len());
        waiting.reverse();
        while let Some((source, sighting)) = waiting.pop() {
            match self.decide_on(source.as_ref().unwrap_or(&sighting), &sighting)? {
                Some((result, findings)) => {
                    let update = self.records.take_update()?;
                    decisions.push(Decision { sighting, source, result, update, findings });
                }
                None => {
                    waiting.extend(source.into_iter().chain([sighting]).map(|half| (None, half)))
                }
            }
        }
        self.clear_the_way(&mut decisions)?;
        Ok(decisions)
    }

    /// `None` for a move that must be judged as one file deleted and another made.
    fn decide_on(
        &mut self,
        from: &Sighting,
        to: &Sighting,
    ) -> Result<Option<(Option<FileState>, Vec<Finding>)>, Refusal> {
        let (source, paths, is_move) =
            (self.records.source, (&from.path, &to.path), from.path != to.path);
        let before = source.snapshot(&from.path, from.before.state)?;
        let Some((before, after)) = before.zip(source.snapshot(&to.path, to.after)?) else {
            [paths.0, paths.1]
                .into_iter()
                .for_each(|path| self.records.put(path, TrackedFile::default()));
            return Ok(Some((to.after, Vec::new())));
        };
        if self.is_untracked(from, to)? && self.claimant(&to.path).is_none() {
            return Ok(Some((to.after, Vec::new())));
        }
        let file =
            self.records.open(&from.path, before.as_ref(), from.head.as_deref(), &self.change)?;
        if is_move && !self.records.can_move(&file, &to.path, from.head.as_deref())? {
            return Ok(None);
        }
        let case = FileCase { from, to, before, after };
        let Verdict { rule, advanced, findings } = self.judge(file, &case)?;
        let current = advanced.file.current();
        if is_move && current.as_ref().is_none_or(|current| current.path != to.path.as_str()) {
            return Ok(None);
        }
        let result = match current {
            current if current == case.after => to.after,
            current if current == case.before => from.before.state,
            current => {
                current.map(|it| FileState { version: Version::of(&it.bytes), mode: it.mode })
            }
        };
        let (path, seq) = (&to.path, self.change.seq);
        if result != to.after || !findings.is_empty() {
            tracing::info!(%path, seq, rule, put_back = result != to.after, "a change was judged");
        } else {
            tracing::debug!(%path, seq, rule, "a change stands");
        }
        self.records.put_advanced(paths, advanced);
        Ok(Some((result, findings)))
    }

    /// Judges by guard settings, then by claims, then by work. Nothing is put back over one of git's
    /// conflicts: the record from before is what the file is judged against once git is done.
    fn judge(&mut self, file: TrackedFile, case: &FileCase) -> Result<Verdict, Refusal> {
        let path = &case.to.path;
        let pre_conflict = work::pre_conflict(self.records.source.db, path)?;
        let (is_changed, has_work) = (case.before != case.after, !file.work().is_empty());
        let shows_conflict = bytes(&case.after).is_some_and(|text| {
            text.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<<"))
        });
        // Asking git costs a read of its index, so that waits for a sign.
        if self.is_held_by_git(path, pre_conflict.is_some() || has_work || shows_conflict)? {
            let owners = self.other_sessions(&file);
            match pre_conflict {
                None if has_work && case.from.path == *path => {
                    self.records.put_pre_conflict(path, Some(&file))?
                }
                // Whoever resolves a conflict in their own work has the last word on it.
                Some(earlier)
                    if is_changed && self.has_own_work(&earlier.file) && !self.git_is_stopped() =>
                {
                    self.records.put_pre_conflict(path, None)?;
                    return self.judge_work(
                        "resolved by its owner",
                        file,
                        case,
                        case.from.head.as_deref(),
                        false,
                    );
                }
                _ => {}
            }
            let change = self.change.clone();
            let found =
                Found { is_conflict: true, ..Found::unguarded(&change, case.after.as_ref()) };
            let advanced = self.advance(file, case, case.from.head.as_deref(), found)?;
            let findings =
                if is_changed { self.tell_each(owners, Topic::Parked) } else { Vec::new() };
            return Ok(Verdict { rule: "git has stopped", advanced, findings });
        }
        if let Some(mut earlier) = pre_conflict {
            self.records.put_pre_conflict(path, None)?;
            if !earlier.overtaken {
                self.records.follow(&mut earlier.file, path, None)?;
                let (head, is_nobodys) =
                    (self.records.head.clone(), !self.has_own_work(&earlier.file));
                return self.judge_work(
                    "git is done",
                    earlier.file,
                    case,
                    head.as_deref(),
                    is_nobodys,
                );
            }
        }
        if is_changed && self.is_guard_setting(path) && !self.setting_may_stand(case)? {
            return self.keep(
                "guard setting",
                file,
                case,
                case.before.as_ref(),
                vec![(None, Topic::GuardSetting)],
            );
        }
        if is_changed && let Some(holder) = self.claimant(path) {
            let mut carried = file.clone();
            let has_moved = case.from.head != self.records.head;
            if has_moved {
                self.records.follow(&mut carried, path, None)?;
            }
            let rightful = if has_moved { carried.caught_up() } else { case.before.clone() };
            if !has_moved || !read_alike(bytes(&rightful), bytes(&case.after)) {
                let findings = self.tell_each([holder], Topic::Claimed);
                return self.keep("claim", file, case, rightful.as_ref(), findings);
            }
        }
        self.judge_work("work", file, case, case.from.head.as_deref(), false)
    }

    /// Has the path hold `rightful`, whatever the command has made of it.
    fn keep(
        &mut self,
        rule: &'static str,
        file: TrackedFile,
        case: &FileCase,
        rightful: Option<&Snapshot>,
        findings: Vec<Finding>,
    ) -> Result<Verdict, Refusal> {
        let change = Change::new(self.change.seq, self.change.at, Actor::Outside);
        let advanced = self.advance(
            file,
            case,
            case.from.head.as_deref(),
            Found::unguarded(&change, rightful),
        )?;
        Ok(Verdict { rule, advanced, findings })
    }

    fn advance(
        &mut self,
        file: TrackedFile,
        case: &FileCase,
        was: Option<&str>,
        found: Found,
    ) -> Result<Advanced, Refusal> {
        self.records.advance_to_found(file, (&case.from.path, &case.to.path), was, found)
    }

    /// `was` is the commit that `file` follows.
    fn judge_work(
        &mut self,
        rule: &'static str,
        file: TrackedFile,
        case: &FileCase,
        was: Option<&str>,
        is_conflict: bool,
    ) -> Result<Verdict, Refusal> {
        let is_generated = self.shell.shared.surroundings.is_generated(&case.to.path);
        let (change, families, began, runs_git) =
            (self.change.clone(), self.families, self.began, self.runs_git);
        let is_command = change.actor != Actor::Outside;
        let is_own = |other: &Change| families.same_family(change.actor.id(), other.actor.id());
        let guards = |other: &Change| {
            is_command && !is_generated && !is_own(other) && families.guards(other, began)
        };
        let restores = |other: &Change| !is_command || runs_git || is_own(other);
        let found = Found {
            guards: &guards,
            restores: &restores,
            is_conflict,
            ..Found::unguarded(&change, case.after.as_ref())
        };
        let mut moved = if case.from.path != case.to.path {
            self.other_sessions(&file)
        } else {
            BTreeSet::new()
        };
        let advanced = self.advance(file, case, was, found)?;

        let (is_put_back, has_moved) =
            (advanced.file.current() != case.after, was != self.records.head.as_deref());
        let mut findings = Vec::new();
        for Loss { change: lost, fate } in &advanced.losses {
            let (owner, is_dropped) = (lost.actor.id(), *fate == Fate::Dropped);
            let topic: fn(String) -> Topic = match is_dropped {
                _ if is_generated => continue,
                true if is_command && is_own(lost) && self.is_doubtful => |_| Topic::DroppedOwn,
                _ if is_own(lost) => continue,
                true if !lost.actor.is_session() && is_command && !has_moved && was.is_some() => {
                    |_| Topic::DroppedUnowned
                }
                _ if !lost.actor.is_session() => continue,
                true if !guards(lost) => Topic::Dropped,
                true if is_put_back => Topic::PutBack,
                false if is_command => Topic::Rewritten,
                _ => continue,
            };
            moved.remove(owner);
            findings.extend(self.tell_each([owner.to_owned()], topic));
        }
        findings.extend(self.tell_each(moved, Topic::Rewritten));
        if is_put_back && has_moved {
            let overriding = advanced.file.overriding().into_iter().filter(|change| guards(change));
            let owners: BTreeSet<_> =
                overriding.map(|change| change.actor.id().to_owned()).collect();
            findings.extend(self.tell_each(owners, Topic::Overrides));
        }
        Ok(Verdict { rule, advanced, findings })
    }

    fn tell_each(
        &self,
        owners: impl IntoIterator<Item = String>,
        topic: fn(String) -> Topic,
    ) -> Vec<Finding> {
        owners.into_iter().map(|id| (Some(id.clone()), topic(self.families.name(&id)))).collect()
    }

    fn is_own(&self, change: &Change) -> bool {
        self.families.same_family(self.change.actor.id(), change.actor.id())
    }

    fn has_own_work(&self, file: &TrackedFile) -> bool {
        self.change.actor.is_session() && file.work().into_iter().any(|change| self.is_own(change))
    }

    /// The ids of the other sessions that have work in a file.
    pub(super) fn other_sessions(&self, file: &TrackedFile) -> BTreeSet<String> {
        let others = file.work().into_iter().filter(|it| it.actor.is_session() && !self.is_own(it));
        others.map(|change| change.actor.id().to_owned()).collect()
    }

    /// Notes that the command has made a file too large or unreadable. Says whether that held
    /// another's work.
    pub(super) fn note_unreadable(&mut self, sighting: &Sighting) -> Result<bool, Refusal> {
        let before = self.records.source.snapshot(&sighting.path, sighting.before.state)?;
        let (Some(before), false) = (before, self.is_untracked(sighting, sighting)?) else {
            return Ok(false);
        };
        let mut file = self.records.open(
            &sighting.path,
            before.as_ref(),
            sighting.head.as_deref(),
            &self.change,
        )?;
        file.apply(Event::Unreadable(&self.change));
        let held_work = !self.other_sessions(&file).is_empty();
        self.records.put(&sighting.path, file);
        Ok(held_work)
    }

    /// The session whose claim the command has broken, if it has changed this path.
    fn claimant(&self, path: &WorkspacePath) -> Option<String> {
        let key = self.shell.shared.key(path);
        let holder = self.shell.sessions.live().claims.covering(&key)?.1.holder.id.clone();
        let runs_too =
            self.running.iter().any(|session| self.families.same_family(session, &holder));
        (self.change.actor != Actor::Outside && !runs_too).then_some(holder)
    }

    fn is_guard_setting(&self, path: &WorkspacePath) -> bool {
        self.change.actor.is_session() && self.shell.shared.guard_files.has(path)
    }

    fn setting_may_stand(&mut self, case: &FileCase) -> Result<bool, Refusal> {
        let mut heads = [None, None];
        for (head, commit) in
            heads.iter_mut().zip([case.from.head.clone(), self.records.head.clone()])
        {
            if let InCommit::File { bytes, .. } =
                self.records.in_commit(commit.as_deref(), &case.to.path)?
            {
                *head = Some(bytes);
            }
        }
        let sides = [bytes(&case.before), bytes(&case.after)];
        Ok(guard_settings::may_stand(
            &self.shell.shared.guard_files,
            &case.to.path,
            sides,
            heads.each_ref().map(Option::as_deref),
        ))
    }

    /// Whether the change is nobody's work: in a cache that the project has forgotten to ignore, or
    /// a file that a sparse checkout has taken away.
    fn is_untracked(&mut self, from: &Sighting, to: &Sighting) -> Result<bool, Refusal> {
        let (surroundings, db) = (self.records.source.surroundings, self.records.source.db);
        if let Some(git) = surroundings.repository()
            && to.after.is_none()
        {
            if self.sparse.is_none() {
                self.sparse = Some(git.sparse_paths()?.into_iter().collect());
            }
            if self.sparse.iter().any(|sparse| sparse.contains(&to.path))
                && self.records.get(&to.path)?.is_none_or(|it| it.changes().is_empty())
            {
                self.records.put(&to.path, TrackedFile::default());
                return Ok(true);
            }
        }
        for folder in std::iter::successors(to.path.parent(), WorkspacePath::parent) {
            let tag = WorkspacePath::parse(&format!("{}/{CACHE_TAG}", folder.as_str()))?;
            if CACHES.contains(&folder.file_name())
                || surroundings.work_tree().is_some_and(|tree| tree.is_file(&tag))
                || checkpoint::last_seen(db, &tag)?.state.is_some()
            {
                return Ok(!from.has_record && !to.has_record);
            }
        }
        Ok(false)
    }

    fn git_is_stopped(&self) -> bool {
        self.records.source.surroundings.repository().is_some_and(|git| git.is_stopped())
    }

    /// Whether git waits for a person to finish with this path.
    fn is_held_by_git(&mut self, path: &WorkspacePath, has_sign: bool) -> Result<bool, Refusal> {
        let Some(git) = self.records.source.surroundings.repository() else { return Ok(false) };
        if has_sign && self.unmerged.is_none() {
            self.unmerged = Some(git.unmerged()?);
        }
        Ok(git.is_stopped() || self.unmerged.iter().any(|paths| paths.binary_search(path).is_ok()))
    }

    /// A file cannot return while the command's own files are in the place of a folder above it, or
    /// in a folder that has taken its place. Those go, and their bytes stay on record.
    fn clear_the_way(&mut self, decisions: &mut [Decision]) -> Result<(), Refusal> {
        let returns = |it: &&Decision| it.result.is_some() && it.sighting.after.is_none();
        let returning: HashSet<_> =
            decisions.iter().filter(returns).map(|it| it.sighting.path.clone()).collect();
        let above =
            |path: &WorkspacePath| std::iter::successors(path.parent(), WorkspacePath::parent);
        let folders: HashSet<_> = returning.iter().flat_map(above).collect();
        for Decision { sighting: Sighting { path, .. }, result, update, .. } in decisions {
            if folders.contains(path) || above(path).any(|folder| returning.contains(&folder)) {
                self.records.put(path, TrackedFile::default());
                (*result, *update) = (None, self.records.take_update()?);
            }
        }
        Ok(())
    }
}

fn bytes(file: &Option<Snapshot>) -> Option<&[u8]> {
    file.as_ref().map(|file| &file.bytes[..])
}

/// Whether two files are equal but for their line endings.
fn read_alike(a: Option<&[u8]>, b: Option<&[u8]>) -> bool {
    a == b || a.zip(b).is_some_and(|(a, b)| Lines::new(a).same_as(&Lines::new(b)))
}
