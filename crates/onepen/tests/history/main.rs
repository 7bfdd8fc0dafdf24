//! Seeing, undoing and committing each session's work, through the real binary and real git.

mod adopt;
mod branch;
#[cfg(unix)]
mod commands;
mod commit;
mod disjoint;
mod failures;
mod mine_beyond_wine;
#[cfg(unix)]
mod open;
#[cfg(unix)]
mod overlap;
mod owners;
#[cfg(unix)]
mod released;
mod remote;
mod retention;
mod search;
mod see;
mod sync;
mod tools;
mod undo;

use onepen_testkit::{Mcp, Ran, Scratch};

const ONEPEN: &str = env!("CARGO_BIN_EXE_onepen");
const NOTES: &str = "notes.txt";

/// "line 1" to "line 9", with some lines replaced by number. An empty replacement removes one.
fn notes(replaced: &[(usize, &str)]) -> String {
    let line = |number| match replaced.iter().find(|(at, _)| *at == number) {
        Some((_, "")) => String::new(),
        Some((_, text)) => format!("{text}\n"),
        None => format!("line {number}\n"),
    };
    (1..=9).map(line).collect()
}

/// A work tree whose one commit has the notes.
fn committed() -> Scratch {
    let tree = Scratch::new(ONEPEN);
    tree.write(NOTES, notes(&[]));
    commit_all(&tree);
    tree
}

fn commit_all(tree: &Scratch) {
    tree.git(&["add", "-A"]);
    tree.git(&["commit", "-qm", "by a person"]);
}

fn ann_and_bob(tree: &Scratch) -> [Mcp; 2] {
    ["ann", "bob"].map(|name| tree.mcp(name))
}

#[track_caller]
fn edit(agent: &mut Mcp, path: &str, old: &str, new: &str) {
    agent.read(path).ok();
    agent.edit(path, old, new).ok();
}

fn newest_id(tree: &Scratch) -> String {
    tree.log(&["-n", "1"])[0]["id"].as_str().unwrap().to_owned()
}

fn in_head(tree: &Scratch, path: &str) -> String {
    tree.git(&["cat-file", "blob", &format!("HEAD:{path}")])
}

fn shown(tree: &Scratch, args: &[&str]) -> String {
    tree.redact(&tree.run(args).to_string())
}

/// Runs onepen as a command of this session would.
fn run_as(tree: &Scratch, session: &str, args: &[&str]) -> Ran {
    Ran::of(tree.command(args).env("ONEPEN_SESSION", session))
}

#[cfg(unix)]
fn sh(tree: &Scratch, session: &str, script: &str) -> Ran {
    tree.run(&["exec", "--session", session, "--", "sh", "-c", script])
}

/// A script that rewrites a file in place, with any `sed`.
#[cfg(unix)]
fn sed(program: &str, path: &str) -> String {
    format!("sed '{program}' {path} > \"$HOME/out\" && cat \"$HOME/out\" > {path}")
}

/// The message of a command that must have been refused with `code`.
#[track_caller]
fn refused(ran: Ran, code: &str) -> String {
    assert!(ran.code == Some(1) && ran.stderr.contains(&format!("{code}: ")), "{ran}");
    ran.stderr
}

/// A seeded source of numbers.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// Lines of hex digits, which compress to half.
    fn noise(&mut self, bytes: usize) -> String {
        (0..bytes / 25)
            .map(|_| {
                (0..4).map(|_| format!("{:06x}", self.below(1 << 24))).collect::<String>() + "\n"
            })
            .collect()
    }
}
