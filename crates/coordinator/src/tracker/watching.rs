//! Which files may differ from the checkpoint.

use onepen_journal::{
    checkpoint,
    work::{self, Holds},
};
use onepen_ownership::TrackedFile;
use onepen_protocol::{Refusal, WorkspacePath};
use onepen_tree::{News, Stamp, Wakeup};
use std::collections::BTreeSet;

use crate::{
    failure::OrLog,
    surroundings::Watcher,
    tracker::{Scanner, Tracker, ignored},
};

impl Tracker {
    /// Every path that may differ from the checkpoint.
    pub(crate) fn dirty_paths(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        if self.cannot_read_index() {
            self.pin_tracked(&mut self.scanner.lock());
        }
        self.suspects(|watcher| watcher.look())
    }

    /// As [`dirty_paths`](Self::dirty_paths), as far as the system has reported by now.
    pub(crate) fn reported_paths(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        self.suspects(|watcher| watcher.glance())
    }

    fn suspects(&self, look: fn(&mut dyn Watcher)) -> Result<Vec<WorkspacePath>, Refusal> {
        let scanner = &mut *self.scanner.lock();
        let touched = std::mem::take(&mut self.catch_up()?.touched);
        let db = self.shared.journal.reader()?;
        if scanner.watcher.is_none() {
            self.start_watching(scanner)?;
        }
        let Scanner { watcher: Some(watcher), unprotected, kept, .. } = scanner else {
            return Ok(Vec::new());
        };
        look(&mut **watcher);
        for path in touched {
            // The checkpoint knows it, whatever lay hidden there before.
            if watcher.was_hidden(path.as_str()) {
                watcher.accept(path.as_str(), Some(Stamp::UNSURE));
            }
            watcher.suspect(path.as_str());
            if self.shared.surroundings.is_ignored(&path) {
                watcher.pin(path.as_str());
            }
        }
        let (tree, mut found) = (self.work_tree()?, watcher.take_ignored_suspects());
        found.retain(|path| !watcher.is_pinned(path.as_str()) && !path.is_private());
        let mut found = ignored::worth_keeping(found, kept);
        found.retain(|path| tree.size(path).is_some_and(|size| size <= ignored::FILE_BYTES));
        for path in found {
            watcher.pin(path.as_str());
            watcher.suspect(path.as_str());
            kept.insert(path);
        }
        let (mut forgotten, nested) = (Vec::new(), watcher.nested());
        for path in watcher.take_departed() {
            let (holds, seen) = (work::summary(&db, &path)?, checkpoint::last_seen(&db, &path)?);
            let has_work = holds.is_some_and(|(holds, _)| holds == Holds::SessionsWork);
            let is_nested = has_work && nested.iter().any(|tree| tree.contains(&path));
            let was_kept = kept.contains(&path) && holds.is_none() && seen.state.is_some();
            // A rule that hides a build's outputs ends their record. It does not end anybody's work.
            let is_written = |file: TrackedFile| {
                file.work().into_iter().any(|it| it.actor.is_session() && !it.is_output)
            };
            let is_work = has_work && work::load(&db, &path)?.is_some_and(is_written);
            if !is_nested && !seen.written && !was_kept && !is_work {
                unprotected.remove(&path);
                forgotten.push((path, None));
                continue;
            }
            watcher.accept(path.as_str(), Some(Stamp::UNSURE));
            if !is_nested {
                watcher.pin(path.as_str());
            }
            watcher.suspect(path.as_str());
        }
        self.save_seen(forgotten, Vec::new())?;
        Ok(watcher.dirty_paths().into_iter().filter(|path| !path.is_private()).collect())
    }

    fn start_watching(&self, scanner: &mut Scanner) -> Result<(), Refusal> {
        let (mut watcher, unprotected) = (self.work_tree()?.watch(), &mut scanner.unprotected);
        checkpoint::each_file(&*self.shared.journal.reader()?, |path, stamp, was_read| {
            watcher.accept(&path, Some(Stamp(stamp)));
            unprotected.extend((!was_read).then(|| WorkspacePath::parse(&path).ok()).flatten());
        })?;
        self.shared.guard_files.paths().for_each(|path| watcher.pin(path));
        scanner.watcher = Some(watcher);
        self.pin_tracked(scanner);
        Ok(())
    }

