//! Recognises work that went away and has come back, as after `git stash` and `git stash pop`.

use std::collections::BTreeSet;

use crate::{Author, Case, Fate, Work, judge};

impl Work {
    /// Whether `other` lacks some of this work, which describes `text`. `None` is an absent file.
    pub fn is_dropped_in(&self, text: Option<&[u8]>, other: Option<&[u8]>) -> bool {
        !self.losers(text, other).is_empty()
    }

    /// Of this work, which describes `text`, what `old` lacked and `new` has. It describes `new`.
    pub fn returned(&self, text: Option<&[u8]>, old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let back = &self.losers(text, old) - &self.losers(text, new);
        let mut work = self.clone();
        work.retain(|owner| back.contains(&owner.session));
        work.carry(text, new, Author::Outside)
    }

    /// The sessions whose work `other` lacks.
    fn losers(&self, text: Option<&[u8]>, other: Option<&[u8]>) -> BTreeSet<String> {
        if self.is_empty() || text == other {
            return BTreeSet::new();
        }
        let Some((before, after)) = text.zip(other) else {
            return self.owners().map(|owner| owner.session.clone()).collect();
        };
        let guarded = &|_: &_| false;
        let verdict = judge(&Case { head: None, earlier: &[], before, work: self, after, guarded });
        let dropped = verdict.findings.into_iter().filter(|found| found.fate == Fate::Dropped);
        dropped.map(|found| found.owner.session).collect()
    }
}
