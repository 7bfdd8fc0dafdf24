//! Plays docs/tutorial.md in one shell, and compares what it prints with the page.
//!
//! A block marked `sh` must succeed in silence. In one marked `console`, `$ ` starts a command,
//! `NAME> ` starts that agent's tool call, and the other lines are their output. `cargo xtask docs`
//! rewrites the blocks whose output has changed.

use std::{
    collections::HashMap,
    env, fs,
    io::{BufRead, BufReader, Lines, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Stdio},
};

use onepen_testkit::{Mcp, Scratch, until};
use regex_lite::Regex;

use crate::{ONEPEN, scratch};

const ENDED: &str = "-- the command has ended --";

#[test]
fn the_tutorial_prints_what_it_shows() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/tutorial.md");
    let page = fs::read_to_string(&path).unwrap();
    let tree = scratch();
    let mut reader = Reader::new(&tree);
    let (mut fresh, mut drifted) = (page.clone(), Vec::new());
    let blocks = Regex::new(r"(?ms)^```(sh|console)\n(.*?)^```$").unwrap();
    for (whole, [kind, shown]) in blocks.captures_iter(&page).map(|block| block.extract()) {
        if kind == "sh" {
            assert_eq!(reader.run(&format!("set -e\n{shown}set +e")), "", "{shown}");
            continue;
        }
        let played = reader.play(shown);
        if steady(&tree, &played) != steady(&tree, shown) {
            fresh = fresh.replacen(whole, &format!("```console\n{played}```"), 1);
            drifted.push(format!("The page has:\n{shown}\nonepen printed:\n{played}"));
        }
    }
    assert_eq!(
        fs::read_to_string(reader.project.join("TODO.md")).unwrap(),
        "# To do\n- Sell tea\n"
    );
    if env::var_os("ONEPEN_WRITE_DOCS").is_some() {
        return fs::write(path, fresh).unwrap();
    }
    assert!(
        drifted.is_empty(),
        "{}\nIf that is right, run `cargo xtask docs`.",
        drifted.join("\n")
    );
}

/// The text without what differs from run to run.
fn steady(tree: &Scratch, text: &str) -> String {
    let varying = Regex::new(r"\b[0-9a-f]{7}\b|put-back-[0-9a-f]+|just now|\d+ \w+ ago").unwrap();
    varying.replace_all(&tree.redact(text), "…").into_owned()
}

/// Somebody who types the page into a terminal.
struct Reader<'a> {
    tree: &'a Scratch,
    project: PathBuf,
    shell: Child,
    printed: Lines<BufReader<ChildStdout>>,
}

impl<'a> Reader<'a> {
    fn new(tree: &'a Scratch) -> Self {
        let identity = "[user]\nname = You\nemail = you@example.invalid\n";
        fs::write(tree.home().join(".gitconfig"), identity).unwrap();
        let mut folders = vec![Path::new(ONEPEN).parent().unwrap().to_owned()];
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap()));
        let mut shell = tree.program("sh");
        shell.current_dir(tree.home()).env("PATH", env::join_paths(folders).unwrap());
        shell.env("LC_ALL", "C").env_remove("COLUMNS");
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let printed = BufReader::new(shell.stdout.take().unwrap()).lines();
        Self { tree, project: tree.home().join("tour/shop"), shell, printed }
    }

    /// Returns both streams, as a terminal shows them.
    fn run(&mut self, script: &str) -> String {
        let mut keys = self.shell.stdin.as_ref().unwrap();
        writeln!(keys, "{{ {script}\n}} </dev/null 2>&1; echo '{ENDED}'").unwrap();
        let mut output = String::new();
        for line in self.printed.by_ref().map(Result::unwrap) {
            if line == ENDED {
                return output;
            }
            output += &format!("{line}\n");
        }
        panic!("this failed:\n{script}\n{output}");
    }

    /// Returns the block's commands and calls, each followed by its real output.
    fn play(&mut self, block: &str) -> String {
        let tool_call = Regex::new(r"^(\w+)> (\w+) (\{.*)$").unwrap();
        let (mut played, mut agents) = (String::new(), HashMap::new());
        for line in block.lines() {
            let output = if let Some(command) = line.strip_prefix("$ ") {
                self.run(command)
            } else if let Some(call) = tool_call.captures(line) {
                let (_, [name, tool, arguments]) = call.extract();
                let agent = agents.entry(name).or_insert_with(|| self.agent(name));
                agent.call(tool, arguments.parse().unwrap()).text
            } else {
                continue;
            };
            played.extend(
                [line].into_iter().chain(output.lines()).flat_map(|it| [it.trim_end(), "\n"]),
            );
        }
        // A reader makes no tool calls, so the page goes on as if these agents had never come.
        if !agents.is_empty() {
            drop(agents);
            until("they have left", || {
                self.run("onepen status --json").contains(r#""sessions":[]"#)
            });
        }
        played.replace(&*self.tree.home().to_string_lossy(), "/home/you")
    }

    fn agent(&self, name: &str) -> Mcp {
        let mut server = self.tree.command(&["mcp", "--name", name]);
        server.current_dir(&self.project);
        Mcp::start(server)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let _ = self.tree.command(&["stop"]).current_dir(&self.project).output();
        self.shell.stdin = None;
        let _ = self.shell.wait();
    }
}
