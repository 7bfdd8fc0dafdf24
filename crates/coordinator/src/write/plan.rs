//! What a change is to do to each file.

use onepen_journal::{changes::FileRow, contents::Blob};
use onepen_ownership::LINK_MODE;
use onepen_protocol::change::Effect;

use crate::target::{Found, Target};

/// What to do to one file. Its target was looked at under the lock that is still held.
#[allow(clippy::large_enum_variant, reason = "a plan is short-lived, and its bytes outweigh it")]
pub(crate) enum Plan {
    /// Creates or replaces. `mode` is permission bits or [`LINK_MODE`]. Without one, a replaced
    /// file keeps its own, and a new file gets what the umask gives.
    Put {
        target: Target,
        content: Blob,
        mode: Option<u32>,
    },
    Delete {
        target: Target,
    },
    /// Never overwrites. With `content`, the file changes on its way.
    Move {
        from: Target,
        to: Target,
        content: Option<Blob>,
    },
    /// Only recorded.
    Leave {
        target: Target,
    },
}

impl Plan {
    /// The plan as the journal records it.
    pub(crate) fn row(&self) -> FileRow {
        let (Self::Put { target, .. }
        | Self::Delete { target }
        | Self::Move { from: target, .. }
        | Self::Leave { target }) = self;
        let (old, old_mode) =
            (target.blob().map(Blob::version), target.found.as_ref().map(Found::mode));
        let same = FileRow {
            path: target.path().clone(),
            source: None,
            effect: Some(Effect::Unchanged),
            old,
            new: old,
            old_mode,
            new_mode: old_mode,
        };
        match self {
            Self::Put { content, mode, .. } => FileRow {
                effect: Some(if old.is_some() { Effect::Updated } else { Effect::Created }),
                new: Some(content.version()),
                new_mode: mode.or(old_mode.filter(|&mode| mode != LINK_MODE)),
                ..same
            },
            Self::Delete { .. } => {
                FileRow { effect: Some(Effect::Deleted), new: None, new_mode: None, ..same }
            }
            Self::Move { to, content, .. } => FileRow {
                path: to.path().clone(),
                source: Some(target.path().clone()),
                effect: Some(Effect::Renamed),
                new: content.as_ref().map(Blob::version).or(old),
                ..same
            },
            Self::Leave { .. } => same,
        }
    }

    /// The old and new contents, which history keeps.
    pub(crate) fn blobs(&self) -> impl Iterator<Item = Blob> {
        let (found, content) = match self {
            Self::Put { target, content, .. } => (target.found.as_ref(), Some(content)),
            Self::Delete { target } => (target.found.as_ref(), None),
            Self::Move { from, content, .. } => (from.found.as_ref(), content.as_ref()),
            Self::Leave { .. } => (None, None),
        };
        found.map(|found| &found.blob).into_iter().chain(content).cloned()
    }
}
