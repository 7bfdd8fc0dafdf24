//! What a read shows, and what that allows.

use insta::assert_snapshot;
use serde_json::json;

use crate::{lines, scratch};

#[test]
fn a_read_numbers_its_lines_and_says_what_it_left_out() {
    let tree = scratch();
    tree.write("a.txt", lines(4));
    tree.write("empty", "");
    tree.write("logo.png", b"\x89PNG\0");
    let mut ann = tree.mcp("ann");
    assert_snapshot!(ann.call("read", json!({"file_path": "a.txt", "offset": 2, "limit": 2})).ok(), @"
    2	line 2 of the file
    3	line 3 of the file
    (Lines 2 to 3 of 4. For more, read with offset 4.)
    ");
    assert_snapshot!(ann.call("read", json!({"file_path": "a.txt", "offset": 9})).text, @"INVALID_ARGUMENT: The offset is 9, but the file has 4 lines. Use an offset of at most 4.");
    assert_snapshot!(ann.read("empty").ok(), @"(The file is empty.)");
    assert_snapshot!(ann.read("logo.png").refused("UNSUPPORTED_ENCODING"), @"UNSUPPORTED_ENCODING: logo.png (5 bytes) is not text: it has a NUL at byte 4. You can rename or delete it. If it is text, the user can name its encoding under [encodings] in .onepen.toml.");
    assert_snapshot!(ann.read("nowhere").refused("NOT_FOUND"), @"NOT_FOUND: nowhere does not exist. Check the path, or use `write` to create it.");
    ann.call("delete", json!({"file_path": "logo.png"})).ok();
    assert!(!tree.exists("logo.png"));
}

#[test]
fn an_unread_file_is_not_overwritten_and_a_refused_edit_lands_on_retry() {
    let tree = scratch();
    tree.write("a.txt", lines(3));
    let mut ann = tree.mcp("ann");
    assert_snapshot!(ann.edit("a.txt", "line 2", "two").refused("READ_REQUIRED"), @"
    READ_REQUIRED: You have not read line 2 of a.txt, which this changes. Nothing was written. They are below: repeat the call if it is still right.
    The lines in question, in a.txt:
    1	line 1 of the file
    2	line 2 of the file
    3	line 3 of the file
    ");
    ann.write("a.txt", "gone\n").refused("READ_REQUIRED");
    ann.call("delete", json!({"file_path": "a.txt"})).refused("READ_REQUIRED");
    assert_eq!(tree.read("a.txt"), lines(3));
    ann.edit("a.txt", "line 2", "two").ok();
}

#[test]
fn a_whole_write_needs_every_line_and_windows_add_up() {
    let tree = scratch();
    tree.write("a.txt", lines(70));
    let mut ann = tree.mcp("ann");
    ann.call("read", json!({"file_path": "a.txt", "limit": 20})).ok();
    assert_snapshot!(ann.write("a.txt", "new\n").refused("READ_REQUIRED"), @"READ_REQUIRED: You have not read lines 21 to 70 of a.txt. Writing replaces all of it. Nothing was written. Read the rest, then repeat the call.");
    ann.call("read", json!({"file_path": "a.txt", "offset": 21})).ok();
    ann.write("a.txt", "new\n").ok();
    assert_eq!(tree.read("a.txt"), "new\n");
}

#[test]
fn replace_all_shows_a_match_past_the_window_before_it_changes_it() {
    let tree = scratch();
    let text = format!("needle\n{}a far needle\n", lines(50));
    tree.write("a.txt", &text);
    let mut ann = tree.mcp("ann");
    ann.call("read", json!({"file_path": "a.txt", "limit": 5})).ok();
    let all = json!({"file_path": "a.txt", "old_string": "needle", "new_string": "pin", "replace_all": true});
    assert!(ann.call("edit", all.clone()).refused("READ_REQUIRED").contains("52\ta far needle"));
    ann.call("edit", all).ok();
    assert_eq!(tree.read("a.txt"), text.replace("needle", "pin"));
}

#[test]
fn a_huge_line_comes_in_parts_that_each_say_how_to_go_on() {
    let tree = scratch();
    tree.write("bundle.js", format!("{}debug=true\n", "é;".repeat(25_000)));
    let mut ann = tree.mcp("ann");
    let mut part = ann.read("bundle.js").ok();
    while let Some((_, next)) = part.rsplit_once("byte_range ") {
        let range: serde_json::Value = serde_json::from_str(next.trim_end_matches(".)")).unwrap();
        part = ann.call("read", json!({"file_path": "bundle.js", "byte_range": range})).ok();
    }
    assert!(part.contains("debug=true"));
    ann.edit("bundle.js", "debug=true", "debug=false").ok();
    ann.write("bundle.js", "all of it was read\n").ok();
}

#[test]
fn many_short_lines_stay_within_a_reply_by_lines_and_by_bytes() {
    let tree = scratch();
    tree.write("blank.txt", "\n".repeat(5_000));
    let mut ann = tree.mcp("ann");
    assert!(ann.read("blank.txt").ok().contains("For more, read with offset"));
    let by_bytes = json!({"file_path": "blank.txt", "byte_range": {"start": 0, "end": 5_000}});
    assert!(ann.call("read", by_bytes).ok().contains("For more, read with offset"));
    ann.write("blank.txt", "").refused("READ_REQUIRED");
}

#[test]
fn a_byte_range_gets_as_much_of_a_reply_as_lines_do() {
    let tree = scratch();
    tree.write("bundle.js", "x".repeat(30_000));
    let mut ann = tree.mcp("ann");
    let all = json!({"file_path": "bundle.js", "byte_range": {"start": 0, "end": 30_000}});
    assert_eq!(ann.call("read", all).ok(), format!("1\t{}", "x".repeat(30_000)));
}

#[test]
fn a_read_does_not_count_for_a_write_that_was_sent_with_it() {
    let tree = scratch();
    tree.write("a.txt", lines(3));
    let mut ann = tree.mcp("ann");
    let write = json!({"file_path": "a.txt", "content": "blind\n"});
    let ids = ann.begin_all([("read", json!({"file_path": "a.txt"})), ("write", write)]);
    ann.finish(ids[0]).ok();
    ann.finish(ids[1]).refused("READ_REQUIRED");
    assert_eq!(tree.read("a.txt"), lines(3));
}

#[test]
fn a_new_process_of_a_session_inherits_no_receipt() {
    let tree = scratch();
    tree.write("a.txt", lines(3));
    let mut ann = tree.mcp("ann");
    ann.read("a.txt").ok();
    ann.close();
    tree.mcp("ann").write("a.txt", "blind\n").refused("READ_REQUIRED");
}

/// Windows would fill the file in, rather than leave a hole.
#[cfg(unix)]
#[test]
fn a_fifo_and_a_ten_gigabyte_file_are_refused_and_the_server_goes_on() {
    let tree = scratch();
    std::fs::File::create(tree.path("huge")).unwrap().set_len(10 << 30).unwrap();
    onepen_testkit::Ran::of(tree.program("mkfifo").arg("fifo")).ok();
    let mut ann = tree.mcp("ann");
    for (path, code) in [("huge", "TOO_LARGE"), ("fifo", "PATH_NOT_ALLOWED")] {
        ann.read(path).refused(code);
        ann.edit(path, "a", "b").refused(code);
        ann.write(path, "a").refused(code);
    }
    ann.write("a.txt", "fine\n").ok();
    assert_eq!(tree.path("huge").metadata().unwrap().len(), 10 << 30);
}
