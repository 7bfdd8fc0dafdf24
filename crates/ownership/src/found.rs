//! Takes in a version that was found on disk, or that an undo made.
//!
//! What it only takes back, or brings back, changes the state of the hunks that are on record. The
//! rest is a new change on top of them. Guarded work that it drops stays applied, so the record
//! then holds the version that should be put back.

use std::collections::HashSet;

use crate::{
    change::{Actor, Change, LINK_MODE, Snapshot},
    file::{Applied, Hunk, Id, Part, Role, Row, State, TrackedFile, reversed, spread, with_rows},
    formatting::is_formatting,
    lines::{Bag, Lines, likeness},
    loss::{self, Fate, Loss},
    recognise::{Search, Stretch, newest},
};

/// A version that no tool call made.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub change: &'a Change,
    pub to: Option<&'a Snapshot>,
    /// Whose work it may not drop.
    pub guards: &'a dyn Fn(&Change) -> bool,
    /// Whose dropped work it may bring back, as `git stash pop` does. Otherwise the same lines at
    /// the same place are its own.
    pub restores: &'a dyn Fn(&Change) -> bool,
    /// The seqs of the changes that it undoes.
    pub undoes: &'a [u64],
    /// The seqs of the changes that the same move of `HEAD` has reopened. If their lines go with
    /// their commit, nobody has lost work.
    pub reopened: &'a [u64],
    /// Git wrote it, and waits for a conflict to be resolved. What is new in it is nobody's work.
    pub is_conflict: bool,
    /// A person may have written it, so no guarded work is put back in the place of new text.
    pub keeps_new_text: bool,
    /// The version that its writer started from, where that lacked work that had yet to be put back.
    pub made_from: Option<&'a Snapshot>,
}

impl<'a> Found<'a> {
    /// A version that may drop anything, and bring anything back.
    pub fn unguarded(change: &'a Change, to: Option<&'a Snapshot>) -> Self {
        let (guards, restores) = (&|_: &Change| false, &|_: &Change| true);
        Self {
            change,
            to,
            guards,
            restores,
            undoes: &[],
            reopened: &[],
            is_conflict: false,
            keeps_new_text: false,
            made_from: None,
        }
    }
}

/// What a version has done, and what is left to record of it.
#[derive(Default)]
struct Step {
    losses: Vec<Loss>,
    /// What its new lines are. `None` if the file stays as it was.
    role: Option<Role>,
    /// The version with the guarded work put back, if any was dropped.
    restored: Option<Snapshot>,
    /// The hunks that it has taken back, and may not.
    kept: Vec<(Id, Hunk)>,
}

impl TrackedFile {
    /// What a version that was made from the present one would do to each actor's work. The record
    /// ends up as it was, and its lines are not copied.
    pub fn losses_from(&mut self, found: Found) -> Vec<Loss> {
        let before = (self.hunks.clone(), self.changes.clone());
        let losses = self.judge_step(found).losses;
        (self.hunks, self.changes) = before;
        losses
    }

    pub(crate) fn take_in(&mut self, found: Found) -> Vec<Loss> {
        if let Some(applied) = self.before_half_a_save(&found) {
            // The hunks that emptied it span the file, and would hide all others that may return.
            let mut goes: Vec<_> =
                (0..applied.len()).map(|id| self.is_open(id) && !applied[id]).collect();
            self.lines.iter().filter_map(|line| line.added()).for_each(|id| goes[id] = false);
            self.set_applied(&applied, &found);
            self.renumber(&goes);
        }
        let base = found.made_from.filter(|_| found.to.is_some());
        let applied =
            base.map(|base| with_rows(Some(base), |rows| self.hunks_in_tree(rows, &found)));
        let Some(applied) = applied.filter(|applied| self.gives(applied, base)) else {
            return self.take_in_step(found);
        };
        // Its writer never saw that work, so a new line in the same place is no edit of it.
        let mut unseen: Vec<_> = self.open().filter(|id| !applied[*id]).collect();
        let before = self.hunks.clone();
        unseen.iter().for_each(|id| self.hunks[*id].state = State::Dropped(found.change.seq));
        let restores = |change: &Change| (found.guards)(change) || (found.restores)(change);
        let mut losses = self.take_in_step(Found { restores: &restores, ..found });
        let needs = self.needs();
        unseen.retain(|id| !self.is_open(*id));
        let mut returns = self.in_tree();
        for &id in &unseen {
            // The writer may have taken back what it stood on.
            returns[id] = needs[id].iter().all(|needed| returns[*needed]);
            if returns[id] {
                self.hunks[id] = before[id].clone();
            }
        }
        let is_guarded =
            |id: &Id| self.hunks[*id].role == Role::Work && (found.guards)(self.change(*id));
        losses.extend(self.losses(unseen.into_iter().filter(is_guarded)));
        loss::worst_of_each(losses)
    }

