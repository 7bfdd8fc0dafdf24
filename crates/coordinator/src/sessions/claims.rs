//! The claims and the queue for them, as plain values. Time and tokens arrive as arguments.
//!
//! A claim is dropped when its incarnation or execution epoch ends, and all are lost with the
//! coordinator, so a claim that is in this table is bound to the current ones.

use std::{collections::BTreeMap, time::Duration};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    claim::{Claimed, Fence, Keep},
    printable,
    session::SessionRef,
};

use crate::{
    locks::{above, overlapping},
    sessions::freed::FreedClaims,
};

#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub path: WorkspacePath,
    pub holder: SessionRef,
    pub token: u64,
    pub reason: Option<String>,
    pub ttl: Duration,
    /// On the coordinator's monotonic clock.
    pub expires: Duration,
}

impl Claim {
    /// The refusal for another session that wants `path`.
    pub(crate) fn busy(&self, path: &WorkspacePath, now: Duration) -> Refusal {
        let through =
            if self.path == *path { String::new() } else { format!(" through {}", self.path) };
        let reason = self
            .reason
            .as_ref()
            .map_or(String::new(), |reason| format!(" (their reason: \"{}\")", printable(reason)));
        let (name, seconds) = (&self.holder.name, self.seconds_left(now));
        Code::FileBusy.refuse(
            format!(
                "{path} is claimed by {name}{through}{reason}, for {seconds} s more unless renewed."
            ),
            format!("Work on something else, `wait` for the path, or `message` {name}."),
        )
    }

    pub(crate) fn seconds_left(&self, now: Duration) -> u64 {
        self.expires.saturating_sub(now).as_secs_f64().ceil() as u64
    }
}

/// Paths that one session wants together, each with its key.
#[derive(Clone, Debug)]
pub(crate) struct Wish {
    pub who: SessionRef,
    pub request: String,
    pub paths: BTreeMap<String, WorkspacePath>,
    pub reason: Option<String>,
    pub ttl: Duration,
    /// The session named no time, so a claim that it holds for longer stays that long.
    pub ttl_is_default: bool,
}

#[derive(Debug)]
pub(crate) struct Waiter {
    pub wish: Wish,
    /// The grant, until the waiter collects it, and which of its paths it did not hold before.
    pub granted: Option<(Claimed, Vec<String>)>,
    /// When it last asked.
    pub polled: Duration,
    /// Its wait has ended, and it keeps this for the next.
    pub away: Option<Keep>,
}

#[derive(Default)]
pub(crate) struct Claims {
    held: BTreeMap<String, Claim>,
    pub queue: Vec<Waiter>,
    pub freed: FreedClaims,
    /// No claim expires before this.
    quiet_until: Duration,
}

impl Wish {
    pub(crate) fn overlaps(&self, key: &str) -> bool {
        overlapping(&self.paths, key).next().is_some()
    }
}

impl Waiter {
    /// Whether a call of its session is waiting now, and has not been granted.
    pub(crate) fn is_waiting(&self) -> bool {
        self.granted.is_none() && self.away.is_none()
    }

    /// A path of another session's wish that it still waits for, with its key.
    fn wanted_of<'a>(&self, wish: &'a Wish) -> Option<(&'a String, &'a WorkspacePath)> {
        if self.granted.is_some() || self.wish.who.id == wish.who.id {
            return None;
        }
        wish.paths.iter().find(|(key, _)| self.wish.overlaps(key))
    }
}

impl Claims {
    /// Drops the claims whose time is up. Says whether there were any.
    pub(crate) fn expire(&mut self, now: Duration) -> bool {
        if now < self.quiet_until {
            return false;
        }
        let before = self.held.len();
        self.held.retain(|_, claim| claim.expires > now);
        self.quiet_until =
            self.held.values().map(|claim| claim.expires).min().unwrap_or(Duration::MAX);
        self.held.len() < before
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &Claim)> {
        self.held.iter()
    }

    /// The claim on a path or on a folder above it, with its key.
    pub(crate) fn covering(&self, key: &str) -> Option<(&String, &Claim)> {
        std::iter::once(key).chain(above(key)).find_map(|key| self.held.get_key_value(key))
    }

    /// Another session's claim on, above or below a path.
    pub(crate) fn blocking<'a>(&'a self, key: &'a str, session: &str) -> Option<&'a Claim> {
        overlapping(&self.held, key).find(|claim| claim.holder.id != session)
    }

    /// Why a wish cannot be granted now.
    pub(crate) fn obstacle(&self, wish: &Wish, now: Duration) -> Option<Refusal> {
        wish.paths
            .iter()
            .find_map(|(key, path)| Some(self.blocking(key, &wish.who.id)?.busy(path, now)))
    }

