//! Set-up and hooks, without the hosts. `tests/hosts` runs the real ones.

use std::fs::{self, File};

use onepen_testkit::{Mcp, Ran, Scratch};
use serde_json::{Value, json};

use crate::{scratch, two_readers};

const HOOKED: [&str; 4] = ["claude", "codex", "opencode", "gemini"];
const CLAUDE: &str = ".claude/settings.local.json";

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
    let tree = scratch().with_long_head_start();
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
    let mut server = Mcp::spawn(tree.command(&["mcp", "--host", "claude"]));
    let client = json!({"name": "claude-code", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    server.request("initialize", hello);
    server.notify("notifications/initialized", json!({}));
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
fn a_cleared_conversation_of_gemini_cli_is_the_same_session() {
    let tree = scratch();
    let event = |name: &str, id: &str, cause: &str| {
        let event = json!({
            "hook_event_name": name, "session_id": id, "cwd": tree.root(), "source": cause,
            "reason": cause, "tool_name": "mcp_onepen_sessions", "tool_input": {},
        });
        let answer: Value =
            serde_json::from_str(&hook_on(&tree, "gemini", &event.to_string()).ok()).unwrap();
        answer["hookSpecificOutput"]["tool_input"]["_onepen"]["id"].clone()
    };
    for (old, new) in [("one", "two"), ("two", "three")] {
        event("SessionEnd", old, "clear");
        event("SessionStart", "other", "startup");
        event("SessionStart", new, "clear");
        assert_eq!([new, "other"].map(|id| event("BeforeTool", id, "")), ["one", "other"]);
    }
}

#[test]
fn gemini_cli_s_user_hears_that_a_rewind_has_left_the_files_alone() {
    let tree = scratch();
    let event = |name: &str, messages: usize| {
        let request = json!({"messages": vec![json!({"role": "user", "content": "a"}); messages]});
        let event = json!({
            "hook_event_name": name, "session_id": "one", "cwd": tree.root(), "llm_request": request,
        });
        hook_on(&tree, "gemini", &event.to_string()).ok().contains("onepen undo")
    };
    // A turn's second request, a shorter one, stands for a subagent's.
    let turn =
        |length| event("BeforeAgent", 0) | event("BeforeModel", length) | event("BeforeModel", 1);
    assert_eq!([2, 4, 6, 4, 6].map(turn), [false, false, false, true, false]);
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
    let path = std::env::join_paths([tree.home().to_owned(), crate::folder_of_git()]).unwrap();
    let run = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        Ran::of(tree.command(&["run"]).args(words).env("PATH", &path))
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
        "codex -cfeatures.hooks=false",
        "codex --config=hooks.PreToolUse=[]",
        "gemini --sandbox",
        "gemini --sandbox=true",
        "gemini -ys",
    ] {
        assert_eq!(run(line).code, Some(1), "{line}");
    }
    for line in ["codex -c model=m hooks", "gemini --sandbox=false -y -p s"] {
        run(line).ok();
    }
    let mut simple = tree.command(&["run", "claude"]);
    assert_eq!(
        Ran::of(simple.env("PATH", tree.home()).env("CLAUDE_CODE_SIMPLE", "1")).code,
        Some(1)
    );
}

#[cfg(unix)]
#[test]
fn run_brings_its_own_guard_unless_claude_code_is_sure_to_load_the_set_up() {
    let tree = scratch();
    std::os::unix::fs::symlink("/bin/echo", tree.home().join("claude")).unwrap();
    tree.write("sub/a.txt", "");
    tree.run(&["setup", "claude"]).ok();
    let brings_guard = |folder: &str| {
        let mut run = tree.command(&["run", "claude"]);
        run.env("PATH", tree.home()).current_dir(tree.path(folder));
        let line = Ran::of(&mut run).ok();
        let (_, plugin) = line.split_once("--plugin-dir ").unwrap();
        let (plugin, _) = plugin.split_once(" --mcp-config").unwrap();
        fs::read_to_string(format!("{plugin}/hooks/hooks.json")).unwrap().contains("PreToolUse")
    };
    assert_eq!((brings_guard(""), brings_guard("sub")), (false, true));
    tree.write(CLAUDE, format!("// mine\n{}", tree.read(CLAUDE)));
    assert!(brings_guard(""));
    assert!(tree.run(&["doctor"]).stdout.contains("not plain JSON"));
}

#[test]
fn a_linked_worktree_has_the_rules_of_its_main_checkout_beyond_wine() {
    let tree = scratch();
    tree.git(&["commit", "--allow-empty", "-m", "start"]);
    tree.git(&["worktree", "add", "linked"]);
    tree.write(CLAUDE, r#"{"permissions": {"deny": ["Read(.env)"]}}"#);
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "one", "cwd": tree.path("linked"),
        "tool_name": "mcp__onepen__read", "tool_input": {"file_path": ".env"},
    });
    assert!(hook_on(&tree, "claude", &event.to_string()).ok().contains("PERMISSION_DENIED"));
    let ran = Ran::of(tree.command(&["setup", "codex"]).current_dir(tree.path("linked")));
    assert!(ran.code == Some(1) && ran.stderr.contains("onepen run codex"), "{ran}");
}

