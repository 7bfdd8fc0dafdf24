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
        open::Open,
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
        with_uncertain: bool,
    ) -> Result<Scope, Refusal> {
        self.trace_until(None)?;
        self.notice_commits()?;
        let is_mine = |session: &str| family.iter().any(|id| id == session);
        let mut touched = BTreeSet::new();
        for session in family {
            touched.extend(self.journal.read(|db| lineage::paths_of(db, session))?);
        }
        let (mut open, mut found) = (Open::new(self, &is_mine), BTreeMap::new());
        for path in &touched {
            for act in open.at(path, MOVES / 8)?.into_iter().filter(|act| is_mine(&act.session)) {
                found.insert((act.seq, act.file.path.clone()), act);
            }
        }
        let by_name = found.keys().cloned().collect();
        self.each_worked_file(
            |_| true,
            |file| {
                for act in open.behind(&file, &by_name)? {
                    found.entry((act.seq, act.file.path.clone())).or_insert(act);
                }
                Ok(())
            },
        )?;
        let mut mine = Vec::new();
        for act in found.into_values() {
            if is_named(paths, &act)
                || self.later_names(&act)?.iter().any(|name| is_within(paths, name))
            {
                mine.push(act);
            }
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
                false if act.kind == UNCERTAIN && !with_uncertain => {
                    drop(uncertain.insert(act.seq, act.id))
                }
                false => acts.push(act),
            }
        }
        self.scope(acts, uncertain.into_values().collect())
    }

    fn scope(&self, mut acts: Vec<Act>, uncertain: Vec<String>) -> Result<Scope, Refusal> {
        acts.sort_by_key(|act| std::cmp::Reverse(act.seq));
        let mut scope = Scope { acts: Vec::new(), uncertain };
        for act in acts {
            let later = self.later_names(&act)?;
            scope.acts.push((act, later));
        }
        Ok(scope)
    }

    fn later_names(&self, act: &Act) -> Result<Vec<WorkspacePath>, Refusal> {
        let (mut later, mut seq) = (Vec::new(), act.seq);
        while later.len() < MOVES
            && let path = later.last().unwrap_or(&act.file.path)
            && let Some(moved) = self.journal.read(|db| lineage::after(db, "source", path, seq))?
        {
            seq = moved.seq;
            later.push(moved.file.path);
        }
        Ok(later)
    }
}
