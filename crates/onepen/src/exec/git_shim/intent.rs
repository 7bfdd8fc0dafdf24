//! Reads a git command line, just far enough to tell an add, a stash, a switch and a commit.

use std::path::{Path, PathBuf};

use onepen_git::Git;

use crate::exec::git_run::READERS;

const JUDGED: [&str; 6] = ["add", "checkout", "commit", "stage", "stash", "switch"];
/// The flags with which `checkout` or `switch` leaves the branch, whatever else they name.
const LEAVING: &[&str] = &["b", "B", "c", "C", "d", "create", "force-create", "orphan", "detach"];

#[derive(Debug, PartialEq, Eq)]
pub enum Intent {
    Add {
        untracked: bool,
        paths: Vec<String>,
    },
    Stash {
        staged: bool,
        untracked: bool,
        paths: Vec<String>,
    },
    Switch {
        /// A name that may also be a path, the current branch, or nothing that git knows.
        target: Option<String>,
    },
    Commit {
        all: bool,
        /// What is staged goes in beside the paths.
        include: bool,
        paths: Vec<String>,
    },
}

pub struct Invocation {
    /// Where its paths start.
    pub folder: PathBuf,
    pub intent: Intent,
}

/// A subcommand's arguments.
#[derive(Default)]
struct Arguments {
    /// Long ones without their dashes and values; short ones letter by letter.
    flags: Vec<String>,
    words: Vec<String>,
    /// What follows `--`.
    paths: Vec<String>,
}

impl Arguments {
    /// The flags named in `valued` take a value.
    fn parse(mut arguments: impl Iterator<Item = String>, valued: &[&str]) -> Self {
        let mut parsed = Self::default();
        while let Some(argument) = arguments.next() {
            let value_follows = if argument == "--" {
                parsed.paths.extend(arguments.by_ref());
                false
            } else if let Some(long) = argument.strip_prefix("--") {
                parsed.flags.extend(long.split('=').next().map(str::to_owned));
                valued.contains(&long)
            } else if let Some(letters) =
                argument.strip_prefix('-').filter(|letters| !letters.is_empty())
            {
                let letters: Vec<_> = letters.chars().map(String::from).collect();
                let takes_value =
                    letters.iter().position(|letter| valued.contains(&letter.as_str()));
                parsed
                    .flags
                    .extend_from_slice(&letters[..takes_value.map_or(letters.len(), |at| at + 1)]);
                takes_value == Some(letters.len() - 1)
            } else {
                parsed.words.push(argument);
                false
            };
            if value_follows {
                arguments.next();
            }
        }
        parsed
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.flags.iter().any(|flag| flags.contains(&flag.as_str()))
    }
}

impl Invocation {
    /// `None` for any other subcommand, and for another repository than the folder's.
    pub fn parse(arguments: &[String], folder: &Path) -> Option<Self> {
        let (mut arguments, mut folder) = (arguments.iter().cloned().peekable(), folder.to_owned());
        while let Some(option) = arguments.next_if(|argument| argument.starts_with('-')) {
            match option.split('=').next()? {
                "-C" => folder.push(arguments.next()?),
                "-c" => drop(arguments.next()),
                "--git-dir" | "--work-tree" | "--namespace" => return None,
                _ => {}
            }
        }
        let mut subcommand = arguments.next()?;
        let mut expansion = Vec::new();
        if !READERS.contains(&&*subcommand) && !JUDGED.contains(&&*subcommand) {
            let alias = Git::for_user(&folder)
                .look_up(&["config", &format!("alias.{subcommand}")])
                .ok()??;
            expansion.extend(alias.split_whitespace().map(String::from));
            subcommand = expansion.drain(..expansion.len().min(1)).collect();
        }
        let arguments = expansion.into_iter().chain(arguments);
        let valued: &[&str] = match subcommand.as_str() {
            "commit" => &[
                "m",
                "F",
                "C",
                "c",
                "t",
                "message",
                "file",
                "author",
                "date",
                "reuse-message",
                "reedit-message",
                "fixup",
                "squash",
                "template",
                "cleanup",
                "trailer",
            ],
            "stash" => &["m", "message"],
            _ => &[],
        };
        let given = Arguments::parse(arguments, valued);
        if given.has(&["h", "help", "dry-run", "p", "patch", "interactive", "pathspec-from-file"]) {
            return None;
        }
        let words: Vec<_> = given.words.iter().map(String::as_str).collect();
        let intent = match (subcommand.as_str(), &words[..]) {
            ("stash", [] | ["push" | "save", ..]) => Intent::Stash {
                staged: given.has(&["S", "staged"]),
                untracked: given.has(&["u", "include-untracked", "a", "all"]),
                paths: match words.first() {
                    Some(&"save") => Vec::new(),
                    _ => given.words.iter().skip(1).chain(&given.paths).cloned().collect(),
                },
            },
            ("switch", [target]) if !given.has(LEAVING) => {
                Intent::Switch { target: Some((*target).to_owned()) }
            }
            ("switch", _) => Intent::Switch { target: None },
            ("checkout", _) if given.has(LEAVING) => Intent::Switch { target: None },
            ("checkout", [target]) if given.paths.is_empty() => {
                Intent::Switch { target: Some((*target).to_owned()) }
            }
            ("add" | "stage", _) if given.has(&["n", "i", "e", "edit"]) => return None,
            ("add" | "stage", [])
                if given.paths.is_empty() && !given.has(&["A", "all", "u", "update"]) =>
            {
                return None;
            }
            ("add" | "stage", _) => Intent::Add {
                untracked: !given.has(&["u", "update"]),
                paths: [given.words, given.paths].concat(),
            },
            ("commit", _) => Intent::Commit {
                all: given.has(&["a", "all"]),
                include: given.has(&["i", "include"]),
                paths: [given.words, given.paths].concat(),
            },
            _ => return None,
        };
        Some(Self { folder, intent })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_line_is_read_as_git_reads_it() {
        let paths = |paths: &[&str]| paths.iter().map(|path| path.to_string()).collect();
        for (line, intent) in [
            (
                "-C sub -c a=b commit -am text",
                Some(Intent::Commit { all: true, include: false, paths: paths(&[]) }),
            ),
            (
                "commit -mall --author x a -- -b",
                Some(Intent::Commit { all: false, include: false, paths: paths(&["a", "-b"]) }),
            ),
            ("commit --dry-run -a", None),
            (
                "stash -u -m list",
                Some(Intent::Stash { staged: false, untracked: true, paths: paths(&[]) }),
            ),
            (
                "stash push a",
                Some(Intent::Stash { staged: false, untracked: false, paths: paths(&["a"]) }),
            ),
            ("stash pop", None),
            ("checkout -b topic", Some(Intent::Switch { target: None })),
            ("checkout -", Some(Intent::Switch { target: Some("-".into()) })),
            ("checkout main -- a", None),
            ("add -u src", Some(Intent::Add { untracked: false, paths: paths(&["src"]) })),
            ("add -p", None),
            ("status", None),
        ] {
            let arguments: Vec<_> = line.split(' ').map(String::from).collect();
            assert_eq!(
                Invocation::parse(&arguments, Path::new("")).map(|parsed| parsed.intent),
                intent,
                "{line}"
            );
        }
    }
}
