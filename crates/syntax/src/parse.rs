//! Parses within bounds, and walks a tree without recursion, since input may nest to any depth.

use std::{
    ops::{ControlFlow, Range},
    time::{Duration, Instant},
};

use onepen_protocol::Ranges;
use onepen_text::Diff;
use tree_sitter::{InputEdit, Node, ParseOptions, ParseState, Point, Tree};

use crate::{
    gaps,
    language::Language,
    recent::{self, Recent},
};

/// A tree takes some fifty times its text in memory. A larger file is seldom written by hand.
pub const PARSED_BYTES_MAX: usize = 1 << 20;
/// For all the parses of one question. The largest file takes a fraction of this, but recovery
/// from errors can take time that grows with the square of the size.
const PARSE_TIME_MAX: Duration = Duration::from_secs(2);
/// Past this many changed places, parsing afresh is quicker than adjusting a tree for each.
const REUSED_HUNKS_MAX: usize = 200;

pub(crate) struct Parser {
    language: Language,
    inner: tree_sitter::Parser,
    deadline: Instant,
}

pub(crate) struct Parsed<'a> {
    pub language: Language,
    pub text: &'a str,
    tree: Tree,
}

/// Whether a file of this name and size is one that the parser reads.
pub fn is_parsed(path: &str, bytes: usize) -> bool {
    bytes <= PARSED_BYTES_MAX && Language::of(path).is_some()
}

/// Whether the grammar accepts a text. `None` if the parser has nothing to say of it.
pub fn parses(path: &str, text: &str) -> Option<bool> {
    Some(!Parser::for_path(path)?.parse(text)?.root().has_error())
}

impl Parser {
    pub(crate) fn for_path(path: &str) -> Option<Self> {
        Some(Self::new(Language::of(path)?, Instant::now() + PARSE_TIME_MAX))
    }

    fn new(language: Language, deadline: Instant) -> Self {
        let mut inner = tree_sitter::Parser::new();
        inner.set_language(&language.grammar()).expect("the grammars suit this tree-sitter");
        Self { language, inner, deadline }
    }

    /// A parser for code inside this one's text, which shares its time.
    pub(crate) fn nested(&self, language: Language) -> Self {
        Self::new(language, self.deadline)
    }

    pub(crate) fn language(&self) -> Language {
        self.language
    }

    /// `None` past a bound.
    pub(crate) fn parse<'a>(&mut self, text: &'a str) -> Option<Parsed<'a>> {
        self.run(text, None)
    }

    /// As [`parse`](Self::parse), starting from the tree that this last gave for the file. A tree with
    /// errors is neither kept nor trusted, since the way to it can shape it.
    pub(crate) fn parse_next<'a>(&mut self, path: &str, text: &'a str) -> Option<Parsed<'a>> {
        let reused = recent::take(path).and_then(|Recent { text: last, tree, .. }| {
            self.parse_like(&Parsed { language: self.language, text: &last, tree }, text)
        });
        let parsed = reused.filter(|it| !it.root().has_error()).or_else(|| self.parse(text))?;
        if !parsed.root().has_error() {
            recent::keep(path, text, &parsed.tree);
        }
        Some(parsed)
    }

    /// As [`parse`](Self::parse), reusing what `text` has in common with one that is parsed.
    pub(crate) fn parse_like<'a>(&mut self, like: &Parsed, text: &'a str) -> Option<Parsed<'a>> {
        let diff = Diff::new(like.text, text);
        if diff.hunks().len() > REUSED_HUNKS_MAX
            || diff.changes_endings()
            || self.language == Language::LaxJson
        {
            return self.parse(text);
        }
        let mut tree = like.tree.clone();
        let (mut start, mut done) = (Point::default(), 0);
        for hunk in diff.hunks() {
            start = advance(start, &text[done..hunk.new.start]);
            done = hunk.new.start;
            tree.edit(&InputEdit {
                start_byte: hunk.new.start,
                old_end_byte: hunk.new.start + hunk.old.len(),
                new_end_byte: hunk.new.end,
                start_position: start,
                old_end_position: advance(start, &like.text[hunk.old.clone()]),
                new_end_position: advance(start, &text[hunk.new.clone()]),
            });
        }
        self.run(text, Some(&tree))
    }

    fn run<'a>(&mut self, text: &'a str, old: Option<&Tree>) -> Option<Parsed<'a>> {
        if text.len() > PARSED_BYTES_MAX {
            return None;
        }
        let deadline = self.deadline;
        let mut check = |_: &ParseState| match Instant::now() < deadline {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let shown = gaps::hide(self.language, text);
        let mut read = |offset: usize, _| shown.as_bytes().get(offset..).unwrap_or_default();
        // A parse that was stopped would otherwise be resumed, on another text.
        self.inner.reset();
        let options = ParseOptions::new().progress_callback(&mut check);
        let tree = self.inner.parse_with_options(&mut read, old, Some(options))?;
        Some(Parsed { language: self.language, text, tree })
    }
}

fn advance(from: Point, text: &str) -> Point {
    match text.rfind('\n') {
        Some(last) => Point::new(from.row + text.matches('\n').count(), text.len() - last - 1),
        None => Point::new(from.row, from.column + text.len()),
    }
}

impl<'a> Parsed<'a> {
    pub(crate) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(crate) fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The text of a node's field, which is empty if it has none.
    pub(crate) fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.source(child))
    }

    /// Visits nodes in order, each with its parent. `visit` says whether to go into one.
    pub(crate) fn walk<'t>(&'t self, mut visit: impl FnMut(Node<'t>, Option<Node<'t>>) -> bool) {
        let (mut cursor, mut parents) = (self.tree.walk(), Vec::new());
        loop {
            let node = cursor.node();
            if visit(node, parents.last().copied()) && cursor.goto_first_child() {
                parents.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                parents.pop();
            }
        }
    }
}

/// A node's named children, without comments.
pub(crate) fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub(crate) fn touches(ranges: &Ranges, range: &Range<usize>) -> bool {
    ranges.within(range).next().is_some()
}

/// Where `new` differs from `old`, with the nearest code on each side: a change can spoil what it
/// only borders on, as by taking a function's body away.
pub(crate) fn around_changes(old: &str, new: &str) -> Ranges {
    widened(new, Diff::new(old, new).hunks().iter().map(|hunk| hunk.new.clone()))
}

pub(crate) fn widened(text: &str, ranges: impl Iterator<Item = Range<usize>>) -> Ranges {
    let mut done = 0;
    let widen = |range: Range<usize>| {
        let from = done.min(range.start);
        let start = from + text[from..range.start].trim_end().len();
        if range.end >= done {
            done = text.len() - text[range.end..].trim_start().len();
        }
        start.saturating_sub(1)..done + 1
    };
    ranges.map(widen).collect()
}

/// The bytes of white space that a line starts with.
pub(crate) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}
