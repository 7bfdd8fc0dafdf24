//! History of commands that ran beside another session's.

use std::fs;

use onepen_testkit::until;

use crate::*;

/// Runs a script as ann while a command of bob's runs, with no evidence of who writes what.
fn beside_bob(tree: &Scratch, script: &str) {
    tree.write(".onepen.toml", "trace = false\n");
    tree.write(".git/info/exclude", ".onepen.toml\n");
    tree.run(&["stop"]).ok();
    tree.write("../script", script);
    let wait = "touch \"$HOME/began\"; until [ -e \"$HOME/done\" ]; do sleep 0.05; done";
    let mut slow =
        tree.command(&["exec", "--session", "bob", "--", "sh", "-c", wait]).spawn().unwrap();
    until("bob's command runs", || tree.home().join("began").exists());
    sh(tree, "ann", "sh ../script").ok();
    fs::write(tree.home().join("done"), "").unwrap();
    slow.wait().unwrap();
}

#[test]
fn uncertain_changes_are_taken_or_left_out_only_on_a_choice() {
    let tree = committed();
    edit(&mut tree.mcp("ann"), NOTES, "line 1", "one");
    beside_bob(&tree, "echo whose > unsure.txt");
    let id = newest_id(&tree);
    let status = tree.run(&["status"]).ok();
    assert!(status.contains("unsure.txt  new  +1  uncertain") && status.contains("--uncertain"));
    for (command, rest) in [
        ("diff", &[][..]),
        ("commit", &["--dry-run"]),
        ("undo", &["--dry-run"]),
        ("exec", &["--mine", "ls"]),
    ] {
        let ran = tree.run(&[&[command, "--session", "ann"], rest].concat());
        let ran = if command == "diff" {
            assert!(ran.stderr.contains(&id), "{ran}");
            ran
        } else {
            assert!(refused(ran, "VERSION_CONFLICT").contains("uncertain (unsure.txt)"));
            tree.run(&[&[command, "--session", "ann", "--partial"], rest].concat())
        };
        assert!(ran.stderr.contains("Left out") && !ran.ok().contains("unsure.txt"));
        let ran = tree.run(&[&[command, "--session", "ann", "--uncertain"], rest].concat());
        assert!(!ran.stderr.contains("Left out") && ran.ok().contains("unsure.txt"));
    }
    tree.run(&["undo", "--session", "ann", "--partial"]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "?? unsure.txt\n");
    let commit = tree.run(&["commit", "--session", "ann", "-m", "work"]);
    assert!(refused(commit, "VERSION_CONFLICT").contains("`--uncertain` takes it"));
    tree.run(&["undo", &id]).ok();
    assert!(!tree.exists("unsure.txt"));
}

#[test]
fn a_file_with_certain_and_uncertain_lines_is_committed_whole_or_not_at_all() {
    let tree = committed();
    edit(&mut tree.mcp("ann"), NOTES, "line 1", "one");
    beside_bob(&tree, "echo ten >> notes.txt");
    let commit = ["commit", "--session", "ann", "-m", "work", "--uncertain"];
    assert!(refused(tree.run(&commit[..5]), "VERSION_CONFLICT").contains("`--uncertain` takes it"));
    tree.run(&commit).ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "one")]) + "ten\n");
}

#[test]
fn forgetting_erases_the_text_of_every_command_that_may_have_written_the_file() {
    let tree = committed();
    tree.write(".gitignore", "*.env\n");
    sh(&tree, "ann", "echo public > other.txt").ok();
    // The inner command ends the outer one's first change.
    let survey = format!("'{ONEPEN}' exec -- true");
    sh(&tree, "ann", &format!("echo a > x; {survey}; echo hunter2 > ke''ys.env.txt")).ok();
    sh(&tree, "ann", "echo a > y; echo hunter2 > ignored.env").ok();
    for path in ["keys.env.txt", "ignored.env"] {
        fs::remove_file(tree.path(path)).unwrap();
        tree.run(&["forget", path]).ok();
    }
    let log = tree.run(&["log"]).ok();
    assert!(log.contains("echo public") && !log.contains("hunter2"), "{log}");
}
