//! `onepen sync`.

use insta::assert_snapshot;

use crate::{remote::*, *};

fn sync(tree: &Scratch) -> String {
    let said = tree.run(&["sync"]).ok();
    assert_eq!(tree.git(&["rev-list", "HEAD..origin/main"]), "");
    said
}

#[test]
fn everybodys_work_and_what_is_staged_are_carried_onto_upstream() {
    let remote = Remote::new();
    let tree = &remote.tree;
    tree.write(NOTES, notes(&[(3, "staged")]));
    tree.git(&["add", NOTES]);
    let _agents = commit::shared(tree);
    remote.push("main", |clone| {
        clone.write(NOTES, notes(&[(2, "upstream")]));
        clone.write("new/file.txt", "new\n");
    });
    sync(tree);
    assert_eq!(tree.read(NOTES), notes(&[(1, "one"), (2, "upstream"), (3, "staged"), (9, "nine")]));
    assert_eq!(on(tree, "", NOTES), notes(&[(2, "upstream"), (3, "staged")]));
    assert_eq!(tree.git(&["status", "--porcelain"]), "MM notes.txt\n");
    assert_eq!(sync(tree), "main is up to date with origin/main.\n");
    tree.run(&["commit", "--session", "bob", "-m", "work"]).ok();
    assert_eq!(in_head(tree, NOTES), notes(&[(2, "upstream"), (9, "nine")]));
}

#[test]
fn work_ends_when_upstream_has_it_by_merge_squash_or_rebase() {
    for way in ["merge -q --no-ff --no-commit", "merge -q --squash", "cherry-pick -n"] {
        let remote = Remote::new();
        let tree = &remote.tree;
        let _agents = commit::shared(tree);
        remote.publish("ann", "topic");
        remote.push_notes("main", &[(5, "five")]);
        remote.push("main", |clone| drop(clone.git(&format!("{way} origin/topic"))));
        // A later commit has changed her line again.
        remote.push_notes("main", &[(1, "uno"), (5, "five")]);
        assert!(sync(tree).contains("merged the branch topic"), "{way}");
        assert_eq!(tree.read(NOTES), notes(&[(1, "uno"), (5, "five"), (9, "nine")]));
        assert_eq!(working(tree), ["bob"]);
    }
}

#[test]
fn a_squash_with_a_reviewers_change_leaves_only_what_the_session_did_since() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let [mut ann, _bob] = commit::shared(tree);
    edit(&mut ann, NOTES, "line 5", "five");
    remote.publish("ann", "topic");
    edit(&mut ann, NOTES, "five", "cinq");
    remote.push_notes("topic", &[(1, "reviewed"), (5, "five")]);
    remote.push("main", |clone| drop(clone.git("merge -q --squash origin/topic")));
    sync(tree);
    assert_eq!(tree.read(NOTES), notes(&[(1, "reviewed"), (5, "cinq"), (9, "nine")]));
    to_branch(tree, "ann", "next", &[]).ok();
    assert_eq!(on(tree, "next", NOTES), notes(&[(1, "reviewed"), (5, "cinq")]));
}

#[test]
fn an_overlap_changes_nothing_and_names_a_way_on() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let _agents = commit::shared(tree);
    remote.publish("ann", "topic");
    remote.push("main", |clone| {
        clone.write(NOTES, notes(&[(1, "upstream"), (5, "five")]));
        clone.write("new.txt", "new\n");
    });
    let state = || {
        (tree.git(&["rev-parse", "HEAD"]), tree.git(&["status", "--porcelain"]), tree.read(NOTES))
    };
    let before = state();
    assert_snapshot!(shown(tree, &["sync"]), @"
    --- stderr
    VERSION_CONFLICT: Nothing was changed. origin/main has changed what is uncommitted here:
      notes.txt, line 1 (ann)
    `git diff HEAD...origin/main -- notes.txt` shows upstream's side. `onepen sync --keep` takes all the rest, and leaves these lines as uncommitted work over upstream's. To take upstream's instead, run `onepen undo --session ann -- notes.txt` first; that can be undone.
    --- exit status 1
    ");
    assert_eq!(state(), before);

    tree.run(&["sync", "--keep"]).ok();
    assert_eq!(tree.read(NOTES), notes(&[(1, "one"), (5, "five"), (9, "nine")]));
    // The branch then catches up, so that it merges again.
    remote.publish("ann", "topic");
    assert_eq!(on(tree, "topic", NOTES), notes(&[(1, "one"), (5, "five")]));
    assert_eq!(tree.git(&["rev-list", "topic..origin/main"]), "");
}

