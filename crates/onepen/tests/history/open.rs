//! Which changes `undo --session` takes for uncommitted.

use crate::*;

#[track_caller]
fn has_nothing_to_undo(tree: &Scratch, session: &str) {
    refused(tree.run(&["undo", "--session", session]), "NOT_FOUND");
}

#[test]
fn a_committed_removal_stays_although_the_file_is_as_it_once_was() {
    for (has_reflog, has_other_work) in [(true, false), (true, true), (false, false)] {
        let tree = committed();
        if !has_reflog {
            tree.git(&["config", "core.logAllRefUpdates", "false"]);
            std::fs::remove_dir_all(tree.path(".git/logs")).unwrap();
        }
        let [mut ann, mut bob] = ann_and_bob(&tree);
        let commit = |session| tree.run(&["commit", "--session", session, "-m", "work"]).ok();
        if has_other_work {
            edit(&mut tree.mcp("cat"), NOTES, "line 9", "nine");
        }
        edit(&mut bob, NOTES, "line 1\n", "line 1\nbob's\n");
        bob.write("made.txt", "made\n").ok();
        commit("bob");
        edit(&mut ann, NOTES, "bob's", "ann's");
        edit(&mut ann, NOTES, "ann's\n", "");
        sh(&tree, "ann", "rm made.txt").ok();
        commit("ann");
        has_nothing_to_undo(&tree, "ann");
    }
}

#[test]
fn a_switch_of_branches_is_no_work() {
    let tree = committed();
    tree.git(&["branch", "first"]);
    tree.git(&["checkout", "-qb", "topic"]);
    tree.write(NOTES, notes(&[(5, "topic")]));
    tree.write("topic.txt", "topic\n");
    commit_all(&tree);
    tree.git(&["checkout", "-q", "first"]);
    sh(&tree, "bob", "git checkout -q topic").ok();
    sh(&tree, "ann", "git checkout -q first").ok();
    has_nothing_to_undo(&tree, "ann");

    edit(&mut tree.mcp("ann"), NOTES, "line 1", "one");
    tree.git(&["checkout", "-qm", "topic"]);
    sh(&tree, "ann", "git checkout -qm first").ok();
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_mode_is_undone_only_until_it_is_committed() {
    let tree = committed();
    sh(&tree, "ann", "chmod +x notes.txt").ok();
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
    sh(&tree, "ann", "chmod +x notes.txt").ok();
    commit_all(&tree);
    has_nothing_to_undo(&tree, "ann");
}

#[test]
fn work_is_undone_after_a_move_that_was_committed_or_reset() {
    for (then, path) in
        [(format!("'{ONEPEN}' commit -m move"), "moved.txt"), ("git reset -q --hard".into(), NOTES)]
    {
        let tree = committed();
        let mut ann = tree.mcp("ann");
        edit(&mut ann, NOTES, "line 1", "one");
        edit(&mut ann, NOTES, "one", "uno");
        edit(&mut ann, NOTES, "line 5\n", "");
        sh(&tree, "bob", "git mv notes.txt moved.txt").ok();
        sh(&tree, "bob", &then);
        assert_eq!(in_head(&tree, path), notes(&[]));
        has_nothing_to_undo(&tree, "bob");
        tree.run(&["undo", "--session", "ann", "--", path]).ok();
        assert_eq!(tree.read(path), notes(&[]));
        assert_eq!(tree.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_filtered_file_is_shown_as_it_is_checked_out_and_undone_back_to_its_commit() {
    let tree = committed();
    for side in ["filter.rot.clean", "filter.rot.smudge"] {
        tree.git(&["config", side, "tr a-z0-9 n-za-m5-90-4"]);
    }
    tree.write(".gitattributes", "notes.txt filter=rot\n");
    tree.git(&["add", "--renormalize", "."]);
    commit_all(&tree);
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut bob, NOTES, "line 9", "nine");
    edit(&mut ann, NOTES, "line 1\n", "line 1\nmore\n");
    assert!(tree.run(&["status"]).ok().contains("notes.txt  +1\n"));
    assert!(tree.run(&["diff", "--session", "ann"]).ok().contains(" line 1\n+more\n line 2\n"));
    tree.run(&["commit", "--session", "ann", "-m", "work"]).ok();
    has_nothing_to_undo(&tree, "ann");
    edit(&mut ann, NOTES, "line 5", "five");
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.read(NOTES), notes(&[(1, "line 1\nmore"), (9, "nine")]));
}
