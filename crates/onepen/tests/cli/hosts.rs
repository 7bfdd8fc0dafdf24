//! Set-up and hooks, without the hosts. `tests/hosts` runs the real ones.

use std::fs::{self, File};

use onepen_testkit::{Mcp, Ran, Scratch};
use serde_json::{Value, json};

use crate::{scratch, two_readers};

const HOOKED: [&str; 4] = ["claude", "codex", "opencode", "gemini"];

fn hook_on(tree: &Scratch, host: &str, input: &str) -> Ran {
    let file = tree.home().join("event.json");
    fs::write(&file, input).unwrap();
    Ran::of(tree.command(&["hook", host]).stdin(File::open(file).unwrap()))
}

/// What the hook tells Claude Code, in which edits are accepted, about a call of `tool`.
fn claude(tree: &Scratch, event: &str, tool: &str, input: Value) -> Value {
    let event = json!({
        "hook_event_name": event, "session_id": "one", "cwd": tree.root(), "tool_use_id": "call",
        "permission_mode": "acceptEdits", "tool_name": tool, "tool_input": input,
    });
    let answer: Value =
        serde_json::from_str(&hook_on(tree, "claude", &event.to_string()).ok()).unwrap();
    answer["hookSpecificOutput"].clone()
}

fn denial(tree: &Scratch, tool: &str, input: Value) -> String {
    let answer = claude(tree, "PreToolUse", tool, input);
    assert_eq!(answer["permissionDecision"], "deny", "{answer}");
    answer["permissionDecisionReason"].as_str().unwrap().to_owned()
}

#[test]
fn an_event_that_cannot_be_read_denies_in_every_host() {
    let tree = scratch();
    for host in HOOKED {
        for input in ["", "{", "[]", "{}", r#"{"hook_event_name": 1}"#] {
            let ran = hook_on(&tree, host, input);
            assert_eq!(ran.code, Some(2), "{host} {input}");
            assert!(ran.stderr.starts_with("UNMEDIATED_WRITE_DENIED"), "{}", ran.stderr);
        }
    }
}

#[test]
fn a_built_in_writer_is_denied_by_every_spelling_and_passes_elsewhere() {
    let tree = scratch();
    let inside = tree.path("a.txt");
    for path in [json!("a.txt"), json!("sub/../a.txt"), json!(inside), json!(null), json!(7)] {
        let why = denial(&tree, "Write", json!({"file_path": path}));
        assert!(why.starts_with("UNMEDIATED_WRITE_DENIED"), "{why}");
    }
    let elsewhere = json!({"file_path": tree.home().join("plan.md")});
    assert_eq!(claude(&tree, "PreToolUse", "Write", elsewhere), Value::Null);
    assert_eq!(tree.status()["coordinator"], Value::Null);
}

#[test]
fn a_denied_shell_and_broken_settings_each_stop_a_command() {
    let tree = scratch();
    for (settings, cause) in [("shell = \"deny\"", "shell = \"deny\""), ("shel = 1", "shel")] {
        tree.write(".onepen.toml", settings);
        let why = denial(&tree, "Bash", json!({"command": "ls"}));
        assert!(why.contains(cause), "{why}");
    }
}

#[test]
fn work_that_is_dropped_between_two_hooks_is_put_back() {
    let tree = scratch();
    let [mut ann, _] = two_readers(&tree, 3);
    tree.git(&["add", "."]);
    tree.git(&["commit", "-m", "notes"]);
    ann.edit("notes.txt", "line 2", "ann's line").ok();
    let command = json!({"command": "git checkout ."});
    // The second stands for a second copy of the hook, or for a call that the host refused.
    for _ in 0..2 {
        assert_eq!(claude(&tree, "PreToolUse", "Bash", command.clone()), Value::Null);
    }
    tree.write("notes.txt", crate::lines(3));
    let told = claude(&tree, "PostToolUse", "Bash", command).to_string();
    assert!(told.contains("put back ann's"), "{told}");
    assert!(tree.read("notes.txt").contains("ann's line"));
}

