//! Takes in files that differ from `HEAD` although no session has come upon them.

use std::collections::BTreeSet;

use onepen_journal::{Actor, checkpoint, work};
use onepen_ownership::Change;
use onepen_protocol::{Code, Done, Refusal, watch::NoticeFiles};

use crate::{caller::Caller, settling::Settling, shell::Shell};

/// Each of them is worked out anew whenever the person's work is listed.
const FILES: usize = 2_000;

impl Shell {
    pub(crate) fn notice_files(
        &self,
        caller: &Caller,
        NoticeFiles { mut paths }: NoticeFiles,
    ) -> Result<Done, Refusal> {
        if caller.session.is_some() {
            let message = "Only a person may have their files noticed.";
            return Err(Code::PermissionDenied.refuse(message, "Read the files that you need."));
        }
        let hint = "Commit some, or have git ignore them.";
        Refusal::check_limit("The tree", paths.len(), "uncommitted files", FILES, hint)?;
        let (tree, surroundings) = (self.tracker.work_tree()?, &self.shared.surroundings);
        paths.retain(|it| {
            !(it.is_private() || self.tracker.was_hidden(it) || surroundings.is_ignored(it))
        });
        let mut paths = BTreeSet::from_iter(paths);
        self.refresh(&[], paths.clone())?;

        // What is left was as it is when it was first read. That is no change, but it is work.
        let (running, db) = (self.running.lock(), self.shared.journal.reader()?);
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
}
