//! Edits of a Jupyter notebook's cells.
//!
//! A host shows a notebook as cells, not as lines. So what the model has seen is kept by cell, and
//! a cell is replaced or deleted only while its source is the one that was shown.

use std::collections::HashMap;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use onepen_client::{Reply, Session, ToolCall, new_id};
use onepen_protocol::{Code, Refusal, Version, printable};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::settings::json_node;

/// How often an edit is worked out anew because a peer changed the lines beside it meanwhile.
const TRIES: usize = 4;

/// The sources that the model has, by notebook and cell.
#[derive(Default)]
pub struct SeenCells(HashMap<(String, String), Version>);

#[derive(Deserialize, PartialEq)]
pub struct Cell {
    id: String,
    source: String,
}

#[derive(Deserialize)]
pub struct CellEdit {
    pub notebook_path: String,
    /// A cell's own id, or `cell-N` for its position. An insertion goes after it, or else first.
    cell_id: Option<String>,
    #[serde(default)]
    new_source: String,
    cell_type: Option<String>,
    #[serde(default)]
    edit_mode: Mode,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Replace,
    Insert,
    Delete,
}

/// If all cells were shown as they are now, the whole file counts as read too.
pub fn note_read(
    session: &Session,
    call: &ToolCall,
    seen: &Mutex<SeenCells>,
    path: &str,
    shown: Vec<Cell>,
    is_whole: bool,
) -> Result<(), Refusal> {
    if is_whole {
        let notebook = serde_json::from_str(&session.read_whole(call, path)?).unwrap_or_default();
        if cells(&notebook) != shown {
            session.revoke(&call.id);
        }
    }
    let version = |cell: Cell| ((path.to_owned(), cell.id), Version::of(cell.source.as_bytes()));
    seen.lock().0.extend(shown.into_iter().map(version));
    Ok(())
}

/// Returns the reply of the write, and what a host shows of the cell.
pub fn edit(
    session: &Session,
    call: &ToolCall,
    seen: &Mutex<SeenCells>,
    edit: &CellEdit,
) -> Result<(Reply, Value), Refusal> {
    let path = &edit.notebook_path;
    let attempt = || {
        let (content, cell) = edit.apply(&session.read_whole(call, path)?, &seen.lock())?;
        let write =
            ToolCall::new(&call.id, "write", json!({"file_path": path, "content": content}));
        let write = ToolCall { with_texts: true, reply_limit: call.reply_limit, ..write };
        Ok((session.call(write), cell))
    };
    let is_raced = |ended: &Result<(Reply, Value), Refusal>| {
        ended.as_ref().is_ok_and(|(reply, _)| reply.code == Some(Code::VersionConflict))
    };
    let ended =
        (1..TRIES).map(|_| attempt()).find(|ended| !is_raced(ended)).unwrap_or_else(attempt);
    // The model has not seen the text that this read.
    session.revoke(&call.id);
    if let Ok((Reply { code: None, .. }, cell)) = &ended
        && edit.edit_mode != Mode::Delete
    {
        let id = cell["cell_id"].as_str().unwrap_or_default().to_owned();
        seen.lock().0.insert((path.clone(), id), Version::of(edit.new_source.as_bytes()));
    }
    ended
}

