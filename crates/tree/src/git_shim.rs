//! Puts this binary where a command finds it under the name `git`.

use std::{
    env::{consts::EXE_SUFFIX, current_exe},
    fs, io,
    path::{Path, PathBuf},
};

use onepen_git::missing_is_fine;
use onepen_protocol::command::GIT_SHIM_FOLDER;

/// Makes the folder that holds the `git` shim, in onepen's state, and returns it.
pub fn install_git_shim(state_dir: &Path) -> io::Result<PathBuf> {
    let (folder, program) = (state_dir.join(GIT_SHIM_FOLDER), current_exe()?);
    let (shim, fresh) = (folder.join(format!("git{EXE_SUFFIX}")), folder.join("fresh"));
    let identity = |file: fs::Metadata| Some((file.len(), file.modified().ok()?));
    if shim.symlink_metadata().ok().and_then(identity) == identity(program.metadata()?) {
        return Ok(folder);
    }
    fs::create_dir_all(&folder)?;
    // A coordinator that was killed may have left it.
    missing_is_fine(fs::remove_file(&fresh))?;
    let installed =
        crate::platform::alias(&program, &fresh).and_then(|()| fs::rename(&fresh, shim));
    missing_is_fine(fs::remove_file(&fresh))?;
    installed.map(|()| folder)
}
