//! The changes whose outcome is not known yet.

use std::collections::BTreeMap;

use onepen_disk::Step;
use onepen_journal::changes::{ChangeHeader, FileRow};
use onepen_protocol::{Code, Refusal, WorkspacePath, argument, records::Freeze};

/// A change whose intent is on record, and whose outcome is not.
#[derive(Clone)]
pub(crate) struct Open {
    pub head: ChangeHeader,
    pub files: Vec<FileRow>,
    pub steps: Vec<Step>,
}

/// What is known of an open change beside the evidence on disk. A crash leaves only `witnessed`
/// and `overruled`.
#[derive(Clone, Default)]
pub(crate) struct Knowledge {
    /// The first this many steps were published.
    pub witnessed: usize,
    /// No step past the first this many has made its atomic call, or else it has been put back.
    pub tried: Option<usize>,
    /// This step displaced an outside program's file, which is still to be put back.
    pub raced: Option<usize>,
    /// No atomic call has changed anything, so the change is rejected whatever else fails.
    pub untouched: bool,
    /// A person's choice has begun to change the files, so the evidence no longer counts.
    pub overruled: bool,
    /// Why the change was given up.
    pub refusal: Option<Refusal>,
}

impl Knowledge {
    pub(crate) fn nothing_published(refusal: Refusal) -> Self {
        Self { tried: Some(0), untouched: true, refusal: Some(refusal), ..Self::default() }
    }
}

/// The open changes that no call is working on, by seq.
pub(crate) type Freezes = BTreeMap<u64, Frozen>;

#[derive(Clone)]
pub(crate) struct Frozen {
    pub open: Open,
    /// By key.
    pub paths: BTreeMap<String, WorkspacePath>,
    /// The session's name.
    pub session: String,
    pub reason: String,
    /// A failed call stopped recovery, so trying again may end the freeze.
    pub by_fault: bool,
    pub known: Knowledge,
}

impl Frozen {
    pub(crate) fn holds(&self, key: &str) -> bool {
        self.paths.contains_key(key)
    }

    pub(crate) fn is_witnessed(&self, step: usize) -> bool {
        step < self.known.witnessed
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Freeze> {
        self.paths.values().map(|path| Freeze {
            path: path.clone(),
            change: self.open.head.id.clone(),
            session: self.session.clone(),
            reason: self.reason.clone(),
        })
    }

    pub(crate) fn way_out(&self, path: &WorkspacePath) -> String {
        let retried = if self.by_fault { "onepen keeps trying; if it lasts, ask" } else { "Ask" };
        let path = argument(path.as_str());
        format!("{retried} the user to run `onepen resolve {path}`. Other files work as usual.")
    }

    /// What the change's own caller is told.
    pub(crate) fn unknown(&self) -> Refusal {
        let (id, first) = (&self.open.head.id, &self.open.files[0].path);
        Code::OutcomeUnknown.refuse(
            format!("Change {id} may or may not have landed: {}.", self.reason),
            format!(
                "Do not repeat it: `mutation_status` with that id tells how it ends. {}",
                self.way_out(first)
            ),
        )
    }
}
