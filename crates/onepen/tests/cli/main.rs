//! Drives the real binary, as hosts and people do.

mod changes;
mod claims;
mod commands;
mod coordinator;
mod hosts;
mod kills;
mod logs;
mod mcp;
mod merges;
mod platforms;
mod reads;
mod reference;
mod resolve;
mod session;
mod stale;
mod text;
mod together;
#[cfg(unix)]
mod tutorial;
mod ui;

use onepen_testkit::{Mcp, Scratch};

const ONEPEN: &str = env!("CARGO_BIN_EXE_onepen");

fn scratch() -> Scratch {
    Scratch::new(ONEPEN)
}

/// "line 1 of the file" and so on, each with its line break.
fn lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number} of the file\n")).collect()
}

/// Ann and Bob, who have both read `notes.txt`, which has `lines(count)`.
fn two_readers(tree: &Scratch, count: usize) -> [Mcp; 2] {
    tree.write("notes.txt", lines(count));
    ["ann", "bob"].map(|name| {
        let mut agent = tree.mcp(name);
        agent.read("notes.txt").ok();
        agent
    })
}

/// As the whole `PATH`, it hides most hosts.
fn folder_of_git() -> std::path::PathBuf {
    let git = format!("git{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path).find(|folder| folder.join(&git).exists()).unwrap_or_default()
}
