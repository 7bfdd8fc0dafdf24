//! Merges that do no harm: the three tools agree, and a parser has a veto.

use insta::assert_snapshot;
use onepen_testkit::{Mcp, Scratch, ToolReply};
use serde_json::{Value, json};

use crate::{lines, scratch, two_readers};

fn readers(tree: &Scratch, path: &str, text: &str) -> [Mcp; 2] {
    tree.write(path, text);
    ["ann", "bob"].map(|name| {
        let mut agent = tree.mcp(name);
        agent.read(path).ok();
        agent
    })
}

fn edits(agent: &mut Mcp, path: &str, pairs: &[[&str; 2]]) -> ToolReply {
    let edit = |[old, new]: &[&str; 2]| json!({"old_string": old, "new_string": new});
    let edits: Vec<Value> = pairs.iter().map(edit).collect();
    agent.call("edit", json!({"file_path": path, "edits": edits}))
}

const SHOP: &str = "import os\n\n\ndef buy(item):\n    check(item)\n    go()\n    return 1\n\n\ndef sell(item):\n    return 2\n";

#[test]
fn write_edit_and_patch_give_one_verdict() {
    // What Ann replaces and with what, the same for Bob, and a part of the result if it lands.
    let cases = [
        (
            ["import os\n", "import os\nimport io\n"],
            ["import os\n", "import os\nimport re\n"],
            Some("import io\nimport re\n"),
        ),
        (
            ["import os\n", "import os\nimport re\n"],
            ["import os\n", "import os\nimport re\n"],
            Some("import os\nimport re\n\n"),
        ),
        (
            ["    go()\n", "    await go()\n"],
            ["    go()\n", "    await go()\n"],
            Some("    await go()\n"),
        ),
        (
            ["check(item)", "check(item, 1)"],
            ["    check(item)\n    go()\n", "    check(item)\n    run()\n"],
            Some("(item, 1)\n    run()\n"),
        ),
        (
            ["    go()\n", "    go()\n    item += 1\n"],
            ["    go()\n", "    go()\n    item *= 2\n"],
            None,
        ),
        (
            ["import os\n", "import os\ndef f(): ...\n"],
            ["    return 2\n", "    return 2\ndef f(x): ...\n"],
            None,
        ),
        (["go()", "go(1)"], ["    go()\n", "    go(2)\n"], None),
    ];
    let tree = scratch();
    let (mut ann, mut bob) = (tree.mcp("ann"), tree.mcp("bob"));
    for (number, (hers, [old, new], wanted)) in cases.into_iter().enumerate() {
        let results = ["write", "edit", "patch"].map(|tool| {
            let path = &format!("{tool}{number}.py");
            tree.write(path, SHOP);
            ann.read(path).ok();
            bob.read(path).ok();
            ann.edit(path, hers[0], hers[1]).ok();
            let kept = old.lines().zip(new.lines()).take_while(|(a, b)| a == b).count();
            let mark = |sign, lines: &mut dyn Iterator<Item = &str>| -> String {
                lines.flat_map(|line| [sign, line, "\n"]).collect()
            };
            let hunk = mark(" ", &mut old.lines().take(kept))
                + &mark("-", &mut old.lines().skip(kept))
                + &mark("+", &mut new.lines().skip(kept));
            let reply = match tool {
                "write" => bob.write(path, &SHOP.replace(old, new)),
                "edit" => bob.edit(path, old, new),
                _ => bob.call(
                    "apply_patch",
                    json!({"patch": format!("--- a/{path}\n+++ b/{path}\n@@\n{hunk}")}),
                ),
            };
            match wanted {
                Some(part) => {
                    assert!(!reply.is_error && tree.read(path).contains(part), "{path}: {reply:?}")
                }
                None => {
                    reply.refused("VERSION_CONFLICT");
                    assert_eq!(tree.read(path), SHOP.replace(hers[0], hers[1]));
                }
            }
            tree.read(path)
        });
        assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    }
}

