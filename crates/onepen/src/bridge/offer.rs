//! What a plugin adds to its host's own tools and prompt. Every model request pays for it.

use std::path::Path;

use anyhow::Result;
use onepen_client::{Access, SHORT_INSTRUCTIONS, TOOLS, Tool};
use onepen_workspace::{Shell, Workspace};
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
    // The host has its own file tools.
    let added = TOOLS.iter().filter(|tool| !tool.is_file_tool());
    let added =
        added.filter(|tool| tool.access != Access::Commits || settings.shell != Shell::Deny);
    let added: Vec<_> = added.map(describe).collect();
    Ok(json!({"tools": added, "instructions": SHORT_INSTRUCTIONS, "denied": denied}))
}

fn describe(tool: &Tool) -> Value {
    json!({
        "name": tool.name,
        "description": tool.summary,
        "parameters": tool.schema(),
        "readOnly": tool.access == Access::Reads,
        "commits": tool.access == Access::Commits,
        "isRare": matches!(tool.name, "mutation_status" | "release_files"),
    })
}
