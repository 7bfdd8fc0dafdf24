//! One storage call of the coordinator, and the ways in which a test can make it fail.

use std::{cell::Cell, fmt, sync::Arc};

use parking_lot::Mutex;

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

/// Picks one durable boundary: a call that writes or flushes. The writes in a row with which
/// SQLite logs one transaction count as one.
#[derive(Default)]
pub struct Trap(Mutex<Option<usize>>);

impl Trap {
    /// Lets `boundaries` pass from now on, and picks the next.
    pub fn set(&self, boundaries: Option<usize>) {
        *self.0.lock() = boundaries;
    }

    pub fn springs_at(&self, step: &Step) -> bool {
        thread_local!(static LOGGING: Cell<bool> = const { Cell::new(false) });
        let logging = (step.store, step.access) == (Store::Journal, Access::Data);
        if (LOGGING.replace(logging) && logging) || step.access == Access::Read {
            return false;
        }
        let mut left = self.0.lock();
        let springs = *left == Some(0);
        *left = left.and_then(|left| left.checked_sub(1));
        springs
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
