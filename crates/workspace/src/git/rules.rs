//! Which paths git ignores, and which are generated.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::gitignore::{Gitignore, gitconfig_excludes_path};
use onepen_protocol::WorkspacePath;

use super::{common_dir, core_setting, patterns::PatternFiles};
use crate::{Settings, Workspace, files, settings};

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

/// What git's own files say of a path, read again when they change. It never runs git.
pub struct GitRules {
    root: PathBuf,
    /// `info/` in the git folder, which `git init` may yet make.
    info: PathBuf,
    global_excludes: Option<PathBuf>,
    generated: Option<Gitignore>,
    ignores: PatternFiles,
    attributes: PatternFiles,
}

/// A file's patterns, and how many bytes of a workspace path lead to the folder that they rule.
type Level = (Arc<Gitignore>, usize);

impl GitRules {
    pub fn new(workspace: &Workspace, settings: &Settings) -> Self {
        let root = workspace.root().to_owned();
        let common = workspace.git_dir().map_or_else(|| root.join(".git"), common_dir);
        let config = files::read_text(&common.join("config")).unwrap_or_default();
        let ignore_case = core_setting(&config, "ignorecase") == Some("true");
        let excludes = core_setting(&config, "excludesfile").map(|path| {
            let in_home = path.strip_prefix("~/").zip(std::env::home_dir());
            in_home.map_or_else(|| root.join(path), |(path, home)| home.join(path))
        });
        Self {
            info: common.join("info"),
            global_excludes: excludes.or_else(gitconfig_excludes_path),
            generated: settings.generated.clone(),
            ignores: PatternFiles::new(|line| Some(line.to_owned()), ignore_case),
            attributes: PatternFiles::new(linguist_generated, ignore_case),
            root,
        }
    }

    /// By `.gitignore` files, `info/exclude` and the user's global excludes.
    pub fn is_ignored(&self, path: &WorkspacePath) -> bool {
        self.ignores(path.as_str(), false)
    }

    /// As [`is_ignored`](Self::is_ignored), for a folder: `target/` matches only one of those.
    pub fn is_ignored_folder(&self, path: &WorkspacePath) -> bool {
        self.ignores(path.as_str(), true)
    }

    fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let everywhere = self.global_excludes.iter().cloned().chain([self.info.join("exclude")]);
        let mut levels: Vec<Level> =
            everywhere.filter_map(|file| Some((self.ignores.get(&file)?, 0))).collect();
        // Nothing below an ignored folder can be brought back, so each name is judged in turn.
        name_starts(path).any(|start| {
            levels.extend(self.level(&self.ignores, path, start, ".gitignore"));
            let end = path[start..].find('/').map_or(path.len(), |length| start + length);
            verdict(&levels, &path[..end], is_folder || end < path.len()) == Some(true)
        })
    }

    /// By the setting `generated`, or else known lockfiles and `linguist-generated`.
    pub fn is_generated(&self, path: &WorkspacePath) -> bool {
        if let Some(globs) = &self.generated {
            return settings::matches(globs, path);
        }
        let levels: Vec<Level> = name_starts(path.as_str())
            .filter_map(|at| self.level(&self.attributes, path.as_str(), at, ".gitattributes"))
            .chain(self.attributes.get(&self.info.join("attributes")).map(|it| (it, 0)))
            .collect();
        verdict(&levels, path.as_str(), false)
            .unwrap_or_else(|| LOCKFILES.contains(&path.file_name()))
    }

    fn level(&self, files: &PatternFiles, path: &str, start: usize, name: &str) -> Option<Level> {
        Some((files.get(&self.root.join(&path[..start]).join(name))?, start))
    }
}

fn name_starts(path: &str) -> impl Iterator<Item = usize> {
    [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1))
}

/// What the last level that mentions `path` says of it.
fn verdict(levels: &[Level], path: &str, is_folder: bool) -> Option<bool> {
    levels.iter().rev().find_map(|(patterns, start)| {
        let found = patterns.matched(Path::new(&path[*start..]), is_folder);
        (!found.is_none()).then(|| found.is_ignore())
    })
}

/// A line of `.gitattributes` that sets or clears `linguist-generated`, as a pattern.
fn linguist_generated(line: &str) -> Option<String> {
    let line = line.trim_start();
    let (pattern, attributes) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => line.split_once([' ', '\t']).filter(|_| !line.starts_with(['#', '!']))?,
    };
    attributes.split_whitespace().rev().find_map(|attribute| match attribute {
        "linguist-generated" | "linguist-generated=true" => Some(pattern.to_owned()),
        "-linguist-generated" | "!linguist-generated" | "linguist-generated=false" => {
            Some(format!("!{pattern}"))
        }
        _ => None,
    })
}
