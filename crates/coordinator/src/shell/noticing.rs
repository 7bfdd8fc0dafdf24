//! Takes in files that differ from `HEAD` although no session has come upon them.

use std::collections::BTreeSet;

use onepen_journal::{Actor, checkpoint, work};
use onepen_ownership::{Change, Event, Found, TrackedFile};
use onepen_protocol::{Done, Refusal, watch::NoticeFiles};

use crate::{caller::Caller, settling::Settling, shell::Shell};

/// Each of them is worked out anew whenever the person's work is listed.
const FILES: usize = 2_000;

impl Shell {
    pub(crate) fn notice_files(
        &self,
        _: &Caller,
        NoticeFiles { mut paths }: NoticeFiles,
    ) -> Result<Done, Refusal> {
        let hint = "Commit some, or have git ignore them.";
        Refusal::check_limit("The tree", paths.len(), "uncommitted files", FILES, hint)?;
        let (tree, surroundings) = (self.tracker.work_tree()?, &self.shared.surroundings);
        paths.retain(|it| {
            !(it.is_private() || self.tracker.was_hidden(it) || surroundings.is_ignored(it))
        });
        let mut paths = BTreeSet::from_iter(paths);
        self.refresh(&[], paths.clone())?;

        // What is left was as it is when it was first read. That is no change, but it is work.
        let (running, db) = (self.lock_for_caller(), self.shared.journal.reader()?);
        for path in paths.clone() {
            if running.unjudged.get(&path).is_some() || work::summary(&db, &path)?.is_some() {
                paths.remove(&path);
            }
        }
        if paths.is_empty() {
            return Ok(Done {});
        }
        self.tracker.amend(&paths, |records| {
            let now = Change::new(self.shared.last_seq(), records.source.now, Actor::Outside);
            for path in &paths {
                let seen = checkpoint::last_seen(records.source.db, path)?;
                let is_unread = seen.state.is_none() && tree.size(path).is_some();
                if !is_unread && let Some(found) = records.source.snapshot(path, seen.state)? {
                    let head = records.head.clone();
                    let file = records.open(path, found.as_ref(), head.as_deref(), &now)?;
                    records.put(path, file);
                }
            }
            Ok((Done {}, None))
        })
    }

    /// If git had stopped halfway before onepen first looked, what it has staged is nobody's work.
    pub(super) fn notice_what_git_left(&self) -> Result<(), Refusal> {
        let git = self.shared.surroundings.repository();
        let Some(git) = git.filter(|git| !self.tracker.is_whole() && git.is_stopped()) else {
            return Ok(());
        };
        let paths = BTreeSet::from_iter(git.staged()?);
        self.tracker.amend(&paths, |records| {
            let (change, head) = (Change::unrecorded(records.source.now), records.head.clone());
            for path in &paths {
                let seen = checkpoint::last_seen(records.source.db, path)?;
                if records.get(path)?.is_none()
                    && let Some(found) = records.source.snapshot(path, seen.state)?
                {
                    let as_work = records.open(path, found.as_ref(), head.as_deref(), &change)?;
                    let mut file =
                        TrackedFile::new(as_work.committed().as_ref(), as_work.converts());
                    file.apply(Event::Found(Found {
                        is_conflict: true,
                        ..Found::unguarded(&change, found.as_ref())
                    }));
                    records.put(path, file);
                }
            }
            Ok(((), None))
        })
    }
}
