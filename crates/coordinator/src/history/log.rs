//! Lists changes and events.

use onepen_journal::{self as journal, Db, history, lineage};
use onepen_protocol::{
    Refusal,
    records::{ChangeRecord, Changes, Events, ListChanges, ListEvents},
};

use crate::{caller::Caller, failure::OrLog, history::History, sessions::families};

impl History {
    pub(crate) fn list_changes(
        &self,
        caller: &Caller,
        request: ListChanges,
    ) -> Result<Changes, Refusal> {
        if request.before.is_none() {
            // What is on record can be listed even when nothing can be added to it.
            self.notice_outside_edits().or_log("outside edits were not recorded");
        }
        let named = families::named(&*self.shared.journal.reader()?, &request.sessions)?;
        let sessions = (!named.is_empty()).then_some(named);
        let before = request.before.unwrap_or(u64::MAX).min(lineage::LATEST);
        let limit = request.limit.unwrap_or(usize::MAX).min(history::PAGE);
        let changes = self.shared.journal.read(|db| {
            let seqs =
                history::newest(db, sessions.as_deref(), request.path.as_ref(), before, limit)?;
            seqs.into_iter().map(|seq| describe(db, caller, seq)).collect()
        })?;
        Ok(Changes { changes })
    }

    pub(crate) fn list_events(
        &self,
        _: &Caller,
        ListEvents { after }: ListEvents,
    ) -> Result<Events, Refusal> {
        Ok(Events {
            events: self
                .shared
                .journal
                .read(|db| history::events(db, after.min(lineage::LATEST)))?,
        })
    }
}

/// A change's record, with what has become of it and all that the caller may know.
pub(super) fn describe(db: &Db, caller: &Caller, seq: u64) -> journal::Result<ChangeRecord> {
    let change = history::record(db, seq)?;
    // A command's text can hold what it wrote to a file that git ignores.
    let is_shown = caller.session.is_none()
        && lineage::header_of(db, seq)?.is_some_and(|it| it.kind.is_command());
    let command = if is_shown { history::command_text(db, &change)? } else { None };
    Ok(ChangeRecord { command, undone_by: lineage::wholly_undone_by(db, seq)?, ..change })
}
