//! Drives `onepen exec` with real processes and real git.
//!
//! Ann works with the tools, and Bob runs commands. The modules under `cfg(unix)` need a Unix shell.

mod any_system;
#[cfg(unix)]
mod authors;
#[cfg(unix)]
mod everybody;
#[cfg(unix)]
mod git;
#[cfg(unix)]
mod git_shim;
#[cfg(unix)]
mod hidden;
#[cfg(unix)]
mod killed;
#[cfg(unix)]
mod ordinary;
#[cfg(unix)]
mod overlap;
#[cfg(unix)]
mod person;
#[cfg(target_os = "linux")]
mod programs;
#[cfg(unix)]
mod running;
#[cfg(target_os = "linux")]
mod traced;
#[cfg(unix)]
mod transparent;
#[cfg(unix)]
mod wiping;

use std::process::Command;

use onepen_protocol::{
    alert::{Alert, ListAlerts},
    session::Role,
};
use onepen_testkit::{Mcp, Ran, Rpc, Scratch};

const ONEPEN: &str = env!("CARGO_BIN_EXE_onepen");

const LIB: &str = "src/lib.rs";
const COMMITTED: &str = "\
pub fn first() -> u32 {
    1
}

pub fn second() -> u32 {
    2
}

pub fn third() -> u32 {
    3
}
";
const NEW: &str = "src/parser.rs";
const NEW_TEXT: &str = "pub fn parse(text: &str) -> usize {\n    text.len()\n}\n";

/// Both ways in which this system can run a command.
#[cfg(unix)]
const TRACING: &[bool] = if cfg!(target_os = "linux") { &[true, false] } else { &[false] };

fn scratch() -> Scratch {
    Scratch::new(ONEPEN)
}

/// [`LIB`] with Ann's edit.
fn edited() -> String {
    COMMITTED.replace("    1\n", "    compute(\"ann\")\n")
}

/// A tree and the session that has work in it.
struct Team {
    ann: Mcp,
    tree: Scratch,
}

impl Team {
    /// Ann has edited [`LIB`], which is committed, and made [`NEW`].
    fn new() -> Self {
        Self::in_tree(committed(&[(LIB, COMMITTED), ("README", "A library.\n")]))
    }

    /// As [`new`](Self::new), with tracing or as on a system that has none.
    #[cfg(unix)]
    fn tracing(trace: bool) -> Self {
        Self::in_tree(tree_with_tracing(trace))
    }

    /// As [`tracing`](Self::tracing), for short commands that do not overlap.
    #[cfg(unix)]
    fn taking_turns(trace: bool) -> Self {
        Self::in_tree(tree_with_tracing(trace).with_long_head_start())
    }

    /// Who the newest change to a path is credited to. A `?` marks an uncertain one.
    fn author(&self, path: &str) -> String {
        let change = &self.tree.log(&[path])[0];
        let doubt = if change["kind"] == "uncertain" { "?" } else { "" };
        format!("{}{doubt}", change["session"].as_str().unwrap())
    }

    /// What the person is shown, newest first.
    fn alerts(&self) -> Vec<Alert> {
        Rpc::greet(&self.tree.workspace(), Role::Person).call(&ListAlerts {}).unwrap().alerts
    }

    fn in_tree(tree: Scratch) -> Self {
        let mut ann = tree.mcp("ann");
        ann.read(LIB).ok();
        ann.edit(LIB, "    1\n", "    compute(\"ann\")\n").ok();
        ann.write(NEW, NEW_TEXT).ok();
        Self { ann, tree }
    }

    fn bob(&self, script: &str) -> Ran {
        Ran::of(&mut shell(&self.tree, "bob", script))
    }

    #[track_caller]
    fn assert_work_is_there(&self) {
        assert_eq!((self.tree.read(LIB), self.tree.read(NEW)), (edited(), NEW_TEXT.into()));
    }

    /// The notices that come with Ann's next reply.
    fn anns_news(&mut self) -> String {
        self.ann.call("sessions", serde_json::json!({})).ok()
    }
}

fn committed(files: &[(&str, &str)]) -> Scratch {
    let tree = scratch();
    files.iter().for_each(|(path, text)| tree.write(path, text));
    tree.git(&["add", "-A"]);
    tree.git(&["commit", "-qm", "Start"]);
    tree
}

#[cfg(unix)]
fn tree_with_tracing(trace: bool) -> Scratch {
    let settings = format!("trace = {trace}\n");
    committed(&[(LIB, COMMITTED), ("README", "A library.\n"), (".onepen.toml", &settings)])
}

/// `script` in the system's shell, under `onepen exec`.
fn shell(tree: &Scratch, session: &str, script: &str) -> Command {
    let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
    tree.command(&["exec", "--session", session, "--", shell, flag, script])
}

/// Asserts that the command succeeded and that onepen had nothing to say.
#[track_caller]
fn quiet(ran: Ran) -> String {
    assert!(!ran.stderr.contains("onepen:"), "a false alarm: {ran}");
    ran.ok()
}

/// Asserts that the command failed because Ann's work in `path` was put back.
#[track_caller]
fn overruled(ran: Ran, path: &str) {
    let says_so = |line: &str| line.contains("put back ann's") && line.contains(path);
    assert!(ran.code == Some(1) && ran.stderr.lines().any(says_so), "a miss: {ran}");
}
