//! Seeing, undoing and picking out each session's work.
//!
//! Wherever `sessions` appears, it holds names or ids, and their subagents are included. `paths`
//! are files or folders, and none means all.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Code, Refusal, WallMs, WorkspacePath, argument, change::Effect, method, records::ChangeRecord,
    resolve::KeptBytes,
};

/// How many paths one part of a refusal names.
const PATHS_NAMED: usize = 10;

/// Shows one change, or else the uncommitted work of `sessions`, or else everybody's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowDiff {
    /// A change's id, or enough of its start to name one. `sessions` then says whose it is.
    pub change: Option<String>,
    pub sessions: Vec<String>,
    pub paths: Vec<WorkspacePath>,
    /// Takes in the sessions' uncertain changes too.
    pub uncertain: bool,
}
method!("showDiff": ShowDiff => Diffs);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diffs {
    /// The change that was asked for.
    pub change: Option<ChangeRecord>,
    pub files: Vec<FileDiff>,
    /// For each of the change's `kept`: from what the change found there, to those bytes.
    pub kept: Vec<FileDiff>,
    /// The ids of the sessions' uncertain changes, which are left out.
    pub uncertain: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileDiff {
    pub path: WorkspacePath,
    /// Where the file came from, if it was moved.
    pub from: Option<WorkspacePath>,
    pub effect: Effect,
    /// Permission bits, or `0o120000` for a link. `None` if absent or not known.
    pub old_mode: Option<u32>,
    pub new_mode: Option<u32>,
    /// Counts of lines.
    pub added: usize,
    pub removed: usize,
    /// Unified hunks from the first `@@` on, each line with its break. It is the file's own text,
    /// control characters included.
    pub hunks: String,
    /// Why there are no hunks, although the bytes differ.
    pub hidden: Option<Hidden>,
    /// In a diff of work, these two are as in [`WorkedOn`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Hidden {
    /// The file is no text.
    Binary,
    /// Git ignores the file, and a session asks.
    Ignored,
    /// The contents have aged out of history, or were forgotten.
    Gone,
    /// The reply has no room left. Ask for this path alone.
    TooLarge,
    /// The file is larger than `max_file_bytes`, or unreadable.
    NotKept,
}

impl Hidden {
    /// The reason, as a clause for a person.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Binary => "not text",
            Self::Ignored => "git ignores this file, so no session is shown its history",
            Self::Gone => "the contents have aged out of history, or were forgotten",
            Self::NotKept => "too large or unreadable, so not on record",
            Self::TooLarge => "too much to show at once; ask for this path alone",
        }
    }
}

