//! Each way to change files, under each kind of name.

use insta::assert_snapshot;
use onepen_testkit::{Mcp, Scratch, ToolReply};
use serde_json::json;

use crate::{ONEPEN, lines, scratch};

fn patch(agent: &mut Mcp, body: &str) -> ToolReply {
    agent.call("apply_patch", json!({"patch": format!("*** Begin Patch\n{body}*** End Patch\n")}))
}

fn rename(agent: &mut Mcp, from: &str, to: &str) -> ToolReply {
    agent.call("rename", json!({"from": from, "to": to}))
}

#[test]
fn each_change_says_what_it_did_and_needs_no_read_of_its_own_work() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    let replies = [
        ann.write("src/a.txt", &lines(3)),
        ann.edit("src/a.txt", "line 2", "two"),
        ann.edit("src/a.txt", "two", "two"),
        ann.write("src/a.txt", "new\n"),
        rename(&mut ann, "src/a.txt", "b.txt"),
        ann.call("delete", json!({"file_path": "b.txt"})),
        ann.write("b.txt", "again\n"),
    ];
    assert_snapshot!(tree.redact(&replies.map(ToolReply::ok).join("\n")), @"
    Created src/a.txt (change [id]).
    Updated src/a.txt at line 2 (change [id]).
    src/a.txt is already as you asked, so it is unchanged (change [id]).
    Updated src/a.txt (change [id]).
    Moved src/a.txt to b.txt (change [id]).
    Deleted b.txt (change [id]).
    Created b.txt (change [id]).
    ");
    assert_eq!(tree.read("b.txt"), "again\n");
    assert_eq!(tree.git(&["status", "--porcelain"]), "?? b.txt\n");
}

#[test]
fn a_patch_adds_updates_moves_and_deletes_in_one_change() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    for name in ["kept", "moved", "gone", "redone"] {
        ann.write(name, "old\n").ok();
    }
    let reply = patch(
        &mut ann,
        "*** Add File: docs/new\n+hello\n\
         *** Update File: kept\n@@\n-old\n+new\n\
         *** Update File: moved\n*** Move to: there\n@@\n-old\n+new\n\
         *** Delete File: gone\n\
         *** Delete File: redone\n*** Add File: redone\n+new\n",
    );
    assert_snapshot!(tree.redact(&reply.ok()), @"
    Applied to 5 files (change [id]):
    Created docs/new
    Updated kept at line 1
    Moved moved to there and updated it at line 1
    Deleted gone
    Updated redone
    ");
    assert_eq!(["kept", "there", "redone"].map(|name| tree.read(name)), ["new\n"; 3]);
    assert!(tree.exists("docs/new") && !tree.exists("moved") && !tree.exists("gone"));

    let diff = "--- a/kept\n+++ b/kept\n@@ -1 +1,2 @@\n new\n+newer\n";
    ann.call("apply_patch", json!({"patch": diff})).ok();
    assert_eq!(tree.read("kept"), "new\nnewer\n");
}

#[test]
fn a_patch_that_fails_on_its_last_file_changes_none() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.write("a", "one\n").ok();
    ann.write("b", "two\n").ok();
    let body = "*** Add File: new/c\n+3\n*** Update File: a\n@@\n-one\n+1\n*** Update File: b\n@@\n-too\n+2\n";
    assert_snapshot!(patch(&mut ann, body).text, @"PATCH_PRECONDITION_FAILED: Hunk 1 is not in b. Nothing was written. Quote the file's text exactly, white space included.");
    assert_eq!([tree.read("a"), tree.read("b")], ["one\n", "two\n"]);
    assert!(!tree.exists("new"));
    patch(&mut ann, "*** Add File: a\n+again\n").refused("ALREADY_EXISTS");
    let clash = ["d", "d.txt", "d/e"].map(|name| format!("*** Add File: {name}\n+x\n")).concat();
    patch(&mut ann, &clash).refused("INVALID_ARGUMENT");
}

#[test]
fn a_patch_that_moves_a_file_onto_itself_updates_it() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.write("todo.md", "old\n").ok();
    patch(&mut ann, "*** Update File: todo.md\n*** Move to: x/../todo.md\n@@\n-old\n+new\n").ok();
    assert_eq!(tree.read("todo.md"), "new\n");
}

#[test]
fn a_rename_changes_letter_case_and_never_overwrites() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.write("readme", "mine\n").ok();
    ann.write("other", "other\n").ok();
    rename(&mut ann, "readme", "README").ok();
    assert!(tree.root().read_dir().unwrap().any(|entry| entry.unwrap().file_name() == "README"));
    let folds_case = tree.exists("OTHER");
    rename(&mut ann, "README", if folds_case { "OTHER" } else { "other" })
        .refused("ALREADY_EXISTS");
    assert_eq!([tree.read("README"), tree.read("other")], ["mine\n", "other\n"]);
}

