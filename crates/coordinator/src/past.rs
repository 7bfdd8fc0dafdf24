//! History at work: showing, undoing and picking out what sessions did, and keeping the store small.

mod blame;
mod diff;
mod forget;
mod open;
mod pick;
mod revert;
mod tidied;
mod trail;
mod undo;
mod upkeep;
mod work;

use onepen_protocol::{Code, Refusal, WorkspacePath, printable};
pub(crate) use upkeep::Upkeep;
pub use work::work_on_record;

use crate::{
    Coordinator,
    journal::{lineage, sessions},
    rpc::{Caller, check_id},
};

/// The kind of the change that takes others back.
const UNDO: &str = "undo";
/// Above every seq. SQLite's integers are signed.
const LATEST: u64 = i64::MAX as u64;
/// A shorter word must be a whole id.
const ID_START_BYTES: usize = 4;
/// The changes that are looked at for one start of an id.
const NAMESAKES: usize = 1_000;

/// Whether a path is at or below one of `paths`, or those are none.
fn is_within(paths: &[WorkspacePath], path: &WorkspacePath) -> bool {
    paths.is_empty() || paths.iter().any(|wanted| wanted.contains(path))
}

impl Coordinator {
    /// The seq of the change that `word` names, among those of `sessions` if any are given.
    fn find_change(&self, word: &str, sessions: &[String]) -> Result<u64, Refusal> {
        check_id("The change's id", word)?;
        let family = self.families(sessions)?;
        let mut found = self.journal.read(|db| lineage::with_id(db, word, NAMESAKES))?;
        found.retain(|(.., session)| family.is_empty() || family.contains(session));
        if word.len() < ID_START_BYTES || found.iter().any(|(_, id, _)| id == word) {
            found.retain(|(_, id, _)| id == word);
        }
        if found.iter().any(|(.., session)| sessions.contains(session)) {
            found.retain(|(.., session)| sessions.contains(session));
        }
        match &found[..] {
            [(seq, ..)] => Ok(*seq),
            [] => Err(Code::NotFound.refuse(
                format!("No change has the id {word}."),
                "`onepen log` lists the ids. Put a path after `--`.",
            )),
            [(_, first, a), (_, second, b), ..] => Err(Code::InvalidArgument.refuse(
                format!(
                    "{word} fits several changes, such as {first} by {} and {second} by {}.",
                    self.name(a),
                    self.name(b)
                ),
                "Give more of the id, or add `--session NAME`.",
            )),
        }
    }

    fn name(&self, session: &str) -> String {
        let name = self.journal.read(|db| sessions::name_of(db, session));
        printable(name.as_deref().unwrap_or(session))
    }

    /// Whether history must not show the caller what a file held.
    fn is_secret_from(&self, caller: &Caller, path: &WorkspacePath) -> bool {
        caller.session.is_some() && self.surroundings.is_ignored(path)
    }
}