#[test]
fn a_change_that_is_there_already_is_done_once_after_a_whole_read_or_a_part() {
    for limit in [100, 7] {
        let tree = scratch();
        let [mut ann, _] = readers(&tree, "a.py", SHOP);
        let mut cy = tree.mcp("cy");
        cy.call("read", json!({"file_path": "a.py", "limit": limit})).ok();
        ann.edit("a.py", "go()", "await go()").ok();
        assert!(cy.edit("a.py", "import os", "import io").ok().contains("+    await go()"));
        assert!(cy.edit("a.py", "go()", "await go()").ok().contains("is already as you asked"));
        assert_eq!(tree.read("a.py").matches("await").count(), 1);
    }
}

#[test]
fn a_diff_in_one_reply_allows_no_other_edit_that_was_planned_before_it() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 9);
    ann.write(
        "notes.txt",
        &lines(9).replace("2 of the", "2 of ann's").replace("4 of the", "4 of ann's"),
    )
    .ok();
    bob.edit("notes.txt", "line 9", "row 9").ok();
    bob.edit("notes.txt", "line 2", "row 2").refused("VERSION_CONFLICT");
    bob.edit("notes.txt", "line 4", "row 4").refused("VERSION_CONFLICT");
    // A retry shows that the model has seen the refusal, and a quotation that it has seen the diff.
    bob.edit("notes.txt", "line 2", "row 2").ok();
    bob.edit("notes.txt", "4 of ann's", "4 of our").ok();
    assert!(
        tree.read("notes.txt").contains("row 2 of ann's file\nline 3 of the file\nline 4 of our")
    );
}

#[test]
fn a_doubled_function_is_refused_with_theirs_and_one_retry_lands() {
    let tree = scratch();
    let [mut ann, mut bob] = readers(&tree, "a.py", SHOP);
    ann.edit("a.py", "def sell", "def tax():\n    return 19\n\n\ndef sell").ok();
    let add = |name| format!("import os\n\n\ndef {name}(rate):\n    return rate\n");
    assert_snapshot!(bob.edit("a.py", "import os\n", &add("tax")).text, @"
    VERSION_CONFLICT: ann changed lines 10 to 11 of a.py since you read it. With your change too, it would have `tax` twice. Nothing was written. Their change is below. Make yours fit it. If yours is right as it is, read the file again and redo it.
    ann changed a.py since you read it:
    @@ -8,4 +8,8 @@
     
     
    +def tax():
    +    return 19
    +
    +
     def sell(item):
         return 2
    The lines in question, in a.py:
    1	import os
    2	
    3
    ");
    bob.edit("a.py", "import os\n", &add("tax")).refused("VERSION_CONFLICT");
    bob.edit("a.py", "import os\n", &add("toll")).ok();
    bob.read("a.py").ok();
    bob.edit("a.py", "def toll", "def tax").ok();
}

#[test]
fn an_edit_that_quotes_their_line_is_still_vetoed_for_their_other_lines() {
    let tree = scratch();
    let [mut ann, mut bob] = readers(&tree, "a.json", "{\n\"a\": 1,\n\"b\": 1,\n\"c\": 1\n}\n");
    edits(&mut ann, "a.json", &[["\"a\": 1", "\"a\": 2"], ["\"c\"", "\"k\": 1,\n\"c\""]]).ok();
    bob.edit("a.json", "\"a\": 1", "\"a\": 3").refused("VERSION_CONFLICT");
    let refusal = bob.edit("a.json", "\"a\": 2", "\"a\": 3,\n\"k\": 2").refused("VERSION_CONFLICT");
    assert!(refusal.contains("`k` twice"), "{refusal}");
}

#[test]
fn several_edits_land_together_or_not_at_all_and_every_conflict_is_listed() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 30);
    edits(&mut ann, "notes.txt", &[["line 9 ", "ann 9 "], ["line 25 ", "ann 25 "]]).ok();
    let hers = tree.read("notes.txt");
    let mut mine = [
        ["line 1 ", "bob 1 "],
        ["line 9 ", "bob 9 "],
        ["bob 1 ", "row 1 "],
        ["line 25 ", "bob 25 "],
    ];
    let refusal = edits(&mut bob, "notes.txt", &mine).refused("VERSION_CONFLICT");
    for part in ["lines 9 and 25", "Edits 2 and 4 meet", "+ann 9", "+ann 25"] {
        assert!(refusal.contains(part), "{refusal}");
    }
    assert_eq!(tree.read("notes.txt"), hers);
    (mine[1][0], mine[3][0]) = ("ann 9 ", "ann 25 ");
    edits(&mut bob, "notes.txt", &mine).ok();
    assert_eq!(tree.read("notes.txt"), hers.replace("ann", "bob").replace("line 1 ", "row 1 "));
}

