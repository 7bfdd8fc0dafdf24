//! Whether two runs of statements do the same in either order, as far as their text tells.

use std::{collections::HashSet, ops::Range};

use tree_sitter::Node;

use crate::{names::is_in_word, parse::Parsed};

/// With more than this many, comparing every name would take long, and few such runs are unrelated.
const CHANGED_MAX: usize = 200;

/// What some statements do when they run. The bodies of functions that they define do not count.
#[derive(Default)]
pub(crate) struct Effects<'a> {
    /// They may skip what follows. Raising an error does not count: it would end either order.
    leaves: bool,
    /// What they assign to, or call a method of: `total`, `self.items`.
    changed: HashSet<&'a str>,
    texts: Vec<&'a str>,
}

impl<'a> Effects<'a> {
    pub(crate) fn of(parsed: &Parsed<'a>, statements: &[Range<usize>]) -> Self {
        let texts = statements.iter().map(|place| &parsed.text[place.clone()]).collect();
        let mut effects = Self { texts, ..Self::default() };
        parsed.walk(|node, _| {
            let next = statements.partition_point(|place| place.end <= node.start_byte());
            match statements.get(next) {
                Some(place) if place.start <= node.start_byte() && node.end_byte() <= place.end => {
                    effects.add(parsed, node)
                }
                place => place.is_some_and(|place| place.start < node.end_byte()),
            }
        });
        effects
    }

    /// Says whether the node's children run with it.
    fn add(&mut self, parsed: &Parsed<'a>, node: Node) -> bool {
        let kind = node.kind();
        let target = match kind {
            "return" | "break" | "continue" | "yield" | "goto" => {
                self.leaves = true;
                None
            }
            "call" | "call_expression" => node.child_by_field_name("function").and_then(|called| {
                let fields = ["object", "operand", "value", "argument"];
                fields.iter().find_map(|field| called.child_by_field_name(field))
            }),
            "method_invocation" => node.child_by_field_name("object"),
            "update_expression" | "inc_statement" | "dec_statement" | "delete_statement" => {
                node.named_child(0)
            }
            "let_declaration" => node.child_by_field_name("pattern"),
            "variable_declarator" => node.child_by_field_name("name"),
            _ if kind.contains("assign") || kind == "short_var_declaration" => {
                node.child_by_field_name("left")
            }
            _ => None,
        };
        for name in target.map_or("", |target| parsed.source(target)).split(',') {
            let name = name.trim_start_matches(|c| !is_in_word(c));
            let name = name.split(['[', '(', ')', ']']).next().unwrap_or_default().trim();
            if !["", "_", "self", "this"].contains(&name) {
                self.changed.insert(name);
            }
        }
        let defines = ["function", "lambda", "closure", "func_literal", "class", "impl_item"];
        !defines.iter().any(|word| kind.contains(word))
    }

    pub(crate) fn commute_with(&self, other: &Self) -> bool {
        self.texts.is_empty()
            || other.texts.is_empty()
            || !self.affects(other) && !other.affects(self)
    }

    fn affects(&self, other: &Self) -> bool {
        let mentions = |text: &str, name: &str| {
            text.match_indices(name).any(|(at, _)| {
                !text[..at].ends_with(is_in_word)
                    && !text[at + name.len()..].starts_with(is_in_word)
            })
        };
        self.leaves
            || self.changed.len() > CHANGED_MAX
            || self.changed.iter().any(|name| other.texts.iter().any(|text| mentions(text, name)))
    }
}
