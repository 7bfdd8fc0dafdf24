//! A session's commit is what it wrote, and its work lasts until a commit holds it.

use serde_json::{Value, json};

use crate::*;

pub(crate) fn commit(tree: &Scratch, session: &str) -> Ran {
    tree.run(&["commit", "--session", session, "-m", session])
}

/// Each session's uncommitted files.
pub(crate) fn owners(tree: &Scratch) -> Vec<String> {
    let line = |work: &Value| {
        let paths = work["files"].as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap());
        format!("{}: {}", work["session"].as_str().unwrap(), Vec::from_iter(paths).join(" "))
    };
    tree.status()["work"].as_array().unwrap().iter().map(line).collect()
}

/// Commits the first version, and has Ann write the second and Bob the third.
fn chain([first, anns, bobs]: [&str; 3]) -> Scratch {
    let tree = Scratch::new(ONEPEN);
    tree.write("code.py", first);
    commit_all(&tree);
    for (mut agent, text) in ann_and_bob(&tree).into_iter().zip([anns, bobs]) {
        agent.read("code.py").ok();
        agent.write("code.py", text).ok();
    }
    tree
}

#[test]
fn commits_in_order_give_each_version_and_the_later_one_alone_is_refused() {
    for versions in [
        [
            "def f():\n    pass\n",
            "def f():\n    n = load()\n    return n\n",
            "def f():\n    n = load(fast=True)\n    return n\n",
        ],
        ["version = 1\n", "version = 2\n", "version = 3\n"],
        ["version = 1", "version = 2", "version = 1"],
        ["a\r\n", "a\r\nb\r\nc\r\n", "a\r\nc\r\n"],
    ] {
        let tree = chain(versions);
        assert!(refused(commit(&tree, "bob"), "VERSION_CONFLICT").contains("--session ann"));
        for (session, version) in ["ann", "bob"].into_iter().zip(&versions[1..]) {
            commit(&tree, session).ok();
            assert_eq!(in_head(&tree, "code.py"), *version);
        }
        assert_eq!(tree.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn deleting_neighbours_that_share_lines_leaves_no_stray_ones() {
    let functions = |names: &str| -> String {
        let function =
            |name| format!("def {name}():\n    start()\n    {name}_work()\n    stop()\n\n");
        names.chars().map(function).collect()
    };
    let tree = chain([&functions("abc"), &functions("ab"), &functions("a")]);
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, "code.py"), functions("ab"));
}

#[test]
fn work_whose_undo_was_undone_is_undone_whole_again() {
    let tree = committed();
    tree.write("old.txt", "old\n");
    commit_all(&tree);
    let mut ann = tree.mcp("ann");
    ann.write("made.txt", "made\n").ok();
    ann.read("old.txt").ok();
    ann.call("delete", json!({"file_path": "old.txt"})).ok();
    edit(&mut ann, NOTES, "line 5", "once");
    edit(&mut ann, NOTES, "once", "twice");
    for _ in 0..2 {
        tree.run(&["undo", "--session", "ann"]).ok();
        assert_eq!(tree.git(&["status", "--porcelain"]), "");
        tree.run(&["undo", &newest_id(&tree)]).ok();
        assert_eq!(owners(&tree), ["ann: made.txt notes.txt old.txt"]);
    }
}

#[test]
fn work_in_a_file_that_another_has_moved_is_still_its_own_lines() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 5", "five");
    bob.read(NOTES).ok();
    bob.call("rename", json!({"from": NOTES, "to": "new.txt"})).ok();
    let diff: Value =
        serde_json::from_str(&tree.run(&["diff", "--session", "ann", "--json"]).ok()).unwrap();
    assert_eq!([&diff["files"][0]["added"], &diff["files"][0]["removed"]], [1, 1], "{diff}");
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(5, "five")]));
    commit(&tree, "bob").ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_new_file_that_another_has_moved_is_committed_under_each_name_in_turn() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    ann.write("made.txt", "made\n").ok();
    bob.read("made.txt").ok();
    bob.call("rename", json!({"from": "made.txt", "to": "moved.txt"})).ok();
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, "made.txt"), "made\n");
    commit(&tree, "bob").ok();
    assert_eq!((tree.git(&["status", "--porcelain"]), owners(&tree)), (String::new(), vec![]));
}

#[test]
fn work_whose_commit_is_taken_back_is_its_owners_again() {
    for (how, stops) in [("--soft", false), ("--mixed", false), ("--soft", true)] {
        let tree = committed();
        let mut ann = tree.mcp("ann");
        edit(&mut ann, NOTES, "line 5", "five");
        ann.write("made.txt", "made\n").ok();
        commit(&tree, "ann").ok();
        assert_eq!(owners(&tree), [""; 0]);
        if stops {
            let _ = ann.close();
            tree.run(&["stop"]).ok();
        }
        tree.git(&["reset", "-q", how, "HEAD~1"]);
        assert_eq!(owners(&tree), ["ann: made.txt notes.txt"]);
    }
}

#[test]
fn offline_sessions_with_work_are_shown_with_their_task_and_age() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    ann.call("sessions", json!({"task": "Fix the login"})).ok();
    edit(&mut ann, NOTES, "line 5", "five");
    let _ = ann.close();
    let listed = bob.call("sessions", json!({})).ok();
    let entry =
        "ann (offline, last change just now)\n  task: \"Fix the login\"\n  uncommitted: notes.txt";
    assert!(listed.contains(entry), "{listed}");
    let status = tree.run(&["status"]).ok();
    assert!(
        status.contains("ann (offline, last change just now)\n  task       Fix the login"),
        "{status}"
    );
}

