//! What made a change.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Write,
    Edit,
    Patch,
    Rename,
    Delete,
    /// What a shell command changed.
    Command,
    /// As `Command`, where another may have changed it instead.
    Uncertain,
    /// It restores what a command may not change.
    PutBack,
    /// What an editor or another program changed.
    Outside,
    Undo,
    /// What `onepen sync`, or its undo, brought into the files. It is nobody's work.
    Sync,
    /// What a git hook made of a session's commit.
    Hook,
    /// It gives work to another owner, and changes no file.
    Adopt,
    /// A person ended others' claims on these paths. It changes no file.
    Free,
    /// A person's choice that ends a freeze.
    Resolve,
    /// It keeps an id that was asked about from being used.
    Status,
}

impl ChangeKind {
    /// Whether it comes of a scan, which records the work in its files along with it.
    pub fn is_scanned(self) -> bool {
        matches!(self, Self::Command | Self::Uncertain | Self::PutBack | Self::Outside)
    }

    pub fn is_command(self) -> bool {
        matches!(self, Self::Command | Self::Uncertain)
    }
}

/// As the journal and the RPC spell it.
impl std::fmt::Display for ChangeKind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}
