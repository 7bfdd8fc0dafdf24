//! Whose work is wanted, and where.

use std::collections::BTreeSet;

use onepen_journal::{Actor, Db, lineage};
use onepen_ownership::{Change, TrackedFile};
use onepen_protocol::{
    Refusal, WorkspacePath,
    history::{LeftOut, Omission},
};

use crate::sessions::families;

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
        let actors = families::named(db, named)?.into_iter().map(Actor::from).collect();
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

    /// `person` and `outside` both stand for all that is no session's.
    fn names(&self, actor: &Actor) -> bool {
        let is_it = |named: &Actor| named == actor || !(named.is_session() || actor.is_session());
        self.actors.as_ref().map_or(actor.is_session(), |actors| actors.iter().any(is_it))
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
