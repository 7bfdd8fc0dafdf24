//! Picks some sessions' work out of one file, and finds whose lines it builds on. This does no I/O.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashSet},
};

use onepen_protocol::records::OUTSIDE;
use onepen_text::Diff;
use onepen_work::{Owner, Part, Work, select};

use super::{UNDO, tidied::has_same_words, trail::Hop};

/// Whose work is wanted.
pub(super) enum Choice<'a> {
    AllSessions,
    Family {
        /// `OUTSIDE` stands for what is no session's.
        ids: &'a [String],
        with_uncertain: bool,
    },
}

impl Choice<'_> {
    pub(super) fn names(&self, session: &str) -> bool {
        match self {
            Self::AllSessions => session != OUTSIDE,
            Self::Family { ids, .. } => ids.iter().any(|id| id == session),
        }
    }

    /// The seqs of the named sessions' changes that are not taken, for being uncertain.
    pub(super) fn leaves_out(&self, work: &Work) -> impl Iterator<Item = u64> {
        let named = work.owners().filter(|owner| self.names(&owner.session));
        named.filter(|owner| !self.takes(Some(owner))).map(|owner| owner.seq)
    }

    pub(super) fn takes(&self, owner: Option<&Owner>) -> bool {
        let is_wary = matches!(self, Self::Family { with_uncertain: false, .. });
        self.names(session(owner)) && !(is_wary && owner.is_some_and(|owner| owner.uncertain))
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
    /// Some of the sessions' work in the file is uncertain, whether that is taken or not.
    pub uncertain: bool,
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
        // Their own uncertain lines are no other's.
        needs.retain(|session| !choice.names(session));
        let head = self.head.unwrap_or_default();
        Some(Picked {
            content: self.text.map(|text| select(head, text, &self.parts, is_chosen)),
            sets_mode: self.head.is_none() || has_mode,
            added: chosen().flat_map(|part| part.added.clone()).collect(),
            removed: chosen().map(|part| part.removed.len()).sum(),
            needs,
            uncertain: self.work.owners().any(|it| it.uncertain && choice.names(&it.session)),
        })
    }
}

/// A moved file with the chosen work alone, given what `HEAD` has under its old name. The lines
/// that others have replaced or removed move along as they were committed.
pub(super) fn moved_alone(source: &[u8], text: &[u8], work: &Work, choice: &Choice) -> Vec<u8> {
    select(source, text, &work.parts(source, text), |part| {
        choice.takes(part.owner.as_ref()) || (part.owner.is_none() && part.added.is_empty())
    })
}

/// Where a line comes from, as far as the chosen work is concerned.
#[derive(Clone, Copy, PartialEq)]
enum Origin<'a> {
    Harmless,
    Chosen,
    Other(&'a str),
    /// The chosen work wrote it in place of this session's uncommitted line, or this session's
    /// uncommitted command has changed its words.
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

    /// `is_open` says whether the step's change is still somebody's work, in any file.
    pub(super) fn step(
        &mut self,
        hop: &'a Hop,
        [old, new]: [&str; 2],
        choice: &Choice,
        is_open: &dyn Fn(u64) -> bool,
    ) {
        let is_tidying = LazyCell::new(|| has_same_words(old, new));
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
            let rewords = LazyCell::new(|| {
                !has_same_words(&old[hunk.old.clone()], &new[hunk.new.clone()])
                    && !*is_tidying
                    && hop.seq().is_some_and(is_open)
            });
            let successor = |replaced: &[Origin<'a>]| successor(replaced, hop, choice, || *rewords);
            if replaced.len() == count {
                after.extend(replaced.chunks(1).map(successor));
            } else {
                after.resize(after.len() + count, successor(&replaced));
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

fn successor<'a>(
    replaced: &[Origin<'a>],
    hop: &'a Hop,
    choice: &Choice,
    rewords: impl Fn() -> bool,
) -> Origin<'a> {
    let over = replaced.iter().copied().find(|origin| matches!(origin, Origin::Over(_)));
    let other = replaced.iter().find_map(|origin| match origin {
        Origin::Other(session) => Some(*session),
        _ => None,
    });
    match (choice.names(hop.session()), hop.was_found()) {
        _ if hop.kind() == UNDO => Origin::Harmless,
        (true, _) => over.or(other.map(Origin::Over)).unwrap_or(Origin::Chosen),
        (false, true) if replaced.contains(&Origin::Chosen) && rewords() => {
            Origin::Over(hop.session())
        }
        // A formatter leaves lines their owner's.
        (false, true) if replaced.contains(&Origin::Chosen) => Origin::Chosen,
        (false, true) => over.unwrap_or(Origin::Other(other.unwrap_or(hop.session()))),
        (false, false) => Origin::Other(hop.session()),
    }
}
