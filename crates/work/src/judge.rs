//! Tells a command that dropped somebody's work from one that rewrote or moved it.
//!
//! Work is dropped if its place reads as it did before the work, if all that it added is gone and
//! all that it removed is back, or if fewer than half of its words are left. Words that were moved
//! or renamed are left. What is put back is always a whole hunk.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use crate::{
    Lines, Owner, Work,
    compare::{Block, Comparison, Span},
    holders,
    lines::{Bag, Token},
    runs,
};

/// One file that a command changed, and that is there both before and after.
pub struct Case<'a> {
    /// `None` if `HEAD` lacks the file, or there is no `HEAD`.
    pub head: Option<&'a [u8]>,
    /// The versions that tool calls replaced while the command ran. It may have read any of them.
    pub earlier: &'a [&'a [u8]],
    pub before: &'a [u8],
    /// The work in `before`.
    pub work: &'a Work,
    pub after: &'a [u8],
    /// Whose work may not be dropped.
    pub guarded: &'a dyn Fn(&Owner) -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// Every word is still there, laid out anew or at another place.
    Rearranged,
    Rewritten,
    Dropped,
}

/// The worst that happened to one session's work.
#[derive(Clone, Debug)]
pub struct Finding {
    pub owner: Owner,
    pub fate: Fate,
}

#[derive(Debug)]
pub struct Verdict {
    /// One for each session whose work was touched, guarded or not.
    pub findings: Vec<Finding>,
    /// `after` with the guarded work put back, if any was dropped.
    pub restored: Option<Vec<u8>>,
}

pub fn judge(case: &Case) -> Verdict {
    let (before, after) = (Lines::new(case.before), Lines::new(case.after));
    let comparison = Comparison::mirrored(&before, &after);
    let work = case.work.uncommitted(case.head, Some(case.before));
    let mut court = Court {
        case,
        comparison: &comparison,
        put_back: vec![false; comparison.hunks.len()],
        findings: BTreeMap::new(),
    };

    for piece in &work.pieces {
        court.try_revert(&piece.lines, &piece.owner, &piece.was);
    }
    for (earlier, work) in case
        .head
        .iter()
        .map(|head| (head, &work))
        .chain(case.earlier.iter().map(|text| (text, case.work)))
    {
        let earlier = Lines::new(earlier);
        for (span, holder) in work.attribute(&Comparison::new(&earlier, &before)) {
            if let Some(index) = holder {
                court.try_revert(&span.new, &work.pieces[index].owner, &earlier.tokens(span.old));
            }
        }
    }
    // Lines have not moved if the place that they moved to is itself put back, or is `HEAD`'s.
    let head = Lines::new(case.head.unwrap_or_default());
    let is_head = after.same_as(&head);
    let moves = loop {
        let (known, moves) =
            (court.put_back.clone(), comparison.moves(|hunk| !is_head && !court.put_back[hunk]));
        court.count_words(&work, &moves);
        if moves.is_empty() || known == court.put_back {
            break moves;
        }
    };
    court.try_layout(&work, &head, &moves);

    let restored = court.put_back.contains(&true).then(|| court.restore());
    Verdict { findings: court.findings.into_values().collect(), restored }
}

struct Court<'a> {
    case: &'a Case<'a>,
    comparison: &'a Comparison<'a>,
    /// For each hunk.
    put_back: Vec<bool>,
    /// By session.
    findings: BTreeMap<String, Finding>,
}

