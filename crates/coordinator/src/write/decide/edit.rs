//! Decides an edit or a patch.
//!
//! If the file has moved on, the call is applied to the version that the session read, and that is
//! merged as a `write` of it would be. So the three tools agree. Only a call that was made in sight
//! of the others' changes is applied to the file as it is.

use onepen_protocol::{
    Ranges, Refusal,
    read::{Basis, Receipt},
};
use onepen_syntax::Rejection;
use onepen_text::{Budget, Diff, Document, Site, Splice, carry_through, line_at, merge, splice};

use super::{
    attempt::{Attempt, Planned},
    case::{Case, Decided, Refused},
    explain,
    knowledge::{Base, Knowledge, recall},
    report::READ_AGAIN,
    request::{Request, splices_of},
};
use onepen_journal::contents::Blob;

/// Each view that the file has left behind costs every later edit a diff.
const PARTIAL_VIEWS_KEPT: usize = 3;

pub(super) fn edit(
    case: &Case,
    now: &Blob,
    document: &Document,
    request: &Request,
    if_landed: &mut Budget,
    if_refused: &mut Budget,
) -> Result<Decided, Refused> {
    let text = document.text();
    let earlier = recall(case, now, text);
    let knowledge = Knowledge::new(case, now, text, &earlier);
    if let Some(newest) = knowledge.outdated {
        let Some(base) = knowledge.last_seen() else { return Err(knowledge.base_is_gone(newest)?) };
        if !case.merge || knowledge.is_foreign(base)? {
            return Err(knowledge.conflict(base, None, READ_AGAIN, if_refused)?);
        }
    }
    // Without merging, the lines that a refusal showed do not stand in for a new read.
    if !case.merge
        && let Some(read) = case.receipts.iter().rfind(|receipt| receipt.basis != Basis::Shown)
        && read.version != now.version()
    {
        return Err(
            match knowledge.bases.iter().find(|base| base.receipt.version == read.version) {
                Some(base) => knowledge.conflict(base, None, READ_AGAIN, if_refused)?,
                None => knowledge.base_is_gone(read)?,
            },
        );
    }
    let mut bases = Vec::new();
    if case.merge {
        for base in &knowledge.bases {
            if !knowledge.is_foreign(base)? {
                bases.push(base);
            }
        }
    }
    let attempt = Attempt { knowledge: &knowledge, request, bases };
    let located = attempt.locate(request);
    let landing = match (attempt.planned(), &located) {
        (Some(planned), Ok(sites)) if is_meant_as_it_is_now(&attempt, &planned, sites) => {
            directly(&attempt, sites)
        }
        (Some(planned), _) if !request.has_new_match(planned.base.text, text) => {
            by_merging(&attempt, planned, located.as_deref().ok())
        }
        (None, Ok(sites)) if attempt.allows(sites) => directly(&attempt, sites),
        _ => return Err(explain::refuse(&attempt, &located, if_refused)?),
    };
    match landing {
        Ok(landing) => Ok(land(&attempt, document, &landing, if_landed)?),
        Err((base, rejection)) => {
            Err(explain::rejected(&attempt, base, &rejection, &located, if_refused)?)
        }
    }
}

/// A change that is there already is not made again, unless the session has read its place since.
fn is_meant_as_it_is_now(attempt: &Attempt, planned: &Planned, sites: &[Site]) -> bool {
    let Knowledge { text, current, .. } = attempt.knowledge;
    let is_there = || merge(planned.base.text, &planned.mine, text).is_ok_and(|new| new == *text);
    attempt.is_in_sight(planned.base, sites)
        && (attempt.request.are_covered(sites, &current.view) || !is_there())
}

/// A change of the file as it is now.
struct Landing<'k, 'a> {
    splices: Vec<Splice>,
    places: usize,
    /// Where the first of them starts.
    near: usize,
    merged_from: Option<Planned<'k, 'a>>,
}

type Verdict<'k, 'a> = Result<Landing<'k, 'a>, (&'k Base<'a>, Rejection)>;

impl Landing<'_, '_> {
    fn at(sites: &[Site]) -> Self {
        let near = sites.first().map_or(0, |site| {
            site.splices.first().map_or(site.matched.start, |splice| splice.range.start)
        });
        Self { splices: splices_of(sites), places: sites.len(), near, merged_from: None }
    }
}

fn directly<'k, 'a>(attempt: &Attempt<'k, 'a>, sites: &[Site]) -> Verdict<'k, 'a> {
    let landing = Landing::at(sites);
    attempt.veto(&landing.splices).map_or(Ok(landing), Err)
}