/// Takes back one change, or else the uncommitted changes of `sessions`, and keeps later work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Undo {
    /// The id of the new change, chosen by the caller. A retry with it acts only once.
    pub id: String,
    /// As in [`ShowDiff`].
    pub change: Option<String>,
    pub sessions: Vec<String>,
    pub paths: Vec<WorkspacePath>,
    /// Takes in the sessions' uncertain changes too.
    pub uncertain: bool,
    /// Goes ahead although some of the sessions' work is left out.
    pub partial: bool,
    /// Answers the same, and changes nothing.
    pub dry_run: bool,
}
method!("undo": Undo => Undone);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Undone {
    /// The id of the change that was made, by which it can be undone in turn.
    pub id: Option<String>,
    /// Why nothing was changed, or would be.
    pub refusal: Option<Refusal>,
    /// What the undo does to each file.
    pub files: Vec<FileDiff>,
    pub conflicts: Vec<Conflict>,
    /// The ids of the sessions' uncertain changes, which are left as they are.
    pub uncertain: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

/// Some of the sessions' work, which cannot be taken with the rest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LeftOut {
    pub why: Omission,
    pub path: WorkspacePath,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Omission {
    /// Another may have made it.
    Uncertain,
    /// The file has become too large or unreadable, so its bytes are not on record.
    TooLarge,
    /// A command of the sessions' has written there, and still runs.
    BeingWritten,
    /// The path is a submodule or another work tree, with commits of its own.
    Nested,
}

impl LeftOut {
    /// A clause, such as "uncertain (a.txt, b.txt)".
    pub fn describe(all: &[Self]) -> String {
        let parts = Self::by_reason(all).into_iter().map(|(why, paths)| {
            let what = match why {
                Omission::Uncertain => "uncertain",
                Omission::TooLarge => "too large or unreadable",
                Omission::BeingWritten => "still being written by a running command",
                Omission::Nested => "in a work tree of its own",
            };
            let named = paths.iter().take(PATHS_NAMED).map(|path| path.to_string());
            let more =
                (paths.len() > PATHS_NAMED).then(|| format!("{} more", paths.len() - PATHS_NAMED));
            format!("{what} ({})", Vec::from_iter(named.chain(more)).join(", "))
        });
        Vec::from_iter(parts).join(", or ")
    }

    /// Stops unless all of the work is taken, and gives the command for each choice. `outcome` is a
    /// clause, such as "Nothing was committed".
    pub fn check(all: &[Self], outcome: &str) -> Result<(), Refusal> {
        if all.is_empty() {
            return Ok(());
        }
        let hints = Self::by_reason(all).into_iter().map(|(why, paths)| {
            let first = paths.first().map(|path| argument(path.as_str())).unwrap_or_default();
            match why {
                Omission::Uncertain => "`onepen diff --uncertain` shows the uncertain work, and `--uncertain` takes it too.".into(),
                Omission::TooLarge => format!("Handle a large file yourself, as with `git add {first}`, or raise `max_file_bytes`."),
                Omission::BeingWritten => "Try again when that command has ended.".into(),
                Omission::Nested => format!("Run the command inside {first} for the work there."),
            }
        });
        let hints = hints.chain(["Add `--partial` to go ahead with the rest.".into()]);
        let message = format!("{outcome}, since some of the work is {}.", Self::describe(all));
        Err(Code::VersionConflict.refuse(message, Vec::from_iter(hints).join(" ")))
    }

    fn by_reason(all: &[Self]) -> BTreeMap<Omission, BTreeSet<&WorkspacePath>> {
        let mut reasons = BTreeMap::<_, BTreeSet<_>>::new();
        for Self { why, path } in all {
            reasons.entry(*why).or_default().insert(path);
        }
        reasons
    }
}

/// Gets the ids of `sessions` and their subagents. It passes by those that are not known here.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FindSessions {
    pub sessions: Vec<String>,
}
method!("findSessions": FindSessions => SessionIds);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionIds {
    pub ids: Vec<String>,
}

/// Makes uncommitted work another's, for certain: all of one owner's, or that of some changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Adopt {
    /// The id of the new change, chosen by the caller. A retry with it acts only once.
    pub id: String,
    /// The new owner: a session's name or id, or `person`.
    pub session: String,
    pub from: Option<String>,
    /// Ids, or enough of their starts.
    pub changes: Vec<String>,
    pub paths: Vec<WorkspacePath>,
}
method!("adopt": Adopt => Adopted);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adopted {
    /// The id of the change that records it, by which it can be undone.
    pub id: String,
    pub paths: Vec<WorkspacePath>,
}

/// A file in which something stands in an undo's way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conflict {
    pub path: WorkspacePath,
    /// The id of the change that cannot be taken back.
    pub change: String,
    /// A clause, such as "bob has changed lines 4-6 since".
    pub reason: String,
    /// Unified hunks that show the later work. May be empty.
    pub hunks: String,
}

/// Says who wrote each line of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blame {
    pub path: WorkspacePath,
}
method!("blame": Blame => Blamed);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blamed {
    /// They cover the file, in order.
    pub runs: Vec<Run>,
}

/// Neighbouring lines with one author.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// The number of the first, from 1.
    pub line: usize,
    /// With their line breaks.
    pub text: String,
    /// A name, or `outside` for what no session wrote. `None` for committed lines.
    pub session: Option<String>,
    pub change: Option<String>,
    pub at: Option<WallMs>,
    /// Another session's command was running too, and may have written them.
    pub uncertain: bool,
}

