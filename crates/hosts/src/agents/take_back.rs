//! A host's own undo, carried out as `onepen undo` of that session's changes.
//!
//! A host restores whole files, which would wipe what peers did since. This takes back one change
//! at a time, newest first, and names each that has to stay.

use std::collections::BTreeSet;

use onepen_client::{Cancel, Link, Start, count, list, new_id};
use onepen_protocol::change::Outcome;
use onepen_protocol::history::Undo;
use onepen_protocol::records::{ChangeRecord, ListChanges};
use onepen_protocol::session::Role;
use onepen_protocol::{Refusal, WallMs};
use onepen_workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::agent::not_stored;
use crate::hook::log::{HookLog, notes};

const TOOL_KINDS: [&str; 5] = ["write", "edit", "patch", "rename", "delete"];
/// A change that only may be the session's is not the host's to take back. It is named.
const UNCERTAIN: &str = "uncertain";

pub struct TakeBack<'a> {
    pub workspace: &'a Workspace,
    /// Its id. Its subagents' changes count as its own.
    pub session: &'a str,
    pub log: &'a HookLog,
}

/// A change that was taken back.
#[derive(Serialize, Deserialize)]
struct Undone {
    change: String,
    at: WallMs,
    /// The change that did it, for as long as the host can redo.
    by: Option<String>,
}

/// What happened, for the user.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    text: String,
    is_whole: bool,
}

impl TakeBack<'_> {
    /// Such as "2 edits of a.txt, b.txt", for what tools have changed from `since` on.
    pub fn describe(&self, since: WallMs) -> Result<Option<String>, Refusal> {
        let changes = self.standing(&self.link(), since, false, &self.undone())?;
        let paths: BTreeSet<_> = changes.iter().flat_map(|change| &change.paths).collect();
        Ok((!changes.is_empty())
            .then(|| format!("{} of {}", count(changes.len(), "edit"), list(paths))))
    }

    pub fn run(&self, since: Option<WallMs>, with_commands: bool) -> Result<Report, Refusal> {
        let (link, mut undone) = (self.link(), self.undone());
        let (mut restored, mut taken, mut stuck) = (0, 0, Vec::new());
        for at in (0..undone.len()).rev() {
            let Undone { change, at: made, by: Some(by) } = &undone[at] else { continue };
            if since.is_none_or(|since| *made < since) {
                match undo(&link, by) {
                    Ok(_) => {
                        undone.remove(at);
                        self.save(&undone)?;
                        restored += 1;
                    }
                    Err(why) => stuck.push(format!("Change {change} was not restored: {why}")),
                }
            }
        }
        let changes = match since {
            Some(since) => self.standing(&link, since, with_commands, &undone)?,
            None => Vec::new(),
        };
        for ChangeRecord { id, at, kind, paths, .. } in changes {
            let ended = match kind.as_str() {
                UNCERTAIN => Err(format!("It may be another's. `onepen undo {id}` takes it back.")),
                _ => undo(&link, &id),
            };
            match ended {
                Ok(by) => {
                    undone.push(Undone { change: id, at, by });
                    self.save(&undone)?;
                    taken += 1;
                }
                Err(why) => stuck.push(format!("Change {id} of {} stays: {why}", list(paths))),
            }
        }
        let done = match (since, restored) {
            (Some(_), 0) => format!("Took back {}.", count(taken, "change")),
            _ if taken == 0 => format!("Restored {}.", count(restored, "change")),
            _ => format!("Restored {}, and took back {taken}.", count(restored, "change")),
        };
        Ok(Report { is_whole: stuck.is_empty(), text: [vec![done], stuck].concat().join("\n") })
    }

    pub fn keep(&self) -> Result<(), Refusal> {
        let mut undone = self.undone();
        undone.iter_mut().for_each(|undone| undone.by = None);
        self.save(&undone)
    }

    /// The session's changes from `since` on that were not taken back, newest first.
    fn standing(
        &self,
        link: &Link,
        since: WallMs,
        with_commands: bool,
        undone: &[Undone],
    ) -> Result<Vec<ChangeRecord>, Refusal> {
        let (mut changes, mut before) = (Vec::new(), None);
        loop {
            let request = ListChanges {
                sessions: vec![self.session.to_owned()],
                before,
                ..ListChanges::default()
            };
            let page = link.call(&request)?.changes;
            before = page.last().and_then(|last| (last.at >= since).then_some(last.seq));
            changes.extend(page.into_iter().filter(|change| {
                let kind = change.kind.as_str();
                change.at >= since
                    && change.outcome == Outcome::Applied
                    && change.files.iter().any(|file| file.old != file.new || file.from.is_some())
                    && (TOOL_KINDS.contains(&kind)
                        || with_commands && matches!(kind, "command" | UNCERTAIN))
                    && undone.iter().all(|undone| undone.change != change.id)
            }));
            if before.is_none() {
                return Ok(changes);
            }
        }
    }

    /// It is the user who asks the host to undo.
    fn link(&self) -> Link {
        Link::new(self.workspace.clone(), Role::Person, Start::this_binary())
    }

    fn undone(&self) -> Vec<Undone> {
        let note = self.log.look(notes::UNDONE, "");
        note.and_then(|note| serde_json::from_str(&note).ok()).unwrap_or_default()
    }

    fn save(&self, undone: &[Undone]) -> Result<(), Refusal> {
        self.log
            .leave(notes::UNDONE, "", &serde_json::json!(undone).to_string())
            .map_err(not_stored)
    }
}

/// The id of the change that took `change` back, if one was needed, or why it cannot be.
fn undo(link: &Link, change: &str) -> Result<Option<String>, String> {
    let request = Undo { id: new_id(), change: Some(change.to_owned()), ..Undo::default() };
    let undone = link.change(&request.id, &request, &Cancel::default()).map_err(|it| it.message)?;
    match (undone.conflicts.first(), undone.refusal) {
        (Some(conflict), _) => Err(format!("{}.", conflict.reason)),
        (None, Some(refusal)) => Err(refusal.message),
        (None, None) => Ok(undone.id),
    }
}
