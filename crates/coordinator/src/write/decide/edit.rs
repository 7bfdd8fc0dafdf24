//! Edits and patches: changes to places that are found by their text.

use std::ops::Range;

use onepen_protocol::{
    Code, Ranges, Refusal,
    change::Hunk,
    read::{Basis, Receipt},
};
use onepen_text::{
    Budget, Document, Miss, Site, Splice, carry_through, line_at, locate_edit, locate_hunks,
    matches, name_lines, same_lines, splice, whole_lines, whole_lines_of,
};

use super::{
    Case, Decided, Refused,
    knowledge::{Base, Knowledge, recall},
    report::READ_AGAIN,
};
use onepen_journal::contents::Blob;

const REDO_EDIT: &str = "Their change is below. Redo yours on the lines as they are now.";

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Edit { old: &'a str, new: &'a str, all: bool },
    Patch(&'a [Hunk]),
}

impl Request<'_> {
    fn locate(
        self,
        text: &str,
        trust_line_numbers: bool,
        max_bytes: u64,
    ) -> Result<Vec<Site>, Miss> {
        match self {
            // As UTF-8, a character can take three times its bytes in the file.
            Self::Edit { old, new, all } => {
                locate_edit(text, old, new, all, (max_bytes as usize).saturating_mul(3))
            }
            Self::Patch(hunks) => locate_hunks(text, hunks, trust_line_numbers),
        }
    }

    /// Whether `known` is enough to act on a site: all that it replaces, or where it only adds
    /// lines, some of their context.
    fn is_covered(self, site: &Site, known: &Ranges) -> bool {
        match self {
            Self::Edit { .. } => known.covers(&site.matched),
            Self::Patch(_) if site.splices.iter().any(|splice| !splice.range.is_empty()) => {
                site.splices.iter().all(|splice| known.covers(&splice.range))
            }
            Self::Patch(_) if site.matched.is_empty() => !known.is_empty(),
            Self::Patch(_) => touches(known, &site.matched),
        }
    }

    /// The places that the session meant, going by what it was shown of an earlier version.
    fn meant(self, base: &Base) -> Vec<Range<usize>> {
        let known = base.seen.all();
        match self {
            Self::Edit { old, all, .. } => {
                let mut end = 0;
                let shown = matches(base.text, old).filter(|found| known.covers(found));
                let apart = shown.filter(|found| {
                    !all || (found.start >= end).then(|| end = found.end).is_some()
                });
                apart.take(if all { usize::MAX } else { 2 }).collect()
            }
            Self::Patch(hunks) => {
                let sites = locate_hunks(base.text, hunks, true)
                    .ok()
                    .filter(|sites| sites.iter().all(|site| self.is_covered(site, &known)));
                sites.into_iter().flatten().map(|site| site.matched).collect()
            }
        }
    }
}

fn touches(ranges: &Ranges, range: &Range<usize>) -> bool {
    ranges.within(range).next().is_some()
}