#[cfg(unix)]
#[test]
fn a_plain_commit_ends_work_in_a_filtered_file() {
    let tree = committed();
    tree.git(&["config", "filter.loud.clean", "tr a-z A-Z"]);
    tree.write(".gitattributes", "notes.txt filter=loud\n");
    tree.git(&["add", "--renormalize", "."]);
    commit_all(&tree);
    edit(&mut tree.mcp("ann"), NOTES, "line 5", "five");
    commit_all(&tree);
    assert_eq!(owners(&tree), [""; 0]);
    refused(tree.run(&["undo", "--session", "ann"]), "NOT_FOUND");
}

#[cfg(unix)]
#[test]
fn a_commands_mode_line_endings_signs_and_lockfile_are_its_work() {
    let tree = committed();
    for (path, text) in [
        ("run.sh", "go\r\n"),
        ("tool", "go\n"),
        ("a.py", "while i < n: go()\n"),
        ("package.json", "{}\n"),
        ("package-lock.json", "{}\n"),
    ] {
        tree.write(path, text);
    }
    commit_all(&tree);
    let add = "echo '{\"a\": 1}' | tee package.json > package-lock.json";
    for script in ["chmod +x tool", "printf 'go\\n' > run.sh", &sed("s/i < n/i <= n/", "a.py"), add]
    {
        sh(&tree, "ann", script).ok();
    }
    assert!(sh(&tree, "bob", "\"$(command -v git)\" show HEAD:a.py > a.py").code != Some(0));
    assert_eq!(owners(&tree), ["ann: a.py package-lock.json package.json run.sh tool"]);
    commit(&tree, "ann").ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
    tree.run(&["stop"]).ok();
    assert_eq!(owners(&tree), [""; 0]);
}

#[cfg(unix)]
#[test]
fn work_that_is_too_large_to_keep_stops_a_commit_and_an_undo() {
    let tree = committed();
    tree.write(".onepen.toml", "max_file_bytes = 2000\n");
    sh(&tree, "ann", "echo more >> notes.txt; head -c 9000 /dev/zero > big.bin").ok();
    for ran in [commit(&tree, "ann"), tree.run(&["undo", "--session", "ann"])] {
        assert!(refused(ran, "VERSION_CONFLICT").contains("too large or unreadable (big.bin)"));
    }
    let ran = tree.run(&["commit", "--session", "ann", "--partial", "-m", "work"]);
    assert!(ran.stderr.contains("big.bin") && ran.code == Some(0), "{ran}");
}

#[test]
fn an_empty_file_of_the_persons_is_committed_by_the_session_that_fills_it() {
    let tree = committed();
    tree.write("empty.txt", "");
    tree.write("begun.txt", "The user's.\n");
    let mut ann = tree.mcp("ann");
    ann.read("empty.txt").ok();
    ann.write("empty.txt", "Hers.\n").ok();
    commit(&tree, "ann").ok();
    assert_eq!(tree.git(&["show", "HEAD:empty.txt"]), "Hers.\n");
    assert_eq!(tree.git(&["status", "--short"]), "?? begun.txt\n");
    edit(&mut ann, "begun.txt", "user's.\n", "user's.\nHers.\n");
    assert!(refused(commit(&tree, "ann"), "VERSION_CONFLICT").contains("begun.txt (outside)"));
}

#[test]
fn work_in_a_file_whose_committed_form_is_too_large_is_left_to_git() {
    let tree = committed();
    tree.write(".onepen.toml", "max_file_bytes = 2000\n");
    tree.write("big.txt", "a line\n".repeat(1_000));
    commit_all(&tree);
    tree.write("big.txt", "the person's cut\nold\n");
    edit(&mut tree.mcp("ann"), "big.txt", "old", "new");
    assert!(refused(commit(&tree, "ann"), "TOO_LARGE").contains("big.txt"));
}

#[test]
fn work_in_a_work_tree_inside_is_shown_undone_and_never_left_out_in_silence() {
    let tree = committed();
    tree.write("lib/code.txt", "old\n");
    let person = ["-c", "user.name=A", "-c", "user.email=a@example.com"];
    for step in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "first"]] {
        tree.git(&[&["-C", "lib"], &person[..], step].concat());
    }
    commit_all(&tree);
    let mut ann = tree.mcp("ann");
    edit(&mut ann, "lib/code.txt", "old", "new");
    edit(&mut ann, NOTES, "line 5", "five");
    assert_eq!(owners(&tree), ["ann: notes.txt lib/code.txt"]);
    assert!(tree.run(&["diff", "--session", "ann"]).ok().contains("+++ b/lib/code.txt"));
    assert!(refused(commit(&tree, "ann"), "VERSION_CONFLICT").contains("inside lib"));

    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!([tree.read("lib/code.txt"), tree.read(NOTES)], ["old\n".into(), notes(&[])]);
    tree.run(&["undo", &newest_id(&tree)]).ok();
    assert_eq!(owners(&tree), ["ann: notes.txt lib/code.txt"]);

    edit(&mut tree.mcp("bob"), "lib/code.txt", "new", "newer");
    assert!(
        refused(tree.run(&["undo", "--session", "ann"]), "VERSION_CONFLICT").contains("In lib")
    );
    assert_eq!(tree.read(NOTES), notes(&[(5, "five")]));
    Ran::of(tree.command(&["stop"]).current_dir(tree.path("lib"))).ok();
}

#[test]
fn a_refused_commit_leaves_nothing_for_the_next_one_to_end() {
    let tree = chain(["a\n", "a\nb\n", "a\n"]);
    refused(commit(&tree, "bob"), "VERSION_CONFLICT");
    tree.git(&["commit", "-q", "--allow-empty", "-m", "Another"]);
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, "code.py"), "a\nb\n");
}
