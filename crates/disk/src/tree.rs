//! Walks from the root to a path's folder through pinned handles, following no link.

use onepen_protocol::WorkspacePath;
use serde::{Deserialize, Serialize};

use crate::{Dir, Disk, Entry, Error, Identity, Kind, Result, Snapshot, Stat, Type};

/// Why a path cannot be reached.
#[derive(Clone, Debug)]
pub enum Blocked {
    /// This name on the way is a link or a file.
    NotAFolder(String),
    /// This folder on the way is another work tree, which has a coordinator of its own.
    WorkTree(String),
    /// A folder on the way is not the one that was there before.
    Swapped,
    Disk(Error),
}

impl From<Error> for Blocked {
    fn from(error: Error) -> Self {
        Self::Disk(error)
    }
}

/// A path, and which folders led to it when it was looked at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub path: WorkspacePath,
    /// The existing folders below the root, outermost first. Any further ones were missing.
    pub parents: Vec<Identity>,
}

impl Site {
    /// Walks to the path again, and checks that its folders are the same ones.
    pub fn revisit(&self, disk: &dyn Disk) -> Result<Walk<'_>, Blocked> {
        // A name that the volume cannot hold shows only once the folders above it are made. It
        // names nothing, and must not keep the change from being taken back.
        let walk = Walk::until(disk, &self.path, &[Kind::NotFound, Kind::BadName])?;
        if walk.site().parents.starts_with(&self.parents) {
            Ok(walk)
        } else {
            Err(Blocked::Swapped)
        }
    }
}

/// The root and those of a path's folders that exist, pinned.
pub struct Walk<'a> {
    path: &'a WorkspacePath,
    dirs: Vec<Dir>,
}

impl<'a> Walk<'a> {
    pub fn to(disk: &dyn Disk, path: &'a WorkspacePath) -> Result<Self, Blocked> {
        Self::until(disk, path, &[Kind::NotFound])
    }

    /// `missing` are the errors that mean that a folder is not there.
    fn until(disk: &dyn Disk, path: &'a WorkspacePath, missing: &[Kind]) -> Result<Self, Blocked> {
        let mut walk = Self { path, dirs: vec![disk.root()] };
        while let Some(name) = walk.next_folder() {
            let so_far = || path.names().take(walk.dirs.len()).collect::<Vec<_>>().join("/");
            let dir = match disk.open_dir(walk.deepest().entry(name)) {
                Ok(dir) => dir,
                Err(error) if missing.contains(&error.kind) => break,
                Err(error) if error.kind == Kind::WrongType => {
                    return Err(Blocked::NotAFolder(so_far()));
                }
                Err(error) => return Err(error.into()),
            };
            if is_work_tree(disk, &dir)? {
                return Err(Blocked::WorkTree(so_far()));
            }
            walk.dirs.push(dir);
        }
        Ok(walk)
    }

    /// The first of the path's folders that is not pinned.
    fn next_folder(&self) -> Option<&'a str> {
        let mut folders = self.path.names();
        folders.next_back();
        folders.nth(self.dirs.len() - 1)
    }

    pub fn site(&self) -> Site {
        Site {
            path: self.path.clone(),
            parents: self.dirs[1..].iter().map(|dir| dir.identity).collect(),
        }
    }

    /// The root, then each existing folder on the way.
    pub fn dirs(&self) -> &[Dir] {
        &self.dirs
    }

    pub fn deepest(&self) -> &Dir {
        &self.dirs[self.dirs.len() - 1]
    }

    /// The path's own entry, unless its folder is missing.
    pub fn entry(&self) -> Option<Entry<'_>> {
        self.next_folder().is_none().then(|| self.deepest().entry(self.path.file_name()))
    }

    pub fn stat(&self, disk: &dyn Disk) -> Result<Option<Stat>> {
        self.entry().map_or(Ok(None), |entry| disk.stat(entry))
    }

    pub fn read(&self, disk: &dyn Disk, max_bytes: u64) -> Result<Option<Snapshot>> {
        self.entry().map_or(Ok(None), |entry| disk.read(entry, max_bytes))
    }

    /// Makes the missing folders. One that somebody else has made meanwhile serves as well.
    pub fn make_folders(&mut self, disk: &dyn Disk, umask: u32) -> Result<()> {
        while let Some(name) = self.next_folder() {
            let entry = self.deepest().entry(name);
            match disk.make_dir(entry, umask) {
                Err(error) if error.kind != Kind::Exists => return Err(error),
                _ => self.dirs.push(disk.open_dir(entry)?),
            }
        }
        Ok(())
    }

    /// Removes the folders past the first `keep`, innermost first, as far as they are empty.
    /// Says whether there were any.
    pub fn remove_folders(&mut self, disk: &dyn Disk, keep: usize) -> Result<bool> {
        let any = self.dirs.len() > keep + 1;
        while self.dirs.len() > keep + 1 {
            // Windows does not remove a folder while a handle pins it.
            self.dirs.pop();
            let Some(name) = self.next_folder() else { break };
            match disk.remove_dir(self.deepest().entry(name)) {
                Err(error) if error.kind == Kind::Exists => break,
                Err(error) if error.kind != Kind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(any)
    }
}

/// An empty `.git` folder, such as some sandboxes leave, makes no work tree.
fn is_work_tree(disk: &dyn Disk, dir: &Dir) -> Result<bool> {
    Ok(match disk.stat(dir.entry(".git"))? {
        None => false,
        Some(git) if git.kind == Type::Folder => {
            disk.stat(disk.open_dir(dir.entry(".git"))?.entry("HEAD"))?.is_some()
        }
        Some(_) => true,
    })
}
