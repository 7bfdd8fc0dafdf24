//! Decides what may stand of one command's changes, file by file, and whose work is in the result.

mod guard;
mod moves;
mod stopped;
mod work;

use std::collections::{BTreeSet, HashSet};

use onepen_git::{Committed, Repository};
use onepen_protocol::{Refusal, WallMs, WorkspacePath, records::PERSON};
use onepen_work::{Author, Owner, Work};
use work::{File, Trial};

use super::{
    blame::Blame,
    floor::{Floor, HEAD_START},
    ledger::Commits,
    people::People,
    report::Topic,
    store::{self, Parcel, State},
    survey::{Change, Occasion},
};
use crate::{
    Coordinator,
    journal::{changes::Head, contents::Blob},
};

/// How many of the versions that tool calls replaced during a command are compared with its own.
const EARLIER_VERSIONS: usize = 16;

/// Something to tell, and the id of the session whose work or claim it concerns.
pub(super) type Finding = (Option<String>, Topic);

pub(super) struct Ruling {
    pub change: Change,
    /// The deleted file from which this one was moved.
    pub source: Option<Change>,
    /// What the path should hold. If that is not what it holds, it is put back.
    pub result: Option<State>,
    /// The bytes of `result`, if history may lack them.
    pub made: Option<Blob>,
    /// The work in `result`.
    pub work: Work,
    /// The work at the path of `source`.
    pub left_behind: Work,
    pub findings: Vec<Finding>,
    /// The path's new parcel, or that it has none any longer.
    pub parcel: Option<Option<Parcel>>,
}

pub(super) struct Bench<'a> {
    coordinator: &'a Coordinator,
    people: &'a People<'a>,
    /// Who made the changes: a session or a person by a command, or `None` for outside programs.
    actor: Option<Owner>,
    /// The last `seq` before the command, and when it started.
    began: (u64, WallMs),
    /// Another session's command may just as well have made the changes. One that ends within its
    /// head start leaves too little time for that.
    is_doubtful: bool,
    /// The sessions with a command in the foreground.
    running: HashSet<String>,
    commit: Option<String>,
    commits: Commits,
    git_is_stopped: bool,
    unmerged: Option<BTreeSet<WorkspacePath>>,
}

impl<'a> Bench<'a> {
    pub(super) fn new(
        coordinator: &'a Coordinator,
        people: &'a People<'a>,
        floor: &Floor,
        head: &Head,
        blame: Option<&Blame>,
        occasion: Occasion,
    ) -> Self {
        let command =
            blame.and_then(|blame| floor.foreground().find(|command| command.key == blame.command));
        let was_brief = command.is_some_and(|command| {
            occasion == Occasion::End(&command.key)
                && onepen_tree::now() - command.stamped < HEAD_START.as_millis() as WallMs
        });
        Self {
            coordinator,
            people,
            actor: blame.map(|blame| Owner {
                session: head.session.clone(),
                seq: head.seq,
                at: head.at,
                uncertain: blame.uncertain,
            }),
            began: command.map_or((head.seq, head.at), |command| (command.seq, command.started)),
            is_doubtful: blame.is_some_and(|blame| blame.uncertain) && !was_brief,
            running: floor.foreground().map(|command| command.key.session.clone()).collect(),
            commit: coordinator.commands.ask_git_or_default(Repository::head),
            commits: coordinator.commits(),
            git_is_stopped: coordinator.commands.ask_git(|git| git.is_stopped()),
            unmerged: None,
        }
    }

    pub(super) fn rule(mut self, changes: Vec<Change>) -> Result<Vec<Ruling>, Refusal> {
        let mut rulings = Vec::with_capacity(changes.len());
        for (source, change) in self.pair_moves(changes) {
            rulings.push(self.rule_on(source, change)?);
        }
        clear_the_way(&mut rulings);
        Ok(rulings)
    }

