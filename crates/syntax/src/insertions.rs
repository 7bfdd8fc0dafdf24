//! Keeps two insertions at one place, where each is whole and their order does not matter.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use onepen_text::{Conflict, Diff, same_lines, whole_lines};
use tree_sitter::Node;

use crate::{
    effects::Effects,
    functions::changed_functions,
    language::{Language, stem_and_extension},
    names::Names,
    outline::Change,
    parse::{Parsed, Parser, indent},
};

/// A diff puts an insertion as far down as it can, and so may start it inside a definition. It is
/// moved back by this many lines at most.
const SHIFTS_MAX: usize = 32;

/// How an import starts in the languages that have no grammar here.
const IMPORTS: &[&str] =
    &["#include ", "#import ", "import ", "require ", "require_relative ", "use ", "using "];

/// Kinds of node, over all grammars.
const OPTIONAL: &[&str] = &["optional_parameter", "assignment_pattern"];
const LISTS: &[&str] = &["list", "set", "array", "array_expression", "block_sequence"];
const LISTS_OF_NAMES: &[&str] =
    &["import_from_statement", "use_list", "named_imports", "export_clause"];
const BODIES: &[&str] =
    &["block", "statement_block", "statement_list", "compound_statement", "constructor_body"];
const TOP_LEVELS: &[&str] = &[
    "module",
    "program",
    "source_file",
    "translation_unit",
    "preproc_ifdef",
    "document",
    "class_body",
    "interface_body",
    "declaration_list",
];

pub(crate) struct Insertions<'a> {
    is_prose: bool,
    /// Mine, then theirs.
    texts: [&'a str; 2],
    /// Parsed when first needed. The inner `None` is past a bound.
    parsed: Option<Option<[Parsed<'a>; 2]>>,
}

/// One side's inserted lines.
struct Insertion<'a> {
    text: &'a str,
    /// How many lines higher its first item really starts.
    shift: usize,
    /// The lines of each item, as offsets of `text`, if it is not shifted.
    items: Vec<(Range<usize>, Kind)>,
    /// The indentation of its first item and of its last.
    depths: (usize, usize),
    effects: Effects<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// An import, a definition, a key, or a parameter with a default.
    Entry,
    /// Of a list, in which a repeat may be meant.
    Element,
    /// A comment, an attribute or a separator.
    Attached,
    /// Lines inside a comment or a docstring, or of a file of prose.
    Prose,
    Statement,
}

impl<'a> Insertions<'a> {
    pub(crate) fn new(path: &str, mine: &'a str, theirs: &'a str) -> Self {
        let (stem, extension) = stem_and_extension(path);
        let is_prose = match extension.as_str() {
            "md" | "mdx" | "markdown" | "rst" | "adoc" | "gitignore" => true,
            "txt" => !["requirements", "constraints", "cmakelists"]
                .iter()
                .any(|it| path.to_lowercase().contains(it)),
            "" => ["changelog", "changes", "news", "history", "authors"].contains(&stem.as_str()),
            _ => false,
        };
        Self { is_prose, texts: [mine, theirs], parsed: None }
    }

    pub(crate) fn parsed_theirs(&self) -> Option<&Parsed<'a>> {
        self.parsed.as_ref()?.as_ref().map(|[_, theirs]| theirs)
    }

    /// Whether each side's lines are in the same functions in `result` as in its own text. Where one
    /// splits a function in two, a diff can take the other's lines along to the wrong half.
    pub(crate) fn kept_their_functions(&self, base: &str, result: &Parsed) -> bool {
        let Some(Some(sides)) = &self.parsed else { return true };
        let functions = |parsed: &Parsed, old: &str| {
            let diff = Diff::new(old, parsed.text);
            let added = diff.hunks().iter().filter(|hunk| !hunk.new.is_empty());
            let changes = added.map(|hunk| Change { lines: hunk.new.clone(), depth: 0 });
            changed_functions(parsed, &changes.collect::<Vec<_>>())
        };
        let all = functions(result, "");
        [(0, 1), (1, 0)].into_iter().all(|(own, other)| {
            let (meant, got) = (functions(&sides[own], base), functions(result, sides[other].text));
            let has_left = meant.iter().any(|name| !got.contains(name) && all.contains(name));
            !has_left || got.iter().all(|name| meant.contains(name))
        })
    }

    /// The lines that take the place of a conflict, if it is two insertions that can both stay.
    pub(crate) fn join(
        &mut self,
        parser: &mut Option<Parser>,
        base: &str,
        conflict: &Conflict,
    ) -> Option<String> {
        let [mine, theirs] = self.texts;
        let mut added = [conflict.mine.clone(), conflict.theirs.clone()];
        // To add to a list, both may have given its last line a comma, or a break.
        let mut head = "";
        if !conflict.base.is_empty() {
            let last = base[conflict.base.clone()].trim_end();
            for (text, added) in [mine, theirs].into_iter().zip(&mut added) {
                head = text[added.clone()].split_inclusive('\n').next()?;
                if !matches!(head.trim_end().strip_prefix(last), Some("" | ",")) {
                    return None;
                }
                added.start += head.len();
            }
            if !same_lines(&mine[conflict.mine.start..added[0].start], head) {
                return None;
            }
        }
        let texts = [0, 1].map(|side| &self.texts[side][added[side].clone()]);
        let [mine, theirs] = if self.is_prose {
            texts.map(Insertion::of_prose)
        } else if parser.is_none() {
            [Insertion::of_imports(texts[0])?, Insertion::of_imports(texts[1])?]
        } else {
            let parser = parser.as_mut()?;
            let parsed = self.parsed.get_or_insert_with(|| {
                let theirs = parser.parse(theirs)?;
                Some([parser.parse_like(&theirs, mine)?, theirs])
            });
            let ([mine, theirs], [my_lines, their_lines]) = (parsed.as_ref()?, added);
            [Insertion::of_code(mine, my_lines)?, Insertion::of_code(theirs, their_lines)?]
        };
        let lacks_comma = head.trim_end().ends_with(',') && !theirs.text.trim_end().ends_with(',');
        Some(head.to_owned() + &combine(&mine, &theirs, lacks_comma)?)
    }
}

