//! `commit --branch`.

use crate::{remote::*, *};

#[test]
fn a_branch_gets_one_sessions_work_and_the_tree_stays_as_it_is() {
    let Remote { tree, .. } = &Remote::new();
    let _agents = commit::shared(tree);
    let state = || (tree.git(&["rev-parse", "HEAD"]), tree.bytes(".git/index"), tree.read(NOTES));
    let before = state();
    assert_eq!(to_branch(tree, "ann", "fix/one", &["--dry-run"]).ok(), "notes.txt\n");
    assert_eq!(tree.git(&["branch", "--list", "fix/one"]), "");
    let said = to_branch(tree, "ann", "fix/one", &[]).ok();
    assert!(said.ends_with("Push it with: git push -u origin fix/one\n"), "{said}");
    assert_eq!(on(tree, "fix/one", NOTES), notes(&[(1, "one")]));
    assert_eq!(state(), before);
    assert_eq!(working(tree), ["ann", "bob"]);
    assert_eq!(tree.git(&["rev-list", "--count", "--all"]), "2\n");
    refused(to_branch(tree, "ann", "fix/one", &[]), "NOT_FOUND");
    refused(to_branch(tree, "bob", "fix/one", &[]), "ALREADY_EXISTS");
    for name in ["main", "a..b", "HEAD", "a b"] {
        refused(to_branch(tree, "bob", name, &[]), "INVALID_ARGUMENT");
    }
    refused(to_branch(tree, "bob", "two", &["--onto", "nowhere"]), "NOT_FOUND");
}

#[test]
fn a_review_round_adds_only_what_is_new_on_top_of_what_others_have_pushed() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let [mut ann, _bob] = commit::shared(tree);
    edit(&mut ann, NOTES, "line 3", "three");
    ann.write("made.txt", "made\n").ok();
    remote.publish("ann", "topic");
    remote.push_notes("topic", &[(1, "reviewed"), (3, "three")]);

    edit(&mut ann, NOTES, "three", "drei");
    tree.run(&["undo", "--session", "ann", "--", "made.txt"]).ok();
    remote.publish("ann", "topic");
    assert_eq!(on(tree, "topic", NOTES), notes(&[(1, "reviewed"), (3, "drei")]));
    assert_eq!(tree.git(&["log", "--format=%an", "main..topic"]), "test\nother\ntest\n");
    assert_eq!(tree.git(&["ls-tree", "--name-only", "topic"]), "notes.txt\n");

    edit(&mut ann, NOTES, "one", "uno");
    assert!(refused(to_branch(tree, "ann", "topic", &[]), "VERSION_CONFLICT").contains(NOTES));
    for [old, new] in [["uno", "reviewed"], ["reviewed", "reviewed, and uno"]] {
        edit(&mut ann, NOTES, old, new);
        to_branch(tree, "ann", "topic", &[]).ok();
    }
    assert_eq!(on(tree, "topic", NOTES), notes(&[(1, "reviewed, and uno"), (3, "drei")]));
}

#[test]
fn a_push_by_another_is_merged_with_a_round_that_was_not_pushed() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let [mut ann, _bob] = commit::shared(tree);
    remote.publish("ann", "topic");
    edit(&mut ann, NOTES, "line 3", "three");
    to_branch(tree, "ann", "topic", &[]).ok();
    remote.push_notes("topic", &[(1, "one"), (7, "reviewed")]);
    edit(&mut ann, NOTES, "line 5", "five");
    remote.publish("ann", "topic");
    let all = notes(&[(1, "one"), (3, "three"), (5, "five"), (7, "reviewed")]);
    assert_eq!(on(tree, "origin/topic", NOTES), all);
}

#[test]
fn work_that_builds_on_anothers_is_stacked_on_their_branch_or_refused() {
    let Remote { tree, .. } = &Remote::new();
    let [mut ann, mut bob] = ann_and_bob(tree);
    ann.write("made.txt", "call(1)\n").ok();
    edit(&mut bob, "made.txt", "call(1)", "call(2)");
    assert!(refused(to_branch(tree, "bob", "upper", &[]), "VERSION_CONFLICT").contains("(ann)"));
    to_branch(tree, "ann", "lower", &[]).ok();
    edit(&mut ann, NOTES, "line 1", "not on a branch");
    assert!(to_branch(tree, "bob", "upper", &[]).ok().contains("stacked on lower"));
    assert_eq!(tree.git(&["rev-parse", "upper^"]), tree.git(&["rev-parse", "lower"]));
    assert_eq!(
        [on(tree, "upper", "made.txt"), on(tree, "upper", NOTES)],
        ["call(2)\n".into(), notes(&[])]
    );

    edit(&mut bob, NOTES, "not on a branch", "builds on it");
    assert!(refused(to_branch(tree, "bob", "upper", &[]), "VERSION_CONFLICT").contains("lower"));
    to_branch(tree, "ann", "lower", &[]).ok();
    to_branch(tree, "bob", "upper", &[]).ok();
    assert_eq!(on(tree, "upper", NOTES), notes(&[(1, "builds on it")]));
    assert_eq!(tree.git(&["rev-list", "upper..lower"]), "");
}

