//! Whether combining two changes did a harm that neither did alone.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    ops::Range,
};

use onepen_protocol::{Ranges, printable};
use onepen_text::{line_at, whole_lines};

use crate::{
    errors::errors,
    language::Language,
    names::repeats,
    notebook,
    parse::{Parsed, Parser, around_changes, touches},
};

/// How much of a name a message quotes.
const QUOTED_BYTES: usize = 80;
/// Errors are told apart by their lines, and a minified file has one line for all of them.
const COMPARED_BYTES: usize = 200;
/// A file with more syntax errors than this is not in the language that its name says.
const UNRELIABLE_PAST: usize = 3;

/// What is wrong with a result. Displays as a noun phrase: "a syntax error at line 12".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The line, from 1, of the result's first new syntax error.
    pub error_line: Option<usize>,
    /// The names that the result defines, imports or has as keys twice, fit to print.
    pub doubled: Vec<String>,
    /// Where all that is in the result.
    pub places: Ranges,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 8;
        let error = self.error_line.map(|line| format!("a syntax error at line {line}"));
        let doubled = self.doubled.iter().take(NAMED).map(|name| format!("`{name}` twice"));
        let more = self.doubled.get(NAMED..).filter(|more| !more.is_empty());
        let more = more.map(|more| format!("{} more names twice", more.len()));
        f.write_str(&error.into_iter().chain(doubled).chain(more).collect::<Vec<_>>().join(" and "))
    }
}

/// The syntax errors and the doubled definitions, imports and keys of `result` that none of its
/// inputs has. `result` combines `mine` and `theirs`, which are both changes of `base`.
///
/// An undo passes the file after the change as `base`, the file before it as `mine`, and the file
/// now as `theirs`. A partial commit passes the file before the change, after it, and as committed.
pub fn veto(path: &str, [base, mine, theirs]: [&str; 3], result: &str) -> Option<Fault> {
    if [base, mine, theirs].contains(&result) {
        return None;
    }
    let mut parser = Parser::for_path(path)?;
    let parsed = parser.parse_next(path, result)?;
    judge(&mut parser, [base, mine, theirs], &parsed)
}

pub(crate) fn judge(parser: &mut Parser, inputs: [&str; 3], result: &Parsed) -> Option<Fault> {
    let [base, mine, theirs] = inputs;
    // Whatever is far from the changes of one side was in the other side's text already.
    let suspects = Findings::of(parser, result, &around_changes(theirs, result.text));
    if suspects.is_empty() {
        return None;
    }
    let parsed_theirs = parser.parse_like(result, theirs)?;
    // Most suspects are old faults that merely lie around the change.
    let old = Findings::of(parser, &parsed_theirs, &around_changes(result.text, theirs));
    if suspects.doubles.keys().all(|name| suspects.surplus(name) <= old.surplus(name))
        && suspects.error_lines(result.text).is_subset(&old.error_lines(theirs))
    {
        return None;
    }
    let mut study = |text| {
        let parsed = parser.parse_like(result, text)?;
        // The slower search of the whole file is needed only to count what was found.
        let reach = if suspects.has_only_errors_of_grammar(result) { 0 } else { text.len() };
        Some(Findings::of(parser, &parsed, &Ranges::of(0..reach)))
    };
    let found = [study(base)?, study(mine)?, study(theirs)?];
    let all = Findings::of(parser, result, &Ranges::of(0..result.text.len()));
    // Each side may bring its own faults.
    let allowed = |count: &dyn Fn(&Findings) -> usize| {
        let [base, mine, theirs] = found.each_ref().map(count);
        (mine + theirs).saturating_sub(base).max(base).max(mine).max(theirs)
    };

    let known = found.iter().zip(inputs).flat_map(|(found, text)| found.error_lines(text));
    let known: HashSet<_> = known.collect();
    let is_new = |error: &&Range<usize>| !known.contains(line_of(result.text, error));
    let has_more = suspects.errors.len() > allowed(&|found| found.errors.len());
    // Where a grammar already fails, as on C++ in a header, its count of errors means little.
    let is_reliable = found[0].errors.len() <= UNRELIABLE_PAST;
    let error = if has_more && is_reliable { suspects.errors.iter().find(is_new) } else { None };
    let mut doubles: Vec<_> = suspects.doubles.iter().collect();
    doubles.retain(|(name, _)| all.surplus(name) > allowed(&|found| found.surplus(name)));
    doubles.sort_by_key(|(name, copies)| (copies[0][0].start, *name));
    if error.is_none() && doubles.is_empty() {
        return None;
    }
    let copies = doubles.iter().flat_map(|(_, copies)| copies.iter().flatten());
    Some(Fault {
        error_line: error.map(|error| line_at(result.text, error.start)),
        doubled: doubles.iter().map(|(name, _)| quoted(name)).collect(),
        places: copies
            .chain(error)
            .map(|place| place.start..place.end.max(place.start + 1))
            .collect(),
    })
}

