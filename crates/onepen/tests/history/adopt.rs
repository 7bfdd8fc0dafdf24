//! `onepen adopt`.

use crate::{
    owners::{commit, owners},
    *,
};

/// Ann has changed a line of the notes and made a file, and Bob has changed another line.
fn worked() -> Scratch {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut bob, NOTES, "line 9", "nine");
    edit(&mut ann, NOTES, "line 1", "one");
    ann.write("made.txt", "made\n").ok();
    tree
}

#[test]
fn adopted_work_is_committed_by_its_new_owner() {
    let tree = worked();
    tree.run(&["adopt", "--session", "bob", "--from", "ann"]).ok();
    tree.run(&["stop"]).ok();
    assert_eq!(owners(&tree), ["bob: made.txt notes.txt"]);
    commit(&tree, "bob").ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
}

#[test]
fn one_change_or_one_path_can_be_adopted_and_given_back() {
    for by_id in [true, false] {
        let tree = worked();
        let id = newest_id(&tree);
        let what = if by_id { vec![&*id] } else { vec!["--from", "ann", "--", "made.txt"] };
        run_as(&tree, "bob", &[&["adopt"], &what[..]].concat()).ok();
        assert_eq!(owners(&tree), ["ann: notes.txt", "bob: made.txt notes.txt"]);
        assert_eq!(tree.log(&["-n", "1"])[0]["kind"], "adopt");
        tree.run(&["undo", &newest_id(&tree)]).ok();
        assert_eq!(owners(&tree), ["ann: made.txt notes.txt", "bob: notes.txt"]);
        assert_eq!(tree.read("made.txt"), "made\n");
    }
}

#[test]
fn the_person_can_take_work_and_give_their_own() {
    let tree = worked();
    tree.run(&["adopt", "--session", "person", "--from", "ann"]).ok();
    assert_eq!(owners(&tree), ["bob: notes.txt"]);
    refused(tree.run(&["undo", "--session", "ann"]), "NOT_FOUND");
    tree.write("draft.txt", "A file that onepen has never seen.\n");
    tree.run(&["adopt", "--session", "bob", "--from", "person"]).ok();
    commit(&tree, "bob").ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_unknown_name_or_no_work_changes_nothing() {
    let tree = worked();
    for args in [["nobody", "ann"], ["bob", "nobody"], ["bob", "bob"]] {
        refused(tree.run(&["adopt", "--session", args[0], "--from", args[1]]), "NOT_FOUND");
    }
    assert_eq!(tree.run(&["adopt", "--from", "ann"]).code, Some(2));
    assert_eq!(owners(&tree), ["ann: made.txt notes.txt", "bob: notes.txt"]);
}
