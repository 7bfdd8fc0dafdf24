//! Compares two versions: by lines into hunks, then by words into blocks, then for moved lines.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    ops::Range,
};

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::lines::{Bag, Lines, Token};

/// How many hunks on either side are searched for lines that were moved and rewritten at once.
const NEARBY_HUNKS: usize = 8;
/// Hunks further apart than this are no part of one reflow.
const REFLOW_GAP_LINES: usize = 20;

/// The items `old` became the items `new`. One range may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Span {
    pub(crate) fn shifted(self, by: usize) -> Self {
        Self {
            old: self.old.start + by..self.old.end + by,
            new: self.new.start + by..self.new.end + by,
        }
    }

    fn flip(&mut self) {
        std::mem::swap(&mut self.old, &mut self.new);
    }
}

pub(crate) fn diff<T: Hash + Eq + Default>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
) -> Vec<Span> {
    let mut input = InternedInput::default();
    // Its own methods would make room for every item to differ from all others.
    input.before = old.map(|item| input.interner.intern(item)).collect();
    input.after = new.map(|item| input.interner.intern(item)).collect();
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let wide = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Span { old: wide(hunk.before), new: wide(hunk.after) }).collect()
}

fn hunks(old: &Lines, new: &Lines) -> Vec<Span> {
    diff(old.keys(0..old.count()), new.keys(0..new.count()))
}

/// The hunks, with those joined that together only lay the same words out anew. A diff by lines
/// cuts such a stretch wherever it happens to find two equal lines.
fn join_reflows(old: &Lines, new: &Lines) -> Vec<Span> {
    let hunks = hunks(old, new);
    let growth = |hunk: &Span| {
        new.tokens(hunk.new.clone()).len() as isize - old.tokens(hunk.old.clone()).len() as isize
    };
    let growths: Vec<_> = hunks.iter().map(growth).collect();
    let (mut joined, mut first) = (Vec::new(), 0);
    while first < hunks.len() {
        let through = |last: usize| Span {
            old: hunks[first].old.start..hunks[last].old.end,
            new: hunks[first].new.start..hunks[last].new.end,
        };
        let is_close = |last: &usize| {
            *last == first || hunks[*last].old.start - hunks[last - 1].old.end <= REFLOW_GAP_LINES
        };
        let last = (first..hunks.len().min(first + NEARBY_HUNKS))
            .take_while(is_close)
            .find(|&last| growths[first..=last].iter().sum::<isize>() == 0)
            .filter(|&last| {
                last > first && old.tokens(through(last).old) == new.tokens(through(last).new)
            })
            .unwrap_or(first);
        joined.push(through(last));
        first = last + 1;
    }
    joined
}

/// The smallest run of lines that became another run of lines, judging by their words.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub span: Span,
    pub hunk: usize,
}

/// One version's changed lines, word by word.
pub(crate) struct Side<'a> {
    pub lines: &'a Lines<'a>,
    /// The words that the other version lacks at their place, in order.
    unmatched: Vec<Token>,
    /// Where each line's begin among them, as far as the last line that has any.
    starts: Vec<u32>,
}

impl Side<'_> {
    /// The words of these lines that the other version lacks at that place.
    pub(crate) fn unmatched(&self, lines: Range<usize>) -> &[Token] {
        let start = |line| self.starts.get(line).map_or(self.unmatched.len(), |at| *at as usize);
        &self.unmatched[start(lines.start)..start(lines.end)]
    }

    pub(crate) fn unmatched_in(&self, line: usize) -> &[Token] {
        self.unmatched(line..line + 1)
    }

    /// Takes words with their lines, none of which is above an earlier one.
    fn add_unmatched(&mut self, words: &[(Token, u32)]) {
        for &(word, line) in words {
            self.starts.resize(line as usize + 1, self.unmatched.len() as u32);
            self.unmatched.push(word);
        }
    }
}

