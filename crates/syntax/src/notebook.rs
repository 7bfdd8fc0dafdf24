//! The Python inside a Jupyter notebook. Each cell is a program of its own.

use std::ops::Range;

use onepen_protocol::Ranges;
use tree_sitter::Node;

use crate::parse::{Parsed, indent, parts, touches};

pub(crate) struct Cell {
    pub code: String,
    /// For each string of the cell's source: where it starts in `code`, and where it is in the file.
    strings: Vec<(usize, Range<usize>)>,
}

impl Cell {
    /// The string of the notebook in which a part of the code starts.
    pub(crate) fn in_notebook(&self, part: &Range<usize>) -> Range<usize> {
        let after = self.strings.partition_point(|(start, _)| *start <= part.start);
        self.strings[after.saturating_sub(1)].1.clone()
    }
}

/// The code cells `near` changes, unless the notebook is in another language.
pub(crate) fn python_cells(parsed: &Parsed, near: &Ranges) -> Vec<Cell> {
    let Some(&notebook) = parts(parsed.root()).first() else { return Vec::new() };
    let at =
        |node, keys: &[&str]| keys.iter().try_fold(node, |node, key| member(parsed, node, key));
    let language = at(notebook, &["metadata", "language_info", "name"])
        .or_else(|| at(notebook, &["metadata", "kernelspec", "language"]));
    if language.is_some_and(|language| parsed.source(language) != "\"python\"") {
        return Vec::new();
    }
    let cells = at(notebook, &["cells"]).map(parts).unwrap_or_default();
    let is_code = |cell| at(cell, &["cell_type"]).is_some_and(|is| parsed.source(is) == "\"code\"");
    let cells =
        cells.into_iter().filter(|&cell| touches(near, &cell.byte_range()) && is_code(cell));
    cells.filter_map(|cell| read_source(parsed, at(cell, &["source"])?)).collect()
}

fn member<'t>(parsed: &Parsed, object: Node<'t>, key: &str) -> Option<Node<'t>> {
    let is_it = |pair: &Node| parsed.field(*pair, "key").trim_matches('"') == key;
    parts(object).into_iter().find(is_it)?.child_by_field_name("value")
}

fn read_source(parsed: &Parsed, source: Node) -> Option<Cell> {
    let mut cell = Cell { code: String::new(), strings: Vec::new() };
    for string in if source.kind() == "array" { parts(source) } else { vec![source] } {
        let line: String = serde_json::from_str(parsed.source(string)).ok()?;
        cell.strings.push((cell.code.len(), string.byte_range()));
        // IPython's own commands: one kind takes the whole cell, and the others a line.
        match line.trim_start() {
            command if command.starts_with("%%") => return None,
            command if command.starts_with(['%', '!']) => {
                cell.code.extend([&line[..indent(&line)], "pass\n"]);
            }
            _ => cell.code.push_str(&line),
        }
    }
    (!cell.strings.is_empty()).then_some(cell)
}
