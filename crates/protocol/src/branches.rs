//! Bringing what git has into the shared tree.

use serde::{Deserialize, Serialize};

use crate::{WorkspacePath, method, resolve::KeptBytes};

/// Merges files that git has stored into the tree, and moves `HEAD` with its index, all or none.
/// This is how `onepen commit` and `onepen sync` end. A retry with the id acts only once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MergeIn {
    pub id: String,
    /// The session whose commit a hook has changed so. Without one it is a sync, and nobody's work.
    pub session: Option<String>,
    pub files: Vec<Incoming>,
    /// Where the tree's own changes overlap, they stand. Otherwise nothing is changed.
    pub keep: bool,
    /// The caller has prepared a move of `HEAD` in the git folder, under the same id.
    pub moves_head: bool,
    pub umask: Option<u32>,
}
method!("mergeIn": MergeIn => MergedIn);

/// A file gets what changed from `old` to `new`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Incoming {
    pub path: WorkspacePath,
    /// Where `old` is, if the file has moved.
    pub from: Option<WorkspacePath>,
    pub old: Option<Stored>,
    pub new: Option<Stored>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stored {
    /// Git's mode.
    pub mode: u32,
    pub object: String,
    /// For a file with a filter, since the coordinator runs none.
    pub checked_out: Option<KeptBytes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum MergedIn {
    Done {
        /// How many files have changed. If any, the change has the request's id.
        files: usize,
        kept: Vec<Overlap>,
    },
    /// Nothing was changed.
    Overlaps(Vec<Overlap>),
    /// `HEAD` or the index has changed since the move was prepared. Nothing was changed.
    Stale,
}

/// A place that both the tree and the incoming file have changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlap {
    pub path: WorkspacePath,
    /// Ranges of line numbers, from 1. None stands for the whole file.
    pub lines: Vec<std::ops::Range<usize>>,
}
