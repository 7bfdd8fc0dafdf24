//! The log in the state folder, and the report that quotes it.

use std::{fs, path::PathBuf};

use onepen_testkit::{Mcp, Ran, Scratch, Served};
use serde_json::json;

use crate::scratch;

fn log_of(tree: &Scratch) -> PathBuf {
    tree.workspace().state_dir().unwrap().join("onepen.log")
}

#[test]
fn neither_the_log_nor_the_report_holds_contents_commands_or_messages() {
    let tree = scratch();
    let traced = |args: &[&str]| {
        let mut command = tree.command(args);
        command.env("ONEPEN_LOG", "trace");
        command
    };
    tree.write("notes.txt", "hush one\n2\n3\n4\nhush five\n");
    tree.git(&["add", "-A"]);
    tree.git(&["commit", "-qm", "hush"]);
    let _coordinator = Served::start(traced(&["serve"]));
    let [mut ann, mut bob] =
        ["ann", "bob"].map(|name| Mcp::start(traced(&["mcp", "--name", name])));
    ann.read("notes.txt").ok();
    bob.read("notes.txt").ok();
    ann.edit("notes.txt", "hush one", "hush ann").ok();
    assert!(bob.edit("notes.txt", "hush one", "hush bob").is_error);
    assert!(bob.edit("notes.txt", "hush fivee", "hush").is_error);
    assert!(bob.call("apply_patch", json!({"patch": "hush"})).is_error);
    ann.call("sessions", json!({"task": "hush"})).ok();
    ann.call("message", json!({"to": "bob", "text": "hush"})).ok();
    ann.call("claim_files", json!({"paths": ["other.txt"], "reason": "hush"})).ok();
    let wipe = ["exec", "--session", "bob", "--", "git", "-c", "a.b=hush", "checkout", "."];
    Ran::of(&mut traced(&wipe));
    Ran::of(&mut traced(&["exec", "--session", "bob", "--", "hush-is-no-program"]));
    Ran::of(&mut traced(&["commit", "--session", "ann", "-m", "hush"])).ok();
    assert_eq!(Ran::of(&mut traced(&["undo", "--session", "ann"])).code, Some(1));
    tree.write(".onepen.toml", "hush = \"hush\"\n");
    assert!(tree.run(&["doctor"]).stdout.contains("hush"));

    let log = fs::read_to_string(log_of(&tree)).unwrap();
    assert!(log.contains("the coordinator listens") && log.contains("code=NOT_FOUND"), "{log}");
    let report = Ran::of(&mut traced(&["doctor", "--report"])).ok();
    for wanted in ["git version", "FAIL  settings", "\nann (", "the coordinator listens"] {
        assert!(report.contains(wanted), "{wanted} is not in {report}");
    }
    assert!(!log.contains("hush"), "{log}");
    assert!(!report.contains("hush"), "{report}");
    assert!(!report.contains(tree.home().to_str().unwrap()), "{report}");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(log_of(&tree)).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn the_log_can_be_turned_off_and_doctor_names_a_level_that_is_none() {
    let tree = scratch();
    let doctor = |level| Ran::of(tree.command(&["doctor"]).env("ONEPEN_LOG", level)).ok();
    assert!(!doctor("off").contains("ONEPEN_LOG"));
    assert!(!log_of(&tree).exists());
    assert!(doctor("loud").contains("ONEPEN_LOG names no level"));
}

#[test]
fn a_log_that_cannot_be_written_stops_no_work() {
    let tree = scratch();
    drop(tree.serve());
    fs::remove_file(log_of(&tree)).unwrap();
    fs::create_dir(log_of(&tree)).unwrap();
    tree.mcp("ann").write("notes.txt", "one\n").ok();
    assert!(tree.run(&["doctor", "--report"]).ok().contains("It cannot be read"));
}
