//! The files that keep a session guarded, which no session may change.

use crate::WorkspacePath;

/// onepen's own settings, in a workspace and in those nested in it.
const SETTINGS: &str = ".onepen.toml";

/// onepen's settings, and what the hosts declare. The default has no host's.
#[derive(Clone, Debug)]
pub struct GuardFiles {
    /// In lower case, and relative to the workspace's root.
    pub of_hosts: Vec<&'static str>,
    /// Whether the file at a path differs between two versions only by approvals that its host saves.
    pub only_approves: fn(&str, [Option<&[u8]>; 2]) -> bool,
}

impl Default for GuardFiles {
    fn default() -> Self {
        Self { of_hosts: Vec::new(), only_approves: |_, _| false }
    }
}

impl GuardFiles {
    pub fn paths(&self) -> impl Iterator<Item = &'static str> {
        self.of_hosts.iter().copied().chain([SETTINGS])
    }

    /// Whether `path` is one, in any spelling that some volume accepts.
    pub fn has(&self, path: &WorkspacePath) -> bool {
        let path = path.plainest();
        self.of_hosts.contains(&path.as_str()) || path.rsplit('/').next() == Some(SETTINGS)
    }
}