/// Lists every session's uncommitted work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListWork {
    /// Also lists, as `person`, what a person and other programs have changed in the files that
    /// onepen has seen change.
    pub person: bool,
    /// Of a session that has hundreds of files, lists only the newest few.
    pub brief: bool,
}
method!("listWork": ListWork => Works);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Works {
    /// By name. A subagent's work is listed with that of the session at the top of its line.
    pub work: Vec<SessionWork>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionWork {
    pub session: String,
    pub session_id: String,
    #[serde(default)]
    pub task: Option<String>,
    /// When the newest of this work was done.
    #[serde(default)]
    pub at: WallMs,
    pub files: Vec<WorkedOn>,
    /// How many more files a brief list has passed over.
    #[serde(default)]
    pub more: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkedOn {
    pub path: WorkspacePath,
    pub effect: Effect,
    /// Counts of lines.
    pub added: usize,
    pub removed: usize,
    /// Those on whose uncommitted lines this work builds, so that it cannot be committed alone.
    pub needs: Vec<String>,
    /// Some of the work in this file is uncertain: another session's command ran too.
    pub uncertain: bool,
    /// The work has made the file too large or unreadable, so the counts leave that out.
    #[serde(default, rename = "notKept", skip_serializing_if = "std::ops::Not::not")]
    pub not_kept: bool,
}

/// Gets the files of `HEAD` with the work of `sessions` alone, in order. Files that git ignores
/// are left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectWork {
    pub sessions: Vec<String>,
    pub paths: Vec<WorkspacePath>,
    /// Takes in the sessions' uncertain changes too.
    pub uncertain: bool,
    /// The last reply's `more`, for the next page.
    pub after: Option<WorkspacePath>,
    /// What `HEAD` has, as git would check it out, for a single path that has a filter. The
    /// coordinator runs no filter.
    pub base: Option<KeptBytes>,
    /// The next commit of these files will hold this work alone, so the rest goes on.
    pub committing: bool,
}
method!("selectWork": SelectWork => Selection);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// `HEAD`'s commit.
    pub head: Option<String>,
    pub files: Vec<Selected>,
    /// The ids of the sessions' uncertain changes, which are left out.
    pub uncertain: Vec<String>,
    #[serde(default, rename = "leftOut")]
    pub left_out: Vec<LeftOut>,
    /// The files with the sessions' work that git ignores.
    #[serde(default)]
    pub ignored: Vec<WorkspacePath>,
    /// Set if there is another page.
    pub more: Option<WorkspacePath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Selected {
    #[serde(flatten)]
    pub file: WorkedOn,
    /// `None` for a deleted file.
    pub content: Option<KeptBytes>,
    /// The mode that the file has on disk.
    pub mode: Option<u32>,
    /// The sessions made the file, or changed its mode.
    pub sets_mode: bool,
    /// `HEAD` has it with CRLF, which git then does not convert.
    pub crlf: bool,
    /// What the file would have without the work that it `needs`, if that is why it needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// Says how one of the session's shell commands has ended. After a failure, the reply says what
/// others have changed since it last passed, or else since any of the session's commands did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandEnded {
    pub text: String,
    pub passed: bool,
}
method!("commandEnded": CommandEnded => ChangedSince);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangedSince {
    /// If no command has passed yet, `changed` is the others' uncommitted work.
    pub has_passed: bool,
    /// Newest first.
    pub changed: Vec<ChangedBy>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangedBy {
    /// A name, or `person` for all that is no session's.
    pub session: String,
    pub paths: Vec<WorkspacePath>,
}

/// For a person: erases the stored contents of a file, or of all that a folder has held.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forget {
    pub path: WorkspacePath,
}
method!("forget": Forget => Forgotten);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forgotten {
    /// How many versions were erased.
    pub versions: usize,
    /// The files that they were of, with the names that those have had before and since.
    pub paths: Vec<WorkspacePath>,
    /// Other files that hold the same bytes now, for which those stay stored.
    pub copies: Vec<WorkspacePath>,
}
