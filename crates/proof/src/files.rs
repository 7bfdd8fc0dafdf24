//! A tree as the tests compare it: a map from path to text. An empty folder is there too, as its
//! path and a slash, so that one left behind makes a difference.

use std::{collections::BTreeMap, fs, path::Path};

pub type Files = BTreeMap<String, String>;

pub fn files(entries: &[(&str, &str)]) -> Files {
    entries.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect()
}

pub fn without_folders(mut files: Files) -> Files {
    files.retain(|path, _| !path.ends_with('/'));
    files
}

/// The contents of a folder, as its parent sees them.
pub(crate) fn within(folder: &str, mut files: Files) -> impl Iterator<Item = (String, String)> {
    if files.is_empty() {
        files.insert(String::new(), String::new());
    }
    files.into_iter().map(move |(path, text)| (format!("{folder}/{path}"), text))
}

/// The files below a real folder, without git's and onepen's own.
pub fn read_tree(folder: &Path) -> Files {
    let mut found = Files::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if matches!(name.as_str(), ".git" | ".onepen") {
            continue;
        }
        if entry.file_type().unwrap().is_dir() {
            found.extend(within(&name, read_tree(&entry.path())));
        } else {
            found.insert(name, String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into());
        }
    }
    found
}

/// Writes files into a real folder, unflushed.
pub fn write_tree(folder: &Path, files: &Files) {
    for (path, text) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}
