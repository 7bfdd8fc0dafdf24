//! What an undo takes back.

use std::collections::{BTreeMap, BTreeSet};

use onepen_protocol::{Code, Refusal, WorkspacePath, change::Outcome};

use crate::{
    Coordinator,
    commands::UNCERTAIN,
    journal::{
        history,
        lineage::{self, Act},
    },
    past::{
        UNDO, is_within,
        trail::{MOVES, absorb_put_back},
    },
};

#[derive(Default)]
pub(in crate::past) struct Scope {
    /// Newest first, each with the names that its file has had since.
    pub acts: Vec<(Act, Vec<WorkspacePath>)>,
    /// The ids of the changes that are left out, since another session may have made them.
    pub uncertain: Vec<String>,
}

fn is_named(paths: &[WorkspacePath], act: &Act) -> bool {
    act.file.source.iter().chain([&act.file.path]).any(|path| is_within(paths, path))
}

impl Coordinator {
    pub(super) fn scope_of_change(
        &self,
        seq: u64,
        paths: &[WorkspacePath],
    ) -> Result<Scope, Refusal> {
        let change = self.journal.read(|db| history::record(db, seq))?;
        match change.outcome {
            Outcome::Applied => {}
            Outcome::Rejected => {
                let message = format!("Change {} was rejected, so it changed nothing.", change.id);
                return Err(Code::InvalidArgument.refuse(message, "There is nothing to undo."));
            }
            Outcome::Unknown => {
                let message = format!("It is not known whether change {} happened.", change.id);
                return Err(Code::ResourceRecovering.refuse(message, "See `onepen status`."));
            }
        }
        let (mut acts, mut undone) = (Vec::new(), None);
        for mut act in self.journal.read(|db| lineage::of_change(db, seq))? {
            let (by, next) = self.journal.read(|db| {
                Ok((
                    lineage::undone_by(db, &act)?,
                    lineage::after(db, "path", &act.file.path, seq)?,
                ))
            })?;
            if let Some(next) = next
                && self.journal.read(|db| lineage::undone_by(db, &next))?.is_none()
            {
                absorb_put_back(&mut act, &next);
            }
            match by {
                _ if !is_named(paths, &act) => {}
                Some(by) => undone = Some(by),
                None => acts.push(act),
            }
        }
        match undone.filter(|_| acts.is_empty()) {
            Some(by) => Err(Code::NotFound.refuse(
                format!("Change {} is undone already.", change.id),
                format!("`onepen undo {by}` brings it back."),
            )),
            None => self.scope(acts, Vec::new()),
        }
    }

    /// The changes of these sessions that are neither committed nor undone.
    pub(in crate::past) fn scope_of_sessions(
        &self,
        family: &[String],
        paths: &[WorkspacePath],
    ) -> Result<Scope, Refusal> {
        self.trace_until(None)?;
        let is_mine = |session: &str| family.iter().any(|id| id == session);
        let mut touched = BTreeSet::new();
        for session in family {
            touched.extend(self.journal.read(|db| lineage::paths_of(db, session))?);
        }
        let (mut heads, mut mine) = (self.head_files(), Vec::new());
        for path in &touched {
            let acts = self.uncommitted_acts(path, &mut heads, &is_mine, MOVES / 8)?;
            mine.extend(
                acts.into_iter().filter(|act| is_mine(&act.session) && is_named(paths, act)),
            );
        }
        let own: BTreeSet<_> = mine.iter().map(|act| act.seq).collect();
        let (mut acts, mut uncertain) = (Vec::new(), BTreeMap::new());
        for act in mine {
            // An undo of the session's own changes and those changes cancel out.
            let is_void = self.journal.read(|db| {
                Ok(lineage::undone_by(db, &act)?.is_some()
                    || (act.kind == UNDO
                        && lineage::targets(db, act.seq)?.iter().all(|seq| own.contains(seq))))
            })?;
            match is_void {
                true => {}
                false if act.kind == UNCERTAIN => drop(uncertain.insert(act.seq, act.id)),
                false => acts.push(act),
            }
        }
        self.scope(acts, uncertain.into_values().collect())
    }

    fn scope(&self, mut acts: Vec<Act>, uncertain: Vec<String>) -> Result<Scope, Refusal> {
        acts.sort_by_key(|act| std::cmp::Reverse(act.seq));
        let mut scope = Scope { acts: Vec::new(), uncertain };
        for act in acts {
            let (mut later, mut seq) = (Vec::new(), act.seq);
            while later.len() < MOVES
                && let path = later.last().unwrap_or(&act.file.path)
                && let Some(moved) =
                    self.journal.read(|db| lineage::after(db, "source", path, seq))?
            {
                seq = moved.seq;
                later.push(moved.file.path);
            }
            scope.acts.push((act, later));
        }
        Ok(scope)
    }
}
