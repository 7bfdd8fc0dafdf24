//! What is at a path now, and whether a tool may touch it.

use onepen_disk::{Blocked, Dir, Entry, Error, Kind, Mark, Site, Stat, Type, Walk};
use onepen_protocol::{Code, GuardFiles, Refusal, WorkspacePath, printable};

use onepen_journal::contents::Blob;
use onepen_ownership::LINK_MODE;

use crate::{locks::Occupant, shared::Shared};

/// How often a file is read that changes while it is read.
const READS: usize = 20;

/// A path as it was found under its lock.
#[derive(Clone)]
pub(crate) struct Target {
    pub site: Site,
    /// The innermost of its folders that exists.
    pub dir: Dir,
    pub found: Option<Found>,
    /// The last known version, if it stands in for what a running command has put there.
    pub known: Option<Box<Blob>>,
}

/// A file and its bytes, or a link and its target.
#[derive(Clone)]
pub(crate) struct Found {
    pub stat: Stat,
    pub blob: Blob,
}

impl Found {
    pub(crate) fn mark(&self) -> Mark {
        Mark { identity: self.stat.identity, version: self.blob.version(), size: self.stat.size }
    }

    /// The mode as the journal records it.
    pub(crate) fn mode(&self) -> u32 {
        if self.stat.kind == Type::Link { LINK_MODE } else { self.stat.mode }
    }
}

impl Target {
    pub(crate) fn path(&self) -> &WorkspacePath {
        &self.site.path
    }

    /// The contents that a tool builds on.
    pub(crate) fn blob(&self) -> Option<&Blob> {
        self.known.as_deref().or(self.found.as_ref().map(|found| &found.blob))
    }

    /// Meaningful only if something was found.
    pub(crate) fn entry(&self) -> Entry<'_> {
        self.dir.entry(self.site.path.file_name())
    }

    pub(crate) fn occupant(&self) -> Occupant {
        self.found.as_ref().map(|found| found.stat.identity)
    }

    pub(crate) fn check_not_link(&self) -> Result<(), Refusal> {
        match &self.found {
            Some(found) if found.stat.kind == Type::Link => Err(Code::PathNotAllowed.refuse(
                format!("{} is a symbolic link.", self.path()),
                "Name the file that it points to.",
            )),
            _ => Ok(()),
        }
    }

    /// Replacing one name of a file would part it from its other names without a word.
    pub(crate) fn check_one_name(&self) -> Result<(), Refusal> {
        match &self.found {
            Some(found) if found.stat.links > 1 => Err(Code::PathNotAllowed.refuse(
                format!(
                    "{} has {} hard links, which a change would part.",
                    self.path(),
                    found.stat.links
                ),
                "Ask the user to replace it with a copy.",
            )),
            _ => Ok(()),
        }
    }
}

impl Shared {
    /// Reads a file or a link, or finds it absent. Anything else at the path is refused.
    pub(crate) fn look(&self, path: &WorkspacePath) -> Result<Target, Refusal> {
        let walk = Walk::to(&*self.disk, path).map_err(|cause| blocked(path, cause))?;
        let limit = self.settings.max_file_bytes;
        let snapshot = walk.read(&*self.disk, limit).map_err(|error| failed(path, &error))?;
        let found = snapshot.map(|snapshot| match (snapshot.stat.kind, snapshot.bytes) {
            (Type::Folder, _) => {
                Err(Code::PathNotAllowed
                    .refuse(format!("{path} is a folder."), "Name a file in it."))
            }
            (Type::Special, _) => Err(Code::PathNotAllowed
                .refuse(format!("{path} is a device, socket or FIFO."), "Name a regular file.")),
            (Type::File | Type::Link, Some(bytes)) => {
                Ok(Found { stat: snapshot.stat, blob: Blob::new(bytes) })
            }
            (Type::File | Type::Link, None) => Err(too_large(path, snapshot.stat.size, limit)),
        });
        Ok(Target {
            found: found.transpose()?,
            known: None,
            site: walk.site(),
            dir: walk.deepest().clone(),
        })
    }

