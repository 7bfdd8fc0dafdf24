//! How much of a tool's result Gemini CLI gives the model.

use std::path::Path;

use onepen_text::Budget;

use super::config::all_settings;
use crate::hook::call::ShownLines;
use crate::hook::event::Event;

/// It keeps this much of any result, less the line that says so. Hooks see the result before that.
const KEPT_BYTES: usize = 63 << 10;
/// What it puts around the reply of an MCP tool, and some more.
const WRAPPER_BYTES: usize = 200;

const PART_BEGINS: &str =
    "\nIMPORTANT: The file content has been truncated.\nStatus: Showing lines ";
const PART_CONTENT: &str = "--- FILE CONTENT (truncated) ---\n";
const FOLDER_INSTRUCTIONS: &str = "\n\n--- Newly Discovered Project Context ---\n";

/// The lines in a result of `read_file`. Text that is taken for one by mistake matches no line of
/// the file, and so earns nothing.
pub fn shown_lines(event: &Event) -> Option<ShownLines> {
    if event.tool_name != "read_file" {
        return None;
    }
    let path = event.cwd.join(event.argument("file_path")?).to_str()?.to_owned();
    let response = event.field("tool_response");
    if !response["error"].is_null() {
        return Some(ShownLines { path, first: 1, lines: Vec::new() });
    }
    let result = response["llmContent"].as_str()?;
    let kept = match result.len() > KEPT_BYTES {
        true => &result[..result[..result.floor_char_boundary(KEPT_BYTES)].rfind('\n')?],
        false => result,
    };
    let (first, text) = match kept.strip_prefix(PART_BEGINS) {
        Some(rest) => (rest.split_once('-')?.0.parse().ok()?, rest.split_once(PART_CONTENT)?.1),
        None => (1, kept),
    };
    let text = text.rsplit_once(FOLDER_INSTRUCTIONS).map_or(text, |(text, _)| text);
    Some(ShownLines { path, first, lines: text.lines().map(String::from).collect() })
}

/// The lowest limit that any of its settings gives an MCP tool's reply.
pub fn reply_limit(folder: &Path) -> Option<Budget> {
    let limits = all_settings(folder).into_iter().flat_map(|settings| {
        let tokens =
            settings["contextManagement"]["tools"]["distillation"]["maxOutputTokens"].as_u64();
        [
            settings["tools"]["truncateToolOutputThreshold"].as_u64(),
            tokens.map(|it| it.saturating_mul(4)),
        ]
    });
    let bytes = usize::try_from(limits.flatten().filter(|limit| *limit > 0).min()?).ok()?;
    Some(Budget { bytes: bytes.saturating_sub(WRAPPER_BYTES), lines: usize::MAX })
}
