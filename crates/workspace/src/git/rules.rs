//! Which paths git ignores, and which are generated.

use std::{collections::HashMap, path::PathBuf};

use ignore::gitignore::Gitignore;
use onepen_git::{IgnoreRules, PatternFile};
use onepen_protocol::WorkspacePath;
use parking_lot::Mutex;

use super::common_dir;
use crate::{Settings, Workspace, settings};

const LOCKFILES: &[&str] = &[
    "Cargo.lock",
    "Gemfile.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "bun.lockb",
    "composer.lock",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];

/// What git's own files say of a path, read again when they change.
pub struct GitRules {
    root: PathBuf,
    /// `info/attributes` in the git folder, which `git init` may yet make.
    outer_attributes: PathBuf,
    generated: Option<Gitignore>,
    ignores: Mutex<IgnoreRules>,
    /// The files of attributes that mention `linguist-generated`.
    attributes: Mutex<HashMap<PathBuf, PatternFile>>,
}

impl GitRules {
    pub fn new(workspace: &Workspace, settings: &Settings) -> Self {
        let root = workspace.root().to_owned();
        let common = workspace.git_dir().map_or_else(|| root.join(".git"), common_dir);
        Self {
            outer_attributes: common.join("info/attributes"),
            generated: settings.generated.clone(),
            ignores: Mutex::new(IgnoreRules::new(&root, workspace.git_dir())),
            attributes: Mutex::default(),
            root,
        }
    }

    /// By `.gitignore` files, `info/exclude` and `core.excludesFile`.
    pub fn is_ignored(&self, path: &WorkspacePath) -> bool {
        self.ignores.lock().is_ignored(path.as_str(), false)
    }

    /// As [`is_ignored`](Self::is_ignored), for a folder: `target/` matches only one of those.
    pub fn is_ignored_folder(&self, path: &WorkspacePath) -> bool {
        self.ignores.lock().is_ignored(path.as_str(), true)
    }

    /// By the setting `generated`, or else known lockfiles and `linguist-generated`.
    pub fn is_generated(&self, path: &WorkspacePath) -> bool {
        if let Some(globs) = &self.generated {
            return settings::matches(globs, path);
        }
        let name = path.as_str();
        let folders = name.rmatch_indices('/').map(|(slash, _)| slash + 1).chain([0]);
        let in_tree = |start| {
            self.is_marked(self.root.join(&name[..start]).join(".gitattributes"), &name[start..])
        };
        self.is_marked(self.outer_attributes.clone(), name)
            .or_else(|| folders.into_iter().find_map(in_tree))
            .unwrap_or_else(|| LOCKFILES.contains(&path.file_name()))
    }

    /// What one file of attributes says of a path below its folder.
    fn is_marked(&self, place: PathBuf, path: &str) -> Option<bool> {
        let mut known = self.attributes.lock();
        let mut file = known.remove(&place).unwrap_or_else(|| {
            PatternFile::new(place.clone(), place != self.outer_attributes).translated(|text| {
                let lines = text.trim_start_matches('\u{feff}').lines();
                lines.filter_map(linguist_generated).collect::<Vec<_>>().join("\n")
            })
        });
        file.refresh();
        if file.is_empty() {
            return None;
        }
        let mut ignores = self.ignores.lock();
        ignores.refresh();
        known.entry(place).or_insert(file).verdict(path, false, ignores.ignores_case())
    }
}

/// A line of `.gitattributes` that sets or clears `linguist-generated`, as a pattern.
fn linguist_generated(line: &str) -> Option<String> {
    let line = line.trim_start();
    let (pattern, attributes) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None if line.starts_with(['#', '!']) => return None,
        None => line.split_once([' ', '\t'])?,
    };
    attributes.split_whitespace().rev().find_map(|attribute| match attribute {
        "linguist-generated" | "linguist-generated=true" => Some(pattern.to_owned()),
        "-linguist-generated" | "!linguist-generated" | "linguist-generated=false" => {
            Some(format!("!{pattern}"))
        }
        _ => None,
    })
}
