//! Carries work from one version of a file to the next.

use std::ops::Range;

use crate::{
    Lines, Owner, Piece, Work, assemble,
    compare::{Comparison, Span},
    holders,
    lines::Token,
};

/// A piece remembers no more of what it replaced. `HEAD` tells the rest.
const WAS_TOKENS: usize = 2_000;

/// Who made a new version. An owner of `None` is a person.
#[derive(Clone, Copy, Debug)]
pub enum Author<'a> {
    /// A tool call takes every line that it changes.
    Tool(Option<&'a Owner>),
    /// A command takes only the lines that it does not rewrite in place or move.
    Command(Option<&'a Owner>),
    /// Another program ends the work whose words it changes.
    Outside,
}

impl<'a> Author<'a> {
    pub fn owner(self) -> Option<&'a Owner> {
        match self {
            Self::Tool(owner) | Self::Command(owner) => owner,
            Self::Outside => None,
        }
    }
}

pub(crate) fn replaced(lines: &Lines, range: Range<usize>) -> Vec<Token> {
    Some(lines.tokens(range)).filter(|tokens| tokens.len() <= WAS_TOKENS).unwrap_or_default()
}

impl Work {
    /// The work in `new`, given that this is the work in `old`. `None` is an absent file.
    pub fn carry(&self, old: Option<&[u8]>, new: Option<&[u8]>, author: Author) -> Self {
        match (old, new) {
            (None, None) => self.clone(),
            (Some(_), None) => Self::deleted(author.owner()),
            (None, Some(new)) => Self::made(Lines::new(new).count(), author.owner()),
            (Some(_), Some(_)) if self.pieces.is_empty() && author.owner().is_none() => {
                self.clone()
            }
            (Some(old), Some(new)) => {
                let (old, new) = (Lines::new(old), Lines::new(new));
                let origin = if self.pieces.is_empty() { Some(old.digest()) } else { self.origin };
                Self {
                    presence: self.presence.clone(),
                    mover: self.mover.clone(),
                    mode: self.mode.clone(),
                    pieces: self.carry_pieces(&old, &new, author),
                    origin: origin.filter(|_| author.owner().is_some()),
                }
            }
        }
    }

    /// The work in a file that `owner` has deleted.
    pub fn deleted(owner: Option<&Owner>) -> Self {
        Self { presence: owner.cloned(), ..Self::default() }
    }

    /// This work in `text`, after `owner` has moved that to a new path. There every line is new,
    /// so those that were nobody's become the mover's.
    pub fn moved(self, text: &[u8], owner: Option<&Owner>) -> Self {
        let mut work = Self::made(Lines::new(text).count(), owner);
        work.overlay(self);
        work
    }

    /// As [`moved`](Self::moved), given what `HEAD` has under the old path. Uncommitted lines that
    /// were nobody's stay so.
    pub fn moved_from(self, head: Option<&[u8]>, text: &[u8], owner: Option<&Owner>) -> Self {
        let mut unowned = self.parts(head.unwrap_or_default(), text);
        unowned.retain(|part| part.owner.is_none());
        let lines = Lines::new(text).count();
        let mut work = Self::made(lines, owner);
        let mut held = holders(&work.pieces, lines);
        unowned.iter().for_each(|part| held[part.added.clone()].fill(None));
        work.pieces = assemble(&work.pieces, &held, Vec::new());
        if head.is_none() || unowned.iter().any(|part| !part.removed.is_empty()) {
            work.mover = work.presence.take().filter(|_| self.presence.is_none());
        }
        work.overlay(self);
        work
    }

    /// The work in a new file of so many lines.
    fn made(lines: usize, owner: Option<&Owner>) -> Self {
        let piece = |owner: &Owner| Piece {
            lines: 0..lines,
            owner: owner.clone(),
            was: Vec::new(),
            tidying: false,
        };
        let pieces = owner.filter(|_| lines > 0).map(piece).into_iter().collect();
        Self { presence: owner.cloned(), pieces, ..Self::default() }
    }