#[test]
fn every_edit_that_does_not_match_is_listed() {
    let tree = scratch();
    let [mut ann, _] = two_readers(&tree, 3);
    let wrong = [["lime 1", "a"], ["line 2", "b"], ["the file", "c"]];
    let refusal = edits(&mut ann, "notes.txt", &wrong).refused("NO_MATCH");
    assert!(
        refusal.contains("edit 1 is not in") && refusal.contains("edit 3 matches 3"),
        "{refusal}"
    );
    edits(&mut ann, "notes.txt", &[]).refused("INVALID_ARGUMENT");
    edits(&mut ann, "notes.txt", &[["line 1", "a"], ["", "b"]]).refused("INVALID_ARGUMENT");
    let list = json!([{"old_string": "line 1", "new_string": "a"}]);
    let both =
        json!({"file_path": "notes.txt", "old_string": "line 2", "new_string": "", "edits": list});
    ann.call("edit", both).refused("INVALID_ARGUMENT");
    assert_eq!(tree.read("notes.txt"), lines(3));
}

#[test]
fn a_patch_is_told_of_its_conflicts_in_every_file() {
    let tree = scratch();
    let (mut ann, mut bob) = (tree.mcp("ann"), tree.mcp("bob"));
    for path in ["a", "b"] {
        ann.write(path, "one\ntwo\n").ok();
        bob.read(path).ok();
        ann.edit(path, "one", "1").ok();
    }
    let patch =
        ["a", "b"].map(|path| format!("--- a/{path}\n+++ b/{path}\n@@\n-one\n+I\n")).concat();
    let refusal = bob.call("apply_patch", json!({"patch": patch})).refused("VERSION_CONFLICT");
    assert!(
        refusal.contains("line 1 of a since") && refusal.contains("line 1 of b since"),
        "{refusal}"
    );
}

