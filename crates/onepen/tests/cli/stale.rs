//! Calls on a file that has moved on since it was read.

use std::thread;

use insta::assert_snapshot;
use serde_json::json;

use crate::{lines, scratch, two_readers};

#[test]
fn eight_processes_make_400_edits_to_three_files_and_none_is_lost_or_refused() {
    const LINES: usize = 134;
    let tree = scratch();
    let files = ["a.txt", "b.txt", "c.txt"];
    files.iter().for_each(|file| tree.write(file, lines(LINES)));
    let mut agents: Vec<_> = (0..8).map(|number| tree.mcp(&format!("agent{number}"))).collect();
    for agent in &mut agents {
        files.iter().for_each(|file| drop(agent.read(file).ok()));
    }
    // Neighbouring lines belong to different agents.
    let edit = |n: usize| (files[n % 3], format!("line {} of", n / 3 + 1), format!("edit {n} of"));
    thread::scope(|scope| {
        for (number, agent) in agents.iter_mut().enumerate() {
            scope.spawn(move || {
                for (file, old, new) in (number..400).step_by(8).map(edit) {
                    agent.edit(file, &old, &new).ok();
                }
            });
        }
    });
    for file in files {
        let edits = (0..400).map(edit).filter(|(edited, ..)| *edited == file);
        let wanted = edits.fold(lines(LINES), |text, (_, old, new)| text.replace(&old, &new));
        assert_eq!(tree.read(file), wanted);
    }
}

#[test]
fn an_edit_beside_anothers_lands_and_shows_theirs() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 3);
    bob.edit("notes.txt", "line 1", "bob's").ok();
    assert_snapshot!(tree.redact(&ann.edit("notes.txt", "line 2", "ann's").ok()), @"
    Updated notes.txt at line 2 (change [id]).
    bob changed notes.txt since you read it:
    @@ -1,3 +1,3 @@
    -line 1 of the file
    +bob's of the file
     line 2 of the file
     line 3 of the file
    ");
    assert_eq!(
        tree.read("notes.txt"),
        "bob's of the file\nann's of the file\nline 3 of the file\n"
    );
}

#[test]
fn an_edit_of_anothers_line_is_refused_with_their_diff() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 3);
    bob.edit("notes.txt", "2 of the file", "2 by bob").ok();
    assert_snapshot!(ann.edit("notes.txt", "line 2", "row 2").refused("VERSION_CONFLICT"), @"
    VERSION_CONFLICT: bob changed line 2 of notes.txt since you read it. Nothing was written. Their change is below. Redo yours on the lines as they are now.
    bob changed notes.txt since you read it:
    @@ -1,3 +1,3 @@
     line 1 of the file
    -line 2 of the file
    +line 2 by bob
     line 3 of the file
    ");
    ann.edit("notes.txt", "line 2 by bob", "row 2 by both").ok();
}

#[test]
fn stale_writes_keep_anothers_change_time_after_time() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 9);
    bob.edit("notes.txt", "line 9", "bob's").ok();
    for mine in ["first", "second"] {
        let written = lines(9).replace("line 1", mine);
        ann.write("notes.txt", &written).ok();
        assert_eq!(tree.read("notes.txt"), written.replace("line 9", "bob's"));
    }
}

#[test]
fn a_write_that_overlaps_is_refused_until_the_file_is_read_again() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 3);
    bob.edit("notes.txt", "line 2", "bob's").ok();
    let mine = lines(3).replace("line 2", "ann's");
    for _ in 0..2 {
        ann.write("notes.txt", &mine).refused("VERSION_CONFLICT");
    }
    ann.read("notes.txt").ok();
    ann.write("notes.txt", &mine).ok();
    assert_eq!(tree.read("notes.txt"), mine);
}

#[test]
fn an_editor_that_saves_the_same_bytes_makes_nothing_stale() {
    let tree = scratch();
    let [mut ann, _] = two_readers(&tree, 3);
    tree.write("saved", lines(3));
    std::fs::rename(tree.path("saved"), tree.path("notes.txt")).unwrap();
    assert_eq!(ann.edit("notes.txt", "line 2", "two").ok().lines().count(), 1);
}