    fn carry_pieces(&self, old: &Lines, new: &Lines, author: Author) -> Vec<Piece> {
        let comparison = Comparison::new(old, new);
        let before = holders(&self.pieces, old.count());
        let is_tool = matches!(author, Author::Tool(_));
        let moves = if is_tool { Default::default() } else { comparison.moves(|_| true) };
        let is_authors = |index: usize| {
            author.owner().is_some_and(|owner| owner.session == self.pieces[index].owner.session)
        };
        // A command that may be another's takes no more from its own session than from a peer.
        let is_uncertain = author.owner().is_some_and(|owner| owner.uncertain);

        let mut pieces = self.pieces.clone();
        let mut after = Vec::with_capacity(new.count());
        let mut removals = Vec::new();
        let mut at = 0;
        let is_tidying = !is_tool && comparison.keeps_words();
        // The brackets that blocks have added or removed, and whose other halves are still to come.
        let mut halves: Vec<(isize, Option<usize>)> = Vec::new();
        for Span { old: from, new: to } in comparison.blocks.iter().map(|block| &block.span) {
            after.extend(&before[at..from.start]);
            at = from.end;
            let stayed = from.clone().filter(|line| !moves.contains_key(line));
            let is_layout = new.words(to.clone()).is_empty() && old.words(from.clone()).is_empty();
            let depth = new.depth(to.clone()) - old.depth(from.clone());
            let other_half = halves.pop_if(|(open, _)| *open * depth < 0);
            let heir = match (other_half, is_tool) {
                (_, true) => None,
                // A pair of brackets has one owner, or neither's work would compile alone.
                (Some((_, holder)), _) if is_layout && is_tidying => holder,
                // Layout between two lines of one piece is part of that piece.
                _ if is_layout && from.is_empty() => (after.last().copied().flatten())
                    .filter(|above| before.get(at) == Some(&Some(*above))),
                _ => (stayed.filter_map(|line| before[line]))
                    .filter(|index| is_uncertain || !is_authors(*index))
                    .min_by_key(|index| is_authors(*index))
                    .filter(|_| is_in_place(&comparison, from, to, author)),
            };
            if let Some(heir) = heir.filter(|_| to.is_empty() && other_half.is_some()) {
                removals.push(Piece { lines: to.clone(), was: Vec::new(), ..pieces[heir].clone() });
            }
            let holder = heir.or_else(|| {
                let (owner, was) = (author.owner()?.clone(), replaced(old, from.clone()));
                let mut held = before[from.clone()].iter().flatten();
                let tidying = is_tidying && held.all(|index| self.pieces[*index].tidying);
                pieces.push(Piece { lines: to.clone(), owner, was, tidying });
                if to.is_empty() {
                    removals.extend(pieces.last().cloned());
                }
                Some(pieces.len() - 1)
            });
            match other_half {
                Some((open, first)) if open + depth != 0 => halves.push((open + depth, first)),
                None if depth != 0 => halves.push((depth, holder)),
                _ => {}
            }
            after.resize(to.end, holder);
        }
        after.extend(&before[at..]);

        let mut moves: Vec<_> = moves.into_iter().collect();
        moves.sort_unstable_by_key(|(line, _)| *line);
        let is_layout = |line: usize| new.words(line..line + 1).is_empty();
        for (mut from, to) in moves.into_iter().filter(|(line, _)| before[*line].is_some()) {
            let holder = before[from];
            after[to.clone()].fill(holder);
            // The brackets and blank lines that followed it have moved along.
            for line in (to.end..new.count()).take_while(|line| is_layout(*line)) {
                from += 1;
                if before.get(from) != Some(&holder) || old.key(from) != new.key(line) {
                    break;
                }
                after[line] = holder;
            }
        }

        for piece in self.pieces.iter().filter(|piece| piece.lines.is_empty()) {
            let line = piece.lines.start.min(old.count());
            let spans = comparison.touching(&(line..line)).iter().map(|block| &block.span);
            let mut around = spans.filter(|span| span.old.start < line && line < span.old.end);
            if around.all(|span| is_in_place(&comparison, &span.old, &span.new, author)) {
                let line = comparison.position(line);
                removals.push(Piece { lines: line..line, ..piece.clone() });
            }
        }
        // For a rewritten file, the comparison is as large as the pieces that are about to be copied.
        drop((comparison, before));
        assemble(&pieces, &after, removals)
    }
}

/// Whether a block's new lines are its old ones, rewritten.
fn is_in_place(
    comparison: &Comparison,
    from: &Range<usize>,
    to: &Range<usize>,
    author: Author,
) -> bool {
    let lost: usize = comparison.old.unmatched[from.clone()].iter().map(Vec::len).sum();
    let gained: usize = comparison.new.unmatched[to.clone()].iter().map(Vec::len).sum();
    match author {
        Author::Tool(_) => false,
        Author::Outside => lost + gained == 0,
        Author::Command(_) => {
            lost == gained || 2 * lost <= comparison.old.lines.words(from.clone()).len()
        }
    }
}
