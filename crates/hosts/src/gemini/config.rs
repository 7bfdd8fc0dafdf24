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
