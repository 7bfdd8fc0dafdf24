//! Commands that would destroy Ann's work.

use std::{fs, os::unix::fs::PermissionsExt};

use onepen_testkit::Ran;

use crate::{COMMITTED, LIB, NEW, ONEPEN, Team, committed, edited, overruled, quiet, shell};

/// Makes `$GIT` the real git, past the shim.
pub const REAL_GIT: &str = r#"GIT="$(git --exec-path)/git";"#;

#[test]
fn checkout_says_what_was_put_back_and_how_to_insist() {
    let team = Team::new();
    let ran = team.tree.run(&["exec", "--session", "bob", "--", "git", "checkout", "-q", "."]);
    let id = team.tree.log(&[])[0]["id"].as_str().unwrap().to_owned();
    insta::assert_snapshot!(ran.to_string().replace(&id, "[id]"), @r"
    --- stderr
    onepen: put back ann's uncommitted work in src/lib.rs, which this command dropped.
    onepen: its other changes stand. Others share this checkout, so name only your own files. To drop that work on purpose: `onepen undo [id]`.
    --- exit status 1
    ");
    team.assert_work_is_there();

    quiet(team.tree.run(&["exec", "--session", "bob", "--", ONEPEN, "undo", &id]));
    assert_eq!(team.tree.read(LIB), COMMITTED);
}

#[test]
fn work_survives_each_wiping_command_in_turn() {
    let team = Team::new();
    for (script, path) in [
        ("git checkout .", LIB),
        ("git reset --hard", LIB),
        ("git clean -fd", NEW),
        ("$GIT stash -u", NEW),
        ("rm -rf src", NEW),
        ("echo 'fn main() {}' > src/lib.rs", LIB),
        ("git show HEAD:src/lib.rs > copy && mv copy src/lib.rs", LIB),
        ("sed -i.old '/ann/d' src/lib.rs && rm src/lib.rs.old", LIB),
        ("git restore --source HEAD --staged --worktree .", LIB),
        ("git diff | git apply -R", LIB),
        ("git archive HEAD | tar x", LIB),
        ("find . -name '*.rs' -delete", LIB),
        (": > src/parser.rs", NEW),
        ("ln -sf ../README src/parser.rs", NEW),
        ("rm src/parser.rs && mkdir -p src/parser.rs/deep && echo x > src/parser.rs/deep/x", NEW),
        ("rm -r src && echo x > src", NEW),
        ("mv src ../elsewhere", NEW),
        ("mv src/parser.rs src/lib.rs", LIB),
    ] {
        eprintln!("{script}");
        overruled(team.bob(&format!("{REAL_GIT} {script}")), path);
        team.assert_work_is_there();
    }
}

#[test]
fn the_rest_of_the_command_stands() {
    let team = Team::new();
    let mut bob = team.tree.mcp("bob");
    bob.read(LIB).ok();
    bob.edit(LIB, "    3\n", "    bobs_attempt()\n").ok();
    bob.write("attempt.txt", "An attempt.\n").ok();
    overruled(team.bob("git checkout -q . && git clean -fdq && echo more >> README"), LIB);
    team.assert_work_is_there();
    assert!(!team.tree.exists("attempt.txt"));
    assert_eq!(team.tree.read("README"), "A library.\nmore\n");
}

#[test]
fn binaries_modes_links_moves_and_deletions_are_work_too() {
    let tree = committed(&[("run.sh", "true\n"), ("old.txt", "Old.\n"), ("gone.txt", "Gone.\n")]);
    let work = r"printf '\0\1\2' > logo.bin; chmod +x run.sh; ln -s run.sh link; mv old.txt new.txt; rm gone.txt";
    quiet(Ran::of(&mut shell(&tree, "ann", work)));
    let status = tree.git(&["status", "--short"]);

    overruled(Ran::of(&mut shell(&tree, "bob", "git reset -q --hard; git clean -fdq")), "logo.bin");
    assert_eq!(tree.git(&["status", "--short"]), status);
    assert_eq!(tree.bytes("logo.bin"), [0, 1, 2]);
    assert_eq!(fs::read_link(tree.path("link")).unwrap().to_str(), Some("run.sh"));
    assert_ne!(fs::metadata(tree.path("run.sh")).unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn an_ignored_file_that_a_tool_wrote_is_guarded() {
    let tree = committed(&[(".gitignore", ".env\nbuild/\n")]);
    let mut ann = tree.mcp("ann");
    ann.write(".env", "PORT=8080\n").ok();
    tree.write("build/out", "output");
    overruled(Ran::of(&mut shell(&tree, "bob", "git clean -fdxq")), ".env");
    assert_eq!(tree.read(".env"), "PORT=8080\n");
    assert!(!tree.exists("build"));
}

#[test]
fn exact_bytes_come_back_where_git_converts_line_endings() {
    let tree =
        committed(&[(".gitattributes", "* text eol=crlf\n"), ("né e.txt", "\u{feff}a\r\nb\r\nc")]);
    let mut ann = tree.mcp("ann");
    ann.read("né e.txt").ok();
    ann.edit("né e.txt", "b", "café").ok();
    overruled(Ran::of(&mut shell(&tree, "bob", "git checkout .")), "né e.txt");
    assert_eq!(tree.read("né e.txt"), "\u{feff}a\r\ncafé\r\nc");
}

#[test]
fn work_that_a_person_took_back_stays_gone() {
    let team = Team::new();
    team.tree.git(&["checkout", "."]);
    quiet(team.bob("true"));
    assert_eq!(team.tree.read(LIB), COMMITTED);
}

#[test]
fn work_is_guarded_after_its_session_and_its_coordinator_have_left() {
    let mut team = Team::new();
    team.ann.close();
    team.tree.run(&["stop"]).ok();
    overruled(team.bob("git checkout ."), LIB);
    assert_eq!(team.tree.read(LIB), edited());
}

#[test]
fn work_is_guarded_outside_git() {
    let tree = crate::scratch();
    fs::remove_dir_all(tree.path(".git")).unwrap();
    tree.write(".onepen.toml", "");
    tree.write(LIB, COMMITTED);
    let team = Team::in_tree(tree);
    overruled(team.bob("rm -rf src"), NEW);
    team.assert_work_is_there();
}

#[test]
fn a_file_that_is_put_back_looks_new_to_build_tools_and_needs_no_new_read() {
    let mut team = Team::new();
    overruled(team.bob("git checkout . && touch ../built"), LIB);
    let modified = |path| fs::metadata(team.tree.path(path)).unwrap().modified().unwrap();
    assert!(modified(LIB) >= modified("../built"));
    team.ann.write(LIB, "// All new.\n").ok();
}

#[test]
fn a_live_work_tree_in_an_ignored_folder_is_guarded() {
    let tree = committed(&[(".gitignore", "trees/\n"), (LIB, COMMITTED)]);
    tree.git(&["worktree", "add", "-q", "trees/topic"]);
    let mut ann = tree.mcp("ann");
    ann.write("trees/topic/notes.txt", "Her notes.\n").ok();
    let ran = Ran::of(&mut shell(&tree, "bob", "find . -name '*.txt' -delete"));
    Ran::of(tree.command(&["stop"]).current_dir(tree.path("trees/topic"))).ok();
    overruled(ran, "notes.txt");
    assert!(tree.exists("trees/topic/notes.txt"));
}

#[test]
fn an_old_copy_of_a_new_file_drops_the_edits_made_since() {
    let mut team = Team::new();
    quiet(team.bob("cp src/parser.rs ../backup"));
    team.ann.edit(NEW, "len()", "count()").ok();
    team.ann.edit(NEW, "count()", "width()").ok();
    overruled(team.bob("mv ../backup src/parser.rs"), NEW);
    assert!(team.tree.read(NEW).contains("width()"));
}

#[test]
fn undo_takes_back_a_commands_binaries_modes_links_and_folders() {
    let tree =
        committed(&[("run.sh", "true\n"), ("deep/old.txt", "Old.\n"), ("logo.bin", "\0\x01")]);
    let script = r"printf '\0\2' > logo.bin; chmod +x run.sh; ln -s run.sh link; rm -r deep";
    quiet(Ran::of(&mut shell(&tree, "bob", script)));
    tree.run(&["undo", tree.log(&[])[0]["id"].as_str().unwrap()]).ok();
    assert_eq!(tree.git(&["status", "--short"]), "");
}
