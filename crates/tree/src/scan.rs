//! Finds suspects: by walking a folder, or by following what the watcher reports.

use std::{collections::BTreeSet, fs, io, ops::Bound};

use crate::{Stamp, Tree, is_within, join, parent, platform};

impl Tree {
    /// `paths` were made, written, moved or removed.
    pub(crate) fn follow(&mut self, paths: &BTreeSet<&str>) {
        let mut folders = BTreeSet::new();
        let mut files = Vec::new();
        for &path in paths {
            let name = path.rsplit('/').next().unwrap_or(path);
            if name == ".gitignore" || (name == ".git" && path != ".git") {
                folders.insert(parent(path));
            }
            // Some systems report all that happens in ignored folders too.
            let is_in_sight = self.rules.has_entered(parent(path)) || self.files.contains_key(path);
            if is_private(name) || !is_in_sight {
                continue;
            }
            let found = fs::symlink_metadata(self.root.join(path)).ok();
            if self.rules.has_entered(path)
                || self.nested.contains(path)
                || found.as_ref().is_some_and(fs::Metadata::is_dir)
            {
                folders.insert(path);
            }
            files.push((path, found.is_some_and(|found| found.is_file() || found.is_symlink())));
        }
        for folder in &folders {
            let mut above =
                std::iter::successors(Some(*folder), |at| (!at.is_empty()).then(|| parent(at)))
                    .skip(1);
            if !above.any(|above| folders.contains(above)) {
                self.scan(folder);
            }
        }
        for (path, is_file) in files {
            if is_file {
                self.skipped.remove(path);
            }
            if self.files.contains_key(path) || (is_file && self.rules.admits(path, false)) {
                self.suspects.insert(path.to_owned());
            } else if is_file && self.rules.has_entered(parent(path)) {
                self.skipped.insert(path.to_owned());
                self.ignored_suspects.insert(path.to_owned());
            } else if !folders.contains(path) && Stamp::at(&self.root.join(path)).is_none() {
                self.ignored_suspects.extend(self.skipped.take(path));
            }
        }
    }

    /// Compares all that is, or was, below a folder with what was accepted.
    pub(crate) fn scan(&mut self, folder: &str) {
        let is_below = |path: &str| {
            folder.is_empty()
                || path
                    .strip_prefix(folder)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.rules.leave(folder);
        self.nested.retain(|path| !is_below(path));
        let mut skipped: BTreeSet<_> = match folder {
            "" => std::mem::take(&mut self.skipped),
            // "0" is the character after "/".
            _ => {
                self.skipped.extract_if(join(folder, "")..format!("{folder}0"), |_| true).collect()
            }
        };
        skipped.extend(self.skipped.take(folder));
        // A suspect that was never accepted is found again, unless it is ignored by now.
        let unaccepted: Vec<_> = (self.suspects.range(folder.to_owned()..))
            .take_while(|path| path.starts_with(folder))
            .filter(|path| {
                is_below(path)
                    && !self.files.contains_key(path.as_str())
                    && !self.pinned.contains(*path)
            })
            .cloned()
            .collect();
        unaccepted.iter().for_each(|path| _ = self.suspects.remove(path));

        // The keys' addresses, which take far less room than a copy of every path.
        let mut seen = Vec::new();
        let mut unreadable = Vec::new();
        let is_folder =
            || fs::symlink_metadata(self.root.join(folder)).is_ok_and(|found| found.is_dir());
        let mut queue = Vec::new();
        if folder.is_empty() || (self.rules.admits(folder, true) && is_folder()) {
            queue.push(folder.to_owned());
        } else if self.rules.has_entered(parent(folder)) && is_folder() {
            self.skipped.insert(folder.to_owned());
        }
        while let Some(next) = queue.pop() {
            match self.list(&next, &skipped, &mut queue, &mut seen) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    unreadable.push(join(&next, ""))
                }
                _ => {}
            }
        }
        self.ignored_suspects.extend(skipped.difference(&self.skipped).cloned());
        seen.sort_unstable();
        for path in unaccepted.iter().filter(|path| !self.suspects.contains(*path)) {
            self.revealed.remove(path);
        }

        let prefix = join(folder, "");
        let missed: Vec<String> = (self
            .files
            .range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded)))
        .map(|(path, _)| path)
        .take_while(|path| path.starts_with(&prefix))
        .filter(|path| {
            seen.binary_search(&path.as_ptr().addr()).is_err() && !self.pinned.contains(&***path)
        })
        .filter(|path| !unreadable.iter().any(|folder| path.starts_with(folder)))
        .map(|path| path.to_string())
        .collect();
        for path in missed {
            let is_file =
                fs::symlink_metadata(self.root.join(&path)).is_ok_and(|found| !found.is_dir());
            if is_file && self.is_excluded(&path) {
                self.accept(&path, None);
                self.departed.push(path);
            } else {
                self.suspects.insert(path);
            }
        }
    }

    /// Whether the walk passed a file by on purpose, and not because a folder above it is gone
    /// or has become a link.
    fn is_excluded(&self, path: &str) -> bool {
        let mut first_skipped = path;
        while !first_skipped.is_empty() && !self.rules.has_entered(parent(first_skipped)) {
            first_skipped = parent(first_skipped);
        }
        let is_folder =
            fs::symlink_metadata(self.root.join(first_skipped)).is_ok_and(|found| found.is_dir());
        (is_folder || first_skipped == path)
            && (self.nested.contains(first_skipped) || !self.rules.admits(first_skipped, is_folder))
    }

    /// `skipped` is what the last walk passed by.
    fn list(
        &mut self,
        folder: &str,
        skipped: &BTreeSet<String>,
        queue: &mut Vec<String>,
        seen: &mut Vec<usize>,
    ) -> io::Result<()> {
        let full = self.root.join(folder);
        // The watch comes first, so that no change falls between the listing and it.
        if self.watcher.as_mut().is_some_and(|watcher| !watcher.watch(&full, folder)) {
            self.watcher = None;
        }
        let entries =
            fs::read_dir(&full)?.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
        let entries = entries.collect::<io::Result<Vec<_>>>()?;
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if !folder.is_empty() && has(".git") {
            self.nested.insert(folder.to_owned());
            self.skipped.insert(folder.to_owned());
            return Ok(());
        }
        self.rules.enter(folder, has(".gitignore"));
        let rules = self.rules.within(folder);
        for (name, entry) in &entries {
            let (Some(name), Ok(kind)) = (name.to_str(), entry.file_type()) else { continue };
            let path = join(folder, name);
            if is_private(name) {
                continue;
            }
            if rules.ignores(&path, kind.is_dir()) {
                if kind.is_file() {
                    self.ignored_suspects.insert(path.clone());
                }
                self.skipped.insert(path);
            } else if kind.is_dir() {
                queue.push(path);
            } else if kind.is_file() || kind.is_symlink() {
                let known = self.files.get_key_value(path.as_str());
                seen.extend(known.map(|(key, _)| key.as_ptr().addr()));
                if known.is_none() && is_within(skipped, &path) && !self.pinned.contains(&path) {
                    self.revealed.insert(path.clone());
                }
                if known.is_none_or(|(_, stamp)| {
                    !platform::metadata(entry).is_ok_and(|now| Stamp::of(&now) == *stamp)
                }) {
                    self.suspects.insert(path);
                }
            }
        }
        Ok(())
    }
}

fn is_private(name: &str) -> bool {
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case(".onepen")
}
