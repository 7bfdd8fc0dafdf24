//! What a plugin adds to its host's own tools and prompt. Every model request pays for it.

use std::path::Path;

use anyhow::Result;
use onepen_client::{Access, SHORT_INSTRUCTIONS, TOOLS, Tool};
use onepen_workspace::Workspace;
use serde_json::{Value, json};

use super::agent::Trust;
use super::scope::Scope;

/// `null` for a folder that is not protected. `denied` are those of `tools` that may not run there.
pub fn offer(scope: &Scope, folder: &Path, tools: &[String]) -> Result<Value> {
    if !scope.covers(folder)? {
        return Ok(Value::Null);
    }
    // A folder or settings that are wrong are reported when the agent joins.
    let settings = Workspace::discover(folder).and_then(|found| found.settings());
    let settings = settings.unwrap_or_default();
    let denied: Vec<_> =
        tools.iter().filter(|tool| !Trust::Unknown.lets(tool, &settings)).collect();
    let added: Vec<_> = TOOLS.iter().filter(|tool| is_added(tool)).map(describe).collect();
    Ok(json!({"tools": added, "instructions": SHORT_INSTRUCTIONS, "denied": denied}))
}

/// The host has its own file tools, and none that is added may do what its sandbox would forbid.
fn is_added(tool: &Tool) -> bool {
    !tool.is_file_tool() && matches!(tool.access, Access::Reads | Access::Coordinates)
}

fn describe(tool: &Tool) -> Value {
    let (parameters, read_only) = (tool.schema(), tool.access == Access::Reads);
    json!({"name": tool.name, "description": tool.summary, "parameters": parameters, "readOnly": read_only})
}