    /// Why a wish must leave free paths to one of the first `ahead` waiters: it is that one's turn,
    /// or a person has taken the path from this very session.
    pub(crate) fn turn_of_another(
        &self,
        wish: &Wish,
        ahead: usize,
        now: Duration,
    ) -> Option<Refusal> {
        self.queue[..ahead].iter().find_map(|waiter| {
            let (key, path) = waiter.wanted_of(wish)?;
            let name = &waiter.wish.who.name;
            let message = if self.freed.overlaps(&wish.who.id, key) {
                format!("A person freed your claim on {path}, and {name} waits for it.")
            } else if waiter.away == Some(Keep::Turn) && self.obstacle(&waiter.wish, now).is_none()
            {
                format!("{name} is next in line for {path}, and is reading a message.")
            } else {
                return None;
            };
            let hint = format!("Work on something else, `wait` for the path, or `message` {name}.");
            Some(Code::FileBusy.refuse(message, hint))
        })
    }

    /// Grants a wish that has no obstacle. A path that the session holds already keeps its token,
    /// so that a change in flight under it stays good, and its reason unless the wish gives one.
    pub(crate) fn grant(&mut self, wish: &Wish, now: Duration, token: u64) -> Claimed {
        self.quiet_until = self.quiet_until.min(now + wish.ttl);
        let claims = wish.paths.iter().map(|(key, path)| {
            let held = self.held.get(key);
            let token = held.map_or(token, |held| held.token);
            let ttl = held
                .filter(|_| wish.ttl_is_default)
                .map_or(wish.ttl, |held| held.ttl.max(wish.ttl));
            let claim = Claim {
                path: path.clone(),
                holder: wish.who.clone(),
                token,
                reason: wish.reason.clone().or_else(|| held?.reason.clone()),
                ttl,
                expires: now + ttl,
            };
            self.held.insert(key.clone(), claim);
            self.freed.remove(&wish.who.id, key);
            Fence { path: path.clone(), token }
        });
        let claims = claims.collect();
        let shortest = wish.paths.keys().map(|key| self.held[key].ttl).min().unwrap_or(wish.ttl);
        Claimed { claims, ttl_seconds: shortest.as_secs(), active: true }
    }

    /// Whether a presented claim is still the session's. `first_token` is this coordinator's lowest.
    pub(crate) fn check(
        &self,
        key: &str,
        token: u64,
        session: &str,
        first_token: u64,
    ) -> Result<(), Code> {
        match self.held.get(key) {
            Some(claim) if claim.token == token && claim.holder.id == session => Ok(()),
            None if token >= first_token => Err(Code::LeaseExpired),
            _ => Err(Code::StaleFencingToken),
        }
    }

    pub(crate) fn renew(&mut self, key: &str, now: Duration) {
        if let Some(claim) = self.held.get_mut(key) {
            claim.expires = now + claim.ttl;
        }
    }

    /// Drops the claims that `chosen` picks, and returns them.
    pub(crate) fn release(&mut self, chosen: impl Fn(&str, &Claim) -> bool) -> Vec<Claim> {
        self.held.extract_if(.., |key, claim| chosen(key, claim)).map(|(_, claim)| claim).collect()
    }

    /// Drops all that a session holds or waits for.
    pub(crate) fn vacate(&mut self, session: &str) {
        self.dismiss(|waiter| waiter.wish.who.id == session);
        self.release(|_, claim| claim.holder.id == session);
        self.freed.remove_all(session);
    }

    /// Queues a wish, in the place that its session has kept for those paths, or else last.
    pub(crate) fn join(&mut self, wish: &Wish, now: Duration) {
        let place = self.take_kept_place(wish).unwrap_or(self.queue.len());
        let waiter = Waiter { wish: wish.clone(), granted: None, polled: now, away: None };
        self.queue.insert(place, waiter);
    }

    pub(crate) fn kept_place(&self, wish: &Wish) -> Option<usize> {
        self.queue.iter().position(|waiter| {
            (waiter.away.is_some() && waiter.wish.who.id == wish.who.id && !wish.paths.is_empty())
                && wish.paths.keys().all(|key| waiter.wish.paths.contains_key(key))
        })
    }

    pub(crate) fn take_kept_place(&mut self, wish: &Wish) -> Option<usize> {
        self.kept_place(wish).inspect(|&place| drop(self.queue.remove(place)))
    }

    /// Ends a wait. What it has not collected is released.
    pub(crate) fn leave(
        &mut self,
        session: &str,
        request: &str,
        keep: Option<Keep>,
        now: Duration,
    ) {
        let is_it = |it: &Waiter| it.wish.who.id == session && it.wish.request == request;
        let Some(place) = self.queue.iter().position(is_it) else { return };
        let wish = self.queue[place].wish.clone();
        self.dismiss(is_it);
        if keep.is_some() && !wish.paths.is_empty() {
            self.queue.insert(place, Waiter { wish, granted: None, polled: now, away: keep });
        }
    }