    /// Editors and git empty or delete a file before they write it, and it may be found in between.
    /// If `found` is like the version before that, it was made from that one. Returns its hunks.
    fn before_half_a_save(&self, found: &Found) -> Option<Applied> {
        let to = found.to.filter(|_| found.change.actor == Actor::Outside)?;
        let in_tree = self.in_tree();
        if self.lines.iter().any(|line| line.part == Part::Text && line.is_in(&in_tree)) {
            return None;
        }
        let seqs = self.hunks.iter().filter_map(|hunk| match hunk.state {
            State::Open(seq) | State::Dropped(seq) => Some(seq),
            State::Committed(_) => None,
        });
        let last = seqs.max()?;
        self.changes.iter().find(|it| it.seq == last && it.actor == Actor::Outside)?;
        let reversed = self.hunks.iter().map(|hunk| match hunk.state {
            State::Open(seq) => seq != last,
            State::Dropped(seq) => seq == last,
            State::Committed(_) => true,
        });
        let (applied, needs): (Applied, _) = (reversed.collect(), self.needs());
        let has_needs = |id: Id| !applied[id] || needs[id].iter().all(|needed| applied[*needed]);
        let before = self.snapshot(&applied).filter(|_| (0..applied.len()).all(has_needs))?;
        (before.path == to.path && likeness(&before.bytes, &to.bytes) >= 0.5).then_some(applied)
    }

    /// Takes in a version that was made from the present one.
    fn take_in_step(&mut self, found: Found) -> Vec<Loss> {
        let Step { losses, role, restored, kept } = self.judge_step(found);
        let (change, rest) = (found.change, restored.as_ref().or(found.to));
        match role {
            Some(Role::Git) => {
                self.append(rest, &Change::new(change.seq, change.at, Actor::Outside), Role::Git)
            }
            Some(role) => self.append(rest, change, role),
            None => {}
        }
        kept.into_iter().for_each(|(id, hunk)| self.hunks[id] = hunk);
        losses
    }