#[test]
fn a_sessions_own_edit_that_breaks_a_file_lands_with_one_warning() {
    let tree = scratch();
    let [mut ann, _] = readers(&tree, "a.ipynb", "{\n \"cells\": [],\n \"nbformat\": 4\n}\n");
    assert_snapshot!(tree.redact(&ann.edit("a.ipynb", "[],", "[]").ok()), @"
    Updated a.ipynb at line 2 (change [id]).
    Warning: a.ipynb parsed before, and now has a syntax error at line 2.
    ");
    assert!(!ann.edit("a.ipynb", "4", "5").ok().contains("Warning"));
}

#[test]
fn an_abridged_write_is_refused_and_a_much_shorter_one_is_pointed_out() {
    let tree = scratch();
    let [mut ann, _] = two_readers(&tree, 40);
    let abridged = "line 1, changed\n# ... rest of the file unchanged ...\n";
    assert_snapshot!(ann.write("notes.txt", abridged).text, @r##"INVALID_ARGUMENT: A write replaces all of notes.txt, so "# ... rest of the file unchanged ..." would take the place of 39 lines. Nothing was written. Send the whole file, or use `edit`, which can also remove lines."##);
    assert_eq!(tree.read("notes.txt"), lines(40));
    assert!(ann.write("notes.txt", "short\n").ok().contains("went from 40 lines to 1"));
}

#[test]
fn a_read_that_stops_in_a_long_line_offers_the_next_line_too() {
    let tree = scratch();
    tree.write("a", format!("{}\nnext\n", "x".repeat(200_000)));
    let reply = tree.mcp("ann").read("a").ok();
    assert!(reply.contains("byte_range") && reply.ends_with("read with offset 2.)"));
}

fn commit_all(tree: &Scratch) {
    tree.git(&["add", "--all"]);
    tree.git(&["commit", "--quiet", "--message", "all"]);
}

#[test]
fn two_sessions_that_change_one_function_are_each_told_once() {
    let tree = scratch();
    let [mut ann, mut bob] = readers(&tree, "a.py", SHOP);
    commit_all(&tree);
    ann.edit("a.py", "check(item)", "check(item, 1)").ok();
    assert!(!bob.edit("a.py", "return 2", "return 3").ok().contains("both changed"));
    let notice = |other| format!("[onepen] You and {other} have both changed `buy` in a.py.");
    assert!(bob.edit("a.py", "return 1", "return 0").ok().contains(&notice("ann")));
    assert!(ann.edit("a.py", "go()", "run()").ok().contains(&notice("bob")));
    assert!(!bob.edit("a.py", "return 0", "return 9").ok().contains("both changed"));
    assert!(!ann.read("a.py").ok().contains("both changed"));
}

#[test]
fn a_change_of_a_function_that_is_committed_or_undone_is_no_news() {
    for ending in [&["commit", "--session", "ann", "-m", "hers"][..], &["undo", "--session", "ann"]]
    {
        let tree = scratch();
        let [mut ann, mut bob] = readers(&tree, "a.py", SHOP);
        commit_all(&tree);
        ann.edit("a.py", "check(item)", "check(item, 1)").ok();
        tree.run(ending).ok();
        assert!(!bob.edit("a.py", "return 1", "return 0").ok().contains("both changed"));
    }
}

/// Bob's line is in a block of Ann's, and Cy's is elsewhere.
fn a_line_in_anothers_block() -> Scratch {
    let tree = scratch();
    let [mut ann, mut bob] = readers(&tree, "a.py", SHOP);
    commit_all(&tree);
    let mut cy = tree.mcp("cy");
    cy.read("a.py").ok();
    cy.edit("a.py", "return 2", "return 3").ok();
    ann.edit("a.py", "    go()\n", "    go()\n    if item:\n        pack()\n").ok();
    bob.read("a.py").ok();
    bob.edit("a.py", "        pack()\n", "        pack()\n        ship()\n").ok();
    tree
}

#[test]
fn an_undo_that_would_break_the_file_is_refused() {
    let tree = a_line_in_anothers_block();
    let (before, hers) = (tree.read("a.py"), tree.log(&["--session", "ann"]).remove(0));
    for args in [&["undo", "--session", "ann"][..], &["undo", hers["id"].as_str().unwrap()]] {
        let ran = tree.run(args);
        let said = ran.stdout + &ran.stderr;
        assert!(said.contains("bob") && said.contains("a syntax error at line 7"), "{said}");
        assert_eq!(tree.read("a.py"), before);
    }
    tree.run(&["undo", "--session", "cy"]).ok();
    tree.run(&["undo", "--session", "bob"]).ok();
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.read("a.py"), SHOP);
}

#[test]
fn an_undo_may_bring_back_a_break_that_the_file_had() {
    let tree = scratch();
    let [mut ann, mut bob] = readers(&tree, "a.py", SHOP);
    commit_all(&tree);
    bob.edit("a.py", "    go()\n", "    go(\n").ok();
    ann.read("a.py").ok();
    ann.edit("a.py", "    go(\n", "    go(\n    )\n").ok();
    bob.edit("a.py", "import os", "import io").ok();
    tree.run(&["undo", "--session", "ann"]).ok();
}

#[test]
fn a_commit_that_would_break_the_file_names_the_work_that_it_needs() {
    let tree = a_line_in_anothers_block();
    let commit = |name| tree.run(&["commit", "--session", name, "-m", name]);
    let refusal = commit("bob").stderr;
    assert!(refusal.contains("Add `--session ann` "), "{refusal}");
    assert!(refusal.contains("a.py would have a syntax error at line 7"), "{refusal}");
    commit("ann").ok();
    commit("bob").ok();
    assert!(!tree.git(&["show", "HEAD:a.py"]).contains("return 3"));
}