    /// Gives freed paths to those who wait for them, first in line first.
    pub(crate) fn serve_queue(&mut self, now: Duration, mut next_token: impl FnMut() -> u64) {
        for index in 0..self.queue.len() {
            let Waiter { wish, granted, away, .. } = &self.queue[index];
            if granted.is_some()
                || away.is_some()
                || wish.paths.is_empty()
                || self.obstacle(wish, now).is_some()
                || self.turn_of_another(wish, index, now).is_some()
                || self.is_behind(index)
            {
                continue;
            }
            let wish = wish.clone();
            let new =
                wish.paths.keys().filter(|key| !self.held.contains_key(*key)).cloned().collect();
            self.queue[index].granted = Some((self.grant(&wish, now, next_token()), new));
        }
    }

    /// Whether an earlier waiter wants some of the same paths. A session that holds claims may
    /// pass: the earlier one may be waiting for those, and then neither would ever go on.
    fn is_behind(&self, index: usize) -> bool {
        let wish = &self.queue[index].wish;
        let rival = |earlier: &Waiter| {
            earlier.away != Some(Keep::Place) && earlier.wanted_of(wish).is_some()
        };
        self.queue[..index].iter().any(rival)
            && !self.held.values().any(|claim| claim.holder.id == wish.who.id)
    }

    /// Takes the waiters that `chosen` picks out of the queue, with what they have not collected.
    pub(crate) fn dismiss(&mut self, chosen: impl Fn(&Waiter) -> bool) -> bool {
        let gone: Vec<_> = self.queue.extract_if(.., |waiter| chosen(waiter)).collect();
        for waiter in &gone {
            if let Some((_, new)) = &waiter.granted {
                self.release(|key, claim| {
                    claim.holder.id == waiter.wish.who.id && new.iter().any(|new| new == key)
                });
            }
        }
        !gone.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn wish(who: &str, paths: &[&str]) -> Wish {
        Wish {
            who: SessionRef { id: who.into(), name: who.into() },
            request: who.into(),
            paths: paths
                .iter()
                .map(|path| (path.to_string(), WorkspacePath::parse(path).unwrap()))
                .collect(),
            reason: None,
            ttl: 10 * SECOND,
            ttl_is_default: false,
        }
    }

    fn queue(claims: &mut Claims, wishes: &[Wish]) -> Vec<bool> {
        wishes.iter().for_each(|wish| claims.join(wish, SECOND));
        claims.serve_queue(SECOND, || 9);
        claims.queue.iter().map(|waiter| waiter.granted.is_some()).collect()
    }

    #[test]
    fn a_folder_claim_blocks_what_is_below_and_above_it_and_no_sibling() {
        let mut claims = Claims::default();
        claims.grant(&wish("ann", &["src/api"]), SECOND, 1);
        for (key, blocked) in
            [("src/api/new/a.rs", true), ("src", true), ("src/api2", false), ("src/api.rs", false)]
        {
            assert_eq!(claims.blocking(key, "bob").is_some(), blocked, "{key}");
            assert!(claims.blocking(key, "ann").is_none());
        }
    }

    #[test]
    fn an_expired_superseded_or_voided_claim_fails_its_check() {
        let mut claims = Claims::default();
        claims.grant(&wish("ann", &["a"]), SECOND, 5);
        claims.renew("a", 2 * SECOND);
        assert!(!claims.expire(11 * SECOND));
        assert_eq!(claims.check("a", 5, "ann", 5), Ok(()));
        assert_eq!(claims.check("a", 5, "bob", 5), Err(Code::StaleFencingToken));
        assert!(claims.expire(12 * SECOND));
        assert_eq!(claims.check("a", 5, "ann", 5), Err(Code::LeaseExpired));
        assert_eq!(claims.check("a", 5, "ann", 6), Err(Code::StaleFencingToken));
        claims.grant(&wish("ann", &["a"]), 12 * SECOND, 6);
        assert_eq!(claims.check("a", 5, "ann", 5), Err(Code::StaleFencingToken));
    }

    #[test]
    fn a_later_waiter_does_not_starve_one_that_wants_more() {
        let mut claims = Claims::default();
        claims.grant(&wish("ann", &["a"]), SECOND, 1);
        assert_eq!(
            queue(&mut claims, &[wish("bob", &["a", "b"]), wish("cy", &["b"]), wish("di", &["c"])]),
            [false, false, true]
        );
        claims.release(|key, _| key == "a");
        assert_eq!(queue(&mut claims, &[]), [true, false, true]);
    }

    #[test]
    fn a_holder_passes_the_waiter_that_waits_for_it() {
        let mut claims = Claims::default();
        claims.grant(&wish("ann", &["a"]), SECOND, 1);
        assert_eq!(
            queue(&mut claims, &[wish("bob", &["a", "b"]), wish("ann", &["b"])]),
            [false, true]
        );
        claims.dismiss(|waiter| waiter.wish.who.id == "ann");
        assert_eq!(claims.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>(), ["a"]);
    }
}
