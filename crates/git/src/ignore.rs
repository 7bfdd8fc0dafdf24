//! Which paths git ignores, from its own files, and so at far less than the cost of running it.

mod patterns;
mod settings;
mod watched;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use patterns::PatternFile;
use settings::Settings;

use crate::repository::common_dir;

/// Serves either single questions, by [`is_ignored`](Self::is_ignored), or a walk that enters and
/// leaves folders. Paths start at the root, whose own is empty.
pub struct IgnoreRules {
    root: PathBuf,
    settings: Settings,
    /// `info/exclude`, and then `core.excludesFile`.
    outer: Vec<PatternFile>,
    folders: BTreeMap<String, Option<Box<PatternFile>>>,
}

/// The rules that apply in one folder.
pub struct Within<'a> {
    /// Strongest first, each with the length of the prefix that leads to its folder.
    files: Vec<(usize, &'a PatternFile)>,
    ignores_case: bool,
}

impl IgnoreRules {
    /// Without a git folder, the one that `git init` would make counts.
    pub fn new(root: &Path, git_dir: Option<&Path>) -> Self {
        let git_dir = git_dir.map_or_else(|| root.join(".git"), Path::to_owned);
        Self {
            root: root.to_owned(),
            settings: Settings::new(root, &git_dir),
            outer: vec![PatternFile::new(common_dir(&git_dir).join("info/exclude"), false)],
            folders: BTreeMap::new(),
        }
    }

    /// What `git check-ignore --no-index` says now.
    pub fn is_ignored(&mut self, path: &str, is_folder: bool) -> bool {
        self.refresh();
        // Nothing below an ignored folder can be brought back, so each name is judged in turn.
        path.match_indices('/').map(|(end, _)| end).chain([path.len()]).any(|end| {
            let folder = parent(&path[..end]);
            let known = self.folders.remove(folder).flatten();
            let mut file = known.unwrap_or_else(|| self.file_in(folder));
            file.refresh();
            if !file.is_empty() {
                self.folders.insert(folder.to_owned(), Some(file));
            }
            self.within(folder).ignores(&path[..end], is_folder || end < path.len())
        })
    }

    /// `core.ignoreCase`, as of the last refresh.
    pub fn ignores_case(&self) -> bool {
        self.settings.ignores_case
    }

    /// Reads the rules outside the tree again if they have changed, and says whether they had.
    pub fn refresh(&mut self) -> bool {
        let mut has_changed = self.settings.refresh();
        if has_changed {
            self.outer.truncate(1);
            let excludes = self.settings.excludes_file.clone();
            self.outer.extend(excludes.map(|path| PatternFile::new(path, false)));
        }
        for file in &mut self.outer {
            has_changed |= file.refresh();
        }
        has_changed
    }

    pub fn enter(&mut self, folder: &str, has_rules: bool) {
        let mut file = has_rules.then(|| self.file_in(folder));
        if let Some(file) = &mut file {
            file.refresh();
        }
        self.folders.insert(folder.to_owned(), file);
    }

    /// Forgets a folder and all below it.
    pub fn leave(&mut self, folder: &str) {
        if folder.is_empty() {
            return self.folders.clear();
        }
        self.folders.remove(folder);
        // "0" is the character after "/".
        self.folders
            .extract_if(format!("{folder}/")..format!("{folder}0"), |_, _| true)
            .for_each(drop);
    }

    pub fn has_entered(&self, folder: &str) -> bool {
        self.folders.contains_key(folder)
    }

    pub fn within(&self, folder: &str) -> Within<'_> {
        let folders =
            std::iter::successors(Some(folder), |at| (!at.is_empty()).then(|| parent(at)));
        let own = folders.filter_map(|at| {
            let prefix = if at.is_empty() { 0 } else { at.len() + 1 };
            Some((prefix, self.folders.get(at)?.as_deref()?))
        });
        let files = own.chain(self.outer.iter().map(|file| (0, file))).collect();
        Within { files, ignores_case: self.ignores_case() }
    }

    /// Whether a walk comes to this path.
    pub fn admits(&self, path: &str, is_folder: bool) -> bool {
        self.has_entered(parent(path)) && !self.within(parent(path)).ignores(path, is_folder)
    }

    fn file_in(&self, folder: &str) -> Box<PatternFile> {
        Box::new(PatternFile::new(self.root.join(folder).join(".gitignore"), true))
    }
}

impl Within<'_> {
    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let verdict = |(prefix, file): &(usize, &PatternFile)| {
            file.verdict(&path[*prefix..], is_folder, self.ignores_case)
        };
        self.files.iter().find_map(verdict) == Some(true)
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}
