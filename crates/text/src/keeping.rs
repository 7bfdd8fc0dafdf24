//! A merge of files that always has a result: where both sides changed a place, mine stands.

use std::ops::Range;

use crate::{
    diff::Diff,
    document::{Document, Encoding},
    merge::merge,
};

pub struct Kept {
    pub bytes: Vec<u8>,
    /// Set if a change of theirs is left out: the numbers of my lines that stand in its place, or
    /// none for the whole file. Where I removed lines, it is the one below.
    pub overlap: Option<Vec<Range<usize>>>,
}

/// `mine`, with what changed from `base` to `theirs`.
pub fn merge_keeping([base, mine, theirs]: [&[u8]; 3], encoding: Option<Encoding>) -> Kept {
    if mine == base || mine == theirs {
        return Kept { bytes: theirs.to_vec(), overlap: None };
    }
    if theirs == base {
        return Kept { bytes: mine.to_vec(), overlap: None };
    }
    let whole = || Kept { bytes: mine.to_vec(), overlap: Some(Vec::new()) };
    let [Ok(base), Ok(mine), Ok(theirs)] =
        [base, mine, theirs].map(|bytes| Document::decode(bytes, encoding))
    else {
        return whole();
    };
    let (text, overlap) = match merge(base.text(), theirs.text(), mine.text()) {
        Ok(text) => (text, None),
        Err(ranges) => {
            let text = without_overlaps(base.text(), mine.text(), theirs.text());
            let (mut number, mut counted) = (1, 0);
            let mut number_at = |offset: usize| {
                number += mine.text()[counted..offset].matches('\n').count();
                counted = offset;
                number
            };
            let numbers = ranges.iter().map(|range| {
                let first = number_at(range.start);
                first..number_at(range.end).max(first + 1)
            });
            (text.unwrap_or_else(|| mine.text().to_owned()), Some(numbers.collect()))
        }
    };
    mine.encode(&text).map_or_else(|_| whole(), |bytes| Kept { bytes, overlap })
}

/// Merges again, with those of their changes taken back that meet mine.
fn without_overlaps(base: &str, mine: &str, theirs: &str) -> Option<String> {
    let mut overlaps = merge(base, mine, theirs).err()?.into_iter().peekable();
    let (mut rest, mut done) = (String::new(), 0);
    for hunk in Diff::new(base, theirs).hunks() {
        while overlaps.next_if(|overlap| overlap.end < hunk.new.end).is_some() {}
        if overlaps.peek().is_some_and(|overlap| overlap.start <= hunk.new.start) {
            rest += &theirs[done..hunk.new.start];
            rest += &base[hunk.old.clone()];
            done = hunk.new.end;
        }
    }
    merge(base, &(rest + &theirs[done..]), mine).ok()
}
