//! The claims that a person has ended, each until its holder has that path again or stops running.

use std::collections::BTreeMap;

use onepen_protocol::claim::Fence;

use crate::locks::overlapping;

/// By the holder's id, and then by the path's key.
#[derive(Default)]
pub(crate) struct FreedClaims(BTreeMap<String, BTreeMap<String, Freed>>);

struct Freed {
    claim: Fence,
    is_fetched: bool,
}

impl FreedClaims {
    pub(crate) fn add(&mut self, session: String, key: String, claim: Fence) {
        self.0.entry(session).or_default().insert(key, Freed { claim, is_fetched: false });
    }

    pub(crate) fn remove(&mut self, session: &str, key: &str) {
        if let Some(freed) = self.0.get_mut(session) {
            freed.remove(key);
        }
    }

    pub(crate) fn remove_all(&mut self, session: &str) {
        self.0.remove(session);
    }

    pub(crate) fn contains(&self, session: &str, key: &str, token: u64) -> bool {
        let freed = self.0.get(session).and_then(|freed| freed.get(key));
        freed.is_some_and(|freed| freed.claim.token == token)
    }

    /// Whether one of a session's is on, above or below a path.
    pub(crate) fn overlaps(&self, session: &str, key: &str) -> bool {
        self.0.get(session).is_some_and(|freed| overlapping(freed, key).next().is_some())
    }

    pub(crate) fn has_news(&self, session: &str) -> bool {
        self.0.get(session).is_some_and(|freed| freed.values().any(|it| !it.is_fetched))
    }

    /// Those of a session's that it has not fetched before.
    pub(crate) fn fetch(&mut self, session: &str) -> Vec<Fence> {
        let freed = self.0.get_mut(session).into_iter().flat_map(BTreeMap::values_mut);
        let fetch = |freed: &mut Freed| {
            freed.is_fetched = true;
            freed.claim.clone()
        };
        freed.filter(|freed| !freed.is_fetched).map(fetch).collect()
    }
}
