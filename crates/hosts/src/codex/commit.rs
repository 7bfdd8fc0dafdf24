//! Gives onepen's `commit` the approval that Codex would give `git commit`.
//!
//! Codex asks about the tool, since its sandbox keeps git from committing. The hook answers for the
//! user where `git commit` itself would have run unasked.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::transcript;
use crate::hook::call::{GIT_COMMIT, not_permitted};
use crate::hook::event::{Decision, Event};
use crate::system::user_folder;

pub fn permit(event: &Event) -> Result<Decision> {
    Ok(match verdict(all_rules(event)?)?.as_deref() {
        Some("forbidden") => not_permitted("A rule of Codex's forbids `git commit`."),
        _ => Decision::Leave,
    })
}

pub fn runs_unasked(event: &Event) -> Result<bool> {
    match verdict(all_rules(event)?)?.as_deref() {
        // A project's rules count only once it is trusted.
        Some("allow") if verdict(vec![users_rules()?])?.is_some() => return Ok(true),
        Some("allow") | None => {}
        Some(_) => return Ok(false),
    }
    let Some(path) = event.field("transcript_path").as_str() else { return Ok(false) };
    let turn = transcript::settings_of_turn(Path::new(path), event.field("turn_id"))?;
    Ok(turn["permission_profile"]["type"] == "disabled" && turn["approval_policy"] != "untrusted")
}

fn users_rules() -> Result<PathBuf> {
    Ok(user_folder("CODEX_HOME", ".codex")?.join("rules"))
}

fn all_rules(event: &Event) -> Result<Vec<PathBuf>> {
    let of_projects = event.cwd.ancestors().map(|folder| folder.join(".codex").join("rules"));
    Ok(of_projects.chain([users_rules()?]).collect())
}

/// What Codex makes of the rules in these folders, if one covers `git commit`.
fn verdict(folders: Vec<PathBuf>) -> Result<Option<String>> {
    let entries = folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten());
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension() == Some("rules".as_ref()));
    if files.is_empty() {
        return Ok(None);
    }
    let mut check = Command::new(which::which("codex").context("codex is not on the PATH")?);
    check.args(["execpolicy", "check"]).stdin(Stdio::null());
    files.iter().for_each(|file| _ = check.arg("--rules").arg(file));
    let answer = check.arg("--").args(GIT_COMMIT.split(' ')).output()?.stdout;
    let answer: Value = serde_json::from_slice(&answer).context("Codex cannot read its rules")?;
    Ok(answer["decision"].as_str().map(String::from))
}
