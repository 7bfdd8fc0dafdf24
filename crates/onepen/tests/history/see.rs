//! `log`, `diff`, `blame` and `status`.

use insta::assert_snapshot;
use onepen_testkit::Scratch;
use serde_json::{Value, json};

use crate::*;

fn authors(tree: &Scratch, args: &[&str]) -> Vec<String> {
    tree.log(args).iter().map(|change| change["session"].as_str().unwrap().into()).collect()
}

#[test]
fn diff_and_blame_tell_sessions_and_outside_edits_apart() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 2", "ann's \u{1b}[2J");
    let first = newest_id(&tree);
    edit(&mut bob, NOTES, "line 3\n", "bob's\n\tand more\n");
    tree.write(NOTES, tree.read(NOTES).replace("line 9", "a person's"));
    assert_snapshot!(shown(&tree, &["diff", "--session", "bob"]), @"
    --- a/notes.txt
    +++ b/notes.txt
    @@ -1,6 +1,7 @@
     line 1
     line 2
    -line 3
    +bob's
    +	and more
     line 4
     line 5
     line 6
    ");
    assert_snapshot!(shown(&tree, &["diff", &first[..6]]), @r"
    --- a/notes.txt
    +++ b/notes.txt
    @@ -1,5 +1,5 @@
     line 1
    -line 2
    +ann's \u{1b}[2J
     line 3
     line 4
     line 5
    --- stderr
    [id]  [time]  ann             edit     notes.txt
    ");
    assert_snapshot!(shown(&tree, &["blame", NOTES]).lines().map(|line| format!("|{line}\n")).collect::<String>(), @r"
    |                      1  line 1
    |ann     [id]  2  ann's \u{1b}[2J
    |bob     [id]  3  bob's
    |bob     [id]  4  	and more
    |                      5  line 4
    |                      6  line 5
    |                      7  line 6
    |                      8  line 7
    |                      9  line 8
    |outside              10  a person's
    ");
    let second: Value =
        serde_json::from_str(tree.run(&["blame", "--json", NOTES]).ok().lines().nth(1).unwrap())
            .unwrap();
    assert_eq!(
        [&second["line"], &second["session"], &second["change"]],
        [&json!(2), &json!("ann"), &json!(first)]
    );
    let all: Value = serde_json::from_str(&tree.run(&["diff", "--json", NOTES]).ok()).unwrap();
    assert_eq!([&all["files"][0]["added"], &all["files"][0]["removed"]], [3, 2]);
    assert_eq!(run_as(&tree, "bob", &["diff"]).ok(), tree.run(&["diff", "--session", "bob"]).ok());
    refused(tree.run(&["diff", "feed"]), "NOT_FOUND");
    refused(tree.run(&["diff", "--session", "nobody"]), "NOT_FOUND");
    refused(tree.run(&["blame", "absent.txt"]), "NOT_FOUND");
}

#[test]
fn the_log_has_an_outside_edit_in_its_place_whether_a_change_follows_it_or_not() {
    let tree = committed();
    let mut ann = tree.mcp("ann");
    edit(&mut ann, NOTES, "line 1", "one");
    tree.write(NOTES, notes(&[(1, "one"), (5, "five")]));
    edit(&mut ann, NOTES, "line 2", "two");
    tree.write(NOTES, notes(&[(1, "one"), (2, "two"), (5, "five"), (9, "nine")]));
    assert_eq!(authors(&tree, &[]), ["outside", "ann", "outside", "ann"]);
    let between = &tree.log(&["--session", "outside"])[1];
    tree.run(&["undo", between["id"].as_str().unwrap()]).ok();
    assert_eq!(tree.read(NOTES), notes(&[(1, "one"), (2, "two"), (9, "nine")]));
}

#[test]
fn the_log_pages_through_a_folder_and_shows_a_person_the_newest() {
    let tree = committed();
    let mut agents = ann_and_bob(&tree);
    for number in 0..120 {
        let folder = if number % 6 == 5 { "src-other" } else { "src" };
        agents[number % 2]
            .write(&format!("{folder}/{}/{}", number % 2, number % 8), &format!("{number}"))
            .ok();
    }
    let all = tree.log(&[]);
    let only = |keep: &dyn Fn(&Value) -> bool| {
        all.iter().filter(|it| keep(it)).cloned().collect::<Vec<_>>()
    };
    let in_src = |change: &Value| change["paths"][0].as_str().unwrap().starts_with("src/");
    assert_eq!(tree.log(&["src"]), only(&in_src));
    assert_eq!(tree.log(&["src", "-n", "3"]), only(&in_src)[..3]);
    assert_eq!(
        tree.log(&["src", "--session", "bob"]),
        only(&|it| in_src(it) && it["session"] == "bob")
    );
    let lines = |args| tree.run(args).ok().lines().count();
    assert_eq!([all.len(), lines(&["log"]), lines(&["log", "--all"])], [120, 50, 120]);
}

#[test]
fn status_lists_what_each_session_could_commit_with_or_without_a_coordinator() {
    let tree = committed();
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 2\n", "two\nmore\n");
    ann.write("new.txt", "first\n").ok();
    edit(&mut bob, "new.txt", "first\n", "first\nsecond\n");
    assert_snapshot!(shown(&tree, &["status"]), @"
    [root] on main
    The coordinator is running (pid [pid]).
    History takes [size].

    ann (test, running)
      to commit  new.txt  new  +1
                 notes.txt  +2  -1

    bob (test, running)
      to commit  new.txt  +1  builds on ann

    Next: onepen diff --session ann, then onepen commit --session ann -m TEXT
    ");
    edit(&mut bob, NOTES, "line 8\n", "");
    let _ = [ann.close(), bob.close()];
    tree.run(&["stop"]).ok();
    tree.git(&["add", "new.txt"]);
    tree.git(&["commit", "-qm", "one file"]);
    assert_snapshot!(shown(&tree, &["status"]), @"
    [root] on main
    No coordinator is running. The first agent starts one.
    History takes [size].

    ann (offline, last change just now)
      to commit  notes.txt  +2  -1

    bob (offline, last change just now)
      to commit  notes.txt  -1

    Next: onepen diff --session ann, then onepen commit --session ann -m TEXT
    ");
    let status = tree.status();
    assert_eq!([&status["coordinator"], &status["branch"]], [&json!(null), &json!("main")]);
    assert!(status["storeBytes"].as_u64().unwrap() > 0);
}

#[test]
fn an_ignored_file_is_shown_to_a_person_alone_and_never_committed() {
    let tree = committed();
    tree.write(".gitignore", ".env\n");
    let [mut ann, _bob] = ann_and_bob(&tree);
    ann.write(".env", "KEY=hunter2\n").ok();
    let id = newest_id(&tree);
    assert!(tree.run(&["diff", &id]).ok().contains("+KEY=hunter2"));
    for args in [
        &["diff", &id][..],
        &["diff", "--json", &id],
        &["undo", "--dry-run", &id],
        &["blame", ".env"],
    ] {
        let ran = run_as(&tree, "bob", args).to_string();
        assert!(ran.contains("ignore") && !ran.contains("hunter2"), "{ran}");
    }
    refused(tree.run(&["commit", "--session", "ann", "-m", "secret"]), "NOT_FOUND");
    assert_eq!(tree.status()["work"], json!([]));
}

#[test]
fn outside_git_a_sessions_work_is_shown_and_undone_from_history_alone() {
    let tree = Scratch::new(ONEPEN);
    std::fs::remove_dir_all(tree.path(".git")).unwrap();
    tree.write(".onepen.toml", "");
    tree.write(NOTES, notes(&[]));
    let [mut ann, mut bob] = ann_and_bob(&tree);
    edit(&mut ann, NOTES, "line 1", "one");
    edit(&mut bob, NOTES, "line 9", "nine");
    let diff = tree.run(&["diff", "--session", "ann"]).ok();
    assert!(diff.contains("-line 1\n+one\n") && !diff.contains("nine"), "{diff}");
    refused(tree.run(&["commit", "--session", "ann", "-m", "work"]), "INVALID_ARGUMENT");
    tree.run(&["undo", "--session", "ann"]).ok();
    assert_eq!(tree.read(NOTES), notes(&[(9, "nine")]));
}
