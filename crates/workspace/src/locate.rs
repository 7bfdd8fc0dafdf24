//! From any spelling of a path to the workspace that serves it, and its one name there.

use std::{
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use onepen_protocol::{Code, Refusal, WorkspacePath, limits, printable};

use crate::{Workspace, files::shown, sys};

/// As Linux allows in one path. More is a loop.
const LINKS_MAX: usize = 40;

/// What to do when a path's last name is a symbolic link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastLink {
    Follow,
    /// Name the link itself, and keep the last name's letter case as given.
    Keep,
}

#[derive(Clone, Debug)]
pub enum Located {
    /// In this workspace, or in one nested in it.
    Inside { workspace: Workspace, path: WorkspacePath },
    /// The root of this workspace, or of one nested in it.
    Root(Workspace),
    /// The resolved path, which is in neither.
    Outside(PathBuf),
}

/// A path without links, `.` or `..`.
struct Resolved {
    path: PathBuf,
    /// The longest start of `path` that is an existing folder.
    folder: PathBuf,
}

impl Workspace {
    /// Resolves any spelling of a path, which need not exist, relative to `cwd`.
    pub fn locate(&self, cwd: &Path, spelled: &str, last: LastLink) -> Result<Located, Refusal> {
        let hint = "Give a file's path, absolute or relative to the working folder.";
        Refusal::check_limit("The path", spelled.len(), "bytes", limits::PATH_BYTES, hint)?;
        if spelled.is_empty() {
            return Err(Code::InvalidArgument.refuse("The path is empty.", hint));
        }
        let not_allowed = |why: &str| {
            Code::PathNotAllowed
                .refuse(format!("\"{}\" cannot be used: {why}.", printable(spelled)), hint)
        };
        if spelled.contains('\0') {
            return Err(not_allowed("it has a NUL in it"));
        }
        let absolute = sys::absolute(self.root(), cwd, spelled).map_err(|why| not_allowed(&why))?;
        let Resolved { path, folder } = resolve(self.root(), absolute, last)
            .ok_or_else(|| not_allowed("it leads into a loop of symbolic links"))?;

        let Some(root) = self.root_above(&folder) else { return Ok(Located::Outside(path)) };
        let nested = folder.ancestors().take_while(|dir| *dir != root).find_map(Self::work_tree);
        let below = path.strip_prefix(nested.as_ref().map_or(root, Self::root)).unwrap_or(&path);
        let names: Option<Vec<_>> = below.iter().map(|name| name.to_str()).collect();
        let names =
            names.ok_or_else(|| not_allowed(&format!("{} is not valid Unicode", shown(&path))))?;
        let workspace = nested.unwrap_or_else(|| self.clone());
        if names.is_empty() {
            return Ok(Located::Root(workspace));
        }
        Ok(Located::Inside { workspace, path: WorkspacePath::parse(&names.join("/"))? })
    }

    /// The start of `folder` that is the root: by name, or else by identity, which sees through a
    /// bind mount, a share of a local folder, and letter case that the OS does not correct.
    fn root_above<'a>(&'a self, folder: &'a Path) -> Option<&'a Path> {
        if folder.starts_with(self.root()) {
            return Some(self.root());
        }
        let id = |path| sys::identify(path).ok().map(|file| (file.volume, file.identity));
        let root = id(self.root())?;
        folder.ancestors().find(|dir| id(dir) == Some(root))
    }
}

/// Walks `path` as the OS would, and goes on by name where it does not exist. `root` is known to
/// be resolved, so a path below it costs one call a name. `None` is a loop.
fn resolve(root: &Path, mut path: PathBuf, last: LastLink) -> Option<Resolved> {
    'links: for _ in 0..=LINKS_MAX {
        let (mut folder, rest) = match path.strip_prefix(root) {
            Ok(rest) => (root.to_owned(), rest),
            Err(_) => (PathBuf::new(), path.as_path()),
        };
        // The names below `folder`, of which the first is a file or is missing.
        let mut tail = PathBuf::new();
        let mut parts = rest.components();
        while let Some(part) = parts.next() {
            match part {
                Component::Prefix(_) | Component::RootDir => folder.push(part),
                Component::CurDir => {}
                Component::ParentDir => _ = tail.pop() || folder.pop(),
                Component::Normal(name) if !tail.as_os_str().is_empty() => tail.push(name),
                Component::Normal(name) => {
                    let entry = folder.join(name);
                    let kind = fs::symlink_metadata(&entry).map(|found| found.file_type());
                    let keep = last == LastLink::Keep && parts.clone().next().is_none();
                    if kind.as_ref().is_ok_and(|kind| kind.is_symlink() && !keep)
                        && let Ok(target) = fs::read_link(&entry)
                    {
                        path = folder.join(sys::plain(target)).join(parts.as_path());
                        continue 'links;
                    }
                    if kind.is_ok_and(|kind| kind.is_dir()) {
                        folder = entry;
                    } else {
                        tail.push(name);
                    }
                }
            }
        }
        return Some(with_stored_names(folder, &tail, last));
    }
    None
}

/// Spells each existing name as its volume stores it.
fn with_stored_names(folder: PathBuf, tail: &Path, last: LastLink) -> Resolved {
    let folder = sys::stored_folder(folder);
    let mut path = folder.clone();
    path.extend(tail);
    if tail.file_name() == Some(tail.as_os_str())
        && let Some(stored) = sys::stored_name(&path)
        && (last == LastLink::Follow || !differ_by_case_at_most(&stored, tail.as_os_str()))
    {
        path.set_file_name(stored);
    }
    Resolved { path, folder }
}

pub fn differ_by_case_at_most(a: &OsStr, b: &OsStr) -> bool {
    a.to_string_lossy().to_lowercase() == b.to_string_lossy().to_lowercase()
}