impl Court<'_> {
    fn find(&mut self, owner: &Owner, fate: Fate, hunks: impl IntoIterator<Item = usize>) {
        let finding = Finding { owner: owner.clone(), fate };
        let worst = self.findings.entry(owner.session.clone()).or_insert_with(|| finding.clone());
        if fate > worst.fate {
            *worst = finding;
        }
        if fate == Fate::Dropped && (self.case.guarded)(owner) {
            hunks.into_iter().for_each(|hunk| self.put_back[hunk] = true);
        }
    }

    /// Finds whether these lines, which replaced the tokens `was`, were changed back.
    fn try_revert(&mut self, lines: &Range<usize>, owner: &Owner, was: &[Token]) {
        let Comparison { old, new, .. } = self.comparison;
        let blocks = self.comparison.touching(lines);
        let (Some(first), Some(last), false) = (blocks.first(), blocks.last(), was.is_empty())
        else {
            return;
        };
        let (above, below) = (
            first.span.old.start.saturating_sub(lines.start),
            lines.end.saturating_sub(last.span.old.end),
        );
        let place = first.span.old.start - above..last.span.old.end + below;
        if place.end > old.lines.count() {
            return;
        }
        let with_work = old.lines.tokens(place.clone());
        let around =
            [place.start..lines.start, lines.end..place.end].map(|lines| old.lines.tokens(lines));
        let without = [&around[0], was, &around[1]].concat();
        let now = new.lines.tokens(first.span.new.start - above..last.span.new.end + below);
        if with_work != without && is_reverted(with_work, without, now) {
            // A neighbour that only lost lines has no part in bringing any back.
            let acting = |block: &&Block| !lines.is_empty() || !block.span.new.is_empty();
            self.find(owner, Fate::Dropped, blocks.iter().filter(acting).map(|block| block.hunk));
        }
    }

    /// Finds, hunk by hunk, how many of each session's words are left.
    fn count_words(&mut self, work: &Work, moves: &HashMap<usize, Range<usize>>) {
        let Comparison { old, new, hunks, blocks } = self.comparison;
        let held = holders(&work.pieces, old.lines.count());
        let owner = |line: usize| held[line].map(|index| &work.pieces[index].owner);
        let renames = Renames::find(self.comparison);
        for blocks in blocks.chunk_by(|a, b| a.hunk == b.hunk) {
            let (index, hunk) = (blocks[0].hunk, &hunks[blocks[0].hunk]);
            if held[hunk.old.clone()].iter().all(Option::is_none) {
                continue;
            }
            let gained = Bag::of(new.unmatched[hunk.new.clone()].iter().flatten().copied());
            // How many words these lines have, and how many of them are gone.
            let tally = |lines: Range<usize>, renamed: &dyn Fn(usize, Token) -> bool| {
                let stayed = lines.clone().filter(|line| !moves.contains_key(line));
                let lost = |line: usize| {
                    old.unmatched[line].iter().copied().filter(move |word| !renamed(line, *word))
                };
                let lost: Vec<_> = stayed.flat_map(lost).collect();
                (old.lines.words(lines).len(), lost.len() - Bag::of(lost).shared(&gained))
            };
            let is_respelled =
                old.lines.plain_words(hunk.old.clone()) == new.lines.plain_words(hunk.new.clone());
            let surely = |_, word| is_respelled || renames.everywhere.contains(&word);
            let likely = |line, word| surely(line, word) || renames.alone.contains(&line);
            let (words, lost) = tally(hunk.old.clone(), &likely);
            // In text that was replaced wholesale, common words match by chance.
            let wholesale = 2 * lost > words;

            let removed = blocks
                .iter()
                .filter(|block| block.span.new.is_empty())
                .map(|block| &block.span.old);
            for lines in removed.chain([&hunk.old]) {
                let sessions: Vec<_> =
                    lines.clone().map(|line| owner(line).map(|owner| &owner.session)).collect();
                for (run, _) in runs(&sessions, lines.start) {
                    let Some(owner) = owner(run.start) else { continue };
                    let (words, lost) =
                        tally(run.clone(), if wholesale { &surely } else { &likely });
                    let dropped = match old.lines.is_binary() && words == 0 {
                        true => true,
                        false => (if wholesale { 10 } else { 2 }) * lost > words,
                    };
                    let fate = match tally(run, &|_, _| false) {
                        _ if dropped => Fate::Dropped,
                        (_, 0) => Fate::Rearranged,
                        _ => Fate::Rewritten,
                    };
                    self.find(owner, fate, [index]);
                }
            }
        }
    }

    /// Work that changed no word looks the same whether a formatter or a revert took it back. It
    /// was a revert if the session's other work went too, or if there is none.
    fn try_layout(&mut self, work: &Work, head: &Lines, moves: &HashMap<usize, Range<usize>>) {
        let Comparison { old, new, hunks, .. } = self.comparison;
        let from_head = Comparison::new(head, old.lines);
        let reverting = |theirs: &Span| {
            let index = hunks.partition_point(|hunk| hunk.old.start < theirs.new.start);
            let hunk = hunks.get(index).filter(|hunk| hunk.old == theirs.new)?;
            let exact = new.lines.keys(hunk.new.clone()).eq(head.keys(theirs.old.clone()));
            (exact && !hunk.old.clone().any(|line| moves.contains_key(&line))).then_some(index)
        };
        let reverts: Vec<_> = from_head.hunks.iter().map(reverting).collect();
        let mut by_session: BTreeMap<&str, (&Owner, Vec<Option<usize>>)> = BTreeMap::new();
        for (span, holder) in work.attribute(&from_head) {
            let Some(owner) = holder.map(|index| &work.pieces[index].owner) else { continue };
            let hunk = from_head.hunks.partition_point(|hunk| hunk.new.end < span.new.end);
            by_session.entry(&owner.session).or_insert((owner, Vec::new())).1.push(reverts[hunk]);
        }
        for (session, (owner, reverts)) in by_session {
            let lost_more =
                self.findings.get(session).is_some_and(|found| found.fate == Fate::Dropped);
            if lost_more || reverts.iter().all(Option::is_some) {
                self.find(owner, Fate::Dropped, reverts.into_iter().flatten());
            }
        }
    }

    fn restore(&self) -> Vec<u8> {
        if !self.put_back.contains(&false) {
            return self.case.before.to_vec();
        }
        let (before, after) = (self.comparison.old.lines, self.comparison.new.lines);
        let (mut bytes, mut at) = (Vec::new(), 0);
        for (hunk, _) in self.comparison.hunks.iter().zip(&self.put_back).filter(|(_, back)| **back)
        {
            bytes.extend(after.get(at..hunk.new.start));
            before.copy(hunk.old.clone(), after, &mut bytes);
            at = hunk.new.end;
        }
        bytes.extend(after.get(at..after.count()));
        bytes
    }
}

