//! Where Gemini CLI keeps its settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::files;
use crate::system::user_folder;

pub const SETTINGS: &str = ".gemini/settings.json";

/// What it puts before the names of onepen's tools.
pub const PREFIX: &str = "mcp_onepen_";

pub fn user() -> Result<PathBuf> {
    Ok(user_folder("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

/// The user's settings, and then those of `folder`.
pub fn settings(folder: &Path) -> Result<[Value; 2]> {
    Ok([user()?.join("settings.json"), folder.join(SETTINGS)].map(|path| files::json(&path)))
}

/// The folder of the settings for all users of this machine.
pub const SYSTEM: &str = if cfg!(windows) {
    r"C:\ProgramData\gemini-cli"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};

/// The machine's settings, the user's and those of `folder`.
pub fn all_settings(folder: &Path) -> Vec<Value> {
    let system = ["settings.json", "system-defaults.json"]
        .map(|name| files::json(&Path::new(SYSTEM).join(name)));
    system.into_iter().chain(settings(folder).unwrap_or_default()).collect()
}
