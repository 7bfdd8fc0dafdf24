//! History of what shell commands did.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::*;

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
    assert!(tree.run(&["log"]).ok().contains("$ sh -c \"printf"));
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
fn lines_that_anothers_formatter_rewrote_are_still_undone() {
    for by_id in [true, false] {
        let tree = committed();
        let [mut ann, mut bob] = ann_and_bob(&tree);
        edit(&mut ann, NOTES, "line 1\n", "line 1\ncall(alpha,beta)\n");
        let id = newest_id(&tree);
        edit(&mut bob, NOTES, "line 2\n", "other(gamma,delta)\nline 2\n");
        sh(&tree, "bob", &sed("s/,/, /", NOTES)).ok();
        tree.run(&if by_id { vec!["undo", &id] } else { vec!["undo", "--session", "ann"] }).ok();
        assert_eq!(tree.read(NOTES), notes(&[(1, "line 1\nother(gamma, delta)")]));
    }
}

#[test]
fn an_undo_takes_no_later_edit_for_a_formatters() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 1\n", "line 1\ncall(a,b + c)\n");
    sh(&tree, "cat", &sed("s/,/, /", NOTES)).ok();
    edit(&mut bob, NOTES, "b + c", "b - c");
    refused(tree.run(&["undo", "--session", "ann"]), "VERSION_CONFLICT");
}

#[test]
fn lines_that_anothers_command_reworded_are_committed_as_they_were_written() {
    let tree = committed();
    tree.write("defines.txt", "fn old_name() {}\n");
    commit_all(&tree);
    edit(&mut tree.mcp("ann"), NOTES, "line 1\n", "line 1\nold_name();\n");
    let rename = [NOTES, "defines.txt"].map(|path| sed("s/old_name/new_name/", path));
    sh(&tree, "bob", &rename.join(" && ")).ok();
    let commit = |session| tree.run(&["commit", "--session", session, "-m", "work"]);
    assert!(refused(commit("bob"), "VERSION_CONFLICT").contains("--session ann"));
    commit("ann").ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "line 1\nold_name();")]));
    commit("bob").ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_file_and_a_folder_that_swapped_are_undone_once_the_way_is_clear() {
    let tree = committed();
    sh(&tree, "ann", "rm notes.txt; mkdir notes.txt; echo hi > notes.txt/in").ok();
    let id = newest_id(&tree);
    assert!(refused(tree.run(&["undo", &id]), "PATH_NOT_ALLOWED").contains("Move or delete"));
    fs::remove_dir_all(tree.path(NOTES)).unwrap();
    tree.run(&["undo", &id]).ok();
    assert_eq!(tree.read(NOTES), notes(&[]));
}
