//! Takes one change back by its own before and after, in a copy of the files that is held in
//! memory. This serves for any change, committed or not, and does no I/O.

use std::{collections::BTreeMap, ops::Range};

use onepen_protocol::{Refusal, Version, WorkspacePath};
use onepen_syntax::Fault;
use onepen_text::{Document, Encoding, merge};

use onepen_journal::{changes::FileRow, contents::Blob};
use onepen_ownership::LINK_MODE;

use crate::{target::Target, write::plan::Plan};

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
    /// Without the change, the later ones leave the file broken.
    Breaks(Fault),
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
}

impl Files<'_> {
    /// Takes one file's change back. `later` are the names that the file has had since. A failure
    /// changes nothing, and says where the obstacle is.
    pub(super) fn revert(
        &mut self,
        change: &FileRow,
        later: &[WorkspacePath],
    ) -> Result<(), (WorkspacePath, Obstacle)> {
        let later = if change.new.is_some() { later } else { &[] };
        let mut names = std::iter::once(&change.path).chain(later);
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
        let mode = if sets_mode { change.old_mode.or(now.mode) } else { now.mode };
        Ok(Some(File { blob, mode, home: now.home.clone() }))
    }

    /// The third file, without what changed from the first to the second.
    fn merge_back(&self, sides: [&[u8]; 3], path: &WorkspacePath) -> Result<Vec<u8>, Obstacle> {
        let encoding = (self.encoding)(path);
        let [Ok(old), Ok(new), Ok(now)] = sides.map(|bytes| Document::decode(bytes, encoding))
        else {
            return Err(Obstacle::Changed);
        };
        let merged = merge(new.text(), old.text(), now.text());
        now.encode(&merged.map_err(Obstacle::Lines)?).map_err(|_| Obstacle::Changed)
    }
}

pub(super) fn file(target: &Target) -> Option<File> {
    Some(File {
        blob: target.blob()?.clone(),
        mode: target.found.as_ref().map(|found| found.mode()),
        home: Some(target.path().clone()),
    })
}

/// What takes the disk from `targets` to `wanted`.
pub(super) fn plans(
    mut targets: BTreeMap<WorkspacePath, Target>,
    wanted: BTreeMap<WorkspacePath, File>,
) -> Result<Vec<Plan>, Refusal> {
    let mut plans = Vec::new();
    for (path, File { blob, mode, home }) in &wanted {
        let Some(target) = targets.remove(path) else { continue };
        let is_same = |file: &File| file.blob.version() == blob.version() && file.mode == *mode;
        if file(&target).is_some_and(|file| is_same(&file)) {
            continue;
        }
        target.check_one_name()?;
        let moves_from = home.as_ref().filter(|home| {
            let keeps_mode = |from: &Target| file(from).is_some_and(|file| file.mode == *mode);
            target.found.is_none()
                && !wanted.contains_key(home)
                && targets.get(home).is_some_and(keeps_mode)
        });
        plans.push(match moves_from.and_then(|home| targets.remove(home)) {
            Some(from) => {
                let content = file(&from).is_some_and(|file| !is_same(&file)).then(|| blob.clone());
                Plan::Move { from, to: target, content }
            }
            None => Plan::Put { target, content: blob.clone(), mode: *mode },
        });
    }
    let gone = targets.into_values().filter(|target| target.found.is_some());
    plans.extend(gone.map(|target| Plan::Delete { target }));
    Ok(plans)
}
