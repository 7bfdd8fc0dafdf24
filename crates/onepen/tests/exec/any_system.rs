//! What holds in `sh` and in `cmd` alike.

use onepen_protocol::{
    command::{BeginCommand, Begun, SettleCommand},
    session::{Role, Who},
};
use onepen_testkit::{Ran, Rpc, Scratch};
use serde_json::json;

use crate::{COMMITTED, LIB, NEW, Team, committed, overruled, quiet, scratch, shell};

const REMOVE_SRC: &str = if cfg!(windows) { "rmdir /S /Q src" } else { "rm -r src" };

/// For short commands that do not overlap.
fn team() -> Team {
    team_in(scratch().with_long_head_start())
}

fn team_in(tree: Scratch) -> Team {
    tree.write(LIB, COMMITTED);
    Team::in_tree(tree)
}

/// A new connection for Bob, as each of a host's hooks makes one.
fn hook(tree: &Scratch) -> Rpc {
    hook_of(tree, "bob")
}

fn hook_of(tree: &Scratch, name: &str) -> Rpc {
    let who = Who { id: Some(name.into()), name: Some(name.into()), ..Who::default() };
    Rpc::greet(&tree.workspace(), Role::For { who })
}

#[test]
fn a_redirect_over_anothers_file_is_put_back() {
    let mut team = team();
    let ran = team.bob("echo gone> src/parser.rs");
    overruled(ran, NEW);
    team.assert_work_is_there();
    assert!(
        team.anns_news().contains("bob's command dropped your uncommitted work in src/parser.rs")
    );
}

#[test]
fn a_removed_folder_comes_back_with_the_work_in_it() {
    let team = team();
    overruled(team.bob(REMOVE_SRC), NEW);
    team.assert_work_is_there();
}

#[test]
fn a_commands_effects_are_one_change_of_its_session() {
    let team = team();
    quiet(team.bob("echo one> one.txt&& echo two> two.txt"));
    let log = team.tree.log(&["--session", "bob"]);
    assert_eq!(log.len(), 1);
    assert_eq!(log[0]["paths"], json!(["one.txt", "two.txt"]));
}

#[test]
fn what_a_command_wrote_is_guarded_like_a_tools_work() {
    let team = team();
    quiet(Ran::of(&mut shell(&team.tree, "ann", "echo her own words> notes.txt")));
    overruled(team.bob("echo gone> notes.txt"), "notes.txt");
    assert_eq!(team.tree.read("notes.txt").trim_end(), "her own words");
}

#[test]
fn a_session_may_wipe_its_own_work() {
    let team = team();
    quiet(Ran::of(&mut shell(&team.tree, "ann", "echo gone> src/parser.rs")));
    assert_eq!(team.tree.read(NEW).trim_end(), "gone");
}

#[test]
fn a_claimed_path_is_put_back_whatever_the_change() {
    let mut team = team();
    team.tree.write("docs/plan.md", "The plan.\n");
    team.ann.call("claim_files", json!({"paths": ["docs"]})).ok();
    let ran = team.bob("echo mine> mine.txt&& echo more>> docs/plan.md&& echo new> docs/new.md");
    // A traced command is denied the first write, and so gets no further.
    let expected = "docs/plan.md, which ann has claimed";
    assert!(ran.code != Some(0) && ran.stderr.contains(expected), "{ran}");
    assert_eq!(team.tree.read("docs/plan.md"), "The plan.\n");
    assert!(!team.tree.exists("docs/new.md") && team.tree.exists("mine.txt"));
}

#[test]
fn a_session_cannot_change_the_settings_that_guard_it() {
    let team = team();
    let ran = team.bob("echo merge = false> .onepen.toml");
    assert!(ran.code == Some(1) && ran.stderr.contains("put back .onepen.toml"), "{ran}");
    assert!(!team.tree.exists(".onepen.toml"));
}

#[test]
fn the_exit_status_is_the_commands_own() {
    let team = team();
    assert_eq!(team.bob("exit 42").code, Some(42));
    assert_eq!(team.bob("echo gone> src/parser.rs&& exit 7").code, Some(7));
    let missing = team.tree.run(&["exec", "--", "no-such-program"]);
    assert!(missing.code == Some(127) && missing.stderr.contains("no-such-program"), "{missing}");
}

#[test]
fn a_huge_file_is_named_once_as_unprotected() {
    let team = team();
    let size = 512 << 20;
    std::fs::File::create(team.tree.path("dump.bin")).unwrap().set_len(size).unwrap();
    let ran = team.bob("exit 0");
    assert!(ran.stderr.contains("unprotected") && ran.stderr.contains("dump.bin"), "{ran}");
    assert_eq!(ran.code, Some(0));
    quiet(team.bob("exit 0"));
    assert_eq!(team.tree.log(&["dump.bin"]).len(), 0);
}

