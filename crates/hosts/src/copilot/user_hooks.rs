//! The user's hooks, as they would have run for Copilot CLI's `edit` and `create`.

use std::path::Path;
use std::{env, fs};

use anyhow::Result;
use onepen_workspace::Workspace;
use regex_automata::meta::Regex;
use serde_json::{Value, json};

use super::config::{self, Flags};
use super::events::conversation;
use crate::files;
use crate::hook::event::Event;
use crate::hook::intent::Intent;
use crate::hook::user_hook::UserHook;

/// Even a hook with no matcher is among them, since it has heard only of a tool that it does not know.
pub fn passed_over(event: &Event, intents: &[Intent]) -> Result<Vec<UserHook>> {
    // A hook is listed under the event's name in either format, and is told in that format.
    let own_format = match event.name.as_str() {
        "PreToolUse" => "preToolUse",
        "PostToolUse" => "postToolUse",
        _ => return Ok(Vec::new()),
    };
    let workspace = Workspace::discover(&event.cwd)?;
    let sources = sources(workspace.root())?;
    let lists =
        sources.iter().flat_map(|it| [own_format, &event.name].map(|key| &it["hooks"][key]));
    let groups: Vec<_> = lists.filter_map(Value::as_array).flatten().collect();
    let mut found = Vec::new();
    for (names, arguments) in intents.iter().flat_map(|intent| calls(event, intent)) {
        for group in groups.iter().filter(|group| names.iter().any(|name| matches(group, name))) {
            let nested = group["hooks"].as_array().map(Vec::as_slice);
            for hook in nested.unwrap_or(std::slice::from_ref(group)) {
                let Some(command) = command_of(hook) else { continue };
                let variables = hook["env"].as_object().into_iter().flatten();
                found.push(UserHook {
                    command: command.to_owned(),
                    tool_name: names[1],
                    tool_input: arguments.clone(),
                    members: members(event, names[0], &arguments),
                    folder: Some(workspace.root().join(hook["cwd"].as_str().unwrap_or_default())),
                    variables: variables
                        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())))
                        .collect(),
                    objects_by_failing: event.name == "PreToolUse",
                });
            }
        }
    }
    Ok(found)
}

/// A project's own hooks count only where Copilot CLI would run them.
fn sources(root: &Path) -> Result<Vec<Value>> {
    // Only a plugin's hooks, which is what `run` gives it, run in a folder that is not trusted.
    let is_trusted = env::var_os("COPILOT_PLUGIN_ROOT").is_none()
        || config::trusts(root)
        || Flags::of_running().has_any(&["--trust-folder"])
        || ["COPILOT_ALLOW_ALL", "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"]
            .iter()
            .any(|name| env::var(name).is_ok_and(|value| value == "true"));
    let mut sources = if is_trusted { config::settings(root)? } else { config::user_settings()? };
    let of_project = is_trusted.then(|| root.join(".github/hooks"));
    for folder in [config::user()?.join("hooks")].into_iter().chain(of_project) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|it| it == "json"));
        paths.sort();
        let listed = paths.iter().map(|path| files::json(path));
        sources.extend(listed.filter(|file| file["disableAllHooks"] != true));
    }
    Ok(sources)
}

/// A matcher is a regular expression for the whole name.
fn matches(group: &Value, name: &str) -> bool {
    match group["matcher"].as_str() {
        None | Some("" | "*") => true,
        Some(matcher) => Regex::new(&format!("^(?:{matcher})$")).is_ok_and(|it| it.is_match(name)),
    }
}

/// Nothing for onepen's own hooks.
fn command_of(hook: &Value) -> Option<&str> {
    let command = hook[if cfg!(windows) { "powershell" } else { "bash" }].as_str();
    let is_own = |it: &str| it.contains("' hook copilot");
    command.or(hook["command"].as_str()).filter(|it| !is_own(it) && *it != "exit 0")
}

/// Each call with its name in both formats. A delete or a move counts as a write of its files.
fn calls(event: &Event, intent: &Intent) -> Vec<([&'static str; 2], Value)> {
    let file = |path: &str| event.cwd.join(path).to_string_lossy().into_owned();
    let create =
        |path, text: &str| (["create", "Write"], json!({"path": file(path), "file_text": text}));
    match intent {
        Intent::Replace { path, old, new } => {
            vec![(["edit", "Edit"], json!({"path": file(path), "old_str": old, "new_str": new}))]
        }
        Intent::Write { path, content } => vec![create(path, content)],
        Intent::Delete { path } => vec![create(path, "")],
        Intent::Move { from, to } => vec![create(from, ""), create(to, "")],
    }
}

/// The event in Copilot CLI's own format.
fn members(event: &Event, tool: &str, arguments: &Value) -> Vec<(&'static str, Value)> {
    let mut members = vec![
        ("sessionId", json!(conversation(event))),
        ("toolName", json!(tool)),
        ("toolArgs", arguments.clone()),
    ];
    if let Some(text) = event.field("tool_result").get("text_result_for_llm") {
        members.push(("toolResult", json!({"resultType": "success", "textResultForLlm": text})));
    }
    members
}
