//! The methods on claims: take, release, renew and wait.
//!
//! A claim is entered first, and answered only once the changes in flight under its paths have
//! ended. So no change that was admitted before it can land after its holder has heard of it.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use onepen_journal::{
    Actor, ChangeKind, Survives,
    changes::{self, FileRow},
};
use onepen_protocol::{
    Code, Done, Refusal, Version, WorkspacePath,
    change::Effect,
    claim::{
        CancelWait, ClaimFiles, Claimed, Fence, LostClaim, ReleaseFiles, Released, RenewClaims,
        Renewed, WaitFor, Waited,
    },
    limits,
};

use crate::{
    caller::{Caller, check_id},
    failure::OrLog,
    locks::above,
    sessions::{
        Sessions,
        claims::{Claim, Waiter, Wish},
        live::LiveSessions,
    },
    target,
};

/// The calls of `wait` that one session may have open.
const WAITS_PER_SESSION: usize = 64;

impl Sessions {
    pub(crate) fn claim_files(
        &self,
        caller: &Caller,
        request: ClaimFiles,
    ) -> Result<Claimed, Refusal> {
        let wish = self.wish(caller, &request)?;
        if wish.paths.is_empty() {
            return Err(Code::InvalidArgument
                .refuse("No path was named.", "Name the files or folders to claim."));
        }
        let mut live = self.live();
        let claimed = match self.first_result(&mut live, caller, &wish)? {
            Some(first) => first,
            None => {
                check_standing(&mut live, caller, &request, &wish)?;
                let now = self.shared.clock.now();
                let ahead = live.claims.kept_place(&wish).unwrap_or(live.claims.queue.len());
                let obstacle = (live.claims.obstacle(&wish, now))
                    .or_else(|| live.claims.turn_of_another(&wish, ahead, now));
                if obstacle.is_none() {
                    live.claims.take_kept_place(&wish);
                }
                let result = obstacle
                    .map_or_else(|| Ok(live.claims.grant(&wish, now, self.shared.next_seq())), Err);
                live.own(caller)?.claim_results.remember(&wish, result.clone());
                result?
            }
        };
        drop(live);
        self.shared.locks.drain(wish.paths.keys());
        Ok(claimed)
    }

    pub(crate) fn wait_for(
        &self,
        caller: &Caller,
        WaitFor { claim: request }: WaitFor,
    ) -> Result<Waited, Refusal> {
        let wish = self.wish(caller, &request)?;
        let is_this = |waiter: &Waiter| {
            (waiter.wish.who.id == wish.who.id && waiter.wish.request == wish.request)
                && waiter.away.is_none()
        };
        let slice_end = Instant::now() + limits::WAIT_SLICE;
        let mut live = self.live();
        let claimed = loop {
            if let Some(first) = self.first_result(&mut live, caller, &wish)? {
                break first;
            }
            let now = self.shared.clock.now();
            let Some(place) = live.claims.queue.iter().position(is_this) else {
                check_standing(&mut live, caller, &request, &wish)?;
                let open = live
                    .claims
                    .queue
                    .iter()
                    .filter(|waiter| waiter.wish.who.id == wish.who.id && waiter.away.is_none())
                    .count();
                Refusal::check_limit(
                    "This session",
                    open + 1,
                    "open waits",
                    WAITS_PER_SESSION,
                    "Let one end first.",
                )?;
                live.claims.join(&wish, now);
                self.serve_queue(&mut live);
                continue;
            };
            live.claims.queue[place].polled = now;
            if let Some((claimed, _)) = live.claims.queue[place].granted.take() {
                live.claims.queue.remove(place);
                let presence = live.own(caller)?;
                presence.claim_results.remember(&wish, Ok(claimed));
                presence.waited = None;
                continue;
            }
            if !wish.paths.is_empty() {
                live.own(caller)?.note_waiting(now);
            }
            if live.own(caller)?.unread_messages > 0 {
                return Ok(Waited::Message);
            }
            let over =
                !self.shared.threaded || self.wakeup.wait_until(&mut live, slice_end).timed_out();
            self.catch_up(&mut live);
            // A wait that was cancelled meanwhile must not take a new place in the line.
            let place = live.claims.queue.iter().position(is_this);
            if over || place.is_none() {
                let now = self.shared.clock.now();
                let busy = (live.claims.obstacle(&wish, now))
                    .or_else(|| live.claims.turn_of_another(&wish, place?, now));
                return Ok(Waited::Pending { busy });
            }
        };
        drop(live);
        self.shared.locks.drain(wish.paths.keys());
        Ok(Waited::Claimed(claimed))
    }

    pub(crate) fn cancel_wait(
        &self,
        caller: &Caller,
        CancelWait { request_id, keep }: CancelWait,
    ) -> Result<Done, Refusal> {
        let mut live = self.live();
        live.claims.leave(caller.id(), &request_id, keep, self.shared.clock.now());
        self.serve_queue(&mut live);
        Ok(Done {})
    }

    pub(crate) fn release_files(
        &self,
        caller: &Caller,
        ReleaseFiles { paths }: ReleaseFiles,
    ) -> Result<Released, Refusal> {
        if caller.session.is_none() && paths.is_none() {
            return Err(
                Code::InvalidArgument.refuse("No path was named.", "Name the claims to free.")
            );
        }
        let named = paths.map(|paths| self.keyed(&paths)).transpose()?;
        let mut live = self.live();
        let released = live.claims.release(|key, claim| {
            let mut places = std::iter::once(key).chain(above(key));
            (caller.session.is_none() || claim.holder.id == caller.id())
                && named.as_ref().is_none_or(|named| places.any(|place| named.contains_key(place)))
        });
        let paths: Vec<_> = released.iter().map(|claim| claim.path.clone()).collect();
        let is_freed = caller.session.is_none() && !paths.is_empty();
        if is_freed {
            for Claim { path, holder, token, .. } in released {
                live.claims.freed.add(holder.id, self.shared.key(&path), Fence { path, token });
            }
        }
        self.serve_queue(&mut live);
        drop(live);
        if is_freed {
            // A journal that cannot be written must not keep a person from freeing a claim.
            self.record_freeing(&paths).or_log("the freeing of a claim was not recorded");
        }
        Ok(Released { paths })
    }

