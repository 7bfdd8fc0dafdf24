//! Several edits as one: each applies to the text that those before it leave.

use std::ops::Range;

use crate::{Miss, Site, Splice, locate_edit, splice};

/// Puts `new` in the place of `old`, which is not empty and matches once unless `all`.
#[derive(Clone, Copy, Debug)]
pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub all: bool,
}

/// The sites in `text` that all the edits together change. `Miss` counts them from 1 if there are
/// several, and its ranges are of `text`.
pub fn locate_edits(
    text: &str,
    edits: &[Replacement],
    max_bytes: usize,
) -> Result<Vec<Site>, Miss> {
    if let [Replacement { old, new, all }] = *edits {
        return locate_edit(text, old, new, all, max_bytes);
    }
    let (mut current, mut changed) = (text.to_owned(), Vec::new());
    for (number, &Replacement { old, new, all }) in (1..).zip(edits) {
        let sites = locate_edit(&current, old, new, all, max_bytes)
            .map_err(|miss| in_original(miss, number, &changed))?;
        let splices: Vec<_> = sites.into_iter().flat_map(|site| site.splices).collect();
        changed = follow(&changed, &splices);
        current = splice(&current, &splices);
    }
    let site = |Changed { was, is }| Site {
        splices: vec![Splice { range: was.clone(), text: current[is].to_owned() }],
        matched: was,
    };
    Ok(changed.into_iter().map(site).collect())
}

/// A part of the original text, and what stands for it now.
struct Changed {
    was: Range<usize>,
    is: Range<usize>,
}

/// Adds `splices` of the text as it is now. Changes that meet become one.
fn follow(changed: &[Changed], splices: &[Splice]) -> Vec<Changed> {
    let (mut changed, mut splices) = (changed.iter().peekable(), splices.iter().peekable());
    // A pair of equal places: in the original and now, and now and after the splices.
    let (mut back, mut ahead) = ((0, 0), (0, 0));
    let mut joined = Vec::new();
    loop {
        let starts = [changed.peek().map(|c| c.is.start), splices.peek().map(|s| s.range.start)];
        let Some(start) = starts.into_iter().flatten().min() else { return joined };
        let (was, is, mut end) = (start - back.1 + back.0, start - ahead.0 + ahead.1, start);
        loop {
            if let Some(earlier) = changed.next_if(|next| next.is.start <= end) {
                back = (earlier.was.end, earlier.is.end);
                end = end.max(earlier.is.end);
            } else if let Some(Splice { range, text }) = splices.next_if(|s| s.range.start <= end) {
                ahead = (range.end, range.start - ahead.0 + ahead.1 + text.len());
                end = end.max(range.end);
            } else {
                break;
            }
        }
        joined.push(Changed { was: was..end - back.1 + back.0, is: is..end - ahead.0 + ahead.1 });
    }
}

fn in_original(miss: Miss, number: usize, changed: &[Changed]) -> Miss {
    let back = |range: Range<usize>| {
        let above = |offset| changed[..changed.partition_point(|c| c.is.start < offset)].last();
        let start = match above(range.start) {
            Some(above) if range.start < above.is.end => above.was.start,
            above => above.map_or(range.start, |c| range.start - c.is.end + c.was.end),
        };
        start
            ..above(range.end).map_or(range.end, |c| range.end.saturating_sub(c.is.end) + c.was.end)
    };
    let hunk = Some(number);
    match miss {
        Miss::Absent { nearest, differs, .. } => {
            Miss::Absent { hunk, nearest: nearest.map(back), differs }
        }
        Miss::Ambiguous { count, first, .. } => {
            Miss::Ambiguous { hunk, count, first: first.into_iter().map(back).collect() }
        }
        Miss::TooLarge => Miss::TooLarge,
    }
}
