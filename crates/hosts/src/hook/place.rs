//! Whether the files that a host's own tool names are ones that agents share.

use std::path::Path;

use onepen_protocol::Refusal;
use onepen_workspace::{LastLink, Located, Workspace};

pub enum Place {
    /// In the agent's workspace or one nested in it, or where no tool may write.
    Here,
    /// In another workspace in which onepen is used.
    Other(Workspace),
    /// Such as a plan or a scratch file. The host may write it by itself.
    Unshared,
}

impl Place {
    /// The place of the first file that is shared. With no files, a call could write any.
    pub fn of_all(home: &Workspace, folder: &Path, files: &[String]) -> Result<Self, Refusal> {
        let state = onepen_workspace::state_home()?;
        let state = dunce::canonicalize(&state).unwrap_or(state);
        // A writer may follow a link, or replace it.
        for (file, last) in
            files.iter().flat_map(|file| [(file, LastLink::Follow), (file, LastLink::Keep)])
        {
            let Located::Outside(path) = home.locate(folder, file, last)? else {
                return Ok(Self::Here);
            };
            if path.starts_with(&state) {
                return Ok(Self::Here);
            }
            if let Some(other) = Workspace::around(&path)
                && other.state_dir().is_some()
            {
                return Ok(Self::Other(other));
            }
        }
        Ok(if files.is_empty() { Self::Here } else { Self::Unshared })
    }
}