#[test]
fn commits_that_only_the_shared_branch_has_go_on_top() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let _agents = commit::shared(tree);
    tree.run(&["commit", "--session", "ann", "-m", "local"]).ok();
    remote.push_notes("main", &[(5, "five")]);
    sync(tree);
    assert_eq!(tree.git(&["log", "-2", "--format=%s"]), "local\nother\n");
    assert_eq!(tree.read(NOTES), notes(&[(1, "one"), (5, "five"), (9, "nine")]));

    remote.push_notes("main", &[(1, "upstream"), (5, "five")]);
    assert!(refused(tree.run(&["sync"]), "VERSION_CONFLICT").contains(NOTES));
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
    tree.run(&["sync", "--keep"]).ok();
    assert_eq!(in_head(tree, NOTES), notes(&[(1, "one"), (5, "five")]));
}

#[test]
fn moves_large_files_filters_and_files_in_a_folders_place_arrive() {
    let remote = Remote::new();
    let tree = &remote.tree;
    tree.write(".git/info/attributes", "*.loud filter=loud\n*.bat eol=crlf\n");
    tree.git(&["config", "filter.loud.clean", "tr a-z A-Z"]);
    tree.git(&["config", "filter.loud.smudge", "tr A-Z a-z"]);
    remote.push("main", |clone| {
        [("folder/a", "1\n"), ("file", "2\n"), ("gone/a", "3\n")]
            .iter()
            .for_each(|(path, text)| clone.write(path, text));
    });
    sync(tree);
    let _agents = commit::shared(tree);
    remote.push("main", |clone| {
        clone.git("rm -qr folder file gone");
        clone.git("mv notes.txt moved.txt");
        clone.write("large", vec![7; 9 << 20]);
        for path in ["folder", "file/a", "a.loud", "a.bat"] {
            clone.write(path, "TEXT\n");
        }
    });
    tree.write("folder/untracked", "a person's\n");
    assert!(refused(tree.run(&["sync"]), "VERSION_CONFLICT").contains("folder"));
    std::fs::remove_file(tree.path("folder/untracked")).unwrap();
    sync(tree);
    assert_eq!(tree.git(&["status", "--porcelain"]), " M moved.txt\n");
    assert_eq!(tree.read("moved.txt"), notes(&[(1, "one"), (9, "nine")]));
    assert_eq!([tree.read("a.loud"), tree.read("a.bat")], ["text\n", "TEXT\r\n"]);
    assert_eq!(working(tree), ["ann", "bob"]);
    assert!(!tree.exists("gone"));
}

#[test]
fn a_branch_without_an_upstream_is_told_how_to_get_one() {
    assert!(refused(committed().run(&["sync"]), "NOT_FOUND").contains("git push -u origin main"));
}

/// Runs the undo that a sync, or an undo of one, has printed.
fn take_back(tree: &Scratch, said: Ran) -> Ran {
    let said = said.to_string();
    let (_, id) = said.split_once("back: onepen undo ").expect(&said);
    tree.run(&["undo", id.trim()])
}

#[test]
fn an_undo_gives_back_head_the_files_and_every_owner() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let [_ann, mut bob] = commit::shared(tree);
    remote.publish("ann", "topic");
    remote.push("main", |clone| {
        clone.write(NOTES, notes(&[(1, "one"), (5, "five")]));
        clone.write("new/file.txt", "new\n");
    });
    let state = || {
        let git = [&["rev-parse", "HEAD"][..], &["status", "--porcelain"]].map(|it| tree.git(it));
        let work = ["ann", "bob"].map(|name| tree.run(&["diff", "--session", name]).ok());
        (git, work, tree.read(NOTES), tree.status()["branches"].clone())
    };
    let (before, synced) = (state(), tree.run(&["sync"]));
    let after = state();
    assert_eq!(working(tree), ["bob"]);
    let undone = take_back(tree, synced);
    assert_eq!(state(), before, "{undone}");
    assert!(!tree.exists("new"));
    let again = take_back(tree, undone);
    assert_eq!(state(), after, "{again}");

    edit(&mut bob, NOTES, "five", "cinq");
    assert!(refused(take_back(tree, again), "VERSION_CONFLICT").contains("line 5 (bob)"));
}

#[test]
fn a_sync_is_not_undone_past_a_later_commit() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let _agents = commit::shared(tree);
    remote.push_notes("main", &[(5, "five")]);
    let synced = tree.run(&["sync"]);
    tree.run(&["commit", "--session", "ann", "-m", "work"]).ok();
    refused(take_back(tree, synced), "VERSION_CONFLICT");
    assert_eq!(tree.read(NOTES), notes(&[(1, "one"), (5, "five"), (9, "nine")]));
}

