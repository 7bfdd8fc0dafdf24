//! Codex skips, in silence, any hook whose hash the user's settings do not hold.
//!
//! onepen vouches for its own hooks alone. It never passes the flag that trusts them all, and
//! never marks a project as trusted, which would load whatever else the project configures.

use std::path::{Path, PathBuf};

use anyhow::Result;
use onepen_protocol::Version;
use serde_json::{Value, json};

use crate::context::Context;
use crate::files;
use crate::system::user_folder;

pub const HOOKS_FILE: &str = ".codex/hooks.json";

pub fn user_config() -> Result<PathBuf> {
    Ok(user_folder("CODEX_HOME", ".codex")?.join("config.toml"))
}

/// A linked worktree has the hooks of its main checkout.
pub fn hooks_file(cx: &Context) -> PathBuf {
    let root = cx.workspace.main_checkout().unwrap_or_else(|| cx.root().to_owned());
    root.join(HOOKS_FILE).components().collect()
}

/// A hook's name under `hooks.state`, by the number of its group and its own number in that.
pub fn key(file: &Path, event: &str, (group, hook): (usize, usize)) -> String {
    format!("{}:{}:{group}:{hook}", file.display(), snake_case(event))
}

/// What trusts the one hook of `group`.
pub fn entry(event: &str, group: &Value) -> Value {
    json!({"trusted_hash": hash(event, group, &group["hooks"][0])})
}

/// A hash of a hook's settings as JSON, with defaults and with sorted keys.
pub fn hash(event: &str, group: &Value, hook: &Value) -> String {
    let mut full = json!({"async": false, "timeout": 600});
    for (name, value) in hook.as_object().into_iter().flatten() {
        match name.as_str() {
            "commandWindows" if cfg!(windows) => full["command"] = value.clone(),
            "command" if full.get(name).is_some() => {}
            "commandWindows" => {}
            _ => full[name] = value.clone(),
        }
    }
    let mut hashed = json!({"event_name": snake_case(event), "hooks": [full]});
    if let Some(matcher) = group.get("matcher") {
        hashed["matcher"] = matcher.clone();
    }
    hashed.sort_all_objects();
    format!("sha256:{}", Version::of(hashed.to_string().as_bytes()))
}

/// Why Codex would not run the project's hooks, and what to do about it.
pub fn obstacle(cx: &Context) -> Option<&'static str> {
    let user = files::toml(&user_config().unwrap_or_default());
    let project = files::toml(&cx.root().join(".codex/config.toml"));
    let mut projects = user["projects"].as_object().into_iter().flatten();
    let is_trusted = projects.any(|(folder, entry)| {
        entry["trust_level"] == "trusted"
            && dunce::canonicalize(folder).is_ok_and(|it| it == cx.root())
    });
    let file = hooks_file(cx).to_string_lossy().into_owned();
    let mut states = user["hooks"]["state"].as_object().into_iter().flatten();
    if !is_trusted {
        Some(
            "Codex ignores this project's settings until you trust it. Start `codex` here once, and say yes.",
        )
    } else if [&user, &project].iter().any(|config| config["features"]["hooks"] == false) {
        Some("Codex's settings switch hooks off. Remove `features.hooks = false`.")
    } else if states.any(|(key, state)| key.starts_with(&file) && state["enabled"] == false) {
        Some("A hook of this project is switched off. Switch it on with /hooks in Codex.")
    } else {
        None
    }
}

fn snake_case(name: &str) -> String {
    let words = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    words.skip(1).collect::<String>().to_lowercase()
}
