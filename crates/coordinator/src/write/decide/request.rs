//! What an edit or a patch asks for: changes to places that are found by their text.

use std::{borrow::Cow, ops::Range};

use onepen_protocol::{Ranges, change::Hunk, read::Receipt};
use onepen_text::{
    Miss, Replacement, Site, Splice, locate_edits, locate_hunks, matches, same_lines, whole_lines,
};

use super::{case::Case, knowledge::Base};

#[derive(Clone)]
pub(super) enum Request<'a> {
    Edits(Vec<Replacement<'a>>),
    Patch(Cow<'a, [Hunk]>),
}

impl Request<'_> {
    pub(super) fn locate(
        &self,
        text: &str,
        trust_line_numbers: bool,
        max_bytes: u64,
    ) -> Result<Vec<Site>, Miss> {
        match self {
            // As UTF-8, a character can take three times its bytes in the file.
            Self::Edits(edits) => locate_edits(text, edits, (max_bytes as usize).saturating_mul(3)),
            Self::Patch(hunks) => locate_hunks(text, hunks, trust_line_numbers),
        }
    }

    /// The sites in an earlier version. A session that has seen a later one too may have taken a
    /// line number from either, which then chooses no place.
    pub(super) fn locate_in(&self, base: &Base, case: &Case) -> Result<Vec<Site>, Miss> {
        let is_of_base = |receipt: &&Receipt| receipt.version == base.receipt.version;
        self.locate(base.text, case.receipts.iter().all(is_of_base), case.max_bytes)
    }

    /// How many edits or hunks it has.
    pub(super) fn parts(&self) -> usize {
        match self {
            Self::Edits(edits) => edits.len(),
            Self::Patch(hunks) => hunks.len(),
        }
    }

    pub(super) fn remove_part(&mut self, index: usize) {
        match self {
            Self::Edits(edits) => _ = edits.remove(index),
            Self::Patch(hunks) => _ = hunks.to_mut().remove(index),
        }
    }

    pub(super) fn edits(&self) -> &[Replacement<'_>] {
        match self {
            Self::Edits(edits) => edits,
            Self::Patch(_) => &[],
        }
    }

    /// Whether `known` is enough to act on a site: all that it replaces, or where it only adds
    /// lines, some of their context.
    pub(super) fn is_covered(&self, site: &Site, known: &Ranges) -> bool {
        match self {
            Self::Edits(_) => known.covers(&site.matched),
            Self::Patch(_) if site.splices.iter().any(|splice| !splice.range.is_empty()) => {
                site.splices.iter().all(|splice| known.covers(&splice.range))
            }
            Self::Patch(_) if site.matched.is_empty() => !known.is_empty(),
            Self::Patch(_) => touches(known, &site.matched),
        }
    }

    pub(super) fn are_covered(&self, sites: &[Site], known: &Ranges) -> bool {
        sites.iter().all(|site| self.is_covered(site, known))
    }

    /// The places that the session meant, going by what it was shown of an earlier version.
    pub(super) fn meant(&self, base: &Base, case: &Case) -> Vec<Range<usize>> {
        let known = base.seen.all();
        if let [Replacement { old, all, .. }] = *self.edits() {
            let mut end = 0;
            let shown = matches(base.text, old).filter(|found| known.covers(found));
            let apart = shown
                .filter(|found| !all || (found.start >= end).then(|| end = found.end).is_some());
            return apart.take(if all { usize::MAX } else { 2 }).collect();
        }
        match self.locate_in(base, case) {
            Ok(sites) if self.are_covered(&sites, &known) => {
                sites.into_iter().map(|site| site.matched).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether others have added a match that the session might have meant too. An old text of
    /// several lines names a place, but a shorter one may name a thing, wherever it is.
    pub(super) fn has_new_match(&self, then: &str, now: &str) -> bool {
        let names_a_thing = |edit: &&Replacement| edit.all || !edit.old.trim_end().contains('\n');
        let mut things = self.edits().iter().filter(names_a_thing);
        things.any(|edit| matches(now, edit.old).count() > matches(then, edit.old).count().max(1))
    }
}

pub(super) fn touches(ranges: &Ranges, range: &Range<usize>) -> bool {
    ranges.within(range).next().is_some()
}

/// Whether the places `meant` in a base are the `sites` of the file now, with their lines unchanged.
/// A diff may pair a repeated line such as `}` with any of its twins, so it need only agree that
/// some part of each place has stayed.
pub(super) fn have_stayed(base: &Base, meant: &[Range<usize>], text: &str, sites: &[Site]) -> bool {
    let carried = base.diff().carry(&meant.iter().cloned().collect());
    let stayed = |(then, site): (&Range<usize>, &Site)| {
        carried.covers(&site.matched) && then.is_empty() == site.matched.is_empty()
            || touches(&carried, &site.matched)
                && same_lines(
                    &base.text[whole_lines(base.text, then)],
                    &text[whole_lines(text, &site.matched)],
                )
    };
    meant.len() == sites.len() && meant.iter().zip(sites).all(stayed)
}

pub(super) fn splices_of(sites: &[Site]) -> Vec<Splice> {
    sites.iter().flat_map(|site| &site.splices).cloned().collect()
}