/// Whether the places `meant` in a base are the `sites` of the file now, with their lines unchanged.
/// A diff may pair a repeated line such as `}` with any of its twins, so it need only agree that
/// some part of each place has stayed.
fn have_stayed(base: &Base, meant: &[Range<usize>], text: &str, sites: &[Site]) -> bool {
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

pub(super) fn edit(
    case: &Case,
    now: &Blob,
    document: &Document,
    request: Request,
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
    for base in knowledge.bases.iter().filter(|_| case.merge) {
        if !knowledge.is_foreign(base)? {
            bases.push(base);
        }
    }
    let attempt = Attempt { knowledge: &knowledge, request, bases };
    match attempt.locate() {
        Ok(sites) if attempt.allows(&sites) => Ok(attempt.land(document, sites, if_landed)?),
        located => Err(attempt.refuse(located, if_refused)?),
    }
}

struct Attempt<'k, 'a> {
    knowledge: &'k Knowledge<'a>,
    request: Request<'k>,
    /// The earlier versions whose unchanged lines still count as known, newest first.
    bases: Vec<&'k Base<'a>>,
}

impl<'k, 'a> Attempt<'k, 'a> {
    /// The sites in the file now. Lines that the session read before another's change may have had
    /// other numbers then, so a patch's numbers count only for lines that it has read since.
    fn locate(&self) -> Result<Vec<Site>, Miss> {
        let Knowledge { case, text, current, bases, .. } = self.knowledge;
        let located = self.request.locate(text, bases.is_empty(), case.max_bytes);
        let is_in_view = |site: &Site| current.view.covers(&or_last_byte(&site.matched));
        let is_doubtful = matches!(self.request, Request::Patch(_))
            && bases.is_empty()
            && !current.carried.is_empty()
            && located.as_ref().is_ok_and(|sites| !sites.iter().all(is_in_view));
        if is_doubtful { self.request.locate(text, false, case.max_bytes) } else { located }
    }

    /// What the session knows of the file now, from the ranges that `pick` takes of each base.
    fn carried(&self, pick: impl Fn(&Base) -> Ranges) -> Ranges {
        self.bases
            .iter()
            .fold(Ranges::default(), |known, base| known.union(&base.diff().carry(&pick(base))))
    }

    fn allows(&self, sites: &[Site]) -> bool {
        let Knowledge { current, text, outdated, .. } = self.knowledge;
        let (request, current) = (self.request, current.all());
        if outdated.is_none()
            && (text.is_empty() || sites.iter().all(|site| request.is_covered(site, &current)))
        {
            return true;
        }
        if self.bases.iter().any(|base| have_stayed(base, &request.meant(base), text, sites)) {
            return true;
        }
        // The session has seen the places partly before the file moved on, and partly after.
        let known = current.union(&self.carried(|base| base.seen.all()));
        let newest = match outdated.and(self.bases.first()) {
            // It saw these places whole in the last version that it knows, and they have not stayed.
            Some(base) if !request.meant(base).is_empty() => return false,
            Some(base) => base.diff().carry(&base.seen.all()),
            None => current,
        };
        sites.iter().all(|site| request.is_covered(site, &known))
            && sites.iter().any(|site| touches(&newest, &site.matched))
    }

    fn land(
        &self,
        document: &Document,
        sites: Vec<Site>,
        room: &mut Budget,
    ) -> Result<Decided, Refusal> {
        let Knowledge { case, text, current, .. } = self.knowledge;
        let near = sites.first().map_or(0, |site| {
            site.splices.first().map_or(site.matched.start, |splice| splice.range.start)
        });
        let own_view = self.own_view(document, &sites);
        let (places, splices) = (sites.len(), splices_of(sites));
        let new = splice(text, &splices);
        let blob = case.blob(document.encode(&new))?;
        let receipt = |known: &Ranges, basis| {
            case.receipt(blob.version(), carry_through(known, &splices), basis)
        };

        let mut decided = Decided {
            places,
            line: Some(line_at(text, near)),
            texts: case.texts(Some(text), Some(&new)),
            ..Decided::default()
        };
        if let Some((view, bytes)) = own_view {
            decided.receipts.push(view);
            decided.views.extend(bytes);
        }
        let carried =
            current.carried.union(&self.carried(|base| base.seen.view.union(&base.seen.carried)));
        let shown = current.shown.union(&self.carried(|base| base.seen.shown.clone()));
        for (known, basis) in
            [(&current.view, Basis::View), (&carried, Basis::Carried), (&shown, Basis::Shown)]
        {
            if !known.is_empty() || text.is_empty() && basis == Basis::View {
                decided.receipts.push(receipt(known, basis));
            }
        }
        if let Some(base) = self.knowledge.last_seen() {
            decided.shown =
                self.knowledge.show_diff(base.receipt, base.diff(), blob.version(), near, room)?;
            for shown in decided.shown.iter_mut().flat_map(|shown| &mut shown.receipt) {
                *shown = receipt(&shown.ranges, Basis::Shown);
            }
        }
        decided.views.push(blob.clone());
        decided.content = Some(blob);
        Ok(decided)
    }

    /// A view that the file has left behind takes the session's own edit, so that a later `write`
    /// is merged from all that the session believes. If the edit is of lines that came after the
    /// view, it stays as it is, and such a `write` can at worst be refused.
    fn own_view(&self, document: &Document, sites: &[Site]) -> Option<(Receipt, Option<Blob>)> {
        let Knowledge { case, text, .. } = self.knowledge;
        let view = self.knowledge.stale_view()?;
        let there = self.request.locate(view.text, true, case.max_bytes).ok().filter(|there| {
            have_stayed(
                view,
                &there.iter().map(|site| site.matched.clone()).collect::<Vec<_>>(),
                text,
                sites,
            )
        });
        let grown = there.map(|there| splice(view.text, &splices_of(there)));
        Some(
            match grown
                .and_then(|grown| Some((case.blob(document.encode(&grown)).ok()?, grown.len())))
            {
                Some((blob, length)) => (view.grown(&blob, length), Some(blob)),
                None => (
                    Receipt {
                        ranges: Ranges::of(0..view.text.len()),
                        basis: Basis::View,
                        ..view.receipt.clone()
                    },
                    None,
                ),
            },
        )
    }

    fn refuse(
        &self,
        located: Result<Vec<Site>, Miss>,
        room: &mut Budget,
    ) -> Result<Refused, Refusal> {
        let knowledge = self.knowledge;
        let current = knowledge.current.all();
        let unseen = |known: &Ranges| -> Ranges {
            let sites =
                located.iter().flatten().filter(|site| !self.request.is_covered(site, known));
            sites.map(|site| or_last_byte(&site.matched)).collect()
        };
        if let Some((base, at)) = self.cause_of_conflict(&located) {
            let mut refused = knowledge.conflict(base, at, REDO_EDIT, room)?;
            let shown = refused
                .shown
                .iter()
                .flat_map(|shown| &shown.receipt)
                .fold(current, |known, receipt| known.union(&receipt.ranges));
            // Once one place has been shown as it is now, a retry needs no others that have stayed.
            let known = match located.iter().flatten().any(|site| touches(&shown, &site.matched)) {
                true => shown.union(&self.carried(|base| base.seen.all())),
                false => shown,
            };
            let more = knowledge.show_lines("The lines in question, in", &unseen(&known), room);
            return Ok(
                knowledge.refuse(refused.refusal, refused.shown.drain(..).map(Some).chain([more]))
            );
        }
        let (refusal, heading, lines) = match &located {
            Ok(_) => {
                let lines = unseen(&current.union(&self.carried(|base| base.seen.all())));
                let lines = if lines.is_empty() { unseen(&current) } else { lines };
                let message = format!(
                    "You have not read {} of {}, which this changes.",
                    name_lines(knowledge.text, &lines),
                    knowledge.case.path
                );
                (
                    Code::ReadRequired.refuse(message, "Read them, then repeat the call."),
                    "The lines in question, in",
                    lines,
                )
            }
            Err(miss) => self.explain(miss),
        };
        let shown = knowledge.show_lines(heading, &lines, room);
        let all_shown = shown
            .iter()
            .flat_map(|shown| &shown.receipt)
            .any(|receipt| lines.iter().all(|range| receipt.ranges.covers(&range)));
        let refusal = match refusal.code {
            Code::ReadRequired if all_shown => Refusal {
                hint: "They are below: repeat the call if it is still right.".into(),
                ..refusal
            },
            _ => refusal,
        };
        let news = knowledge.last_seen().map(|base| {
            knowledge.show_diff(base.receipt, base.diff(), knowledge.now.version(), 0, room)
        });
        Ok(knowledge.refuse(refusal, [shown, news.transpose()?.flatten()]))
    }

    /// The version since which others' changes have spoilt the call, and those changes' lines now.
    fn cause_of_conflict(
        &self,
        located: &Result<Vec<Site>, Miss>,
    ) -> Option<(&'k Base<'a>, Option<Ranges>)> {
        let places: Ranges = match located {
            Ok(sites) => sites.iter().map(|site| site.matched.clone()).collect(),
            Err(Miss::Ambiguous { first, .. }) => first.iter().cloned().collect(),
            Err(Miss::Absent { .. }) => Ranges::default(),
            Err(Miss::TooLarge) => return None,
        };
        for base in &self.knowledge.bases {
            let meant = self.request.meant(base);
            let was_ambiguous =
                matches!(self.request, Request::Edit { all: false, .. }) && meant.len() > 1;
            if was_ambiguous && located.is_err() {
                return None;
            }
            let then = whole_lines_of(base.text, &meant.iter().cloned().collect());
            let inside = |at: usize| at > 0 && then.covers(&(at - 1..at + 1));
            let hunks = base.diff().hunks().iter();
            let mut hit = hunks
                .filter(|hunk| {
                    touches(&then, &hunk.old)
                        || inside(hunk.old.start)
                        || touches(&places, &hunk.new)
                })
                .peekable();
            let spoilt = !meant.is_empty() && (located.is_err() || !self.knowledge.case.merge);
            if hit.peek().is_some() && (located.is_ok() || !meant.is_empty()) {
                return Some((base, Some(hit.map(|hunk| or_last_byte(&hunk.new)).collect())));
            } else if spoilt && !matches!(located, Err(Miss::Ambiguous { .. })) {
                return Some((base, None));
            }
        }
        None
    }

    /// The refusal for a text that is not found once, and the lines that help to correct it.
    fn explain(&self, miss: &Miss) -> (Refusal, &'static str, Ranges) {
        let Knowledge { case, text, .. } = self.knowledge;
        let path = case.path;
        let what = |hunk: &Option<usize>| {
            hunk.map_or_else(|| "The old text".to_owned(), |hunk| format!("Hunk {hunk}"))
        };
        match miss {
            Miss::Absent { hunk, nearest, differs } => {
                let code = if matches!(self.request, Request::Patch(_)) {
                    Code::PatchPreconditionFailed
                } else {
                    Code::NoMatch
                };
                let differs = differs
                    .as_ref()
                    .filter(|_| !case.past.is_secret())
                    .map_or(String::new(), |differs| format!(" {differs}"));
                let refusal = code.refuse(
                    format!("{} is not in {path}.{differs}", what(hunk)),
                    "Quote the file's text exactly, white space included.",
                );
                (refusal, "The nearest lines in", nearest.iter().cloned().collect())
            }
            Miss::Ambiguous { hunk, count, first } => {
                let lines: Ranges = first.iter().cloned().collect();
                let hint = match self.request {
                    Request::Edit { .. } => {
                        "Quote more of the lines around the one that you mean, or set `replace_all`."
                    }
                    Request::Patch(_) => "Give the hunk more lines of context.",
                };
                let message = format!(
                    "{} matches {count} places in {path}, starting with {}.",
                    what(hunk),
                    name_lines(text, &lines)
                );
                (Code::AmbiguousMatch.refuse(message, hint), "The first matches in", lines)
            }
            Miss::TooLarge => {
                let message =
                    format!("{path} would grow past the limit of {} bytes.", case.max_bytes);
                (
                    Code::TooLarge.refuse(message, "Replace fewer places, or with less."),
                    "",
                    Ranges::default(),
                )
            }
        }
    }
}

fn splices_of(sites: Vec<Site>) -> Vec<Splice> {
    sites.into_iter().flat_map(|site| site.splices).collect()
}

/// An empty range names no line, so the byte before it stands in.
fn or_last_byte(range: &Range<usize>) -> Range<usize> {
    if range.is_empty() { range.start.saturating_sub(1)..range.start.max(1) } else { range.clone() }
}
