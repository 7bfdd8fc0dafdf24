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
            uncertain: BTreeSet::new(),
            left_out: Vec::new(),
        })
    }

    /// `person` and `outside` both stand for all that is no session's.
    fn names(&self, actor: &Actor) -> bool {
        let is_it = |named: &Actor| named == actor || !(named.is_session() || actor.is_session());
        self.actors.as_ref().map_or(actor.is_session(), |actors| actors.iter().any(is_it))
    }

    pub(super) fn takes(&self, change: &Change) -> bool {
        self.names(&change.actor) && (self.with_uncertain || !change.is_uncertain())
    }

    /// Notes the chosen sessions' work in a file that is not taken. Says whether any is uncertain.
    pub(super) fn note_left_out(&mut self, path: &WorkspacePath, file: &TrackedFile) -> bool {
        let uncertain =
            file.work().into_iter().filter(|it| it.is_uncertain() && self.names(&it.actor));
        let uncertain: Vec<_> = uncertain.map(|change| change.seq).collect();
        if !self.with_uncertain && !uncertain.is_empty() {
            self.uncertain.extend(&uncertain);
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