    fn record_freeing(&self, paths: &[WorkspacePath]) -> onepen_journal::Result<()> {
        let unique = format!("{}-{}", self.shared.journal_id, self.shared.next_seq());
        let id = format!("{:.12}", Version::of(unique.as_bytes()).to_string());
        let header = self.shared.header(Actor::Person, &id, ChangeKind::Free, None);
        let row = |path| FileRow { effect: Some(Effect::Unchanged), ..FileRow::named(path) };
        let rows: Vec<_> = paths.iter().cloned().map(row).collect();
        tracing::info!(id, claims = rows.len(), "a person freed claims");
        self.shared
            .journal
            .write(Survives::Kill, move |db| changes::record(db, &header, &rows, None))
    }

    pub(crate) fn renew_claims(
        &self,
        caller: &Caller,
        RenewClaims { claims }: RenewClaims,
    ) -> Result<Renewed, Refusal> {
        Refusal::check_limit(
            "The renewal",
            claims.len(),
            "claims",
            limits::RENEW_CLAIMS,
            "Renew them in several calls.",
        )?;
        let mut live = self.live();
        live.own(caller)?;
        let mut lost = Vec::new();
        for claim in claims {
            match self.lost_claim(&live, caller, &claim) {
                None => live.claims.renew(&self.shared.key(&claim.path), self.shared.clock.now()),
                Some(claim) => lost.push(claim),
            }
        }
        Ok(Renewed { lost })
    }

    /// How a presented claim has ended, if it has.
    pub(crate) fn lost_claim(
        &self,
        live: &LiveSessions,
        caller: &Caller,
        fence: &Fence,
    ) -> Option<LostClaim> {
        let key = self.shared.key(&fence.path);
        let code =
            live.claims.check(&key, fence.token, caller.id(), self.shared.first_seq()).err()?;
        let freed = live.claims.freed.contains(caller.id(), &key, fence.token);
        let code = if freed { Code::LeaseExpired } else { code };
        Some(LostClaim { claim: fence.clone(), code, freed })
    }

    fn first_result(
        &self,
        live: &mut LiveSessions,
        caller: &Caller,
        wish: &Wish,
    ) -> Result<Option<Claimed>, Refusal> {
        let first = live.own(caller)?.claim_results.recall(wish)?;
        Ok(first.map(|first| Claimed {
            active: first.claims.iter().all(|fence| self.lost_claim(live, caller, fence).is_none()),
            ..first
        }))
    }

    fn wish(&self, caller: &Caller, request: &ClaimFiles) -> Result<Wish, Refusal> {
        let (who, _) = caller.incarnation()?;
        check_id("The request's id", &request.request_id)?;
        let reason = request.reason.clone().filter(|reason| !reason.trim().is_empty());
        Refusal::check_limit(
            "The reason",
            reason.as_ref().map_or(0, String::len),
            "bytes",
            limits::SUMMARY_BYTES,
            "Say it in a line.",
        )?;
        let ttl = request.ttl_seconds.map_or(self.shared.settings.claim_ttl, Duration::from_secs);
        if ttl.is_zero() {
            return Err(Code::InvalidArgument.refuse(
                "A claim cannot last 0 seconds.",
                "Give at least 1, or leave the time out.",
            ));
        }
        let (seconds, most) = (ttl.as_secs() as usize, limits::CLAIM_TTL_MAX.as_secs() as usize);
        Refusal::check_limit(
            "The claim's time to live",
            seconds,
            "seconds",
            most,
            "Ask for less: it is renewed while you work.",
        )?;
        let paths = self.keyed(&request.paths)?;
        paths.values().try_for_each(target::check_not_private)?;
        Ok(Wish {
            who: who.clone(),
            request: request.request_id.clone(),
            paths,
            reason,
            ttl,
            ttl_is_default: request.ttl_seconds.is_none(),
        })
    }

    fn keyed(&self, paths: &[WorkspacePath]) -> Result<BTreeMap<String, WorkspacePath>, Refusal> {
        Refusal::check_limit(
            "The call",
            paths.len(),
            "paths",
            limits::CLAIM_PATHS,
            "Name their folder instead.",
        )?;
        Ok(paths.iter().map(|path| (self.shared.key(path), path.clone())).collect())
    }
}

/// Whether the session may ask for more claims now.
fn check_standing(
    live: &mut LiveSessions,
    caller: &Caller,
    request: &ClaimFiles,
    wish: &Wish,
) -> Result<(), Refusal> {
    let execution_epoch = live.own(caller)?.execution_epoch;
    if request.execution_epoch.is_some_and(|sent| sent != execution_epoch) {
        return Err(Code::OperationAborted.refuse(
            "The session paused after this claim was asked for.",
            "Claim again if you still need it.",
        ));
    }
    let others = live
        .claims
        .iter()
        .filter(|(key, claim)| claim.holder.id == wish.who.id && !wish.paths.contains_key(*key))
        .count();
    Refusal::check_limit(
        "This session",
        others + wish.paths.len(),
        "claims",
        limits::CLAIMS_PER_SESSION,
        "Release some, or claim their folder.",
    )
}
