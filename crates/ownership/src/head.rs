//! Follows `HEAD`: ends the hunks that a commit holds, and reopens those of one that is taken back.

use std::collections::{BTreeSet, HashMap};

use crate::{
    change::{Change, Snapshot},
    file::{Applied, Id, Key, Part, Role, Row, State, TrackedFile, with_rows},
    lines::{Lines, Token},
    recognise::{Search, Stretch, newest},
};

impl TrackedFile {
    pub(crate) fn move_head(&mut self, to: Option<&Snapshot>, at: i64) {
        if to.is_none() {
            self.facts.stored_forms.clear();
        }
        with_rows(to, |rows| {
            let applied = self.hunks_in_commit(rows);
            let number = self.commit(&applied, at);
            // Where the commit has only a part of a hunk, the rest is still its author's.
            self.prepend(rows, |file, lines, committed| {
                let mut adders = lines.iter().filter_map(|line| file.lines[*line].added());
                let partial = adders.find(|id| file.hunks[*id].state == State::Committed(number));
                match partial {
                    Some(id) if !file.has_same_tokens(lines.iter().copied(), committed) => {
                        (file.change(id).clone(), file.hunks[id].role)
                    }
                    _ => (Change::unrecorded(at), Role::Git),
                }
            });
        });
    }

    /// As [`move_head`](Self::move_head), for a stored form that cannot be compared with the file.
    pub(crate) fn move_stored_form(
        &mut self,
        form: &str,
        holds: &dyn Fn(&Change) -> bool,
        at: i64,
    ) {
        let forms = &self.facts.stored_forms;
        if forms.last().is_some_and(|(last, _)| last == form) {
            return;
        }
        let earlier = forms.iter().rfind(|(other, _)| other == form).map(|(_, number)| *number);
        let is_held = |id: Id| match self.awaits_commit() {
            true => self.facts.expected.contains(&id),
            false => holds(self.change(id)),
        };
        let mut applied = self.in_head();
        self.open().for_each(|id| applied[id] = is_held(id));
        if let Some(number) = earlier.filter(|_| applied == self.in_head()) {
            applied = (0..applied.len()).map(|id| self.is_committed_by(id, number)).collect();
        }
        let number = self.commit(&applied, at);
        self.facts.stored_forms.push((form.to_owned(), number));
    }

    /// Whether a committed file is this one, as it was under an earlier name.
    pub fn has_been(&self, committed: &Snapshot) -> bool {
        let applied = with_rows(Some(committed), |rows| self.hunks_in_commit(rows));
        self.name_in(&applied) == Some(&committed.path)
    }

    fn hunks_in_commit(&self, rows: &[Row]) -> Applied {
        let mut search = Search::new(self, self.in_head());
        let is_open = |id| self.is_open(id);
        let explains =
            |search: &mut Search, stretch: &Stretch, fits: &dyn Fn(&Search, &Stretch) -> bool| {
                let mut expected = self.in_head();
                self.facts.expected.iter().for_each(|id| expected[*id] = true);
                (self.awaits_commit() && search.tries(stretch, fits, |id| expected[id]))
                    || fits(search, stretch)
                    || search.tries(stretch, fits, is_open)
                    || search.tries_open_hunks(stretch, fits, true)
            };
        let whole = search.whole(rows, is_open);
        if explains(&mut search, &whole, &|search, stretch| search.reads_as(stretch))
            || self.takes_back(&mut search, rows)
        {
            return search.applied;
        }
        for stretch in search.stretches(rows, is_open) {
            // A hook may have laid the lines out anew.
            let loosely =
                |search: &Search, it: &Stretch| self.has_same_tokens(search.shown(it), it.rows);
            if !explains(&mut search, &stretch, &|search, stretch| search.reads_as(stretch))
                && !explains(&mut search, &stretch, &loosely)
            {
                self.apply_mostly_held(&mut search, &stretch);
            }
        }
        search.applied
    }

    /// Tries `HEAD` as it was before each of its moves, as after `git reset`.
    fn takes_back(&self, search: &mut Search, rows: &[Row]) -> bool {
        let whole = search.whole(rows, |id| self.is_committed_by(id, u64::MAX));
        newest(self.commit_numbers()).any(|number| {
            search.tries(&whole, &Search::reads_as, |id| self.is_committed_by(id, number - 1))
                || self.takes_part_back(search, &whole, number)
        })
    }

