//! The agent hosts, and how each is made to write through onepen.
//!
//! A [`Host`] says what protects it; `run`, `setup`, `off` and `doctor` do the rest alike for all.
#![allow(dead_code, unused_imports)]

pub mod doctor;
pub mod dsh;
mod files;
mod ledger;
pub mod off;
pub mod run;
mod settings;
pub mod setup;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use onepen_workspace::Workspace;

use crate::doctor::Finding;
use ledger::{Ledger, Owner};
use settings::{Addition, Edit};

const HOSTS: &[&dyn Host] = &[&dsh::Dsh];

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

    /// For a host that is set up: whatever else could leave it unprotected, tried if possible.
    fn check(&self, _cx: &Context) -> Vec<Finding> {
        Vec::new()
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
        let exe = env::current_exe().context("onepen cannot find its own binary")?;
        Ok(Self { workspace, exe: text_of(&exe)? })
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

    fn is_tracked(&self, path: &str) -> bool {
        self.git(&["ls-files", "--error-unmatch", "--", path]).is_some()
    }
}

/// A path as it goes into a host's settings.
fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().map(String::from);
    text.with_context(|| {
        format!("a host's settings cannot name {}: it is not UTF-8", path.display())
    })
}

/// A host's per-user folder: what `variable` says, or else `default` in the home folder.
fn user_folder(variable: &str, default: &str) -> Result<PathBuf> {
    match env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(given) => Ok(std::path::absolute(given)?),
        None => Ok(env::home_dir().context("there is no home folder")?.join(default)),
    }
}

/// Where the host's program is, if it is installed.
fn program(host: &dyn Host) -> Option<PathBuf> {
    which::which(host.name()).ok()
}

/// Parses a host's name, and lists the names in help and completions.
fn host_parser() -> impl TypedValueParser<Value = &'static dyn Host> {
    let names = HOSTS.iter().map(|host| PossibleValue::new(host.name()).help(host.title()));
    PossibleValuesParser::new(names).try_map(|name| {
        HOSTS.iter().copied().find(|host| host.name() == name).ok_or("there is no such host")
    })
}
