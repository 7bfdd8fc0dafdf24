//! Finds syntax errors: those that a grammar reports, and those that it is known to let through.

use std::ops::Range;

use onepen_protocol::Ranges;
use tree_sitter::Node;

use crate::{
    language::Language,
    parse::{Parsed, parts, touches},
};

/// The errors in order. Those that the grammar lets through are looked for only `near` changes.
pub(crate) fn errors(parsed: &Parsed, near: &Ranges) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    parsed.walk(|node, parent| {
        if is_beyond_grammar(parsed, node) {
            return false;
        }
        if node.is_error() || node.is_missing() {
            found.push(node.byte_range());
            return false;
        }
        let is_near = parent.is_none() || touches(near, &node.byte_range());
        if is_near && !node.has_error() {
            found.extend(let_through(parsed, node).map(|node| node.byte_range()));
        }
        // A missing token may be one that the tree hides.
        if node.has_error() && !node.children(&mut node.walk()).any(|child| child.has_error()) {
            found.push(node.byte_range());
        }
        is_near || node.has_error()
    });
    found.sort_by_key(|range| range.start);
    found
}

/// A macro of C's may take a type, or any other words.
fn is_beyond_grammar(parsed: &Parsed, node: Node) -> bool {
    let count = |bracket| parsed.source(node).matches(bracket).count();
    matches!(parsed.language, Language::C | Language::Header)
        && node.has_error()
        && node.kind() == "argument_list"
        && count('(') == count(')')
}

fn let_through<'t>(parsed: &Parsed, node: Node<'t>) -> Option<Node<'t>> {
    match (parsed.language, node.kind()) {
        (Language::Json | Language::LaxJson | Language::Notebook, "document") => {
            parts(node).get(1).copied()
        }
        (Language::Python, "module" | "block") => misindented(parsed, node),
        (Language::Python, "parameters") => misplaced_parameter(parsed, node),
        (Language::Python, "argument_list") => misplaced_argument(node),
        (Language::Python, "try_statement") if parts(node).len() < 2 => Some(node),
        (Language::Python, _) => {
            let is_empty = |child: &Node| child.kind() == "block" && parts(*child).is_empty();
            parts(node).iter().any(is_empty).then_some(node)
        }
        _ => None,
    }
}

/// A statement that starts a line, in another column than the others of its block.
fn misindented<'t>(parsed: &Parsed, block: Node<'t>) -> Option<Node<'t>> {
    let mut column = (block.kind() == "module").then_some(0);
    parts(block).into_iter().find(|statement| {
        let (start, own) = (statement.start_byte(), statement.start_position().column);
        let before = parsed.text.as_bytes()[start - own..start].iter();
        let starts_line = before.rev().all(|byte| matches!(byte, b' ' | b'\t'));
        starts_line && *column.get_or_insert(own) != own
    })
}

/// A parameter without a default after one that has one, or any after `**rest`.
fn misplaced_parameter<'t>(parsed: &Parsed, parameters: Node<'t>) -> Option<Node<'t>> {
    let (mut has_default, mut by_keyword, mut has_ended) = (false, false, false);
    parts(parameters).into_iter().find(|parameter| {
        let source = parsed.source(*parameter);
        let (is_rest, is_starred) = (source.starts_with("**"), source.starts_with('*'));
        let is_required = !is_starred && source != "/" && !parameter.kind().contains("default");
        let is_misplaced = has_ended
            || is_required && has_default && !by_keyword
            || is_starred && !is_rest && by_keyword;
        has_default |= parameter.kind().contains("default");
        by_keyword |= is_starred;
        has_ended |= is_rest;
        is_misplaced
    })
}

/// A positional argument after one that is passed by keyword.
fn misplaced_argument(arguments: Node) -> Option<Node> {
    let by_keyword = |node: &Node| matches!(node.kind(), "keyword_argument" | "dictionary_splat");
    let mut rest = parts(arguments).into_iter().skip_while(|node| !by_keyword(node));
    rest.find(|node| !by_keyword(node) && node.kind() != "list_splat")
}
