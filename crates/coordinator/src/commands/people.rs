//! What settling must know of sessions: their names, their kin, and whether their work is guarded.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use onepen_protocol::WallMs;
use onepen_work::Owner;

use crate::{Coordinator, journal::sessions};

/// Work is guarded for this long after its session was last seen; outside git, after it was done.
const GUARDED_MS: WallMs = 60 * 60 * 1_000;
/// Subagents nest no deeper, and hosts' ids could form a ring.
const GENERATIONS: usize = 32;

/// Remembers its answers, so it serves one survey or one question.
pub(crate) struct People<'a> {
    coordinator: &'a Coordinator,
    known: RefCell<HashMap<String, Rc<Person>>>,
}

struct Person {
    name: String,
    /// The id of the session at the top of its line of subagents.
    ancestor: String,
    /// When it, or a session above it, was last seen.
    seen: WallMs,
}

impl<'a> People<'a> {
    pub(crate) fn new(coordinator: &'a Coordinator) -> Self {
        Self { coordinator, known: RefCell::default() }
    }

    pub(crate) fn name(&self, id: &str) -> String {
        self.get(id).name.clone()
    }

    /// Whether two sessions count as one.
    pub(crate) fn are_kin(&self, a: &str, b: &str) -> bool {
        a == b || self.get(a).ancestor == self.get(b).ancestor
    }

    /// Whether the work is guarded at the time `now`.
    pub(crate) fn guards(&self, owner: &Owner, now: WallMs) -> bool {
        let in_git = self.coordinator.commands.git.is_some();
        let since = if in_git { self.get(&owner.session).seen.max(owner.at) } else { owner.at };
        now.saturating_sub(since) < GUARDED_MS
    }

    fn get(&self, id: &str) -> Rc<Person> {
        self.known
            .borrow_mut()
            .entry(id.to_owned())
            .or_insert_with(|| Rc::new(self.look_up(id)))
            .clone()
    }

    fn look_up(&self, id: &str) -> Person {
        let mut person = Person { name: id.to_owned(), ancestor: id.to_owned(), seen: 0 };
        for generation in 0..GENERATIONS {
            let present = self
                .coordinator
                .room
                .lock()
                .present
                .get(&person.ancestor)
                .map(|presence| presence.row.clone());
            let on_record = || {
                self.coordinator
                    .journal
                    .read(|db| sessions::by_id(db, &person.ancestor))
                    .ok()
                    .flatten()
            };
            let Some(row) = present.or_else(on_record) else { break };
            person.seen = person.seen.max(row.last_seen);
            if generation == 0 {
                person.name = row.name;
            }
            let Some(parent) = row.parent else { break };
            person.ancestor = parent;
        }
        person
    }
}
