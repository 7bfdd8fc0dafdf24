//! Looks at one change of a file, at a cost that follows the change rather than the file.

use std::{collections::HashSet, ops::Range};

use onepen_protocol::Ranges;
use onepen_text::{Diff, Replaced, line_at};

use crate::{
    errors::errors,
    functions::changed_functions,
    outline::{Change, Detail, outline},
    parse::{PARSED_BYTES_MAX, Parsed, Parser, indent, widened},
    veto::line_of,
};

/// Each place of an outline costs a pass over the file, so with more it is parsed whole.
const OUTLINED_PLACES_MAX: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Review {
    /// The line, from 1, of the first syntax error, if the file had none before.
    pub broke_at: Option<usize>,
    /// The functions that the change is in, fit to print.
    pub functions: Vec<String>,
}

pub fn review(path: &str, before: &str, after: &str) -> Review {
    if before == after || before.len().max(after.len()) > PARSED_BYTES_MAX {
        return Review::default();
    }
    let parser = Parser::for_path(path);
    parser.and_then(|mut parser| study(&mut parser, before, after)).unwrap_or_default()
}

fn study(parser: &mut Parser, before: &str, after: &str) -> Option<Review> {
    let diff = Diff::new(before, after);
    let changes = |side: fn(&Replaced) -> &Range<usize>| -> Vec<_> {
        let change = |hunk: &Replaced| {
            let lines = before[hunk.old.clone()].lines().chain(after[hunk.new.clone()].lines());
            let depth = lines.filter(|line| !line.trim().is_empty()).map(indent).min();
            Change { lines: side(hunk).clone(), depth: depth.unwrap_or(0) }
        };
        diff.hunks().iter().map(change).collect()
    };
    let (language, new) = (parser.language(), changes(|hunk| &hunk.new));
    let sound = |parsed: &Parsed, changes: &[Change]| Review {
        broke_at: None,
        functions: changed_functions(parsed, changes),
    };
    if new.len() <= OUTLINED_PLACES_MAX {
        for detail in [Detail::Statements, Detail::Items] {
            let part = outline(language, after, &new, detail);
            let parsed = parser.parse(&part.text)?;
            let found = errors_near(&parsed, &part.changes);
            if found.is_empty() {
                return Some(sound(&parsed, &part.changes));
            }
            // Code that the grammar cannot read must not cost a whole parse at every edit.
            if matches!(detail, Detail::Items) {
                let old = outline(language, before, &changes(|hunk| &hunk.old), detail);
                let known = errors_near(&parser.parse_like(&parsed, &old.text)?, &old.changes);
                let known: HashSet<_> = known.iter().map(|at| line_of(&old.text, at)).collect();
                if found.iter().all(|error| known.contains(line_of(&part.text, error))) {
                    return Some(sound(&parsed, &part.changes));
                }
            }
        }
    }
    let parsed = parser.parse(after)?;
    let mut review = sound(&parsed, &new);
    if let Some(error) = errors_near(&parsed, &new).first()
        && errors(&parser.parse_like(&parsed, before)?, &Ranges::of(0..before.len())).is_empty()
    {
        review.broke_at = Some(line_at(after, error.start));
    }
    Some(review)
}

fn errors_near(parsed: &Parsed, changes: &[Change]) -> Vec<Range<usize>> {
    errors(parsed, &widened(parsed.text, changes.iter().map(|change| change.lines.clone())))
}
