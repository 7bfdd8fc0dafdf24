//! History of what shell commands did.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use onepen_testkit::until;

use crate::*;

fn sh(tree: &Scratch, session: &str, script: &str) -> Ran {
    tree.run(&["exec", "--session", session, "--", "sh", "-c", script])
}

fn mode(tree: &Scratch, path: &str) -> u32 {
    fs::metadata(tree.path(path)).unwrap().permissions().mode() & 0o777
}

const MESS: &str =
    "printf '\\0\\1\\2' > image.bin; chmod 755 notes.txt; rm run.sh; ln -sfn image.bin link
                    ln -s notes.txt fresh; mv old.txt new.txt";

fn with_all_kinds() -> Scratch {
    let tree = committed();
    tree.write("image.bin", b"\0\xff\xfe");
    tree.write("old.txt", "words that move along\n");
    tree.write("run.sh", "#!/bin/sh\n");
    fs::set_permissions(tree.path("run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
    symlink(NOTES, tree.path("link")).unwrap();
    commit_all(&tree);
    tree
}

#[test]
fn undoing_a_command_brings_back_binary_files_modes_and_links() {
    let tree = with_all_kinds();
    sh(&tree, "ann", MESS).ok();
    let id = newest_id(&tree);
    assert!(tree.run(&["log"]).ok().contains("$ sh -c printf"));
    assert!(!run_as(&tree, "bob", &["log", "--json"]).ok().contains("printf"));
    let diff = tree.run(&["diff", &id]).ok();
    assert!(
        ["(not text)", "-> mode 755)", "(a link)", "(moved)"].iter().all(|it| diff.contains(it)),
        "{diff}"
    );
    edit(&mut tree.mcp("bob"), NOTES, "line 1", "one");
    tree.run(&["undo", &id]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
    assert_eq!((mode(&tree, "run.sh"), mode(&tree, NOTES) & 0o111), (0o750, 0));
    assert_eq!(tree.read(NOTES), notes(&[(1, "one")]));

    tree.run(&["undo", &newest_id(&tree)]).ok();
    tree.run(&["commit", "--session", "ann", "-m", "work"]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
    assert_eq!(in_head(&tree, NOTES), notes(&[]));
    assert!(tree.git(&["ls-tree", "HEAD", NOTES]).starts_with("100755"));
}

#[test]
fn a_put_back_shows_what_it_displaced_and_is_undone_on_purpose() {
    let tree = committed();
    let mut ann = tree.mcp("ann");
    edit(&mut ann, NOTES, "line 1", "ann's one");
    assert_eq!(sh(&tree, "bob", "git checkout -q . && echo ten >> notes.txt").code, Some(1));
    let put_back = newest_id(&tree);
    assert!(tree.run(&["diff", &put_back]).ok().contains("-line 1\n+ann's one\n"));
    run_as(&tree, "bob", &["undo", &put_back]).ok();
    assert_eq!(tree.read(NOTES), notes(&[]) + "ten\n");
    tree.run(&["undo", &newest_id(&tree)]).ok();

    // The line that was put back is no part of bob's work, whatever happens to it later.
    edit(&mut ann, NOTES, "ann's one", "ann's uno");
    tree.run(&["undo", "--session", "bob"]).ok();
    assert_eq!(tree.read(NOTES), notes(&[(1, "ann's uno")]));
}

#[test]
fn a_session_undoes_and_commits_from_inside_its_own_command() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 1", "one");
    edit(&mut bob, NOTES, "line 9", "nine");
    sh(&tree, "ann", &format!("echo made > made.txt && '{ONEPEN}' commit -m work")).ok();
    assert_eq!(
        (in_head(&tree, NOTES), in_head(&tree, "made.txt")),
        (notes(&[(1, "one")]), "made\n".into())
    );
    sh(&tree, "ann", &format!("'{ONEPEN}' undo --session bob")).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
    refused(sh(&tree, "ann", &format!("'{ONEPEN}' forget notes.txt")), "PERMISSION_DENIED");
}

#[test]
fn lines_that_anothers_formatter_rewrote_are_still_committed_by_their_owner() {
    let tree = committed();
    edit(&mut tree.mcp("ann"), NOTES, "line 1\n", "line 1\ncall( a,b )\n");
    sh(&tree, "bob", "sed 's/( a,b )/(a, b)/' notes.txt > t && mv t notes.txt").ok();
    tree.run(&["commit", "--session", "ann", "-m", "work"]).ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "line 1\ncall(a, b)")]));
}

#[test]
fn uncertain_changes_are_listed_and_left_out() {
    let tree = committed();
    let mut ann = tree.mcp("ann");
    edit(&mut ann, NOTES, "line 1", "one");
    let wait = "touch \"$HOME/began\"; until [ -e \"$HOME/done\" ]; do sleep 0.05; done";
    let mut slow =
        tree.command(&["exec", "--session", "bob", "--", "sh", "-c", wait]).spawn().unwrap();
    until("bob's command runs", || tree.home().join("began").exists());
    sh(&tree, "ann", "echo whose > unsure.txt").ok();
    fs::write(tree.home().join("done"), "").unwrap();
    slow.wait().unwrap();
    let id = tree.log(&["unsure.txt"])[0]["id"].as_str().unwrap().to_owned();
    for args in [&["commit", "--session", "ann", "--dry-run"][..], &["undo", "--session", "ann"]] {
        let ran = tree.run(args);
        assert!(ran.stderr.contains("Left out") && ran.stderr.contains(&id), "{ran}");
        assert!(!ran.ok().contains("unsure.txt"));
    }
    assert_eq!(tree.git(&["status", "--porcelain"]), "?? unsure.txt\n");
    tree.run(&["undo", &id]).ok();
    assert!(!tree.exists("unsure.txt"));
}