#[test]
fn a_formatters_change_elsewhere_is_kept_and_shown() {
    let tree = scratch();
    let [mut ann, _] = two_readers(&tree, 60);
    let formatted = lines(60).replace("line 55", "    line 55");
    tree.write("notes.txt", &formatted);
    assert!(ann.edit("notes.txt", "line 3 ", "row 3 ").ok().contains("+    line 55"));
    assert_eq!(tree.read("notes.txt"), formatted.replace("line 3 ", "row 3 "));
}

#[test]
fn another_file_moved_into_the_place_is_neither_changed_nor_deleted() {
    let tree = scratch();
    let [mut ann, _] = two_readers(&tree, 6);
    let other = "line 1 of the file\nbut another file\n";
    tree.write("other", other);
    std::fs::rename(tree.path("other"), tree.path("notes.txt")).unwrap();
    let delete = ann.call("delete", json!({"file_path": "notes.txt"}));
    for reply in [delete, ann.edit("notes.txt", "line 1", "x"), ann.write("notes.txt", "x")] {
        assert!(reply.is_error, "{reply:?}");
    }
    assert_eq!(tree.read("notes.txt"), other);
}

#[test]
fn a_file_that_another_renamed_is_not_recreated_until_its_absence_is_read() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 3);
    bob.call("rename", json!({"from": "notes.txt", "to": "log.txt"})).ok();
    assert_snapshot!(ann.write("notes.txt", "back\n").text, @"
    VERSION_CONFLICT: bob renamed notes.txt to log.txt since you read it. Nothing was written. Read it there. To make it anew, read notes.txt first, which finds it absent.

    [onepen] bob renamed notes.txt to log.txt.
    ");
    assert!(!tree.exists("notes.txt"));
    ann.read("notes.txt").refused("NOT_FOUND");
    ann.write("notes.txt", "back\n").ok();
}

#[test]
fn with_merge_off_any_stale_call_is_refused() {
    let tree = scratch();
    tree.write(".onepen.toml", "merge = false\n");
    let [mut ann, mut bob] = two_readers(&tree, 9);
    bob.edit("notes.txt", "line 9", "bob's").ok();
    ann.edit("notes.txt", "line 1", "ann's").refused("VERSION_CONFLICT");
}

#[test]
fn a_write_is_not_merged_into_another_file_that_has_taken_the_name() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 3);
    bob.call("delete", json!({"file_path": "notes.txt"})).ok();
    bob.write("notes.txt", "something else\n").ok();
    ann.write("notes.txt", &lines(4)).refused("VERSION_CONFLICT");
    assert_eq!(tree.read("notes.txt"), "something else\n");
}

/// Where a volume cannot exchange two files, a save in the last instant can be lost.
#[cfg(unix)]
#[test]
fn an_editors_save_in_the_middle_of_a_call_is_never_overwritten_or_deleted() {
    const ROUNDS: u32 = 40;
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    let start = std::time::Instant::now();
    ann.write("timed.txt", "").ok();
    let call_takes = start.elapsed();
    for round in 0..ROUNDS {
        let path = &format!("{round}.txt");
        ann.write(path, &lines(3)).ok();
        tree.write("saved", "the editor's\n");
        let id = match round % 2 {
            0 => ann.begin("write", json!({"file_path": path, "content": "ann's\n"})),
            _ => ann.begin("delete", json!({"file_path": path})),
        };
        // Each round saves at another moment of the call. The outcome must not depend on which.
        thread::sleep(call_takes * round / ROUNDS);
        std::fs::rename(tree.path("saved"), tree.path(path)).unwrap();
        let reply = ann.finish(id);
        assert_eq!(tree.read(path), "the editor's\n", "{reply:?}");
    }
}

#[test]
fn a_refused_replace_all_shows_only_what_is_new_and_lands_on_retry() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 60);
    bob.edit("notes.txt", "line 30 ", "row 30 ").ok();
    let all = json!({"file_path": "notes.txt", "old_string": "file", "new_string": "page", "replace_all": true});
    let refusal = ann.call("edit", all.clone()).refused("VERSION_CONFLICT");
    assert!(refusal.contains("+row 30") && !refusal.contains("line 50"), "{refusal}");
    ann.call("edit", all).ok();
    let wanted = lines(60).replace("line 30 ", "row 30 ").replace("file", "page");
    assert_eq!(tree.read("notes.txt"), wanted);
}
