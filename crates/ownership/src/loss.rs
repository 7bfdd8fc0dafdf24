//! Tells a version that dropped somebody's work from one that rewrote or moved it, where it is no
//! exact revert.
//!
//! Work is dropped if its place reads as it did before the work, in whatever layout, or if most of
//! its words are gone and nothing shows an edit. Words that were moved or renamed are left. What is
//! put back is always a whole hunk of the comparison.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use crate::{
    change::{Change, Snapshot},
    compare::{Block, Comparison},
    file::{HEADER, Id, Part, Role, TrackedFile},
    lines::{Bag, Lines, Token},
};

/// Of a file's newest hunks, this many are compared with what they replaced.
const REVERTS_TRIED: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// Every word is still there, laid out anew or at another place.
    Rearranged,
    Rewritten,
    Dropped,
}

/// The worst that happened to one actor's work.
#[derive(Clone, Debug)]
pub struct Loss {
    pub change: Change,
    pub fate: Fate,
}

pub(crate) fn worst_of_each(mut losses: Vec<Loss>) -> Vec<Loss> {
    losses.sort_by(|a, b| (&a.change.actor, b.fate).cmp(&(&b.change.actor, a.fate)));
    losses.dedup_by(|a, b| a.change.actor == b.change.actor);
    losses
}

#[derive(Default)]
pub(crate) struct Verdict {
    pub losses: Vec<Loss>,
    /// The version with the guarded work put back, if any was dropped.
    pub restored: Option<Snapshot>,
}

impl TrackedFile {
    /// What the step from the present text to `to` does to the work in it.
    pub(crate) fn judge(
        &self,
        to: Option<&Snapshot>,
        guards: &dyn Fn(&Change) -> bool,
        keeps_new_text: bool,
    ) -> Verdict {
        let is_work = |id: Id| self.hunks[id].role == Role::Work;
        let Some((from, to)) = self.current().zip(to) else { return Verdict::default() };
        if from.bytes == to.bytes || !self.open().any(is_work) {
            return Verdict::default();
        }
        let (before, after) = (Lines::new(&from.bytes), Lines::new(&to.bytes));
        let comparison = Comparison::mirrored(&before, &after);
        let put_back = vec![false; comparison.hunks.len()];
        let mut check = LossCheck {
            file: self,
            guards,
            keeps_new_text,
            comparison: &comparison,
            put_back,
            losses: Vec::new(),
        };
        for (id, lines, was) in self.replacements() {
            let was = Lines::new(&was);
            check.try_revert(&lines, id, &was.tokens(0..was.count()));
            if 1 < lines.len()
                && lines.end <= before.count()
                && !comparison.touching(&lines).is_empty()
            {
                let work = Lines::new(before.get(lines.clone()));
                for Block { span, .. } in Comparison::new(&was, &work).blocks {
                    let some = lines.start + span.new.start..lines.start + span.new.end;
                    check.try_revert(&some, id, &was.tokens(span.old));
                }
            }
        }

        let mut sizes = vec![[0_usize; 2]; self.hunks.len()];
        for line in &self.lines {
            line.hunks().for_each(|id| sizes[id][usize::from(line.added() == Some(id))] += 1);
        }
        // A line that was reworded in place still holds the work beneath it.
        let mut owners = self.owners(|id, below| {
            let [removed, added] = sizes[id];
            let is_guarded = |id| is_work(id) && guards(self.change(id));
            !is_work(id) || (added <= 2 * removed + 2 && is_guarded(below) && !is_guarded(id))
        });
        owners.iter_mut().for_each(|owner| _ = owner.take_if(|id| !is_work(*id)));
        owners.resize(before.count(), None);
        // Lines have not moved if the place that they moved to is itself put back.
        loop {
            let (known, moves) =
                (check.put_back.clone(), comparison.moves(|it| !check.put_back[it]));
            check.count_words(&owners, &moves, |id| sizes[id][0] > 0);
            if moves.is_empty() || known == check.put_back {
                break;
            }
        }
        let restored = match (check.put_back.contains(&true), check.put_back.contains(&false)) {
            (false, _) => None,
            (true, false) => Some(from.bytes.clone()),
            (true, true) => Some(check.restore()),
        };
        Verdict {
            losses: worst_of_each(check.losses),
            restored: restored.map(|bytes| Snapshot { bytes, ..to.clone() }),
        }
    }

