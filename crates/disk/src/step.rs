//! Compare-and-publish: one file's part in a change, how to take it back, and how to tell
//! afterwards whether it happened.
//!
//! A step destroys nothing. Whatever it displaces goes to its slot in staging, where it is
//! checked, and from where it can return.

use onepen_protocol::{Version, WorkspacePath};
use serde::{Deserialize, Serialize};

use crate::{Blocked, Dir, Disk, Entry, Error, Identity, Kind, Result, Site, Walk};

/// One file with certain bytes. Ids are reused and bytes can be copied, so evidence needs both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub identity: Identity,
    pub version: Version,
    pub size: u64,
}

impl Mark {
    pub fn is_at(&self, disk: &dyn Disk, entry: Entry) -> Result<bool> {
        let found = match disk.read(entry, self.size) {
            Err(error) if error.kind == Kind::Unstable => None,
            found => found?,
        };
        Ok(found.is_some_and(|found| {
            found.stat.identity == self.identity
                && found.bytes.is_some_and(|bytes| Version::of(&bytes) == self.version)
        }))
    }
}

/// What is done to one file. `slot` is its name in staging: where the new file waits, and where
/// the old one goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    Create { at: Site, slot: String, new: Mark },
    Replace { at: Site, slot: String, old: Mark, new: Mark },
    Delete { at: Site, slot: String, old: Mark },
    Rename { at: Site, to: Site, old: Mark },
}

/// How [`Step::publish`] failed.
#[derive(Debug)]
pub enum Failure {
    /// The target is not what the step expected, and was left alone.
    Changed,
    /// The target was left alone.
    Blocked(Blocked),
    /// The atomic call displaced something other than the old file. It must be put back.
    Raced,
    /// The atomic call may have happened. Only the evidence can tell.
    Unsure(Error),
}

impl From<Blocked> for Failure {
    fn from(blocked: Blocked) -> Self {
        match blocked {
            // It was a folder, or missing, when the step was planned.
            Blocked::NotAFolder(_) => Self::Changed,
            blocked => Self::Blocked(blocked),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind {
            Kind::NotFound | Kind::Exists => Self::Changed,
            _ => Self::Blocked(error.into()),
        }
    }
}

/// Where a volume without an exchange keeps the old file of the step whose slot this is.
pub fn spare_slot(slot: &str) -> String {
    format!("{slot}.old")
}

impl Step {
    /// The path acted on; for a rename, its source.
    pub fn site(&self) -> &Site {
        match self {
            Self::Create { at, .. }
            | Self::Replace { at, .. }
            | Self::Delete { at, .. }
            | Self::Rename { at, .. } => at,
        }
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        let to = if let Self::Rename { to, .. } = self { Some(to) } else { None };
        std::iter::once(self.site()).chain(to)
    }

    pub fn paths(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.sites().map(|site| &site.path)
    }

    pub fn slot(&self) -> Option<&str> {
        match self {
            Self::Create { slot, .. } | Self::Replace { slot, .. } | Self::Delete { slot, .. } => {
                Some(slot)
            }
            Self::Rename { .. } => None,
        }
    }

    pub fn old(&self) -> Option<&Mark> {
        match self {
            Self::Replace { old, .. } | Self::Delete { old, .. } | Self::Rename { old, .. } => {
                Some(old)
            }
            Self::Create { .. } => None,
        }
    }

    pub fn staged(&self) -> Option<&Mark> {
        match self {
            Self::Create { new, .. } | Self::Replace { new, .. } => Some(new),
            Self::Delete { .. } | Self::Rename { .. } => None,
        }
    }

