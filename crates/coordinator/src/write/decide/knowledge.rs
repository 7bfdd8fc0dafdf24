//! What a session knows of a file, version by version, from its receipts.

use std::cell::OnceCell;

use onepen_journal::{contents::Blob, history::Authors};
use onepen_protocol::{
    Ranges, Refusal, Version,
    read::{Basis, Receipt},
};
use onepen_text::{Diff, Document};

use super::case::Case;

/// Each earlier version costs a diff, so only the newest few are used, and the session's view.
const VERSIONS_USED: usize = 6;

/// The receipts for one version, added up.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub view: Ranges,
    pub carried: Ranges,
    pub shown: Ranges,
    /// The place in the list of its last receipt.
    last: Option<usize>,
    /// Its receipts for a view, each with its place.
    windows: Vec<(usize, Ranges)>,
    /// It has a receipt that is not only for lines that a reply showed.
    pub was_read: bool,
}

impl Seen {
    fn of(receipts: &[&Receipt], version: Version) -> Self {
        let own =
            || receipts.iter().enumerate().filter(move |(_, receipt)| receipt.version == version);
        let with = |basis| own().filter(move |(_, receipt)| receipt.basis == basis);
        let ranges = |basis| with(basis).flat_map(|(_, receipt)| receipt.ranges.iter()).collect();
        Self {
            view: ranges(Basis::View),
            carried: ranges(Basis::Carried),
            shown: ranges(Basis::Shown),
            last: own().map(|(place, _)| place).next_back(),
            windows: with(Basis::View)
                .map(|(place, receipt)| (place, receipt.ranges.clone()))
                .collect(),
            was_read: own().any(|(_, receipt)| receipt.basis != Basis::Shown),
        }
    }

    /// What the session read or wrote, without what a reply showed it unasked.
    pub(super) fn firm(&self) -> Ranges {
        self.view.union(&self.carried)
    }

    pub(super) fn all(&self) -> Ranges {
        self.firm().union(&self.shown)
    }

    fn last_view(&self) -> Option<usize> {
        self.windows.last().map(|(place, _)| *place)
    }

    /// The last place in the list from which on the session has seen the whole of `text`. A view is
    /// as old as its oldest part: a file can return to a version, and a glance does not show that.
    fn complete_from(&self, text: &str) -> Option<usize> {
        let mut since = Ranges::default();
        let complete = self.windows.iter().rev().find(|(_, window)| {
            since = since.union(window);
            since.covers(&(0..text.len()))
        });
        complete.map(|(place, _)| *place)
    }

    /// Takes the windows before `place` out of the view. Their lines stay known.
    fn outdate(&mut self, place: usize) {
        for (_, window) in self.windows.extract_if(.., |(at, _)| *at < place) {
            self.carried = self.carried.union(&window);
        }
        self.view = self.windows.iter().flat_map(|(_, window)| window.iter()).collect();
    }
}

/// An earlier version that the session knows.
pub(super) struct Earlier<'a> {
    pub receipt: &'a Receipt,
    pub seen: Seen,
    /// `None` if its bytes are gone, or are no text.
    text: Option<String>,
    /// The date of its view, if that is complete and newer than those before it in the list.
    view_from: Option<usize>,
}

/// An earlier version whose text is at hand, beside the file now.
pub(super) struct Base<'a> {
    pub receipt: &'a Receipt,
    pub seen: &'a Seen,
    pub text: &'a str,
    view_from: Option<usize>,
    now: &'a str,
    diff: OnceCell<Diff<'a>>,
}

impl<'a> Base<'a> {
    pub(super) fn diff(&self) -> &Diff<'a> {
        self.diff.get_or_init(|| Diff::new(self.text, self.now))
    }

    /// The receipt for this view after the session's own change has made it `blob`.
    pub(super) fn grown(&self, blob: &Blob, ranges: Ranges) -> Receipt {
        let origin = self.receipt.origin.or(Some(self.receipt.version));
        Receipt {
            version: blob.version(),
            ranges,
            basis: Basis::View,
            origin,
            ..self.receipt.clone()
        }
    }
}

