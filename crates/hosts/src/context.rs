//! The project in which hosts are protected.

use std::env;
use std::path::Path;

use anyhow::{Context as _, Result};
use onepen_git::Git;
use onepen_workspace::Workspace;

use crate::system::text_of;

/// Where a host is to be protected, and by which binary.
pub struct Context {
    pub workspace: Workspace,
    /// This binary. Settings name it in full, because hosts differ in the `PATH` that they pass
    /// on, and because npm's launcher would add the start of Node.js to every hook.
    pub exe: String,
}

impl Context {
    pub fn new(workspace: Workspace) -> Result<Self> {
        // macOS gives the link that was run, which a version manager may make anew for each shell.
        let exe = env::current_exe().and_then(dunce::canonicalize);
        Ok(Self { workspace, exe: text_of(&exe.context("onepen cannot find its own binary")?)? })
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    /// `info/exclude`, if the project is a git work tree.
    pub(crate) fn git_exclude_file(&self) -> Result<Option<String>> {
        let ask = |_| Git::confined(self.root()).ask(&["rev-parse", "--git-path", "info/exclude"]);
        Ok(self.workspace.git_dir().map(ask).transpose()?)
    }

    /// Whether git tracks the file that `path` leads to.
    pub fn is_tracked(&self, path: impl AsRef<Path>) -> Result<bool> {
        let path = self.root().join(path);
        let path = dunce::canonicalize(&path).unwrap_or(path);
        let (Some(_), Ok(path)) = (self.workspace.git_dir(), path.strip_prefix(self.root())) else {
            return Ok(false);
        };
        let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        Ok(!Git::confined(self.root()).ask(&["ls-files", "--", &path])?.is_empty())
    }
}
