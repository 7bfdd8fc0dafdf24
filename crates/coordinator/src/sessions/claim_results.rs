//! What a retry of a request for claims is answered.

use std::collections::VecDeque;

use onepen_protocol::{Code, Refusal, Version, claim::Claimed};

use crate::sessions::claims::Wish;

/// A retry follows its request within seconds, so only the last few results are needed.
const RESULTS_KEPT: usize = 64;

/// The first results of an incarnation's claim requests, each with its id and its fingerprint.
#[derive(Default)]
pub(crate) struct ClaimResults(VecDeque<(String, Version, Result<Claimed, Refusal>)>);

impl ClaimResults {
    pub(crate) fn remember(&mut self, wish: &Wish, result: Result<Claimed, Refusal>) {
        self.0.push_front((wish.request.clone(), fingerprint(wish), result));
        self.0.truncate(RESULTS_KEPT);
    }

    pub(crate) fn recall(&self, wish: &Wish) -> Result<Option<Claimed>, Refusal> {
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
