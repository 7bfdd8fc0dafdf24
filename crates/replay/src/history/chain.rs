//! A few files' successive versions, and how each session gets from one to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Each file's text, by its path.
pub type Files = BTreeMap<String, String>;

/// The sessions, in the order in which they work.
pub const SESSIONS: [&str; 4] = ["ann", "bob", "cat", "dan"];

#[derive(Serialize, Deserialize)]
pub struct Chain {
    /// Fit for a file's name.
    pub name: String,
    /// Session `n` takes version `n` to version `n + 1` in the way `n`. Version 0 is committed.
    pub ways: Vec<Way>,
    pub versions: Vec<Files>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Way {
    Write,
    Edit,
    Patch,
    Shell,
}

impl Chain {
    pub fn new(name: String, versions: Vec<Files>, dice: &mut fastrand::Rng) -> Self {
        let ways = [Way::Write, Way::Edit, Way::Patch, Way::Shell];
        let ways = versions[1..].iter().map(|_| ways[dice.usize(..ways.len())]).collect();
        Self { name, ways, versions }
    }

    pub fn last(&self) -> &Files {
        &self.versions[self.ways.len()]
    }

    /// Every path that any version has.
    pub fn paths(&self) -> BTreeSet<&String> {
        self.versions.iter().flat_map(Files::keys).collect()
    }
}

/// The paths whose files differ.
pub fn changed<'a>(old: &'a Files, new: &'a Files) -> BTreeSet<&'a String> {
    old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect()
}

/// With their line breaks.
pub fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}
