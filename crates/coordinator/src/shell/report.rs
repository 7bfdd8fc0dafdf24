//! What a command, the owners of work and the person are told.

use std::collections::BTreeSet;

use onepen_protocol::{WorkspacePath, alert::AlertKind, command::Settled, printable};
use serde::{Deserialize, Serialize};

/// What reports to a model call the person.
pub(super) const THE_USER: &str = "the user";

pub(super) const NO_INDEX: &str =
    "git cannot read its index, so work may not be put back until it can. `git status` says why.";

/// How many files a line names.
pub(super) const FILES_NAMED: usize = 10;
/// How many lines a report has, beside its advice.
const TOPICS: usize = 20;

/// What happened to a file. A `String` is the name of whoever has the work or the claim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Topic {
    PutBack(String),
    /// As `PutBack`, where it is not known who dropped the work.
    Restored(String),
    Claimed(String),
    /// The write was not let through.
    Refused(String),
    GuardSetting,
    /// The reason.
    NotPutBack(String),
    Rewritten(String),
    /// A plain `git commit` has taken their work.
    Committed(String),
    /// Their work stands in the place of a committed change.
    Overrides(String),
    /// Their work waits for git to finish.
    Parked(String),
    Dropped(String),
    /// As `Dropped`, where it is not known by whom.
    Vanished(String),
    /// As `Dropped`, where the command is taken to know: it is a stash, or most likely its own work.
    SetAside(String),
    /// `git clean` removed a file that git ignores, and it was put back.
    IgnoredKept,
    /// Settings that git ignores were deleted or replaced.
    IgnoredLost,
    /// It was deleted or replaced, and no copy was kept.
    Destroyed,
    Displaced,
    /// It held work, and has become too large or unreadable.
    Unreadable,
    /// It held their work, and its folder has become a work tree of its own.
    Nested(String),
}

impl Topic {
    pub(super) fn is_put_back(&self) -> bool {
        use Topic::{Claimed, GuardSetting, IgnoredKept, PutBack, Restored};
        matches!(self, PutBack(_) | Restored(_) | Claimed(_) | GuardSetting | IgnoredKept)
    }

    /// Whether the command fails for it, if it is certainly the command's doing.
    fn is_fault(&self) -> bool {
        use Topic::{Claimed, GuardSetting, Nested, NotPutBack, PutBack, Refused, Unreadable};
        matches!(
            self,
            PutBack(_)
                | Claimed(_)
                | Refused(_)
                | GuardSetting
                | NotPutBack(_)
                | Unreadable
                | Nested(_)
        )
    }

    fn for_command(&self, files: &str, undo: &str) -> Option<String> {
        Some(match self {
            Self::PutBack(owner) => format!(
                "put back {owner}'s uncommitted work in {files}, which this command dropped."
            ),
            Self::Restored(owner) => format!(
                "{owner}'s uncommitted work in {files} was dropped while this command ran, and is back. It is not known who dropped it."
            ),
            Self::Claimed(holder) => format!("put back {files}, which {holder} has claimed."),
            Self::Refused(holder) => format!(
                "this command was denied {files}, which {holder} has claimed. Wait for the claim with `wait_for`, or `message` its holder."
            ),
            Self::GuardSetting => format!(
                "put back {files}: only the user changes the settings that guard a session."
            ),
            Self::NotPutBack(why) => {
                format!("could not put back {files}: {why} The old bytes are on record{undo}.")
            }
            Self::Committed(owner) => format!(
                "the new commit holds {owner}'s work in {files}. If that was not meant, `git reset HEAD~` gives it back, and `onepen commit` takes only yours."
            ),
            Self::Overrides(owner) => format!(
                "{owner}'s uncommitted work in {files} stands in the place of a committed change. See `git diff`."
            ),
            Self::Parked(owner) => format!(
                "git has stopped with {owner}'s uncommitted work in {files} set aside or in conflict. Keep that work as you finish."
            ),
            Self::Dropped(owner) => {
                format!("this command dropped {owner}'s uncommitted work in {files}{undo}.")
            }
            Self::Vanished(owner) => format!(
                "{owner}'s uncommitted work in {files} was dropped while this command ran. It is not known by whom{undo}."
            ),
            Self::IgnoredKept => format!(
                "kept {files}, which git ignores and could not bring back. If the user wants that gone, delete it by name."
            ),
            Self::IgnoredLost => {
                format!("this command deleted or replaced {files}, which git ignores{undo}.")
            }
            Self::Destroyed => {
                format!(
                    "this command deleted or replaced {files}, which was too large to keep a copy of."
                )
            }
            Self::Unreadable => format!(
                "{files} held another session's uncommitted work, and is now too large or unreadable. Remove what is there, and the work is put back."
            ),
            Self::Nested(owner) => format!(
                "this command changed {files}, with {owner}'s uncommitted work, and made a `.git` above. Remove that `.git`, and any of the work that was dropped is put back."
            ),
            Self::Displaced => format!(
                "a tool call changed {files} while this command was writing there. Check that the command's change is still in place."
            ),
            Self::Rewritten(_) | Self::SetAside(_) => return None,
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
            Self::PutBack(_) | Self::Restored(_) => {
                format!("{actor} dropped your uncommitted work in {path}, and onepen put it back.")
            }
            Self::Claimed(_) => {
                format!("{actor} changed {path}, which you claim, and onepen put it back.")
            }
            Self::Rewritten(_) => {
                format!("{actor} rewrote or moved your uncommitted lines in {path}.")
            }
            Self::Committed(_) => format!("{actor} has committed your work in {path}."),
            Self::Overrides(_) => format!(
                "{actor} moved HEAD, and your uncommitted work in {path} now stands in the place of a committed change."
            ),
            Self::Parked(_) => format!(
                "After {actor}, git has stopped with your uncommitted work in {path} set aside or in conflict. It is checked when git is done."
            ),
            Self::Dropped(_) | Self::Vanished(_) | Self::NotPutBack(_) => format!(
                "{actor} dropped your uncommitted work in {path}. `onepen undo {change}` takes that change back."
            ),
            Self::Nested(_) => format!(
                "{actor} changed {path}, and made a `.git` above. Your uncommitted work there is checked when that is removed."
            ),
            _ => return None,
        })
    }

