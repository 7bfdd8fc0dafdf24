//! What comes with a shell command's result.

use insta::assert_snapshot;
use serde_json::json;

use crate::*;

/// It passes while the notes have line 9.
const TEST: [&str; 4] = ["git", "grep", "-q", "line 9"];

fn run(tree: &Scratch, words: &[&str]) -> String {
    shown(tree, &[&["exec", "--session", "cat", "--"], words].concat())
}

#[test]
fn a_failure_says_what_others_have_changed_since_that_command_passed() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    ann.write("before.txt", "ann's\n").ok();
    assert_eq!(run(&tree, &TEST), "");
    assert_eq!(run(&tree, &["git", "grep", "-q", "nowhere"]), "--- exit status 1\n");
    edit(&mut bob, NOTES, "line 9", "nine");
    assert_eq!(run(&tree, &["git", "config", "-f", "own.txt", "a.b", "c"]), "");
    tree.write("saved.txt", "a person's\n");
    assert_snapshot!(run(&tree, &TEST), @"
    --- stderr
    [onepen] Since your last passing command, the user changed saved.txt; bob changed notes.txt.
    [onepen] If that may be the cause, leave it, and test your work alone: `onepen exec --mine -- COMMAND`.
    --- exit status 1
    ");
}

#[test]
fn a_first_failure_names_the_others_uncommitted_work_and_mail_comes_once() {
    let tree = committed();
    let (mut bob, _cat) = (tree.mcp("bob"), tree.mcp("cat"));
    edit(&mut bob, NOTES, "line 9", "nine");
    bob.call("message", json!({"to": "cat", "text": "half done"})).ok();
    let said = run(&tree, &TEST);
    assert!(said.contains("Since the last commit, bob changed notes.txt.\n"), "{said}");
    assert!(said.contains("> half done") && !run(&tree, &TEST).contains("half done"), "{said}");
}
