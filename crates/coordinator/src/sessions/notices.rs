//! The notices that wait for one session.

use std::collections::{BTreeMap, HashSet};

/// The files of which one session gets notices. It bounds a session that reads a whole tree.
const WATCHED_FILES: usize = 10_000;
/// The notices that may wait for one session. The oldest give way.
const NOTICES_KEPT: usize = 100;

/// What one session has yet to be told.
#[derive(Default)]
pub(crate) struct Notices {
    pub watched: HashSet<String>,
    /// The branch that it last knew of.
    pub branch: Option<String>,
    /// By id, each with its topic.
    pub waiting: BTreeMap<u64, (String, String)>,
}

impl Notices {
    pub(crate) fn on_branch(branch: Option<String>) -> Self {
        Self { branch, ..Self::default() }
    }

    pub(crate) fn watch(&mut self, key: String) {
        if self.watched.len() < WATCHED_FILES {
            self.watched.insert(key);
        }
    }

    /// Drops the notice on a topic, since the session has learnt of it some other way.
    pub(crate) fn clear(&mut self, topic: &str) {
        self.waiting.retain(|_, (other, _)| other != topic);
    }

    /// Adds a line, in the place of any that waits on the same topic. `id` is a new seq.
    pub(crate) fn post(&mut self, id: u64, topic: &str, text: String) {
        self.clear(topic);
        self.waiting.insert(id, (topic.to_owned(), text));
        if self.waiting.len() > NOTICES_KEPT {
            self.waiting.pop_first();
        }
    }
}