impl CellEdit {
    /// The notebook's new text, in which only this cell differs.
    fn apply(&self, text: &str, seen: &SeenCells) -> Result<(String, Value), Refusal> {
        let invalid = || {
            let message =
                format!("{} is no notebook. Nothing was written.", printable(&self.notebook_path));
            Code::InvalidArgument.refuse(message, "Mend its JSON first.")
        };
        let notebook: Value = serde_json::from_str(text).map_err(|_| invalid())?;
        let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|_| invalid())?;
        let list =
            root.object_value().and_then(|top| top.array_value("cells")).ok_or_else(invalid)?;
        let cells = cells(&notebook);
        let at = self.find(&cells, seen)?;
        let old_type = at.and_then(|at| notebook["cells"][at]["cell_type"].as_str());
        let kind = self.cell_type.as_deref().or(old_type).unwrap_or("code");
        let mut shown = json!({
            "cell_id": self.cell_id,
            "cell_type": if kind == "markdown" { kind } else { "code" },
            "language": notebook["metadata"]["language_info"]["name"].as_str().unwrap_or("python"),
        });
        let runs = [("execution_count", Value::Null), ("outputs", json!([]))];
        match (self.edit_mode, at) {
            (Mode::Insert, _) => {
                let at = at.map_or(0, |at| at + 1);
                let mut cell = json!({"cell_type": kind});
                shown["cell_id"] = json!(format!("cell-{at}"));
                // Cells have ids from format 4.5 on.
                if (notebook["nbformat"].as_u64(), notebook["nbformat_minor"].as_u64())
                    >= (Some(4), Some(5))
                {
                    shown["cell_id"] = json!(new_id()[..8]);
                    cell["id"] = shown["cell_id"].clone();
                }
                (cell["source"], cell["metadata"]) = (json!(self.new_source), json!({}));
                if kind == "code" {
                    runs.into_iter().for_each(|(name, value)| cell[name] = value);
                }
                list.insert(at, json_node(&cell));
            }
            (Mode::Delete, Some(at)) => list.elements().swap_remove(at).remove(),
            (Mode::Replace, Some(at)) => {
                let cell = list.elements()[at].as_object().ok_or_else(invalid)?;
                let set = |name: &str, value: Value| match cell.get(name) {
                    Some(member) => member.set_value(json_node(&value)),
                    None => _ = cell.append(name, json_node(&value)),
                };
                set("cell_type", json!(kind));
                set("source", json!(self.new_source));
                for (name, value) in runs {
                    match cell.get(name) {
                        _ if kind == "code" => set(name, value),
                        Some(member) => member.remove(),
                        None => {}
                    }
                }
            }
            (_, None) => {
                return Err(Code::InvalidArgument.refuse("The call names no cell.", "Give its id."));
            }
        }
        if let Some(at) = at
            && self.edit_mode != Mode::Insert
        {
            shown["old_source"] = json!(cells[at].source);
        }
        let by_position = |cell: &Value| cell["id"].is_null();
        let moved =
            notebook["cells"].as_array().into_iter().flatten().skip(at.map_or(0, |at| at + 1));
        if self.edit_mode != Mode::Replace && moved.into_iter().any(by_position) {
            shown["later_cell_ids_changed"] = json!(true);
        }
        Ok((root.to_string(), shown))
    }

    /// The position of the named cell, which must be as the model saw it.
    fn find(&self, cells: &[Cell], seen: &SeenCells) -> Result<Option<usize>, Refusal> {
        let Some(id) = &self.cell_id else { return Ok(None) };
        let by_position = || id.strip_prefix("cell-")?.parse().ok();
        let at = cells.iter().position(|cell| cell.id == *id).or_else(by_position);
        let refuse = |code: Code, what: &str| {
            let (id, path) = (printable(id), printable(&self.notebook_path));
            let message = format!("Cell {id} of {path} {what}. Nothing was written.");
            Err(code.refuse(message, "Read the notebook, then redo the edit on what it shows."))
        };
        let Some(cell) = at.and_then(|at| cells.get(at)) else {
            return refuse(Code::NotFound, "is not there");
        };
        // A cell's own id names the same place whatever a peer has done to its source.
        let only_marks_place = self.edit_mode == Mode::Insert && by_position().is_none();
        match seen.0.get(&(self.notebook_path.clone(), cell.id.clone())) {
            _ if only_marks_place => Ok(at),
            Some(version) if *version == Version::of(cell.source.as_bytes()) => Ok(at),
            Some(_) => refuse(Code::VersionConflict, "has changed since you read it"),
            None => refuse(Code::ReadRequired, "is not one that you have read"),
        }
    }
}

fn cells(notebook: &Value) -> Vec<Cell> {
    let cell = |(at, cell): (usize, &Value)| Cell {
        id: cell["id"].as_str().map_or_else(|| format!("cell-{at}"), String::from),
        source: match &cell["source"] {
            Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
            source => source.as_str().unwrap_or_default().to_owned(),
        },
    };
    notebook["cells"].as_array().into_iter().flatten().enumerate().map(cell).collect()
}
