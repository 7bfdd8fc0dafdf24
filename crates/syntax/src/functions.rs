//! Names the functions that changed lines belong to.

use tree_sitter::Node;

use crate::{
    language::Language,
    names::{c_declared, go_receiver, is_function},
    outline::Change,
    parse::Parsed,
    veto::quoted,
};

/// The outermost functions, each after its class or type: `Parser.parse`.
pub(crate) fn changed_functions(parsed: &Parsed, changes: &[Change]) -> Vec<String> {
    // Lines that were removed belonged to the code above them, if that is less indented.
    let place = |change: &Change| match change.lines.is_empty() {
        true => {
            let end = parsed.text[..change.lines.start].trim_end().len();
            (end.saturating_sub(1)..end, change.depth)
        }
        false => (change.lines.clone(), usize::MAX),
    };
    let places: Vec<_> = changes.iter().map(place).collect();
    let (mut owners, mut found) = (Vec::<(usize, &str)>::new(), Vec::new());
    parsed.walk(|node, _| {
        let first = places.partition_point(|(place, _)| place.end <= node.start_byte());
        let mut inside = places[first..].iter().take_while(|(at, _)| at.start < node.end_byte());
        let Some((_, depth)) = inside.next() else { return false };
        while owners.pop_if(|(end, _)| *end <= node.start_byte()).is_some() {}
        let Some(name) = function_name(parsed, node) else {
            owners.extend(owner_name(parsed, node).map(|name| (node.end_byte(), name)));
            return true;
        };
        if *depth > node.start_position().column || inside.next().is_some() {
            let owner = match parsed.language {
                Language::Go => go_receiver(parsed, node),
                _ => owners.last().map_or("", |(_, name)| name),
            };
            let separator = if parsed.language == Language::Rust { "::" } else { "." };
            let separator = if owner.is_empty() { "" } else { separator };
            found.push(quoted(&[owner, separator, name].concat()));
        }
        false
    });
    found.sort();
    found.dedup();
    found
}

fn function_name<'a>(parsed: &Parsed<'a>, node: Node) -> Option<&'a str> {
    let holds_function = || is_function(node.child_by_field_name("value"));
    let name = match node.kind() {
        "function_definition" if matches!(parsed.language, Language::C | Language::Header) => {
            c_declared(parsed, node.child_by_field_name("declarator")?)
        }
        "function_definition"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_item"
        | "method_definition"
        | "method_declaration"
        | "constructor_declaration" => parsed.field(node, "name"),
        "variable_declarator" | "public_field_definition" if holds_function() => {
            parsed.field(node, "name")
        }
        "field_definition" if holds_function() => parsed.field(node, "property"),
        _ => "",
    };
    (!name.is_empty()).then_some(name)
}

fn owner_name<'a>(parsed: &Parsed<'a>, node: Node) -> Option<&'a str> {
    match node.kind() {
        "impl_item" => parsed.field(node, "type").split('<').next(),
        "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "trait_item"
        | "mod_item"
        | "variable_declarator" => Some(parsed.field(node, "name")),
        _ => None,
    }
}
