//! The claims that a session holds in one workspace, and when to renew them.
//!
//! This is a pure state machine: time arrives as an argument, and the caller makes the RPCs.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    claim::{Claimed, FREED_ADVICE, Fence, LostClaim, Renewed},
    limits::{HEARTBEAT, RENEW_CLAIMS},
};

use crate::words::list;

/// What starts a round of renewals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// For a host that reports when its session stops running.
    Timer,
    ToolCall,
}

/// One period of running. A reply to a request from an earlier one is discarded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunPeriod(u64);

/// The facts about the coordinator that granted a claim.
#[derive(Clone, Copy)]
pub(crate) struct Grantor {
    pub epoch: u64,
    pub auto_renew: bool,
}

struct Held {
    token: u64,
    ttl: Duration,
    grantor: Grantor,
    /// When the coordinator's last grant or renewal came back, so never before it was made.
    renewed: Instant,
    /// It has ended. Until the model is told, changes still present it, and so are refused.
    lost: Option<LostClaim>,
}

impl Held {
    fn due(&self) -> Option<Instant> {
        let renews = self.lost.is_none() && self.grantor.auto_renew;
        renews.then(|| self.renewed + HEARTBEAT.min(self.ttl / 3))
    }
}

/// The claims of one renewal call.
pub(crate) struct Batch {
    period: RunPeriod,
    pub claims: Vec<Fence>,
}

pub(crate) struct Claims {
    trigger: Trigger,
    held: BTreeMap<WorkspacePath, Held>,
    period: RunPeriod,
    running: bool,
    paused: bool,
    /// What the round under way has yet to renew.
    round: Option<Vec<Fence>>,
    /// Sentences for the model, on a renewal that was paused and on claims that a pause ended.
    why_paused: Option<String>,
    why_dropped: Option<String>,
}

impl Claims {
    pub fn new(trigger: Trigger) -> Self {
        Self {
            trigger,
            held: BTreeMap::new(),
            period: RunPeriod::default(),
            running: true,
            paused: false,
            round: None,
            why_paused: None,
            why_dropped: None,
        }
    }

    pub fn period(&self) -> RunPeriod {
        self.period
    }

    /// Records an explicit claim, which also ends a pause. False if it came too late to count.
    pub fn granted(
        &mut self,
        asked_in: RunPeriod,
        claimed: &Claimed,
        grantor: Grantor,
        now: Instant,
    ) -> bool {
        if asked_in != self.period || !self.running {
            return false;
        }
        let ttl = Duration::from_secs(claimed.ttl_seconds);
        for Fence { path, token } in claimed.claims.iter().cloned() {
            self.held.insert(path, Held { token, ttl, grantor, renewed: now, lost: None });
        }
        self.resume();
        true
    }

    pub fn resume(&mut self) {
        self.paused = false;
        self.why_paused = None;
    }

    /// The session wants a file that another holds. If it kept renewing, and the other wanted one
    /// of its files, both would hold on for ever.
    pub fn met_busy_file(&mut self) {
        self.pause("you wanted a file that another session holds");
    }

    pub fn set_running(&mut self, running: bool) {
        if running == self.running {
            return;
        }
        self.running = running;
        self.period.0 += 1;
        self.resume();
        if !running && !self.held.is_empty() {
            let paths = list(std::mem::take(&mut self.held).into_keys());
            self.why_dropped = Some(format!(
                "Your claim on {paths} ended when you stopped running. Claim again if you need it."
            ));
        }
    }

    /// Forgets the claims on or below `paths`, or all.
    pub fn released(&mut self, paths: Option<&[WorkspacePath]>) {
        self.held.retain(|held, _| {
            paths.is_some_and(|paths| !paths.iter().any(|path| path.contains(held)))
        });
    }

    /// Forgets claims whose end a refusal has just told the model of.
    pub fn told(&mut self, ended: &[Fence]) {
        self.held.retain(|path, held| {
            !ended.iter().any(|end| end.path == *path && end.token == held.token)
        });
    }

    pub fn holds(&self, path: &WorkspacePath) -> bool {
        self.held.get(path).is_some_and(|held| held.lost.is_none())
    }

    /// The claims to present with a change of `paths`.
    pub fn covering(&self, paths: &[WorkspacePath]) -> Vec<Fence> {
        self.fences(|claimed, _| paths.iter().any(|path| claimed.contains(path)))
    }