#[test]
fn odd_names_work_in_deep_folders() {
    let tree = Scratch::at(ONEPEN, &["a folder with a long name"; 6].join("/"));
    let mut ann = tree.mcp("ann");
    for name in ["n".repeat(255), "two words.txt".into(), "crème brûlée".into(), "-rf".into()] {
        let moved = format!("sub/{name}");
        ann.write(&name, "one\n").ok();
        ann.edit(&name, "one", "two").ok();
        rename(&mut ann, &name, &moved).ok();
        assert_eq!(tree.read(&moved), "two\n");
        ann.call("delete", json!({"file_path": moved})).ok();
        assert!(!tree.exists(&name) && !tree.exists(&moved));
    }
}

#[test]
fn every_spelling_of_a_file_shares_one_receipt() {
    let tree = scratch();
    tree.write("src/a.txt", "0\n");
    let mut command = tree.command(&["mcp"]);
    command.current_dir(tree.path("src"));
    let mut ann = Mcp::start(command);
    ann.read("a.txt").ok();
    let absolute = tree.path("src/a.txt").to_string_lossy().into_owned();
    let mut spellings = vec!["./a.txt".into(), "../src/a.txt".into(), absolute.clone()];
    if cfg!(windows) {
        let forward = absolute.replace('\\', "/").to_lowercase();
        spellings.extend([
            format!("/{}", forward.replacen(':', "", 1)),
            forward,
            absolute.to_uppercase(),
        ]);
    }
    for spelling in spellings {
        ann.write(&spelling, &spelling).ok();
        assert_eq!(tree.read("src/a.txt"), spelling);
    }
}

#[test]
fn eight_edits_that_one_session_sends_at_once_all_land() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.write("a.txt", &lines(8)).ok();
    let edit = |n| json!({"file_path": "a.txt", "old_string": format!("line {n}"), "new_string": format!("row {n}")});
    for id in ann.begin_all((1..=8).map(|n| ("edit", edit(n)))) {
        assert_eq!(ann.finish(id).ok().lines().count(), 1);
    }
    assert_eq!(tree.read("a.txt"), lines(8).replace("line", "row"));
    ann.write("a.txt", "it still knows the whole file\n").ok();
}

#[test]
fn calls_on_one_file_that_are_sent_together_run_in_their_order() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    for round in 0..20 {
        let (path, moved) = (format!("src/{round}"), format!("{round}.txt"));
        let edit = |old, new| json!({"file_path": path, "old_string": old, "new_string": new});
        let ids = ann.begin_all([
            ("claim_files", json!({"paths": ["src"]})),
            ("write", json!({"file_path": path, "content": "a\n"})),
            ("edit", edit("a", "b")),
            ("edit", edit("b", "c")),
            ("rename", json!({"from": path, "to": moved})),
            ("release_files", json!({})),
        ]);
        let replies: Vec<_> = ids.into_iter().map(|id| ann.finish(id).ok()).collect();
        assert_eq!([&tree.read(&moved), &replies[5]], ["c\n", "Released src."]);
    }
}

#[test]
fn a_folders_spelling_or_a_tilde_makes_no_file() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.write("a.txt", "").ok();
    for path in ["docs/", "docs/.", "~/notes.txt"] {
        ann.write(path, "x").refused("PATH_NOT_ALLOWED");
        rename(&mut ann, "a.txt", path).refused("PATH_NOT_ALLOWED");
        patch(&mut ann, &format!("*** Add File: {path}\n+x\n")).refused("PATH_NOT_ALLOWED");
    }
    assert!(!tree.exists("docs") && !tree.exists("~"));
    ann.write("~draft.txt", "").ok();
}

/// A cap on the size of the coordinator's files stands in for a full volume, which needs root.
#[cfg(unix)]
#[test]
fn a_change_that_the_disk_has_no_room_for_leaves_the_old_bytes_and_the_next_one_lands() {
    let tree = scratch();
    let mut command = tree.program("sh");
    command.args(["-c", "ulimit -f 2048 && exec \"$0\" serve", ONEPEN]);
    let _coordinator = onepen_testkit::Served::start(command);
    let mut ann = tree.mcp("ann");
    ann.write("a.txt", "old\n").ok();
    let refused = ann.edit("a.txt", "old", &"x".repeat(2_200_000));
    assert!(refused.text.contains("`ulimit -f`"), "{}", refused.text);
    refused.refused("STORAGE_ERROR");
    assert_eq!(tree.read("a.txt"), "old\n");
    ann.edit("a.txt", "old", "new").ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "?? a.txt\n");
}

#[cfg(unix)]
#[test]
fn a_limit_on_the_size_of_files_is_lifted_for_the_coordinator_or_else_named() {
    let tree = scratch();
    let under = |limit: &str| {
        let script = format!("ulimit {limit} && exec \"$0\" exec --session ann -- true");
        onepen_testkit::Ran::of(tree.program("sh").args(["-c", &script, ONEPEN]))
    };
    for limit in ["-f 0", "-f 8"] {
        let ran = under(limit);
        assert!(
            ran.stderr.contains("STORAGE_ERROR") && ran.stderr.contains("`ulimit -f`"),
            "{ran}"
        );
    }
    under("-S -f 0").ok();
    tree.mcp("bob").write("a.txt", &"x".repeat(100_000)).ok();
}

