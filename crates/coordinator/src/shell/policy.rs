//! Decides what may stand of one author's changes, file by file.

use std::collections::{BTreeSet, HashSet};

use onepen_journal::{
    Actor, Db,
    changes::ChangeHeader,
    checkpoint::{self, FileState},
    work,
};
use onepen_ownership::{Change, Event, Fate, Found, Lines, Loss, Snapshot, TrackedFile};
use onepen_protocol::{Refusal, Version, WorkspacePath, command::Sort};

use crate::{
    sessions::families::Families,
    shell::{
        Shell,
        attribution::{Author, Writer},
        decision::{Decision, Finding},
        guard_settings,
        guarding::{Response, Write, is_in_build_folder, is_litter, may_be_persons},
        moves::Move,
        report::{THE_USER, Topic},
        secrets::are_settings_lost,
        text::{GitUse, Naming},
        unjudged::{RecentPutBacks, Unjudged},
    },
    surroundings::InCommit,
    tracker::{
        records::{Advanced, Records},
        sighting::Sighting,
    },
};

/// The file by which Cargo, pytest, uv and others mark a folder as their cache.
const CACHE_TAG: &str = "CACHEDIR.TAG";
/// The caches that carry no such mark.
const CACHES: [&str; 2] = ["node_modules", "__pycache__"];
/// The files that a package manager changes along with its lockfile.
const MANIFESTS: [&str; 9] = [
    "Cargo.toml",
    "Gemfile",
    "Pipfile",
    "composer.json",
    "deno.json",
    "go.mod",
    "package.json",
    "pubspec.yaml",
    "pyproject.toml",
];

/// One file's change.
struct FileCase<'a> {
    /// Where the file was, which is `to` itself unless it has moved.
    from: &'a Sighting,
    to: &'a Sighting,
    found: &'a Unjudged,
    before: Option<Snapshot>,
    after: Option<Snapshot>,
    /// The file was a command's output.
    was_output: bool,
    change: Change,
}

impl FileCase<'_> {
    fn author(&self) -> &Author {
        &self.found.author
    }

    fn finding(&self, owner: Option<Actor>, topic: Topic) -> Finding {
        Finding { owner, topic, author: Some(self.author().clone()) }
    }
}

/// What a rule makes of a [`FileCase`].
struct Verdict {
    /// Its name in the log.
    rule: &'static str,
    advanced: Advanced,
    findings: Vec<Finding>,
}

type Outcome = (Option<FileState>, Vec<Finding>);

pub(super) struct Policy<'a> {
    shell: &'a Shell,
    families: &'a Families<'a>,
    /// They follow `HEAD` as it is now.
    pub records: Records<'a>,
    header: &'a ChangeHeader,
    put_backs: &'a RecentPutBacks,
    /// The generated files among the changes, such as lockfiles.
    generated: Vec<WorkspacePath>,
    manifests: Vec<WorkspacePath>,
    /// Asked of git when they are first needed.
    is_stopped: Option<bool>,
    unmerged: Option<Vec<WorkspacePath>>,
    sparse: Option<HashSet<WorkspacePath>>,
}

impl Shell {
    /// Says of a change of this author's whether it may be a part of a move.
    pub(super) fn may_be_moved<'a>(
        &'a self,
        families: &'a Families,
        author: &'a Author,
    ) -> Result<impl Fn(&Sighting) -> bool + 'a, Refusal> {
        let in_conflict = self.shared.journal.read(work::pre_conflict_paths)?;
        Ok(move |sighting: &Sighting| {
            let path = &sighting.path;
            !in_conflict.contains(path)
                && !self.is_guard_setting(author, path)
                && !self.is_only_kept(sighting)
                && self.claimant(families, author, path).is_none()
        })
    }

    /// The session whose claim the author has broken, if it has changed this path.
    fn claimant(
        &self,
        families: &Families,
        author: &Author,
        path: &WorkspacePath,
    ) -> Option<Actor> {
        let (writer, key) = (author.presumed()?, self.shared.key(path));
        let holder = self.sessions.live().claims.covering(&key)?.1.holder.id.clone();
        (families.head(&holder) != writer.command.family).then(|| holder.into())
    }

    fn is_guard_setting(&self, author: &Author, path: &WorkspacePath) -> bool {
        let is_session = |writer: &Writer| Actor::from(writer.key().session.clone()).is_session();
        self.shared.guard_files.has(path) && author.writers().iter().any(is_session)
    }

    /// Whether git ignores the file, and no tool has written it.
    fn is_only_kept(&self, sighting: &Sighting) -> bool {
        !sighting.before.written && !sighting.has_record && self.tracker.is_kept(&sighting.path)
    }
}

