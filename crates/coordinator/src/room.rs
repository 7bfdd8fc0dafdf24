//! The live sessions and their claims, under one mutex.
//!
//! A session is present while its newest incarnation has a connection open.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    claim::ClaimInfo,
    limits,
    session::{Execution, Heartbeat, ListSessions, SessionInfo, Sessions, SetState, State},
};
use parking_lot::MutexGuard;

use crate::{
    Coordinator,
    claiming::ClaimResults,
    claims::{Claim, Claims},
    journal::{
        Survives,
        sessions::{self, SessionRow},
    },
    mail::Notices,
    rpc::Caller,
};

/// How many of a session's changed files the others are shown.
const RECENT_FILES: usize = 5;
/// A waiter asks several times a second. One that has stopped must not hold up the line.
const WAITER_SILENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Room {
    /// By session id.
    pub present: BTreeMap<String, Presence>,
    pub claims: Claims,
}

pub(crate) struct Presence {
    pub row: SessionRow,
    pub connections: usize,
    pub state: State,
    pub execution_epoch: u64,
    /// When its last call came, on the monotonic clock.
    pub heard: Duration,
    pub recent: VecDeque<WorkspacePath>,
    pub notices: Notices,
    pub unread_messages: usize,
    pub claim_results: ClaimResults,
}

impl Presence {
    pub(crate) fn state(&self, now: Duration) -> State {
        if now.saturating_sub(self.heard) >= limits::OFFLINE_AFTER {
            State::Offline
        } else {
            self.state
        }
    }

    pub(crate) fn changed(&mut self, path: &WorkspacePath) {
        self.recent.retain(|other| other != path);
        self.recent.push_front(path.clone());
        self.recent.truncate(RECENT_FILES);
    }
}

impl Room {
    /// The caller's presence, if the caller is its session's newest incarnation.
    pub(crate) fn own(&mut self, caller: &Caller) -> Result<&mut Presence, Refusal> {
        let (session, number) = caller.incarnation()?;
        let presence =
            self.present.get_mut(&session.id).filter(|presence| presence.row.incarnation == number);
        presence.ok_or_else(|| superseded(&session.name))
    }

    pub(crate) fn name_is_live(&self, name: &str, except: &str) -> bool {
        self.present.values().any(|presence| presence.row.name == name && presence.row.id != except)
    }

    pub(crate) fn claim_info(&self, key: &str, claim: &Claim, now: Duration) -> ClaimInfo {
        let waiters = self
            .claims
            .queue
            .iter()
            .filter(|waiter| waiter.granted.is_none() && waiter.wish.overlaps(key));
        ClaimInfo {
            path: claim.path.clone(),
            session: claim.holder.name.clone(),
            reason: claim.reason.clone(),
            expires_in_seconds: claim.seconds_left(now),
            waiters: waiters.map(|waiter| waiter.wish.who.name.clone()).collect(),
        }
    }

    /// The sessions, in the order of their arrival.
    pub(crate) fn session_infos(&self, now: Duration) -> Vec<SessionInfo> {
        let mut present: Vec<_> = self.present.values().collect();
        present.sort_by_key(|presence| presence.row.incarnation);
        let info = |presence: &Presence| {
            let SessionRow { id, name, host, parent, task, last_seen, .. } = presence.row.clone();
            let claims = self.claims.iter().filter(|(_, claim)| claim.holder.id == id);
            let waits = self
                .claims
                .queue
                .iter()
                .filter(|waiter| waiter.wish.who.id == id && waiter.granted.is_none());
            SessionInfo {
                claims: claims.map(|(key, claim)| self.claim_info(key, claim, now)).collect(),
                waiting_for: waits.flat_map(|waiter| waiter.wish.paths.values().cloned()).collect(),
                recent_files: presence.recent.iter().cloned().collect(),
                state: presence.state(now),
                id,
                name,
                host,
                parent,
                task,
                last_seen,
            }
        };
        present.into_iter().map(info).collect()
    }
}

pub(crate) fn superseded(name: &str) -> Refusal {
    Code::StaleInstance.refuse(
        format!("The session {name} has ended here, or a newer process has taken it over."),
        "Go on in the newer process, or restart this one.",
    )
}

impl Coordinator {
    /// The room, with every claim and wait whose time is up gone.
    pub(crate) fn room(&self) -> MutexGuard<'_, Room> {
        let mut room = self.room.lock();
        self.catch_up(&mut room);
        room
    }

    pub(crate) fn catch_up(&self, room: &mut Room) {
        let now = self.clock.now();
        let expired = room.claims.expire(now);
        if room.claims.dismiss(|waiter| now.saturating_sub(waiter.polled) > WAITER_SILENCE)
            || expired
        {
            self.serve_queue(room);
        }
    }

    /// Hands freed paths on. Whoever ends a claim or a wait calls it.
    pub(crate) fn serve_queue(&self, room: &mut Room) {
        room.claims.serve_queue(self.clock.now(), || self.next_seq());
        self.stirred.notify_all();
    }

    /// Drops a session's claims and waits.
    pub(crate) fn vacate(&self, room: &mut Room, session: &str) {
        room.claims.dismiss(|waiter| waiter.wish.who.id == session);
        room.claims.release(|_, claim| claim.holder.id == session);
        self.serve_queue(room);
    }

    /// Authenticates an incarnation's call, and takes it as a sign of life.
    pub(crate) fn hear(&self, caller: &Caller) -> Result<(), Refusal> {
        if caller.incarnation.is_some() {
            let mut room = self.room.lock();
            let presence = room.own(caller)?;
            (presence.heard, presence.row.last_seen) = (self.clock.now(), self.clock.wall());
        }
        Ok(())
    }

    pub(crate) fn heartbeat(&self, caller: &Caller, _: Heartbeat) -> Result<Execution, Refusal> {
        let room = self.room();
        Ok(Execution {
            execution_epoch: room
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
        let mut room = self.room();
        let Some(presence) = room.present.get_mut(id) else {
            return Ok(Execution { execution_epoch: 0 });
        };
        presence.state = state;
        if state != State::Running {
            presence.execution_epoch = self.next_seq();
            self.vacate(&mut room, id);
        }
        Ok(Execution { execution_epoch: room.present[id].execution_epoch })
    }

    pub(crate) fn list_sessions(
        &self,
        caller: &Caller,
        ListSessions { task }: ListSessions,
    ) -> Result<Sessions, Refusal> {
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
            self.journal
                .write(Survives::Kill, move |db| sessions::set_task(db, &id, saved.as_deref()))?;
            if let Some(presence) = self.room.lock().present.get_mut(caller.id()) {
                presence.row.task = task;
            }
        }
        Ok(Sessions { sessions: self.room().session_infos(self.clock.now()) })
    }
}
