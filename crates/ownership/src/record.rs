//! Adds a change to the record: after all others, or before them when `HEAD` has moved.

use crate::{
    change::{Change, Snapshot},
    compare::{Span, diff},
    file::{HEADER, Hunk, Id, Part, Role, Row, State, TrackedFile, with_rows},
    formatting,
    line::{Ids, Line},
};

impl TrackedFile {
    /// Records the step from what the work tree had to `to`.
    pub(crate) fn append(&mut self, to: Option<&Snapshot>, change: &Change, role: Role) {
        with_rows(to, |rows| {
            self.catch_up_with_head(rows);
            let shown = self.shown(&self.in_tree());
            let groups = match self.current().zip(to).filter(|_| role == Role::Formatting) {
                Some((from, to)) => formatting::groups(&from, to, HEADER),
                None => self.spans(&shown, rows).into_iter().map(|span| vec![span]).collect(),
            };
            let presence = shown.is_empty() || rows.is_empty();
            let made_by = self.open_or_committed_presence();
            let mut placed = Vec::new();
            for group in groups {
                let mut needs = Vec::from_iter(made_by);
                if rows.is_empty() {
                    needs.extend(self.open());
                }
                group.iter().for_each(|span| needs.extend(self.surrounding(&shown, span)));
                let id = self.new_hunk(change, role, presence, needs);
                placed.extend(group.into_iter().map(|span| (span, id)));
            }
            placed.sort_by_key(|(span, _)| (span.old.start, span.old.end));

            let mut new_lines = Vec::new();
            for (span, id) in placed {
                shown[span.old.clone()].iter().for_each(|at| self.lines[*at].removed.push(id));
                // Right below the line above, so that lines which were replaced further down stay
                // beside their replacements.
                let place = span.old.end.checked_sub(1).map_or(0, |above| shown[above] + 1);
                new_lines.push((place, &rows[span.new], id));
            }
            self.insert(new_lines, |line, id| line.set_added(Some(id)));
            self.respell(rows);
        });
    }

    /// Makes `rows` what `HEAD` has, by a step from there to what it had. `credit` says whose the
    /// step is where it brings these lines back.
    pub(crate) fn prepend(
        &mut self,
        rows: &[Row],
        credit: impl Fn(&Self, &[usize], &[Row]) -> (Change, Role),
    ) {
        let shown = self.shown(&self.in_head());
        let presence = shown.is_empty() || rows.is_empty();
        let deletion = self.open().find(|id| self.hunks[*id].presence && !shown.is_empty());
        let mut new_lines = Vec::new();
        for span in self.spans(&shown, rows) {
            let (change, role) = credit(self, &shown[span.old.clone()], &rows[span.new.clone()]);
            let id = self.new_hunk(&change, role, presence, Vec::new());
            for other in 0..id {
                if (presence && self.is_open(other)) || Some(other) == deletion {
                    self.hunks[other].needs.push(id);
                }
            }
            shown[span.old.clone()].iter().for_each(|at| self.lines[*at].set_added(Some(id)));
            let place = shown.get(span.old.start).copied().unwrap_or(self.lines.len());
            new_lines.push((place, &rows[span.new], id));
        }
        self.insert(new_lines, |line, id| line.removed = Ids::One(id));
        self.match_endings();
    }

    /// Where `rows` differ from these lines. The name, the mode and the text never share a span,
    /// unless the file comes or goes.
    fn spans(&self, shown: &[usize], rows: &[Row]) -> Vec<Span> {
        if shown.is_empty() || rows.is_empty() {
            let all = Span { old: 0..shown.len(), new: 0..rows.len() };
            return Vec::from_iter((shown.len() != rows.len()).then_some(all));
        }
        let header = (0..HEADER).filter(|at| self.key_at(shown[*at]) != self.key(rows[*at]));
        let text = diff(
            shown[HEADER..].iter().map(|at| self.key_at(*at)),
            rows[HEADER..].iter().map(|row| self.key(*row)),
        );
        let header = header.map(|at| Span { old: at..at + 1, new: at..at + 1 });
        header.chain(text.into_iter().map(|span| span.shifted(HEADER))).collect()
    }

    /// The hunk that last made or deleted the file.
    fn open_or_committed_presence(&self) -> Option<Id> {
        let in_tree = self.in_tree();
        let all = (0..self.hunks.len()).filter(|id| in_tree[*id] && self.hunks[*id].presence);
        all.max_by_key(|id| self.change(*id).seq)
    }

    /// The hunks that a span needs for its place: those that removed lines from its midst, or
    /// between whose new lines it goes.
    fn surrounding(&self, shown: &[usize], span: &Span) -> Vec<Id> {
        let removers = |from: usize, to: usize| -> Vec<Id> {
            let ids = self.lines[from..to].iter().flat_map(|line| line.removed.iter().copied());
            ids.filter(|id| !matches!(self.hunks[*id].state, State::Dropped(_))).collect()
        };
        if !span.old.is_empty() {
            let mut ids = removers(shown[span.old.start], shown[span.old.end - 1]);
            ids.sort_unstable();
            ids.dedup();
            return ids;
        }
        if span.old.start <= HEADER || span.old.start == shown.len() {
            return Vec::new();
        }
        let (above, below) = (shown[span.old.start - 1], shown[span.old.start]);
        match self.lines[above].added().zip(self.lines[below].added()) {
            Some((upper, lower)) if upper == lower => vec![upper],
            // A line that was replaced between the two would still give the span its place.
            Some((upper, lower))
                if self.change(upper).actor == self.change(lower).actor
                    && removers(above + 1, below).is_empty() =>
            {
                vec![upper, lower]
            }
            _ => Vec::new(),
        }
    }

