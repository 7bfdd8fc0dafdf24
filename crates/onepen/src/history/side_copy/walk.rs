//! Walks a work tree by git's ignore rules, without the cost of starting git.

use std::{
    fs::{self, DirEntry, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};

use onepen_git::{IgnoreRules, missing_is_fine};

pub(super) struct Found<'a> {
    pub path: &'a str,
    pub name: &'a str,
    pub entry: &'a DirEntry,
    pub is_folder: bool,
    pub is_ignored: bool,
}

/// `visit` says whether to enter a folder. Other work trees inside this one are never entered.
pub(super) fn walk(
    root: &Path,
    git_dir: &Path,
    mut visit: impl FnMut(&Found) -> io::Result<bool>,
) -> io::Result<()> {
    let mut rules = IgnoreRules::new(root, Some(git_dir));
    rules.refresh();
    let mut queue = vec![String::new()];
    while let Some(folder) = queue.pop() {
        // As for git, a folder that is gone or closed has nothing.
        let Ok(entries) = fs::read_dir(root.join(&folder)) else { continue };
        let entries: Vec<_> =
            entries.map(|it| it.map(|it| (it.file_name(), it))).collect::<Result<_, _>>()?;
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if !folder.is_empty() && has(".git") {
            continue;
        }
        rules.enter(&folder, has(".gitignore"));
        let within = rules.within(&folder);
        for (name, entry) in &entries {
            let Some(name) = name.to_str().filter(|name| !matches!(*name, ".git" | ".onepen"))
            else {
                continue;
            };
            let path = if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") };
            let is_folder = entry.file_type()?.is_dir();
            let is_ignored = within.ignores(&path, is_folder);
            if visit(&Found { path: &path, name, entry, is_folder, is_ignored })? && is_folder {
                queue.push(path);
            }
        }
    }
    Ok(())
}

/// A number that changes with any file that git does not ignore, and with those in `also`.
pub(super) fn stamp(
    root: &Path,
    git_dir: &Path,
    also: &[PathBuf],
    passes_over: impl Fn(&str) -> bool,
) -> io::Result<u64> {
    let mut sum = 0_u64;
    for file in also {
        let found = missing_is_fine(fs::metadata(file))?;
        sum = sum.wrapping_add(found.map_or(0, |found| stamp_of("", &found)));
    }
    walk(root, git_dir, |found| {
        let counts = !found.is_ignored && !passes_over(found.path);
        if counts && !found.is_folder {
            sum = sum.wrapping_add(stamp_of(found.path, &found.entry.metadata()?));
        }
        Ok(counts)
    })?;
    Ok(sum)
}

pub(super) fn stamp_of(name: &str, file: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (name, file.len(), file.modified().ok(), file.created().ok()).hash(&mut hasher);
    #[cfg(unix)]
    std::os::unix::fs::MetadataExt::mode(file).hash(&mut hasher);
    hasher.finish()
}
