//! An edit or a patch beside what its session knows: on which text it was planned, and whether it
//! may be applied to the file as it is now.

use onepen_protocol::Ranges;
use onepen_syntax::Rejection;
use onepen_text::{Miss, Site, Splice, or_last_byte, splice};

use super::{
    knowledge::{Base, Knowledge},
    request::{Request, have_stayed, splices_of, touches},
};

pub(super) struct Attempt<'k, 'a> {
    pub knowledge: &'k Knowledge<'a>,
    pub request: &'k Request<'k>,
    /// The earlier versions whose unchanged lines still count as known, newest first.
    pub bases: Vec<&'k Base<'a>>,
}

/// The call as the session meant it, on an earlier version that it read.
pub(super) struct Planned<'k, 'a> {
    pub base: &'k Base<'a>,
    pub sites: Vec<Site>,
    /// That version with the call's change.
    pub mine: String,
}

impl<'k, 'a> Attempt<'k, 'a> {
    /// The sites in the file now. Lines that the session read before another's change may have had
    /// other numbers then, so a patch's numbers count only for lines that it has read since.
    pub(super) fn locate(&self, request: &Request) -> Result<Vec<Site>, Miss> {
        let Knowledge { case, text, current, bases, .. } = self.knowledge;
        let located = request.locate(text, true, case.max_bytes);
        let is_in_view = |site: &Site| current.view.covers(&or_last_byte(&site.matched));
        let is_doubtful = matches!(request, Request::Patch(_))
            && !(bases.is_empty() && current.carried.is_empty())
            && !located.as_ref().is_ok_and(|sites| sites.iter().all(is_in_view));
        if is_doubtful { request.locate(text, false, case.max_bytes) } else { located }
    }

    /// The call on the newest earlier version in which the session has read its places.
    pub(super) fn planned(&self) -> Option<Planned<'k, 'a>> {
        let case = self.knowledge.case;
        let on = |base: &'k Base<'a>, known: &Ranges| {
            let sites = self.request.locate_in(base, case).ok()?;
            (self.request.are_covered(&sites, known)).then(|| Planned {
                base,
                mine: splice(base.text, &splices_of(&sites)),
                sites,
            })
        };
        let bases = || self.bases.iter().copied();
        let mut views = bases().filter(|base| !base.seen.view.is_empty());
        let mut others = bases().filter(|base| !base.seen.carried.is_empty());
        (views.find_map(|base| on(base, &base.seen.view)))
            .or_else(|| others.find_map(|base| on(base, &base.seen.firm())))
    }

    /// What the session knows of the file now, from the ranges that `pick` takes of each base.
    pub(super) fn carried(&self, pick: impl Fn(&Base) -> Ranges) -> Ranges {
        self.bases
            .iter()
            .fold(Ranges::default(), |known, base| known.union(&base.diff().carry(&pick(base))))
    }

    /// What the session read or wrote itself, as against what a reply showed it.
    fn firm(&self) -> Ranges {
        self.knowledge.current.firm().union(&self.carried(|base| base.seen.firm()))
    }

    pub(super) fn known(&self) -> Ranges {
        self.knowledge.current.all().union(&self.carried(|base| base.seen.all()))
    }

    /// Whether the call was made in sight of what others did at its sites since `base`. What a reply
    /// showed counts only if the model cannot have planned the call before it got that reply.
    pub(super) fn is_in_sight(&self, base: &Base, sites: &[Site]) -> bool {
        let Knowledge { case, current, .. } = self.knowledge;
        let changed: Ranges = base.diff().hunks().iter().map(|hunk| hunk.new.clone()).collect();
        let firm = self.firm();
        let of_changed: Ranges = changed.iter().flat_map(|lines| firm.within(&lines)).collect();
        let mut sight = current.view.union(&of_changed);
        if !case.planned_early {
            sight =
                sight.union(&current.shown).union(&self.carried(|base| base.seen.shown.clone()));
        }
        let sees_changes = |site: &Site| changed.within(&site.matched).all(|at| sight.covers(&at));
        self.request.are_covered(sites, &self.known())
            && sites.iter().all(sees_changes)
            && sites.iter().any(|site| touches(&sight, &or_last_byte(&site.matched)))
    }

    /// Whether a call that fits no earlier version that the session read may change these sites.
    pub(super) fn allows(&self, sites: &[Site]) -> bool {
        let Knowledge { case, current, text, outdated, .. } = self.knowledge;
        let (request, current) = (self.request, current.all());
        if outdated.is_none() && (text.is_empty() || request.are_covered(sites, &current)) {
            return true;
        }
        let meant = |base| request.meant(base, case);
        if self.bases.iter().any(|base| have_stayed(base, &meant(base), text, sites)) {
            return true;
        }
        // The session has seen the places partly before the file moved on, and partly after.
        let newest = match outdated.and(self.bases.first()) {
            // It saw these places whole in the last version that it knows, and they have not stayed.
            Some(base) if !meant(base).is_empty() => return false,
            Some(base) => base.diff().carry(&base.seen.all()),
            None => current,
        };
        request.are_covered(sites, &self.known())
            && sites.iter().any(|site| touches(&newest, &site.matched))
    }

    /// What the parser holds against `splices` of the file now. They are still a merge with those
    /// changes of others that the session has neither read nor quoted.
    pub(super) fn veto(&self, splices: &[Splice]) -> Option<(&'k Base<'a>, Rejection)> {
        let Knowledge { case, text, current, .. } = self.knowledge;
        let (base, firm) = (*self.bases.last()?, self.firm());
        let meets_splice = |lines: &std::ops::Range<usize>| {
            let next = splices.partition_point(|splice| splice.range.end <= lines.start);
            splices.get(next).is_some_and(|splice| splice.range.start < lines.end)
        };
        let unread = base.diff().hunks().iter().filter(|hunk| {
            let is_read = touches(&current.view, &or_last_byte(&hunk.new))
                || !hunk.new.is_empty() && firm.covers(&hunk.new);
            !is_read && !meets_splice(&hunk.new)
        });
        let revert = |hunk: &onepen_text::Replaced| Splice {
            range: hunk.new.clone(),
            text: base.text[hunk.old.clone()].to_owned(),
        };
        let mut reverts: Vec<_> = unread.map(revert).collect();
        if reverts.is_empty() {
            return None;
        }
        let without_theirs = splice(text, &reverts);
        reverts.extend_from_slice(splices);
        reverts.sort_by_key(|splice| (splice.range.start, splice.range.end));
        let (mine, result) = (splice(text, &reverts), splice(text, splices));
        let fault =
            onepen_syntax::veto(case.path.as_str(), [&without_theirs, &mine, text], &result)?;
        Some((base, Rejection::new(Vec::new(), Some(fault), [&without_theirs, text, &result])))
    }
}
