//! The hooks in Codex's settings that are for `apply_patch`, and that the user has trusted.

use serde_json::{Value, json};

use super::trust;
use crate::files;
use crate::hook::event::Event;
use crate::hook::intent::Intent;
use crate::hook::user_hook::{UserHook, matches};

/// The names by which a matcher can mean Codex's writer.
const WRITER: [&str; 3] = ["apply_patch", "Edit", "Write"];

pub fn passed_over(event: &Event, intents: &[Intent]) -> Vec<UserHook> {
    let Ok(config) = trust::user_config() else { return Vec::new() };
    let states = files::toml(&config)["hooks"]["state"].take();
    let mut folders: Vec<_> = config.parent().map(Into::into).into_iter().collect();
    for folder in event.cwd.ancestors().map(|folder| folder.join(".codex")) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    let sources = folders.iter().flat_map(|folder| {
        let (hooks, config) = (folder.join("hooks.json"), folder.join("config.toml"));
        [(files::json(&hooks), hooks), (files::toml(&config), config)]
    });
    let listed =
        |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter().enumerate();
    let (tool_input, mut found) = (json!({"command": patch(intents)}), Vec::new());
    for (settings, file) in sources {
        for (index, group) in listed(&settings["hooks"][&event.name]) {
            if !WRITER.iter().any(|name| matches(&group, name)) || matches(&group, &event.tool_name)
            {
                continue;
            }
            for (place, hook) in listed(&group["hooks"]) {
                let state = &states[trust::key(&file, &event.name, (index, place))];
                let windows = hook["commandWindows"].as_str().filter(|_| cfg!(windows));
                if let Some(command) = windows.or(hook["command"].as_str())
                    && state["trusted_hash"] == trust::hash(&event.name, &group, &hook)
                    && state["enabled"] != false
                {
                    let (command, tool_input) = (command.to_owned(), tool_input.clone());
                    found.push(UserHook {
                        command,
                        tool_name: WRITER[0],
                        tool_input,
                        ..UserHook::default()
                    });
                }
            }
        }
    }
    found
}

fn patch(intents: &[Intent]) -> String {
    let marked = |mark: char, text: &str| {
        text.lines().map(|line| format!("{mark}{line}\n")).collect::<String>()
    };
    let part = |intent: &Intent| match intent {
        Intent::Replace { path, old, new } => {
            format!("*** Update File: {path}\n@@\n{}{}", marked('-', old), marked('+', new))
        }
        Intent::Write { path, content } => {
            format!("*** Add File: {path}\n{}", marked('+', content))
        }
        Intent::Delete { path } => format!("*** Delete File: {path}\n"),
        Intent::Move { from, to } => format!("*** Update File: {from}\n*** Move to: {to}\n"),
    };
    format!("*** Begin Patch\n{}*** End Patch", intents.iter().map(part).collect::<String>())
}