#[cfg(unix)]
#[test]
fn a_kill_at_any_step_leaves_a_sync_that_the_next_one_ends() {
    for (step, after) in
        [("update-index", 1), ("update-ref", 0), ("update-ref", 1), ("checkout-index", 0)]
    {
        let remote = Remote::new();
        let tree = &remote.tree;
        tree.write(".git/info/exclude", ".onepen.toml\n");
        tree.write(".onepen.toml", "max_file_bytes = 4096\n");
        drop(commit::shared(tree));
        remote.push("main", |clone| {
            clone.write(NOTES, notes(&[(5, "five")]));
            clone.write("large", vec![7; 8192]);
        });
        commit::run_killed_at(tree, &["sync"], step, after);
        sync(tree);
        assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n", "{step} {after}");
        assert_eq!(tree.read(NOTES), notes(&[(1, "one"), (5, "five"), (9, "nine")]));
        assert_eq!(working(tree), ["ann", "bob"]);
    }
}

#[test]
fn the_printed_undo_clears_the_way_of_a_persons_lines_too() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let _agents = commit::shared(tree);
    tree.write("own.txt", "a person's\n");
    remote.push("main", |clone| {
        clone.write(NOTES, notes(&[(1, "upstream")]));
        clone.write("own.txt", "upstream's\n");
    });
    let said = refused(tree.run(&["sync"]), "VERSION_CONFLICT");
    let undo = said.split('`').find_map(|part| part.strip_prefix("onepen undo ")).unwrap();
    tree.run(&Vec::from_iter(["undo"].into_iter().chain(undo.split(' ')))).ok();
    sync(tree);
    assert_eq!(tree.read(NOTES), notes(&[(1, "upstream"), (9, "nine")]));
}

fn squash(remote: &Remote, branch: &str) {
    remote.push("main", |clone| drop(clone.git(&format!("merge -q --squash origin/{branch}"))));
}

#[test]
fn a_round_that_was_not_pushed_stays_when_the_earlier_one_is_merged() {
    for how in ["--squash", "--no-ff --no-commit"] {
        let remote = Remote::new();
        let tree = &remote.tree;
        let [mut ann, _bob] = commit::shared(tree);
        remote.publish("ann", "topic");
        edit(&mut ann, NOTES, "line 5", "five");
        to_branch(tree, "ann", "topic", &[]).ok();
        remote.push_notes("topic", &[(1, "reviewed")]);
        remote.push("main", |clone| drop(clone.git(&format!("merge -q {how} origin/topic"))));
        assert!(!sync(tree).contains("has merged"));
        assert_eq!(tree.read(NOTES), notes(&[(1, "reviewed"), (5, "five"), (9, "nine")]));
        assert_eq!(working(tree), ["ann", "bob"]);
    }
}

#[test]
fn a_file_that_a_reviewer_has_dropped_goes_with_its_merged_branch() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let [mut ann, _bob] = commit::shared(tree);
    ann.write("debug.txt", "x\n").ok();
    remote.publish("ann", "topic");
    remote.push("topic", |clone| drop(clone.git("rm -q debug.txt")));
    squash(&remote, "topic");
    assert!(sync(tree).contains("has merged the branch topic"));
    assert_eq!((working(tree), tree.exists("debug.txt")), (vec!["bob".into()], false));
}

#[test]
fn a_stacked_branch_catches_up_once_the_lower_one_is_squashed() {
    let remote = Remote::new();
    let tree = &remote.tree;
    let [mut ann, mut bob] = ann_and_bob(tree);
    edit(&mut ann, NOTES, "line 3", "load(p)");
    edit(&mut bob, NOTES, "load(p)", "load(p, fast)");
    remote.publish("ann", "lower");
    remote.publish("bob", "upper");
    squash(&remote, "lower");
    let said = sync(tree);
    let advice = said.split_once("To catch up: onepen ").expect(&said).1.lines().next().unwrap();
    assert!(!tree.run(&Vec::from_iter(advice.split(' '))).ok().contains("stacked"));
    assert_eq!(tree.git(&["rev-list", "upper..main"]), "");
    assert_eq!(on(tree, "upper", NOTES), notes(&[(3, "load(p, fast)")]));
}

#[test]
fn a_definition_that_upstream_has_added_elsewhere_is_an_overlap() {
    let remote = Remote::new();
    let (tree, code) = (&remote.tree, "a = 1\nb = 2\n");
    remote.push("main", |clone| clone.write("sub/m.py", code));
    sync(tree);
    edit(&mut tree.mcp("ann"), "sub/m.py", "b = 2\n", "b = 2\ndef tax(): ...\n");
    remote.push("main", |clone| clone.write("sub/m.py", format!("def tax(x): ...\n{code}")));
    let said =
        refused(Ran::of(tree.command(&["sync"]).current_dir(tree.path("sub"))), "VERSION_CONFLICT");
    assert!(said.contains("sub/m.py, line 3 (ann)") && said.contains("ann -- m.py`"), "{said}");
}
