//! A tree as the tests compare it: a map from path to text.

use std::{collections::BTreeMap, fs, path::Path};

pub type Files = BTreeMap<String, String>;

pub fn files(entries: &[(&str, &str)]) -> Files {
    entries.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect()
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
            let below = read_tree(&entry.path()).into_iter();
            found.extend(below.map(|(path, text)| (format!("{name}/{path}"), text)));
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
