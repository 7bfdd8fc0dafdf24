//! A workspace as release 0.1.0 left it, with a journal of format 1. `released/make.sh` tells what
//! each session did.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use crate::*;

const LOAD: &str = "load.txt";

pub fn as_released() -> Scratch {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/history/released");
    let tree = Scratch::new(ONEPEN);
    // This ties a state folder to the workspace.
    drop(tree.serve());
    let journal = tree.workspace().state_dir().unwrap().join("journal.db");
    for extension in ["db", "db-wal", "db-shm"] {
        fs::write(journal.with_extension(extension), "").unwrap();
    }
    let db = rusqlite::Connection::open(journal).unwrap();
    db.execute_batch(&fs::read_to_string(fixture.join("journal.sql")).unwrap()).unwrap();
    db.pragma_update(None, "journal_mode", "WAL").unwrap();

    let history = File::open(fixture.join("history.txt")).unwrap();
    Ran::of(tree.program("git").args(["fast-import", "--quiet"]).stdin(history)).ok();
    tree.git(&["read-tree", "--reset", "-u", "files"]);
    for path in tree.git(&["ls-files"]).lines() {
        let mode = if path == "run.sh" { 0o755 } else { 0o644 };
        fs::set_permissions(tree.path(path), Permissions::from_mode(mode)).unwrap();
    }
    tree.git(&["reset", "-q"]);
    tree.git(&["branch", "-qD", "files"]);
    tree
}

/// Commits the session's work, and returns what the commit did to each file.
fn commit(tree: &Scratch, session: &str, more: &[&str]) -> String {
    tree.run(&[&["commit", "--session", session, "-m", "work"], more].concat()).ok();
    tree.git(&["show", "--format=", "--name-status", "-M"])
}

#[test]
fn the_log_and_each_sessions_lines_are_as_they_were() {
    let tree = as_released();
    // Before any coordinator of this release has run.
    let status = tree.status();
    let names = status["work"].as_array().unwrap().iter().map(|work| &work["session"]);
    assert_eq!(Vec::from_iter(names), ["ann", "bob", "cat"]);

    let diff = |session| tree.run(&["diff", "--session", session]).stdout;
    let lines = [
        ("ann", &["+ann's one\n", "+made\n", "-gone 9\n", "+return n\n"][..]),
        ("bob", &["+bob's nine\n", "+n = load(fast=True)\n", "new.txt", "run.sh"]),
        ("cat", &["+cat's nine\n", "+appended\n"]),
    ];
    for (session, _) in lines {
        let diff = diff(session);
        for (owner, lines) in lines {
            for line in lines {
                assert_eq!(diff.contains(line), owner == session, "{session}, {line}: {diff}");
            }
        }
        assert!(["+committed", "+undone", "+whose"].iter().all(|line| !diff.contains(line)));
    }
    let log = tree.log(&[]);
    assert_eq!(log.len(), 14);
    let oldest = log[13]["id"].as_str().unwrap();
    assert!(tree.run(&["diff", oldest]).ok().contains("-line 1\n+committed\n"));
}

#[test]
fn each_session_commits_its_own_work() {
    let tree = as_released();
    assert_eq!(
        commit(&tree, "cat", &["--uncertain"]),
        "M\tdone.txt\nM\tshell.txt\nA\tunsure.txt\n"
    );
    let anns = commit(&tree, "ann", &["gone.txt", "made.txt", NOTES]);
    assert_eq!(anns, "D\tgone.txt\nA\tmade.txt\nM\tnotes.txt\n");
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "ann's one")]));
    let rest = commit(&tree, "bob", &["--session", "ann"]);
    assert_eq!(rest, "M\tload.txt\nR100\told.txt\tnew.txt\nM\tnotes.txt\nM\trun.sh\n");
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
}

#[test]
fn each_session_is_undone_alone_and_what_was_committed_stays() {
    let tree = as_released();
    tree.run(&["undo", "--session", "bob"]).ok();
    assert_eq!(tree.read(NOTES), notes(&[(1, "ann's one")]));
    assert_eq!(tree.read(LOAD), notes(&[(4, "line 4\nn = load()\nreturn n")]));
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), " M done.txt\n M shell.txt\n?? unsure.txt\n");
    tree.run(&["undo", "--session", "cat", "--uncertain"]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
    assert_eq!(tree.read("done.txt"), notes(&[(1, "committed")]));
}

#[test]
fn an_old_undo_is_undone_and_a_session_goes_on_with_its_old_work() {
    let tree = as_released();
    let undo = tree.log(&[]).into_iter().find(|change| change["kind"] == "undo").unwrap();
    tree.run(&["undo", undo["id"].as_str().unwrap()]).ok();
    edit(&mut tree.mcp("cat"), NOTES, "line 3", "three");
    commit(&tree, "cat", &[NOTES]);
    assert_eq!(in_head(&tree, NOTES), notes(&[(3, "three"), (5, "undone")]));
}
