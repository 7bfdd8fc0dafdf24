//! A session and its subagents, which count as one.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use onepen_journal::{Db, sessions};
use onepen_ownership::Change;
use onepen_protocol::{Code, Refusal, WallMs, printable};

use crate::{failure::OrLog, sessions::Sessions};

/// Work is guarded for this long after its session was last seen; outside git, after it was done.
const GUARDED_MS: WallMs = 60 * 60 * 1_000;
/// Subagents nest no deeper, and hosts' ids could form a ring.
const GENERATIONS: usize = 32;

/// The ids of the sessions with these names or ids, and of their subagents.
pub(crate) fn named(db: &Db, words: &[String]) -> Result<Vec<String>, Refusal> {
    let mut ids = Vec::new();
    for word in words {
        let family = sessions::family(db, word)?;
        if family.is_empty() {
            return Err(Code::NotFound.refuse(
                format!("No session is called \"{}\".", printable(word)),
                "`onepen log` shows who has worked here.",
            ));
        }
        ids.extend(family);
    }
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

/// Remembers its answers, so it serves one scan or one question.
pub(crate) struct Families<'a> {
    sessions: &'a Sessions,
    known: RefCell<HashMap<String, Rc<Member>>>,
}

struct Member {
    name: String,
    /// The id of the session at the top of its line of subagents.
    ancestor: String,
    /// When it, or a session above it, was last seen.
    seen: WallMs,
}

impl<'a> Families<'a> {
    pub(crate) fn new(sessions: &'a Sessions) -> Self {
        Self { sessions, known: RefCell::default() }
    }

    pub(crate) fn name(&self, id: &str) -> String {
        self.get(id).name.clone()
    }

    pub(crate) fn same_family(&self, a: &str, b: &str) -> bool {
        a == b || self.get(a).ancestor == self.get(b).ancestor
    }

    /// Whether the work is guarded at the time `now`.
    pub(crate) fn guards(&self, change: &Change, now: WallMs) -> bool {
        let in_git = self.sessions.shared.surroundings.repository().is_some();
        let seen = if in_git { self.get(change.actor.id()).seen } else { 0 };
        change.actor.is_session() && now.saturating_sub(seen.max(change.at)) < GUARDED_MS
    }

    fn get(&self, id: &str) -> Rc<Member> {
        let mut known = self.known.borrow_mut();
        known.entry(id.to_owned()).or_insert_with(|| Rc::new(self.look_up(id))).clone()
    }

    fn look_up(&self, id: &str) -> Member {
        let mut member = Member { name: id.to_owned(), ancestor: id.to_owned(), seen: 0 };
        for generation in 0..GENERATIONS {
            let present =
                self.sessions.live.lock().present.get(&member.ancestor).map(|it| it.row.clone());
            let on_record = || {
                let row =
                    self.sessions.shared.journal.read(|db| sessions::by_id(db, &member.ancestor));
                row.or_log("a session was not read")?
            };
            let Some(row) = present.or_else(on_record) else { break };
            member.seen = member.seen.max(row.last_seen);
            if generation == 0 {
                member.name = row.name;
            }
            let Some(parent) = row.parent else { break };
            member.ancestor = parent;
        }
        member
    }
}
