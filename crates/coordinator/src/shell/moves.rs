//! Recognises a file that a command has moved: one is gone, and a new one reads like it.

use std::collections::HashMap;

use onepen_ownership::likeness;
use onepen_protocol::Version;

use crate::{shared::Shared, tracker::sighting::Sighting};

/// How many pairs of files one command's moves may cost to compare.
const COMPARISONS: usize = 2_000;
/// How many new files are compared with one that is gone.
const CANDIDATES: usize = 50;

/// Each change, with the deletion that it completes to a move. Only those that are free may be a
/// part of one.
pub(super) fn pair_moves(
    shared: &Shared,
    changes: Vec<Sighting>,
    is_free: impl Fn(&Sighting) -> bool,
) -> Vec<(Option<Sighting>, Sighting)> {
    let is_new = |change: &Sighting| change.before.state.is_none();
    let mut made: Vec<_> = (0..changes.len())
        .filter(|&at| changes[at].after.is_some() && is_new(&changes[at]) && is_free(&changes[at]))
        .collect();
    let mut by_version: HashMap<Version, Vec<usize>> = HashMap::new();
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for &at in made.iter().rev() {
        changes[at]
            .after
            .iter()
            .for_each(|after| by_version.entry(after.version).or_default().push(at));
        by_name.entry(changes[at].path.file_name()).or_default().push(at);
    }

    let gone = changes
        .iter()
        .enumerate()
        .filter(|(_, change)| !made.is_empty() && change.after.is_none() && is_free(change));
    let gone: Vec<_> =
        gone.filter_map(|(at, change)| Some((at, change.before.state?.version))).collect();
    let (mut sources, mut altered) = (HashMap::new(), Vec::new());
    for (from, version) in gone {
        let namesakes = by_name
            .get(changes[from].path.file_name())
            .into_iter()
            .flatten()
            .take(CANDIDATES)
            .copied();
        let mut same = namesakes.filter(|to| {
            changes[*to].after.is_some_and(|after| after.version == version)
                && !sources.contains_key(to)
        });
        let others = || {
            std::iter::from_fn(|| by_version.get_mut(&version)?.pop())
                .find(|to| !sources.contains_key(to))
        };
        match same.next().or_else(others) {
            Some(to) => drop(sources.insert(to, from)),
            None if !changes[from].has_record => {}
            None => altered.push((from, version)),
        }
    }
    made.retain(|to| !sources.contains_key(to));
    let mut budget = 0..COMPARISONS;
    for (from, version) in altered {
        let Some(old) = shared.contents(version) else { continue };
        let namesakes = by_name.get(changes[from].path.file_name()).into_iter().flatten();
        let candidates =
            namesakes.chain(&made).filter(|to| !sources.contains_key(*to)).take(CANDIDATES);
        let scored = candidates.zip(&mut budget).filter_map(|(&to, _)| {
            Some((likeness(old.bytes(), shared.contents(changes[to].after?.version)?.bytes()), to))
        });
        if let Some((_, to)) =
            scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0))
        {
            sources.insert(to, from);
        }
    }

    let mut changes: Vec<_> = changes.into_iter().map(Some).collect();
    let mut sources: HashMap<_, _> =
        sources.into_iter().filter_map(|(to, from)| Some((to, changes[from].take()?))).collect();
    changes
        .into_iter()
        .enumerate()
        .filter_map(|(at, change)| Some((sources.remove(&at), change?)))
        .collect()
}
