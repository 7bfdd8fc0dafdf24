//! Git's ignore rules, for the folders that a walk has entered.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::{Stamp, join, parent};

pub(crate) struct Rules {
    root: PathBuf,
    /// The files of rules that lie outside the tree, weakest first, as they were last read.
    outer_files: Vec<(PathBuf, Option<Stamp>)>,
    outer: Gitignore,
    folders: BTreeMap<String, Option<Box<Gitignore>>>,
}

/// The rules that apply in one folder, strongest first, each with the length of its own prefix.
pub(crate) struct Within<'a>(Vec<(usize, &'a Gitignore)>);

impl Rules {
    pub(crate) fn new(root: &Path, git_dir: Option<&Path>) -> Self {
        let files = gitconfig_excludes_path()
            .into_iter()
            .chain(git_dir.map(|dir| dir.join("info/exclude")));
        let outer_files = files.map(|file| (file, None)).collect();
        Self {
            root: root.to_owned(),
            outer_files,
            outer: Gitignore::empty(),
            folders: BTreeMap::new(),
        }
    }

    /// Reads the rules outside the tree again if they have changed, and says whether they had.
    pub(crate) fn refresh(&mut self) -> bool {
        let mut changed = false;
        for (file, stamp) in &mut self.outer_files {
            let now = Stamp::at(file);
            changed |= std::mem::replace(stamp, now) != now;
        }
        if changed {
            self.outer = read(self.outer_files.iter().map(|(file, _)| file.clone()));
        }
        changed
    }

    pub(crate) fn enter(&mut self, folder: &str, has_rules: bool) {
        let rules = has_rules.then(|| Box::new(read([self.root.join(join(folder, ".gitignore"))])));
        self.folders.insert(folder.to_owned(), rules);
    }

    /// Forgets a folder and all below it.
    pub(crate) fn leave(&mut self, folder: &str) {
        if folder.is_empty() {
            return self.folders.clear();
        }
        self.folders.remove(folder);
        // "0" is the character after "/".
        self.folders
            .extract_if(format!("{folder}/")..format!("{folder}0"), |_, _| true)
            .for_each(drop);
    }

    pub(crate) fn has_entered(&self, folder: &str) -> bool {
        self.folders.contains_key(folder)
    }

    pub(crate) fn within(&self, folder: &str) -> Within<'_> {
        let folders =
            std::iter::successors(Some(folder), |at| (!at.is_empty()).then(|| parent(at)));
        let own =
            folders.filter_map(|at| Some((join(at, "").len(), self.folders.get(at)?.as_deref()?)));
        Within(own.chain([(0, &self.outer)]).collect())
    }

    /// Whether a walk comes to this path.
    pub(crate) fn admits(&self, path: &str, is_folder: bool) -> bool {
        self.has_entered(parent(path)) && !self.within(parent(path)).ignores(path, is_folder)
    }
}

impl Within<'_> {
    pub(crate) fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let mut matches =
            self.0.iter().map(|(prefix, rules)| rules.matched(&path[*prefix..], is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}

/// As git does, this passes over a file that is missing and a line that makes no sense.
fn read(files: impl IntoIterator<Item = PathBuf>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    files.into_iter().filter(|file| file.is_file()).for_each(|file| _ = builder.add(file));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
