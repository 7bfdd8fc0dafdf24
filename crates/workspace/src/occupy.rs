//! Becoming a workspace's one coordinator, and noticing when that has stopped making sense.

use std::{
    io,
    path::{Path, PathBuf},
};

use onepen_protocol::{Code, Refusal};
use parking_lot::Mutex;

use crate::{
    Holder, Listener, Workspace,
    files::{self, cannot, shown},
    git, lock, private,
    state::{self, Folder, JOURNAL, RECORD, Record},
    sys,
};

#[derive(Debug)]
pub enum OccupyError {
    Held(Holder),
    Refused(Refusal),
}

impl From<Refusal> for OccupyError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// The locks of the one coordinator. They last until this is dropped or the process dies.
pub struct WorkspaceLock {
    state: PathBuf,
    staging: PathBuf,
    endpoint: PathBuf,
    /// Paths, and what each named when it was first relied on.
    pinned: Mutex<Vec<(PathBuf, Option<sys::FileId>)>>,
    // Fields drop in order, so whoever gets the workspace's lock finds the rest free.
    _pid: Option<sys::Lock>,
    _state_lock: sys::Lock,
    _marks: Vec<sys::Mark>,
    _lock: sys::Lock,
}

impl Workspace {
    /// Takes the workspace's lock and its state's, making the state and staging if need be.
    pub fn occupy(&self) -> Result<WorkspaceLock, OccupyError> {
        let root = self.root();
        if let Some(holder) = self.holder() {
            return Err(OccupyError::Held(holder));
        }
        // A work tree is routed to by those around it. Any other root would share its files with
        // them, so it marks them all.
        let around: Vec<_> = match git::dir_of(root) {
            Some(_) => Vec::new(),
            None => root.ancestors().skip(1).collect(),
        };
        let marks = around.iter().filter_map(|folder| sys::mark(folder).ok()).collect();
        refuse_overlap(root, &around)?;

        let private = private::make(root)?;
        let lock = lock::take(&sys::workspace_lock(root, &private))?
            .ok_or_else(|| OccupyError::Held(self.holder().unwrap_or(Holder { pid: None })))?;
        // Of two that start at once, each has announced itself by now, so one sees the other.
        refuse_overlap(root, &around)?;
        let pid = lock::publish_pid(&private)?;

        let folder = Folder::at(root).map_err(cannot("inspect", root))?;
        let state = Record::of(root).map_or_else(|| state::unrecorded(&folder), |r| Ok(r.state))?;
        let state_lock = occupy_state(&state, root)?;
        let staging = private.join(private::STAGING);
        files::make_private(&staging)?;
        let endpoint = sys::endpoint_for(&state).map_err(cannot("make an endpoint for", &state))?;
        Record { folder, state: state.clone(), endpoint: endpoint.clone() }.write(&private)?;

        let pinned = [root.to_owned(), state.clone(), staging.clone(), private.join(RECORD)];
        Ok(WorkspaceLock {
            state,
            staging,
            endpoint,
            pinned: Mutex::new(pinned.map(pin).into()),
            _pid: pid,
            _state_lock: state_lock,
            _marks: marks,
            _lock: lock,
        })
    }
}

fn refuse_overlap(root: &Path, around: &[&Path]) -> Result<(), Refusal> {
    if let Some(outer) = around.iter().find(|folder| lock::holder_of(folder).is_some()) {
        return Err(Code::WorkspaceOverlap.refuse(
            format!("{} is inside {}, which onepen is serving.", shown(root), shown(outer)),
            "Start in that folder, or run `onepen stop` there first.",
        ));
    }
    if sys::is_marked(root) {
        return Err(Code::WorkspaceOverlap.refuse(
            format!("onepen is serving a folder inside {} as a workspace.", shown(root)),
            "Start in that folder, which has a .onepen folder, or run `onepen stop` there first.",
        ));
    }
    Ok(())
}

fn occupy_state(state: &Path, root: &Path) -> Result<sys::Lock, Refusal> {
    files::make_private(state)?;
    if state::is_within(state, root) {
        files::hide_from_git(state).map_err(cannot("write in", state))?;
    }
    // A killed coordinator's locks come free one by one, so this one may lag the workspace's.
    let mut patience = files::Patience::new();
    loop {
        match lock::take(&sys::state_lock(state))? {
            Some(lock) => return Ok(lock),
            None if patience.pause() => {}
            None => {
                return Err(Code::CoordinatorUnavailable.refuse(
                    format!("Another coordinator is using the state in {}.", shown(state)),
                    "Stop it with `onepen stop` in its workspace, then try again.",
                ));
            }
        }
    }
}

fn pin(path: PathBuf) -> (PathBuf, Option<sys::FileId>) {
    let id = sys::identify(&path).ok();
    (path, id)
}

impl WorkspaceLock {
    pub fn state_dir(&self) -> &Path {
        &self.state
    }

    pub fn staging_dir(&self) -> &Path {
        &self.staging
    }

    /// Opens the owner-only endpoint that the workspace's record names.
    pub fn listen(&self) -> io::Result<Listener> {
        let listener = sys::Listener::bind(&self.endpoint)?;
        let relied_on = listener.file().map(Path::to_owned).into_iter();
        self.pinned.lock().extend(relied_on.chain([self.state.join(JOURNAL)]).map(pin));
        Ok(Listener(listener))
    }

    /// Whether the root, staging, the state, `journal.db` in it, the endpoint and the record of it
    /// are still what they were at [`listen`](Self::listen).
    pub fn is_intact(&self) -> bool {
        self.pinned.lock().iter().all(|(path, id)| sys::identify(path).ok() == *id)
    }
}
