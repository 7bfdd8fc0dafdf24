//! Changes: file actions under one id, all or none.

use serde::{Deserialize, Serialize};

use crate::{
    Refusal, Version, WorkspacePath,
    claim::Fence,
    method,
    read::Receipt,
    records::{ChangeRecord, Freeze},
};

/// Makes a change. Whatever is decided about it comes back as a result; an RPC error means that
/// this request did nothing and recorded nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApplyFileChange {
    /// Chosen by the caller. A retry with the same actions returns the first result.
    pub id: String,
    /// No two may name one file.
    pub actions: Vec<Action>,
    /// The caller's receipts for the paths named, oldest first.
    #[serde(default)]
    pub receipts: Vec<Receipt>,
    /// The claims that the caller believes it holds on or above those paths.
    #[serde(default)]
    pub claims: Vec<Fence>,
    /// The caller's umask, for new files and folders. The default is `0o022`.
    #[serde(default)]
    pub umask: Option<u32>,
    /// Asks for each file's text before and after, for a host's diff view. A retry omits it.
    #[serde(default)]
    pub with_texts: bool,
    /// The model may have planned this call before it got the replies whose `shown` receipts are
    /// presented. Those then allow only a call that quotes what nothing but they showed.
    #[serde(default)]
    pub planned_early: bool,
}
method!("applyFileChange": ApplyFileChange => ChangeResult);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Action {
    /// Makes a file where none is.
    Create { path: WorkspacePath, content: String },
    /// Creates the file or replaces it, merging with what others did since the caller's view.
    Write { path: WorkspacePath, content: String },
    Edit {
        path: WorkspacePath,
        old: String,
        new: String,
        #[serde(default)]
        all: bool,
    },
    /// Each applies to the text that those before it leave.
    Edits { path: WorkspacePath, edits: Vec<Edit> },
    Patch {
        path: WorkspacePath,
        hunks: Vec<Hunk>,
        #[serde(default)]
        move_to: Option<WorkspacePath>,
    },
    Delete {
        path: WorkspacePath,
        /// What a unified diff says that the file holds. Anything else refuses the change.
        #[serde(default)]
        expect: Option<String>,
    },
    /// Never overwrites.
    Rename { from: WorkspacePath, to: WorkspacePath },
}

impl Action {
    /// The file acted on; for a move, its source.
    pub fn path(&self) -> &WorkspacePath {
        match self {
            Self::Create { path, .. }
            | Self::Write { path, .. }
            | Self::Edit { path, .. }
            | Self::Edits { path, .. }
            | Self::Patch { path, .. }
            | Self::Delete { path, .. }
            | Self::Rename { from: path, .. } => path,
        }
    }

    pub fn destination(&self) -> Option<&WorkspacePath> {
        match self {
            Self::Patch { move_to, .. } => move_to.as_ref(),
            Self::Rename { to, .. } => Some(to),
            Self::Create { .. }
            | Self::Write { .. }
            | Self::Edit { .. }
            | Self::Edits { .. }
            | Self::Delete { .. } => None,
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &WorkspacePath> {
        std::iter::once(self.path()).chain(self.destination())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub old: String,
    pub new: String,
    #[serde(default)]
    pub all: bool,
}

/// One hunk of a patch. Its lines carry no line breaks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Hunk {
    /// Lines that come before the hunk, in order: the envelope's `@@ text`.
    pub after: Vec<String>,
    /// A unified diff's first old line. It only chooses between equal matches.
    pub line: Option<usize>,
    pub lines: Vec<HunkLine>,
    /// The indices of the lines that end in CRLF, in order. If there are any, and they are right
    /// for the old lines, the new lines get these endings and not their neighbours'.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub crlf: Vec<usize>,
    /// The hunk ends where the file does.
    pub at_end: bool,
    /// Whether the file ends in a line break afterwards, where the patch says so.
    pub final_newline: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HunkLine {
    Keep(String),
    Remove(String),
    Add(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Applied,
    /// Every file is as it was.
    Rejected,
    /// The paths are frozen until recovery or a person decides.
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeResult {
    pub id: String,
    pub outcome: Outcome,
    /// Why, unless the outcome is `applied`.
    pub refusal: Option<Refusal>,
    /// One for each action, if applied.
    pub files: Vec<FileResult>,
    /// Text that the model must be given whole, since it comes with receipts.
    pub shown: Vec<Shown>,
    /// Presented claims that have ended. The refusal tells of them, and the client drops them.
    pub lost_claims: Vec<Fence>,
}

impl ChangeResult {
    /// A result that says nothing but how the change ended.
    pub fn bare(id: String, outcome: Outcome, refusal: Option<Refusal>) -> Self {
        Self { id, outcome, refusal, files: Vec::new(), shown: Vec::new(), lost_claims: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Created,
    Updated,
    Deleted,
    Renamed,
    Unchanged,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileResult {
    /// For a move, the destination.
    pub path: WorkspacePath,
    pub from: Option<WorkspacePath>,
    pub effect: Effect,
    pub version: Option<Version>,
    /// The places changed by an edit or a patch.
    pub places: usize,
    /// The line, from 1, of the first of those places.
    pub line: Option<usize>,
    /// These take the place of the receipts presented for the action, and count at once.
    pub receipts: Vec<Receipt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub texts: Option<Texts>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Texts {
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Who changed a file and how, or the lines that a refusal is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shown {
    pub path: WorkspacePath,
    /// A heading and its lines, ready for a model, without a final line break.
    pub text: String,
    /// Counts once `text` has reached the model.
    pub receipt: Option<Receipt>,
}

/// Reports one of the session's changes, after checking the evidence of an open one again. An id
/// that is not known is recorded as `rejected`, so that a late request cannot act.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MutationStatus {
    pub id: String,
}
method!("mutationStatus": MutationStatus => ChangeRecord);

/// As [`MutationStatus`], but it records nothing, and if the session has no change with this id it
/// reports the newest of any other. That suits callers whose ids are random.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FindChange {
    pub id: String,
}
method!("findChange": FindChange => FoundChange);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundChange {
    pub change: Option<ChangeRecord>,
}

/// Checks the evidence of every open change again, and clears finished ones out of staging.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reconcile {}
method!("reconcile": Reconcile => Reconciled);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reconciled {
    pub frozen: Vec<Freeze>,
    /// Names in staging that onepen cannot account for, and so keeps.
    pub residue: Vec<String>,
}
