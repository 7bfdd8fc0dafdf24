//! Picks some sessions' work out of one file, and finds whose lines it builds on. This does no I/O.

use std::collections::{BTreeSet, HashSet};

use onepen_protocol::records::OUTSIDE;
use onepen_text::Diff;
use onepen_work::{Owner, Part, Work, select};

use super::{UNDO, trail::Hop};

/// Whose work is wanted.
pub(super) enum Choice<'a> {
    AllSessions,
    /// By id. `OUTSIDE` stands for what is no session's.
    Family(&'a [String]),
}

impl Choice<'_> {
    pub(super) fn names(&self, session: &str) -> bool {
        match self {
            Self::AllSessions => session != OUTSIDE,
            Self::Family(ids) => ids.iter().any(|id| id == session),
        }
    }

    fn takes(&self, owner: Option<&Owner>) -> bool {
        self.names(session(owner))
            && (matches!(self, Self::AllSessions) || owner.is_none_or(|owner| !owner.uncertain))
    }
}

fn session(owner: Option<&Owner>) -> &str {
    owner.map_or(OUTSIDE, |owner| &owner.session)
}

/// One file's difference from `HEAD`, by owner. `None` is an absent file.
pub(super) struct Attributed<'a> {
    head: Option<&'a [u8]>,
    text: Option<&'a [u8]>,
    work: &'a Work,
    parts: Vec<Part>,
}

/// `HEAD`'s file with the chosen work alone.
pub(super) struct Picked {
    pub content: Option<Vec<u8>>,
    /// The work made the file, or changed its mode.
    pub sets_mode: bool,
    pub added: Vec<usize>,
    pub removed: usize,
    /// The ids of those in whose new file, or amid whose new lines, the work lies.
    pub needs: BTreeSet<String>,
}

impl<'a> Attributed<'a> {
    pub(super) fn new(head: Option<&'a [u8]>, text: Option<&'a [u8]>, work: &'a Work) -> Self {
        let parts = work.parts(head.unwrap_or_default(), text.unwrap_or_default());
        Self { head, text, work, parts }
    }

    /// `None` if the choice has no work here.
    pub(super) fn pick(&self, choice: &Choice) -> Option<Picked> {
        let is_chosen = |part: &Part| choice.takes(part.owner.as_ref());
        let is_made_or_gone = self.head.is_some() != self.text.is_some();
        let has_presence = is_made_or_gone && choice.takes(self.work.presence.as_ref());
        let has_mode = self.work.mode.as_ref().is_some_and(|owner| choice.takes(Some(owner)));
        let chosen = || self.parts.iter().filter(|part| is_chosen(part));
        if !has_presence && (self.text.is_none() || (!has_mode && chosen().next().is_none())) {
            return None;
        }
        let mut needs = BTreeSet::new();
        if is_made_or_gone && !has_presence {
            needs.insert(session(self.work.presence.as_ref()).to_owned());
        }
        let runs: Vec<_> = self.parts.chunk_by(|a, b| is_chosen(a) == is_chosen(b)).collect();
        for three in runs.windows(3).filter(|three| is_chosen(&three[1][0])) {
            let (above, own, below) = (&three[0][three[0].len() - 1], three[1], &three[2][0]);
            let own_lines: usize = own.iter().map(|part| part.added.len()).sum();
            let is_inside = above.owner == below.owner
                && above.added.end + own_lines == below.added.start
                && above.removed.end == below.removed.start
                && !(above.added.is_empty() || below.added.is_empty())
                && (above.removed.is_empty() || below.removed.is_empty());
            needs.extend(is_inside.then(|| session(above.owner.as_ref()).to_owned()));
        }
        let head = self.head.unwrap_or_default();
        Some(Picked {
            content: self.text.map(|text| select(head, text, &self.parts, is_chosen)),
            sets_mode: self.head.is_none() || has_mode,
            added: chosen().flat_map(|part| part.added.clone()).collect(),
            removed: chosen().map(|part| part.removed.len()).sum(),
            needs,
        })
    }
}

/// Where a line comes from, as far as the chosen work is concerned.
#[derive(Clone, Copy, PartialEq)]
enum Origin<'a> {
    Harmless,
    Chosen,
    Other(&'a str),
    /// The chosen work wrote it in place of this session's uncommitted line.
    Over(&'a str),
}

/// Follows a file's lines through its steps, to find those that replaced another's.
pub(super) struct Origins<'a> {
    committed: HashSet<&'a str>,
    lines: Vec<Origin<'a>>,
}

impl<'a> Origins<'a> {
    pub(super) fn new(head: &'a str) -> Self {
        Self { committed: head.lines().collect(), lines: Vec::new() }
    }

    pub(super) fn step(&mut self, hop: &'a Hop, old: &str, new: &str, choice: &Choice) {
        let first = if choice.names(OUTSIDE) { Origin::Chosen } else { Origin::Other(OUTSIDE) };
        self.lines.resize(old.lines().count(), first);
        let (mut before, mut after, mut at) = (self.lines.iter().copied(), Vec::new(), 0);
        for hunk in Diff::new(old, new).hunks() {
            after.extend(before.by_ref().take(old[at..hunk.old.start].lines().count()));
            at = hunk.old.end;
            let replaced: Vec<_> = (old[hunk.old.clone()].lines().zip(before.by_ref()))
                .map(|(line, origin)| {
                    match self.committed.contains(line) || line.trim().is_empty() {
                        true => Origin::Harmless,
                        false => origin,
                    }
                })
                .collect();
            let count = new[hunk.new.clone()].lines().count();
            if replaced.len() == count {
                after.extend(replaced.chunks(1).map(|line| successor(line, hop, choice)));
            } else {
                after.resize(after.len() + count, successor(&replaced, hop, choice));
            }
        }
        after.extend(before);
        self.lines = after;
    }

    pub(super) fn start_afresh(&mut self, text: Option<&str>) {
        self.lines = vec![Origin::Harmless; text.unwrap_or_default().lines().count()];
    }

    /// The session whose uncommitted line this one has replaced.
    pub(super) fn replaces(&self, line: usize) -> Option<&'a str> {
        if let Some(Origin::Over(session)) = self.lines.get(line) { Some(session) } else { None }
    }
}

fn successor<'a>(replaced: &[Origin<'a>], hop: &'a Hop, choice: &Choice) -> Origin<'a> {
    let over = replaced.iter().copied().find(|origin| matches!(origin, Origin::Over(_)));
    let other = replaced.iter().find_map(|origin| match origin {
        Origin::Other(session) => Some(*session),
        _ => None,
    });
    match (choice.names(hop.session()), hop.was_found()) {
        _ if hop.kind() == UNDO => Origin::Harmless,
        (true, _) => over.or(other.map(Origin::Over)).unwrap_or(Origin::Chosen),
        // A formatter leaves lines their owner's.
        (false, true) if replaced.contains(&Origin::Chosen) => Origin::Chosen,
        (false, true) => over.unwrap_or(Origin::Other(other.unwrap_or(hop.session()))),
        (false, false) => Origin::Other(hop.session()),
    }
}
