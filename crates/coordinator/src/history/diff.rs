//! The diff of one change, or of sessions' work.

use onepen_journal::changes::{self, FileRow};
use onepen_protocol::{
    Refusal, WorkspacePath,
    change::Effect,
    history::{Diffs, ShowDiff},
    records::Kept,
};

use crate::{
    caller::Caller,
    history::{History, choice::is_within, log, showing::Showing, work},
};

impl History {
    pub(crate) fn show_diff(&self, caller: &Caller, request: ShowDiff) -> Result<Diffs, Refusal> {
        if let Some(change) = &request.change {
            let seq = self.find_change(change, &request.sessions)?;
            return self.diff_of_change(caller, seq, &request.paths);
        }
        self.refresh(caller, &request.sessions)?;
        self.tracker.read(|records| work::diff(records, &request, caller.session.is_some()))
    }

    fn diff_of_change(
        &self,
        caller: &Caller,
        seq: u64,
        paths: &[WorkspacePath],
    ) -> Result<Diffs, Refusal> {
        let (change, mut rows) = self
            .shared
            .journal
            .read(|db| Ok((log::describe(db, caller, seq)?, changes::files(db, seq)?)))?;
        rows.retain(|row| row.paths().any(|path| is_within(paths, path)));
        let db = self.shared.journal.reader()?;
        let mut showing = Showing::new(self.tracker.source(&db), caller.session.is_some());
        let files = rows.iter().filter_map(|row| showing.row(row)).collect();
        let kept = change.kept.iter().filter(|kept| is_within(paths, &kept.path));
        let kept = kept.filter_map(|Kept { path, version }| {
            let old = rows.iter().find(|row| row.path == *path).and_then(|row| row.old);
            showing.row(&FileRow {
                effect: Some(if old.is_some() { Effect::Updated } else { Effect::Created }),
                old,
                new: Some(*version),
                ..FileRow::named(path.clone())
            })
        });
        Ok(Diffs { kept: kept.collect(), files, change: Some(change), uncertain: Vec::new() })
    }
}
