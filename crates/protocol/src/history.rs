//! Seeing, undoing and picking out each session's work.
//!
//! Wherever `sessions` appears, it holds names or ids, and their subagents are included. `paths`
//! are files or folders, and none means all.

use serde::{Deserialize, Serialize};

use crate::{
    Refusal, WallMs, WorkspacePath, change::Effect, method, records::ChangeRecord,
    resolve::KeptBytes,
};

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
}

impl Hidden {
    /// The reason, as a clause for a person.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Binary => "not text",
            Self::Ignored => "git ignores this file, so no session is shown its history",
            Self::Gone => "the contents have aged out of history, or were forgotten",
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
#[serde(deny_unknown_fields)]
pub struct ListWork {}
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
    pub files: Vec<WorkedOn>,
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
    /// With `base`: the next commit of that file will hold this work alone, so the rest goes on.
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