impl<'a> Policy<'a> {
    pub(super) fn new(
        shell: &'a Shell,
        (families, db): (&'a Families, &'a Db),
        header: &'a ChangeHeader,
        put_backs: &'a RecentPutBacks,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            shell,
            families,
            records: Records::new(shell.tracker.source(db), shell.tracker.head()?),
            header,
            put_backs,
            generated: Vec::new(),
            manifests: Vec::new(),
            is_stopped: None,
            unmerged: None,
            sparse: None,
        })
    }

    pub(super) fn decide(mut self, mut waiting: Vec<Move>) -> Result<Vec<Decision>, Refusal> {
        let unsure = waiting.iter().map(|it| &it.file).filter(|file| file.author.is_uncertain());
        for path in unsure.map(|file| file.sighting.path.clone()) {
            if MANIFESTS.contains(&path.file_name()) {
                self.manifests.push(path);
            } else if self.records.source.surroundings.is_generated(&path) {
                self.generated.push(path);
            }
        }
        let mut decisions = Vec::with_capacity(waiting.len());
        waiting.reverse();
        while let Some(change) = waiting.pop() {
            match self.decide_on(&change)? {
                Some((result, findings)) => {
                    let update = self.records.take_update()?;
                    decisions.push(Decision { change, result, update, findings });
                }
                None => {
                    let halves = change.source.into_iter().chain([change.file]);
                    waiting.extend(halves.map(|file| Move { source: None, file }));
                }
            }
        }
        self.clear_the_way(&mut decisions)?;
        Ok(decisions)
    }

    /// `None` for a move that must be judged as one file deleted and another made.
    fn decide_on(&mut self, found: &Move) -> Result<Option<Outcome>, Refusal> {
        let (from, to, found) = (found.from(), &found.file.sighting, &found.file);
        let (source, paths) = (self.records.source, (&from.path, &to.path));
        let before = source.snapshot(&from.path, from.before.state)?;
        let Some((before, after)) = before.zip(source.snapshot(&to.path, to.after)?) else {
            self.records.put(paths.0, TrackedFile::default());
            self.records.put(paths.1, TrackedFile::default());
            return Ok(Some((to.after, Vec::new())));
        };
        let change = self.change_of(found);
        let mut case = FileCase { from, to, found, before, after, was_output: false, change };
        if self.shell.claimant(self.families, case.author(), &to.path).is_none() {
            if self.shell.is_only_kept(to) {
                return Ok(Some(judge_ignored(&case)));
            } else if self.is_untracked(from, to)? {
                return Ok(Some((to.after, Vec::new())));
            }
        }
        let head = from.head.as_deref();
        let file = self.records.open(&from.path, case.before.as_ref(), head, &case.change)?;
        let is_move = from.path != to.path;
        if is_move && !self.records.can_move(&file, &to.path, head)? {
            return Ok(None);
        }
        let is_untracked = file.committed_name().is_none();
        let mut work = file.work().into_iter().peekable();
        // Nothing is on record of how the person's files came about, so their names must tell.
        let is_built = case.change.is_output && is_in_build_folder(&from.path);
        let is_output = |work: &Change| {
            let looks_so = is_litter(&from.path) || (is_built && !work.actor.is_session());
            work.is_output || (looks_so && !from.before.written)
        };
        case.was_output = is_untracked && work.peek().is_some() && work.all(is_output);
        case.change.is_output &= is_untracked && (case.was_output || case.before.is_none());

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
        let (path, seq) = (&to.path, self.header.seq);
        if result != to.after || !findings.is_empty() {
            tracing::info!(%path, seq, rule, put_back = result != to.after, "a change was judged");
        } else {
            tracing::debug!(%path, seq, rule, "a change stands");
        }
        self.records.put_advanced(paths, advanced);
        Ok(Some((result, findings)))
    }

    /// What the file's record is to say of who made the change.
    fn change_of(&self, Unjudged { author, sighting, .. }: &Unjudged) -> Change {
        let (ChangeHeader { seq, at, actor, .. }, path) = (self.header, &sighting.path);
        let (mut change, writers) = (Change::new(*seq, *at, actor.clone()), author.writers());
        let makes_output = |writer: &Writer| {
            matches!(writer.command.sort, Sort::Shell | Sort::Server)
                && writer.git.is_none()
                && writer.names(path) != Naming::File
        };
        change.is_output = !writers.is_empty() && writers.iter().all(makes_output);
        if author.is_uncertain() {
            let others = writers.iter().filter(|it| it.command.family != writers[0].command.family);
            let others: BTreeSet<_> = others.map(|writer| writer.key().session.clone()).collect();
            change.is_likely =
                author.presumed().is_some() || (others.is_empty() && self.is_installed(path));
            change.candidates = others.into_iter().map(Actor::from).collect();
            change.candidates.retain(Actor::is_session);
            change.candidates.push(Actor::Person);
        }
        change
    }

    /// Whether it is a manifest that has changed along with its lockfile, or that lockfile.
    fn is_installed(&self, path: &WorkspacePath) -> bool {
        let locks = |lockfile: &WorkspacePath, manifest: &WorkspacePath| {
            lockfile.parent().is_none_or(|folder| folder.contains(manifest))
        };
        (self.manifests.contains(path) && self.generated.iter().any(|it| locks(it, path)))
            || (self.manifests.iter().any(|it| locks(path, it)) && self.generated.contains(path))
    }

    /// Judges by guard settings, then by claims, then by work. Nothing is put back over one of git's
    /// conflicts: the record from before is what the file is judged against once git is done.
    fn judge(&mut self, file: TrackedFile, case: &FileCase) -> Result<Verdict, Refusal> {
        let (path, was) = (&case.to.path, case.from.head.as_deref());
        let pre_conflict = work::pre_conflict(self.records.source.db, path)?;
        let (is_changed, has_work) = (case.before != case.after, !file.work().is_empty());
        if self.is_held_by_git(case, pre_conflict.is_some(), has_work)? {
            let owners = self.other_sessions(&file);
            match pre_conflict {
                None if has_work && case.from.path == *path => {
                    self.records.put_pre_conflict(path, Some(&file))?;
                }
                // Whoever resolves a conflict in their own work has the last word on it.
                Some(earlier)
                    if is_changed && self.has_own_work(&earlier.file) && !self.git_is_stopped() =>
                {
                    self.records.put_pre_conflict(path, None)?;
                    return self.judge_work(Rule::ResolvedByOwner, file, case, was);
                }
                _ => {}
            }
            let found =
                Found { is_conflict: true, ..Found::unguarded(&case.change, case.after.as_ref()) };
            let advanced = self.advance(file, case, was, found)?;
            let findings =
                if is_changed { self.tell_each(case, owners, Topic::Parked) } else { Vec::new() };
            return Ok(Verdict { rule: "git has stopped", advanced, findings });
        }
        if let Some(mut earlier) = pre_conflict {
            self.records.put_pre_conflict(path, None)?;
            if !earlier.overtaken {
                self.records.follow(&mut earlier.file, path, None)?;
                let head = self.records.head.clone();
                return self.judge_work(Rule::GitIsDone, earlier.file, case, head.as_deref());
            }
        }
        if is_changed
            && self.shell.is_guard_setting(case.author(), path)
            && !self.setting_may_stand(case)?
        {
            let findings = vec![case.finding(None, Topic::GuardSetting)];
            return self.keep("guard setting", file, case, case.before.as_ref(), findings);
        }
        if is_changed && let Some(holder) = self.shell.claimant(self.families, case.author(), path)
        {
            let mut carried = file.clone();
            let has_moved = case.from.head != self.records.head;
            if has_moved {
                self.records.follow(&mut carried, path, None)?;
            }
            let rightful = if has_moved { carried.caught_up() } else { case.before.clone() };
            if !has_moved || !read_alike(bytes(&rightful), bytes(&case.after)) {
                let findings = self.tell_each(case, [holder], Topic::Claimed);
                return self.keep("claim", file, case, rightful.as_ref(), findings);
            }
        }
        self.judge_work(Rule::Work, file, case, was)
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
        let change = Change::new(self.header.seq, self.header.at, Actor::Outside);
        let found = Found::unguarded(&change, rightful);
        Ok(Verdict {
            rule,
            advanced: self.advance(file, case, case.from.head.as_deref(), found)?,
            findings,
        })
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
        rule: Rule,
        file: TrackedFile,
        case: &FileCase,
        was: Option<&str>,
    ) -> Result<Verdict, Refusal> {
        let (author, path, families) = (case.author(), &case.to.path, self.families);
        let is_generated = self.records.source.surroundings.is_generated(path);
        let is_as_committed =
            !file.work().is_empty() && read_alike(bytes(&file.committed()), bytes(&case.after));
        let write = Write {
            author,
            path,
            is_output: case.was_output,
            is_deleted: case.after.is_none(),
            is_wiped: is_as_committed || bytes(&case.after).is_none_or(<[u8]>::is_empty),
            family_of: &|actor| families.head(actor.id()),
        };
        let sides = [&case.before, &case.after].map(|file| bytes(file).unwrap_or_default());
        let made_from = self.records.source.snapshot(path, case.found.made_from)?.flatten();
        let made_from = made_from.filter(|base| is_closer(&base.bytes, sides));
        let missing = |work: &Change| {
            let missing = case.found.missing.iter().find(|(owner, _)| *owner == work.actor);
            missing.filter(|(_, culprit)| culprit.is_some() || made_from.is_some())
        };
        let disputed = self.put_backs.disputed_by(path, author);
        let is_disputed = |work: &Change| {
            disputed.is_some_and(|it| work.seq < it.seq && it.owners.contains(&work.actor))
        };
        // The person has asked for the conflict to be resolved, not for their side to be wiped.
        let is_resolved =
            |work: &Change| rule != Rule::Work && may_be_persons(work) && !is_as_committed;
        let response = |work: &Change| match write.response(work) {
            _ if is_generated => Response::Leave,
            _ if missing(work).is_some() => Response::PutBack,
            response if is_resolved(work) => response.min(Response::Note),
            Response::PutBack if is_disputed(work) => Response::Report,
            response => response,
        };
        let guards = |work: &Change| response(work) == Response::PutBack;
        let is_own = |work: &Change| families.same_family(case.change.actor.id(), work.actor.id());
        let restores =
            |work: &Change| author.presumed().is_none_or(Writer::runs_git) || is_own(work);
        let is_named = author.writers().iter().any(|writer| writer.names(path) == Naming::File);
        let found = Found {
            guards: &guards,
            restores: &restores,
            made_from: made_from.as_ref(),
            is_conflict: rule == Rule::GitIsDone && !self.has_own_work(&file),
            keeps_new_text: author.presumed().is_none()
                && !is_named
                && !file.work().into_iter().any(|work| missing(work).is_some()),
            ..Found::unguarded(&case.change, case.after.as_ref())
        };
        let guarded = file.work().into_iter().find(|work| guards(work)).cloned();
        let mut moved =
            if case.from.path != *path { self.other_sessions(&file) } else { BTreeSet::new() };
        let spare = (found.keeps_new_text && guarded.is_some()).then(|| file.clone());
        let mut advanced = self.advance(file, case, was, found)?;
        if let Some(file) = spare
            && is_broken_by_merging(case, &file, &advanced.file)
        {
            advanced = self.advance(file, case, was, Found { guards: &|_| false, ..found })?;
        }

        let is_put_back = advanced.file.current() != case.after;
        let put_back = |work: &Change| {
            let author = missing(work).map_or(Some(author.clone()), |(_, author)| author.clone());
            let is_blamed = author.as_ref().is_some_and(|author| !author.is_uncertain());
            let topic = if is_blamed { Topic::PutBack } else { Topic::Restored };
            Finding { owner: Some(work.actor.clone()), topic: topic(self.owner_of(work)), author }
        };
        let mut findings = Vec::new();
        for Loss { change: work, fate } in advanced.losses.iter().filter(|_| !is_generated) {
            let topic: fn(String) -> Topic = match (fate, response(work)) {
                (Fate::Dropped, Response::PutBack) if is_put_back => {
                    findings.push(put_back(work));
                    continue;
                }
                (Fate::Dropped, Response::Leave) => continue,
                (Fate::Dropped, Response::Note) if author.presumed().is_some() => Topic::SetAside,
                (Fate::Dropped, _) if author.is_uncertain() => Topic::Vanished,
                (Fate::Dropped, _) => Topic::Dropped,
                _ if is_own(work) || may_be_persons(work) || case.was_output => continue,
                _ if author.writers().is_empty() => continue,
                _ => Topic::Rewritten,
            };
            moved.remove(&work.actor);
            findings.push(case.finding(Some(work.actor.clone()), topic(self.owner_of(work))));
        }
        if is_put_back && !findings.iter().any(|finding| finding.topic.is_put_back()) {
            findings.extend(guarded.as_ref().map(put_back));
        }
        findings.extend(self.tell_each(case, moved, Topic::Rewritten));
        if is_put_back && was != self.records.head.as_deref() {
            let overriding = advanced.file.overriding().into_iter().filter(|work| guards(work));
            let owners: BTreeSet<_> = overriding.map(|work| work.actor.clone()).collect();
            findings.extend(self.tell_each(case, owners, Topic::Overrides));
        }
        Ok(Verdict { rule: rule.name(), advanced, findings })
    }

    fn name(&self, actor: &Actor) -> String {
        if actor.is_session() { self.families.name(actor.id()) } else { THE_USER.into() }
    }

    /// It reads well before "'s uncommitted work".
    fn owner_of(&self, work: &Change) -> String {
        match work.actor.is_session()
            && (may_be_persons(work) || (work.is_uncertain() && self.is_own(work)))
        {
            true => format!("{}'s or {THE_USER}", self.name(&work.actor)),
            false => self.name(&work.actor),
        }
    }

    fn tell_each(
        &self,
        case: &FileCase,
        owners: impl IntoIterator<Item = Actor>,
        topic: fn(String) -> Topic,
    ) -> Vec<Finding> {
        let tell = |owner: Actor| case.finding(Some(owner.clone()), topic(self.name(&owner)));
        owners.into_iter().map(tell).collect()
    }

    fn is_own(&self, change: &Change) -> bool {
        self.families.same_family(self.header.actor.id(), change.actor.id())
    }

    fn has_own_work(&self, file: &TrackedFile) -> bool {
        self.header.actor.is_session() && file.work().into_iter().any(|change| self.is_own(change))
    }

    /// The other sessions that have work in a file.
    fn other_sessions(&self, file: &TrackedFile) -> BTreeSet<Actor> {
        let others = file.work().into_iter().filter(|it| it.actor.is_session() && !self.is_own(it));
        others.map(|change| change.actor.clone()).collect()
    }

    /// Notes that a command has made a file too large or unreadable. Says whether that held
    /// another's work.
    pub(super) fn note_unreadable(&mut self, found: &Unjudged) -> Result<bool, Refusal> {
        let (sighting, change) = (&found.sighting, self.change_of(found));
        let before = self.records.source.snapshot(&sighting.path, sighting.before.state)?;
        let (Some(before), false) = (before, self.is_untracked(sighting, sighting)?) else {
            return Ok(false);
        };
        let head = sighting.head.as_deref();
        let mut file = self.records.open(&sighting.path, before.as_ref(), head, &change)?;
        file.apply(Event::Unreadable(&change));
        let held_work = !self.other_sessions(&file).is_empty();
        self.records.put(&sighting.path, file);
        Ok(held_work)
    }

    /// Whether it was this author that made the file too large or unreadable.
    pub(super) fn has_made_unreadable(&self, path: &WorkspacePath) -> Result<bool, Refusal> {
        let file = self.records.get(path)?;
        Ok(file.as_ref().and_then(TrackedFile::unreadable).is_some_and(|it| self.is_own(it)))
    }

    fn setting_may_stand(&mut self, case: &FileCase) -> Result<bool, Refusal> {
        let (mut heads, commits) =
            ([None, None], [case.from.head.clone(), self.records.head.clone()]);
        for (head, commit) in heads.iter_mut().zip(commits) {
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
                || surroundings.work_tree().is_some_and(|tree| tree.size(&tag).is_some())
                || checkpoint::last_seen(db, &tag)?.state.is_some()
            {
                return Ok(!from.has_record && !to.has_record);
            }
        }
        Ok(false)
    }

    fn git_is_stopped(&mut self) -> bool {
        *self.is_stopped.get_or_insert_with(|| self.shell.git_is_stopped())
    }

    /// Whether git waits for a person to finish with this file.
    fn is_held_by_git(
        &mut self,
        case: &FileCase,
        was_held: bool,
        has_work: bool,
    ) -> Result<bool, Refusal> {
        let Some(git) = self.records.source.surroundings.repository() else { return Ok(false) };
        let shows_conflict = |text: &[u8]| {
            text.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<<"))
        };
        // Asking git costs a read of its index, so that waits for a sign.
        let has_sign = was_held || has_work || self.git_is_stopped();
        if self.unmerged.is_none() && (has_sign || bytes(&case.after).is_some_and(shows_conflict)) {
            self.unmerged = Some(git.unmerged()?);
        }
        // Work beside a conflict stays guarded, unless git sets it aside as it stops.
        let is_beside =
            has_work && case.found.git_was_stopped && case.from.head == self.records.head;
        Ok(self.unmerged.iter().any(|paths| paths.binary_search(&case.to.path).is_ok())
            || (self.git_is_stopped() && (was_held || (case.found.may_be_gits && !is_beside))))
    }

    /// A file cannot return while the command's own files are in the place of a folder above it, or
    /// in a folder that has taken its place. Those go, and their bytes stay on record.
    fn clear_the_way(&mut self, decisions: &mut [Decision]) -> Result<(), Refusal> {
        let returning =
            decisions.iter().filter(|it| it.result.is_some()).map(|it| &it.change.file.sighting);
        let returning = returning.filter(|sighting| sighting.after.is_none());
        let returning: HashSet<_> = returning.map(|sighting| sighting.path.clone()).collect();
        let above =
            |path: &WorkspacePath| std::iter::successors(path.parent(), WorkspacePath::parent);
        let folders: HashSet<_> = returning.iter().flat_map(above).collect();
        for Decision { change, result, update, .. } in decisions {
            let path = &change.file.sighting.path;
            if folders.contains(path) || above(path).any(|folder| returning.contains(&folder)) {
                self.records.put(path, TrackedFile::default());
                (*result, *update) = (None, self.records.take_update()?);
            }
        }
        Ok(())
    }
}

