//! Takes changes back in a copy of the files that is held in memory. This does no I/O.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use onepen_protocol::{Version, WorkspacePath};
use onepen_text::{Document, Encoding, merge};

use super::tidied;
use crate::journal::{
    changes::{FileRow, LINK_MODE},
    contents::Blob,
};

#[derive(Clone)]
pub(super) struct File {
    pub blob: Blob,
    pub mode: Option<u32>,
    /// Where it is on disk, unless it is being brought back.
    pub home: Option<WorkspacePath>,
}

/// What stands in the way of taking a change back.
pub(super) enum Obstacle {
    /// These ranges of the file's text have changed since.
    Lines(Vec<Range<usize>>),
    /// The file has changed since, and is no text or would have to go.
    Changed,
    Deleted,
    MovedOn,
    /// There is a file where the old one would go.
    Occupied,
    /// History no longer has the contents.
    Gone,
}

/// The files that are there, by path.
pub(super) struct Files<'a> {
    pub at: BTreeMap<WorkspacePath, File>,
    pub contents: &'a dyn Fn(Version) -> Option<Blob>,
    pub encoding: &'a dyn Fn(&WorkspacePath) -> Option<Encoding>,
    /// The lines of a file that formatters have written.
    pub tidied: &'a dyn Fn(&WorkspacePath) -> HashSet<String>,
}

impl Files<'_> {
    /// Takes one file's change back. `later` are the names that the file has had since. A failure
    /// changes nothing, and says where the obstacle is.
    pub(super) fn revert(
        &mut self,
        change: &FileRow,
        later: &[WorkspacePath],
    ) -> Result<(), (WorkspacePath, Obstacle)> {
        let mut names =
            std::iter::once(&change.path).chain(later.iter().filter(|_| change.new.is_some()));
        let path = names.find(|name| self.at.contains_key(name)).unwrap_or(&change.path);
        let to = change.source.as_ref().unwrap_or(path);
        if change.source.is_some() && path != &change.path {
            return Err((change.path.clone(), Obstacle::MovedOn));
        }
        if to != path && self.at.contains_key(to) {
            return Err((to.clone(), Obstacle::Occupied));
        }
        let file = self.reverted(change, path).map_err(|obstacle| (path.clone(), obstacle))?;
        self.at.remove(path);
        self.at.extend(file.map(|file| (to.clone(), file)));
        Ok(())
    }

    fn reverted(&self, change: &FileRow, path: &WorkspacePath) -> Result<Option<File>, Obstacle> {
        let load = |version| (self.contents)(version).ok_or(Obstacle::Gone);
        let now = self.at.get(path);
        let version = now.map(|now| now.blob.version());
        let (old, new, now) = match (change.old, change.new, now) {
            (Some(old), Some(new), Some(now)) => (old, new, now),
            (old, ..) if version == old => return Ok(now.cloned()),
            (None, new, _) if version == new => return Ok(None),
            (None, None, _) => return Ok(now.cloned()),
            (None, ..) => return Err(Obstacle::Changed),
            (Some(old), None, None) => {
                return Ok(Some(File { blob: load(old)?, mode: change.old_mode, home: None }));
            }
            (Some(_), None, Some(_)) => return Err(Obstacle::Occupied),
            (Some(_), Some(_), None) => return Err(Obstacle::Deleted),
        };
        let has_link = [change.old_mode, change.new_mode, now.mode].contains(&Some(LINK_MODE));
        let blob = match now.blob.version() {
            version if version == old || old == new => now.blob.clone(),
            version if version == new => load(old)?,
            _ if has_link => return Err(Obstacle::Changed),
            _ => {
                let (old, new) = (load(old)?, load(new)?);
                let sides = [old.bytes(), new.bytes(), now.blob.bytes()];
                Blob::new(self.merge_back(sides, now.home.as_ref().unwrap_or(path))?)
            }
        };
        let sets_mode = change.new_mode.is_none_or(|mode| Some(mode) == now.mode);
        let mode = change.old_mode.filter(|_| sets_mode).or(now.mode);
        Ok(Some(File { blob, mode, home: now.home.clone() }))
    }

    /// The third file, without what changed from the first to the second.
    fn merge_back(&self, sides: [&[u8]; 3], path: &WorkspacePath) -> Result<Vec<u8>, Obstacle> {
        let encoding = (self.encoding)(path);
        let [Ok(old), Ok(new), Ok(now)] = sides.map(|bytes| Document::decode(bytes, encoding))
        else {
            return Err(Obstacle::Changed);
        };
        let texts = [old.text(), new.text(), now.text()];
        // A merge stops at a line that a formatter rewrote, and misses one that it moved.
        let merged = match merge(new.text(), old.text(), now.text()) {
            Ok(merged) if tidied::is_exact(texts, &merged) => Ok(merged),
            merged => tidied::take_out(texts, &(self.tidied)(path)).map_or(merged, Ok),
        };
        now.encode(&merged.map_err(Obstacle::Lines)?).map_err(|_| Obstacle::Changed)
    }
}

/// The third file, with what changed from the first to the second.
pub(super) fn merge_bytes(
    sides: [&[u8]; 3],
    encoding: Option<Encoding>,
) -> Result<Vec<u8>, Obstacle> {
    let [Ok(base), Ok(changed), Ok(onto)] = sides.map(|bytes| Document::decode(bytes, encoding))
    else {
        return Err(Obstacle::Changed);
    };
    let merged = merge(base.text(), changed.text(), onto.text()).map_err(Obstacle::Lines)?;
    onto.encode(&merged).map_err(|_| Obstacle::Changed)
}
