//! The agent hosts, and how each is made to write through onepen.
//!
//! A [`Host`] says what protects it; `run`, `setup`, `off` and `doctor` do the rest alike for all.

mod agents;
mod claude;
mod codex;
pub mod doctor;
pub mod dsh;
mod files;
mod gemini;
pub mod hook;
mod ledger;
pub mod off;
mod opencode;
pub mod run;
mod settings;
pub mod setup;
mod trail;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use onepen_workspace::Workspace;
use serde_json::Value;

use crate::doctor::Finding;
pub use agents::Agents;
use ledger::{Ledger, Owner};
use settings::{Addition, Edit};

const HOSTS: &[&dyn Host] =
    &[&claude::Claude, &codex::Codex, &opencode::OpenCode, &gemini::Gemini, &dsh::Dsh];

/// How long a host is told to let one of onepen's tools run. It outlasts the longest `wait`.
const CALL_TIMEOUT: Duration = Duration::from_secs(3700);

pub trait Host: Sync {
    /// Its name on onepen's command line, which is also its program's.
    fn name(&self) -> &'static str;

    /// What its makers call it.
    fn title(&self) -> &'static str;

    /// The version that the tests run.
    fn tested(&self) -> &'static str;

    /// Gives `command` the user's `args`, and whatever protects this one run. It may generate
    /// files with [`files::bundle`], and changes no others.
    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()>;

    /// What protects the host in this project from now on.
    fn edits(&self, cx: &Context) -> Result<Vec<Edit>>;

    /// What the host cannot enforce, a sentence each.
    fn gaps(&self) -> &'static [&'static str];

    /// The other MCP servers in the host's settings, each as a glob for `allow_tools`.
    fn other_servers(&self, _cx: &Context) -> Vec<String> {
        Vec::new()
    }

    /// What stands between the host's set-up and its protection, if only the user can remove it.
    fn left_to_do(&self, _cx: &Context) -> Option<&'static str> {
        None
    }

    /// For a host that is set up: whatever else could leave it unprotected, tried if possible.
    fn check(&self, _cx: &Context) -> Vec<Finding> {
        Vec::new()
    }

    /// How it answers `onepen hook`, if that is how it is guarded.
    fn hooks(&self) -> Option<&dyn hook::Hooks> {
        None
    }
}

/// Where a host is to be protected, and by which binary.
pub struct Context {
    pub workspace: Workspace,
    /// This binary. Settings name it in full, because hosts differ in the `PATH` that they pass
    /// on, and because npm's launcher would add the start of Node.js to every hook.
    pub exe: String,
}

impl Context {
    fn new(workspace: Workspace) -> Result<Self> {
        // macOS gives the link that was run, which a version manager may make anew for each shell.
        let exe = env::current_exe().and_then(dunce::canonicalize);
        Ok(Self { workspace, exe: text_of(&exe.context("onepen cannot find its own binary")?)? })
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    /// Whether `onepen setup` has been run for `host` in this project.
    pub fn is_set_up(&self, host: &dyn Host) -> Result<bool> {
        Ok(Ledger::load()?.has(&self.owner(host)))
    }

    fn owner(&self, host: &dyn Host) -> Owner {
        Owner { root: self.root().to_owned(), host: host.name().to_owned() }
    }

    /// Runs git at the root, and returns what it printed if it succeeded.
    fn git(&self, args: &[&str]) -> Option<String> {
        self.workspace.git_dir()?;
        let output = Command::new("git").args(args).current_dir(self.root()).output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        output.status.success().then(|| text.trim_end_matches(['\r', '\n']).to_owned())
    }

    /// Whether git tracks the file that `path` leads to.
    fn is_tracked(&self, path: impl AsRef<Path>) -> bool {
        let path = self.root().join(path);
        let path = dunce::canonicalize(&path).unwrap_or(path);
        path.strip_prefix(self.root()).is_ok_and(|path| {
            let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            self.git(&["ls-files", "--error-unmatch", "--", &path]).is_some()
        })
    }
}

/// Whether this process is a command of an agent's that hooks settle. No `exec` is above it then,
/// and only the host's own variables show whose it is.
pub fn is_hooked_command() -> bool {
    let is_followed = |id: String| trail::Trail::of(&id).is_ok_and(|trail| trail.length() > 0);
    let ids = ["CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID"].map(env::var);
    env::var_os("GEMINI_CLI").is_some() || ids.into_iter().flatten().any(is_followed)
}

/// A path as it goes into a host's settings.
fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().map(String::from);
    text.with_context(|| {
        format!("a host's settings cannot name {}: it is not UTF-8", path.display())
    })
}

/// `word` as one word of a POSIX shell.
fn sh_quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A `glob` for each server in `lists` but onepen.
fn other_servers<'a>(
    lists: impl IntoIterator<Item = &'a Value>,
    glob: impl Fn(&str) -> String,
) -> Vec<String> {
    let names = lists.into_iter().filter_map(Value::as_object).flat_map(|list| list.keys());
    // Hosts put only these characters in a tool's name.
    let plain = |name: &String| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    names.filter(|name| *name != "onepen").map(|name| glob(&plain(name))).collect()
}

/// A host's per-user folder: what `variable` says, or else `default` in the home folder.
fn user_folder(variable: &str, default: &str) -> Result<PathBuf> {
    match env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(given) => Ok(std::path::absolute(given)?),
        None => Ok(env::home_dir().context("there is no home folder")?.join(default)),
    }
}

/// Whether a host would take this variable for a yes.
fn is_switched_on(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| !matches!(&*value.to_lowercase(), "" | "0" | "false"))
}

/// Where the host's program is, if it is installed.
fn program(host: &dyn Host) -> Option<PathBuf> {
    which::which(host.name()).ok()
}

/// Parses a host's name, and lists the names in help and completions.
pub fn host_parser() -> impl TypedValueParser<Value = &'static dyn Host> {
    let names = HOSTS.iter().map(|host| PossibleValue::new(host.name()).help(host.title()));
    PossibleValuesParser::new(names).try_map(|name| {
        HOSTS.iter().copied().find(|host| host.name() == name).ok_or("there is no such host")
    })
}
