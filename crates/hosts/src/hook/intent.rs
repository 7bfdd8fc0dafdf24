//! What a call of one of onepen's writers asks for, in terms that any host's own writers have.

use onepen_protocol::change::{Hunk, HunkLine};
use onepen_text::{FilePatch, parse_patch};
use serde_json::Value;

pub enum Intent {
    Replace { path: String, old: String, new: String },
    Write { path: String, content: String },
    Delete { path: String },
    Move { from: String, to: String },
}

impl Intent {
    /// Nothing for any other tool, or for a patch that the tool will refuse.
    pub fn all_of(tool: &str, arguments: &Value) -> Vec<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let path = text(&arguments["file_path"]);
        match tool {
            "write" => vec![Self::Write { path, content: text(&arguments["content"]) }],
            "edit" => {
                let listed = arguments["edits"].as_array().filter(|edits| !edits.is_empty());
                let replace = |edit: &Value| Self::Replace {
                    path: path.clone(),
                    old: text(&edit["old_string"]),
                    new: text(&edit["new_string"]),
                };
                listed
                    .map_or_else(|| vec![replace(arguments)], |it| it.iter().map(replace).collect())
            }
            "delete" => vec![Self::Delete { path }],
            "rename" => {
                vec![Self::Move { from: text(&arguments["from"]), to: text(&arguments["to"]) }]
            }
            "apply_patch" => {
                let files = parse_patch(&text(&arguments["patch"])).unwrap_or_default();
                files.into_iter().flat_map(Self::of_patch).collect()
            }
            _ => Vec::new(),
        }
    }

    fn of_patch(file: FilePatch) -> Vec<Self> {
        match file {
            FilePatch::Add { path, content, .. } => vec![Self::Write { path, content }],
            FilePatch::Delete { path, .. } => vec![Self::Delete { path }],
            FilePatch::Update { path, move_to, hunks } => {
                let (old, new) = sides(&hunks);
                let moved = move_to.map(|to| Self::Move { from: path.clone(), to });
                [Self::Replace { path, old, new }].into_iter().chain(moved).collect()
            }
        }
    }
}

/// The lines that hunks expect, and those that they leave.
pub fn sides(hunks: &[Hunk]) -> (String, String) {
    let (mut old, mut new) = (String::new(), String::new());
    for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
        if let HunkLine::Keep(text) | HunkLine::Remove(text) = line {
            old.extend([text, "\n"]);
        }
        if let HunkLine::Keep(text) | HunkLine::Add(text) = line {
            new.extend([text, "\n"]);
        }
    }
    (old, new)
}
