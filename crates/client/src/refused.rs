//! Tells the retry of a refused edit from another edit of the same model response.
//!
//! Most hosts run a response's calls one after another, and do not say where a response ends. So
//! that a reply was sent before a call is no proof that the model had read it. Aiming again at the
//! very text for which it was refused is.

use std::{
    collections::{HashSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    time::Instant,
};

use onepen_protocol::change::{Action, HunkLine};

use crate::receipts::Gate;

/// More calls than one response has. Forgetting one costs another refusal.
const CALLS_KEPT: usize = 64;

/// For each refused call, newest first: what it aimed at, and when its reply was sent.
#[derive(Default)]
pub(crate) struct RefusedCalls(VecDeque<(HashSet<u64>, Gate)>);

impl RefusedCalls {
    pub fn add(&mut self, actions: &[Action], gate: Gate) {
        self.0.push_front((targets(actions), gate));
        self.0.truncate(CALLS_KEPT);
    }

    /// Whether a call made at `made` retries a refused one, which is then forgotten.
    pub fn take_retry(&mut self, actions: &[Action], made: Instant) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let (targets, before) = (targets(actions), self.0.len());
        self.0.retain(|(refused, gate)| refused.is_disjoint(&targets) || !gate.was_open_at(made));
        self.0.len() < before
    }
}

/// A hash of each old text, with its file.
fn targets(actions: &[Action]) -> HashSet<u64> {
    let mut targets = HashSet::new();
    for action in actions {
        let mut add = |lines: &mut dyn Iterator<Item = &str>| {
            let mut hasher = DefaultHasher::new();
            action.path().as_str().hash(&mut hasher);
            lines.for_each(|line| line.hash(&mut hasher));
            targets.insert(hasher.finish());
        };
        match action {
            Action::Edit { old, .. } => add(&mut old.lines()),
            Action::Edits { edits, .. } => edits.iter().for_each(|edit| add(&mut edit.old.lines())),
            Action::Patch { hunks, .. } => {
                for hunk in hunks {
                    add(&mut hunk.lines.iter().filter_map(|line| match line {
                        HunkLine::Keep(line) | HunkLine::Remove(line) => Some(line.as_str()),
                        HunkLine::Add(_) => None,
                    }));
                }
            }
            _ => {}
        }
    }
    targets
}