fn by_merging<'k, 'a>(
    attempt: &Attempt<'k, 'a>,
    planned: Planned<'k, 'a>,
    sites: Option<&[Site]>,
) -> Verdict<'k, 'a> {
    let Knowledge { case, text, .. } = attempt.knowledge;
    let merged = onepen_syntax::merge(case.path.as_str(), [planned.base.text, &planned.mine, text])
        .map_err(|rejection| (planned.base, rejection))?;
    let landing = match sites.map(Landing::at) {
        Some(landing) if splice(text, &landing.splices) == merged => landing,
        _ => {
            let splices = Diff::new(text, &merged).splices();
            let near = splices.first().map_or(0, |splice| splice.range.start);
            Landing { splices, places: planned.sites.len(), near, merged_from: None }
        }
    };
    Ok(Landing { merged_from: Some(planned), ..landing })
}

fn land(
    attempt: &Attempt,
    document: &Document,
    landing: &Landing,
    budget: &mut Budget,
) -> Result<Decided, Refusal> {
    let knowledge = attempt.knowledge;
    let Knowledge { case, text, current, .. } = knowledge;
    let new = splice(text, &landing.splices);
    let blob = case.blob(document.encode(&new))?;
    let receipt = |known: &Ranges, basis| {
        case.receipt(blob.version(), carry_through(known, &landing.splices), basis)
    };
    let mut decided = Decided {
        places: landing.places,
        line: Some(line_at(text, landing.near)),
        texts: case.texts(Some(text), Some(&new)),
        ..Decided::default()
    };
    decided.review(case, text, &new);
    for view in views_to_keep(attempt) {
        let (receipt, bytes) = with_own_edit(attempt, view, document, landing, &new);
        decided.receipts.push(receipt);
        decided.views.extend(bytes);
    }
    let carried = current.carried.union(&attempt.carried(|base| base.seen.firm()));
    let shown = current.shown.union(&attempt.carried(|base| base.seen.shown.clone()));
    for (known, basis) in
        [(&current.view, Basis::View), (&carried, Basis::Carried), (&shown, Basis::Shown)]
    {
        if !known.is_empty() || text.is_empty() && basis == Basis::View {
            decided.receipts.push(receipt(known, basis));
        }
    }
    if let Some(base) = knowledge.last_seen()
        && let Some(mut news) =
            knowledge.show_diff(base.receipt, base.diff(), blob.version(), landing.near, budget)?
    {
        news.receipt = news.receipt.map(|shown| receipt(&shown.ranges, Basis::Shown));
        decided.shown.push(news);
    }
    decided.views.push(blob.clone());
    decided.content = Some(blob);
    Ok(decided)
}

/// What the session has read of earlier versions, oldest first. Its next call may have been planned
/// on that too. Beside a complete view no part is kept, which could later pass for newer than it is.
fn views_to_keep<'k, 'a>(attempt: &Attempt<'k, 'a>) -> Vec<&'k Base<'a>> {
    if let Some(view) = attempt.knowledge.stale_view() {
        return vec![view];
    }
    let is_partial =
        |base: &&Base| !base.seen.view.is_empty() && !base.seen.view.covers(&(0..base.text.len()));
    let mut views: Vec<_> = attempt.bases.iter().copied().filter(is_partial).collect();
    views.truncate(PARTIAL_VIEWS_KEPT);
    views.reverse();
    views
}

/// A view that the file has left behind takes the session's own edit, so that a later call is
/// merged from all that the session believes. If the edit is of lines that came after the view, it
/// stays as it is, and such a call can at worst be refused.
fn with_own_edit(
    attempt: &Attempt,
    view: &Base,
    document: &Document,
    landing: &Landing,
    new: &str,
) -> (Receipt, Option<Blob>) {
    let Knowledge { case, text, .. } = attempt.knowledge;
    let grow = || {
        let (splices, is_merged) = match &landing.merged_from {
            Some(planned) if planned.base.receipt.version == view.receipt.version => {
                (splices_of(&planned.sites), true)
            }
            _ => {
                (splices_of(&attempt.request.locate(view.text, true, case.max_bytes).ok()?), false)
            }
        };
        let grown = splice(view.text, &splices);
        if !is_merged && merge(view.text, &grown, text).ok()? != new {
            return None;
        }
        let blob = case.blob(document.encode(&grown)).ok()?;
        Some((view.grown(&blob, carry_through(&view.seen.view, &splices)), Some(blob)))
    };
    grow().unwrap_or_else(|| {
        let ranges = view.seen.view.clone();
        (Receipt { ranges, basis: Basis::View, ..view.receipt.clone() }, None)
    })
}
