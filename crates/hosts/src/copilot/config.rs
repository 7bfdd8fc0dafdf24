//! Copilot CLI's settings and command line.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde_json::Value;

use crate::files;
use crate::system::user_folder;

pub const SETTINGS: &str = ".github/copilot/settings.json";
pub const LOCAL_SETTINGS: &str = ".github/copilot/settings.local.json";

/// Its arguments, as `onepen run` passed them.
pub const ARGS_VARIABLE: &str = "ONEPEN_COPILOT_ARGS";
/// An id that `onepen run` gives it.
pub const RUN_VARIABLE: &str = "ONEPEN_COPILOT_RUN";
/// Its process, as a hook's shell knows it.
pub const PID_VARIABLE: &str = "ONEPEN_COPILOT_PID";

/// Its own file writers, as flags name them.
pub const WRITERS: [&str; 3] = ["apply_patch", "create", "edit"];
pub const SHELLS: [&str; 2] = ["bash", "powershell"];

pub fn user() -> Result<PathBuf> {
    user_folder("COPILOT_HOME", ".copilot")
}

/// Every file of settings that counts in the project at `root`, the user's first.
pub fn settings(root: &Path) -> Result<Vec<Value>> {
    let shared = [".claude/settings.json", ".claude/settings.local.json", SETTINGS, LOCAL_SETTINGS];
    Ok([user_settings()?, shared.map(|name| files::json(&root.join(name))).into()].concat())
}

pub fn user_settings() -> Result<Vec<Value>> {
    let user = user()?;
    Ok(["config.json", "settings.json"].map(|name| files::json(&user.join(name))).into())
}

pub fn disables_hooks(root: &Path) -> Result<bool> {
    let last = settings(root)?.iter().rev().find_map(|it| it["disableAllHooks"].as_bool());
    Ok(last == Some(true))
}

pub fn has_sandbox(settings: &[Value], flags: &Flags) -> bool {
    let enabled = settings.iter().rev().find_map(|it| it["sandbox"]["enabled"].as_bool());
    enabled == Some(true) || flags.has_any(&["--sandbox"])
}

pub fn trusts(root: &Path) -> bool {
    let config = user().map(|user| files::json(&user.join("config.json"))).unwrap_or_default();
    let mut folders = strings(&config["trustedFolders"]).flat_map(dunce::canonicalize);
    folders.any(|folder| root.starts_with(folder))
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A name for the Copilot CLI that runs this hook. Its number alone will be another process's.
pub fn process() -> Option<String> {
    let own = env::var(PID_VARIABLE).ok().and_then(|pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let started = status.rsplit_once(") ")?.1.split(' ').nth(19)?;
        Some(format!("copilot process {pid} {started}"))
    });
    own.or_else(|| env::var(RUN_VARIABLE).ok())
}

pub struct Flags(pub Vec<String>);

impl Flags {
    /// Those of the Copilot CLI that runs this hook.
    pub fn of_running() -> Self {
        let own = env::var(PID_VARIABLE).ok().and_then(|pid| {
            let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
            Some(String::from_utf8_lossy(&line).split('\0').map(String::from).collect())
        });
        let given = || serde_json::from_str(&env::var(ARGS_VARIABLE).ok()?).ok();
        Self(own.or_else(given).unwrap_or_default())
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.0.iter().any(|word| names.contains(&word.as_str()))
    }

    /// Whether one of `tools` is excluded, or a list of the available ones has none of them.
    pub fn leave_out(&self, tools: &[&str]) -> bool {
        let names = |flag| self.values(flag).any(|name| tools.contains(&name));
        let has_list = self.values("--available-tools").next().is_some();
        names("--excluded-tools") || (has_list && !names("--available-tools"))
    }

    /// What every `--name=a,b` and `--name a b` gives.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let mut is_inside = false;
        let lists = self.0.iter().filter_map(move |word| {
            if !word.starts_with('-') {
                return is_inside.then_some(word.as_str());
            }
            is_inside = word == name;
            word.strip_prefix(name)?.strip_prefix('=')
        });
        lists.flat_map(split_list)
    }
}

/// A comma inside brackets belongs to its rule.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let ends_item = move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    list.split(ends_item).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_gives_its_values_in_every_form() {
        let line = "--deny-tool a b --deny-tools c --deny-tool=write(x,y),d e -p f --deny-tool g";
        let flags = Flags(line.split(' ').map(String::from).collect());
        let values: Vec<_> = flags.values("--deny-tool").collect();
        assert_eq!(values, ["a", "b", "write(x,y)", "d", "g"]);
    }
}