    /// When the timer should next call [`begin_round`](Self::begin_round).
    pub fn next_round(&self) -> Option<Instant> {
        let waits = self.trigger == Trigger::Timer && !self.paused;
        self.held.values().filter(|_| waits).filter_map(Held::due).min()
    }

    /// If true, the caller must call [`next_batch`](Self::next_batch) until it gives `None`.
    pub fn begin_round(&mut self, trigger: Trigger, now: Instant) -> bool {
        if trigger != self.trigger || self.round.is_some() {
            return false;
        }
        let is_due = |due| due <= now || trigger == Trigger::ToolCall;
        self.round = Some(self.fences(|_, held| held.due().is_some_and(is_due)));
        true
    }

    pub fn next_batch(&mut self) -> Option<Batch> {
        let mut left = self.round.take().filter(|_| !self.paused)?;
        left.retain(|fence| {
            self.held.get(&fence.path).is_some_and(|held| held.token == fence.token)
        });
        if left.is_empty() {
            return None;
        }
        self.round = Some(left.split_off(left.len().min(RENEW_CLAIMS)));
        Some(Batch { period: self.period, claims: left })
    }

    pub fn renewed(&mut self, batch: &Batch, reply: Result<Renewed, Refusal>, now: Instant) {
        if batch.period != self.period {
            return;
        }
        let lost = match reply {
            Ok(renewed) => renewed.lost,
            Err(Refusal { code, message, .. }) => {
                return self.pause(&format!("a renewal failed ({code}: {message})"));
            }
        };
        for fence in &batch.claims {
            if let Some(held) =
                self.held.get_mut(&fence.path).filter(|held| held.token == fence.token)
            {
                held.renewed = now;
            }
        }
        self.ended(lost);
    }

    /// Notes claims that have ended, of which the model has yet to be told.
    pub fn ended(&mut self, claims: Vec<LostClaim>) {
        for lost in claims {
            if let Some(held) = self.held.get_mut(&lost.claim.path)
                && held.token == lost.claim.token
            {
                held.lost = Some(lost);
            }
        }
    }

    /// What the model has yet to be told, which it is told once. `epoch` is the coordinator's.
    pub fn take_news(&mut self, epoch: u64, now: Instant) -> Vec<String> {
        let renewing = self.round.is_some();
        let (mut freed, mut expired, mut voided) = (Vec::new(), Vec::new(), Vec::new());
        self.held.retain(|path, held| {
            if held.lost.as_ref().is_some_and(|lost| lost.freed) {
                freed.push(path.clone());
            } else if held.grantor.epoch != epoch
                || held.lost.as_ref().is_some_and(|lost| lost.code != Code::LeaseExpired)
            {
                voided.push(path.clone());
            } else if held.lost.is_some() || (held.renewed + held.ttl <= now && !renewing) {
                expired.push(path.clone());
            } else {
                return true;
            }
            false
        });
        let ended = [
            (Code::LeaseExpired, expired, "has expired"),
            (Code::StaleFencingToken, voided, "is void, after a restart or a newer claim"),
        ];
        let ended = ended.into_iter().filter(|(_, paths, _)| !paths.is_empty()).map(
            |(code, paths, how)| {
                format!("Your claim on {} {how} ({code}). Claim again if you need it.", list(paths))
            },
        );
        let paused = self.why_paused.take().filter(|_| !self.held.is_empty());
        let freed = (!freed.is_empty())
            .then(|| format!("A person freed your claim on {}. {FREED_ADVICE}", list(freed)));
        ended.chain(freed).chain(self.why_dropped.take()).chain(paused).collect()
    }

    fn pause(&mut self, because: &str) {
        if !self.paused && self.held.values().any(|held| held.due().is_some()) {
            self.why_paused = Some(format!(
                "Your claims are not renewed until you next claim something, because {because}."
            ));
        }
        self.paused = true;
    }

    fn fences(&self, wanted: impl Fn(&WorkspacePath, &Held) -> bool) -> Vec<Fence> {
        let held = self.held.iter().filter(|(path, held)| wanted(path, held));
        held.map(|(path, held)| Fence { path: path.clone(), token: held.token }).collect()
    }
}