    /// Checks the staged file, the target and its folders again, publishes with one atomic call,
    /// and checks what that displaced. Returns the folders that must be flushed to make it durable.
    pub fn publish(&self, disk: &dyn Disk, umask: u32) -> Result<Vec<Dir>, Failure> {
        let staging = disk.staging();
        if let (Some(slot), Some(new)) = (self.slot(), self.staged())
            && disk.stat(staging.entry(slot))?.is_none_or(|file| file.identity != new.identity)
        {
            return Err(Failure::Changed);
        }
        let mut walk = self.site().revisit(disk)?;
        match self.old() {
            Some(old)
                if walk
                    .stat(disk)?
                    .is_none_or(|now| (now.identity, now.size) != (old.identity, old.size)) =>
            {
                return Err(Failure::Changed);
            }
            Some(_) => {}
            None => walk.make_folders(disk, umask)?,
        }
        let target = walk.entry().ok_or(Failure::Changed)?;
        let displaced = |old: &Mark, entry| match old.is_at(disk, entry) {
            Ok(true) => Ok(vec![target.dir.clone()]),
            Ok(false) => Err(Failure::Raced),
            Err(error) => Err(Failure::Unsure(error)),
        };
        match self {
            Self::Create { slot, .. } => {
                atomic(disk.rename_new(staging.entry(slot), target))?;
                // Any of these may be new and not yet flushed, whoever made it.
                Ok(walk.dirs().to_vec())
            }
            Self::Replace { slot, old, .. } if disk.volume().exchange => {
                atomic(disk.exchange(staging.entry(slot), target))?;
                displaced(old, staging.entry(slot))
            }
            Self::Replace { slot, old, .. } => {
                let spare = spare_slot(slot);
                disk.link(target, staging.entry(&spare))?;
                if !old.is_at(disk, staging.entry(&spare))? {
                    disk.remove_file(staging.entry(&spare))?;
                    return Err(Failure::Changed);
                }
                atomic(disk.rename_over(staging.entry(slot), target))?;
                displaced(old, staging.entry(&spare))
            }
            Self::Delete { slot, old, .. } => {
                atomic(disk.rename_new(target, staging.entry(slot)))?;
                displaced(old, staging.entry(slot))
            }
            Self::Rename { to, old, .. } => {
                let mut there = to.revisit(disk)?;
                there.make_folders(disk, umask)?;
                let destination = there.entry().ok_or(Failure::Changed)?;
                atomic(disk.rename_new(target, destination))?;
                Ok([&displaced(old, destination)?, there.dirs()].concat())
            }
        }
    }

    /// Whether the step's result is still in place, untouched.
    pub fn stands(&self, disk: &dyn Disk) -> Result<bool, Blocked> {
        Ok(match self {
            Self::Create { at, new, .. } | Self::Replace { at, new, .. } => {
                holds(disk, &at.revisit(disk)?, new)?
            }
            Self::Delete { at, .. } => at.revisit(disk)?.stat(disk)?.is_none(),
            Self::Rename { at, to, old } => {
                !self.source_is_named(disk, &at.revisit(disk)?)?
                    && holds(disk, &to.revisit(disk)?, old)?
            }
        })
    }

    /// Takes a published step back. What was at the target ends up in the slot.
    ///
    /// It can be called again after an error, since a call may fail and still take effect.
    pub fn put_back(&self, disk: &dyn Disk) -> Result<(), Blocked> {
        let staging = disk.staging();
        let walk = self.site().revisit(disk)?;
        let target = walk.entry().ok_or(Blocked::Swapped)?;
        if self.is_taken_back(disk, target)? {
            return Ok(());
        }
        match self {
            Self::Create { slot, .. } => disk.rename_new(target, staging.entry(slot))?,
            Self::Replace { slot, .. } if disk.volume().exchange => {
                disk.exchange(staging.entry(slot), target)?
            }
            Self::Replace { slot, .. } => {
                // A put-back that was cut short has made this link already.
                let linked = disk.stat(staging.entry(slot))?.map(|stat| stat.identity);
                if linked.is_none() || linked != disk.stat(target)?.map(|stat| stat.identity) {
                    disk.link(target, staging.entry(slot))?;
                }
                disk.rename_over(staging.entry(&spare_slot(slot)), target)?;
            }
            Self::Delete { slot, .. } => disk.rename_new(staging.entry(slot), target)?,
            Self::Rename { to, .. } => {
                disk.rename_new(to.revisit(disk)?.entry().ok_or(Blocked::Swapped)?, target)?
            }
        }
        Ok(())
    }

    /// Judges by names alone, since what a step has displaced may be any outside program's file.
    fn is_taken_back(&self, disk: &dyn Disk, target: Entry) -> Result<bool, Blocked> {
        let identity = |entry: Entry| disk.stat(entry).map(|stat| stat.map(|stat| stat.identity));
        let (staging, in_place) = (disk.staging(), identity(target)?);
        Ok(match self {
            Self::Create { slot, new, .. } | Self::Replace { slot, new, .. } => {
                let staged = Some(new.identity);
                in_place != staged && identity(staging.entry(slot))? == staged
            }
            Self::Delete { slot, .. } => {
                in_place.is_some() && identity(staging.entry(slot))?.is_none()
            }
            Self::Rename { to, .. } => {
                in_place.is_some() && to.revisit(disk)?.stat(disk)?.is_none()
            }
        })
    }

