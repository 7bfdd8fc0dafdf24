//! Volumes on which onepen works, but promises less.

use std::path::Path;

use crate::{Workspace, files::shown, sys};

/// How the folders of sync clients are named, alone or followed by an account.
const SYNCED: &[&str] =
    &["OneDrive", "Dropbox", "Google Drive", "My Drive", "iCloudDrive", "Nextcloud"];
/// Where macOS keeps iCloud Drive and every other file provider.
const SYNCED_IN_LIBRARY: &[&str] = &["Library/Mobile Documents", "Library/CloudStorage"];

#[derive(Clone, Copy)]
pub enum Weakness {
    Network,
    Fat,
    Synced,
}

impl Weakness {
    fn clause(self) -> &'static str {
        match self {
            Self::Network => {
                "is on a network or shared volume, where the lock may not stop another machine \
                 and a flush may not reach the disk"
            }
            Self::Fat => {
                "is on a FAT volume, which has no hard links, stable file ids, owners or journal, \
                 so an edit may be refused and a power cut can lose or freeze a change"
            }
            Self::Synced => {
                "is in a cloud-synced folder, whose client replaces files at any time and may \
                 forbid the steps of an edit"
            }
        }
    }
}

impl Workspace {
    /// Sentences on a volume that weakens the promises: network, FAT, cloud-synced.
    pub fn volume_warnings(&self) -> Vec<String> {
        let root = ("workspace", self.root().to_owned(), "Move it to a local folder.");
        let state = self.state_dir().map(|dir| ("state", dir, "Keep ONEPEN_HOME on a local disk."));
        let mut warnings = Vec::new();
        for (what, path, hint) in [root].into_iter().chain(state) {
            let synced = is_synced(&path).then_some(Weakness::Synced);
            warnings.extend(
                (sys::weakness_of(&path).into_iter().chain(synced))
                    .map(|it| format!("The {what} {} {}. {hint}", shown(&path), it.clause())),
            );
        }
        warnings
    }
}

fn is_synced(path: &Path) -> bool {
    path.ancestors().any(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let mut accounts = SYNCED.iter().filter_map(|client| name.strip_prefix(client));
        accounts.any(|rest| rest.is_empty() || rest.starts_with(" - ") || rest.starts_with(" ("))
            || SYNCED_IN_LIBRARY.iter().any(|place| folder.ends_with(place))
    })
}
