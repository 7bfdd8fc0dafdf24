//! Merges git trees three ways, by the rules of onepen's own merge. It writes no conflict marker.

use std::collections::HashMap;

use onepen_git::{Difference, Entry, Result, Trees};
use onepen_text::merge_keeping;

pub(super) struct Merged {
    pub tree: String,
    /// The files in which a change overlapped, and was left out.
    pub conflicts: Vec<String>,
}

impl Merged {
    pub(super) fn clean(self) -> Option<String> {
        self.conflicts.is_empty().then_some(self.tree)
    }
}

/// `onto`, with what changed from `old` to `new`.
pub(super) fn apply(trees: &mut Trees, [old, new]: [&str; 2], onto: &str) -> Result<Merged> {
    let own = trees.differences(old, onto)?;
    let own: HashMap<_, _> = own.into_iter().map(|file| (file.path, file.new)).collect();
    let (mut entries, mut conflicts) = (Vec::new(), Vec::new());
    for Difference { path, old, new } in trees.differences(old, new)? {
        let entry = match own.get(&path) {
            None => new,
            Some(own) => {
                let (entry, is_clean) = merge_entry(trees, [&old, own, &new])?;
                conflicts.extend((!is_clean).then(|| path.clone()));
                entry
            }
        };
        entries.push((path, entry));
    }
    let tree = trees.with_entries(onto, &entries)?;
    // A file and a folder of one name have pushed each other out.
    let named: HashMap<_, _> = entries.iter().map(|(path, entry)| (path, entry)).collect();
    let lost = trees.differences(onto, &tree)?.into_iter().map(|file| file.path);
    conflicts.extend(lost.filter(|path| !named.contains_key(path)));
    Ok(Merged { tree, conflicts })
}

/// `own` with what changed from `old` to `new`, and whether that is all of it.
pub(super) fn merge_entry(
    trees: &mut Trees,
    [old, own, new]: [&Option<Entry>; 3],
) -> Result<(Option<Entry>, bool)> {
    if own == old || own == new {
        return Ok((new.clone(), true));
    }
    let is_file = |entry: &&Entry| matches!(entry.mode, Entry::FILE | Entry::EXECUTABLE);
    let [Some(old), Some(mine), Some(new)] = [old, own, new].map(|it| it.as_ref().filter(is_file))
    else {
        return Ok((own.clone(), old == new));
    };
    let sides = [trees.bytes(old)?, trees.bytes(mine)?, trees.bytes(new)?];
    let merged = merge_keeping(sides.each_ref().map(Vec::as_slice), None);
    let mode = if mine.mode == old.mode { new.mode } else { mine.mode };
    let object = trees.store(&[merged.bytes])?.remove(0);
    Ok((Some(Entry { mode, object }), merged.overlap.is_none()))
}
