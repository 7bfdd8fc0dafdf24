//! Whose work is wanted, and where.

use std::collections::BTreeSet;

use onepen_journal::{Actor, Db, lineage, work::Holds};
use onepen_ownership::{Change, TrackedFile};
use onepen_protocol::{
    Refusal, WorkspacePath,
    history::{LeftOut, Omission},
};

use crate::{sessions::families, tracker::records::Records};

/// Whether a path is at or below one of `paths`, or those are none.
pub(super) fn is_within(paths: &[WorkspacePath], path: &WorkspacePath) -> bool {
    paths.is_empty() || paths.iter().any(|wanted| wanted.contains(path))
}

/// As [`is_within`], for the file at `path` under any name that it has had.
pub(super) fn is_file_within(
    paths: &[WorkspacePath],
    path: &WorkspacePath,
    file: &TrackedFile,
) -> bool {
    let mut names = file.names().filter_map(|name| WorkspacePath::parse(name).ok());
    is_within(paths, path) || names.any(|name| is_within(paths, &name))
}

pub(super) struct Choice {
    /// `None` stands for all sessions.
    actors: Option<Vec<Actor>>,
    with_uncertain: bool,
    /// It takes what a lone session's command has most likely made.
    with_likely: bool,
    /// The seqs of the uncertain changes that were passed by.
    uncertain: BTreeSet<u64>,
    pub left_out: Vec<LeftOut>,
}

impl Choice {
    /// The sessions with these names or ids and their subagents, or with none, all sessions.
    pub(super) fn new(db: &Db, named: &[String], with_uncertain: bool) -> Result<Self, Refusal> {
        let mut actors: Vec<_> = families::named(db, named)?.into_iter().map(Actor::from).collect();
        // Either name stands for all that is no session's.
        if !actors.iter().all(Actor::is_session) {
            actors.extend([Actor::Person, Actor::Outside]);
        }
        Ok(Self {
            actors: (!named.is_empty()).then_some(actors),
            with_uncertain: with_uncertain || named.is_empty(),
            with_likely: false,
            uncertain: BTreeSet::new(),
            left_out: Vec::new(),
        })
    }

    /// For a commit, which lists what it takes, and destroys nothing.
    pub(super) fn with_likely(self) -> Self {
        Self { with_likely: true, ..self }
    }

    pub(super) fn actors(&self) -> Option<&[Actor]> {
        self.actors.as_deref()
    }

    /// The paths at which there may be something to take.
    pub(super) fn paths(&self, records: &Records) -> Result<BTreeSet<WorkspacePath>, Refusal> {
        let mut paths = match &self.actors {
            Some(actors) => records.paths_of(actors)?,
            None => records.paths(Holds::SessionsWork)?,
        };
        self.left_out.iter().for_each(|unfinished| _ = paths.remove(&unfinished.path));
        Ok(paths)
    }

    fn names(&self, actor: &Actor) -> bool {
        self.actors.as_ref().map_or(actor.is_session(), |actors| actors.contains(actor))
    }

    pub(super) fn takes(&self, change: &Change) -> bool {
        let is_likely = self.with_likely && change.is_likely && change.candidates.len() == 1;
        self.may_have_made(change) && (self.with_uncertain || !change.is_uncertain() || is_likely)
    }

    fn may_have_made(&self, change: &Change) -> bool {
        let mut others = change.candidates.iter().filter(|actor| actor.is_session());
        self.names(&change.actor) || (!change.is_likely && others.any(|actor| self.names(actor)))
    }

    /// Notes the chosen sessions' work in a file that is not taken. Says whether any is uncertain.
    pub(super) fn note_left_out(&mut self, path: &WorkspacePath, file: &TrackedFile) -> bool {
        let uncertain =
            file.work().into_iter().filter(|it| it.is_uncertain() && self.may_have_made(it));
        let uncertain: Vec<_> = uncertain.collect();
        let left = Vec::from_iter(uncertain.iter().filter(|it| !self.takes(it)).map(|it| it.seq));
        if !left.is_empty() {
            self.uncertain.extend(left);
            self.left_out.push(LeftOut { why: Omission::Uncertain, path: path.clone() });
        }
        if file.unreadable().is_some_and(|change| self.names(&change.actor)) {
            self.left_out.push(LeftOut { why: Omission::TooLarge, path: path.clone() });
        }
        !uncertain.is_empty()
    }

    /// The ids of the uncertain changes that were left out.
    pub(super) fn uncertain_ids(&self, db: &Db) -> Result<Vec<String>, Refusal> {
        let ids = self.uncertain.iter().filter_map(|seq| lineage::id_of(db, *seq).transpose());
        Ok(ids.collect::<Result<_, _>>()?)
    }
}
