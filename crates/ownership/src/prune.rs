//! Keeps a record from growing without end. No selection of whole sessions changes by it.

use crate::file::{Id, Role, State, TrackedFile, reversed, spread};

/// A record is cut down once it has more hunks than this that gave no line to the work tree.
const SPENT_HUNKS: usize = 1_000;
/// The same, for the bytes of lines that neither `HEAD` nor the work tree has.
const SPENT_BYTES: usize = 1 << 20;

impl TrackedFile {
    /// Forgets the hunks that were committed or dropped before the time `until`.
    pub fn prune(&mut self, until: i64) {
        self.forget(until);
        if self.is_large() {
            self.fold();
        }
        // What ended last is the likeliest to come back, so it goes last.
        let ended = (0..self.hunks.len()).filter(|id| !self.is_open(*id));
        if let Some(last) = ended.map(|id| self.hunks[id].since).max()
            && self.is_large()
        {
            self.forget(last);
        }
    }

    fn is_large(&self) -> bool {
        let (in_head, in_tree) = (self.in_head(), self.in_tree());
        let mut spent: Vec<_> = vec![true; self.hunks.len()];
        let mut bytes = 0;
        for line in &self.lines {
            match line.added() {
                Some(id) if line.is_in(&in_tree) => spent[id] = false,
                _ if line.is_in(&in_tree) || line.is_in(&in_head) => {}
                _ => bytes += line.bytes.len(),
            }
        }
        bytes > SPENT_BYTES || spent.iter().filter(|spent| **spent).count() > SPENT_HUNKS
    }

    fn forget(&mut self, until: i64) {
        let (in_head, in_tree, needs) = (self.in_head(), self.in_tree(), self.needs());
        let is_due = |id: Id| {
            let hunk = &self.hunks[id];
            !self.is_open(id) && (hunk.since < until || (hunk.role == Role::Git && !in_tree[id]))
        };
        let mut goes: Vec<_> = (0..needs.len()).map(|id| is_due(id) && !in_tree[id]).collect();
        // What a dropped hunk built on must be there for it to come back.
        spread(&mut goes, &reversed(&needs), |id| !in_tree[id]);
        (0..needs.len()).for_each(|id| goes[id] |= is_due(id));
        self.lines.retain(|line| {
            let never_added = line.added().is_some_and(|id| goes[id] && !in_head[id]);
            !never_added && !line.removed.iter().any(|id| goes[*id] && in_head[*id])
        });
        self.renumber(&goes);
    }

    /// Erases the lines that their own author has removed again, and the hunks that have no other.
    fn fold(&mut self) {
        let needs = self.needs();
        let (hunks, changes, folded) = (&self.hunks, &self.changes, &mut self.facts.folded);
        let author = |id: Id| {
            let (hunk, change) = (&hunks[id], &changes[hunks[id].change]);
            matches!(hunk.state, State::Open(_)).then_some((
                &change.actor,
                &change.candidates,
                hunk.role,
            ))
        };
        self.lines.retain(|line| {
            let adder = line.added().and_then(author);
            let own = line.removed.iter().find(|id| adder.is_some() && author(**id) == adder);
            own.inspect(|id| *folded = (*folded).max(changes[hunks[**id].change].seq)).is_none()
        });
        let goes: Vec<_> = self.extents().iter().map(|extent| extent.is_empty()).collect();
        for (id, mut own) in needs.into_iter().enumerate() {
            for needed in own.clone().into_iter().filter(|needed| goes[*needed] && *needed < id) {
                own.extend(&self.hunks[needed].needs);
            }
            own.retain(|needed| !goes[*needed]);
            own.sort_unstable();
            own.dedup();
            self.hunks[id].needs = own;
        }
        self.renumber(&goes);
    }

    /// Takes these hunks out, and the changes that have no other.
    pub(crate) fn renumber(&mut self, goes: &[bool]) {
        let new_ids = numbering(goes.iter().map(|goes| !goes));
        let renumber =
            |ids: &mut Vec<Id>| *ids = ids.iter().filter_map(|id| new_ids[*id]).collect();
        for line in &mut self.lines {
            line.set_added(line.added().and_then(|id| new_ids[id]));
            line.removed = line.removed.iter().filter_map(|id| new_ids[*id]).collect();
        }
        renumber(&mut self.facts.expected);
        let mut goes = goes.iter();
        self.hunks.retain(|_| goes.next() == Some(&false));
        let mut is_used = vec![false; self.changes.len()];
        let used =
            self.hunks.iter().flat_map(|hunk| hunk.dropped_by.into_iter().chain([hunk.change]));
        used.for_each(|change| is_used[change] = true);
        let new_places = numbering(is_used.iter().copied());
        for hunk in &mut self.hunks {
            renumber(&mut hunk.needs);
            hunk.change = new_places[hunk.change].unwrap_or_default();
            hunk.dropped_by = hunk.dropped_by.and_then(|change| new_places[change]);
        }
        let mut is_used = is_used.into_iter();
        self.changes.retain(|_| is_used.next() == Some(true));
    }
}

/// For each item that stays, its index among those that do.
fn numbering(stays: impl Iterator<Item = bool>) -> Vec<Option<usize>> {
    let mut next = 0..;
    stays.map(|stays| if stays { next.next() } else { None }).collect()
}
