//! `exec --mine`. Under Wine git is a Linux program, which cannot follow the copy's Windows paths.

use std::{fs, path::PathBuf};

use crate::*;

fn git_in_copy(tree: &Scratch, session: &str, args: &[&str]) -> Ran {
    tree.run(&[&["exec", "--session", session, "--mine", "--", "git"], args].concat())
}

#[test]
fn the_copy_holds_what_the_session_would_commit_and_is_kept_between_runs() {
    let tree = committed();
    tree.write(".gitignore", "built\n");
    tree.write("src/still.txt", "still\n");
    commit_all(&tree);
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 1", "one");
    ann.write("ann.txt", "ann's\n").ok();
    edit(&mut bob, NOTES, "line 9", "half done");
    bob.write("bob.txt", "bob's\n").ok();
    let copy =
        PathBuf::from(git_in_copy(&tree, "ann", &["rev-parse", "--show-toplevel"]).ok().trim());
    let read = |path| fs::read_to_string(copy.join(path)).ok();
    assert_eq!(
        [read(NOTES), read("ann.txt"), read("bob.txt")],
        [Some(notes(&[(1, "one")])), Some("ann's\n".into()), None]
    );

    let modified = || copy.join("src/still.txt").metadata().unwrap().modified().unwrap();
    let before = modified();
    ["built", "stray", NOTES].iter().for_each(|path| fs::write(copy.join(path), "left").unwrap());
    tree.run(&["commit", "--session", "bob", "-m", "work", "bob.txt"]).ok();
    tree.run(&["undo", "--session", "ann", "--", "ann.txt"]).ok();
    assert_eq!(git_in_copy(&tree, "ann", &["status", "--porcelain"]).ok(), "M  notes.txt\n");
    assert_eq!(
        [read("built"), read("bob.txt"), read("ann.txt")],
        [Some("left".into()), Some("bob's\n".into()), None]
    );
    assert_eq!(modified(), before);

    let mut below = tree.command(&[
        "exec",
        "--session",
        "bob",
        "--mine",
        "--",
        "git",
        "rev-parse",
        "--show-prefix",
    ]);
    assert_eq!(Ran::of(below.current_dir(tree.path("src"))).ok(), "src/\n");
    assert_eq!(git_in_copy(&tree, "bob", &["diff", "--quiet", "HEAD"]).code, Some(1));
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
    assert_eq!(tree.git(&["worktree", "list"]).lines().count(), 1);
    tree.run(&["forget", NOTES]).ok();
    assert_eq!(read(NOTES), None);
}

#[test]
fn the_copy_needs_a_session_but_no_commit() {
    let tree = Scratch::new(ONEPEN);
    tree.mcp("ann").write("first.txt", "first\n").ok();
    assert_eq!(git_in_copy(&tree, "ann", &["status", "--porcelain"]).ok(), "A  first.txt\n");
    assert_eq!(tree.run(&["exec", "--mine", "--", "git", "status"]).code, Some(2));
}