pub(crate) struct Comparison<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    pub hunks: Vec<Span>,
    /// They tile the hunks, in order.
    pub blocks: Vec<Block>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn new(old: &'a Lines, new: &'a Lines) -> Self {
        let side = |lines: &'a Lines| Side { lines, unmatched: Vec::new(), starts: Vec::new() };
        let mut this = Self {
            old: side(old),
            new: side(new),
            hunks: join_reflows(old, new),
            blocks: Vec::new(),
        };
        for hunk in 0..this.hunks.len() {
            let spans = this.refine(this.hunks[hunk].clone());
            this.blocks.extend(spans.into_iter().map(|span| Block { span, hunk }));
        }
        this
    }

    /// The mirror image of comparing `new` with `old`. A diff is not symmetric, and this way a
    /// revert has exactly the hunks of what it reverts.
    pub(crate) fn mirrored(old: &'a Lines, new: &'a Lines) -> Self {
        let Self { old: new, new: old, mut hunks, mut blocks } = Self::new(new, old);
        hunks.iter_mut().for_each(Span::flip);
        blocks.iter_mut().for_each(|block| block.span.flip());
        Self { old, new, hunks, blocks }
    }

    /// Cuts a hunk wherever both versions have a line break between two matched words.
    fn refine(&mut self, hunk: Span) -> Vec<Span> {
        // A rewritten file has millions of words, so their lines' numbers are kept narrow.
        let placed = |side: &Side, lines: &Range<usize>| -> Vec<(Token, u32)> {
            let of = |line: usize| {
                side.lines.words(line..line + 1).into_iter().map(move |word| (word, line as u32))
            };
            lines.clone().flat_map(of).collect()
        };
        let (old, new) = (placed(&self.old, &hunk.old), placed(&self.new, &hunk.new));
        let mut changes = diff(old.iter().map(|word| word.0), new.iter().map(|word| word.0));
        changes.push(Span { old: old.len()..old.len(), new: new.len()..new.len() });

        let mut anchored: Vec<Span> = Vec::new();
        let mut at = (0, 0);
        for change in changes {
            for (&(_, from), &(_, to)) in old[at.0..change.old.start].iter().zip(&new[at.1..]) {
                let (from, to) = (from as usize, to as usize);
                match anchored.last_mut() {
                    Some(last) if from < last.old.end || to < last.new.end => {
                        (last.old.end, last.new.end) = (from + 1, to + 1);
                    }
                    _ => anchored.push(Span { old: from..from + 1, new: to..to + 1 }),
                }
            }
            at = (change.old.end, change.new.end);
            self.old.add_unmatched(&old[change.old]);
            self.new.add_unmatched(&new[change.new]);
        }

        let mut spans: Vec<Span> = Vec::new();
        let mut at = (hunk.old.start, hunk.new.start);
        let end = Span { old: hunk.old.end..hunk.old.end, new: hunk.new.end..hunk.new.end };
        for mut next in anchored.into_iter().chain([end]) {
            let gap = Span { old: at.0..next.old.start, new: at.1..next.new.start };
            at = (next.old.end, next.new.end);
            let words = [self.old.unmatched(gap.old.clone()), self.new.unmatched(gap.new.clone())];
            if gap.old.len() == gap.new.len() {
                spans.extend(
                    gap.old.zip(gap.new).map(|(a, b)| Span { old: a..a + 1, new: b..b + 1 }),
                );
            } else if words.iter().any(|words| !words.is_empty()) {
                spans.push(gap);
            } else if let Some(last) = spans.last_mut() {
                // A bracket that a formatter gave a line of its own belongs with what it closes.
                (last.old.end, last.new.end) = (gap.old.end, gap.new.end);
            } else {
                (next.old.start, next.new.start) = (gap.old.start, gap.new.start);
            }
            if !next.old.is_empty() || !next.new.is_empty() {
                spans.push(next);
            }
        }
        spans
    }

    /// The blocks that change these old lines, or that put new ones at their edge. For no lines,
    /// the blocks around that place.
    pub(crate) fn touching(&self, lines: &Range<usize>) -> &[Block] {
        let edge = |old: &Range<usize>| lines.is_empty() || old.is_empty();
        let first = self.blocks.partition_point(|Block { span, .. }| {
            span.old.end < lines.start || (span.old.end == lines.start && !edge(&span.old))
        });
        let count = self.blocks[first..].partition_point(|Block { span, .. }| {
            span.old.start < lines.end || (span.old.start == lines.end && edge(&span.old))
        });
        &self.blocks[first..first + count]
    }

    /// Old lines that reappear in a hunk that is `open`, each with the lines that it became.
    pub(crate) fn moves(&self, open: impl Fn(usize) -> bool) -> HashMap<usize, Range<usize>> {
        let sorted_words = |side: &Side, line: usize| {
            let mut words = side.lines.words(line..line + 1);
            words.sort_unstable();
            BuildHasherDefault::<DefaultHasher>::new().hash_one(words)
        };
        let mut arrivals = BTreeSet::new();
        for (_, hunk) in self.hunks.iter().enumerate().filter(|(index, _)| open(*index)) {
            for line in hunk.new.clone().filter(|line| !self.new.unmatched_in(*line).is_empty()) {
                arrivals.insert((sorted_words(&self.new, line), line));
            }
        }
        let mut moves = HashMap::new();
        let mut taken = vec![false; self.new.lines.count()];
        for line in
            (0..self.old.lines.count()).filter(|line| !self.old.unmatched_in(*line).is_empty())
        {
            let words = sorted_words(&self.old, line);
            if let Some((_, to)) =
                arrivals.extract_if((words, 0)..(words, usize::MAX), |_| true).next()
            {
                moves.insert(line, to..to + 1);
                taken[to] = true;
            }
        }
        drop(arrivals);

        // Lines that were split or joined on the way show as words that one hunk lost and a
        // nearby one gained.
        let gained: Vec<Vec<usize>> = (self.hunks.iter())
            .map(|hunk| {
                hunk.new
                    .clone()
                    .filter(|&line| !taken[line] && !self.new.unmatched_in(line).is_empty())
                    .collect()
            })
            .collect();
        let words = |side: &Side, lines: &[usize]| -> Vec<Token> {
            lines.iter().flat_map(|line| side.unmatched_in(*line)).copied().collect()
        };
        let gains: Vec<_> = gained
            .iter()
            .map(|lines| words(&self.new, lines))
            .map(|words| (words.len(), Bag::of(words)))
            .collect();
        for (index, hunk) in self.hunks.iter().enumerate() {
            let mostly_lost = |line: &usize| {
                2 * self.old.unmatched_in(*line).len() > self.old.lines.words(*line..line + 1).len()
            };
            let lines: Vec<_> = hunk
                .old
                .clone()
                .filter(|line| !moves.contains_key(line))
                .filter(mostly_lost)
                .collect();
            let lost = words(&self.old, &lines);
            let (count, lost) = (lost.len(), Bag::of(lost));
            let mut nearby =
                index.saturating_sub(NEARBY_HUNKS)..self.hunks.len().min(index + NEARBY_HUNKS + 1);
            let fits = |other: &usize| {
                let (gained, bag) = &gains[*other];
                count > 0
                    && open(*other)
                    && *gained <= 3 * count
                    && 10 * lost.shared(bag) >= 9 * count
            };
            if let Some(to) = nearby.find(fits).map(|other| &gained[other]) {
                moves.extend(lines.into_iter().map(|line| (line, to[0]..to[to.len() - 1] + 1)));
            }
        }
        moves
    }
}
