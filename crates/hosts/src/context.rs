//! The project in which hosts are protected.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};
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

    /// Runs git at the root, and returns what it printed if it succeeded.
    pub(crate) fn git(&self, args: &[&str]) -> Option<String> {
        self.workspace.git_dir()?;
        let output = Command::new("git").args(args).current_dir(self.root()).output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        output.status.success().then(|| text.trim_end_matches(['\r', '\n']).to_owned())
    }

    /// Whether git tracks the file that `path` leads to.
    pub fn is_tracked(&self, path: impl AsRef<Path>) -> bool {
        let path = self.root().join(path);
        let path = dunce::canonicalize(&path).unwrap_or(path);
        path.strip_prefix(self.root()).is_ok_and(|path| {
            let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            self.git(&["ls-files", "--error-unmatch", "--", &path]).is_some()
        })
    }
}