    fn new_hunk(&mut self, change: &Change, role: Role, presence: bool, needs: Vec<Id>) -> Id {
        if self.changes.last() != Some(change) {
            self.changes.push(change.clone());
        }
        let (state, since) = (State::Open(change.seq), change.at);
        let change = self.changes.len() - 1;
        self.hunks.push(Hunk { change, role, state, since, dropped_by: None, presence, needs });
        self.hunks.len() - 1
    }

    /// Puts each hunk's rows above the line that now has their index, and has `mark` say what the
    /// hunk does to them. The places are in order.
    fn insert(&mut self, new_lines: Vec<(usize, &[Row], Id)>, mark: fn(&mut Line, Id)) {
        let all = || new_lines.iter().flat_map(|(_, rows, _)| *rows);
        self.bytes.reserve_exact(all().map(|row| row.1.len()).sum());
        // The lines move down in place, from the last, since a copy may be large.
        let (mut unmoved, mut gap) = (self.lines.len(), all().count());
        self.lines.reserve_exact(gap);
        self.lines.resize(unmoved + gap, Line::new(Part::Text, 0..0));
        for (place, rows, id) in new_lines.into_iter().rev().filter(|it| !it.1.is_empty()) {
            (place..unmoved).rev().for_each(|at| self.lines.swap(at, at + gap));
            (unmoved, gap) = (place, gap - rows.len());
            for (at, row) in (place + gap..).zip(rows) {
                self.lines[at] = self.new_line(*row);
                mark(&mut self.lines[at], id);
            }
        }
        if !self.lines.is_sorted_by_key(|line| line.part) {
            self.lines.sort_by_key(|line| line.part);
        }
    }

    /// A committed line that the work tree lacked through git's doing is nobody's when it arrives,
    /// whoever resolves the conflict.
    fn catch_up_with_head(&mut self, rows: &[Row]) {
        let is_gits = |id: &Id| self.is_open(*id) && self.hunks[*id].role == Role::Git;
        if !self.open().any(|id| is_gits(&id) && !self.hunks[id].presence) {
            return;
        }
        let in_tree = self.in_tree();
        let is_awaited = |line: &Line| {
            let mut removers = line.removed.iter().filter(|id| in_tree[**id]);
            (line.part == Part::Text && line.added().is_none_or(|id| in_tree[id]))
                && removers.all(|id| is_gits(id) && !self.hunks[*id].presence)
        };
        let lines: Vec<_> = (0..self.lines.len())
            .filter(|at| self.lines[*at].is_in(&in_tree) || is_awaited(&self.lines[*at]))
            .collect();
        let places = self.places(&lines, rows);
        for (at, _) in lines.into_iter().zip(places).filter(|(_, place)| place.is_some()) {
            let removed = &mut self.lines[at].removed;
            *removed = removed.iter().copied().filter(|id| !in_tree[*id]).collect();
        }
    }

    /// Where each of these lines is among `rows`, if it is there.
    pub(crate) fn places(
        &self,
        lines: &[usize],
        rows: &[Row],
    ) -> impl Iterator<Item = Option<usize>> + use<> {
        let end = Span { old: lines.len()..lines.len(), new: rows.len()..rows.len() };
        let mut row = 0;
        self.spans(lines, rows).into_iter().chain([end]).flat_map(move |span| {
            let kept = std::mem::replace(&mut row, span.new.end)..span.new.start;
            kept.map(Some).chain(span.old.map(|_| None))
        })
    }

    /// Takes over what is no work from the work tree's lines: permission bits, and the line endings
    /// that git converts.
    fn respell(&mut self, rows: &[Row]) {
        for (at, row) in self.shown(&self.in_tree()).into_iter().zip(rows) {
            if self.bytes_of(&self.lines[at]) != row.1 {
                self.lines[at].bytes = self.new_line(*row).bytes;
            }
        }
        self.match_endings();
    }

    /// Gives the lines that the work tree lacks the ending that git would check them out with.
    fn match_endings(&mut self) {
        let in_tree = self.in_tree();
        let first = self.lines.iter().find(|line| line.part == Part::Text && line.is_in(&in_tree));
        let ending: &[u8] = match first.map(|line| self.bytes_of(line)) {
            Some([.., b'\r', b'\n']) if self.facts.converts => b"\r\n",
            Some([.., b'\n']) if self.facts.converts => b"\n",
            _ => return,
        };
        for at in 0..self.lines.len() {
            if let (Part::Text, bare, true) = self.key_at(at)
                && !self.lines[at].is_in(&in_tree)
                && self.lines[at].bytes.len() != bare.len() + ending.len()
            {
                let bytes = [bare, ending].concat();
                self.lines[at].bytes = self.new_line((Part::Text, &bytes)).bytes;
            }
        }
    }
}