    /// Drops and brings back the hunks that such a version does, and touches no line.
    fn judge_step(&mut self, found: Found) -> Step {
        let (to, from) = (found.to, self.current());
        let guards =
            |change: &Change| !found.reopened.contains(&change.seq) && (found.guards)(change);
        let is_guarded = |id: Id| self.hunks[id].role == Role::Work && guards(self.change(id));
        let mut applied = with_rows(to, |rows| self.hunks_in_tree(rows, &found));
        let is_explained = self.gives(&applied, to);
        if !is_explained
            && found.undoes.is_empty()
            && from
                .as_ref()
                .zip(to)
                .is_some_and(|(from, to)| is_formatting(from, to, self.facts.converts))
        {
            let losses = self.judge(to, &|_| false, false).losses;
            let losses = losses.into_iter().map(|loss| Loss { fate: Fate::Rearranged, ..loss });
            return Step {
                losses: losses.collect(),
                role: Some(Role::Formatting),
                ..Step::default()
            };
        }
        let needs = self.needs();
        if !is_explained && self.replaces_whole(from.as_ref(), to) {
            if self.open().any(is_guarded)
                && !(found.keeps_new_text && from.is_some() && to.is_some())
            {
                let losses = self.losses(self.open().filter(|id| is_guarded(*id)));
                return Step { losses, ..Step::default() };
            }
            applied = self.in_head();
        } else if !is_explained {
            self.keep_moved_lines(&mut applied, to, &needs);
        }

        drop(from);
        let dropped: Vec<_> = self.open().filter(|id| !applied[*id]).collect();
        let lost = self.without_stray_layout(&dropped);
        let mut kept = vec![false; applied.len()];
        lost.iter().for_each(|id| kept[*id] = is_guarded(*id));
        spread(&mut kept, &reversed(&needs), |id| self.is_open(id));
        // A change that took guarded lines away may have put them elsewhere.
        let above = self.open().filter(|id| kept[*id] && !is_guarded(*id));
        let above: HashSet<_> = above.map(|id| self.change(id).seq).collect();
        self.open().for_each(|id| kept[id] |= above.contains(&self.change(id).seq));
        spread(&mut kept, &needs, |id| self.is_open(id));
        let mut losses = self.losses(lost);
        let before = self.hunks.clone();
        self.set_applied(&applied, &found);

        let verdict = self.judge(to, &guards, found.keeps_new_text);
        losses.extend(verdict.losses);
        losses.retain(|loss| !found.reopened.contains(&loss.change.seq));
        Step {
            losses: loss::worst_of_each(losses),
            role: Some(if found.is_conflict { Role::Git } else { Role::Work }),
            restored: verdict.restored,
            kept: before.into_iter().enumerate().filter(|(id, _)| kept[*id]).collect(),
        }
    }

    /// The hunks that give `rows`, as far as any do.
    fn hunks_in_tree(&self, rows: &[Row], found: &Found) -> Applied {
        let mut search = Search::new(self, self.in_tree());
        let may_return = |id: Id| match self.hunks[id].state {
            State::Dropped(seq) => found.undoes.contains(&seq) || (found.restores)(self.change(id)),
            State::Open(_) | State::Committed(_) => false,
        };
        let explains = |search: &mut Search, stretch: &Stretch| {
            let drops = stretch.hunks.iter().filter_map(|id| match self.hunks[*id].state {
                State::Dropped(seq) => Some(seq),
                State::Open(_) | State::Committed(_) => None,
            });
            (!found.undoes.is_empty() && search.tries_reversal(stretch, found.undoes))
                || search.reads_as(stretch)
                || search.tries(stretch, &Search::reads_as, |_| false)
                || newest(drops).any(|seq| search.tries_reversal(stretch, &[seq]))
                || search.tries_open_hunks(stretch, &Search::reads_as, false)
        };
        if let Ok(reverted) = self.without(&|change| found.undoes.contains(&change.seq))
            && reverted != search.applied
            && self.gives(&reverted, found.to)
        {
            return reverted;
        }
        let whole = search.whole(rows, |id| self.is_open(id) || may_return(id));
        if !explains(&mut search, &whole) {
            // Dropped hunks would join the stretches of open ones, so they get a turn of their own.
            let returning = |id| self.is_open(id) || (may_return(id) && !self.hunks[id].presence);
            for free in [&(|id| self.is_open(id)) as &dyn Fn(Id) -> bool, &returning] {
                for stretch in search.stretches(rows, free) {
                    explains(&mut search, &stretch);
                }
            }
        }
        search.applied
    }

    fn gives(&self, applied: &[bool], version: Option<&Snapshot>) -> bool {
        with_rows(version, |rows| {
            let shown = self.shown(applied).into_iter().map(|at| self.key_at(at));
            shown.eq(rows.iter().map(|row| self.key(*row)))
        })
    }

    /// Whether nothing of the open work can be left in `to`.
    fn replaces_whole(&self, from: Option<&Snapshot>, to: Option<&Snapshot>) -> bool {
        let has_no_lines =
            |it: &Snapshot| it.mode == LINK_MODE || Lines::new(&it.bytes).is_binary();
        match (from, to) {
            (from, None) => from.is_some(),
            // Another file under the name of a deleted one does not bring that one back.
            (None, Some(to)) => self.committed().is_some_and(|committed| {
                committed.path == to.path && likeness(&committed.bytes, &to.bytes) >= 0.5
            }),
            (Some(from), Some(to)) => {
                from.path == to.path
                    && from.bytes != to.bytes
                    && (has_no_lines(from) || has_no_lines(to))
            }
        }
    }