    /// What was done, as a part of an [`alert`].
    pub(super) fn for_person(&self, files: &str) -> Option<(AlertKind, String)> {
        let work_of = |owner: &str| {
            let whose = format!("{owner}'s").replace(&format!("{THE_USER}'s"), "your");
            format!("{whose} uncommitted work in {files}")
        };
        Some(match self {
            Self::PutBack(owner) | Self::Restored(owner) => {
                (AlertKind::PutBack, format!("dropped {}", work_of(owner)))
            }
            Self::Claimed(holder) => {
                (AlertKind::PutBack, format!("changed {files}, which {holder} had claimed"))
            }
            Self::GuardSetting => {
                (AlertKind::PutBack, format!("changed {files}, which guards the sessions"))
            }
            Self::IgnoredKept => {
                (AlertKind::PutBack, format!("removed {files}, which git ignores"))
            }
            Self::Dropped(owner) | Self::Vanished(owner) => {
                (AlertKind::Dropped, format!("dropped {}", work_of(owner)))
            }
            Self::SetAside(owner) => {
                (AlertKind::Dropped, format!("stashed or reverted {}", work_of(owner)))
            }
            Self::NotPutBack(_) => (
                AlertKind::Dropped,
                format!("dropped uncommitted work in {files}, which could not be put back"),
            ),
            Self::IgnoredLost => {
                (AlertKind::Dropped, format!("deleted or replaced {files}, which git ignores"))
            }
            Self::Destroyed => (
                AlertKind::Destroyed,
                format!("deleted or replaced {files}, which was too large to keep"),
            ),
            _ => return None,
        })
    }
}

/// Tells the person all that one change did.
pub(super) fn alert(actor: &str, kind: AlertKind, deeds: &[String]) -> String {
    let end = if kind == AlertKind::PutBack { " onepen put it back." } else { "" };
    format!("{actor} {}.{end}", deeds.join(", and "))
}

/// What has come of a command so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// The ids of the changes that record its effects, or what may be those.
    pub changes: Vec<String>,
    /// The ids of the changes that put something back.
    pub put_backs: Vec<String>,
    overruled: bool,
    /// Each with the first of its files, and the number of the others.
    topics: Vec<(Topic, BTreeSet<WorkspacePath>, usize)>,
}

impl Outcome {
    pub(super) fn add(&mut self, topic: Topic, path: &WorkspacePath, is_certain: bool) {
        self.overruled |= is_certain && topic.is_fault();
        let has_room = self.topics.len() < TOPICS;
        match self.topics.iter_mut().find(|(other, ..)| *other == topic) {
            Some((_, named, _)) if named.len() < FILES_NAMED => drop(named.insert(path.clone())),
            Some((_, named, more)) => *more += usize::from(!named.contains(path)),
            None if has_room => self.topics.push((topic, BTreeSet::from([path.clone()]), 0)),
            None => {}
        }
    }

    pub(super) fn into_settled(self) -> Settled {
        let undo = |ids: &[String]| {
            let ids = ids.iter().rev().take(FILES_NAMED);
            Vec::from_iter(ids.map(|id| format!("`onepen undo {}`", printable(id)))).join(", ")
        };
        let take_back = format!(". To take the change back: {}", undo(&self.changes));
        let line = |(topic, named, more): &(Topic, BTreeSet<_>, usize)| {
            topic.for_command(&list(named, *more), &take_back)
        };
        let mut report: Vec<_> = self.topics.iter().filter_map(line).collect();
        let undo = undo(&self.put_backs);
        if self.overruled && !undo.is_empty() {
            report.push(format!(
                "its other changes stand. Others share this checkout, so name only your own files. To drop that work on purpose: {undo}."
            ));
        } else if self.topics.iter().any(|(topic, ..)| matches!(topic, Topic::Restored(_))) {
            report.push(format!("if this command was meant to drop that: {undo}."));
        }
        Settled { changes: self.changes, overruled: self.overruled, report, ..Settled::default() }
    }
}

pub(super) fn unprotected(paths: &[WorkspacePath], limit: u64) -> Option<String> {
    let files = list_first(paths);
    (!paths.is_empty()).then(|| {
        format!("unprotected, being unreadable or larger than `max_file_bytes` ({limit}): {files}.")
    })
}

pub(super) fn list_first(paths: &[WorkspacePath]) -> String {
    list(paths.iter().take(FILES_NAMED), paths.len().saturating_sub(FILES_NAMED))
}

fn list<'a>(named: impl IntoIterator<Item = &'a WorkspacePath>, more: usize) -> String {
    let named = named.into_iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}
