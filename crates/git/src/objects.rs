//! Reads many committed files through one running git.

use std::{collections::HashMap, fs, io, sync::Arc};

use onepen_protocol::WorkspacePath;

use crate::{
    batch::{Batch, field},
    conversion::{Conversion, Conversions},
    index::Entry,
    run::{Error, Git, Result},
};

const QUESTION: &[&str] = &["cat-file", "--batch"];
/// How many folders' entries are remembered. That is a few megabytes.
const ENTRIES_KEPT: usize = 50_000;

/// A path in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Committed {
    Absent,
    /// A file's bytes, or a link's target.
    Bytes(Vec<u8>),
    /// It is too large, or only a filter can say how it is checked out.
    Unknown,
}

impl Committed {
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

pub(crate) type Folder = Arc<HashMap<Vec<u8>, Entry>>;

/// Commits are named by their ids. Attributes and settings are read once, so a reader serves one
/// job and is then dropped.
pub struct Objects {
    git: Git,
    contents: Batch,
    conversions: Conversions,
    max_bytes: u64,
    /// By the id of the tree, or of the commit whose root it is.
    folders: HashMap<String, Folder>,
    entries_kept: usize,
}

impl Objects {
    /// Reads files of up to `max_bytes`. Git starts at the first use.
    pub fn new(git: &Git, max_bytes: u64) -> Self {
        Self {
            git: git.clone(),
            contents: Batch::new(git, QUESTION),
            conversions: Conversions::new(git),
            max_bytes,
            folders: HashMap::new(),
            entries_kept: 0,
        }
    }

    /// The mode and the object at a path, which may be a folder or a submodule.
    pub fn entry(&mut self, commit: &str, path: &WorkspacePath) -> Result<Option<Entry>> {
        let mut entry = Entry { mode: Entry::FOLDER, object: commit.to_owned() };
        for name in path.names() {
            if entry.mode != Entry::FOLDER {
                return Ok(None);
            }
            match self.folder(&entry.object)?.get(name.as_bytes()) {
                Some(inner) => entry = inner.clone(),
                None => return Ok(None),
            }
        }
        Ok(Some(entry))
    }

    /// A file as git stores it.
    pub fn stored(&mut self, commit: &str, path: &WorkspacePath) -> Result<Committed> {
        let Some(entry) = self.entry(commit, path)?.filter(Entry::is_blob) else {
            return Ok(Committed::Absent);
        };
        Ok(self.blob(&entry.object)?.map_or(Committed::Unknown, Committed::Bytes))
    }

    /// A file as git would check it out. That is unknown if it [is filtered](Self::is_filtered).
    pub fn checked_out(&mut self, commit: &str, path: &WorkspacePath) -> Result<Committed> {
        let Some(entry) = self.entry(commit, path)?.filter(Entry::is_blob) else {
            return Ok(Committed::Absent);
        };
        Ok(self.check_out(path, &entry)?.map_or(Committed::Unknown, Committed::Bytes))
    }

    /// An entry as git would check it out at a path. `None` if it is too large, or filtered.
    pub fn check_out(&mut self, path: &WorkspacePath, entry: &Entry) -> Result<Option<Vec<u8>>> {
        let conversion = self.conversion(path, entry)?;
        Ok(self.blob(&entry.object)?.and_then(|stored| conversion.check_out(stored)))
    }

    /// What git would store for a new file with these bytes. `None` if the path is filtered.
    pub fn clean(&mut self, path: &WorkspacePath, file: Vec<u8>) -> Result<Option<Vec<u8>>> {
        Ok(self.conversions.of(path.as_str())?.clean(file))
    }

    /// The path as the commit spells it, for a repository that ignores case. Names that the commit
    /// has exactly, or not at all, stay.
    pub fn spelling(&mut self, commit: &str, path: &WorkspacePath) -> Result<String> {
        let (mut names, mut tree) = (Vec::new(), Some(commit.to_owned()));
        for name in path.names().map(str::as_bytes) {
            let folder = tree.map(|id| self.folder(&id)).transpose()?.unwrap_or_default();
            let alike = || folder.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
            let found = folder.get_key_value(name).or_else(alike);
            names.push(String::from_utf8_lossy(found.map_or(name, |(name, _)| name)).into_owned());
            tree =
                found.filter(|(_, it)| it.mode == Entry::FOLDER).map(|(_, it)| it.object.clone());
        }
        Ok(names.join("/"))
    }