fn combine(mine: &Insertion, theirs: &Insertion, lacks_comma: bool) -> Option<String> {
    if !mine.effects.commute_with(&theirs.effects) {
        return None;
    }
    let rest = mine.without_items_of(theirs)?;
    if rest.trim().is_empty() {
        return Some(theirs.text.to_owned());
    }
    // What continues the block above comes first. The comma goes on a line of mine, so that every
    // line of theirs stays as it is.
    let rank = |side: &Insertion| (side.shift, side.depths.0);
    let mine_first = lacks_comma || rank(mine) > rank(theirs);
    let (first, second) = if mine_first { (mine, theirs) } else { (theirs, mine) };
    // The second would otherwise become a part of the first's last item.
    if second.depths.0 > first.depths.1 {
        return None;
    }
    let (first, second) = if mine_first { (&*rest, theirs.text) } else { (theirs.text, &*rest) };
    let mut lines = first.to_owned();
    if lacks_comma && !first.trim_end().ends_with(',') {
        lines.insert(first.trim_end().len(), ',');
    }
    if !lines.ends_with('\n') {
        lines.push('\n');
    }
    Some(lines + second)
}

impl<'a> Insertion<'a> {
    fn of_prose(text: &'a str) -> Self {
        // An entry of a list goes on until the next.
        let (mut items, mut end) = (Vec::<(Range<usize>, Kind)>::new(), 0);
        for line in text.split_inclusive('\n') {
            end += line.len();
            let is_entry =
                line.starts_with(['-', '*', '+']) && line.contains(char::is_alphanumeric);
            match items.last_mut() {
                Some((entry, _)) if !is_entry => entry.end = end,
                _ => items.push((end - line.len()..end, Kind::Prose)),
            }
        }
        // Under a heading or a sentence of its own, an equal entry says something else.
        if text.lines().any(|line| line.starts_with(|it: char| !"-*+ \t".contains(it))) {
            items.clear();
        }
        let is_heading =
            |line: &str| line.trim_start_matches('#').starts_with(' ') && line.starts_with('#');
        let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let depths = (usize::from(!is_heading(first)), usize::from(!text.lines().any(is_heading)));
        Self { text, shift: 0, items, depths, effects: Effects::default() }
    }

    /// With no parser, only lines that each import something are known to be whole.
    fn of_imports(text: &'a str) -> Option<Self> {
        let (mut items, mut end) = (Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            end += line.len();
            let is_whole = !line.trim_end().ends_with([',', '(', '{', '\\']);
            if !is_whole || !IMPORTS.iter().any(|start| line.starts_with(start)) {
                return None;
            }
            items.push((end - line.len()..end, Kind::Entry));
        }
        Some(Self { text, shift: 0, items, depths: (0, 0), effects: Effects::default() })
    }

    /// `None` unless the lines are whole items, of kinds that can stand in any order.
    fn of_code(parsed: &Parsed<'a>, lines: Range<usize>) -> Option<Self> {
        let (all, text) = (parsed.text, &parsed.text[lines.clone()]);
        let mut at = lines;
        for shift in 0..SHIFTS_MAX {
            if let Some(found) = items(parsed, &at) {
                let in_text = |(place, kind): &(Range<usize>, Kind)| {
                    let lines = whole_lines(all, place);
                    (lines.start - at.start..lines.end - at.start, *kind)
                };
                let mut code = found.iter().filter(|(_, kind)| *kind != Kind::Attached);
                let depth = |(place, _): &(Range<usize>, Kind)| match parsed.language {
                    // A key belongs to the last table above it.
                    Language::Toml => usize::from(!all[place.clone()].starts_with('[')),
                    _ => indent(&all[whole_lines(all, place)]),
                };
                let first = code.next().or(found.first()).map_or(0, depth);
                let depths = (first, code.next_back().map_or(first, depth));
                let items =
                    if shift == 0 { found.iter().map(in_text).collect() } else { Vec::new() };
                let statements = found.iter().filter(|(_, kind)| *kind == Kind::Statement);
                let statements: Vec<_> = statements.map(|(place, _)| place.clone()).collect();
                let effects = Effects::of(parsed, &statements);
                return Some(Self { text, shift, items, depths, effects });
            }
            let line_above =
                |offset: usize| Some(whole_lines(all, &(offset.checked_sub(1)?..offset)));
            let (above, last) = (line_above(at.start)?, line_above(at.end)?);
            if !same_lines(&all[above.clone()], &all[last.clone()]) {
                return None;
            }
            at = above.start..last.start;
        }
        None
    }

