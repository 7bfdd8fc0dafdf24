//! What a scan has found.

use std::collections::BTreeSet;

use onepen_journal::{
    checkpoint::{FileState, LastSeen},
    contents::Blob,
};
use onepen_protocol::WorkspacePath;
use onepen_tree::Probe;

/// A file that differs from the checkpoint, or that must be judged again.
pub(crate) struct Sighting {
    pub path: WorkspacePath,
    pub before: LastSeen,
    /// The commit that the path's record follows.
    pub head: Option<String>,
    pub after: Option<FileState>,
    /// The bytes of `after`, unless they are stored.
    pub blob: Option<Blob>,
    pub probe: Probe,
    pub has_record: bool,
}

#[derive(Default)]
pub(crate) struct Scanned {
    pub changed: Vec<Sighting>,
    /// These have just become too large or unreadable. `after` says nothing of them.
    pub unreadable: Vec<Sighting>,
    /// These hold a session's work, and their folders have become work trees of their own. Each is
    /// still to be [kept or let go](crate::tracker::Tracker::keep_nested).
    pub nested: Vec<Sighting>,
    /// These were too large or unreadable, and are gone or replaced.
    pub destroyed: Vec<Sighting>,
    /// These changed while they were read.
    pub unsteady: BTreeSet<WorkspacePath>,
}