    fn author(&self) -> Author<'_> {
        self.actor.as_ref().map_or(Author::Outside, |actor| {
            Author::Command(Some(actor).filter(|actor| actor.session != PERSON))
        })
    }

    fn is_own(&self, session: &str) -> bool {
        self.actor.as_ref().is_some_and(|actor| self.people.are_kin(&actor.session, session))
    }

    /// Whether this work would be put back.
    fn is_guarded(&self, owner: &Owner) -> bool {
        self.actor.is_some()
            && !self.is_own(&owner.session)
            && self.people.guards(owner, self.began.1)
    }

    /// The session whose claim the command has broken, if it has changed this path.
    fn claimant(&self, path: &WorkspacePath) -> Option<String> {
        self.actor.as_ref()?;
        let holder = self
            .coordinator
            .room()
            .claims
            .covering(&self.coordinator.key(path))?
            .1
            .holder
            .id
            .clone();
        (!self.running.iter().any(|session| self.people.are_kin(session, &holder)))
            .then_some(holder)
    }

    fn is_guard_setting(&self, path: &WorkspacePath) -> bool {
        self.author().owner().is_some() && path.is_guard_setting()
    }

    /// Shelves what a person has dropped at a path, and lays what has come back over `work`.
    fn follow_shelf(
        &self,
        change: &Change,
        [old, new]: [&Option<File>; 2],
        work: &mut Work,
    ) -> Result<(), Refusal> {
        let (path, new) = (&change.path, work::bytes(new));
        if let Some(mut returned) = self.coordinator.unshelve(path, work::bytes(old), new)? {
            returned
                .retain(|owner| self.actor.is_none() || self.people.guards(owner, self.began.1));
            work.overlay(returned);
        }
        if self.author().owner().is_none() {
            let old = old.as_ref().map(|old| &old.blob);
            self.coordinator.shelve(path, &change.before.work, old, new)?;
        }
        Ok(())
    }

    /// `None` if the bytes are gone from history.
    fn load(&self, state: Option<State>) -> Option<Option<File>> {
        state.map_or(Some(None), |state| {
            Some(Some(File { blob: self.coordinator.contents(state.version)?, mode: state.mode }))
        })
    }

    /// The versions of which the command may have written a stale copy: those that tool calls
    /// replaced while it ran, and its very result, if an owner of the work once replaced that.
    fn earlier_versions(&self, from: &Change, after: Option<State>) -> Result<Vec<Blob>, Refusal> {
        let work = &from.before.work;
        if !work.owners().any(|owner| self.is_guarded(owner)) {
            return Ok(Vec::new());
        }
        let versions = self.coordinator.journal.read(|db| {
            let mut versions =
                store::replaced_since(db, &from.path, self.began.0, EARLIER_VERSIONS)?;
            if let Some(State { version, .. }) = after
                && let Some(session) = store::replacer(db, &from.path, version)?
                && work.owners().any(|owner| owner.session == session && self.is_guarded(owner))
            {
                versions.push(version);
            }
            Ok(versions)
        })?;
        Ok(versions.into_iter().filter_map(|version| self.coordinator.contents(version)).collect())
    }

    fn rule_on(&mut self, source: Option<Change>, change: Change) -> Result<Ruling, Refusal> {
        let (from, path) = (source.as_ref().unwrap_or(&change), &change.path);
        let (mut findings, mut parcel) = (Vec::new(), None);
        let (mut result, mut made, mut work, mut left_behind) =
            (change.after, None, Work::default(), Work::default());
        if let (Some(before), Some(after)) = (self.load(from.before.state), self.load(change.after))
        {
            let is = self.commits.get(self.commit.as_deref(), path);
            let was = match source.is_none() && from.head == self.commit {
                true => is.clone(),
                false => self.commits.get(from.head.as_deref(), &from.path),
            };
            // A file that was moved still differs from what `HEAD` has under its old name.
            let base = if source.is_some() && is == Committed::Absent { &was } else { &is };
            let earlier = self.earlier_versions(from, change.after)?;
            let trial = Trial {
                path: &from.path,
                heads: [&was, base],
                earlier: &earlier,
                before,
                work: from.before.work.clone(),
                after,
                is_doubtful: self.is_doubtful,
            };
            let mut judged;
            (judged, parcel) = self.try_beside_git(&trial, &change, from, &is);

            if let (Some(source), Some(text)) = (&source, work::bytes(&judged.file)) {
                let owners: BTreeSet<_> = trial.work.owners().map(|owner| &owner.session).collect();
                let untold = owners.into_iter().filter(|owner| {
                    !self.is_own(owner)
                        && !judged.findings.iter().any(|(told, _)| told.as_ref() == Some(owner))
                });
                findings.extend(
                    untold.map(|owner| {
                        (Some(owner.clone()), Topic::Rewritten(self.people.name(owner)))
                    }),
                );
                let still_committed =
                    self.commits.get(self.commit.as_deref(), &source.path) != Committed::Absent;
                left_behind = Work::deleted(self.author().owner().filter(|_| still_committed));
                self.follow_shelf(source, [&trial.before, &None], &mut left_behind)?;
                let (origin, mover) = ((&source.path, &was), self.author().owner());
                judged.work = self.coordinator.moved(judged.work, origin, text, mover);
            }
            let replaced = if source.is_some() { &None } else { &trial.before };
            self.follow_shelf(&change, [replaced, &judged.file], &mut judged.work)?;
            if !self.coordinator.is_nobodys(path) {
                let file =
                    (path, judged.file.as_ref().map(|file| file.mode), work::bytes(&judged.file));
                work = self.coordinator.uncommitted(
                    &judged.work,
                    file,
                    (self.commit.as_deref(), &is),
                    was != is,
                );
            }
            findings.extend(judged.findings);
            result = judged.file.as_ref().map(File::state);
            made = judged.file.map(|file| file.blob).filter(|blob| {
                [change.after, from.before.state]
                    .iter()
                    .flatten()
                    .all(|state| state.version != blob.version())
            });
        }
        Ok(Ruling { change, source, result, made, work, left_behind, findings, parcel })
    }

    /// Judges by guard settings, then by claims, then by work. `path` is where the file is now.
    fn try_change(&self, trial: &Trial, path: &WorkspacePath) -> work::Judged {
        if trial.before != trial.after {
            if self.is_guard_setting(path) && !guard::may_stand(trial) {
                return work::Judged {
                    file: trial.before.clone(),
                    work: trial.work.clone(),
                    findings: vec![(None, Topic::GuardSetting)],
                };
            }
            if let Some(holder) = self.claimant(path) {
                let mut carried = self.carried(trial);
                if trial.heads[0] == trial.heads[1]
                    || !work::read_alike(&carried.file, &trial.after)
                {
                    carried
                        .findings
                        .push((Some(holder.clone()), Topic::Claimed(self.people.name(&holder))));
                    return carried;
                }
            }
        }
        self.try_work(trial, true)
    }
}

/// A file cannot return while the command's own files are in the place of a folder above it, or in
/// a folder that has taken its place. Those go, and their bytes stay on record.
fn clear_the_way(rulings: &mut [Ruling]) {
    let returns = |ruling: &&Ruling| ruling.result.is_some() && ruling.change.after.is_none();
    let returning: HashSet<_> =
        rulings.iter().filter(returns).map(|ruling| ruling.change.path.clone()).collect();
    let above = |path: &WorkspacePath| std::iter::successors(path.parent(), WorkspacePath::parent);
    let folders: HashSet<_> = returning.iter().flat_map(above).collect();
    for ruling in rulings.iter_mut().filter(|_| !returning.is_empty()) {
        if folders.contains(&ruling.change.path)
            || above(&ruling.change.path).any(|folder| returning.contains(&folder))
        {
            (ruling.result, ruling.work) = (None, Work::default());
        }
    }
}