pub(super) struct Knowledge<'a> {
    pub case: &'a Case<'a>,
    pub now: &'a Blob,
    pub text: &'a str,
    pub current: Seen,
    /// Newest first.
    pub bases: Vec<Base<'a>>,
    /// The session's newest receipt, if the file has moved on since.
    pub outdated: Option<&'a Receipt>,
    /// A view whose bytes are gone.
    pub lost_view: Option<&'a Receipt>,
}

/// Loads the earlier versions that matter. None does once the session has read all of this one.
pub(super) fn recall<'a>(case: &Case<'a>, now: &Blob, text: &str) -> Vec<Earlier<'a>> {
    let mut up_to =
        Seen::of(case.receipts, now.version()).complete_from(text).map_or(0, |place| place + 1);
    let mut earlier: Vec<Earlier> = Vec::new();
    let mut met = std::collections::HashSet::from([now.version()]);
    let mut views = 0;
    for (place, &receipt) in case.receipts.iter().enumerate().rev() {
        if place < up_to {
            break;
        }
        if !met.insert(receipt.version) {
            continue;
        }
        let seen = Seen::of(case.receipts, receipt.version);
        views += usize::from(seen.last_view().is_some());
        if earlier.len() >= VERSIONS_USED && (seen.last_view().is_none() || views > VERSIONS_USED) {
            continue;
        }
        let blob = case.past.contents(receipt.version);
        let text = blob.and_then(|blob| {
            Some(Document::decode(blob.bytes(), case.encoding).ok()?.text().to_owned())
        });
        let view_from =
            text.as_ref().and_then(|text| seen.complete_from(text)).filter(|&from| from >= up_to);
        up_to = view_from.map_or(up_to, |from| from + 1);
        earlier.push(Earlier { receipt, seen, text, view_from });
    }
    earlier
}

impl<'a> Knowledge<'a> {
    pub(super) fn new(
        case: &'a Case<'a>,
        now: &'a Blob,
        text: &'a str,
        earlier: &'a [Earlier<'a>],
    ) -> Self {
        let base = |earlier: &'a Earlier| {
            Some(Base {
                receipt: earlier.receipt,
                seen: &earlier.seen,
                text: earlier.text.as_ref()?,
                view_from: earlier.view_from,
                now: text,
                diff: OnceCell::new(),
            })
        };
        let lost_view = earlier
            .iter()
            .find(|earlier| earlier.text.is_none() && earlier.seen.last_view().is_some());
        let mut current = Seen::of(case.receipts, now.version());
        // Otherwise the receipts of an edit would date those windows anew.
        let views = earlier.iter().map(|earlier| earlier.view_from);
        let newest_view = views.chain(lost_view.map(|lost| lost.seen.last_view())).flatten().max();
        current.outdate(newest_view.unwrap_or(0));
        Self {
            outdated: earlier
                .first()
                .filter(|newest| newest.seen.last > current.last)
                .map(|newest| newest.receipt),
            bases: earlier.iter().filter_map(base).collect(),
            lost_view: lost_view.map(|earlier| earlier.receipt),
            case,
            now,
            text,
            current,
        }
    }

    /// The base of the session's newest receipt, if the file has moved on and its bytes are at hand.
    pub(super) fn last_seen(&self) -> Option<&Base<'a>> {
        self.bases.first().filter(|base| {
            self.outdated.is_some_and(|newest| newest.version == base.receipt.version)
        })
    }

    /// The session's view, if that is not the file as it is now.
    pub(super) fn stale_view(&self) -> Option<&Base<'a>> {
        self.bases.iter().rfind(|base| base.view_from.is_some())
    }

    /// Whether the session's view is the file as it is now. An empty file holds nothing to see.
    pub(super) fn view_is_current(&self) -> bool {
        let known = self.current.complete_from(self.text).is_some() || self.text.is_empty();
        known && self.stale_view().is_none() && self.lost_view.is_none()
    }

    pub(super) fn authors(&self, since: &Receipt) -> Result<Authors, Refusal> {
        self.case
            .past
            .authors((since.seq, since.origin.unwrap_or(since.version)), self.now.version())
    }

    /// Whether an outside program has put what amounts to another file at the path.
    pub(super) fn is_foreign(&self, base: &Base) -> Result<bool, Refusal> {
        Ok(!base.diff().half_is_left() && self.authors(base.receipt)?.outside)
    }
}
