//! A change is made once, wholly or not at all, and only where a tool may go.

use std::fs;

use onepen_protocol::{
    Code::*,
    change::{ApplyFileChange, Effect, MutationStatus, Outcome, Reconcile},
    records::{ListChanges, ListEvents},
};

use crate::world::*;

#[test]
fn a_retry_returns_the_first_result_even_after_later_edits_and_a_restart() {
    let mut world = World::with(&[("a", "x\n")]);
    let mut ann = world.reader("ann", "a");
    let request = ann.request(vec![edit("a", "x", "xx")]);
    let first = ann.call(request.clone()).unwrap();
    world.save("a", "later x\n");
    world.restart();
    let mut ann = world.resume(&ann).unwrap();
    let again = ann.call(ApplyFileChange { receipts: Vec::new(), ..request.clone() }).unwrap();
    assert_eq!(serde_json::to_value(again).unwrap(), serde_json::to_value(first).unwrap());
    assert_eq!(
        ann.call(ApplyFileChange { actions: vec![delete("a")], ..request }).unwrap_err().code,
        IdempotencyConflict
    );
    assert_eq!(world.text("a"), "later x\n");
}

#[test]
fn an_id_that_was_asked_about_first_can_no_longer_act() {
    let world = World::with(&[]);
    let mut ann = world.agent("ann");
    let request = ann.request(vec![write("a", "late\n")]);
    assert_eq!(
        ann.call(MutationStatus { id: request.id.clone() }).unwrap().outcome,
        Outcome::Rejected
    );
    assert_eq!(ann.call(request).unwrap().refusal.unwrap().code, OperationAborted);
    assert!(!world.file("a").exists());
}

#[test]
fn every_change_has_one_event_and_an_equal_text_publishes_nothing() {
    let world = World::with(&[("a", "x\n")]);
    let mut ann = world.reader("ann", "a");
    assert_eq!(ann.change(vec![edit("a", "x", "x")]).files[0].effect, Effect::Unchanged);
    ann.lands(edit("a", "x", "y"));
    ann.refused(NoMatch, edit("a", "q", "r"));
    let kinds: Vec<_> = ann
        .call(ListEvents::default())
        .unwrap()
        .events
        .into_iter()
        .map(|event| event.kind)
        .collect();
    assert_eq!(kinds, ["file.noop", "file.changed", "change.rejected"]);
    let of = |name| ListChanges {
        path: Some(path(name)),
        sessions: vec!["ann".into()],
        ..ListChanges::default()
    };
    assert_eq!([of("a"), of("b")].map(|list| ann.call(list).unwrap().changes.len()), [3, 0]);
}

#[test]
fn a_change_of_many_files_lands_whole_or_leaves_no_trace() {
    let world = World::with(&[("a", "a\n"), ("b", "b\n"), ("c", "c\n")]);
    let mut ann = world.agent("ann");
    ["a", "b", "c"].iter().for_each(|name| ann.read(name).unwrap());
    let body = "*** Update File: a\n*** Move to: d/e/a\n@@\n-a\n+A\n*** Delete File: b\n*** Add File: f/g\n+g\n";
    // The last of these is refused by its check, and then by the disk, after the others are published.
    for last in ["*** Update File: c\n@@\n-no\n+C\n", "*** Add File: f/g/h\n+h\n"] {
        assert_eq!(ann.change(patch(&format!("{body}{last}"))).outcome, Outcome::Rejected);
        assert_eq!(["a", "b", "c"].map(|name| world.text(name)), ["a\n", "b\n", "c\n"]);
        assert_eq!(fs::read_dir(world.file("")).unwrap().count(), 3);
    }
    assert_eq!(ann.change(patch(body)).outcome, Outcome::Applied);
    assert_eq!(["d/e/a", "f/g"].map(|name| world.text(name)), ["A\n", "g\n"]);
    assert!(!world.file("a").exists() && !world.file("b").exists());
    assert!(ann.call(Reconcile {}).unwrap().residue.is_empty());
    assert_eq!(fs::read_dir(world.file("../staging")).unwrap().count(), 0);
}

#[test]
fn a_rename_never_overwrites_and_a_move_onto_itself_is_an_edit() {
    let world = World::with(&[("a", "a\n"), ("b", "b\n")]);
    let mut ann = world.reader("ann", "a");
    ann.refused(AlreadyExists, rename("a", "b"));
    ann.lands(patch("*** Update File: a\n*** Move to: a\n@@\n-a\n+A\n").remove(0));
    ann.lands(rename("a", "A"));
    assert_eq!(["A", "b"].map(|name| world.text(name)), ["A\n", "b\n"]);
}

#[test]
fn what_is_not_an_ordinary_file_of_this_workspace_is_refused() {
    let world = World::with(&[
        ("linked", "x\n"),
        ("folder/a", ""),
        ("inner/.git/HEAD", ""),
        (".onepen.toml", ""),
    ]);
    fs::hard_link(world.file("linked"), world.file("twin")).unwrap();
    let mut ann = world.reader("ann", "linked");
    ann.read(".onepen.toml").unwrap();
    for name in [
        "linked",
        "folder",
        "folder/a/b",
        ".git/config",
        ".GIT/x",
        ".onepen.toml",
        ".Host/settings.json",
    ] {
        ann.refused(PathNotAllowed, write(name, "y\n"));
    }
    ann.refused(WorkspaceOverlap, write("inner/a", "y\n"));
}

#[test]
fn a_file_that_is_no_text_can_only_be_moved_or_deleted() {
    let world = World::configured("max_file_bytes = 100", &[("a", "x\0y"), ("big", &lines(50))]);
    let mut ann = world.reader("ann", "a");
    ann.refused(UnsupportedEncoding, write("a", "text"));
    ann.lands(rename("a", "b"));
    ann.lands(delete("b"));
    assert_eq!(ann.read("big").unwrap_err().code, TooLarge);
    assert_says(&ann.refused(TooLarge, write("new", &"x".repeat(101))), &["101", "100"]);
}

#[test]
fn a_name_too_long_below_a_new_folder_is_refused_and_leaves_nothing() {
    let world = World::with(&[("a", "x\n"), ("b", "y\n")]);
    let mut ann = world.reader("ann", "a");
    ann.read("b").unwrap();
    let long = "n".repeat(256);
    for name in [format!("new/{long}/c"), format!("new/{long}"), format!("new/sub/{long}/sub/c")] {
        let moved = patch(&format!("*** Update File: b\n*** Move to: {name}\n-y\n+z\n")).remove(0);
        for action in [write(&name, ""), rename("b", &name), moved] {
            ann.refused(PathNotAllowed, action.clone());
            let result = ann.change(vec![edit("a", "x", "z"), action]);
            assert_eq!(result.refusal.unwrap().code, PathNotAllowed);
            assert!(ann.call(Reconcile {}).unwrap().frozen.is_empty());
            assert_eq!((world.text("a"), world.text("b")), ("x\n".into(), "y\n".into()));
            assert!(!world.file("new").exists());
        }
    }
}
