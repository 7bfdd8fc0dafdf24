//! Hosts that load a plugin of `plugins/`, which then talks to `onepen bridge`.
//!
//! Such a host has no project settings that it loads without asking. So `setup` installs a loader
//! for the user, and leaves a mark beside it for each project; agents elsewhere run as they did.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use onepen_protocol::Version;
use serde_json::json;

use crate::context::Context;
use crate::files;
use crate::settings::{Addition, Edit};

/// The name and the text of a file in `plugins/`.
macro_rules! plugin_file {
    ($name:literal) => {
        ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugins/", $name)))
    };
}
pub(crate) use plugin_file;

const SHARED: &[(&str, &str)] = &[
    plugin_file!("shared/bridge.mjs"),
    plugin_file!("shared/commit.mjs"),
    plugin_file!("shared/session.mjs"),
    plugin_file!("shared/sessions.mjs"),
];

/// The folder of the loader and the marks, in the host's own.
const FOLDER: &str = "onepen";

pub struct Plugin {
    /// The host's name.
    pub host: &'static str,
    /// The host's per-user folder.
    pub(crate) home: fn() -> Result<PathBuf>,
    /// What in that folder could switch the plugin off.
    pub(crate) guarded: &'static [&'static str],
    /// The entry module first.
    pub(crate) files: &'static [(&'static str, &'static str)],
}

impl Plugin {
    /// Puts this binary's plugin on disk, and returns its entry module.
    pub fn unpack(&self) -> Result<PathBuf> {
        Ok(files::bundle(&[self.files, SHARED].concat())?.join(self.files[0].0))
    }

    /// Whether `path` is in a project where `onepen setup` was run for the host.
    pub fn is_in_set_up_project(&self, path: &Path) -> Result<bool> {
        for folder in path.ancestors() {
            if self.mark(folder)?.try_exists()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a change to this resolved path could switch the plugin off.
    pub fn is_guard_file(&self, path: &Path) -> Result<bool> {
        let home = self.home()?;
        let own = self.guarded.iter().chain([&FOLDER]).map(|name| home.join(name));
        // Resolving gives the true case only of names that exist, and many volumes ignore it.
        let folded = |path: &Path| PathBuf::from(resolved(path).as_os_str().to_ascii_lowercase());
        let path = folded(path);
        Ok(own.chain([files::store_path()?]).any(|guard| path.starts_with(folded(&guard))))
    }

    /// In one spelling, so that every project adds the same text to a file that names it.
    pub(crate) fn home(&self) -> Result<PathBuf> {
        Ok(dunce::simplified(&resolved(&(self.home)()?)).to_owned())
    }

    /// The loader and this project's mark, and `entry`, by which the host finds the loader.
    pub(crate) fn edits(&self, cx: &Context, (entry, source): (&str, &str)) -> Result<Vec<Edit>> {
        let (host, root) = (self.host, cx.root().display());
        let note = format!("onepen protects {host} in this project:\n{root}\n");
        Ok(vec![
            Edit::new(self.home()?.join(FOLDER).join("loader.mjs"), Addition::File(loader(cx))),
            Edit::new(self.mark(cx.root())?, Addition::File(note)),
            Edit::new(self.home()?.join(entry), Addition::File(source.to_owned())),
        ])
    }

    fn mark(&self, root: &Path) -> Result<PathBuf> {
        let digest = Version::of(root.as_os_str().as_encoded_bytes()).to_string();
        Ok(self.home()?.join(FOLDER).join(format!("project-{}.txt", &digest[..16])))
    }
}

fn loader(cx: &Context) -> String {
    let (_, loader) = plugin_file!("shared/loader.mjs");
    loader.replace("\"ONEPEN_BINARY\"", &json!(cx.exe).to_string())
}

/// `path` with the links of its existing part followed.
fn resolved(path: &Path) -> PathBuf {
    let existing =
        |base: &Path| Some(fs::canonicalize(base).ok()?.join(path.strip_prefix(base).ok()?));
    path.ancestors().find_map(existing).unwrap_or_else(|| path.to_owned())
}
