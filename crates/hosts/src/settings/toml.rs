//! Merges members into TOML, and takes them out, leaving comments and layout alone.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::marks::OURS;

pub fn parse(text: &str) -> Result<Value> {
    Ok(toml_edit::de::from_str(text)?)
}

/// `value` as it is written on the right of `=`.
pub fn inline(value: &Value) -> Result<toml_edit::Value> {
    Ok(value.serialize(toml_edit::ser::ValueSerializer::new())?)
}

pub fn add(text: &str, members: &Value) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    merge(document.as_table_mut(), members, &parse(text)?)?;
    Ok(document.to_string())
}

pub fn take(text: &str, members: &Value, original: &Value) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    unmerge(document.as_table_mut(), members, &parse(text)?, original)?;
    Ok(document.to_string())
}

fn merge(table: &mut dyn TableLike, members: &Value, now: &Value) -> Result<()> {
    for (name, value) in members.as_object().into_iter().flatten() {
        if value.is_object() && name != OURS && table.contains_key(name) {
            let inner = table.get_mut(name).and_then(Item::as_table_like_mut);
            merge(
                inner.with_context(|| format!("`{name}` should be a table"))?,
                value,
                &now[name],
            )?;
        } else if now[name] != *value {
            table.insert(name, item(value)?);
        }
    }
    Ok(())
}

fn unmerge(
    table: &mut dyn TableLike,
    members: &Value,
    now: &Value,
    original: &Value,
) -> Result<()> {
    for (name, value) in members.as_object().into_iter().flatten() {
        let was = &original[name];
        let spent = match table.get_mut(name).and_then(Item::as_table_like_mut) {
            Some(inner) if name != OURS => {
                unmerge(inner, value, &now[name], was)?;
                inner.is_empty() && was.is_null()
            }
            _ => name == OURS || now[name] == *value,
        };
        match was {
            Value::Null if spent => table.remove(name),
            _ if spent => table.insert(name, item(was)?),
            _ => None,
        };
    }
    Ok(())
}

fn item(value: &Value) -> Result<Item> {
    let Value::Object(members) = value else { return Ok(Item::Value(inline(value)?)) };
    let mut table = Table::new();
    table.set_implicit(true);
    for (name, value) in members {
        table.insert(name, item(value)?);
    }
    Ok(Item::Table(table))
}
