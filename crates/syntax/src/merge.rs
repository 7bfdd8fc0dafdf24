//! The merge behind every tool: by lines, with two insertions at one place, and the veto.

use onepen_protocol::Ranges;
use onepen_text::{Conflict, Diff, merge_with, or_last_byte};

use crate::{
    insertions::Insertions,
    parse::{Parser, touches},
    veto::{Fault, judge},
};

/// Why two changes do not merge. At least one of the first two fields says so.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub conflicts: Vec<Conflict>,
    /// What the parser finds wrong. Beside conflicts, it looks only for doubled names.
    pub fault: Option<Fault>,
    /// The lines of `theirs` that are in the way.
    pub lines: Ranges,
}

/// Merges `mine` and `theirs`, which are both changes of `base`.
pub fn merge(path: &str, [base, mine, theirs]: [&str; 3]) -> Result<String, Rejection> {
    let mut parser = Parser::for_path(path);
    let mut insertions = Insertions::new(path, mine, theirs);
    let mut joined = Vec::new();
    let (text, mut conflicts) = merge_with(base, mine, theirs, |conflict| {
        insertions.join(&mut parser, base, conflict).inspect(|_| joined.push(conflict.clone()))
    });
    let mut fault = match &mut parser {
        Some(parser) if ![base, mine, theirs].contains(&text.as_str()) => {
            let parsed = match insertions.parsed_theirs() {
                Some(theirs) => parser.parse_like(theirs, &text),
                None => parser.parse_next(path, &text),
            };
            // Two insertions stay only if the parser has seen the result.
            let is_sound = |parsed| insertions.kept_their_functions(base, parsed);
            if conflicts.is_empty() && !joined.is_empty() && !parsed.as_ref().is_some_and(is_sound)
            {
                conflicts = joined;
            }
            parsed.and_then(|parsed| judge(parser, [base, mine, theirs], &parsed))
        }
        _ => None,
    };
    // The text lacks a part of `mine`, which may be all that is wrong with its syntax.
    if !conflicts.is_empty() {
        fault = fault.filter(|fault| fault.error_line.is_none());
    }
    if conflicts.is_empty() && fault.is_none() {
        return Ok(text);
    }
    Err(Rejection::new(conflicts, fault, [base, theirs, &text]))
}

impl Rejection {
    /// `texts` are the base, theirs, and the result in which `fault` was found.
    pub fn new(conflicts: Vec<Conflict>, fault: Option<Fault>, texts: [&str; 3]) -> Self {
        let in_conflict = conflicts.iter().map(|conflict| or_last_byte(&conflict.theirs));
        let at_fault = fault.iter().flat_map(|fault| blame(fault, texts));
        Self { lines: in_conflict.chain(at_fault).collect(), conflicts, fault }
    }
}

/// The changes of `theirs` that a fault of the result lies in, or else the one nearest to it.
fn blame(fault: &Fault, [base, theirs, result]: [&str; 3]) -> Vec<std::ops::Range<usize>> {
    let places = Diff::new(result, theirs).carry(&fault.places);
    let diff = Diff::new(base, theirs);
    let changed = diff.hunks().iter().map(|hunk| or_last_byte(&hunk.new));
    let inside: Vec<_> = changed.clone().filter(|lines| touches(&places, lines)).collect();
    if !inside.is_empty() {
        return inside.iter().flat_map(|lines| places.within(lines)).collect();
    }
    let at = places.iter().chain(fault.places.iter()).next().map_or(0, |place| place.start);
    changed.min_by_key(|lines| lines.start.abs_diff(at)).into_iter().collect()
}
