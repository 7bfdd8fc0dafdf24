//! Holds onepen's tools to Codex's sandbox. Codex runs an MCP server outside of it, even in
//! read-only mode, but describes it with every call.

use std::path::{Path, PathBuf};

use globset::Glob;
use onepen_client::{Access, Tool, ToolCall};
use onepen_protocol::{Code, Refusal, printable};
use onepen_workspace::{LastLink, Located, Workspace};
use serde_json::{Map, Value};

const STATE: &str = "codex/sandbox-state-meta";

/// Codex keeps these read-only in a writable folder, though it may list no entry for them.
const READ_ONLY: [&str; 4] = [".agents", ".aws", ".codex", ".git"];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
enum Grant {
    Nothing,
    Read,
    Write,
}

/// Refuses a call that touches a file in a way that the sandbox in `meta` forbids.
pub fn check(call: &ToolCall, meta: &Map<String, Value>, folder: &Path) -> Result<(), Refusal> {
    let Some(tool) = Tool::named(&call.tool) else { return Ok(()) };
    let files = tool.files(&call.arguments)?;
    if files.is_empty() {
        return Ok(());
    }
    let state = meta.get(STATE).ok_or_else(|| {
        Code::PermissionDenied.refuse(
            "Codex did not say what its sandbox allows.",
            "Ask the user to run `onepen doctor`.",
        )
    })?;
    let (needed, verb) = match tool.access {
        Access::Writes => (Grant::Write, "writing"),
        _ => (Grant::Read, "reading"),
    };
    let home = Workspace::discover(folder)?;
    for file in files {
        // Whatever is not inside, the tool refuses itself.
        if let Located::Inside { workspace, path } = home.locate(folder, &file, LastLink::Follow)?
            && grant(&state["permissionProfile"], &workspace.root().join(path.as_str()), folder)
                < needed
        {
            return Err(Code::PermissionDenied.refuse(
                format!("Codex's sandbox does not allow {verb} {}.", printable(&file)),
                "onepen keeps to the host's permissions; only the user can change them.",
            ));
        }
    }
    Ok(())
}

/// An `external` one is around Codex as a whole, and so around onepen too.
pub fn is_off(meta: &Map<String, Value>) -> bool {
    let kind = meta.get(STATE).and_then(|state| state["permissionProfile"]["type"].as_str());
    matches!(kind, Some("disabled" | "external"))
}

/// The entry with the longest path decides, and among equals the stricter.
fn grant(profile: &Value, path: &Path, folder: &Path) -> Grant {
    let files = &profile["file_system"];
    if matches!(profile["type"].as_str(), Some("disabled" | "external"))
        || files["type"] == "unrestricted"
    {
        return Grant::Write;
    }
    let covering = files["entries"].as_array().into_iter().flatten().filter_map(|entry| {
        let grant = match entry["access"].as_str() {
            Some("write") => Grant::Write,
            Some("read") => Grant::Read,
            _ => Grant::Nothing,
        };
        if let Some(pattern) = entry["path"]["pattern"].as_str() {
            let glob = Glob::new(&folder.join(pattern).to_string_lossy()).ok()?;
            return glob.compile_matcher().is_match(path).then_some((usize::MAX, grant));
        }
        let top = place(&entry["path"], path, folder)?;
        let top = dunce::canonicalize(&top).unwrap_or(top);
        let first = path.strip_prefix(&top).ok()?.iter().next().unwrap_or_default();
        let is_kept = READ_ONLY.iter().any(|name| first.eq_ignore_ascii_case(name));
        Some((top.components().count(), if is_kept { grant.min(Grant::Read) } else { grant }))
    });
    let decisive = covering.max_by_key(|&(depth, grant)| (depth, std::cmp::Reverse(grant)));
    decisive.map_or(Grant::Nothing, |(_, grant)| grant)
}

fn place(named: &Value, path: &Path, folder: &Path) -> Option<PathBuf> {
    let special = &named["value"];
    match special["kind"].as_str() {
        Some("root") => path.ancestors().last().map(Path::to_owned),
        Some("project_roots") => Some(folder.join(special["subpath"].as_str().unwrap_or_default())),
        Some("slash_tmp") => Some("/tmp".into()),
        Some("tmpdir") => std::env::var_os("TMPDIR").map(PathBuf::from),
        _ => named["path"].as_str().map(PathBuf::from),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_nearest_entry_decides_and_an_unknown_profile_grants_nothing() {
        let folder = std::path::absolute("/no-such-project").unwrap();
        let at = |name: &str| json!({"type": "path", "path": folder.join(name)});
        let profile = json!({"type": "managed", "file_system": {"type": "restricted", "entries": [
            {"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"},
            {"path": at("src"), "access": "write"},
            {"path": at("src/vendor"), "access": "read"},
            {"path": {"type": "glob_pattern", "pattern": "**/*.env"}, "access": "deny"},
        ]}});
        for (name, expected) in [
            ("README.md", Grant::Read),
            ("src/a.rs", Grant::Write),
            ("src/vendor/a.rs", Grant::Read),
            ("src/.agents/new.md", Grant::Read),
            ("src/keys.env", Grant::Nothing),
        ] {
            assert_eq!(grant(&profile, &folder.join(name), &folder), expected, "{name}");
        }
        assert_eq!(grant(&json!({"type": "new"}), &folder.join("a"), &folder), Grant::Nothing);
    }
}
