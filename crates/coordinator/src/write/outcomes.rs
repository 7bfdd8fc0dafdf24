//! Answers for the fate of a change, and for what is unfinished.

use onepen_journal::{ChangeKind, changes, history};
use onepen_protocol::{
    Code, Refusal, Version,
    change::{
        ChangeResult, FindChange, FoundChange, MutationStatus, Outcome, Reconcile, Reconciled,
    },
    records::{ChangeRecord, CoordinatorInfo, GetStatus, Status},
    session::SessionRef,
};

use crate::{
    caller::{Caller, check_id},
    locks::Hold,
    write::{Writer, frozen::Frozen},
};

impl Writer {
    /// Makes a retry, or a question about the id, wait for the change itself.
    pub(crate) fn lock_id(&self, caller: &Caller, id: &str) -> Hold<'_> {
        self.shared.locks.take([format!("\0change\0{}\0{id}", caller.id())])
    }

    /// The first result of a change whose id is known. The caller holds the id's lock.
    pub(crate) fn first_outcome(
        &self,
        caller: &Caller,
        id: &str,
        fingerprint: Version,
    ) -> Result<Option<ChangeResult>, Refusal> {
        let Some((seq, first)) =
            self.shared.journal.read(|db| changes::find(db, caller.id(), id))?
        else {
            return Ok(None);
        };
        if first.is_some_and(|first| first != fingerprint) {
            return Err(Code::IdempotencyConflict
                .refuse(format!("The id {id} was used for another change."), "Use a new id."));
        }
        let unknown = self.recheck(seq);
        let result = self.shared.journal.read(|db| changes::result(db, seq))?;
        Ok(Some(ChangeResult { refusal: result.refusal.or(unknown), ..result }))
    }

    pub(crate) fn status(&self, _: &Caller, _: GetStatus) -> Result<Status, Refusal> {
        let Reconciled { frozen, residue } = self.unfinished();
        let (live, now) = (self.sessions.live(), self.shared.clock.now());
        Ok(Status {
            coordinator: Some(CoordinatorInfo {
                pid: std::process::id(),
                epoch: self.shared.epoch,
            }),
            sessions: live.session_infos(now),
            claims: live
                .claims
                .iter()
                .map(|(key, claim)| live.claim_info(key, claim, now))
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
        let seq = match self.shared.journal.read(|db| changes::find(db, caller.id(), &id))? {
            Some((seq, _)) => seq,
            None => {
                let head = self.shared.header(caller.actor(), &id, ChangeKind::Status, None);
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
            self.shared.journal.read(|db| changes::find_any(db, caller.id(), &id))?
        else {
            return Ok(FoundChange { change: None });
        };
        let session = Some(SessionRef { id: session, name: String::new() });
        let _id = self.lock_id(&Caller { session, ..Caller::default() }, &id);
        Ok(FoundChange { change: Some(self.rechecked_record(seq)?) })
    }

    fn rechecked_record(&self, seq: u64) -> Result<ChangeRecord, Refusal> {
        let unknown = self.recheck(seq);
        let record = self.shared.journal.read(|db| history::record(db, seq))?;
        Ok(ChangeRecord { refusal: record.refusal.or(unknown), ..record })
    }

    /// Checks a change's evidence again if it is open. Returns the reason if it stays frozen.
    pub(crate) fn recheck(&self, seq: u64) -> Option<Refusal> {
        self.thaw(|frozen| frozen.open.head.seq == seq);
        self.freezes.lock().get(&seq).map(Frozen::unknown)
    }
}