    /// A hunk whose place reads as before is not dropped if its words have gone elsewhere.
    fn keep_moved_lines(&self, applied: &mut [bool], to: Option<&Snapshot>, needs: &[Vec<Id>]) {
        let words = |it: Option<&Snapshot>| {
            let lines = Lines::new(it.map_or(&[], |it| &it.bytes));
            Bag::of(lines.words(0..lines.count()))
        };
        let mut gone = vec![Vec::new(); applied.len()];
        let in_tree = self.in_tree();
        for line in self.lines.iter().filter(|line| line.part == Part::Text && line.is_in(&in_tree))
        {
            if let Some(id) = line.added().filter(|id| !applied[*id]) {
                let line = Lines::new(self.bytes_of(line));
                gone[id].extend(line.words(0..line.count()));
            }
        }
        if gone.iter().all(Vec::is_empty) {
            return;
        }
        let gained = words(to).less(&words(self.snapshot(applied).as_ref()));
        for (id, gone) in gone.into_iter().enumerate().filter(|(_, gone)| !gone.is_empty()) {
            applied[id] = 9 * gone.len() <= 10 * Bag::of(gone).shared(&gained);
        }
        spread(applied, needs, |_| true);
    }

    /// Work that changed only layout looks the same whether a formatter or a revert took it back.
    /// It was a revert if its author's other work went too, or if there is none.
    fn without_stray_layout(&self, dropped: &[Id]) -> Vec<Id> {
        let (extents, is_work) = (self.extents(), |id: &Id| self.hunks[*id].role == Role::Work);
        let Some(Snapshot { path, .. }) = self.current() else {
            return dropped.iter().copied().filter(is_work).collect();
        };
        let side = |id: Id, added: bool| {
            let lines = self.lines[extents[id].clone()].iter();
            let own = lines.filter(|line| line.hunks().any(|other| other == id));
            let own = own.filter(|line| (line.added() == Some(id)) == added);
            let bytes = own.flat_map(|line| self.bytes_of(line)).copied().collect();
            Snapshot { path: path.clone(), mode: 0, bytes }
        };
        let is_layout = |id: &Id| {
            self.lines[extents[*id].clone()].iter().all(|line| line.part == Part::Text)
                && is_formatting(&side(*id, false), &side(*id, true), self.facts.converts)
        };
        let (layout, mut lost): (Vec<_>, Vec<_>) =
            dropped.iter().copied().filter(is_work).partition(is_layout);
        let actors = |ids: &mut dyn Iterator<Item = Id>| -> HashSet<_> {
            ids.map(|id| &self.change(id).actor).collect()
        };
        let reverted = actors(&mut lost.iter().copied());
        let with_more =
            actors(&mut self.open().filter(|id| is_work(id) && dropped.binary_search(id).is_err()));
        lost.extend(layout.into_iter().filter(|id| {
            let actor = &self.change(*id).actor;
            reverted.contains(actor) || !with_more.contains(actor)
        }));
        lost
    }

    fn losses(&self, hunks: impl IntoIterator<Item = Id>) -> Vec<Loss> {
        let loss = |change: &Change| Loss { change: change.clone(), fate: Fate::Dropped };
        loss::worst_of_each(self.changes_of(hunks).into_iter().map(loss).collect())
    }

    fn set_applied(&mut self, applied: &[bool], Found { change: by, reopened, .. }: &Found) {
        self.changes.push((*by).clone());
        for (hunk, &is_applied) in self.hunks.iter_mut().zip(applied) {
            hunk.state = match hunk.state {
                State::Open(_) if !is_applied => State::Dropped(by.seq),
                State::Dropped(_) if is_applied => State::Open(by.seq),
                _ => continue,
            };
            hunk.since = by.at;
            let was_open = !is_applied && !reopened.contains(&self.changes[hunk.change].seq);
            hunk.dropped_by = was_open.then_some(self.changes.len() - 1);
        }
    }
}