    /// Whether git would store these work-tree bytes as what the commit has at the path.
    ///
    /// No filter is run. For a filtered file the answer comes from git's index, and is `None`
    /// unless the bytes are on disk and git has read them there, as `git add` does.
    pub fn holds(
        &mut self,
        commit: &str,
        path: &WorkspacePath,
        file: &[u8],
    ) -> Result<Option<bool>> {
        let Some(entry) = self.entry(commit, path)?.filter(Entry::is_blob) else {
            return Ok(Some(false));
        };
        let conversion = self.conversion(path, &entry)?;
        if conversion != Conversion::Filter {
            let stored = self.blob(&entry.object)?;
            return Ok(stored.and_then(|stored| conversion.cleans_to(file, &stored)));
        }
        let place = self.git.root().join(path.as_str());
        let found = fs::symlink_metadata(&place).ok();
        let Some(found) = found.filter(|it| it.is_file() && it.len() == file.len() as u64) else {
            return Ok(None);
        };
        if !fs::read(&place).is_ok_and(|on_disk| on_disk == file) {
            return Ok(None);
        }
        Ok(self.git.indexed_object(path.as_str(), &found)?.map(|object| object == entry.object))
    }

    /// Whether git converts the line endings of a file that it has stored as these bytes.
    pub fn converts_endings(&mut self, path: &WorkspacePath, stored: &[u8]) -> Result<bool> {
        Ok(self.conversions.of(path.as_str())?.changes_endings(stored))
    }

    /// Whether git stores a file in another form than it checks it out in, line endings aside.
    pub fn is_filtered(&mut self, path: &WorkspacePath) -> Result<bool> {
        Ok(self.conversions.of(path.as_str())? == Conversion::Filter)
    }

    /// An object's bytes. `None` if it is too large.
    pub fn blob(&mut self, object: &str) -> Result<Option<Vec<u8>>> {
        self.read(object, self.max_bytes)
    }

    fn conversion(&mut self, path: &WorkspacePath, entry: &Entry) -> Result<Conversion> {
        match entry.mode {
            Entry::LINK => Ok(Conversion::None),
            _ => self.conversions.of(path.as_str()),
        }
    }

    pub(crate) fn folder(&mut self, id: &str) -> Result<Folder> {
        if let Some(folder) = self.folders.get(id) {
            return Ok(folder.clone());
        }
        let tree = self.read(&format!("{id}^{{tree}}"), u64::MAX)?;
        let folder = tree.and_then(|tree| parse_tree(&tree, id.len() / 2));
        let folder = folder.ok_or_else(|| Error::failed(QUESTION, &format!("{id} is damaged")))?;
        self.entries_kept += folder.len();
        if self.entries_kept > ENTRIES_KEPT.max(4 * folder.len()) {
            self.folders.clear();
            self.entries_kept = folder.len();
        }
        self.folders.insert(id.to_owned(), folder.clone());
        Ok(folder)
    }

    fn read(&mut self, name: &str, max_bytes: u64) -> Result<Option<Vec<u8>>> {
        let bytes = self.contents.ask(format!("{name}\n").as_bytes(), |answers| {
            let header = field(answers, b'\n')?;
            let size = header.rsplit(' ').next().and_then(|size| size.parse::<u64>().ok());
            let size = size.ok_or_else(|| io::Error::other(header))?;
            if size > max_bytes {
                return Ok(None);
            }
            let mut bytes = vec![0; size as usize + 1];
            answers.read_exact(&mut bytes)?;
            bytes.pop();
            Ok(Some(bytes))
        })?;
        if bytes.is_none() {
            self.contents.stop();
        }
        Ok(bytes)
    }
}

/// Each entry is a mode, a space, a name, a NUL and an id of `id_bytes`.
fn parse_tree(mut tree: &[u8], id_bytes: usize) -> Option<Folder> {
    let mut folder = HashMap::new();
    while !tree.is_empty() {
        let (mode, rest) = tree.split_at(tree.iter().position(|byte| *byte == b' ')?);
        let (name, rest) = rest[1..].split_at(rest[1..].iter().position(|byte| *byte == 0)?);
        let (id, rest) = rest[1..].split_at_checked(id_bytes)?;
        folder.insert(name.to_vec(), Entry::parse(str::from_utf8(mode).ok()?, &hex::encode(id))?);
        tree = rest;
    }
    Some(Arc::new(folder))
}
