//! What the store keeps, what it lets go, and `forget`.

use std::fs;

use onepen_testkit::until;
use serde_json::Value;

use crate::*;

fn store_bytes(tree: &Scratch) -> u64 {
    tree.status()["storeBytes"].as_u64().unwrap()
}

fn diff(tree: &Scratch, change: &Value) -> Value {
    let diffs = tree.run(&["diff", "--json", change["id"].as_str().unwrap()]).ok();
    serde_json::from_str::<Value>(&diffs).unwrap()["files"][0].take()
}

/// Whether any file of onepen's, in the state folder or in staging, has these bytes.
fn is_stored(tree: &Scratch, bytes: &[u8]) -> bool {
    let mut paths = vec![tree.workspace().state_dir().unwrap(), tree.path(".git/onepen")];
    while let Some(path) = paths.pop() {
        paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        if fs::read(path).is_ok_and(|file| memchr::memmem::find(&file, bytes).is_some()) {
            return true;
        }
    }
    false
}

#[test]
fn small_edits_to_a_large_file_store_little_and_each_can_still_be_shown() {
    const EDITS: usize = 150;
    let tree = committed();
    let text = Dice(1).noise(100_000);
    tree.write("big.txt", &text);
    let mut ann = tree.mcp("ann");
    ann.read("big.txt").ok();
    let lines: Vec<_> = text.lines().step_by(3).take(EDITS).collect();
    lines.iter().for_each(|line| drop(ann.edit("big.txt", line, "edited").ok()));
    ann.close();
    // Whole, each version would take 50,000 bytes.
    until("the contents are packed", || {
        tree.log(&["-n", "1"]);
        tree.run(&["stop"]).ok();
        store_bytes(&tree) < 10_000 * EDITS as u64
    });
    let changes = tree.log(&[]);
    for at in [0, 63, 64, 65, EDITS - 1] {
        let hunks = diff(&tree, &changes[EDITS - 1 - at])["hunks"].take();
        assert!(hunks.as_str().unwrap().contains(&format!("-{}\n+edited\n", lines[at])), "{hunks}");
    }
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.read("big.txt"), text);
}

#[test]
fn past_history_bytes_the_oldest_contents_go_and_records_and_work_stay() {
    let tree = committed();
    tree.write(".onepen.toml", "history_bytes = 100000\n");
    let ([mut ann, mut bob], mut dice) = (ann_and_bob(&tree), Dice(2));
    let work = dice.noise(20_000);
    bob.write("work.txt", &work).ok();
    // The newer of these is packed against the older, which goes.
    let base = dice.noise(20_000);
    bob.write("packed.txt", &base).ok();
    bob.write("packed.txt", &format!("{base}more\n")).ok();
    (0..20).for_each(|_| drop(ann.write("churn.txt", &dice.noise(30_000)).ok()));
    let changes = tree.log(&[]);
    until("the oldest contents go", || diff(&tree, &changes[12])["hidden"] == "gone");
    assert_eq!((changes.len(), &diff(&tree, &changes[20])["hidden"]), (23, &"gone".into()));
    assert_eq!(diff(&tree, &changes[2])["hidden"], Value::Null);
    let aged = changes[12]["id"].as_str().unwrap();
    assert!(refused(tree.run(&["undo", aged]), "VERSION_CONFLICT").contains("aged out"));
    assert!(tree.run(&["undo", "--session", "ann", "--dry-run"]).ok().contains("+++ /dev/null"));
    let _ = [ann.close(), bob.close()];
    tree.run(&["stop"]).ok();
    tree.run(&["commit", "--session", "bob", "-m", "work"]).ok();
    assert_eq!([in_head(&tree, "work.txt"), in_head(&tree, "packed.txt")], [work, base + "more\n"]);
    assert_eq!(tree.log(&[]), changes);
}

#[test]
fn past_history_days_old_contents_go_and_guarded_work_stays() {
    let tree = committed();
    tree.write(".onepen.toml", "history_days = 0\n");
    tree.write(".gitignore", ".env\n");
    let mut ann = tree.mcp("ann");
    ann.write(".env", "KEY=guarded\n").ok();
    edit(&mut ann, NOTES, "line 1", "one");
    let changes = tree.log(&[]);
    until("the old contents go", || diff(&tree, &changes[0])["hidden"] == "gone");
    assert_eq!(diff(&tree, &changes[1])["added"], 1);
    tree.run(&["commit", "--session", "ann", "-m", "work"]).ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "one")]));
}

#[test]
fn a_forgotten_secret_is_in_no_file_of_the_store() {
    // Too short to compress, so it is stored as it is.
    const SECRET: &str = "q7Zx-Lm2@vB9#kTw";
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 1", "one");
    ann.write("draft.txt", &format!("{SECRET}\n")).ok();
    ann.call("rename", serde_json::json!({"from": "draft.txt", "to": "keys/a.txt"})).ok();
    bob.edit("keys/a.txt", SECRET, "x").refused("READ_REQUIRED");
    bob.edit("keys/a.txt", &format!("{SECRET} "), "x").refused("NO_MATCH");
    edit(&mut ann, "keys/a.txt", SECRET, "removed");
    let changes = tree.log(&[]);
    assert!(is_stored(&tree, SECRET.as_bytes()));

    assert_eq!(tree.run(&["forget", "keys"]).ok(), "Erased 2 versions of draft.txt, keys/a.txt.\n");
    assert!(!is_stored(&tree, SECRET.as_bytes()));
    assert_eq!(diff(&tree, &changes[0])["hidden"], "gone");
    assert_eq!((tree.log(&[]).len(), tree.read("keys/a.txt")), (changes.len(), "removed\n".into()));
    edit(&mut bob, "keys/a.txt", "removed", "still editable");
    tree.run(&["exec", "--session", "bob", "--", ONEPEN, "--version"]).ok();
    tree.run(&["undo", "--session", "ann", "--", NOTES]).ok();
    assert_eq!(tree.read(NOTES), notes(&[]));
    refused(run_as(&tree, "ann", &["forget", NOTES]), "PERMISSION_DENIED");
}
