//! What can happen to a file.

use crate::{
    change::{Change, Snapshot},
    file::{Role, TrackedFile},
    found::Found,
    loss::Loss,
    select::Selection,
};

/// `at` is a time, in milliseconds since the Unix epoch.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// A tool call. All of it is work, on top of whatever it replaces.
    Edited {
        change: &'a Change,
        to: Option<&'a Snapshot>,
    },
    Found(Found<'a>),
    /// The file has become too large or unreadable.
    Unreadable(&'a Change),
    /// `HEAD` has this now. `converts` says that git converts its line endings.
    Head {
        to: Option<&'a Snapshot>,
        converts: bool,
        at: i64,
    },
    /// `HEAD` has a file that went through a filter, and so cannot be compared with the work tree's.
    /// `form` tells one stored form from another. Unless onepen made the commit, it `holds` these.
    FilteredHead {
        form: &'a str,
        holds: &'a dyn Fn(&Change) -> bool,
        at: i64,
    },
    /// onepen is about to commit this selection, or with `None`, nothing any longer.
    Committing(Option<&'a Selection>),
    /// A change has another owner from now on.
    Adopted {
        was: &'a Change,
        became: &'a Change,
    },
}

impl TrackedFile {
    /// Returns what a [`Found`] version did to each actor's work. If it dropped guarded work,
    /// [`current`](Self::current) then differs from it, and is what should be put back.
    pub fn apply(&mut self, event: Event) -> Vec<Loss> {
        match event {
            Event::Edited { change, to } => {
                self.facts.unreadable = None;
                self.append(to, change, Role::Work);
            }
            Event::Found(found) => {
                self.facts.unreadable = None;
                return self.take_in(found);
            }
            Event::Unreadable(change) => self.facts.unreadable = Some(change.clone()),
            Event::Head { to, converts, at } => {
                self.facts.converts = converts;
                self.move_head(to, at);
            }
            Event::FilteredHead { form, holds, at } => self.move_stored_form(form, holds, at),
            Event::Committing(selection) => {
                self.facts.expected = selection.map(|it| it.hunks.clone()).unwrap_or_default();
            }
            Event::Adopted { was, became } => {
                let all = self.changes.iter_mut().chain(&mut self.facts.unreadable);
                all.filter(|change| *change == was).for_each(|change| *change = became.clone());
            }
        }
        Vec::new()
    }
}
