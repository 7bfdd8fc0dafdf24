//! What a tool call is, as far as the guard cares.

use std::path::{Path, PathBuf};

use onepen_client::Tool;
use onepen_protocol::Code;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::event::Decision;

/// The argument that tells `onepen mcp` who calls. The hook overwrites whatever a model put there.
pub const STAMP: &str = "_onepen";

/// The shell command whose approval onepen's `commit` needs.
pub const GIT_COMMIT: &str = "git commit -m message";

/// The tool that onepen's code inside a host calls. No model may.
pub const ADAPTER_TOOL: &str = "host_adapter";

/// What a host's own reader has shown the model of one file.
#[derive(Serialize, Deserialize)]
pub struct ShownLines {
    pub path: String,
    /// The number of the first line, from 1.
    pub first: usize,
    pub lines: Vec<String>,
}

/// What one of the host's other tools can do to a workspace.
pub enum Kind {
    Harmless,
    /// It writes these files, as the call spells them. None named: it could write any.
    Writer(Vec<String>),
    /// It runs a command, or is a tool of the host's that onepen does not know.
    Command,
    /// It comes from another MCP server or a plugin.
    Foreign,
}

impl Kind {
    pub fn file(path: Option<&str>) -> Self {
        Self::Writer(path.map(String::from).into_iter().collect())
    }

    pub fn patch(patch: &str) -> Self {
        let files = Tool::named("apply_patch").map(|tool| tool.files(&json!({"patch": patch})));
        Self::Writer(files.and_then(Result::ok).unwrap_or_default())
    }
}

/// A file that one of onepen's tools would touch. Both paths are absolute.
pub struct Target {
    pub spelled: PathBuf,
    pub resolved: PathBuf,
}

impl Target {
    /// A rule that forbids either path forbids the file, and one that allows it must allow both.
    pub fn paths(&self) -> [&Path; 2] {
        [&self.spelled, &self.resolved]
    }
}

/// Denies one of onepen's tools what the host would deny its own.
pub fn not_permitted(why: impl Into<String>) -> Decision {
    let hint = "onepen keeps to the host's permissions; only the user can change them.";
    Decision::Deny(Code::PermissionDenied.refuse(why, hint).to_string())
}
