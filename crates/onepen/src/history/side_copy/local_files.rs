//! Which of the things that git does not hold a side copy needs.
//!
//! That is installed dependencies and local settings. It is never build output, which was made
//! from everybody's work.

use std::{collections::BTreeSet, fs, io, path::Path};

use onepen_git::PatternFile;

use super::walk::{Found, walk};

/// Patterns, as in `.gitignore`, of further ignored files and folders to provide.
const LIST: &str = ".worktreeinclude";
/// Folders that count if git ignores them.
const FOLDERS: [&str; 9] = [
    ".bundle",
    ".cargo",
    ".yarn",
    "Pods",
    "__pypackages__",
    "bower_components",
    "deps",
    "jspm_packages",
    "vendor",
];
/// The ends of the names of settings, keys and lockfiles.
const SETTINGS: [&str; 16] = [
    ".cfg",
    ".conf",
    ".crt",
    ".env",
    ".ini",
    ".json",
    ".key",
    ".lock",
    ".pem",
    ".properties",
    ".toml",
    ".vars",
    ".yaml",
    ".yml",
    "rc",
    ".python-version",
];

pub(super) fn is_virtual_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Their paths from the root.
pub(super) fn find(root: &Path, git_dir: &Path) -> io::Result<BTreeSet<String>> {
    let mut listed = PatternFile::new(root.join(LIST), true);
    listed.refresh();
    let mut wanted = BTreeSet::new();
    walk(root, git_dir, |found| {
        let by_list = if found.is_ignored {
            listed.verdict(found.path, found.is_folder, false)
        } else {
            None
        };
        if by_list.unwrap_or_else(|| is_needed(found)) {
            wanted.insert(found.path.to_owned());
            return Ok(false);
        }
        Ok(!found.is_ignored)
    })?;
    Ok(wanted)
}

fn is_needed(Found { path, name, entry, is_folder, is_ignored }: &Found) -> bool {
    // These ignore themselves from within, or are often forgotten.
    if *name == "node_modules"
        || path.ends_with(".husky/_")
        || (*is_folder && is_virtual_environment(&entry.path()))
    {
        return true;
    }
    if !is_ignored {
        return false;
    }
    if *is_folder {
        return FOLDERS.contains(name) || path.contains(".yarn/") || name.ends_with(".egg-info");
    }
    name.starts_with(".env")
        || name.starts_with(".pnp.")
        || name.split(['.', '_', '-']).any(|word| word == "local")
        || *name == "_version.py"
        || SETTINGS.iter().any(|end| name.ends_with(end))
            && fs::metadata(entry.path()).is_ok_and(|file| file.len() < 1 << 20)
        || is_virtual_environment(&entry.path())
}