#[test]
fn a_command_between_two_hooks_is_settled_by_the_second() {
    let team = team();
    let begin = BeginCommand { id: "call".into(), detached: true, ..BeginCommand::default() };
    while !matches!(hook(&team.tree).call(&begin).unwrap(), Begun::Started(_)) {}
    std::fs::remove_file(team.tree.path(NEW)).unwrap();

    let settle = || hook(&team.tree).call(&SettleCommand { id: "call".into() }).unwrap();
    let settled = settle();
    assert!(settled.overruled && settled.report[0].contains(NEW), "{settled:?}");
    team.assert_work_is_there();
    assert_eq!(settle().report, settled.report);
}

/// The test itself plays Bob's command, which nothing traces.
#[test]
fn beside_another_command_a_write_goes_by_its_name_and_a_drop_is_put_back() {
    let team = team_in(scratch());
    let begin = BeginCommand { id: "tests".into(), detached: true, ..BeginCommand::default() };
    while !matches!(hook(&team.tree).call(&begin).unwrap(), Begun::Started(_)) {}
    quiet(Ran::of(&mut shell(&team.tree, "cat", "echo helps> helper.py")));
    team.tree.write("saved.txt", "The user's.\n");
    std::fs::remove_file(team.tree.path(NEW)).unwrap();
    let settled = hook(&team.tree).call(&SettleCommand { id: "tests".into() }).unwrap();
    assert!(!settled.overruled && settled.report[0].contains("and is back"), "{settled:?}");
    team.assert_work_is_there();
    assert!(team.author("helper.py").starts_with("cat") && team.author("saved.txt") == "bob?");
    assert_eq!(team.alerts().len(), 1);
}

#[test]
fn a_large_tree_of_new_files_is_recorded_in_parts_whatever_ran_beside_its_maker() {
    let team = team_in(scratch());
    let begin = |name: &str| {
        let begin = BeginCommand { id: name.into(), detached: true, ..BeginCommand::default() };
        while !matches!(hook_of(&team.tree, name).call(&begin).unwrap(), Begun::Started(_)) {}
    };
    begin("bob");
    (0..2_100).for_each(|number| team.tree.write(&format!("build/{number}"), "output"));
    begin("cat");
    team.tree.write("z.txt", "Either may have made this.");
    for name in ["bob", "cat"] {
        while hook_of(&team.tree, name).call(&SettleCommand { id: name.into() }).unwrap().pending {}
    }
    let changes = team.tree.log(&["build"]);
    let sizes = Vec::from_iter(changes.iter().map(|it| it["files"].as_array().unwrap().len()));
    assert!(sizes.iter().sum::<usize>() == 2_100 && sizes.len() > 1, "{sizes:?}");
}

#[test]
fn the_persons_work_and_settings_outlast_a_wipe() {
    let tree = committed(&[(LIB, COMMITTED), (".gitignore", ".env\n")]);
    let team = Team::in_tree(tree.with_long_head_start());
    team.tree.write("notes.txt", "The user's.\n");
    team.tree.write(".env", "KEY=secret\n");
    overruled(team.bob("git clean -fdxq"), NEW);
    assert!(team.tree.exists("notes.txt") && team.tree.exists(".env"));
}

#[test]
fn a_live_nested_work_tree_is_guarded_too() {
    let mut team = team();
    team.tree.nest("vendor");
    team.ann.write("vendor/notes.txt", "Her notes on the vendored code.\n").ok();
    let ran = team.bob("echo gone> vendor/notes.txt");
    assert!(ran.stderr.contains("in vendor: "), "{ran}");
    overruled(ran, "notes.txt");
    assert_eq!(team.tree.read("vendor/notes.txt"), "Her notes on the vendored code.\n");
}

#[test]
fn the_first_checkpoint_of_a_large_tree_is_no_change() {
    let tree = scratch();
    (0..5_000).for_each(|file| tree.write(&format!("{}/{file}.txt", file % 50), file.to_string()));
    let first = Ran::of(&mut shell(&tree, "bob", "exit 0"));
    let is_progress = |line: &str| line.ends_with(" of 5000 files");
    assert!(first.code == Some(0) && first.stderr.lines().all(is_progress), "{first}");
    quiet(Ran::of(&mut shell(&tree, "bob", "exit 0")));
    assert_eq!(tree.log(&[]).len(), 0);
}

#[test]
fn the_demo_shows_a_wipe_both_ways_and_a_branch_for_each_agent() {
    let report = scratch().run(&["demo"]).ok();
    let rows: Vec<_> =
        report.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    for row in [
        "without onepen: agent-0's 50 0 50",
        "without onepen: yours 10 0 10",
        "through onepen: agent-0's 50 50 0",
        "through onepen: yours 10 10 0",
        "branch agent-0 50 50 0",
        "branch agent-7 50 50 0",
        "agent-0's `git commit -a` 50 50 350",
    ] {
        assert!(rows.iter().any(|it| it == row), "no `{row}` in:\n{report}");
    }
    assert!(report.contains("put back agent-0's uncommitted work"), "{report}");
}

#[test]
fn a_checkout_is_put_back_and_a_stash_is_refused() {
    let team = Team::new();
    overruled(team.bob("git checkout ."), LIB);
    assert!(team.bob("git stash -u").stderr.contains("git was not run"));
    team.assert_work_is_there();
}
