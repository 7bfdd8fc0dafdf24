//! Which of the files that git ignores are kept all the same, such as `.env`.

use std::collections::{BTreeMap, BTreeSet};

use onepen_ownership::likeness;
use onepen_protocol::WorkspacePath;

/// No larger file is kept.
pub(super) const FILE_BYTES: u64 = 64 << 10;
/// Each is looked at before and after every command.
const FILES: usize = 500;
/// More files with one ending are what a build has made.
const OF_A_KIND: usize = 20;
/// The endings of what programs leave behind.
const LITTER: [&str; 22] = [
    "a",
    "class",
    "coverage",
    "d",
    "ds_store",
    "eslintcache",
    "gcda",
    "gcno",
    "lock",
    "log",
    "map",
    "o",
    "obj",
    "out",
    "pid",
    "pyc",
    "so",
    "swo",
    "swp",
    "swx",
    "tmp",
    "tsbuildinfo",
];

/// Those of the `found` files to keep, beside the ones that are.
pub(super) fn worth_keeping(
    found: Vec<WorkspacePath>,
    kept: &BTreeSet<WorkspacePath>,
) -> Vec<WorkspacePath> {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in found.into_iter().filter(|path| !kept.contains(path)) {
        kinds.entry(kind(&path)).or_default().push(path);
    }
    kinds.retain(|ending, paths| {
        let count = || paths.len() + kept.iter().filter(|path| kind(path) == *ending).count();
        ending.as_ref().is_none_or(|ending| {
            !LITTER.contains(&ending.as_str()) && !ending.ends_with('~') && count() <= OF_A_KIND
        })
    });
    kinds.into_values().flatten().take(FILES.saturating_sub(kept.len())).collect()
}

/// `None`, which sorts first, for a file of variables. A project may have any number of those.
fn kind(path: &WorkspacePath) -> Option<String> {
    let name = path.file_name().to_lowercase();
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_litter = LITTER.contains(&ending);
    (is_litter || !name.split('.').any(|part| part == "env")).then(|| ending.to_owned())
}

/// Whether a file holds most of an ignored one, or nothing but parts of it.
pub(crate) fn is_copy(secret: &[u8], file: &[u8]) -> bool {
    let [secret_text, text] = [secret, file].map(String::from_utf8_lossy);
    let is_part = !text.trim().is_empty()
        && file.len() <= secret.len()
        && text.lines().all(|line| secret_text.contains(line.trim()));
    is_part || likeness(secret, file) >= 0.5
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_kept_and_what_a_build_leaves_is_not() {
        let many = (0..30).flat_map(|at| [format!("src/{at}.js"), format!("app{at}/.env.local")]);
        let few = ["debug.log", ".env.swp", "id.pem"].map(String::from);
        let found = many.chain(few).map(|path| WorkspacePath::parse(&path).unwrap()).collect();
        let kept = worth_keeping(found, &BTreeSet::new());
        let names = BTreeSet::from_iter(kept.iter().map(WorkspacePath::file_name));
        assert_eq!((kept.len(), Vec::from_iter(names)), (31, vec![".env.local", "id.pem"]));
    }
}
