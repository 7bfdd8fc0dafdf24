//! A person's search of the whole history.

use onepen_protocol::{Code, WorkspacePath, search::SearchChanges};
use onepen_testkit::{Mcp, Rpc, Scratch};
use serde_json::json;

use crate::{NOTES, ann_and_bob, committed, edit, newest_id};

fn text(text: &str) -> SearchChanges {
    SearchChanges { text: Some(text.into()), ..SearchChanges::default() }
}

fn path(path: &str) -> SearchChanges {
    SearchChanges { path: Some(WorkspacePath::parse(path).unwrap()), ..SearchChanges::default() }
}

/// Each change's kind and last path, oldest first. Pages of two must give the same as one page.
#[track_caller]
fn found(tree: &Scratch, search: SearchChanges) -> Vec<String> {
    let mut person = Rpc::greet(&tree.workspace(), Default::default());
    let all = person.call(&search).unwrap().changes;
    let mut paged: Vec<u64> = Vec::new();
    for _ in 0..=all.len() / 2 {
        let page =
            SearchChanges { before: paged.last().copied(), limit: Some(2), ..search.clone() };
        paged.extend(person.call(&page).unwrap().changes.iter().map(|it| it.change.seq));
    }
    assert_eq!(paged, Vec::from_iter(all.iter().map(|it| it.change.seq)));
    let names = |paths: &[WorkspacePath]| paths.iter().map(WorkspacePath::to_string).max().unwrap();
    all.iter().rev().map(|it| format!("{} {}", it.change.kind, names(&it.change.paths))).collect()
}

fn rename(agent: &mut Mcp, from: &str, to: &str) {
    agent.read(from).ok();
    agent.call("rename", json!({"from": from, "to": to})).ok();
}

#[test]
fn a_file_is_found_under_each_of_its_names_and_no_other_file_with_it() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    ann.write("a/first.txt", "1\n").ok();
    edit(&mut ann, "a/first.txt", "1", "2");
    rename(&mut bob, "a/first.txt", "b/second.txt");
    edit(&mut bob, "b/second.txt", "2", "3");
    rename(&mut bob, "b/second.txt", "c/third.txt");
    edit(&mut ann, "c/third.txt", "3", "4");
    let life = [
        "write a/first.txt",
        "edit a/first.txt",
        "rename b/second.txt",
        "edit b/second.txt",
        "rename c/third.txt",
        "edit c/third.txt",
    ];
    for search in [text("first"), text("SECOND"), text("c\\th"), path("b"), path("c/third.txt")] {
        assert_eq!(found(&tree, search), life);
    }

    bob.write("b/second.txt", "another file\n").ok();
    rename(&mut bob, "b/second.txt", "d/fourth.txt");
    assert_eq!(found(&tree, text("third")), life);
    assert_eq!(found(&tree, text("fourth")), ["write b/second.txt", "rename d/fourth.txt"]);
    let anns = SearchChanges { sessions: vec!["ann".into()], ..text("third") };
    assert_eq!(found(&tree, anns), [life[0], life[1], life[5]]);
    assert_eq!(found(&tree, text("ann")), [life[0], life[1], life[5]]);
    assert_eq!(found(&tree, path("c/third")), [""; 0]);
}

#[test]
fn what_is_typed_is_only_text_however_short_or_odd() {
    let tree = committed();
    let mut ann = tree.mcp("ann");
    for name in ["pages/[id].tsx", "pages/i.tsx", "ÉTÉ 100%.md", "設定.txt"] {
        ann.write(name, "").ok();
    }
    for (typed, name) in
        [("[id]", "pages/[id].tsx"), ("été 100%", "ÉTÉ 100%.md"), ("設", "設定.txt")]
    {
        assert_eq!(found(&tree, text(typed)), [format!("write {name}")]);
    }
    for typed in ["*", "p?ges", "pages_", "[", "\" OR \"", "BY", "MOVED"] {
        assert_eq!(found(&tree, text(typed)).len(), usize::from(typed == "["), "{typed}");
    }
    let mut person = Rpc::greet(&tree.workspace(), Default::default());
    assert_eq!(person.call(&text(&"x".repeat(1001))).unwrap_err().code, Code::TooLarge);
    assert_eq!(tree.rpc("bob").call(&text("x")).unwrap_err().code, Code::PermissionDenied);
}

#[cfg(unix)]
#[test]
fn a_command_is_found_by_its_text_until_that_is_forgotten() {
    let tree = committed();
    let _ann = tree.mcp("ann");
    crate::sh(&tree, "ann", "echo zq9jx7 > keys.txt").ok();
    assert_eq!(found(&tree, text("echo zq9")), ["command keys.txt"]);
    tree.write("keys.txt", "");
    tree.run(&["forget", "keys.txt"]).ok();
    assert_eq!(found(&tree, text("zq9")), [""; 0]);
    assert_eq!(found(&tree, text("keys"))[0], "command keys.txt");
    tree.run(&["stop"]).ok();
    let journal = tree.workspace().state_dir().unwrap().join(onepen_workspace::JOURNAL);
    let bytes = std::fs::read(journal).unwrap();
    assert!(!bytes.windows(3).any(|three| three == b"zq9"));
}

#[test]
fn a_change_names_its_undo_only_while_all_of_it_is_taken_back() {
    let tree = committed();
    let mut ann = tree.mcp("ann");
    ann.read(NOTES).ok();
    let patch =
        "*** Begin Patch\n*** Add File: new.txt\n+new\n*** Delete File: notes.txt\n*** End Patch";
    ann.call("apply_patch", json!({"patch": patch})).ok();
    let change = newest_id(&tree);
    let is_undone = || tree.log(&[]).last().unwrap()["undoneBy"].is_string();
    tree.run(&["undo", &change, "--", NOTES]).ok();
    assert!(!is_undone());
    tree.run(&["undo", &change]).ok();
    assert!(is_undone());
    tree.run(&["undo", &newest_id(&tree)]).ok();
    assert!(!is_undone());
}
