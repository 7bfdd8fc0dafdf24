//! A session and its subagents, which count as one.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use onepen_journal::{Db, sessions};
use onepen_protocol::{Code, Refusal, printable};

use crate::{failure::OrLog, sessions::Sessions};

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

    /// The id of the session at the top of its line of subagents.
    pub(crate) fn head(&self, id: &str) -> String {
        self.get(id).ancestor.clone()
    }

    fn get(&self, id: &str) -> Rc<Member> {
        let mut known = self.known.borrow_mut();
        known.entry(id.to_owned()).or_insert_with(|| Rc::new(self.look_up(id))).clone()
    }

    fn look_up(&self, id: &str) -> Member {
        let mut member = Member { name: id.to_owned(), ancestor: id.to_owned() };
        for generation in 0..GENERATIONS {
            let present =
                self.sessions.live.lock().present.get(&member.ancestor).map(|it| it.row.clone());
            let on_record = || {
                let row =
                    self.sessions.shared.journal.read(|db| sessions::by_id(db, &member.ancestor));
                row.or_log("a session was not read")?
            };
            let Some(row) = present.or_else(on_record) else { break };
            if generation == 0 {
                member.name = row.name;
            }
            let Some(parent) = row.parent else { break };
            member.ancestor = parent;
        }
        member
    }
}
