//! The refusal of an edit or a patch: all that is wrong with it, and the lines that a retry needs.

use onepen_protocol::{Code, Ranges, Refusal};
use onepen_syntax::Rejection;
use onepen_text::{
    Budget, Miss, Replacement, Site, matches, name_lines, or_last_byte, whole_lines_of,
};

use super::{
    attempt::Attempt,
    case::Refused,
    knowledge::{Base, Knowledge},
    request::{Request, touches},
};

const REDO_EDIT: &str = "Their change is below. Redo yours on the lines as they are now.";
const IN_QUESTION: &str = "The lines in question, in";
/// Each edit or hunk that is not found costs another search for the rest.
const MISSES_LISTED: usize = 10;

type Located = Result<Vec<Site>, Miss>;

/// For a call that does not merge with what others did since `base`.
pub(super) fn rejected(
    attempt: &Attempt,
    base: &Base,
    rejection: &Rejection,
    located: &Located,
    budget: &mut Budget,
) -> Result<Refused, Refusal> {
    let mut refused = attempt.knowledge.rejected(base, rejection, REDO_EDIT, budget)?;
    let edits = attempt.request.edits();
    if edits.len() > 1 {
        let spots = rejection.conflicts.iter().map(|conflict| or_last_byte(&conflict.base));
        let spots = whole_lines_of(base.text, &spots.collect());
        let meets = |edit: &Replacement| {
            matches(base.text, edit.old).any(|found| touches(&spots, &(found.start..found.end + 1)))
        };
        let numbers = (1..).zip(edits).filter(|(_, edit)| meets(edit));
        let numbers: Vec<_> = numbers.map(|(number, _): (usize, _)| number.to_string()).collect();
        match numbers.split_last() {
            None => {}
            Some((only, [])) => refused.refusal.message += &format!(" Edit {only} meets that."),
            Some((last, others)) => {
                let others = others.join(", ");
                refused.refusal.message += &format!(" Edits {others} and {last} meet that.");
            }
        }
    }
    Ok(with_sites(attempt, refused, located, &rejection.lines, budget))
}

/// Adds to a conflict the call's own places, as far as a retry needs them and they are not shown.
fn with_sites(
    attempt: &Attempt,
    refused: Refused,
    located: &Located,
    in_the_way: &Ranges,
    budget: &mut Budget,
) -> Refused {
    let knowledge = attempt.knowledge;
    let receipts = refused.shown.iter().flat_map(|shown| &shown.receipt);
    let shown = receipts
        .fold(knowledge.current.view.union(&knowledge.current.shown), |known, receipt| {
            known.union(&receipt.ranges)
        });
    // Once one place has been shown as it is now, a retry needs no others that have stayed.
    let known = match located.iter().flatten().any(|site| touches(&shown, &site.matched)) {
        true => shown.union(&attempt.known()),
        false => shown.clone(),
    };
    // A hunk's context need not be known, except where others have changed it.
    let changed = attempt.bases.iter().flat_map(|base| base.diff().hunks());
    let changed: Ranges = changed.map(|hunk| hunk.new.clone()).collect();
    let context = located.iter().flatten().flat_map(|site| changed.within(&site.matched));
    let missing = context.chain(in_the_way.iter()).filter(|lines| !known.covers(lines));
    let lines = unseen(attempt, located, &known).union(&missing.collect());
    let more = knowledge.show_lines(IN_QUESTION, &lines, budget);
    knowledge.refuse(refused.refusal, refused.shown.into_iter().map(Some).chain([more]))
}

fn unseen(attempt: &Attempt, located: &Located, known: &Ranges) -> Ranges {
    let sites = located.iter().flatten().filter(|site| !attempt.request.is_covered(site, known));
    sites.map(|site| or_last_byte(&site.matched)).collect()
}

/// For a call whose places are not found once, or were not shown to the session.
pub(super) fn refuse(
    attempt: &Attempt,
    located: &Located,
    budget: &mut Budget,
) -> Result<Refused, Refusal> {
    let knowledge = attempt.knowledge;
    if let Some((base, at)) = cause_of_conflict(attempt, located) {
        let refused = knowledge.conflict(base, at, REDO_EDIT, budget)?;
        return Ok(with_sites(attempt, refused, located, &Ranges::default(), budget));
    }
    let (refusal, heading, lines) = match located {
        Ok(_) => {
            let mut lines = unseen(attempt, located, &attempt.known());
            if lines.is_empty() {
                lines = unseen(attempt, located, &knowledge.current.all());
            }
            let message = format!(
                "You have not read {} of {}, which this changes.",
                name_lines(knowledge.text, &lines),
                knowledge.case.path
            );
            let refusal = Code::ReadRequired.refuse(message, "Read them, then repeat the call.");
            (refusal, IN_QUESTION, lines)
        }
        Err(miss) => explain_all(attempt, miss),
    };
    let shown = knowledge.show_lines(heading, &lines, budget);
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
        knowledge.show_diff(base.receipt, base.diff(), knowledge.now.version(), 0, budget)
    });
    Ok(knowledge.refuse(refusal, [shown, news.transpose()?.flatten()]))
}