#[test]
fn nothing_outside_the_workspace_or_in_its_machinery_is_changed() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    for path in ["../outside.txt", ".git/hooks/pre-commit", ".onepen.toml", "."] {
        ann.write(path, "x").refused("PATH_NOT_ALLOWED");
        assert!(!tree.path(path).is_file());
    }
    assert_snapshot!(tree.redact(&ann.write("../outside.txt", "x").text), @r#"PATH_NOT_ALLOWED: "../outside.txt" leads outside the workspace [root]. Nothing was written. These tools work only inside it."#);
}

#[test]
fn a_nested_work_tree_is_changed_through_its_own_coordinator() {
    let mut tree = scratch();
    tree.nest("vendor/lib");
    let mut ann = tree.mcp("ann");
    let created = ann.write("vendor/lib/a.txt", "one\n").ok();
    assert!(created.starts_with("Created vendor/lib/a.txt"), "{created}");
    let both = "*** Add File: b.txt\n+b\n*** Add File: vendor/lib/b.txt\n+b\n";
    patch(&mut ann, both).refused("WORKSPACE_OVERLAP");
    assert!(tree.log(&[]).is_empty());
    let change = &tree.log(&["vendor/lib"])[0];
    assert_eq!((&change["session"], &change["paths"]), (&json!("ann"), &json!(["a.txt"])));
    let status = ann.call("mutation_status", json!({"id": change["id"]})).ok();
    assert_snapshot!(tree.redact(&status), @"
    Change [id] was applied.
    Paths: vendor/lib/a.txt
    ");
}

#[test]
fn a_later_process_learns_of_a_change_in_any_session_and_any_work_tree() {
    let mut tree = scratch();
    tree.nest("vendor/lib");
    for path in ["a.txt", "vendor/lib/a.txt"] {
        let mut ann = tree.mcp("ann");
        ann.write(path, "one\n").ok();
        ann.close();
        let id = &tree.log(&[path])[0]["id"];
        for (name, whose) in [("ann", ""), ("bob", "Session: ann\n")] {
            let mut later = tree.mcp(name);
            let status = later.call("mutation_status", json!({"id": id})).ok();
            assert_eq!(
                tree.redact(&status),
                format!("Change [id] was applied.\n{whose}Paths: {path}")
            );
            later.close();
        }
    }
    let id = tree.log(&["a.txt"])[0]["id"].as_str().unwrap().to_owned();
    assert!(tree.run(&["diff", &id]).ok().contains("+one"));
}

#[test]
fn a_patch_that_asks_for_an_executable_file_is_told_that_it_is_not() {
    let tree = scratch();
    let diff = "diff --git a/run.sh b/run.sh\nnew file mode 100755\n--- /dev/null\n+++ b/run.sh\n@@ -0,0 +1 @@\n+true\n";
    assert_snapshot!(tree.redact(&tree.mcp("ann").call("apply_patch", json!({"patch": diff})).ok()), @"
    Created run.sh (change [id]).
    A patch sets no mode: use a shell command to make run.sh executable.
    ");
}

#[test]
fn asking_about_an_unknown_id_settles_that_it_never_acts() {
    let tree = scratch();
    assert_snapshot!(tree.mcp("ann").call("mutation_status", json!({"id": "lost"})).ok(), @"
    Change lost was rejected: it changed nothing, and never will.
    Reason: OPERATION_ABORTED: Change lost never reached the coordinator, and now cannot act. Make the change again if you still want it.
    ");
}

#[cfg(unix)]
#[test]
fn an_edit_keeps_the_mode_and_a_new_file_follows_its_clients_umask() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let tree = scratch();
    tree.write("run.sh", "exit 0\n");
    fs::set_permissions(tree.path("run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    let _coordinator = tree.serve();
    let mut command = tree.program("sh");
    command.args(["-c", "umask 002 && exec \"$0\" mcp", ONEPEN]);
    let mut ann = Mcp::start(command);
    ann.read("run.sh").ok();
    ann.edit("run.sh", "0", "1").ok();
    ann.write("new.txt", "").ok();
    let mode = |path| tree.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("run.sh"), mode("new.txt")], [0o755, 0o664]);
}

#[cfg(unix)]
#[test]
fn an_edit_goes_through_a_link_and_a_delete_or_a_move_does_not() {
    let tree = scratch();
    tree.write("target.md", "old\n");
    std::os::unix::fs::symlink("target.md", tree.path("link.md")).unwrap();
    std::os::unix::fs::symlink(tree.home(), tree.path("away")).unwrap();
    let mut ann = tree.mcp("ann");
    ann.read("link.md").ok();
    ann.edit("link.md", "old", "new").ok();
    ann.call("delete", json!({"file_path": "link.md"})).refused("PATH_NOT_ALLOWED");
    rename(&mut ann, "link.md", "moved.md").refused("PATH_NOT_ALLOWED");
    ann.write("away/a.txt", "x").refused("PATH_NOT_ALLOWED");
    assert!(tree.path("link.md").is_symlink());
    assert_eq!(tree.read("target.md"), "new\n");
}