fn is_reverted(with_work: Vec<Token>, without: Vec<Token>, now: Vec<Token>) -> bool {
    if now == without {
        return true;
    }
    let shrank = now.len() < with_work.len();
    let [with_work, without, now] = [with_work, without, now].map(Bag::of);
    let added: Vec<_> = with_work.beyond(&without).collect();
    let removed: Vec<_> = without.beyond(&with_work).collect();
    // An added word that only gave way to another was renamed.
    (!removed.is_empty() || (!added.is_empty() && shrank))
        && added.iter().all(|&token| now.count(token) <= without.count(token))
        && removed.iter().all(|&token| now.count(token) >= without.count(token))
}

/// The words that a command replaced one for one.
struct Renames {
    /// Words that became the same other words at two places or more, and are nowhere any longer.
    everywhere: HashSet<Token>,
    /// Old lines of code in which a single word changed, and no sign.
    alone: HashSet<usize>,
}

impl Renames {
    fn find(Comparison { old, new, blocks, .. }: &Comparison) -> Self {
        let mut seen: HashMap<(Token, Vec<Token>), usize> = HashMap::new();
        let mut alone = HashSet::new();
        for Block { span, .. } in blocks {
            let (from, to) =
                (old.lines.tokens(span.old.clone()), new.lines.tokens(span.new.clone()));
            if from.len() != to.len() {
                let gained = new.unmatched[span.new.clone()].concat();
                if let ([lost], [_, ..]) =
                    (&old.unmatched[span.old.clone()].concat()[..], &gained[..])
                {
                    *seen.entry((*lost, gained)).or_default() += 1;
                }
                continue;
            }
            let pairs: Vec<_> = from.into_iter().zip(to).filter(|(from, to)| from != to).collect();
            pairs.iter().for_each(|&(from, to)| *seen.entry((from, vec![to])).or_default() += 1);
            let signs = |bytes: &[u8]| -> Vec<u8> {
                bytes
                    .iter()
                    .copied()
                    .filter(|byte| byte.is_ascii_punctuation() && *byte != b'_')
                    .collect()
            };
            let frame = signs(old.lines.get(span.old.clone()));
            if pairs.windows(2).all(|two| two[0] == two[1])
                && frame.len() > 1
                && frame == signs(new.lines.get(span.new.clone()))
            {
                alone.extend(span.old.clone());
            }
        }
        let left = Bag::of(new.lines.words(0..new.lines.count()));
        let everywhere =
            seen.into_iter().filter(|((from, _), count)| *count > 1 && left.count(*from) == 0);
        Self { everywhere: everywhere.map(|((from, _), _)| from).collect(), alone }
    }
}