#[test]
fn a_guarded_server_takes_only_calls_that_the_hook_has_passed() {
    let tree = scratch();
    let mut server = Mcp::start(tree.command(&["mcp", "--host", "claude"]));
    let call = json!({"file_path": "a.txt", "content": "a\n"});
    server.call("write", call.clone()).refused("UNMEDIATED_WRITE_DENIED");
    assert!(!tree.exists("a.txt"));

    let mut forged = call;
    forged["_onepen"] = json!({"id": "another"});
    let passed = claude(&tree, "PreToolUse", "mcp__onepen__write", forged);
    assert_eq!(passed["permissionDecision"], "allow");
    assert_eq!(passed["updatedInput"]["_onepen"]["id"], "one");
    server.call("write", passed["updatedInput"].clone()).ok();
    assert_eq!(tree.read("a.txt"), "a\n");
}

#[test]
fn setup_can_be_repeated_and_off_keeps_what_the_user_changed_since() {
    let tree = scratch();
    let mine = [
        (".claude/settings.local.json", "\u{feff}{\r\n\t\"model\": \"é\"\r\n}"),
        (".codex/config.toml", "# mine\r\nmodel = 'm'"),
        (".gemini/settings.json", "// mine\n{ \"ui\": {}, }\n"),
    ];
    mine.iter().for_each(|(path, text)| tree.write(path, text));
    for host in HOOKED {
        assert!(tree.run(&["setup", host, "--dry-run"]).ok().contains("nothing was changed"));
    }
    mine.iter().for_each(|(path, text)| assert_eq!(tree.read(path), *text));
    for host in HOOKED {
        assert!(tree.run(&["setup", host]).ok().ends_with(" is set up.\n"));
        assert!(tree.run(&["setup", host]).ok().ends_with(" is set up already.\n"));
    }
    let later = |text: &str| text.replace("// mine", "// still mine");
    tree.write(".gemini/settings.json", later(&tree.read(".gemini/settings.json")));
    let _agent = tree.mcp("ann");

    assert!(tree.run(&["off"]).ok().contains("Stopped the coordinator"));
    mine[..2].iter().for_each(|(path, text)| assert_eq!(tree.read(path), *text));
    let gemini = tree.read(".gemini/settings.json");
    assert!(gemini.contains("// still mine") && !gemini.contains("onepen"), "{gemini}");
    for made in [".mcp.json", ".codex/hooks.json", ".opencode"] {
        assert!(!tree.exists(made), "{made}");
    }
}

#[test]
fn settings_that_cannot_be_parsed_are_named_and_left_alone() {
    let tree = scratch();
    tree.write(".gemini/settings.json", "{ oops");
    let ran = tree.run(&["setup", "gemini"]);
    assert_eq!(ran.code, Some(1));
    assert!(ran.stderr.contains("settings.json"), "{}", ran.stderr);
    assert_eq!(tree.read(".gemini/settings.json"), "{ oops");
    assert!(!tree.home().join(".gemini").exists());
}

#[cfg(unix)]
#[test]
fn run_refuses_the_flags_that_would_leave_a_host_unguarded() {
    let tree = scratch();
    for host in HOOKED {
        std::os::unix::fs::symlink("/usr/bin/true", tree.home().join(host)).unwrap();
    }
    let run = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        Ran::of(tree.command(&["run"]).args(words).env("PATH", tree.home()))
    };
    HOOKED.into_iter().for_each(|host| _ = run(host).ok());
    for line in [
        "claude --bare",
        r#"claude --settings {"disableAllHooks":true}"#,
        "codex --disable hooks",
        "codex exec -c features.hooks=false",
        "codex --remote=x",
        "opencode --pure",
        "opencode attach x",
        "gemini --sandbox",
    ] {
        assert_eq!(run(line).code, Some(1), "{line}");
    }
}
