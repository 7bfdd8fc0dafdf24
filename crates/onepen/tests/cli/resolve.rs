//! A person meets a freeze, and ends it.

use insta::assert_snapshot;
use onepen_protocol::Version;
use onepen_testkit::Scratch;
use serde_json::json;

use crate::scratch;

/// A tree as a kill between a rename and its witness leaves it, whose file an editor then saved.
fn frozen() -> Scratch {
    let tree = scratch();
    tree.write("my notes.txt", "one\ntwo\n");
    let mut ann = tree.mcp("ann");
    ann.read("my notes.txt").ok();
    ann.call("rename", json!({"from": "my notes.txt", "to": "docs/notes.txt"})).ok();
    ann.close();
    tree.run(&["stop"]).ok();
    let journal = tree.workspace().state_dir().unwrap().join("journal.db");
    let reopen = "UPDATE changes SET outcome = 'unknown'; UPDATE intents SET witnessed = 0";
    rusqlite::Connection::open(journal).unwrap().execute_batch(reopen).unwrap();
    tree.write("docs/notes.txt", "one\nsaved\n");
    tree
}

#[test]
fn an_agent_and_status_point_to_resolve_which_shows_the_candidates_and_changes_nothing() {
    let tree = frozen();
    let refusal = tree.mcp("bob").read("my notes.txt").refused("RESOURCE_RECOVERING");
    assert_snapshot!(tree.redact(&refusal), @"RESOURCE_RECOVERING: my notes.txt is frozen, since ann's change [id] was cut short: at my notes.txt, the old file is neither in place nor where onepen would have put it. Ask the user to run `onepen resolve 'my notes.txt'`. Other files work as usual.");
    assert!(tree.run(&["status"]).ok().contains("Next: onepen resolve docs/notes.txt"));
    assert_snapshot!(tree.redact(&tree.run(&["resolve", "my notes.txt"]).to_string()), @r"
    ann's rename [id] is frozen: at my notes.txt, the old file is neither in place nor where onepen would have put it

    my notes.txt: the old file is neither in place nor where onepen would have put it
      current absent
      old     [id]
        @@ -0,0 +1,2 @@
        +one
        +two
      new     absent
        (the same as current)

    docs/notes.txt: the old file is neither in place nor where onepen would have put it
      current [id]
      old     absent
        @@ -1,2 +0,0 @@
        -one
        -saved
      new     [id]
        @@ -1,2 +1,2 @@
         one
        -saved
        +two

    current: as it is now. old: before the change. new: as the change meant it.
    --- stderr
    It is still frozen. Run this again with --keep current, old or new.
    --- exit status 1
    ");
    assert_eq!(tree.status()["frozen"].as_array().unwrap().len(), 2);
}

#[test]
fn a_choice_is_carried_out_and_logged_and_what_it_displaced_can_be_printed() {
    let tree = frozen();
    tree.run(&["resolve", "docs/notes.txt", "--keep", "old"]).ok();
    assert_eq!((&*tree.read("my notes.txt"), tree.exists("docs")), ("one\ntwo\n", false));
    let log: Vec<_> = tree.log(&[]).iter().map(|it| json!([it["kind"], it["outcome"]])).collect();
    assert_eq!(log, [json!(["resolve", "applied"]), json!(["rename", "rejected"])]);

    let saved = Version::of(b"one\nsaved\n").to_string();
    let printed = tree.run(&["resolve", "docs/notes.txt", "--print", &saved[..8]]);
    assert_eq!(printed.ok(), "one\nsaved\n");
    assert_snapshot!(tree.run(&["resolve", "docs/notes.txt"]), @r"
    --- stderr
    NOT_FOUND: docs/notes.txt is not frozen.
    `onepen status` lists what is.
    --- exit status 1
    ");
}
