//! The changes that were found on disk, and are not on record yet.
//!
//! A command may set work aside and bring it back, and its moves show only among all its changes.
//! So they wait until it ends, or until somebody else needs the file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use onepen_journal::{Actor, checkpoint::FileState, contents::Blob};
use onepen_protocol::{WallMs, WorkspacePath};

use crate::{
    shell::attribution::{Author, Key, Writer},
    tracker::sighting::Sighting,
};

/// The contents that may wait in memory. More go to the journal at once.
const MEMORY_BYTES: usize = 32 << 20;
/// Writes that follow each other this closely are one program's, such as the parts of one save.
const BURST_MS: WallMs = 200;
/// For this long after a put-back, a command may still write what it read before.
const STALE_READ_MS: WallMs = 5_000;
/// The same, for an editor.
const STALE_BUFFER_MS: WallMs = 1_000;
/// For this long after a put-back that blamed nobody, the same drop stands.
const INSISTENCE_MS: WallMs = 10 * 60 * 1_000;

pub(super) struct Unjudged {
    pub sighting: Sighting,
    pub author: Author,
    pub was_announced: bool,
    /// It may be the doing of a git that has then stopped halfway.
    pub may_be_gits: bool,
    /// Git had stopped before it was made.
    pub git_was_stopped: bool,
    /// What was on disk before, where that was about to be put back.
    pub written_over: Option<Option<FileState>>,
    /// Whose work the version lacked that this one was made from, each with who had dropped it
    /// unless that was reported already.
    pub missing: Vec<(Actor, Option<Author>)>,
    /// That version.
    pub made_from: Option<FileState>,
    /// Another author has written the file since, so it cannot be put back.
    pub is_overtaken: bool,
    pub put_backs_tried: usize,
    pub first_found: WallMs,
}

impl Unjudged {
    pub(super) fn new(sighting: Sighting, author: Author, now: WallMs) -> Self {
        Self {
            sighting,
            author,
            was_announced: false,
            may_be_gits: true,
            git_was_stopped: false,
            written_over: None,
            missing: Vec::new(),
            made_from: None,
            is_overtaken: false,
            put_backs_tried: 0,
            first_found: now,
        }
    }

    /// Whether the change makes a file of which nothing is on record.
    fn is_new(&self) -> bool {
        self.sighting.before.state.is_none() && !self.sighting.has_record
    }

    /// For how long the file has not changed.
    pub(super) fn stillness(&self, now: WallMs) -> WallMs {
        now - self.sighting.probe.changed
    }

    /// Whether this version need not be recorded, now that the file has the `next` one.
    pub(super) fn is_continued_by(&self, next: &Self) -> bool {
        let (old, new) = (&self.sighting, &next.sighting);
        let both = old.blob.as_ref().zip(new.blob.as_ref());
        let grows = both.is_some_and(|(old, new)| new.bytes().starts_with(old.bytes()));
        self.author.is_same(&next.author)
            && (!self.author.is_uncertain()
                || grows
                || new.probe.changed - old.probe.changed < BURST_MS)
    }

    pub(super) fn continued_by(self, mut next: Self) -> Self {
        // What first took the lines away says what became of them.
        if let (Author::Certain(Writer { git: Some(first), .. }), Author::Certain(writer)) =
            (&self.author, &mut next.author)
            && self.sighting.after != self.sighting.before.state
        {
            writer.git = Some(*first);
        }
        let sighting = Sighting { head: self.sighting.head, ..next.sighting };
        let may_be_gits = self.may_be_gits || next.may_be_gits;
        Self { sighting, author: next.author, may_be_gits, ..self }
    }

    fn bytes(&self) -> usize {
        self.sighting.blob.as_ref().map(Blob::bytes).map_or(0, <[u8]>::len)
    }
}

type Files = BTreeMap<WorkspacePath, Unjudged>;

#[derive(Default)]
pub(super) struct UnjudgedFiles {
    /// Those that are not [new](Unjudged::is_new).
    changed: Files,
    /// By their author's identity, so that a call can pass over all that another's build has made.
    new: BTreeMap<(bool, Vec<Key>), Files>,
    /// Those that are gone from the disk.
    gone: BTreeSet<WorkspacePath>,
    bytes: usize,
}

impl UnjudgedFiles {
    pub(super) fn get(&self, path: &WorkspacePath) -> Option<&Unjudged> {
        self.changed.get(path).or_else(|| self.new.values().find_map(|files| files.get(path)))
    }

    pub(super) fn len(&self) -> usize {
        self.changed.len() + self.new.values().map(Files::len).sum::<usize>()
    }

    pub(super) fn changed(&self) -> impl Iterator<Item = &Unjudged> {
        self.changed.values()
    }

