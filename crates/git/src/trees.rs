//! Compares and makes trees, at a cost that follows what differs and not the repository's size.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    batch::{Batch, field},
    index::Entry,
    objects::Objects,
    run::{Error, Git, Result},
};

/// Wherever a tree is asked for, a commit's id stands for its root.
pub struct Trees {
    pub objects: Objects,
    git: Git,
    maker: Batch,
}

/// A file, a link or a submodule that two trees do not have alike.
#[derive(Clone, Debug)]
pub struct Difference {
    pub path: String,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Trees {
    pub fn new(git: &Git) -> Self {
        let maker = Batch::new(git, &["mktree", "-z", "--missing", "--batch"]);
        Self { objects: Objects::new(git, u64::MAX), git: git.clone(), maker }
    }

    /// The id of a commit's tree, or of the empty one.
    pub fn root_of(&mut self, commit: Option<&str>) -> Result<String> {
        let folder = commit.map(|commit| self.objects.folder(commit)).transpose()?;
        self.make(folder.iter().flat_map(|folder| folder.iter()))
    }

    /// Stores files as they are, and returns their objects' ids.
    pub fn store(&self, files: &[impl AsRef<[u8]>]) -> Result<Vec<String>> {
        let answer = match files {
            [] => return Ok(Vec::new()),
            [file] => self.git.ask_with(&["hash-object", "-w", "--stdin"], file.as_ref())?,
            _ => {
                let mut input = Vec::new();
                for file in files.iter().map(AsRef::as_ref) {
                    input.extend(format!("blob\nmark :1\ndata {}\n", file.len()).as_bytes());
                    input.extend(file);
                    input.extend(b"\nget-mark :1\n");
                }
                self.git.ask_with(&["fast-import", "--quiet", "--depth=0"], &input)?
            }
        };
        Ok(answer.lines().map(String::from).collect())
    }

    pub fn bytes(&mut self, entry: &Entry) -> Result<Vec<u8>> {
        Ok(self.objects.blob(&entry.object)?.expect("no object is too large"))
    }

    pub fn differences(&mut self, old: &str, new: &str) -> Result<Vec<Difference>> {
        let mut found = Vec::new();
        self.compare(b"", [Some(old), Some(new)], &mut found)?;
        Ok(found)
    }

    /// The tree with these paths set, or removed. A file takes the place of a folder, and a folder
    /// that of a file.
    pub fn with_entries(
        &mut self,
        tree: &str,
        entries: &[(String, Option<Entry>)],
    ) -> Result<String> {
        let entries = entries.iter().map(|(path, entry)| (path.as_str(), entry.as_ref())).collect();
        self.rebuild(Some(tree), entries)?.map_or_else(|| self.root_of(None), Ok)
    }

    fn compare(
        &mut self,
        prefix: &[u8],
        sides: [Option<&str>; 2],
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        if sides[0] == sides[1] {
            return Ok(());
        }
        let mut read = |side: Option<&str>| side.map(|id| self.objects.folder(id)).transpose();
        let (old, new) = (read(sides[0])?.unwrap_or_default(), read(sides[1])?.unwrap_or_default());
        let differs = |name: &&Vec<u8>| old.get(*name) != new.get(*name);
        for name in old.keys().chain(new.keys()).filter(differs).collect::<BTreeSet<_>>() {
            let (path, entries) = ([prefix, name].concat(), [old.get(name), new.get(name)]);
            let [old, new] =
                entries.map(|entry| entry.filter(|it| it.mode != Entry::FOLDER).cloned());
            if old != new {
                let path = String::from_utf8(path.clone()).map_err(|name| {
                    Error::NotUnicode(String::from_utf8_lossy(name.as_bytes()).into_owned())
                })?;
                found.push(Difference { path, old, new });
            }
            let folders = entries.map(|entry| entry.filter(|it| it.mode == Entry::FOLDER));
            self.compare(
                &[&path, &b"/"[..]].concat(),
                folders.map(|it| Some(&*it?.object)),
                found,
            )?;
        }
        Ok(())
    }

    /// `None` for a folder that is left empty.
    fn rebuild(
        &mut self,
        tree: Option<&str>,
        entries: Vec<(&str, Option<&Entry>)>,
    ) -> Result<Option<String>> {
        let folder = tree.map(|tree| self.objects.folder(tree)).transpose()?;
        let mut folder = (*folder.unwrap_or_default()).clone();
        let mut below = BTreeMap::<_, Vec<_>>::new();
        for (path, entry) in entries {
            match (path.split_once('/'), entry) {
                (Some((name, rest)), _) => below.entry(name).or_default().push((rest, entry)),
                (None, Some(entry)) => drop(folder.insert(path.into(), entry.clone())),
                (None, None) => drop(folder.remove(path.as_bytes())),
            }
        }
        for (name, entries) in below {
            let inner = folder.get(name.as_bytes()).filter(|it| it.mode == Entry::FOLDER).cloned();
            match self.rebuild(inner.as_ref().map(|it| &*it.object), entries)? {
                Some(object) => {
                    drop(folder.insert(name.into(), Entry { mode: Entry::FOLDER, object }))
                }
                None if inner.is_some() => drop(folder.remove(name.as_bytes())),
                None => {}
            }
        }
        if folder.is_empty() { Ok(None) } else { self.make(folder.iter()).map(Some) }
    }

    fn make<'a>(
        &mut self,
        entries: impl Iterator<Item = (&'a Vec<u8>, &'a Entry)>,
    ) -> Result<String> {
        let mut listing = Vec::new();
        for (name, Entry { mode, object }) in entries {
            let kind = match *mode {
                Entry::FOLDER => "tree",
                Entry::SUBMODULE => "commit",
                _ => "blob",
            };
            listing.extend(format!("{mode:o} {kind} {object}\t").as_bytes());
            listing.extend(name.iter().chain(b"\0"));
        }
        listing.push(0);
        self.maker.ask(&listing, |answers| field(answers, b'\n'))
    }
}