#[test]
fn a_set_up_comes_out_of_a_project_that_has_moved() {
    let tree = scratch();
    let (mine, patch) = ("{\r\n\t\"model\": \"m\" }", tree.home().join(".dsh/cordis.patch.yml"));
    for (project, sets_up_again) in [("one", false), ("two", true)] {
        let run = |folder: &str, args: &[&str]| {
            Ran::of(tree.command(args).current_dir(tree.path(folder))).ok()
        };
        tree.write(&format!("old/{CLAUDE}"), mine);
        tree.git(&["init", "old"]);
        let excluded = tree.read("old/.git/info/exclude");
        for host in ["claude", "codex", "gemini", "opencode", "dsh"] {
            run("old", &["setup", host]);
        }
        assert!(patch.exists());
        fs::rename(tree.path("old"), tree.path(project)).unwrap();
        if sets_up_again {
            HOOKED.into_iter().for_each(|host| _ = run(project, &["setup", host]));
        }
        run(project, &["off"]);
        assert_eq!(tree.read(&format!("{project}/{CLAUDE}")), mine);
        assert_eq!(tree.read(&format!("{project}/.git/info/exclude")), excluded);
        for made in [".mcp.json", ".codex", ".gemini", ".opencode"] {
            assert!(!tree.exists(&format!("{project}/{made}")), "{made}");
        }
        assert!(!patch.exists());
    }
}

#[test]
fn a_set_up_comes_out_though_its_record_is_lost_and_another_host_s_file_is_broken() {
    let tree = scratch();
    tree.run(&["setup", "gemini"]).ok();
    let elsewhere = |args: &[&str]| Ran::of(tree.command(args).env("ONEPEN_HOME", tree.home()));
    elsewhere(&["setup", "claude"]).ok();
    tree.write(".mcp.json", "{");
    let ran = elsewhere(&["off"]);
    assert!(ran.code == Some(1) && ran.stderr.contains(".mcp.json"), "{ran}");
    assert!(!tree.exists(".gemini"));
}

#[test]
fn a_set_up_outlasts_a_saved_approval_and_a_checkout() {
    let tree = scratch();
    tree.write(".gemini/settings.json", "{}\n");
    tree.git(&["add", "."]);
    tree.git(&["commit", "-m", "settings"]);
    tree.run(&["setup", "claude"]).ok();
    tree.write(
        CLAUDE,
        tree.read(CLAUDE).replacen('{', r#"{"permissions": {"allow": ["Bash"]},"#, 1),
    );
    for _ in 0..2 {
        assert!(tree.run(&["setup", "claude"]).ok().ends_with(" is set up already.\n"));
    }
    assert_eq!(tree.git(&["status", "--short"]), "");

    assert!(tree.run(&["setup", "gemini"]).stderr.contains("Git tracks"));
    let set_up = tree.read(".gemini/settings.json");
    tree.run(&["exec", "--session", "bob", "--", "git", "checkout", "."]);
    assert_eq!(tree.read(".gemini/settings.json"), set_up);
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_nowhere_is_left_alone() {
    let tree = scratch();
    std::os::unix::fs::symlink("missing", tree.path(".mcp.json")).unwrap();
    assert!(tree.run(&["setup", "claude"]).stderr.contains("leads nowhere"));
    assert!(tree.path(".mcp.json").is_symlink());
}

/// The record is what `onepen setup HOST` of release 0.1.0 left, for each of its five hosts.
#[cfg(unix)]
#[test]
fn a_set_up_of_the_first_release_is_upgraded_and_comes_out_whole() {
    for upgrades in [false, true] {
        let tree = scratch();
        let state = tree.home().join("state");
        let places = [("@ROOT@", tree.root()), ("@HOME@", tree.home()), ("@STATE@", &state)];
        let record =
            places.iter().fold(include_str!("released/setup.json").to_owned(), |text, it| {
                text.replace(it.0, it.1.to_str().unwrap())
            });
        let files = serde_json::from_str::<Value>(&record).unwrap()["files"].take();
        let files = files.as_object().unwrap();
        tree.write(state.join("hosts/setup.json").to_str().unwrap(), &record);
        files.iter().for_each(|(path, file)| tree.write(path, file["written"].as_str().unwrap()));
        let run = |args: &[&str]| tree.run(args);

        if upgrades {
            assert!(run(&["doctor"]).stdout.contains("Run `onepen setup opencode`"));
            for host in HOOKED.into_iter().chain(["dsh"]) {
                assert!(run(&["setup", host]).ok().ends_with(" is set up.\n"));
                assert!(run(&["setup", host]).ok().ends_with(" is set up already.\n"));
            }
            for path in files.keys() {
                let text = fs::read_to_string(path).unwrap_or_default();
                assert!(!text.contains("onepen-0.1.0"), "{path}: {text}");
            }
        }
        run(&["off"]).ok();
        for (path, file) in files {
            assert_eq!(
                fs::read_to_string(path).ok().as_deref(),
                file["original"].as_str(),
                "{path}"
            );
        }
        assert!(!tree.exists(".opencode") && !tree.home().join(".claude").exists());
    }
}

/// Wine's `cmd` ends a program's name at an escaped space, and runs both sides of `||`.
#[cfg(windows)]
#[test]
fn the_hook_line_works_in_cmd_and_denies_once_the_binary_is_gone_beyond_wine() {
    let tree = scratch();
    let binary = tree.home().join("R&D's (new) tools").join("onepen.exe");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    fs::copy(crate::ONEPEN, &binary).unwrap();
    Ran::of(tree.program(&binary).args(["setup", "codex"])).ok();
    let hooks: Value = serde_json::from_str(&tree.read(".codex/hooks.json")).unwrap();
    let line = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "one", "cwd": tree.root(),
        "tool_name": "apply_patch", "tool_input": {},
    });
    let input = tree.home().join("event.json");
    fs::write(&input, event.to_string()).unwrap();
    let run = || Ran::of(tree.program("cmd").args(["/C", line]).stdin(File::open(&input).unwrap()));
    let answer: Value = serde_json::from_str(&run().ok()).unwrap();
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");

    fs::remove_file(&binary).unwrap();
    let ran = run();
    assert!(ran.code == Some(2) && ran.stderr.contains("The guard did not run"), "{ran}");
}