    /// These lines, less the items that `other` has too. `None` if it has a statement or an element
    /// of these, or attributes are involved: one of the two may or may not be meant to go.
    fn without_items_of(&self, other: &Self) -> Option<String> {
        let key = |text: &str| text.trim().trim_end_matches(',').replace('\r', "");
        let theirs: HashSet<_> =
            other.items.iter().map(|(at, _)| key(&other.text[at.clone()])).collect();
        let has_attribute = |it: &Self| {
            it.items
                .iter()
                .any(|(at, kind)| *kind == Kind::Attached && it.text[at.clone()].contains("#["))
        };
        let (mut rest, mut done) = (String::new(), 0);
        for (lines, kind) in &self.items {
            if lines.start < done || !theirs.contains(&key(&self.text[lines.clone()])) {
                continue;
            }
            match kind {
                Kind::Attached => {}
                Kind::Statement | Kind::Element => return None,
                _ if has_attribute(self) || has_attribute(other) => return None,
                _ => {
                    rest.push_str(&self.text[done..lines.start]);
                    done = lines.end;
                }
            }
        }
        Some(rest + &self.text[done..])
    }
}

/// The largest nodes that make up `lines`.
fn items(parsed: &Parsed, lines: &Range<usize>) -> Option<Vec<(Range<usize>, Kind)>> {
    let trimmed = |range: Range<usize>| {
        let text = parsed.text.get(range.clone()).unwrap_or_default();
        let start = range.end - text.trim_start().len();
        start..start + text.trim().len()
    };
    let (lines, mut found, mut is_whole) = (trimmed(lines.clone()), Vec::new(), true);
    let mut above = HashMap::new();
    parsed.walk(|node, parent| {
        if node.end_byte() <= lines.start || node.start_byte() >= lines.end {
            return false;
        }
        let place = trimmed(node.byte_range());
        if place.is_empty() || place.end <= lines.start {
            return false;
        }
        match parent {
            Some(parent) if lines.start <= place.start && place.end <= lines.end => {
                let kind = kind_of(parsed, node, parent, above[&parent.id()]);
                is_whole &= kind.is_some() && !node.has_error();
                found.extend(kind.map(|kind| (place, kind)));
                false
            }
            _ if is_prose(parsed, node, parent)
                && place.start < lines.start
                && lines.end < place.end =>
            {
                found.push((lines.clone(), Kind::Prose));
                false
            }
            _ => {
                is_whole &= node.child_count() > 0 && !node.is_error();
                above.insert(node.id(), parent);
                true
            }
        }
    });
    is_whole.then_some(found)
}

/// Whether a node is a comment or a docstring.
fn is_prose(parsed: &Parsed, node: Node, parent: Option<Node>) -> bool {
    let stands_alone = || parent.is_some_and(|parent| parent.kind() == "expression_statement");
    node.kind().ends_with("comment")
        || node.kind() == "string" && stands_alone() && parsed.source(node).len() > 6
}

fn kind_of(parsed: &Parsed, node: Node, scope: Node, above: Option<Node>) -> Option<Kind> {
    let (kind, scope_kind) = (node.kind(), scope.kind());
    if kind.ends_with("comment") || matches!(kind, "," | ";" | "attribute_item") {
        return Some(Kind::Attached);
    }
    // One case of a switch may fall into the next.
    if !node.is_named()
        || kind.contains("case")
        || kind.starts_with("switch_") && kind != "switch_statement"
    {
        return None;
    }
    // Callers rely on the order of any other parameter.
    if scope_kind.contains("parameter") || scope_kind.contains("argument") {
        let is_optional = OPTIONAL.contains(&kind) || !parsed.field(node, "value").is_empty();
        return is_optional.then_some(Kind::Entry);
    }
    let is_local = kind.ends_with("declaration")
        && kind != "import_declaration"
        && BODIES.contains(&scope_kind);
    if LISTS.contains(&scope_kind) {
        return Some(Kind::Element);
    }
    if LISTS_OF_NAMES.contains(&scope_kind)
        || !is_local && !Names::new(parsed, scope, above).of(node).is_empty()
    {
        return Some(Kind::Entry);
    }
    // Elsewhere, as among the arms of a `match` or the clauses of an `if`, the first one wins.
    (BODIES.contains(&scope_kind) || TOP_LEVELS.contains(&scope_kind)).then_some(Kind::Statement)
}
