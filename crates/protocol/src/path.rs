//! A path inside a workspace, and the names that no change may touch.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Code, Refusal, limits, printable};

/// Names joined by `/`, relative to the root, with no `.`, `..`, empty name or NUL.
///
/// It displays with control characters escaped; [`as_str`](Self::as_str) is exact.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct WorkspacePath(String);

impl WorkspacePath {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        Refusal::check_limit(
            "The path",
            text.len(),
            "bytes",
            limits::PATH_BYTES,
            "Use a shorter one.",
        )?;
        if text.split('/').any(|name| matches!(name, "" | "." | "..") || name.contains('\0')) {
            return Err(Code::PathNotAllowed.refuse(
                format!("\"{}\" is not a plain path inside the workspace.", printable(text)),
                "Give names joined by \"/\", relative to the root, without \".\" or \"..\".",
            ));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/')
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// The folder that holds this path, or `None` for the root.
    /// Makes this the same path inside `folder`.
    pub fn put_below(&mut self, folder: &Self) -> Result<(), Refusal> {
        *self = Self::parse(&format!("{}/{}", folder.as_str(), self.as_str()))?;
        Ok(())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once('/').map(|(parent, _)| Self(parent.to_owned()))
    }

    /// Whether `other` is this path or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether the path is in git's folder or onepen's, in any spelling that some volume accepts.
    pub fn is_private(&self) -> bool {
        self.names().any(|name| matches!(plainest(name).as_str(), ".git" | "git~1" | ".onepen"))
    }

    /// The spelling that all of those which some volume takes for this path have in common.
    pub(crate) fn plainest(&self) -> String {
        self.names().map(plainest).collect::<Vec<_>>().join("/")
    }
}

/// A name without what NTFS and HFS+ overlook: case, a stream, trailing dots and spaces, and
/// invisible joiners. A checkout may later be opened on either, so this applies everywhere.
fn plainest(name: &str) -> String {
    let invisible = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name: String = name.chars().take_while(|&c| c != ':').filter(|c| !invisible(c)).collect();
    name.trim_end_matches(['.', ' ']).to_lowercase()
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.0))
    }
}

impl From<WorkspacePath> for String {
    fn from(path: WorkspacePath) -> Self {
        path.0
    }
}

impl TryFrom<String> for WorkspacePath {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        Self::parse(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> WorkspacePath {
        WorkspacePath::parse(text).unwrap()
    }

    #[test]
    fn a_path_cannot_name_anything_outside() {
        for text in ["", "/a", "a/", "a//b", "..", "a/../b", "./a", "a\0b"] {
            assert_eq!(
                WorkspacePath::parse(text).unwrap_err().code,
                Code::PathNotAllowed,
                "{text:?}"
            );
        }
    }

    #[test]
    fn every_spelling_of_the_git_folder_is_private() {
        for text in [
            ".git",
            ".GIT/config",
            "a/.git./x",
            "GIT~1/HEAD",
            ".g\u{200c}it/x",
            ".git::$INDEX_ALLOCATION/x",
            ".onepen/x",
        ] {
            assert!(path(text).is_private(), "{text:?}");
        }
        for text in [".gitignore", ".github/ci.yml", "a.git", ".onepen.toml"] {
            assert!(!path(text).is_private(), "{text:?}");
        }
    }

    #[test]
    fn a_folder_contains_what_is_below_it_and_no_sibling() {
        assert!(path("src").contains(&path("src/a.rs")));
        assert!(path("src").contains(&path("src")));
        assert!(!path("src").contains(&path("src2/a.rs")));
    }
}