    /// Each piece of work that removed lines: where it is in the present text, with all that has
    /// since replaced it, and the text that was there before it.
    fn replacements(&self) -> Vec<(Id, Range<usize>, Vec<u8>)> {
        let (mut extents, shown) = (self.extents(), self.shown(&self.in_tree()));
        let (mut applied, mut found) = (self.in_tree(), Vec::new());
        for id in self.open().rev().take(REVERTS_TRIED) {
            let own = &self.lines[extents[id].clone()];
            let successors = own.iter().filter(|line| line.added() == Some(id));
            for &later in successors.flat_map(|line| &*line.removed).filter(|it| self.is_open(**it))
            {
                let [a, b] = [id, later].map(|id| extents[id].clone());
                extents[id] = a.start.min(b.start)..a.end.max(b.end);
            }
            applied[id] = false;
            if self.hunks[id].role == Role::Work
                && own.iter().any(|line| line.removed.contains(&id))
            {
                let was = self.lines[extents[id].clone()].iter();
                let was = was.filter(|line| line.part == Part::Text && line.is_in(&applied));
                let was = was.flat_map(|line| self.bytes_of(line)).copied();
                let [start, end] = [extents[id].start, extents[id].end]
                    .map(|at| shown.partition_point(|other| *other < at).saturating_sub(HEADER));
                found.push((id, start..end, was.collect()));
            }
        }
        found
    }
}

struct LossCheck<'a> {
    file: &'a TrackedFile,
    guards: &'a dyn Fn(&Change) -> bool,
    keeps_new_text: bool,
    comparison: &'a Comparison<'a>,
    /// For each hunk of the comparison.
    put_back: Vec<bool>,
    losses: Vec<Loss>,
}

impl LossCheck<'_> {
    fn find(&mut self, owner: Id, fate: Fate, hunks: impl IntoIterator<Item = usize>) {
        let change = self.file.change(owner);
        if fate == Fate::Dropped && (self.guards)(change) {
            hunks.into_iter().for_each(|hunk| self.put_back[hunk] = true);
        }
        if self.losses.last().is_none_or(|last| (&last.change, last.fate) != (change, fate)) {
            self.losses.push(Loss { change: change.clone(), fate });
        }
    }

    /// Finds whether these lines, which replaced the tokens `was`, were changed back.
    fn try_revert(&mut self, lines: &Range<usize>, owner: Id, was: &[Token]) {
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

    /// Finds, hunk by hunk, how many of each actor's words are left.
    fn count_words(
        &mut self,
        owners: &[Option<Id>],
        moves: &HashMap<usize, Range<usize>>,
        replaced_lines: impl Fn(Id) -> bool,
    ) {
        let Comparison { old, new, hunks, blocks } = self.comparison;
        let (file, renames) = (self.file, Renames::find(self.comparison));
        let actor = |line: &usize| owners[*line].map(|id| &file.change(id).actor);
        let unchanged = old.lines.count() - hunks.iter().map(|hunk| hunk.old.len()).sum::<usize>();
        for blocks in blocks.chunk_by(|a, b| a.hunk == b.hunk) {
            let (index, hunk) = (blocks[0].hunk, &hunks[blocks[0].hunk]);
            if owners[hunk.old.clone()].iter().all(Option::is_none) {
                continue;
            }
            let gained = Bag::of(new.unmatched(hunk.new.clone()).iter().copied());
            // How many words these lines have, and how many of them are gone.
            let tally = |lines: Range<usize>, renamed: &dyn Fn(usize, Token) -> bool| {
                let stayed = lines.clone().filter(|line| !moves.contains_key(line));
                let lost = |line: usize| {
                    old.unmatched_in(line).iter().copied().filter(move |word| !renamed(line, *word))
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
            // An old copy would show the lines that the work replaced. Other lines there, about as
            // many and in a file that is otherwise left, are an edit.
            let is_edit = 2 * hunk.new.len() > hunk.old.len() && 3 * unchanged >= old.lines.count();

            let removed = blocks.iter().filter(|block| block.span.new.is_empty());
            for lines in removed.map(|block| &block.span.old).chain([&hunk.old]) {
                for run in Vec::from_iter(lines.clone()).chunk_by(|a, b| actor(a) == actor(b)) {
                    let (Some(owner), run) = (owners[run[0]], run[0]..run[0] + run.len()) else {
                        continue;
                    };
                    let (words, lost) =
                        tally(run.clone(), if wholesale { &surely } else { &likely });
                    let is_gone = (if wholesale { 10 } else { 2 }) * lost > words;
                    let is_edited = is_edit && lines == &hunk.old && replaced_lines(owner);
                    let fate = match tally(run, &|_, _| false) {
                        _ if is_gone && !is_edited => Fate::Dropped,
                        (_, 0) => Fate::Rearranged,
                        _ => Fate::Rewritten,
                    };
                    let yields = self.keeps_new_text && !hunk.new.is_empty();
                    self.find(owner, fate, (!yields).then_some(index));
                }
            }
        }
    }

    fn restore(&self) -> Vec<u8> {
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
                if let ([lost], gained @ [_, ..]) =
                    (old.unmatched(span.old.clone()), new.unmatched(span.new.clone()))
                {
                    *seen.entry((*lost, gained.to_vec())).or_default() += 1;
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
