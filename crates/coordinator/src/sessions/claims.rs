//! The claims and the queue for them, as plain values. Time and tokens arrive as arguments.
//!
//! A claim is dropped when its incarnation or execution epoch ends, and all are lost with the
//! coordinator, so a claim that is in this table is bound to the current ones.

use std::{collections::BTreeMap, time::Duration};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    claim::{Claimed, Fence},
    printable,
    session::SessionRef,
};

use crate::locks::at_or_below;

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
}

#[derive(Default)]
pub(crate) struct Claims {
    held: BTreeMap<String, Claim>,
    pub queue: Vec<Waiter>,
    /// No claim expires before this.
    quiet_until: Duration,
}

/// The keys of a path's folders, innermost first.
pub(crate) fn above(key: &str) -> impl Iterator<Item = &str> {
    key.rmatch_indices('/').map(|(slash, _)| &key[..slash])
}

fn overlapping<'a, T>(map: &'a BTreeMap<String, T>, key: &'a str) -> impl Iterator<Item = &'a T> {
    at_or_below(map, key)
        .map(|(_, value)| value)
        .chain(above(key).filter_map(|folder| map.get(folder)))
}

impl Wish {
    pub(crate) fn overlaps(&self, key: &str) -> bool {
        overlapping(&self.paths, key).next().is_some()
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

    /// Gives freed paths to those who wait for them, first in line first.
    pub(crate) fn serve_queue(&mut self, now: Duration, mut next_token: impl FnMut() -> u64) {
        for index in 0..self.queue.len() {
            let Waiter { wish, granted, .. } = &self.queue[index];
            if granted.is_some()
                || wish.paths.is_empty()
                || self.obstacle(wish, now).is_some()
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
            earlier.granted.is_none()
                && earlier.wish.who.id != wish.who.id
                && wish.paths.keys().any(|key| earlier.wish.overlaps(key))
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
        claims.queue.extend(wishes.iter().map(|wish| Waiter {
            wish: wish.clone(),
            granted: None,
            polled: SECOND,
        }));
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
