//! Reads and sets the entries of an index.

use std::{fs, time::UNIX_EPOCH};

use crate::run::{Git, Result};

/// A file in an index or a tree.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Entry {
    pub mode: u32,
    pub object: String,
}

impl Entry {
    pub const FILE: u32 = 0o100_644;
    pub const EXECUTABLE: u32 = 0o100_755;
    pub const LINK: u32 = 0o120_000;
    pub const SUBMODULE: u32 = 0o160_000;
    pub const FOLDER: u32 = 0o040_000;

    /// From the two words in which git prints one. The mode 0 stands for none.
    pub fn parse(mode: &str, object: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?;
        Some(Self { mode, object: object.to_owned() })
    }

    /// Whether this is a file or a link, and so has bytes.
    pub fn is_blob(&self) -> bool {
        !matches!(self.mode, Self::FOLDER | Self::SUBMODULE)
    }
}

pub struct IndexEntry {
    pub path: String,
    pub entry: Entry,
    pub is_unmerged: bool,
    /// Git is told to pass over the file, by `skip-worktree` or `assume-unchanged`.
    pub is_skipped: bool,
}

impl Git {
    pub fn index_entries(&self) -> Result<Vec<IndexEntry>> {
        let parse = |line: &String| {
            let (fields, path) = line.split_once('\t')?;
            let [tag, mode, object, stage] = fields.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(IndexEntry {
                path: path.to_owned(),
                entry: Entry::parse(mode, object)?,
                is_unmerged: stage != "0",
                is_skipped: matches!(tag, "S" | "s" | "h"),
            })
        };
        Ok(self.list(&["ls-files", "--stage", "-v", "-z"])?.iter().filter_map(parse).collect())
    }

    /// Tells git to pass over these files. Setting an entry clears that mark.
    pub fn skip_in_index(&self, paths: &[&str]) -> Result<()> {
        let paths: String = paths.iter().flat_map(|path| [path, "\0"]).collect();
        self.pipe(&["update-index", "--skip-worktree", "-z", "--stdin"], paths.as_bytes()).map(drop)
    }

    /// Sets entries of the index. `None` removes its path.
    pub fn update_index(&self, entries: &[(String, Option<Entry>)]) -> Result<()> {
        let mut lines = String::new();
        // Removals come first, since a file may take a folder's place.
        if entries.iter().any(|(_, entry)| entry.is_none()) {
            let digits = self.ask(&["hash-object", "--stdin"])?.len();
            for (path, _) in entries.iter().filter(|(_, entry)| entry.is_none()) {
                lines += &format!("0 {}\t{path}\0", "0".repeat(digits));
            }
        }
        for (path, entry) in entries {
            if let Some(Entry { mode, object }) = entry {
                lines += &format!("{mode:o} {object}\t{path}\0");
            }
        }
        self.pipe(&["update-index", "-z", "--index-info"], lines.as_bytes()).map(drop)
    }

    /// The object that git made of a file when it last read it, if the file is still as it was.
    pub(crate) fn indexed_object(&self, path: &str, file: &fs::Metadata) -> Result<Option<String>> {
        let listing = self.list(&["ls-files", "--stage", "--debug", "-z", "--", path])?;
        let [entry, facts] = &listing[..] else { return Ok(None) };
        let fact = |name: &str| facts.split_whitespace().skip_while(|word| *word != name).nth(1);
        let is_same = || {
            let (seconds, nanos) = fact("mtime:")?.split_once(':')?;
            let (seconds, nanos): (u64, u32) = (seconds.parse().ok()?, nanos.parse().ok()?);
            let written = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
            // Some builds of git keep whole seconds, and Windows keeps no single nanoseconds.
            let is_on_time = seconds == written.as_secs()
                && (nanos == 0 || nanos / 1000 == written.subsec_micros());
            Some(is_on_time && fact("size:")?.parse() == Ok(file.len()))
        };
        Ok(if is_same() == Some(true) { entry.split(' ').nth(1).map(String::from) } else { None })
    }
}
