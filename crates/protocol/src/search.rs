//! A person's search of the whole history.

use serde::{Deserialize, Serialize};

use crate::{WorkspacePath, method, records::ChangeRecord};

/// For a person: lists changes in short, newest first. It follows files through their moves, and
/// ignores case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchChanges {
    /// Names or ids; their subagents are included. None: everybody.
    pub sessions: Vec<String>,
    /// A file or a folder.
    pub path: Option<WorkspacePath>,
    /// In the place of `path`: a part of a path, of a command or of a session's name.
    pub text: Option<String>,
    /// Only changes with a lower `seq`, for the next page.
    pub before: Option<u64>,
    /// At most 1,000, which is the default.
    pub limit: Option<usize>,
}
method!("searchChanges": SearchChanges => Found);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub changes: Vec<FoundChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundChange {
    /// With no `files` and no `kept`, and with a few of its `paths`, those that fit first.
    #[serde(flatten)]
    pub change: ChangeRecord,
    /// How many paths it has in all.
    pub path_count: usize,
}
