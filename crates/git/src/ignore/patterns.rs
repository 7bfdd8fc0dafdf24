//! One file of git's patterns.

use std::path::PathBuf;

use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};

use super::watched::WatchedFile;

/// It has no patterns until the first [`refresh`](Self::refresh).
pub struct PatternFile {
    file: WatchedFile,
    /// Turns the file's text into that of a `.gitignore`.
    translate: Option<fn(&str) -> String>,
    patterns: Vec<Pattern>,
}

impl PatternFile {
    /// Git follows no link to a file of patterns that lies in the work tree.
    pub fn new(path: PathBuf, is_in_tree: bool) -> Self {
        Self { file: WatchedFile::new(path, !is_in_tree), translate: None, patterns: Vec::new() }
    }

    /// For a file in another format, such as `.gitattributes`.
    pub fn translated(self, translate: fn(&str) -> String) -> Self {
        Self { translate: Some(translate), ..self }
    }

    /// Reads the file again if need be, and says whether it had changed.
    pub fn refresh(&mut self) -> bool {
        let has_changed = self.file.refresh();
        if has_changed {
            let text = self.translate.map(|to| to(&String::from_utf8_lossy(&self.file.bytes)));
            let bytes = text.as_ref().map_or(&self.file.bytes[..], String::as_bytes);
            self.patterns = gix_ignore::parse(bytes, false).map(|(pattern, ..)| pattern).collect();
        }
        has_changed
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// What the last pattern that matches says of a path, which starts at the file's folder.
    pub fn verdict(&self, path: &str, is_folder: bool, ignores_case: bool) -> Option<bool> {
        let case = if ignores_case { Case::Fold } else { Case::Sensitive };
        let (name, mode) = (path.rfind('/').map(|slash| slash + 1), Mode::NO_MATCH_SLASH_LITERAL);
        let found = self.patterns.iter().rev().find(|pattern| {
            pattern.matches_repo_relative_path(path.into(), name, Some(is_folder), case, mode)
        });
        found.map(|pattern| !pattern.is_negative())
    }
}
