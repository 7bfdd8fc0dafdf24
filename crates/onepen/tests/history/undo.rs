//! `undo` of what tools did.

use insta::assert_snapshot;
use onepen_protocol::{
    Code,
    history::Undo,
    session::{Role, Who},
};
use onepen_testkit::Rpc;
use serde_json::json;

use crate::*;

#[test]
fn undoing_an_edit_of_anothers_line_gives_that_line_back_to_them() {
    for replacement in ["bob's\n", "line 5\n", ""] {
        let tree = committed();
        let [mut ann, mut bob] = ann_and_bob(&tree);
        edit(&mut ann, NOTES, "line 5", "ann's");
        edit(&mut bob, NOTES, "ann's\n", replacement);
        tree.run(&["undo", "--session", "bob"]).ok();
        assert_eq!(tree.read(NOTES), notes(&[(5, "ann's")]));
        tree.run(&["commit", "--session", "ann", "-m", "work"]).ok();
        assert_eq!(in_head(&tree, NOTES), notes(&[(5, "ann's")]));
    }
}

#[test]
fn an_overlap_with_later_work_changes_no_file_and_shows_why() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    ann.write("other.txt", "ann's\n").ok();
    edit(&mut ann, NOTES, "line 5", "ann's");
    edit(&mut bob, NOTES, "ann's", "bob's");
    edit(&mut tree.mcp("cat"), NOTES, "line 1", "cat's");
    assert_snapshot!(shown(&tree, &["undo", "--session", "ann"]), @"
    notes.txt, changed by [id]: bob ([id]) has since changed line 5
    @@ -1,2 +1,2 @@
    -line 1
    +cat's
     line 2
    @@ -4,3 +4,3 @@
     line 4
    -ann's
    +bob's
     line 6
    --- stderr
    VERSION_CONFLICT: Nothing was undone. In notes.txt, bob ([id]) has since changed line 5.
    Undo the later change first, or name only the other files after `--`.
    --- exit status 1
    ");
    assert_eq!(tree.read(NOTES), notes(&[(1, "cat's"), (5, "bob's")]));
    assert!(tree.exists("other.txt"));
    tree.run(&["undo", "--session", "ann", "--", "other.txt"]).ok();
    assert!(!tree.exists("other.txt"));
    tree.run(&["undo", "--session", "ann", "--session", "bob"]).ok();
    assert_eq!(tree.read(NOTES), notes(&[(1, "cat's")]));
}

