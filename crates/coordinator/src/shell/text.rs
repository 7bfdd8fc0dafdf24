//! What a command's text says of the files that it means.
//!
//! No shell's grammar is followed: every word is taken for a path. So a command may seem to name
//! more than it does, and seldom less.

use std::collections::HashSet;

use globset::{GlobBuilder, GlobSet};
use onepen_protocol::WorkspacePath;

/// The words of one command that are looked at. A here-document can be any length.
const WORDS: usize = 5_000;
/// The same, for wildcard patterns, and for the folders that it changes to.
const PATTERNS: usize = 32;
/// No longer word is taken for a path.
const PATH_BYTES: usize = 1_024;
const CHANGES_FOLDER: [&str; 5] = ["cd", "pushd", "chdir", "set-location", "-c"];
const CONTAINER_TOOLS: [&str; 4] = ["docker", "docker-compose", "nerdctl", "podman"];
/// Git's commands that replace uncommitted lines with committed ones.
const DISCARDING: [&str; 5] = ["checkout", "clean", "reset", "restore", "checkout-index"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Naming {
    No,
    /// It names a folder above the file, other than its own working folder.
    Folder,
    File,
}

/// What a run of git does with the uncommitted lines that it takes from a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GitUse {
    Stash,
    Discard,
    /// It acts on the files that it is given, as `rm` and `mv` do.
    AsNamed,
}

impl GitUse {
    pub(super) fn of(verb: &str) -> Self {
        match verb {
            "stash" => Self::Stash,
            "rm" | "mv" => Self::AsNamed,
            _ => Self::Discard,
        }
    }
}

/// Paths are relative to the root and in lower case.
#[derive(Debug, Default)]
pub(super) struct Text {
    paths: HashSet<String>,
    patterns: GlobSet,
    pub runs_git: bool,
    /// It has a service start containers, whose writes no keeper sees.
    pub runs_containers: bool,
    /// It stashes or discards with git.
    pub git: Option<GitUse>,
}

impl Text {
    /// `root` and the working `folder` are absolute.
    pub(super) fn new(text: &str, root: &str, folder: Option<&str>) -> Self {
        let root = names(&spelling(root), &[]);
        let start = folder.map(|folder| names(&spelling(folder), &[]));
        // A folder that is unrelated to the root is most likely another spelling of it.
        let start = start.filter(|it| it.starts_with(&root) || root.starts_with(it));
        let mut folders = vec![start.unwrap_or(root.clone())];

        let text = spelling(&text.replace("\\ ", "\0"));
        let is_break = |it: char| it.is_whitespace() || "'\"`;&|()<>=,".contains(it);
        let words: Vec<_> = text.split(is_break).filter(|it| !it.is_empty()).take(WORDS).collect();
        let mut named = Vec::from_iter(text.split(['\'', '"']).skip(1).take(WORDS));
        for (at, word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map(|before| words[before]);
            // `-C` is git's and make's; after a shell's `-c` comes a program.
            let enters = before.is_some_and(|it| CHANGES_FOLDER.contains(&it));
            if enters && folders.len() < PATTERNS {
                let from = folders.last().cloned().unwrap_or_default();
                folders.extend([names(word, &folders[0]), names(word, &from)]);
                folders.dedup();
            } else {
                named.push(word);
            }
        }

        let (mut paths, mut patterns) = (HashSet::new(), Vec::new());
        for word in named.into_iter().filter(|word| word.len() <= PATH_BYTES) {
            // `.` and `*` stand for everything, which names nothing.
            if !word.contains(char::is_alphanumeric) {
                continue;
            }
            for folder in &folders {
                let path = names(word, folder);
                let Some(path) = path.strip_prefix(&root[..]).map(|below| below.join("/")) else {
                    continue;
                };
                if path.contains(['*', '?']) && patterns.len() < PATTERNS {
                    patterns.extend(GlobBuilder::new(&path).literal_separator(true).build());
                }
                paths.insert(path);
            }
        }
        let (runs_git, git) = git_in(&words);
        let runs_containers = words.iter().any(|word| CONTAINER_TOOLS.contains(word));
        Self {
            runs_containers,
            paths,
            patterns: GlobSet::new(patterns).unwrap_or_default(),
            runs_git,
            git,
        }
    }

