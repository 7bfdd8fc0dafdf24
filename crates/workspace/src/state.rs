//! Where a workspace's state is.
//!
//! The workspace records its state, and the state names its workspace by identity. The record
//! counts only if the two agree, so a moved tree keeps its history and a copy starts its own.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use onepen_disk::Identity;
use onepen_protocol::{Code, Refusal, WorkspacePath};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Workspace,
    files::{self, cannot},
    private, sys,
};

/// The journal's name in the state folder.
pub const JOURNAL: &str = "journal.db";
pub const HOME_VARIABLE: &str = "ONEPEN_HOME";
/// In the private folder: a [`Record`].
pub const RECORD: &str = "state.json";
/// In the state folder: a [`Folder`].
const OWNER: &str = "workspace.json";

/// A workspace's root, and where it was last seen.
#[derive(Serialize, Deserialize)]
pub struct Folder {
    root: String,
    identity: Identity,
}

impl Folder {
    pub fn at(root: &Path) -> io::Result<Self> {
        Ok(Self { root: root.to_string_lossy().into(), identity: sys::identify(root)?.identity })
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.root)
    }

    pub fn is(&self, root: &Path) -> bool {
        let Ok(here) = sys::identify(root) else { return false };
        // A snapshot of a volume repeats its identities, while the original stays where it was.
        let is_snapshot = || {
            sys::identify(self.path())
                .is_ok_and(|there| there.identity == here.identity && there.volume != here.volume)
        };
        here.identity == self.identity && (self.path() == root || !is_snapshot())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub folder: Folder,
    pub state: PathBuf,
    /// The socket or the pipe of the last coordinator.
    pub endpoint: PathBuf,
}

impl Record {
    /// The record as it stands, which may have been copied from elsewhere.
    pub fn read(private: &Path) -> Option<Self> {
        files::read_json(&private.join(RECORD))
    }

    /// The record, if it counts.
    pub fn of(root: &Path) -> Option<Self> {
        Self::read(&private::find(root)).filter(|record| belongs(&record.state, root))
    }

    /// Ties the state to the workspace, and then the workspace to the state.
    pub fn write(&self, private: &Path) -> Result<(), Refusal> {
        let (owner, record) = (self.state.join(OWNER), private.join(RECORD));
        files::write_json(&owner, &self.folder).map_err(cannot("write", &owner))?;
        files::write_json(&record, self).map_err(cannot("write", &record))
    }
}

impl Workspace {
    /// Where the journal is, if this workspace has one. It creates nothing.
    pub fn state_dir(&self) -> Option<PathBuf> {
        let root = self.root();
        Record::of(root)
            .map(|record| record.state)
            .or_else(|| unrecorded(&Folder::at(root).ok()?).ok().filter(|it| belongs(it, root)))
    }

    /// The work trees inside this one that have a journal, each with its place.
    pub fn served_below(&self) -> Vec<(WorkspacePath, Self)> {
        let inside = |state: fs::DirEntry| {
            let folder: Folder = files::read_json(&state.path().join(OWNER))?;
            let names = folder.path().strip_prefix(self.root()).ok()?.iter();
            let names = names.map(|name| name.to_str()).collect::<Option<Vec<_>>>()?;
            let (place, tree) =
                (WorkspacePath::parse(&names.join("/")).ok()?, Self::around(folder.path())?);
            (tree.root() == folder.path() && tree.state_dir()? == state.path())
                .then_some((place, tree))
        };
        let home = self.state_dir().and_then(|state| fs::read_dir(state.parent()?).ok());
        let mut trees: Vec<_> = home.into_iter().flatten().flatten().filter_map(inside).collect();
        trees.sort_by(|a, b| a.0.cmp(&b.0));
        trees
    }
}

fn belongs(state: &Path, root: &Path) -> bool {
    state.is_absolute()
        && sys::is_mine(state)
        && files::read_json::<Folder>(&state.join(OWNER)).is_some_and(|folder| folder.is(root))
}

/// The state of a workspace without a record. Its name follows from the folder, so deleting the
/// record loses no history.
pub fn unrecorded(folder: &Folder) -> Result<PathBuf, Refusal> {
    let mut home = state_home()?;
    // Tools can reach a home that is in the workspace, but nothing in a folder of this name.
    if is_within(&home, folder.path()) {
        home.push(private::IN_ROOT);
    }
    let name = folder.path().file_name().unwrap_or_default().to_string_lossy();
    let label: String = name.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    let Identity { id: [low, high], born } = folder.identity;
    let digest = digest(format!("{low} {high} {born} {}", folder.root).as_bytes());
    Ok(home.join(format!("{label}-{digest}").trim_start_matches('-')))
}

/// Whether a folder, made or not, lies in the workspace.
pub fn is_within(folder: &Path, root: &Path) -> bool {
    let made = folder.ancestors().find_map(|folder| sys::canonicalize(folder).ok());
    made.is_some_and(|made| made.starts_with(root))
}

/// `ONEPEN_HOME`, or else onepen's part of the per-user state folder. It creates nothing.
pub fn state_home() -> Result<PathBuf, Refusal> {
    chosen_home().or_else(|| Some(sys::state_home()?.join("onepen"))).ok_or_else(|| {
        Code::StorageError.refuse(
            "This user has no home folder for onepen's state.",
            "Set ONEPEN_HOME to a folder outside the project.",
        )
    })
}

/// `ONEPEN_HOME`, made absolute.
pub fn chosen_home() -> Option<PathBuf> {
    std::path::absolute(env::var_os(HOME_VARIABLE)?).ok()
}

/// A short name that no other input will get.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}
