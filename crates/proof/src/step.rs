//! One storage call of the coordinator, and the ways in which a test can make it fail.

use std::{fmt, sync::Arc};

/// Is asked before every storage call. It may act, block or end the process, and says whether the
/// call fails.
pub type Hook = Arc<dyn Fn(&Step) -> Option<Fault> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Tree,
    Journal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Writes a file's contents, and so can stop half way.
    Data,
    /// Changes a name or a length, atomically.
    Entry,
    Flush,
}

#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub store: Store,
    pub access: Access,
    /// The name of the `Disk` method, or of SQLite's file method.
    pub call: &'static str,
    /// The last name that the call is given, if any.
    pub name: &'a str,
}

impl Step<'_> {
    /// Whether a crash just before this call can leave something else than one just after it.
    pub fn is_boundary(&self) -> bool {
        self.access != Access::Read
    }
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.{}({})", self.store, self.call, self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// `ENOSPC`.
    Full,
    /// `EROFS`.
    ReadOnly,
    /// `EIO`, and the call did nothing.
    Io,
    /// Half of the bytes are written, and then the volume is full.
    Short,
    /// `EIO`, although the call took effect.
    Late,
    /// The process is as good as killed: the call does nothing, and loses nothing.
    Dead,
}

impl Fault {
    /// The faults of a failing volume.
    pub const ALL: [Self; 5] = [Self::Full, Self::ReadOnly, Self::Io, Self::Short, Self::Late];

    /// Whether a real volume can answer `step` in this way.
    pub fn can_strike(self, step: &Step) -> bool {
        match self {
            Self::Io | Self::Dead => true,
            Self::Full | Self::ReadOnly => step.access != Access::Read,
            Self::Short => step.access == Access::Data,
            Self::Late => matches!(step.access, Access::Data | Access::Entry),
        }
    }
}
