//! Which folder is the root of a workspace.

use std::path::{Path, PathBuf};

use onepen_protocol::{Code, Refusal};

use crate::{files::shown, git, private, settings, sys};

/// A workspace, named by its resolved root. Two with one root are equal.
#[derive(Clone, Debug, Eq)]
pub struct Workspace {
    root: PathBuf,
    git_dir: Option<PathBuf>,
}

impl PartialEq for Workspace {
    fn eq(&self, other: &Self) -> bool {
        self.root == other.root
    }
}

impl Workspace {
    /// The workspace of a client that starts in `folder`. It creates nothing.
    pub fn discover(folder: &Path) -> Result<Self, Refusal> {
        let no_folder = |cause: &dyn std::fmt::Display| {
            Code::NotFound.refuse(
                format!("{} cannot be a working folder: {cause}.", shown(folder)),
                "Start in the project's folder.",
            )
        };
        let folder = sys::canonicalize(folder).map_err(|cause| no_folder(&cause))?;
        if !folder.is_dir() {
            return Err(no_folder(&"it is not a folder"));
        }
        if let Some(workspace) = Self::around(&folder) {
            return Ok(workspace);
        }
        let home = std::env::home_dir().and_then(|home| sys::canonicalize(&home).ok());
        if folder.parent().is_none() || home.as_ref() == Some(&folder) {
            return Err(Code::PathNotAllowed.refuse(
                format!("{} is a home folder or a volume's root, not a project.", shown(&folder)),
                "Start in the project's folder, or create .onepen.toml here if this is one.",
            ));
        }
        Ok(Self::plain(&folder))
    }

    /// The workspace around a resolved path, if there is one already.
    pub fn around(path: &Path) -> Option<Self> {
        path.ancestors()
            .find_map(Self::work_tree)
            .or_else(|| {
                path.ancestors().find(|dir| dir.join(settings::FILE).is_file()).map(Self::plain)
            })
            .or_else(|| Self::known_around(path))
    }

    /// The nearest folder that has been a workspace, unless one further out is being served: the
    /// nearer one could only be refused.
    fn known_around(path: &Path) -> Option<Self> {
        let mut known = path.ancestors().filter(|dir| private::is_in_root(dir)).map(Self::plain);
        let nearest = known.next()?;
        Some(known.find(|outer| outer.holder().is_some()).unwrap_or(nearest))
    }

    pub(crate) fn work_tree(root: &Path) -> Option<Self> {
        git::dir_of(root).map(|git_dir| Self { root: root.to_owned(), git_dir: Some(git_dir) })
    }

    fn plain(root: &Path) -> Self {
        Self { root: root.to_owned(), git_dir: None }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// This work tree's own git folder, as it was when the workspace was found.
    pub fn git_dir(&self) -> Option<&Path> {
        self.git_dir.as_deref()
    }

    /// For a linked worktree, the root of the checkout that it was added to.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        let common = git::common_dir(self.git_dir()?);
        let is_linked = common.ends_with(".git") && self.git_dir() != Some(&common);
        common.parent().filter(|_| is_linked).map(Path::to_owned)
    }

    /// The branch, or the short commit id of a detached `HEAD`. Cheap enough for every call.
    pub fn branch(&self) -> Option<String> {
        self.git_dir().and_then(git::branch).or_else(|| git::branch(&git::dir_of(&self.root)?))
    }
}
