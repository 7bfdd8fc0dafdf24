//! Puts this binary where a command finds it under the name `git`.

use std::{
    env::{consts::EXE_SUFFIX, current_exe},
    fs, io,
    path::{Path, PathBuf},
};

/// Makes the folder that holds the courtesy `git`, in onepen's state, and returns it.
pub fn install_courtesy(state_dir: &Path) -> io::Result<PathBuf> {
    let folder = state_dir.join(onepen_protocol::command::COURTESY_FOLDER);
    let fresh = folder.join("fresh");
    fs::create_dir_all(&folder)?;
    // A coordinator that was killed may have left it.
    let _ = fs::remove_file(&fresh);
    let installed = crate::platform::alias(&current_exe()?, &fresh)
        .and_then(|()| fs::rename(&fresh, folder.join(format!("git{EXE_SUFFIX}"))));
    // Half a copy would take the journal's room, and a rename onto another link to the same file
    // leaves both names.
    let _ = fs::remove_file(&fresh);
    installed.map(|()| folder)
}
