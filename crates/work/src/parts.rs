//! Attributes a file's difference from `HEAD` to those who made it.

use std::{collections::HashMap, ops::Range};

use crate::{
    Lines, Owner, Piece, Work, assemble,
    carry::replaced,
    compare::{Comparison, Span},
    holders, runs,
};

/// How many pieces are asked whether they removed a line.
const CANDIDATES: usize = 64;

/// One owner's step from `HEAD` to the file. One of the ranges may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The lines of `HEAD` that it removed.
    pub removed: Range<usize>,
    /// The lines of the file that it added.
    pub added: Range<usize>,
    /// `None` for a person or an outside program.
    pub owner: Option<Owner>,
}

impl Work {
    /// Every difference between `head` and `text`, which is the version that this work describes,
    /// in order. An absent file is given as empty.
    pub fn parts(&self, head: &[u8], text: &[u8]) -> Vec<Part> {
        let (head, text) = (Lines::new(head), Lines::new(text));
        let part = |(span, holder): (Span, Option<usize>)| {
            let owner = holder.map(|index| &self.pieces[index].owner);
            let owner = owner.or(self.presence.as_ref().filter(|_| text.count() == 0));
            Part { removed: span.old, added: span.new, owner: owner.cloned() }
        };
        self.attribute(&Comparison::new(&head, &text)).into_iter().map(part).collect()
    }

    /// This work, less what does not differ from `head`. `None` is an absent file. The mode's
    /// owner is the caller's to end.
    pub fn uncommitted(&self, head: Option<&[u8]>, text: Option<&[u8]>) -> Self {
        let presence = self.presence.clone().filter(|_| head.is_some() != text.is_some());
        let mover = self.mover.clone().filter(|_| head.is_none() && text.is_some());
        let mut work = Self { presence, mover, mode: self.mode.clone(), ..Self::default() };
        match (head, text) {
            (None, Some(_)) => work.pieces.clone_from(&self.pieces),
            (Some(head), Some(text)) if !self.pieces.is_empty() => {
                let (head, text) = (Lines::new(head), Lines::new(text));
                let mut held = vec![None; text.count()];
                let mut removals = Vec::new();
                let spans = self.attribute(&Comparison::new(&head, &text));
                work.origin =
                    spans.iter().all(|(_, holder)| holder.is_some()).then(|| head.digest());
                for (span, holder) in spans {
                    held[span.new.clone()].fill(holder);
                    if let Some(index) = holder.filter(|_| span.new.is_empty()) {
                        let Piece { ref owner, tidying, .. } = self.pieces[index];
                        let (owner, was) = (owner.clone(), replaced(&head, span.old));
                        removals.push(Piece { lines: span.new, owner, was, tidying });
                    }
                }
                work.pieces = assemble(&self.pieces, &held, removals);
            }
            _ => {}
        }
        work
    }

    /// Cuts the blocks from an earlier version to this work's into spans of one piece or of none.
    pub(crate) fn attribute(&self, comparison: &Comparison) -> Vec<(Span, Option<usize>)> {
        let (head, text) = (comparison.old.lines, comparison.new.lines);
        let mut held = holders(&self.pieces, text.count());

        // Where lines repeat, this diff may call another copy new than the diff of the edit did.
        let mut differs = vec![false; text.count()];
        comparison.hunks.iter().for_each(|hunk| differs[hunk.new.clone()].fill(true));
        let mut spare: HashMap<_, Vec<_>> = HashMap::new();
        for line in (0..text.count()).rev().filter(|&line| !differs[line] && held[line].is_some()) {
            spare.entry(text.key(line)).or_default().push(held[line]);
        }
        let all_owned = self.origin.is_some_and(|origin| origin == head.digest());
        let by_default =
            |line: usize| all_owned.then(|| self.near(&(line..line + 1)).first().copied())?;
        for line in (0..text.count()).filter(|&line| differs[line]) {
            held[line] = held[line]
                .or_else(|| spare.get_mut(&text.key(line))?.pop()?)
                .or_else(|| by_default(line));
        }

        let mut spans = Vec::new();
        for block in &comparison.blocks {
            let Span { old, new } = &block.span;
            let hunk = &comparison.hunks[block.hunk];
            let adders: Vec<_> = runs(&held[new.clone()], new.start).collect();
            let removers = self.removers(head, &block.span, hunk, &adders, all_owned);
            let removers: Vec<_> = removers
                .into_iter()
                .map(|remover| remover.or_else(|| by_default(new.start)))
                .collect();
            let mut removers = runs(&removers, old.start).peekable();
            let session =
                |holder: Option<usize>| holder.map(|index| &self.pieces[index].owner.session);
            let mut at = (old.start, new.start);
            for (lines, adder) in adders {
                let replaces =
                    |(_, remover): &(_, Option<usize>)| session(*remover) == session(adder);
                let removed = removers.next_if(replaces).map_or(at.0..at.0, |(lines, _)| lines);
                at = (removed.end, lines.end);
                spans.push((Span { old: removed, new: lines }, adder));
            }
            spans.extend(removers.map(|(old, remover)| (Span { old, new: at.1..at.1 }, remover)));
        }
        spans
    }

