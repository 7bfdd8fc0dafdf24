//! One line of a record, with the hunks that add and remove it. A file may have millions.

use std::ops::{Deref, Range};

use crate::file::{Id, Part};

/// In the place of the hunk that added a line, where none did.
const NO_HUNK: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub part: Part,
    /// Of the record's bytes.
    pub bytes: Range<usize>,
    added: u32,
    /// Several only if all but one are dropped.
    pub removed: Ids,
}

impl Line {
    pub(crate) fn new(part: Part, bytes: Range<usize>) -> Self {
        Self { part, bytes, added: NO_HUNK, removed: Ids::None }
    }

    /// `None` if it was committed before the record begins.
    pub(crate) fn added(&self) -> Option<Id> {
        (self.added != NO_HUNK).then_some(self.added as Id)
    }

    /// No memory holds so many hunks that an id would not fit.
    pub(crate) fn set_added(&mut self, hunk: Option<Id>) {
        self.added = hunk.map_or(NO_HUNK, |id| id as u32);
    }

    pub(crate) fn is_in(&self, applied: &[bool]) -> bool {
        self.added().is_none_or(|id| applied[id]) && !self.removed.iter().any(|id| applied[*id])
    }

    pub(crate) fn hunks(&self) -> impl Iterator<Item = Id> {
        self.added().into_iter().chain(self.removed.iter().copied())
    }
}

/// A list of hunks that takes two words, and allocates only for a second hunk.
#[derive(Clone, Debug)]
pub(crate) enum Ids {
    None,
    One(Id),
    #[expect(clippy::box_collection, reason = "a bare vector would take three words")]
    Many(Box<Vec<Id>>),
}

impl Ids {
    pub(crate) fn push(&mut self, id: Id) {
        match self {
            Self::None => *self = Self::One(id),
            Self::One(first) => *self = Self::Many(Box::new(vec![*first, id])),
            Self::Many(ids) => ids.push(id),
        }
    }
}

impl Deref for Ids {
    type Target = [Id];

    fn deref(&self) -> &[Id] {
        match self {
            Self::None => &[],
            Self::One(id) => std::slice::from_ref(id),
            Self::Many(ids) => ids,
        }
    }
}

impl FromIterator<Id> for Ids {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        let mut all = Self::None;
        ids.into_iter().for_each(|id| all.push(id));
        all
    }
}