    /// If git cannot say which files those are, commands still run, so that one can mend it.
    pub(super) fn pin_tracked(&self, scanner: &mut Scanner) {
        if let Some((git, watcher)) =
            self.shared.surroundings.repository().zip(scanner.watcher.as_mut())
        {
            let tracked = git.tracked_despite_rules().or_log("git's index was not read");
            scanner.cannot_read_index = tracked.is_none();
            for path in tracked.into_iter().flatten() {
                watcher.pin(path.as_str());
                scanner.kept.remove(&path);
            }
        }
    }

    pub(crate) fn cannot_read_index(&self) -> bool {
        self.scanner.lock().cannot_read_index
    }

    /// Takes the system's notices so far.
    pub(crate) fn glance(&self) -> News {
        let mut scanner = self.scanner.lock();
        let Some(watcher) = &mut scanner.watcher else { return News::default() };
        if watcher.is_watched() {
            watcher.glance();
        }
        watcher.take_news()
    }

    /// How many files the notices so far have named.
    pub(crate) fn suspect_count(&self) -> usize {
        self.scanner.lock().watcher.as_ref().map_or(0, |watcher| watcher.suspect_count())
    }

    pub(crate) fn wakeup(&self) -> Option<Wakeup> {
        self.scanner.lock().watcher.as_ref()?.wakeup()
    }

    /// Whether a file may have changed since it was last read, going by the notices so far.
    pub(crate) fn may_have_changed(&self, path: &WorkspacePath) -> bool {
        let scanner = self.scanner.lock();
        let watcher = scanner.watcher.as_ref();
        watcher.is_none_or(|it| it.is_suspect(path.as_str()) || !it.is_watched())
    }

    /// Has a file read again at the next scan.
    pub(crate) fn suspect(&self, path: &WorkspacePath) {
        self.scanner.lock().watcher.iter_mut().for_each(|watcher| watcher.suspect(path.as_str()));
    }

    /// The folder around a path in which no file is ever read.
    pub(crate) fn unwatched_folder(&self, path: &WorkspacePath) -> Option<WorkspacePath> {
        let scanner = self.scanner.lock();
        WorkspacePath::parse(scanner.watcher.as_ref()?.unwatched_folder(path.as_str())?).ok()
    }

    /// The files that are read although git ignores them.
    pub(crate) fn kept_ignored(&self) -> Vec<WorkspacePath> {
        self.scanner.lock().kept.iter().cloned().collect()
    }

    pub(crate) fn is_kept(&self, path: &WorkspacePath) -> bool {
        self.scanner.lock().kept.contains(path) && self.shared.surroundings.is_ignored(path)
    }

    /// Whether a file that the checkpoint lacks lay out of sight, and so need not be new.
    pub(crate) fn was_hidden(&self, path: &WorkspacePath) -> bool {
        self.scanner.lock().was_hidden(path)
    }

    /// Whether a file that has come into sight is left to the next checkpoint. A folder that is
    /// ignored again by then is never read.
    pub(crate) fn awaits_checkpoint(&self, path: &WorkspacePath) -> bool {
        let scanner = self.scanner.lock();
        scanner.was_hidden(path) && !scanner.kept.contains(path)
    }

    /// Whether a look at the tree costs next to nothing.
    pub(crate) fn is_watched(&self) -> bool {
        self.scanner.lock().watcher.as_ref().is_some_and(|watcher| watcher.is_watched())
    }

    pub(crate) fn unprotected(&self) -> Vec<WorkspacePath> {
        self.scanner.lock().unprotected.iter().cloned().collect()
    }

    /// The work trees inside this one.
    pub(crate) fn nested(&self) -> Vec<WorkspacePath> {
        let mut nested = BTreeSet::new();
        nested.extend(
            self.shared.surroundings.repository().iter().flat_map(|git| git.inner_work_trees()),
        );
        nested.extend(self.scanner.lock().watcher.iter().flat_map(|watcher| watcher.nested()));
        nested.into_iter().collect()
    }
}
