//! The methods that report: status, changes, events and the fate of one change.

use onepen_protocol::{
    Code, Refusal,
    change::{
        ChangeResult, FindChange, FoundChange, MutationStatus, Outcome, Reconcile, Reconciled,
    },
    printable,
    records::{
        ChangeRecord, Changes, CoordinatorInfo, Events, Freeze, GetStatus, ListChanges, ListEvents,
        Status,
    },
    session::SessionRef,
};
use onepen_workspace::{JOURNAL, Workspace};

use crate::{
    Coordinator,
    commands::{COMMAND, UNCERTAIN},
    journal::{self, Db, changes, format, history, sessions},
    recovery::Frozen,
    rpc::{Caller, check_id},
};

/// SQLite's integers are signed.
const HIGHEST_NUMBER: u64 = i64::MAX as u64;

/// The freezes on record, read from the journal without a coordinator.
pub fn freezes_on_record(workspace: &Workspace) -> Result<Vec<Freeze>, Refusal> {
    Ok(inspect(workspace, history::freezes)?.unwrap_or_default())
}

/// Checks that the workspace's journal, if it has one, is whole and of a format that is known.
pub fn check_journal(workspace: &Workspace) -> Result<(), Refusal> {
    inspect(workspace, format::check_integrity).map(drop)
}

pub(crate) fn inspect<T>(
    workspace: &Workspace,
    query: impl FnOnce(&Db) -> journal::Result<T>,
) -> Result<Option<T>, Refusal> {
    workspace.state_dir().map_or(Ok(None), |state| format::inspect(&state.join(JOURNAL), query))
}

impl Coordinator {
    pub(crate) fn status(&self, _: &Caller, _: GetStatus) -> Result<Status, Refusal> {
        let Reconciled { frozen, residue } = self.unfinished();
        let (room, now) = (self.room(), self.clock.now());
        Ok(Status {
            coordinator: Some(CoordinatorInfo { pid: std::process::id(), epoch: self.epoch }),
            sessions: room.session_infos(now),
            claims: room
                .claims
                .iter()
                .map(|(key, claim)| room.claim_info(key, claim, now))
                .collect(),
            frozen,
            residue,
        })
    }

    pub(crate) fn reconcile(&self, _: &Caller, _: Reconcile) -> Result<Reconciled, Refusal> {
        self.thaw(|_| true);
        self.tidy();
        self.sweep();
        Ok(self.unfinished())
    }

    fn unfinished(&self) -> Reconciled {
        let frozen = self.freezes.lock().values().flat_map(Frozen::records).collect();
        Reconciled { frozen, residue: self.staging.lock().residue.iter().cloned().collect() }
    }

    pub(crate) fn mutation_status(
        &self,
        caller: &Caller,
        MutationStatus { id }: MutationStatus,
    ) -> Result<ChangeRecord, Refusal> {
        check_id("The change's id", &id)?;
        let _id = self.lock_id(caller, &id);
        let seq = match self.journal.read(|db| changes::find(db, caller.id(), &id))? {
            Some((seq, _)) => seq,
            None => {
                let head = self.head(caller.id(), &id, "status", None);
                let refusal = Code::OperationAborted.refuse(
                    format!("Change {id} never reached the coordinator, and now cannot act."),
                    "Make the change again if you still want it.",
                );
                let seq = head.seq;
                self.conclude(
                    head,
                    Vec::new(),
                    ChangeResult::bare(id, Outcome::Rejected, Some(refusal)),
                )?;
                seq
            }
        };
        self.rechecked_record(seq)
    }

    pub(crate) fn change_by_id(
        &self,
        caller: &Caller,
        FindChange { id }: FindChange,
    ) -> Result<FoundChange, Refusal> {
        check_id("The change's id", &id)?;
        let Some((seq, session)) =
            self.journal.read(|db| changes::find_any(db, caller.id(), &id))?
        else {
            return Ok(FoundChange { change: None });
        };
        let session = Some(SessionRef { id: session, name: String::new() });
        let _id = self.lock_id(&Caller { session, ..Caller::default() }, &id);
        Ok(FoundChange { change: Some(self.rechecked_record(seq)?) })
    }

    fn rechecked_record(&self, seq: u64) -> Result<ChangeRecord, Refusal> {
        let unknown = self.recheck(seq);
        let record = self.journal.read(|db| history::record(db, seq))?;
        Ok(ChangeRecord { refusal: record.refusal.or(unknown), ..record })
    }

    /// Checks a change's evidence again if it is open. Returns the reason if it stays frozen.
    pub(crate) fn recheck(&self, seq: u64) -> Option<Refusal> {
        self.thaw(|frozen| frozen.open.head.seq == seq);
        self.freezes.lock().get(&seq).map(Frozen::unknown)
    }

    pub(crate) fn list_changes(
        &self,
        caller: &Caller,
        request: ListChanges,
    ) -> Result<Changes, Refusal> {
        if request.before.is_none() {
            // What is on record can be listed even when nothing can be added to it.
            let _ = self.notice_outside_edits();
        }
        let sessions =
            (!request.sessions.is_empty()).then(|| self.families(&request.sessions)).transpose()?;
        let before = request.before.unwrap_or(u64::MAX).min(HIGHEST_NUMBER);
        let limit = request.limit.unwrap_or(usize::MAX).min(history::PAGE);
        let changes = self.journal.read(|db| {
            let seqs =
                history::newest(db, sessions.as_deref(), request.path.as_ref(), before, limit)?;
            let record = |seq| {
                let change = history::record(db, seq)?;
                // A command's text can hold what it wrote to a file that git ignores.
                let is_shown =
                    caller.session.is_none() && [COMMAND, UNCERTAIN].contains(&&*change.kind);
                let command = if is_shown { history::command_text(db, &change)? } else { None };
                Ok(ChangeRecord { command, ..change })
            };
            seqs.into_iter().map(record).collect()
        })?;
        Ok(Changes { changes })
    }

    /// The ids of the sessions with these names or ids, and of their subagents.
    pub(crate) fn families(&self, words: &[String]) -> Result<Vec<String>, Refusal> {
        let mut ids = Vec::new();
        for word in words {
            let family = self.journal.read(|db| sessions::family(db, word))?;
            if family.is_empty() {
                return Err(Code::NotFound.refuse(
                    format!("No session is called \"{}\".", printable(word)),
                    "`onepen log` shows who has worked here.",
                ));
            }
            ids.extend(family);
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    pub(crate) fn list_events(
        &self,
        _: &Caller,
        ListEvents { after }: ListEvents,
    ) -> Result<Events, Refusal> {
        Ok(Events {
            events: self.journal.read(|db| history::events(db, after.min(HIGHEST_NUMBER)))?,
        })
    }
}
