//! The record of what `setup` added to which file, which lets `off` restore each byte for byte.
//!
//! There is one record a user. It is kept out of the project, where a clone or an agent could
//! forge it, and because projects share the hosts' per-user files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::settings::Addition;

#[derive(Default, Serialize, Deserialize)]
pub struct SetupRecord {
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
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

impl SetupRecord {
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

    /// The host's set-ups, if every one is in a project that is gone.
    pub fn orphans(&self, host: &str) -> Vec<Owner> {
        let layers = self.files.values().flat_map(|entry| &entry.layers);
        let owners = layers.map(|layer| &layer.owner).filter(|owner| owner.host == host);
        let owners: BTreeSet<_> = owners.cloned().collect();
        let are_gone = owners.iter().all(|owner| owner.root.try_exists().is_ok_and(|is| !is));
        owners.into_iter().filter(|_| are_gone).collect()
    }

    /// Enters a set-up that is in a project's files and not on record, as after a move, a copy or
    /// the record's loss. It is known by what is `wanted` now, or was added to another project.
    pub fn adopt(&mut self, owner: &Owner, wanted: &[(PathBuf, Addition)]) -> Result<()> {
        if self.has(owner) {
            return Ok(());
        }
        let mut known: Vec<_> =
            wanted.iter().map(|(path, new)| (path.clone(), new, None)).collect();
        for (path, entry) in &self.files {
            for layer in entry.layers.iter().filter(|layer| layer.owner.host == owner.host) {
                let here = path.strip_prefix(&layer.owner.root).map(|path| owner.root.join(path));
                known.extend(here.map(|path| (path, &layer.addition, Some(entry))));
            }
        }
        let mut found = Vec::new();
        // Another project's record comes first, since it may know the file as it was.
        for (path, addition, twin) in known.into_iter().rev() {
            let text = files::read(&path).ok().flatten();
            if path.starts_with(&owner.root) && addition.is_in(text.as_deref()) {
                let twin = twin.filter(|twin| twin.written == text);
                let original = twin.map_or(&text, |twin| &twin.original).clone();
                found.push((path, addition.clone(), original, text));
            }
        }
        // Lines alone may well be the user's.
        if found.iter().all(|(_, addition, ..)| matches!(addition, Addition::Lines(_))) {
            return Ok(());
        }
        for (path, addition, original, written) in found {
            let folders = path.ancestors().skip(1).take_while(|folder| *folder != owner.root);
            let folders = folders.map(Path::to_owned).collect();
            let entry = Entry { original, written, folders, layers: Vec::new() };
            let entry = self.files.entry(path).or_insert(entry);
            if let Some(text) = entry.original.as_deref().filter(|it| addition.is_in(Some(it))) {
                entry.original = addition.take_from(text, None)?;
            }
            if !entry.layers.iter().any(|it| it.owner == *owner && it.addition == addition) {
                entry.layers.push(Layer { owner: owner.clone(), addition });
            }
        }
        Ok(())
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
        let would_lose_link = from.is_none() && path.is_symlink() && !wanted.is_empty();
        ensure!(!would_lose_link, "it is a link that leads nowhere; mend it or remove it");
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
        // The layers that stay do not bring back a file that is gone.
        self.written.take_if(|_| from.is_none() && wanted.is_empty());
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