    /// Removes the folders that the step made, if nothing else has come to live in them.
    /// Says whether there were any.
    pub fn remove_made_folders(&self, disk: &dyn Disk) -> Result<bool> {
        let mut any = false;
        for site in self.sites() {
            if let Some(mut walk) = reach(disk, site)? {
                any |= walk.remove_folders(disk, site.parents.len())?;
            }
        }
        Ok(any)
    }

    /// Every folder that this step or its put-back can have changed, as far as it is still there.
    pub fn folders(&self, disk: &dyn Disk) -> Result<Vec<Dir>> {
        let mut dirs = vec![disk.staging()];
        for site in self.sites() {
            dirs.extend(reach(disk, site)?.iter().flat_map(Walk::dirs).cloned());
        }
        Ok(dirs)
    }

    /// Reads the evidence, and changes nothing. `witnessed` says that the journal has it on
    /// record that a rename's call succeeded.
    pub fn examine(&self, disk: &dyn Disk, witnessed: bool) -> Result<Finding> {
        let staging = disk.staging();
        if let (Some(slot), Some(new)) = (self.slot(), self.staged()) {
            // A power cut can tear a file that was never published, so its bytes do not matter.
            let waiting = disk.stat(staging.entry(slot))?;
            if waiting.is_some_and(|file| file.identity == new.identity && file.links == 1) {
                return Ok(Finding::Unpublished);
            }
        }
        let walk = reach(disk, self.site())?;
        let old_state_is_in_place = match (&walk, self.old()) {
            (None, _) => false,
            (Some(walk), None) => walk.stat(disk)?.is_none(),
            (Some(walk), Some(old)) => {
                holds(disk, walk, old)? && self.source_is_named(disk, walk)?
            }
        };
        if old_state_is_in_place {
            return Ok(Finding::Unpublished);
        }
        let stands = || match self.stands(disk) {
            Err(Blocked::Disk(error)) => Err(error),
            stands => Ok(stands.unwrap_or(false)),
        };
        let (published, doubt) = match self {
            Self::Create { .. } => (stands()?, Doubt::Foreign),
            Self::Replace { slot, old, .. } | Self::Delete { slot, old, .. } => {
                let kept = old.is_at(disk, staging.entry(slot))?
                    || old.is_at(disk, staging.entry(&spare_slot(slot)))?;
                (kept, Doubt::OldFileLost)
            }
            Self::Rename { .. } if stands()? => (witnessed, Doubt::NoWitness),
            Self::Rename { .. } => (false, Doubt::OldFileLost),
        };
        Ok(match (published, walk) {
            (true, _) => Finding::Published,
            (false, None) => Finding::InDoubt(Doubt::SwappedFolder),
            (false, Some(_)) => Finding::InDoubt(doubt),
        })
    }

    /// Whether something has the step's own name. After a change of case alone the volume still
    /// answers to the old name, so only its listing can tell.
    fn source_is_named(&self, disk: &dyn Disk, walk: &Walk) -> Result<bool> {
        match (self, walk.entry()) {
            (Self::Rename { at, to, .. }, Some(entry))
                if disk.volume().key(&at.path) == disk.volume().key(&to.path) =>
            {
                Ok(!disk.list(entry.dir)?.iter().any(|name| name == to.path.file_name()))
            }
            _ => Ok(walk.stat(disk)?.is_some()),
        }
    }
}

/// What the evidence says of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Unpublished,
    Published,
    InDoubt(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("the file there is not the one that onepen staged")]
    Foreign,
    #[error("the old file is neither in place nor where onepen would have put it")]
    OldFileLost,
    #[error("the file has moved, but nothing shows that onepen moved it")]
    NoWitness,
    #[error("a folder above it was replaced")]
    SwappedFolder,
}

/// Flushes each folder once.
pub fn flush_folders(disk: &dyn Disk, dirs: &[Dir]) -> Result<()> {
    let mut flushed = std::collections::HashSet::new();
    dirs.iter()
        .filter(|dir| flushed.insert((dir.volume, dir.identity)))
        .try_for_each(|dir| disk.flush_dir(dir))
}

fn atomic(call: Result<()>) -> Result<(), Failure> {
    call.map_err(|error| if error.kind == Kind::Io { Failure::Unsure(error) } else { error.into() })
}

fn holds(disk: &dyn Disk, walk: &Walk, mark: &Mark) -> Result<bool> {
    walk.entry().map_or(Ok(false), |entry| mark.is_at(disk, entry))
}

/// The walk to a site, unless its folders are no longer the same ones.
fn reach<'a>(disk: &dyn Disk, site: &'a Site) -> Result<Option<Walk<'a>>> {
    match site.revisit(disk) {
        Err(Blocked::Disk(error)) => Err(error),
        walk => Ok(walk.ok()),
    }
}