pub(crate) fn quoted(name: &str) -> String {
    printable(&name[..name.floor_char_boundary(QUOTED_BYTES)])
}

/// The start of the line in which an error starts.
pub(crate) fn line_of<'a>(text: &'a str, error: &Range<usize>) -> &'a str {
    let at = text.floor_char_boundary(error.start);
    let from = text.floor_char_boundary(at.saturating_sub(COMPARED_BYTES));
    let near = &text[from..text.floor_char_boundary(at + COMPARED_BYTES)];
    near[whole_lines(near, &(at - from..at - from + 1))].trim()
}

/// The faults of one text.
#[derive(Default)]
struct Findings {
    errors: Vec<Range<usize>>,
    /// For each name, its copies in each scope that has several.
    doubles: HashMap<String, Vec<Vec<Range<usize>>>>,
}

impl Findings {
    /// All errors that the grammar reports, and the other faults `near` changes.
    fn of(parser: &Parser, parsed: &Parsed, near: &Ranges) -> Self {
        let mut found = Self { errors: errors(parsed, near), ..Self::default() };
        parsed.walk(|node, parent| {
            let is_near = !node.is_error() && touches(near, &node.byte_range());
            if is_near && node.named_child_count() > 0 {
                for (name, copies) in repeats(parsed, node, parent) {
                    if touches(near, &(copies[0].start..copies[copies.len() - 1].end)) {
                        found.doubles.entry(name).or_default().push(copies);
                    }
                }
            }
            is_near
        });
        if parsed.language == Language::Notebook {
            found.add_cells(parser, parsed, near);
        }
        found
    }

    fn add_cells(&mut self, parser: &Parser, parsed: &Parsed, near: &Ranges) {
        let mut python = parser.nested(Language::Python);
        for cell in notebook::python_cells(parsed, near) {
            let Some(code) = python.parse(&cell.code) else { continue };
            let found = Self::of(&python, &code, &Ranges::of(0..cell.code.len()));
            self.errors.extend(found.errors.iter().map(|error| cell.in_notebook(error)));
            for (name, scopes) in found.doubles {
                let moved = |copies: &Vec<_>| copies.iter().map(|c| cell.in_notebook(c)).collect();
                self.doubles.entry(name).or_default().extend(scopes.iter().map(moved));
            }
        }
    }

    fn is_empty(&self) -> bool {
        self.errors.is_empty() && self.doubles.is_empty()
    }

    fn has_only_errors_of_grammar(&self, parsed: &Parsed) -> bool {
        self.doubles.is_empty() && self.errors == errors(parsed, &Ranges::default())
    }

    fn error_lines<'a>(&self, text: &'a str) -> HashSet<&'a str> {
        self.errors.iter().map(|error| line_of(text, error)).collect()
    }

    /// How many copies of a name are too many.
    fn surplus(&self, name: &str) -> usize {
        self.doubles.get(name).into_iter().flatten().map(|copies| copies.len() - 1).sum()
    }
}
