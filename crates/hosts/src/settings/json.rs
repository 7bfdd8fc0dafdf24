//! Merges members into JSON, and takes them out, leaving comments and layout alone.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::marks::{BOM, OURS};

/// Reads JSON that may have comments. An empty text is `null`.
pub fn parse(text: &str) -> Result<Value> {
    Ok(tree(text)?.to_serde_value().unwrap_or_default())
}

fn tree(text: &str) -> Result<CstRootNode> {
    Ok(CstRootNode::parse(text.strip_prefix(BOM).unwrap_or(text), &ParseOptions::default())?)
}

pub fn add(text: &str, members: &Value) -> Result<String> {
    let root = tree(text)?;
    merge(&root.object_value_or_create().context("it should hold an object")?, members)?;
    Ok(root.to_string())
}

pub fn take(text: &str, members: &Value, original: &Value) -> Result<String> {
    let root = tree(text)?;
    if let Some(object) = root.object_value() {
        unmerge(&object, members, original);
    }
    Ok(root.to_string())
}

fn merge(object: &CstObject, members: &Value) -> Result<()> {
    for (name, value) in members.as_object().into_iter().flatten() {
        let Some(member) = object.get(name) else {
            object.append(name, input(value));
            continue;
        };
        match value {
            Value::Object(_) if name != OURS => {
                let inner = member.object_value();
                merge(&inner.with_context(|| format!("`{name}` should be an object"))?, value)?;
            }
            Value::Array(elements) => {
                let array = member.array_value();
                let array = array.with_context(|| format!("`{name}` should be an array"))?;
                let present: Vec<_> =
                    array.elements().iter().filter_map(|node| node.to_serde_value()).collect();
                for element in elements.iter().filter(|element| !present.contains(element)) {
                    array.append(input(element));
                }
            }
            _ if member.to_serde_value().as_ref() != Some(value) => member.set_value(input(value)),
            _ => {}
        }
    }
    Ok(())
}

fn unmerge(object: &CstObject, members: &Value, original: &Value) {
    for (name, value) in members.as_object().into_iter().flatten() {
        let Some(member) = object.get(name) else { continue };
        let was = &original[name];
        let spent = match (value, member.object_value(), member.array_value()) {
            (Value::Object(_), Some(inner), _) if name != OURS => {
                unmerge(&inner, value, was);
                inner.properties().is_empty() && was.is_null()
            }
            (Value::Array(ours), _, Some(array)) => {
                let added = |element: &Value| {
                    ours.contains(element)
                        && !was.as_array().is_some_and(|was| was.contains(element))
                };
                for node in array.elements() {
                    if node.to_serde_value().is_some_and(|element| added(&element)) {
                        node.remove();
                    }
                }
                array.elements().is_empty() && was.is_null()
            }
            _ => name == OURS || member.to_serde_value().as_ref() == Some(value),
        };
        match was {
            Value::Null if spent => member.remove(),
            _ if spent => member.set_value(input(was)),
            _ => {}
        }
    }
}

/// `value`, to be put into a tree.
pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(elements) => CstInputValue::Array(elements.iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
    }
}
