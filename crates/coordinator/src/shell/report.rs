//! What a command and the owners of work are told.

use std::collections::BTreeSet;

use onepen_protocol::{WorkspacePath, command::Settled, printable};
use serde::{Deserialize, Serialize};

/// How many files a line names.
const FILES_NAMED: usize = 10;
/// How many lines a report has, beside its advice.
const TOPICS: usize = 20;

/// What happened to a file. A `String` is a session's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Topic {
    PutBack(String),
    Claimed(String),
    GuardSetting,
    /// The reason.
    NotPutBack(String),
    Rewritten(String),
    /// Their work stands in the place of a committed change.
    Overrides(String),
    /// Their work waits for git to finish.
    Parked(String),
    /// The work is not guarded, or the change is no command's.
    Dropped(String),
    /// An outside change, found at the end of a background command.
    DroppedLate {
        owner: String,
        change: String,
    },
    DroppedUnowned,
    /// The session's own work is gone, perhaps by another's command.
    DroppedOwn,
    Displaced,
    /// It held work, and has become too large or unreadable.
    Unreadable,
    /// It held their work, and its folder has become a work tree of its own.
    Nested(String),
}

impl Topic {
    pub(super) fn is_put_back(&self) -> bool {
        matches!(self, Self::PutBack(_) | Self::Claimed(_) | Self::GuardSetting)
    }

    fn for_command(&self, files: &str, undo: &str) -> Option<String> {
        Some(match self {
            Self::PutBack(owner) => format!(
                "put back {owner}'s uncommitted work in {files}, which this command dropped."
            ),
            Self::Claimed(holder) => format!("put back {files}, which {holder} has claimed."),
            Self::GuardSetting => format!(
                "put back {files}: only the user changes the settings that guard a session."
            ),
            Self::NotPutBack(why) => {
                format!("could not put back {files}: {why} The old bytes are on record{undo}.")
            }
            Self::Rewritten(_) => return None,
            Self::Overrides(owner) => format!(
                "{owner}'s uncommitted work in {files} stands in the place of a committed change. See `git diff`."
            ),
            Self::Parked(owner) => format!(
                "git has stopped with {owner}'s uncommitted work in {files} set aside or in conflict. Keep that work as you finish."
            ),
            Self::Dropped(owner) => format!(
                "this command dropped {owner}'s uncommitted work in {files}, which is no longer guarded{undo}."
            ),
            Self::DroppedLate { owner, change } => format!(
                "{owner}'s uncommitted work in {files} was dropped while this command ran in the background, so it was not put back. If this command did that, run `onepen undo {change}`."
            ),
            Self::DroppedUnowned => format!(
                "this command dropped uncommitted changes in {files} that are no session's, and may be the user's{undo}."
            ),
            Self::DroppedOwn => format!(
                "your own uncommitted work in {files} was dropped, by this command or by another session's that ran beside it{undo}."
            ),
            Self::Unreadable => format!(
                "{files} held another session's uncommitted work, and is now too large or unreadable. Remove what is there, and the work is put back."
            ),
            Self::Nested(owner) => format!(
                "this command changed {files}, with {owner}'s uncommitted work, and made a `.git` above. Remove that `.git`, and any of the work that was dropped is put back."
            ),
            Self::Displaced => format!(
                "a tool call changed {files} while this command was writing there. Check that the command's change is still in place."
            ),
        })
    }

    /// `actor` is such as "bob's command", and `change` the id of what it did.
    pub(super) fn for_owner(
        &self,
        actor: &str,
        path: &WorkspacePath,
        change: &str,
    ) -> Option<String> {
        Some(match self {
            Self::PutBack(_) => {
                format!("{actor} dropped your uncommitted work in {path}, and onepen put it back.")
            }
            Self::Claimed(_) => {
                format!("{actor} changed {path}, which you claim, and onepen put it back.")
            }
            Self::Rewritten(_) => {
                format!("{actor} rewrote or moved your uncommitted lines in {path}.")
            }
            Self::Overrides(_) => format!(
                "{actor} moved HEAD, and your uncommitted work in {path} now stands in the place of a committed change."
            ),
            Self::Parked(_) => format!(
                "After {actor}, git has stopped with your uncommitted work in {path} set aside or in conflict. It is checked when git is done."
            ),
            Self::Dropped(_) | Self::NotPutBack(_) => format!(
                "{actor} dropped your uncommitted work in {path}. `onepen undo {change}` takes that change back."
            ),
            Self::Nested(_) => format!(
                "{actor} changed {path}, and made a `.git` above. Your uncommitted work there is checked when that is removed."
            ),
            Self::GuardSetting
            | Self::DroppedLate { .. }
            | Self::DroppedUnowned
            | Self::DroppedOwn
            | Self::Displaced
            | Self::Unreadable => {
                return None;
            }
        })
    }
}

/// What has come of a command so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// The ids of the changes that record its effects.
    pub changes: Vec<String>,
    /// The ids of the changes that put something back.
    pub put_backs: Vec<String>,
    overruled: bool,
    /// Each with the first of its files, and the number of the others.
    topics: Vec<(Topic, BTreeSet<WorkspacePath>, usize)>,
}

impl Outcome {
    pub(super) fn add(&mut self, topic: Topic, path: &WorkspacePath) {
        self.overruled |= topic.is_put_back()
            || matches!(topic, Topic::NotPutBack(_) | Topic::Unreadable | Topic::Nested(_));
        let has_room = self.topics.len() < TOPICS;
        match self.topics.iter_mut().find(|(other, ..)| *other == topic) {
            Some((_, named, _)) if named.len() < FILES_NAMED => drop(named.insert(path.clone())),
            Some((_, named, more)) => *more += usize::from(!named.contains(path)),
            None if has_room => self.topics.push((topic, BTreeSet::from([path.clone()]), 0)),
            None => {}
        }
    }

    /// Forgets that a file could not be put back, since it is about to be tried again.
    pub(super) fn retry(&mut self) {
        self.topics.retain(|(topic, ..)| !matches!(topic, Topic::NotPutBack(_)));
    }

    pub(super) fn into_settled(self) -> Settled {
        let undo = |ids: &[String]| {
            let each = ids
                .iter()
                .rev()
                .take(FILES_NAMED)
                .map(|id| format!("`onepen undo {}`", printable(id)));
            each.collect::<Vec<_>>().join(", ")
        };
        let take_back = format!(". To take the command's change back: {}", undo(&self.changes));
        let line = |(topic, named, more): &(Topic, BTreeSet<_>, usize)| {
            topic.for_command(&list(named, *more), &take_back)
        };
        let mut report: Vec<_> = self.topics.iter().filter_map(line).collect();
        if !self.put_backs.is_empty() {
            report.push(format!(
                "the rest of the command's changes stand. Others share this tree, so name only your own files, or `message` the owner. To get the command's own bytes on purpose: {}.",
                undo(&self.put_backs)
            ));
        }
        Settled { changes: self.changes, overruled: self.overruled, report, ..Settled::default() }
    }
}

pub(super) fn unprotected(paths: &[WorkspacePath], limit: u64) -> Option<String> {
    let files = list(paths.iter().take(FILES_NAMED), paths.len().saturating_sub(FILES_NAMED));
    (!paths.is_empty()).then(|| {
        format!("unprotected, being unreadable or larger than `max_file_bytes` ({limit}): {files}.")
    })
}

fn list<'a>(named: impl IntoIterator<Item = &'a WorkspacePath>, more: usize) -> String {
    let named = named.into_iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}