    /// One move may have been several commits, if nobody looked in between, each of one actor's work.
    fn takes_part_back(&self, search: &mut Search, whole: &Stretch, number: u64) -> bool {
        let moved =
            (0..self.hunks.len()).filter(|id| self.hunks[*id].state == State::Committed(number));
        let actors: BTreeSet<_> = moved.map(|id| &self.change(id).actor).collect();
        actors.into_iter().any(|actor| {
            search.tries(whole, &Search::reads_as, |id| {
                self.is_committed_by(id, number - u64::from(self.change(id).actor == *actor))
            })
        })
    }

    /// For a stretch in which the commit has other changes too: a hunk is committed if most of its
    /// words' lines are there. Left open, it would add them a second time.
    fn apply_mostly_held(&self, search: &mut Search, stretch: &Stretch) {
        let mut surplus: HashMap<Key, isize> = HashMap::new();
        stretch.rows.iter().for_each(|row| *surplus.entry(self.key(*row)).or_default() += 1);
        search.shown(stretch).for_each(|at| *surplus.entry(self.key_at(at)).or_default() -= 1);
        let mut lines_of: HashMap<Id, Vec<(Key, isize)>> = HashMap::new();
        for at in stretch.lines.clone() {
            let (line, key) = (&self.lines[at], self.key_at(at));
            if line.part == Part::Text && key.1.iter().any(u8::is_ascii_alphanumeric) {
                for id in line.hunks() {
                    let sign = if line.added() == Some(id) { 1 } else { -1 };
                    lines_of.entry(id).or_default().push((key, sign));
                }
            }
        }
        for (id, lines) in stretch.hunks.iter().filter_map(|id| Some((*id, lines_of.get(id)?))) {
            let sign = lines.iter().map(|(_, sign)| *sign).max().unwrap_or(1);
            let telling = || lines.iter().filter(|(_, other)| *other == sign);
            let held = telling().filter(|(key, _)| surplus.get(key).is_some_and(|n| n * sign > 0));
            if search.has_its_needs(id) && 2 * held.count() > telling().count() {
                search.applied[id] = true;
                lines.iter().for_each(|(key, sign)| *surplus.entry(*key).or_default() -= sign);
            }
        }
    }

    fn has_same_tokens(&self, lines: impl Iterator<Item = usize>, rows: &[Row]) -> bool {
        let tokens = |(part, bytes, flag): Key| -> Vec<Token> {
            let lines = Lines::new(bytes);
            let mut tokens = lines.tokens(0..lines.count());
            tokens.extend((part == Part::Mode).then_some(Token::from(flag)));
            tokens
        };
        let theirs = rows.iter().flat_map(|row| tokens(self.key(*row)));
        lines.flat_map(|at| tokens(self.key_at(at))).eq(theirs)
    }

    /// Makes these the committed hunks, and returns the number of this move of `HEAD`.
    fn commit(&mut self, applied: &[bool], at: i64) -> u64 {
        let forms = self.facts.stored_forms.iter().map(|(_, number)| *number);
        let number = self.commit_numbers().chain(forms).max().unwrap_or(0) + 1;
        for (hunk, &is_held) in self.hunks.iter_mut().zip(applied) {
            hunk.state = match hunk.state {
                State::Open(_) if is_held => State::Committed(number),
                State::Committed(_) if !is_held => State::Open(self.changes[hunk.change].seq),
                _ => continue,
            };
            hunk.since = at;
        }
        self.facts.expected.retain(|id| !applied[*id]);
        number
    }

    fn commit_numbers(&self) -> impl Iterator<Item = u64> {
        self.hunks.iter().filter_map(|hunk| match hunk.state {
            State::Committed(number) => Some(number),
            State::Open(_) | State::Dropped(_) => None,
        })
    }

    fn is_committed_by(&self, id: Id, last: u64) -> bool {
        matches!(self.hunks[id].state, State::Committed(number) if number <= last)
    }
}