#[test]
fn a_sessions_next_branch_gets_what_no_earlier_one_has() {
    let Remote { tree, .. } = &Remote::new();
    let [mut ann, _bob] = commit::shared(tree);
    to_branch(tree, "ann", "first", &[]).ok();
    edit(&mut ann, NOTES, "line 5", "five");
    ann.write("later.txt", "later\n").ok();
    to_branch(tree, "ann", "second", &[NOTES]).ok();
    assert_eq!(on(tree, "second", NOTES), notes(&[(5, "five")]));
    to_branch(tree, "ann", "first", &[]).ok();
    assert_eq!(
        [on(tree, "first", NOTES), on(tree, "first", "later.txt")],
        [notes(&[(1, "one")]), "later\n".into()]
    );
    edit(&mut ann, NOTES, "five", "cinq");
    assert!(to_branch(tree, "ann", "third", &[]).ok().contains("stacked on second"));
}

#[test]
fn onto_leaves_out_the_commits_that_only_head_has() {
    let Remote { tree, .. } = &Remote::new();
    let _agents = commit::shared(tree);
    tree.run(&["commit", "--session", "bob", "-m", "local"]).ok();
    to_branch(tree, "ann", "topic", &["--onto", "origin/main"]).ok();
    assert_eq!(on(tree, "topic", NOTES), notes(&[(1, "one")]));
    to_branch(tree, "ann", "copy", &[]).ok();
    assert_eq!(on(tree, "copy", NOTES), notes(&[(1, "one"), (9, "nine")]));
}

/// Git's own merge is the oracle.
#[test]
fn merging_all_branches_in_any_order_gives_the_shared_tree_beyond_wine() {
    const NAMES: [&str; 3] = ["ann", "bob", "cat"];
    const ORDERS: [[usize; 3]; 6] =
        [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let mut merged_cleanly = 0;
    for seed in 0..6 {
        let (tree, mut dice) = (Scratch::new(ONEPEN), Dice(seed));
        for file in ["a", "b"] {
            tree.write(file, (0..40).map(|line| format!("{file}{line}.\n")).collect::<String>());
        }
        commit_all(&tree);
        let mut agents = NAMES.map(|name| tree.mcp(name));
        let publish = |name| {
            let ran = to_branch(&tree, name, name, &[]);
            ran.code == Some(0) || ran.stderr.starts_with("NOT_FOUND")
        };
        for step in 0..10 {
            let (who, file) =
                (if step < 3 { step } else { dice.below(3) }, ["a", "b"][dice.below(2)]);
            let text = tree.read(file);
            let old = format!("{}\n", text.lines().nth(dice.below(text.lines().count())).unwrap());
            let new = format!("new{step}.\n");
            edit(&mut agents[who], file, &old, [&new, &(old.clone() + &new), ""][dice.below(3)]);
            if dice.below(3) == 0 {
                publish(NAMES[who]);
            }
        }
        // One that builds on another's can go once that one has.
        if !(0..3).any(|_| NAMES.map(publish) == [true; 3]) {
            continue;
        }
        tree.git(&["worktree", "add", "-q", "--detach", "../home/merge"]);
        let git =
            |line: &[&str]| Ran::of(tree.program("git").args(["-C", "../home/merge"]).args(line));
        for order in ORDERS {
            git(&["reset", "-q", "--hard", "main"]).ok();
            if order.iter().all(|who| git(&["merge", "-qm", "merge", NAMES[*who]]).code == Some(0))
            {
                merged_cleanly += 1;
                for file in ["a", "b"] {
                    let merged = git(&["cat-file", "blob", &format!("HEAD:{file}")]).ok();
                    assert_eq!(merged, tree.read(file), "seed {seed}, order {order:?}");
                }
            }
        }
    }
    assert!(merged_cleanly >= 12, "{merged_cleanly}");
}

#[test]
fn status_shows_which_branch_has_the_work_and_whether_it_has_all() {
    let Remote { tree, .. } = &Remote::new();
    let [mut ann, _bob] = commit::shared(tree);
    to_branch(tree, "ann", "topic", &[]).ok();
    assert!(tree.run(&["status"]).ok().contains("on branch  topic\n"));
    edit(&mut ann, NOTES, "line 3", "three");
    assert!(tree.run(&["status"]).ok().contains("topic, which lacks some of this work\n"));
    assert_eq!(tree.status()["branches"][0]["sessions"][0], "ann");
    tree.git(&["branch", "-D", "topic"]);
    assert!(!tree.run(&["status"]).ok().contains("topic"));
}