    /// Each author's new files, after the commands that may have made them.
    pub(super) fn new_by_author(&self) -> impl Iterator<Item = (&[Key], &Files)> {
        self.new.iter().map(|((_, keys), files)| (&keys[..], files))
    }

    pub(super) fn deletions(&self) -> impl Iterator<Item = &Unjudged> {
        self.gone.iter().filter_map(|path| self.get(path))
    }

    pub(super) fn paths(&self, chosen: impl Fn(&Unjudged) -> bool) -> Vec<WorkspacePath> {
        self.paths_past(|_| false, chosen)
    }

    /// As [`paths`](Self::paths), without the new files of the authors that are `passed_over`.
    pub(super) fn paths_past(
        &self,
        passed_over: impl Fn(&[Key]) -> bool,
        chosen: impl Fn(&Unjudged) -> bool,
    ) -> Vec<WorkspacePath> {
        let new = self.new_by_author().filter(|(keys, _)| !passed_over(keys));
        let files = self.changed().chain(new.flat_map(|(_, files)| files.values()));
        files.filter(|file| chosen(file)).map(|file| file.sighting.path.clone()).collect()
    }

    /// Revises the authors that involve this command, or with `None`, no command. The new identity
    /// must follow from the old one.
    pub(super) fn revise(&mut self, key: Option<&Key>, revise: impl Fn(&mut Author)) {
        let is_meant = |author: &Author| match key {
            Some(key) => author.involves(key),
            None => author.writers().is_empty(),
        };
        let authors = self.changed.values_mut().map(|file| &mut file.author);
        authors.filter(|author| is_meant(author)).for_each(&revise);
        let meant = self.new.extract_if(.., |_, files| author_of(files).is_some_and(is_meant));
        for (_, mut files) in Vec::from_iter(meant) {
            files.values_mut().for_each(|file| revise(&mut file.author));
            let identity = author_of(&files).map(Author::identity).unwrap_or_default();
            self.new.entry(identity).or_default().append(&mut files);
        }
    }

    pub(super) fn insert(&mut self, file: Unjudged) {
        self.take(&file.sighting.path);
        self.bytes += file.bytes();
        self.gone.extend(file.sighting.after.is_none().then(|| file.sighting.path.clone()));
        let files = match file.is_new() {
            true => self.new.entry(file.author.identity()).or_default(),
            false => &mut self.changed,
        };
        files.insert(file.sighting.path.clone(), file);
    }

    pub(super) fn take(&mut self, path: &WorkspacePath) -> Option<Unjudged> {
        let mut all = std::iter::once(&mut self.changed).chain(self.new.values_mut());
        let file = all.find_map(|files| files.remove(path))?;
        self.new.retain(|_, files| !files.is_empty());
        self.gone.remove(path);
        self.bytes -= file.bytes();
        Some(file)
    }

    /// How many more bytes may wait in memory.
    pub(super) fn room(&self) -> usize {
        MEMORY_BYTES.saturating_sub(self.bytes)
    }
}

fn author_of(files: &Files) -> Option<&Author> {
    files.values().next().map(|file| &file.author)
}

/// The last put-back of each file, for as long as it bears on the next write.
#[derive(Default)]
pub(super) struct RecentPutBacks(HashMap<WorkspacePath, RecentPutBack>);

pub(super) struct RecentPutBack {
    pub owners: Vec<Actor>,
    /// The version without their work.
    pub replaced: Option<FileState>,
    pub seq: u64,
    pub at: WallMs,
    /// Nothing showed who had dropped the work.
    pub may_be_persons: bool,
}

impl RecentPutBacks {
    pub(super) fn note(&mut self, path: WorkspacePath, put_back: RecentPutBack) {
        self.0.insert(path, put_back);
    }

    pub(super) fn expire(&mut self, now: WallMs) {
        self.0.retain(|_, put_back| now - put_back.at < INSISTENCE_MS);
    }

    /// The put-back before which this author may have read the file.
    pub(super) fn missed_by(&self, sighting: &Sighting, author: &Author) -> Option<&RecentPutBack> {
        let put_back = self.0.get(&sighting.path).filter(|it| it.replaced != sighting.after)?;
        let since = sighting.probe.changed - put_back.at;
        let is_missed = match author.presumed() {
            Some(Writer { command, git }) => {
                git.is_none() && command.seq < put_back.seq && since < STALE_READ_MS
            }
            None => !put_back.may_be_persons && since < STALE_BUFFER_MS,
        };
        is_missed.then_some(put_back)
    }

    /// The put-back that this author, who may be the person, has perhaps reversed on purpose.
    pub(super) fn disputed_by(
        &self,
        path: &WorkspacePath,
        author: &Author,
    ) -> Option<&RecentPutBack> {
        let is_unknown = author.is_uncertain() && author.presumed().is_none();
        self.0.get(path).filter(|put_back| put_back.may_be_persons && is_unknown)
    }
}