    /// The pieces around these lines, nearest first.
    fn near(&self, lines: &Range<usize>) -> Vec<usize> {
        let middle = self.pieces.partition_point(|piece| piece.lines.start < lines.start);
        let around =
            middle.saturating_sub(CANDIDATES / 2)..self.pieces.len().min(middle + CANDIDATES / 2);
        let mut near: Vec<_> = around.collect();
        near.sort_by_key(|index| distance(&self.pieces[*index].lines, lines));
        near
    }

    /// For each old line of a block, the piece that removed it.
    fn removers(
        &self,
        head: &Lines,
        block: &Span,
        hunk: &Span,
        adders: &[(Range<usize>, Option<usize>)],
        all_owned: bool,
    ) -> Vec<Option<usize>> {
        if block.old.is_empty() {
            return Vec::new();
        }
        let mut near = self.near(&block.new);
        // Where lines repeat, a removal can seem to lie a little away from the edit that made it.
        near.retain(|index| {
            all_owned || distance(&self.pieces[*index].lines, &block.new) <= block.old.len() + 2
        });
        near.sort_by_key(|index| !adders.iter().any(|(_, adder)| *adder == Some(*index)));

        let in_hunk = |index: &usize| {
            let lines = &self.pieces[*index].lines;
            match lines.is_empty() {
                true => (hunk.new.start..=hunk.new.end).contains(&lines.start),
                false => lines.start < hunk.new.end && hunk.new.start < lines.end,
            }
        };
        let replacer = adders
            .iter()
            .find_map(|(_, adder)| adder.filter(|index| !self.pieces[*index].was.is_empty()));
        let mut likeliest = replacer.or_else(|| match adders.first() {
            Some((_, adder)) => *adder,
            None => near.iter().copied().find(in_hunk),
        });
        let remover = |line: usize| {
            let tokens = head.tokens(line..line + 1);
            let had = |index: &usize| {
                self.pieces[*index].was.windows(tokens.len()).any(|was| was == tokens)
            };
            if !tokens.is_empty() {
                likeliest = near.iter().copied().find(had).or(likeliest);
            }
            likeliest
        };
        let mut removers: Vec<_> = block.old.clone().map(remover).collect();
        let first = removers.iter().find_map(|remover| *remover);
        let blank = removers.iter_mut().zip(block.old.clone());
        for (remover, _) in blank.take_while(|(remover, line)| {
            remover.is_none() && head.tokens(*line..line + 1).is_empty()
        }) {
            *remover = first;
        }
        removers
    }
}

fn distance(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.start.saturating_sub(b.end).max(b.start.saturating_sub(a.end))
}

/// `head` with only those of `parts` that `chosen` picks. It keeps the line breaks of `head`.
pub fn select(head: &[u8], text: &[u8], parts: &[Part], chosen: impl Fn(&Part) -> bool) -> Vec<u8> {
    let (head, text) = (Lines::new(head), Lines::new(text));
    let (mut bytes, mut at) = (Vec::new(), 0);
    for part in parts.iter().filter(|part| chosen(part)) {
        bytes.extend(head.get(at..part.removed.start));
        if part.removed.start == head.count() && !part.added.is_empty() {
            head.end_line(&text, &mut bytes);
        }
        text.copy(part.added.clone(), &head, &mut bytes);
        at = part.removed.end;
        if at < head.count() {
            head.end_line(&text, &mut bytes);
        }
    }
    bytes.extend(head.get(at..head.count()));
    bytes
}
