//! Locks that die with their process, and who holds a workspace's.
//!
//! Looking at a lock shares it for a moment. Whoever wants it can tell such a look from a holder,
//! and waits it out, so no look makes a starting coordinator give up.

use std::{
    io::{self, Write},
    path::Path,
};

use onepen_protocol::{Code, Refusal};

use crate::{
    Workspace,
    files::{self, Patience, cannot, shown},
    private, sys,
};

/// In the private folder: the holder's pid. It counts only while this file is locked too.
const PID: &str = "pid";

#[derive(Clone, Copy, Debug)]
pub struct Holder {
    /// Unknown for a moment after the lock is taken, or if the record of it was deleted.
    pub pid: Option<u32>,
}

impl Workspace {
    /// The coordinator that holds the lock now, paused or not.
    pub fn holder(&self) -> Option<Holder> {
        holder_of(self.root())
    }
}

pub fn holder_of(root: &Path) -> Option<Holder> {
    let private = private::find(root);
    sys::is_locked(&sys::workspace_lock(root, &private)).then(|| Holder { pid: pid_in(&private) })
}

fn pid_in(private: &Path) -> Option<u32> {
    let path = private.join(PID);
    if !sys::is_locked(&path) {
        return None;
    }
    files::read_text(&path)?.strip_suffix('\n')?.parse().ok()
}

/// Takes a lock, or gives `None` if it has a holder.
pub fn take(path: &Path) -> Result<Option<sys::Lock>, Refusal> {
    let refused = |cause: io::Error| {
        Code::CoordinatorUnavailable.refuse(
            format!("{} cannot be locked: {cause}.", shown(path)),
            "Keep it on a local volume, where no other program locks it.",
        )
    };
    let mut patience = Patience::new();
    loop {
        if let Some(lock) = sys::try_lock(path).map_err(refused)? {
            return Ok(Some(lock));
        }
        if sys::is_locked(path) {
            return Ok(None);
        }
        if !patience.pause() {
            return Err(refused(io::Error::other("another program keeps a shared lock on it")));
        }
    }
}

/// Names this process as the holder, for as long as the result lives.
pub fn publish_pid(private: &Path) -> Result<Option<sys::Lock>, Refusal> {
    let path = private.join(PID);
    // The file is whole before it is locked, so a locked one never names an earlier holder.
    files::create_anew(&path)
        .and_then(|mut file| file.write_all(format!("{}\n", std::process::id()).as_bytes()))
        .map_err(cannot("write", &path))?;
    take(&path)
}
