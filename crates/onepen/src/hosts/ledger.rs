//! The record of what `setup` added to which file, which lets `off` restore each byte for byte.
//!
//! There is one ledger a user. It is kept out of the project, where a clone or an agent could
//! forge it, and because projects share the hosts' per-user files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use super::files;
use super::settings::Addition;

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    files: BTreeMap<PathBuf, Entry>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// The file without any layer. `None` is a missing file.
    original: Option<String>,
    /// The file as `setup` left it.
    written: Option<String>,
    /// The folders that were made for it, innermost first.
    folders: Vec<PathBuf>,
    layers: Vec<Layer>,
}

#[derive(Serialize, Deserialize)]
struct Layer {
    owner: Owner,
    addition: Addition,
}

/// One host's set-up in one project.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub root: PathBuf,
    pub host: String,
}

/// What has to happen to one file.
pub struct Rewrite {
    pub path: PathBuf,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Folders to remove with the file, if nothing else is in them.
    folders: Vec<PathBuf>,
}

impl Ledger {
    /// Keeps other set-ups out until the returned file is dropped.
    pub fn lock() -> Result<File> {
        let lock = File::create(files::store()?.join("setup.lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    pub fn load() -> Result<Self> {
        let path = files::store_path()?.join("setup.json");
        let Some(text) = files::read(&path)? else { return Ok(Self::default()) };
        serde_json::from_str(&text).with_context(|| {
            format!("{} is damaged; move it away, and run `onepen setup` again", path.display())
        })
    }

    pub fn save(&self) -> Result<()> {
        // It holds copies of settings, which may hold keys.
        files::write(&files::store()?.join("setup.json"), &serde_json::to_string(self)?, 0o600)
    }

    pub fn has(&self, owner: &Owner) -> bool {
        self.files.values().flat_map(|entry| &entry.layers).any(|layer| layer.owner == *owner)
    }

    /// Whether `setup` made this file, or would.
    pub fn makes(&self, path: &Path) -> bool {
        self.files.get(path).map_or_else(|| !path.exists(), |entry| entry.original.is_none())
    }

    /// Makes `additions` all that `owner` has added, and says which files must change for it.
    pub fn replace(
        &mut self,
        owner: &Owner,
        additions: &[(PathBuf, Addition)],
    ) -> Result<Vec<Rewrite>> {
        for (path, _) in additions {
            self.files.entry(path.clone()).or_default();
        }
        let mut rewrites = Vec::new();
        for (path, entry) in &mut self.files {
            let wanted: Vec<_> =
                additions.iter().filter(|(to, _)| to == path).map(|(_, new)| new).collect();
            if wanted.is_empty() && entry.layers.iter().all(|layer| layer.owner != *owner) {
                continue;
            }
            let rewrite = entry.replace(path, owner, &wanted);
            let rewrite = rewrite.with_context(|| format!("cannot change {}", path.display()))?;
            rewrites.extend((rewrite.from != rewrite.to).then_some(rewrite));
        }
        self.files.retain(|_, entry| !entry.layers.is_empty());
        Ok(rewrites)
    }
}

impl Entry {
    fn replace(&mut self, path: &Path, owner: &Owner, wanted: &[&Addition]) -> Result<Rewrite> {
        let from = files::read(path)?;
        if self.layers.is_empty() {
            let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
            self.folders = missing.map(Path::to_owned).collect();
        }
        if from != self.written {
            // Someone else has changed the file, and that change stays.
            let mut text = from.clone();
            for layer in self.layers.iter().rev() {
                let Some(present) = &text else { break };
                text = layer.addition.take_from(present, self.original.as_deref())?;
            }
            self.original = text;
        }
        let is_ours = |layer: &&Layer| layer.owner == *owner;
        let same = self.layers.iter().filter(is_ours).map(|layer| &layer.addition);
        let base = if same.eq(wanted.iter().copied()) {
            // Repeating a set-up must not move what is in place.
            from.clone()
        } else {
            self.layers.retain(|layer| layer.owner != *owner);
            let layer = |&new: &&Addition| Layer { owner: owner.clone(), addition: new.clone() };
            self.layers.extend(wanted.iter().map(layer));
            self.original.clone()
        };
        self.written = self
            .layers
            .iter()
            .try_fold(base, |text, layer| layer.addition.add_to(text.as_deref()).map(Some))?;
        let (to, folders) = (self.written.clone(), self.folders.clone());
        Ok(Rewrite { path: path.to_owned(), from, to, folders })
    }
}

impl Rewrite {
    pub fn apply(&self) -> Result<()> {
        match &self.to {
            Some(text) => files::write(&self.path, text, 0o666),
            None => fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display())),
        }
    }

    /// Removes the folders that were made for a file that is gone.
    pub fn tidy(&self) {
        for folder in &self.folders {
            // It fails for a folder that has something in it, which is what should happen.
            let _ = fs::remove_dir(folder);
        }
    }
}