/// The version since which others' changes have spoilt the call, and those changes' lines now.
fn cause_of_conflict<'k, 'a>(
    attempt: &Attempt<'k, 'a>,
    located: &Located,
) -> Option<(&'k Base<'a>, Option<Ranges>)> {
    let Attempt { knowledge, request, .. } = attempt;
    let places: Ranges = match located {
        Ok(sites) => sites.iter().map(|site| site.matched.clone()).collect(),
        Err(Miss::Ambiguous { first, .. }) => first.iter().cloned().collect(),
        Err(Miss::Absent { .. }) => Ranges::default(),
        Err(Miss::TooLarge) => return None,
    };
    for base in &knowledge.bases {
        let meant = request.meant(base, knowledge.case);
        let was_ambiguous =
            matches!(request.edits(), [Replacement { all: false, .. }]) && meant.len() > 1;
        if was_ambiguous && located.is_err() {
            return None;
        }
        let then = whole_lines_of(base.text, &meant.iter().cloned().collect());
        let inside = |at: usize| at > 0 && then.covers(&(at - 1..at + 1));
        let hunks = base.diff().hunks().iter();
        let mut hit = hunks
            .filter(|hunk| {
                touches(&then, &hunk.old) || inside(hunk.old.start) || touches(&places, &hunk.new)
            })
            .peekable();
        let spoilt = !meant.is_empty() && (located.is_err() || !knowledge.case.merge);
        if hit.peek().is_some() && (located.is_ok() || !meant.is_empty()) {
            return Some((base, Some(hit.map(|hunk| or_last_byte(&hunk.new)).collect())));
        } else if spoilt && !matches!(located, Err(Miss::Ambiguous { .. })) {
            return Some((base, None));
        }
    }
    None
}

/// As [`explain`], for the first part that is not found and for those after it.
fn explain_all(attempt: &Attempt, first: &Miss) -> (Refusal, &'static str, Ranges) {
    let part = |miss: &Miss| match miss {
        Miss::Absent { hunk, .. } | Miss::Ambiguous { hunk, .. } => Some(hunk.unwrap_or(1) - 1),
        Miss::TooLarge => None,
    };
    let mut rest = attempt.request.clone();
    let mut numbers: Vec<_> = (1..=rest.parts()).collect();
    let (mut refusal, mut heading, mut lines) =
        explain(attempt, first, part(first).unwrap_or(0) + 1);
    let mut missed = part(first);
    for _ in 1..MISSES_LISTED {
        let Some(index) = missed else { break };
        rest.remove_part(index);
        numbers.remove(index);
        let Err(miss) = attempt.locate(&rest) else { break };
        missed = part(&miss);
        let (more, _, near) = explain(attempt, &miss, missed.map_or(0, |index| numbers[index]));
        refusal.message = format!("{} {}", refusal.message, more.message);
        if !refusal.hint.contains(&more.hint) {
            refusal.hint = format!("{} {}", refusal.hint, more.hint);
        }
        (heading, lines) = (IN_QUESTION, lines.union(&near));
    }
    (refusal, heading, lines)
}

/// The refusal for a part that is not found once, and the lines that help to correct it.
fn explain(attempt: &Attempt, miss: &Miss, number: usize) -> (Refusal, &'static str, Ranges) {
    let Knowledge { case, text, .. } = attempt.knowledge;
    let path = case.path;
    let is_patch = matches!(attempt.request, Request::Patch(_));
    let what = match attempt.request.parts() {
        _ if is_patch => format!("Hunk {number}"),
        1 => "The old text".to_owned(),
        _ => format!("The old text of edit {number}"),
    };
    match miss {
        Miss::Absent { nearest, differs, .. } => {
            let code = if is_patch { Code::PatchPreconditionFailed } else { Code::NoMatch };
            let differs = match differs {
                Some(differs) if !case.past.is_secret() => format!(" {differs}"),
                _ => String::new(),
            };
            let refusal = code.refuse(
                format!("{what} is not in {path}.{differs}"),
                "Quote the file's text exactly, white space included.",
            );
            (refusal, "The nearest lines in", nearest.iter().cloned().collect())
        }
        Miss::Ambiguous { count, first, .. } => {
            let lines: Ranges = first.iter().cloned().collect();
            let hint = match is_patch {
                true => "Give the hunk more lines of context.",
                false => {
                    "Quote more of the lines around the one that you mean, or set `replace_all`."
                }
            };
            let message = format!(
                "{what} matches {count} places in {path}, starting with {}.",
                name_lines(text, &lines)
            );
            (Code::AmbiguousMatch.refuse(message, hint), "The first matches in", lines)
        }
        Miss::TooLarge => {
            let message = format!("{path} would grow past the limit of {} bytes.", case.max_bytes);
            let refusal = Code::TooLarge.refuse(message, "Replace fewer places, or with less.");
            (refusal, "", Ranges::default())
        }
    }
}
