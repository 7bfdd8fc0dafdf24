//! The methods on claims: take, release, renew and wait.
//!
//! A claim is entered first, and answered only once the changes in flight under its paths have
//! ended. So no change that was admitted before it can land after its holder has heard of it.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use onepen_protocol::{
    Code, Done, Refusal, Version, WorkspacePath,
    claim::{
        CancelWait, ClaimFiles, Claimed, Fence, LostClaim, ReleaseFiles, Released, RenewClaims,
        Renewed, WaitFor, Waited,
    },
    limits,
};

use crate::{
    Coordinator,
    claims::{Waiter, Wish},
    room::Room,
    rpc::{Caller, check_id},
    target,
};

/// A retry follows its request within seconds, so only the last few results are needed.
const RESULTS_KEPT: usize = 64;
/// The calls of `wait` that one session may have open.
const WAITS_PER_SESSION: usize = 64;

/// The first results of an incarnation's claim requests, each with its id and its fingerprint.
#[derive(Default)]
pub(crate) struct ClaimResults(VecDeque<(String, Version, Result<Claimed, Refusal>)>);

impl ClaimResults {
    fn remember(&mut self, wish: &Wish, result: Result<Claimed, Refusal>) {
        self.0.push_front((wish.request.clone(), fingerprint(wish), result));
        self.0.truncate(RESULTS_KEPT);
    }

    fn recall(&self, wish: &Wish) -> Result<Option<Claimed>, Refusal> {
        match self.0.iter().find(|(request, ..)| *request == wish.request) {
            None => Ok(None),
            Some((_, first, result)) if *first == fingerprint(wish) => result.clone().map(Some),
            Some(_) => Err(Code::IdempotencyConflict
                .refuse("This request id was used for other paths.", "Use a new id.")),
        }
    }
}

fn fingerprint(wish: &Wish) -> Version {
    Version::of(wish.paths.keys().map(String::as_str).collect::<Vec<_>>().join("\0").as_bytes())
}

impl Coordinator {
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
        let mut room = self.room();
        let claimed = match self.first_result(&mut room, caller, &wish)? {
            Some(first) => first,
            None => {
                check_standing(&mut room, caller, &request, &wish)?;
                let now = self.clock.now();
                let obstacle = room.claims.obstacle(&wish, now);
                let result = obstacle
                    .map_or_else(|| Ok(room.claims.grant(&wish, now, self.next_seq())), Err);
                room.own(caller)?.claim_results.remember(&wish, result.clone());
                result?
            }
        };
        drop(room);
        self.locks.drain(wish.paths.keys());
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
        let mut room = self.room();
        let claimed = loop {
            if let Some(first) = self.first_result(&mut room, caller, &wish)? {
                break first;
            }
            let now = self.clock.now();
            let Some(place) = room.claims.queue.iter().position(is_this) else {
                check_standing(&mut room, caller, &request, &wish)?;
                let open = room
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
                room.claims.queue.push(Waiter { wish: wish.clone(), granted: None, polled: now });
                self.serve_queue(&mut room);
                continue;
            };
            room.claims.queue[place].polled = now;
            if let Some((claimed, _)) = room.claims.queue[place].granted.take() {
                room.claims.queue.remove(place);
                room.own(caller)?.claim_results.remember(&wish, Ok(claimed));
                continue;
            }
            if room.own(caller)?.unread_messages > 0 {
                return Ok(Waited::Message);
            }
            let over = !self.threaded || self.stirred.wait_until(&mut room, slice_end).timed_out();
            self.catch_up(&mut room);
            // A wait that was cancelled meanwhile must not take a new place in the line.
            if over || !room.claims.queue.iter().any(is_this) {
                return Ok(Waited::Pending { busy: room.claims.obstacle(&wish, self.clock.now()) });
            }
        };
        drop(room);
        self.locks.drain(wish.paths.keys());
        Ok(Waited::Claimed(claimed))
    }

    pub(crate) fn cancel_wait(
        &self,
        caller: &Caller,
        CancelWait { request_id }: CancelWait,
    ) -> Result<Done, Refusal> {
        let mut room = self.room();
        room.claims.dismiss(|waiter| {
            waiter.wish.who.id == caller.id() && waiter.wish.request == request_id
        });
        self.serve_queue(&mut room);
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
        let mut room = self.room();
        let released = room.claims.release(|key, claim| {
            let mut places = std::iter::once(key).chain(crate::claims::above(key));
            (caller.session.is_none() || claim.holder.id == caller.id())
                && named.as_ref().is_none_or(|named| places.any(|place| named.contains_key(place)))
        });
        self.serve_queue(&mut room);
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
        let mut room = self.room();
        room.own(caller)?;
        let mut lost = Vec::new();
        for claim in claims {
            match self.check_fence(&room, caller, &claim) {
                Ok(()) => room.claims.renew(&self.key(&claim.path), self.clock.now()),
                Err(code) => lost.push(LostClaim { claim, code }),
            }
        }
        Ok(Renewed { lost })
    }

    pub(crate) fn check_fence(
        &self,
        room: &Room,
        caller: &Caller,
        fence: &Fence,
    ) -> Result<(), Code> {
        room.claims.check(&self.key(&fence.path), fence.token, caller.id(), self.first_seq())
    }

    fn first_result(
        &self,
        room: &mut Room,
        caller: &Caller,
        wish: &Wish,
    ) -> Result<Option<Claimed>, Refusal> {
        let first = room.own(caller)?.claim_results.recall(wish)?;
        Ok(first.map(|first| Claimed {
            active: first.claims.iter().all(|fence| self.check_fence(room, caller, fence).is_ok()),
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
        let ttl = request.ttl_seconds.map_or(self.settings.claim_ttl, Duration::from_secs);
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
        Ok(paths.iter().map(|path| (self.key(path), path.clone())).collect())
    }
}

/// Whether the session may ask for more claims now.
fn check_standing(
    room: &mut Room,
    caller: &Caller,
    request: &ClaimFiles,
    wish: &Wish,
) -> Result<(), Refusal> {
    let execution_epoch = room.own(caller)?.execution_epoch;
    if request.execution_epoch.is_some_and(|sent| sent != execution_epoch) {
        return Err(Code::OperationAborted.refuse(
            "The session paused after this claim was asked for.",
            "Claim again if you still need it.",
        ));
    }
    let others = room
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
