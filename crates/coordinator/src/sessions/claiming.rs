//! The methods on claims: take, release, renew and wait.
//!
//! A claim is entered first, and answered only once the changes in flight under its paths have
//! ended. So no change that was admitted before it can land after its holder has heard of it.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use onepen_protocol::{
    Code, Done, Refusal, WorkspacePath,
    claim::{
        CancelWait, ClaimFiles, Claimed, Fence, LostClaim, ReleaseFiles, Released, RenewClaims,
        Renewed, WaitFor, Waited,
    },
    limits,
};

use crate::{
    caller::{Caller, check_id},
    sessions::{
        Sessions,
        claims::{Waiter, Wish, above},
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
                let obstacle = live.claims.obstacle(&wish, now);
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
            waiter.wish.who.id == wish.who.id && waiter.wish.request == wish.request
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
                    .filter(|waiter| waiter.wish.who.id == wish.who.id)
                    .count();
                Refusal::check_limit(
                    "This session",
                    open + 1,
                    "open waits",
                    WAITS_PER_SESSION,
                    "Let one end first.",
                )?;
                live.claims.queue.push(Waiter { wish: wish.clone(), granted: None, polled: now });
                self.serve_queue(&mut live);
                continue;
            };
            live.claims.queue[place].polled = now;
            if let Some((claimed, _)) = live.claims.queue[place].granted.take() {
                live.claims.queue.remove(place);
                live.own(caller)?.claim_results.remember(&wish, Ok(claimed));
                continue;
            }
            if live.own(caller)?.unread_messages > 0 {
                return Ok(Waited::Message);
            }
            let over =
                !self.shared.threaded || self.wakeup.wait_until(&mut live, slice_end).timed_out();
            self.catch_up(&mut live);
            // A wait that was cancelled meanwhile must not take a new place in the line.
            if over || !live.claims.queue.iter().any(is_this) {
                return Ok(Waited::Pending {
                    busy: live.claims.obstacle(&wish, self.shared.clock.now()),
                });
            }
        };
        drop(live);
        self.shared.locks.drain(wish.paths.keys());
        Ok(Waited::Claimed(claimed))
    }

    pub(crate) fn cancel_wait(
        &self,
        caller: &Caller,
        CancelWait { request_id }: CancelWait,
    ) -> Result<Done, Refusal> {
        let mut live = self.live();
        live.claims.dismiss(|waiter| {
            waiter.wish.who.id == caller.id() && waiter.wish.request == request_id
        });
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
        self.serve_queue(&mut live);
        Ok(Released { paths: released.into_iter().map(|claim| claim.path).collect() })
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
            match self.check_fence(&live, caller, &claim) {
                Ok(()) => live.claims.renew(&self.shared.key(&claim.path), self.shared.clock.now()),
                Err(code) => lost.push(LostClaim { claim, code }),
            }
        }
        Ok(Renewed { lost })
    }

    pub(crate) fn check_fence(
        &self,
        live: &LiveSessions,
        caller: &Caller,
        fence: &Fence,
    ) -> Result<(), Code> {
        live.claims.check(
            &self.shared.key(&fence.path),
            fence.token,
            caller.id(),
            self.shared.first_seq(),
        )
    }

    fn first_result(
        &self,
        live: &mut LiveSessions,
        caller: &Caller,
        wish: &Wish,
    ) -> Result<Option<Claimed>, Refusal> {
        let first = live.own(caller)?.claim_results.recall(wish)?;
        Ok(first.map(|first| Claimed {
            active: first.claims.iter().all(|fence| self.check_fence(live, caller, fence).is_ok()),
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
