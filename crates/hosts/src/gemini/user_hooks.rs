//! The hooks in Gemini CLI's settings that are for `replace` and `write_file`.

use serde_json::{Value, json};

use super::config::all_settings;
use crate::hook::event::Event;
use crate::hook::intent::Intent;
use crate::hook::user_hook::{UserHook, matches};

/// The folder is trusted, or Gemini CLI would not have started onepen's server. So its settings count.
pub fn passed_over(event: &Event, intents: &[Intent]) -> Vec<UserHook> {
    let settings = all_settings(&event.cwd);
    let listed = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let disabled: Vec<_> =
        settings.iter().flat_map(|it| listed(&it["hooksConfig"]["disabled"])).collect();
    let groups: Vec<_> = settings.iter().flat_map(|it| listed(&it["hooks"][&event.name])).collect();
    let mut found = Vec::new();
    for (tool_name, tool_input) in intents.iter().flat_map(|intent| calls(event, intent)) {
        let is_missed =
            |group: &&Value| matches(group, tool_name) && !matches(group, &event.tool_name);
        for hook in groups.iter().filter(is_missed).flat_map(|group| listed(&group["hooks"])) {
            if let Some(command) = hook["command"].as_str()
                && !disabled.contains(hook.get("name").unwrap_or(&hook["command"]))
            {
                let (command, tool_input) = (expanded(command), tool_input.clone());
                found.push(UserHook { command, tool_name, tool_input, ..UserHook::default() });
            }
        }
    }
    found
}

/// It has no tool that deletes or moves, so those count as writes of their files.
fn calls(event: &Event, intent: &Intent) -> Vec<(&'static str, Value)> {
    let file = |path: &str| event.cwd.join(path).to_string_lossy().into_owned();
    let write =
        |path, content: &str| ("write_file", json!({"file_path": file(path), "content": content}));
    match intent {
        Intent::Replace { path, old, new } => {
            vec![(
                "replace",
                json!({"file_path": file(path), "old_string": old, "new_string": new}),
            )]
        }
        Intent::Write { path, content } => vec![write(path, content)],
        Intent::Delete { path } => vec![write(path, "")],
        Intent::Move { from, to } => vec![write(from, ""), write(to, "")],
    }
}

/// Gemini CLI puts these in by itself, and gives its hooks variables of the same names.
fn expanded(command: &str) -> String {
    let names = [
        "GEMINI_PROJECT_DIR",
        "GEMINI_CWD",
        "GEMINI_PLANS_DIR",
        "GEMINI_SESSION_ID",
        "CLAUDE_PROJECT_DIR",
    ];
    names.iter().fold(command.to_owned(), |command, name| {
        let value = std::env::var(name).unwrap_or_default();
        let is_plain = value.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it));
        let word = match is_plain {
            true => value,
            false if cfg!(windows) => format!("'{}'", value.replace('\'', "''")),
            false => crate::system::sh_quoted(&value),
        };
        command.replace(&format!("${name}"), &word)
    })
}
