//! What a person sees.

use insta::assert_snapshot;
use onepen_testkit::{Ran, Scratch};
use serde_json::json;

use crate::{folder_of_git, scratch, two_readers};

fn shown(tree: &Scratch, args: &[&str]) -> String {
    tree.redact(&tree.run(args).to_string())
}

#[test]
fn status_log_and_stop_start_nothing_in_a_fresh_workspace() {
    let tree = scratch();
    assert_snapshot!(shown(&tree, &["status"]), @"
    [root] on main
    No coordinator is running. The first agent starts one.

    Next: onepen run HOST
    ");
    assert_snapshot!(shown(&tree, &["status", "--json"]), @r#"{"coordinator":null,"sessions":[],"claims":[],"frozen":[],"residue":[],"branch":"main","work":[],"branches":[],"needsYou":[],"storeBytes":0}"#);
    assert_snapshot!(shown(&tree, &["log"]), @"
    --- stderr
    No changes are on record.
    ");
    assert_snapshot!(shown(&tree, &["stop"]), @"
    --- stderr
    No coordinator is running.
    ");
    assert!(!tree.home().join("state").exists() && !tree.exists(".git/onepen"));
}

#[test]
fn status_shows_who_is_at_work_and_keeps_their_words_from_the_terminal() {
    let tree = scratch();
    let [mut ann, _bob] = two_readers(&tree, 3);
    ann.call("sessions", json!({"task": "Tidy up\u{1b}[2J"})).ok();
    ann.call("claim_files", json!({"paths": ["src"], "reason": "a rewrite"})).ok();
    assert_snapshot!(shown(&tree, &["status"]), @r"
    [root] on main
    The coordinator is running (pid [pid]).
    History takes [size].

    ann (test, running)
      task       Tidy up\u{1b}[2J
      claims     src ([n] s left): a rewrite

    bob (test, running)

    Next: onepen log
    ");
}

#[test]
fn log_lists_changes_newest_first_by_session_and_by_path() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 3);
    ann.edit("notes.txt", "line 1", "one").ok();
    bob.edit("notes.txt", "line 1", "uno").refused("VERSION_CONFLICT");
    bob.write("src/a.rs", "").ok();
    bob.call("rename", json!({"from": "src/a.rs", "to": "src/b.rs"})).ok();
    tree.run(&["stop"]).ok();
    assert_snapshot!(shown(&tree, &["log"]), @"
    [id]  [time]  bob             rename   src/a.rs -> src/b.rs
    [id]  [time]  bob             write    src/a.rs
    [id]  [time]  bob             edit     notes.txt  rejected: VERSION_CONFLICT
    [id]  [time]  ann             edit     notes.txt
    ");
    let brief = |args| {
        let changes = tree.log(args).into_iter();
        changes
            .map(|change| json!([change["session"], change["outcome"], change["paths"]]))
            .collect::<Vec<_>>()
    };
    assert_eq!(brief(&["--session", "ann"]), [json!(["ann", "applied", ["notes.txt"]])]);
    assert_eq!(brief(&["-n", "1", "notes.txt"]), [json!(["bob", "rejected", ["notes.txt"]])]);
    assert_eq!(brief(&["src"]).len(), 2);
    assert_snapshot!(shown(&tree, &["log", "../elsewhere"]), @"
    --- stderr
    PATH_NOT_ALLOWED: ../elsewhere is outside the workspace [root].
    Run the command in the workspace that holds it.
    --- exit status 1
    ");
}

#[test]
fn a_second_serve_is_refused_and_stop_ends_the_first_cleanly() {
    let tree = scratch();
    let mut coordinator = tree.serve();
    assert_snapshot!(shown(&tree, &["serve"]), @"
    --- stderr
    COORDINATOR_UNAVAILABLE: Another coordinator (pid [pid]) already serves [root].
    Run `onepen stop` first, or go on using that one.
    --- exit status 1
    ");
    assert_snapshot!(shown(&tree, &["stop"]), @"
    --- stderr
    Stopped the coordinator (pid [pid]).
    ");
    assert_eq!(tree.status()["coordinator"], json!(null));
    assert!(coordinator.child.wait().unwrap().success());
}

#[test]
fn doctor_ends_on_a_verdict_and_fails_on_a_broken_setting() {
    let tree = scratch();
    let doctor = || Ran::of(tree.command(&["doctor"]).env("PATH", folder_of_git()));
    assert!(doctor().ok().lines().last().unwrap().starts_with("onepen works here"));
    tree.write(".onepen.toml", "marge = true\n");
    let broken = doctor();
    assert_eq!(broken.code, Some(1));
    assert!(
        broken
            .stdout
            .lines()
            .any(|line| line.starts_with("FAIL  settings") && line.contains("marge")),
        "{broken}"
    );
}

#[test]
fn wrong_usage_exits_with_two() {
    let tree = scratch();
    for args in [&[][..], &["nonsense"], &["log", "--nonsense"], &["completions"]] {
        let ran = tree.run(args);
        assert!(ran.code == Some(2) && ran.stdout.is_empty(), "{ran}");
    }
}

#[test]
fn completions_and_the_manual_know_the_commands_flags() {
    let tree = scratch();
    assert!(tree.run(&["completions", "bash"]).ok().contains("--json"));
    assert!(tree.run(&["completions", "--man"]).ok().contains(".SH \"ONEPEN STATUS\""));
}

#[test]
fn the_demo_loses_nothing_through_onepen_and_leaves_nothing_behind() {
    let tree = scratch();
    let temporary = tree.path("tmp");
    std::fs::create_dir(&temporary).unwrap();
    let mut demo = tree.command(&["demo"]);
    let report =
        Ran::of(demo.env("PATH", "").envs([("TMPDIR", &temporary), ("TMP", &temporary)])).ok();
    let row = report.lines().find_map(|line| line.strip_prefix("through onepen")).unwrap();
    assert_eq!(row.split_whitespace().take(3).collect::<Vec<_>>(), ["400", "400", "0"]);
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
    assert!(!tree.home().join("state").exists());
}

#[test]
fn advice_to_ask_the_user_is_given_to_the_user_directly() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    tree.write("a.txt", "old\n");
    ann.read("a.txt").ok();
    ann.write("a.txt", "a\n").ok();
    std::fs::hard_link(tree.path("a.txt"), tree.path("b.txt")).unwrap();
    let mut undo = tree.command(&["undo", "--session", "ann"]);
    let to_person = Ran::of(&mut undo).stderr;
    assert!(to_person.contains("Replace it with a copy."), "{to_person}");
    let to_agent = Ran::of(undo.env("ONEPEN_SESSION", "ann")).stderr;
    assert!(to_agent.contains("Ask the user to replace it with a copy."), "{to_agent}");
}