    /// As [`look`](Self::look), and again while the file changes as it is read.
    pub(crate) fn look_patiently(&self, path: &WorkspacePath) -> Result<Target, Refusal> {
        let mut looks = std::iter::repeat_with(|| self.look(path)).take(READS);
        let steady = looks
            .find(|look| !look.as_ref().is_err_and(|refusal| refusal.code == Code::PathChanged));
        steady.unwrap_or_else(|| self.look(path))
    }

    /// Which file is at a path, without reading it. `None` if that cannot be told.
    pub(crate) fn capture(&self, path: &WorkspacePath) -> Option<Occupant> {
        let stat = Walk::to(&*self.disk, path).ok()?.stat(&*self.disk).ok()?;
        Some(stat.map(|stat| stat.identity))
    }

    /// The mode counts too, since the OS lets root write anything.
    pub(crate) fn check_writable(&self, target: &Target) -> Result<(), Refusal> {
        let (Some(found), path) = (&target.found, target.path()) else { return Ok(()) };
        if found.stat.mode & 0o222 != 0
            && self.disk.is_writable(target.entry()).map_err(|error| failed(path, &error))?
        {
            return Ok(());
        }
        Err(Code::PermissionDenied.refuse(
            format!("{path} is read-only."),
            "If it should change, ask the user to make it writable.",
        ))
    }
}

pub(crate) fn check_not_private(path: &WorkspacePath) -> Result<(), Refusal> {
    if path.is_private() {
        return Err(Code::PathNotAllowed.refuse(
            format!("{path} belongs to git or to onepen."),
            "Use their commands instead.",
        ));
    }
    Ok(())
}

pub(crate) fn check_changeable(path: &WorkspacePath, guards: &GuardFiles) -> Result<(), Refusal> {
    check_not_private(path)?;
    if guards.has(path) {
        return Err(Code::PathNotAllowed.refuse(
            format!("{path} holds settings that guard this session."),
            "Ask the user to change it.",
        ));
    }
    Ok(())
}

pub(crate) fn too_large(path: &WorkspacePath, size: u64, limit: u64) -> Refusal {
    Code::TooLarge.refuse(
        format!("{path} comes to {size} bytes; the limit is {limit}."),
        "Work on smaller files, or ask the user to raise `max_file_bytes` in .onepen.toml.",
    )
}

pub(crate) fn changed(path: &WorkspacePath) -> Refusal {
    Code::PathChanged.refuse(
        format!("Another program replaced, made or removed {path} during this call."),
        "Read it again before you decide what to do.",
    )
}

pub(crate) fn blocked(path: &WorkspacePath, cause: Blocked) -> Refusal {
    match cause {
        Blocked::NotAFolder(name) => Code::PathNotAllowed.refuse(
            format!("{}, on the way to {path}, is a file or a link.", printable(&name)),
            "Name a path whose folders are real ones.",
        ),
        Blocked::WorkTree(name) => Code::WorkspaceOverlap.refuse(
            format!("{path} lies in {}, which is a work tree of its own.", printable(&name)),
            "Change its files in a call of their own.",
        ),
        Blocked::Swapped => changed(path),
        Blocked::Disk(error) => failed(path, &error),
    }
}

pub(crate) fn failed(path: &WorkspacePath, error: &Error) -> Refusal {
    let (code, hint) = match error.kind {
        Kind::WrongType | Kind::BadName => (Code::PathNotAllowed, "Choose another name."),
        Kind::Denied => (
            Code::PermissionDenied,
            "Ask the user to check the permissions of the file and its folder.",
        ),
        Kind::Busy => {
            (Code::PermissionDenied, "Try again once the program that has it open has closed it.")
        }
        Kind::Unsupported => (
            Code::UnsupportedAtomicOperation,
            "Keep files on the volume of the workspace's root, or make that folder a workspace of its own.",
        ),
        Kind::Unstable => {
            (Code::PathChanged, "Try again once the program that writes it has finished.")
        }
        Kind::NoRoom => {
            (Code::StorageError, "Try again once the volume has room and can be written.")
        }
        Kind::NotFound | Kind::Exists | Kind::Io => {
            (Code::StorageError, "Try again. If it lasts, ask the user to run `onepen doctor`.")
        }
    };
    let limited = onepen_disk::size_limit_hint().filter(|_| code == Code::StorageError);
    let hint = limited.as_deref().unwrap_or(hint);
    code.refuse(format!("The disk refused {path}: {}.", printable(&error.cause)), hint)
}