#[test]
fn a_dry_run_changes_nothing_and_a_second_undo_finds_nothing() {
    let tree = committed();
    let mut ann = tree.mcp("ann");
    edit(&mut ann, NOTES, "line 1", "one");
    edit(&mut ann, NOTES, "one", "uno");
    let last = newest_id(&tree);
    assert!(tree.run(&["undo", "--session", "ann", "--dry-run"]).ok().contains("-uno\n+line 1\n"));
    assert_eq!((tree.read(NOTES), newest_id(&tree)), (notes(&[(1, "uno")]), last.clone()));
    assert_snapshot!(tree.redact(&run_as(&tree, "ann", &["undo", &last]).ok()), @"
    notes.txt  +1  -1
    Undone in 1 file. To bring it back: onepen undo [id]
    ");
    assert!(refused(tree.run(&["undo", &last]), "NOT_FOUND").contains("undone already"));
    run_as(&tree, "ann", &["undo"]).ok();
    assert_eq!(tree.read(NOTES), notes(&[]));
    refused(tree.run(&["undo", "--session", "ann"]), "NOT_FOUND");
    assert_eq!(tree.run(&["undo"]).code, Some(2));
}

#[test]
fn undoing_a_session_leaves_what_is_committed() {
    for by_session in [true, false] {
        let tree = committed();
        let [mut ann, mut bob] = ann_and_bob(&tree);
        edit(&mut bob, NOTES, "line 9", "nine");
        edit(&mut ann, NOTES, "line 1", "one");
        edit(&mut ann, NOTES, "one", "uno");
        ann.write("made.txt", "made\n").ok();
        ann.call("rename", json!({"from": "made.txt", "to": "moved.txt"})).ok();
        match by_session {
            true => drop(tree.run(&["commit", "--session", "ann", "-m", "work"]).ok()),
            false => commit_all(&tree),
        }
        edit(&mut ann, NOTES, "uno", "eins");
        edit(&mut ann, NOTES, "line 4\n", "");
        tree.run(&["undo", "--session", "ann"]).ok();
        assert_eq!(tree.read(NOTES), notes(&[(1, "uno"), (9, "nine")]));
        assert_eq!(tree.read("moved.txt"), "made\n");
    }
}

#[test]
fn an_undo_follows_a_moved_file_and_a_move_goes_back_with_later_edits() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 1", "one");
    bob.read(NOTES).ok();
    bob.call("rename", json!({"from": NOTES, "to": "docs/moved.txt"})).ok();
    edit(&mut tree.mcp("cat"), "docs/moved.txt", "line 9", "nine");
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.read("docs/moved.txt"), notes(&[(9, "nine")]));
    tree.write(NOTES, "in the way\n");
    refused(tree.run(&["undo", "--session", "bob"]), "VERSION_CONFLICT");
    std::fs::remove_file(tree.path(NOTES)).unwrap();
    tree.run(&["undo", "--session", "bob"]).ok();
    assert_eq!((tree.read(NOTES), tree.exists("docs/moved.txt")), (notes(&[(9, "nine")]), false));
}

#[test]
fn an_undo_keeps_the_encoding_and_line_endings() {
    let utf16 = |text: String| -> Vec<u8> {
        format!("\u{feff}{}", text.replace('\n', "\r\n").trim_end())
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let tree = committed();
    tree.write(NOTES, utf16(notes(&[])));
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 9", "neuf\ndix");
    edit(&mut bob, NOTES, "line 1", "é");
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.bytes(NOTES), utf16(notes(&[(1, "é")])));
}

#[test]
fn anothers_claim_stops_an_undo() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 1", "one");
    bob.call("claim_files", json!({"paths": [NOTES]})).ok();
    refused(tree.run(&["undo", "--session", "ann"]), "FILE_BUSY");
    assert_eq!(tree.read(NOTES), notes(&[(1, "one")]));
    run_as(&tree, "bob", &["undo", "--session", "ann"]).ok();
}

#[test]
fn a_session_includes_its_subagents_and_a_retried_undo_acts_once() {
    let tree = committed();
    let _served = tree.serve();
    let _ann = tree.rpc("ann");
    let who = Who { name: Some("helper".into()), parent: Some("ann".into()), ..Who::default() };
    let mut helper =
        Rpc::greet(&tree.workspace(), Role::Session { who, resume: None, watching: Vec::new() });
    let create =
        json!({"id": "c1", "actions": [{"create": {"path": "made.txt", "content": "made\n"}}]});
    helper
        .call(&serde_json::from_value::<onepen_protocol::change::ApplyFileChange>(create).unwrap())
        .unwrap();
    assert_eq!(tree.status()["work"][0]["session"], "ann");
    assert!(tree.run(&["commit", "--session", "ann", "--dry-run"]).ok().starts_with("made.txt"));

    let mut person = Rpc::greet(&tree.workspace(), Role::Person);
    let undo = Undo { id: "u1".into(), sessions: vec!["ann".into()], ..Undo::default() };
    assert_eq!(person.call(&undo).unwrap().id.as_deref(), Some("u1"));
    assert!(!tree.exists("made.txt"));
    tree.run(&["undo", "u1"]).ok();
    assert_eq!(person.call(&undo).unwrap().files.len(), 1);
    assert!(tree.exists("made.txt"));
    let other = Undo { change: Some("c1".into()), ..undo };
    assert_eq!(person.call(&other).unwrap_err().code, Code::IdempotencyConflict);
}