/// On which occasion work is judged.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    Work,
    ResolvedByOwner,
    GitIsDone,
}

impl Rule {
    fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::ResolvedByOwner => "resolved by its owner",
            Self::GitIsDone => "git is done",
        }
    }
}

/// A file that git ignores outlasts a `git clean` that does not name it. All else stands.
fn judge_ignored(case: &FileCase) -> Outcome {
    let (path, after) = (&case.to.path, bytes(&case.after));
    let Some((writer, before)) = case.author().presumed().zip(bytes(&case.before)) else {
        return (case.to.after, Vec::new());
    };
    if after.is_none() && writer.git == Some(GitUse::Discard) && writer.names(path) != Naming::File
    {
        return (case.to.before.state, vec![case.finding(None, Topic::IgnoredKept)]);
    }
    let is_lost = are_settings_lost(path, before, after);
    (case.to.after, Vec::from_iter(is_lost.then(|| case.finding(None, Topic::IgnoredLost))))
}

/// Whether the work that was put back beside the new text gives code that neither had.
fn is_broken_by_merging(case: &FileCase, before: &TrackedFile, merged: &TrackedFile) -> bool {
    let (base, merged) = (before.committed(), merged.current());
    let [base, with_work, new, merged] = [&base, &case.before, &case.after, &merged]
        .map(|version| String::from_utf8_lossy(bytes(version).unwrap_or_default()));
    onepen_syntax::veto(case.to.path.as_str(), [&base, &with_work, &new], &merged).is_some()
}