    pub(super) fn names(&self, path: &WorkspacePath) -> Naming {
        let path = path.as_str().to_lowercase();
        let is_named = |path: &str| self.paths.contains(path) || self.patterns.is_match(path);
        if is_named(&path) {
            Naming::File
        } else if path.match_indices('/').any(|(end, _)| is_named(&path[..end])) {
            Naming::Folder
        } else {
            Naming::No
        }
    }
}

fn spelling(text: &str) -> String {
    text.to_lowercase().replace('\\', "/").replace("//?/", "")
}

/// The names from the top of the volume down to `path`, which may start in `folder`.
fn names(path: &str, folder: &[String]) -> Vec<String> {
    let is_absolute = path.starts_with('/') || path.get(1..3) == Some(":/");
    let mut names = if is_absolute { Vec::new() } else { folder.to_vec() };
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name.replace('\0', " ")),
        }
    }
    names
}

fn git_in(words: &[&str]) -> (bool, Option<GitUse>) {
    let is_git = |word: &&str| matches!(word.rsplit('/').next(), Some("git" | "git.exe" | "$git"));
    let mut verbs = Vec::new();
    for run in words.split(is_git).skip(1) {
        let is_verb = |(at, word): &(usize, &&str)| {
            !word.starts_with('-') && (*at == 0 || run[at - 1] != "-c")
        };
        verbs.extend(run.iter().enumerate().find(is_verb).map(|(_, verb)| *verb));
    }
    let first = verbs.iter().find(|verb| **verb == "stash" || DISCARDING.contains(verb));
    (words.iter().any(is_git), first.map(|verb| GitUse::of(verb)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_named_however_a_shell_would_spell_it() {
        use Naming::{File, Folder, No};
        for (text, folder, path, expected) in [
            ("sed -i s/a/b/ src/a.py", "/w", "src/a.py", File),
            ("echo x>./src/a.py", "/w", "src/a.py", File),
            ("rm ../a.py", "/w/src", "a.py", File),
            ("rm a.py", "/w/src", "a.py", No),
            ("cd src && rm a.py", "/w", "src/a.py", File),
            ("cd src && make clean", "/w", "src/a.py", No),
            ("sh -c 'rm \"my notes.md\"'", "/w", "my notes.md", File),
            (r"rm my\ notes.md", "/w", "my notes.md", File),
            (r"Remove-Item .\Src\Né.py", "/w", "src/né.py", File),
            ("cp x /w/src/a.py", "/elsewhere", "src/a.py", File),
            ("rm w/a.py", "/", "a.py", File),
            ("rm src/*.py", "/w", "src/a.py", File),
            ("rm *.py", "/w", "src/a.py", No),
            ("rm -r src/", "/w", "src/deep/a.py", Folder),
            ("rm -rf * . ./*", "/w", "a.py", No),
            ("rm -rf .", "/w/src", "src/a.py", No),
            ("rm data.py", "/w", "a.py", No),
        ] {
            let path = WorkspacePath::parse(path).unwrap();
            assert_eq!(Text::new(text, "/w", Some(folder)).names(&path), expected, "{text}");
        }
        let on_windows = Text::new(r"del C:\W\a.py", r"\\?\C:\w", Some(r"C:\w\src"));
        assert_eq!(on_windows.names(&WorkspacePath::parse("a.py").unwrap()), File);
    }

    #[test]
    fn only_a_stash_and_a_discard_are_told_from_the_text() {
        for (text, expected) in [
            ("git -C sub --no-pager reset --hard", Some(GitUse::Discard)),
            ("/usr/bin/git stash && git checkout topic", Some(GitUse::Stash)),
            ("rm notes && git commit -am reset", None),
            ("make clean", None),
        ] {
            assert_eq!(Text::new(text, "/w", None).git, expected, "{text}");
        }
    }
}
