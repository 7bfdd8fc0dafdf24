//! Who is here, what they claim, and what they are told.

mod claim_results;
mod claiming;
mod claims;
pub(crate) mod families;
mod freed;
mod functions;
mod handshake;
pub(crate) mod live;
mod mail;
mod names;
mod notices;
mod watch;

use std::{sync::Arc, time::Duration};

use onepen_journal::{Survives, sessions};
use onepen_protocol::{
    Code, Refusal, limits,
    session::{Execution, Heartbeat, ListSessions, Sessions as Listed, SetState, State},
};
use parking_lot::{Condvar, Mutex, MutexGuard};

use self::{claims::Waiter, functions::ChangedFunctions, live::LiveSessions};
use crate::{caller::Caller, failure::OrLog, shared::Shared};

/// A waiter asks several times a second. One that has stopped must not hold up the line.
const WAITER_SILENCE: Duration = Duration::from_secs(10);

pub(crate) struct Sessions {
    shared: Arc<Shared>,
    live: Mutex<LiveSessions>,
    /// Wakes those who wait: a claim has ended, or a message has come.
    wakeup: Condvar,
    functions: ChangedFunctions,
    /// On the monotonic clock.
    started: Duration,
}

impl Sessions {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let expected = shared.journal.read(sessions::connected).or_log("who was here was not read");
        let expected = expected.into_iter().flatten().collect();
        Self {
            live: Mutex::new(LiveSessions { expected, ..LiveSessions::default() }),
            wakeup: Condvar::new(),
            functions: ChangedFunctions::default(),
            started: shared.clock.now(),
            shared,
        }
    }

    /// Ends what is due, and stops expecting sessions that have had the time to come back.
    pub(crate) fn tick(&self) {
        let is_due = self.shared.clock.now().saturating_sub(self.started) >= limits::OFFLINE_AFTER;
        if self.live().expected.is_empty() || !is_due {
            return;
        }
        let _roster = self.lock_roster();
        let gone = std::mem::take(&mut self.live.lock().expected);
        let forget =
            move |db: &_| gone.iter().try_for_each(|id| sessions::set_connected(db, id, false));
        self.shared.journal.write(Survives::Kill, forget).or_log("who has gone was not saved");
    }

    /// From now on, sessions that lose their connections are left for the next coordinator to expect.
    pub(crate) fn leave(&self) {
        self.live.lock().is_leaving = true;
    }

    /// The live sessions, with every claim and wait whose time is up gone.
    pub(crate) fn live(&self) -> MutexGuard<'_, LiveSessions> {
        let mut live = self.live.lock();
        self.catch_up(&mut live);
        live
    }

    pub(crate) fn catch_up(&self, live: &mut LiveSessions) {
        let now = self.shared.clock.now();
        let expired = live.claims.expire(now);
        let is_gone = |waiter: &Waiter| {
            let most = if waiter.away.is_some() { limits::PLACE_KEPT } else { WAITER_SILENCE };
            now.saturating_sub(waiter.polled) > most
        };
        if live.claims.dismiss(is_gone) || expired {
            self.serve_queue(live);
        }
    }

    /// Hands freed paths on. Whoever ends a claim or a wait calls it.
    pub(crate) fn serve_queue(&self, live: &mut LiveSessions) {
        live.claims.serve_queue(self.shared.clock.now(), || self.shared.next_seq());
        self.wakeup.notify_all();
    }

    /// Drops a session's claims and waits.
    pub(crate) fn vacate(&self, live: &mut LiveSessions, session: &str) {
        live.claims.vacate(session);
        self.serve_queue(live);
    }

    /// Authenticates an incarnation's call, and takes it as a sign of life.
    pub(crate) fn hear(&self, caller: &Caller) -> Result<(), Refusal> {
        if caller.incarnation.is_some() {
            let mut live = self.live.lock();
            let presence = live.own(caller)?;
            (presence.heard, presence.row.last_seen) =
                (self.shared.clock.now(), self.shared.clock.wall());
        }
        Ok(())
    }

    pub(crate) fn heartbeat(&self, caller: &Caller, _: Heartbeat) -> Result<Execution, Refusal> {
        let live = self.live();
        Ok(Execution {
            execution_epoch: live
                .present
                .get(caller.id())
                .map_or(0, |presence| presence.execution_epoch),
        })
    }

    pub(crate) fn set_state(
        &self,
        caller: &Caller,
        SetState { state }: SetState,
    ) -> Result<Execution, Refusal> {
        if state == State::Offline {
            return Err(Code::InvalidArgument
                .refuse("The state `offline` cannot be set.", "Call `releaseSession`."));
        }
        let id = &caller.session()?.id;
        let mut live = self.live();
        let Some(presence) = live.present.get_mut(id) else {
            return Ok(Execution { execution_epoch: 0 });
        };
        presence.state = state;
        if state != State::Running {
            presence.execution_epoch = self.shared.next_seq();
            self.vacate(&mut live, id);
        }
        Ok(Execution { execution_epoch: live.present[id].execution_epoch })
    }

    pub(crate) fn list_sessions(
        &self,
        caller: &Caller,
        ListSessions { task }: ListSessions,
    ) -> Result<Listed, Refusal> {
        if let Some(task) = task {
            Refusal::check_limit(
                "The task",
                task.len(),
                "bytes",
                limits::SUMMARY_BYTES,
                "Sum it up in a line.",
            )?;
            let id = caller.session()?.id.clone();
            let task = Some(task).filter(|task| !task.trim().is_empty());
            let saved = task.clone();
            self.shared
                .journal
                .write(Survives::Kill, move |db| sessions::set_task(db, &id, saved.as_deref()))?;
            if let Some(presence) = self.live.lock().present.get_mut(caller.id()) {
                presence.row.task = task;
            }
        }
        Ok(Listed { sessions: self.live().session_infos(self.shared.clock.now()) })
    }
}
