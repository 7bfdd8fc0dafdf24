//! The live sessions and their claims, under one mutex.
//!
//! A session is present while its newest incarnation has a connection open.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
    time::Duration,
};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    claim::ClaimInfo,
    limits,
    session::{SessionInfo, State},
};

use onepen_journal::sessions::SessionRow;

use crate::{
    caller::Caller,
    sessions::{
        claim_results::ClaimResults,
        claims::{Claim, Claims},
        notices::Notices,
    },
};

/// How many of a session's changed files the others are shown.
const RECENT_FILES: usize = 5;
/// A model whose wait has run out takes some time to wait again. That still is one wait.
const BETWEEN_WAITS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct LiveSessions {
    /// By session id.
    pub present: BTreeMap<String, Presence>,
    pub claims: Claims,
    /// The ids of those that were present when the last coordinator ended, and are not back yet.
    pub expected: BTreeSet<String>,
    /// The coordinator is leaving, so a connection that ends says nothing of its session.
    pub is_leaving: bool,
}

pub(crate) struct Presence {
    pub row: SessionRow,
    pub connections: usize,
    pub state: State,
    pub execution_epoch: u64,
    /// When its last call came, on the monotonic clock.
    pub heard: Duration,
    /// From when to when it has waited for paths, without getting them.
    pub waited: Option<Range<Duration>>,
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

    pub(crate) fn note_waiting(&mut self, now: Duration) {
        let recent = self.waited.take().filter(|it| now.saturating_sub(it.end) < BETWEEN_WAITS);
        self.waited = Some(recent.map_or(now, |it| it.start)..now);
    }

    pub(crate) fn changed(&mut self, path: &WorkspacePath) {
        self.recent.retain(|other| other != path);
        self.recent.push_front(path.clone());
        self.recent.truncate(RECENT_FILES);
    }
}

impl LiveSessions {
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
            .filter(|waiter| waiter.is_waiting() && waiter.wish.overlaps(key));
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
                .filter(|waiter| waiter.wish.who.id == id && waiter.is_waiting());
            let waiting_for: Vec<_> =
                waits.flat_map(|waiter| waiter.wish.paths.values().cloned()).collect();
            let waited = if waiting_for.is_empty() { &None } else { &presence.waited };
            SessionInfo {
                claims: claims.map(|(key, claim)| self.claim_info(key, claim, now)).collect(),
                waiting_seconds: waited
                    .as_ref()
                    .map_or(0, |it| now.saturating_sub(it.start).as_secs()),
                waiting_for,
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