/// Whether the new version has more lines in common with `base` than with the rightful one, and
/// none that only the rightful one has. A formatter may have respaced them.
fn is_closer(base: &[u8], [rightful, new]: [&[u8]; 2]) -> bool {
    fn lines(text: &[u8]) -> HashSet<&[u8]> {
        text.split(|byte| *byte == b'\n').collect()
    }
    let words = |lines: &HashSet<&[u8]>| -> HashSet<Vec<u8>> {
        let bare = |line: &&[u8]| line.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
        lines.iter().map(bare).collect()
    };
    let [base, rightful, new] = [base, rightful, new].map(lines);
    let distance = |other: &HashSet<_>| other.symmetric_difference(&new).count();
    distance(&base) < distance(&rightful)
        && (&words(&rightful) - &words(&base)).is_disjoint(&words(&new))
}

fn bytes(file: &Option<Snapshot>) -> Option<&[u8]> {
    file.as_ref().map(|file| &file.bytes[..])
}

/// Whether two files are equal but for their line endings.
fn read_alike(a: Option<&[u8]>, b: Option<&[u8]>) -> bool {
    a == b || a.zip(b).is_some_and(|(a, b)| Lines::new(a).same_as(&Lines::new(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_with_any_later_work_was_not_made_from_the_one_without_it() {
        let (base, rightful) = (b"a = 0\nb = 0\nc = 0\n", b"a =  1\nb =  2\nc =  3\n");
        assert!(is_closer(base, [rightful, b"a = 0\nb = 0\nc = 0\nd = 4\n"]));
        assert!(!is_closer(base, [rightful, b"a = 1\nb = 2\nc = 0\n"]));
        assert!(!is_closer(base, [rightful, b"a = 1\nb = 0\nc = 0\n"]));
    }
}
