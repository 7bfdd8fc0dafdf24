//! A set of byte offsets, kept as sorted ranges that neither overlap nor touch.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// On the wire: `[[start, end], …]`, each end exclusive.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Vec<(usize, usize)>", from = "Vec<(usize, usize)>")]
pub struct Ranges(Vec<Range<usize>>);

impl Ranges {
    pub fn of(range: Range<usize>) -> Self {
        std::iter::once(range).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.0.iter().cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    /// Whether every offset of `range` is in the set. An empty range always is.
    pub fn covers(&self, range: &Range<usize>) -> bool {
        range.is_empty() || self.within(range).next().as_ref() == Some(range)
    }

    /// The parts of `range` that are in the set.
    pub fn within(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'_> {
        let Range { start, end } = *range;
        let first = self.0.partition_point(|held| held.end <= start);
        self.0[first..]
            .iter()
            .map(move |held| held.start.max(start)..held.end.min(end))
            .take_while(|part| !part.is_empty())
    }

    /// The parts of `range` that are not in the set.
    #[must_use]
    pub fn missing(&self, range: &Range<usize>) -> Self {
        let mut gaps = Vec::new();
        let mut next = range.start;
        for held in self.within(range) {
            gaps.push(next..held.start);
            next = held.end;
        }
        gaps.push(next..range.end);
        gaps.into_iter().collect()
    }
}

impl FromIterator<Range<usize>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        Self(ranges)
    }
}

impl From<Vec<(usize, usize)>> for Ranges {
    fn from(pairs: Vec<(usize, usize)>) -> Self {
        pairs.into_iter().map(|(start, end)| start..end).collect()
    }
}

impl From<Ranges> for Vec<(usize, usize)> {
    fn from(ranges: Ranges) -> Self {
        ranges.iter().map(|range| (range.start, range.end)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_set_agrees_with_a_bitmap() {
        for bits in 0u32..256 {
            let has = |at: usize| bits >> at & 1 == 1;
            let set: Ranges = (0..8).rev().filter(|&at| has(at)).map(|at| at..at + 1).collect();
            for range in (0..9).flat_map(|start| (start..9).map(move |end| start..end)) {
                let absent: Vec<_> = range.clone().filter(|&at| !has(at)).collect();
                assert_eq!(set.covers(&range), absent.is_empty());
                assert_eq!(set.missing(&range).iter().flatten().collect::<Vec<_>>(), absent);
            }
        }
    }
}
