//! Commands that run beside tool calls, beside each other, and for a long time.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use onepen_testkit::Ran;

use crate::{
    COMMITTED, LIB, NEW, Team, committed, edited, overruled, quiet,
    running::{PAUSE, Running},
    shell,
};

#[test]
fn six_hundred_edits_survive_a_formatter_in_a_loop() {
    const SESSIONS: usize = 4;
    const EDITS: usize = 150;
    let file = |edit: usize| format!("src/part{}.rs", edit % 3);
    let line = |session, edit, value: &str| format!("const S{session}_E{edit}: u32 = {value};\n");
    let tree = committed(&[("README", "A library.\n")]);
    for part in 0..3 {
        let edits = (part..EDITS).step_by(3);
        let lines =
            edits.flat_map(|edit| (0..SESSIONS).map(move |session| line(session, edit, "0")));
        tree.write(&file(part), lines.collect::<String>());
    }
    tree.git(&["add", "-A"]);
    tree.git(&["commit", "-qm", "Parts"]);

    // Like most formatters, it reads a file, empties it, and writes it again.
    let format =
        r#"for f in src/*.rs; do text=$(sed 's/  */ /g' $f); printf '%s\n' "$text" > $f; done"#;
    let done = AtomicBool::new(false);
    let rounds = thread::scope(|scope| {
        let formatter = scope.spawn(|| {
            let rounds = std::iter::repeat_with(|| Ran::of(&mut shell(&tree, "formatter", format)));
            rounds.take_while(|_| !done.load(Ordering::SeqCst)).count()
        });
        let editors = [0, 1, 2, 3].map(|session| {
            let mut agent = tree.mcp(&format!("editor-{session}"));
            scope.spawn(move || {
                for edit in 0..EDITS {
                    if edit < 3 {
                        agent.read(&file(edit)).ok();
                    }
                    let new = line(session, edit, &format!("  done({session},  {edit})"));
                    agent.edit(&file(edit), &line(session, edit, "0"), &new).ok();
                }
            })
        });
        let ended = editors.map(|editor| editor.join());
        done.store(true, Ordering::SeqCst);
        assert!(ended.iter().all(Result::is_ok), "an edit was refused");
        formatter.join().unwrap()
    });
    assert!(rounds > 1);

    quiet(Ran::of(&mut shell(&tree, "formatter", format)));
    for part in 0..3 {
        let done = |edit| {
            (0..SESSIONS)
                .map(move |session| line(session, edit, &format!("done({session}, {edit})")))
        };
        let expected: String = (part..EDITS).step_by(3).flat_map(done).collect();
        assert_eq!(tree.read(&file(part)), expected);
    }
}

#[test]
fn a_test_run_blocks_nobody_and_a_wipe_beside_it_is_put_back() {
    let mut team = Team::new();
    let tests = Running::start(shell(&team.tree, "cat", PAUSE));
    team.ann.write("notes.txt", "Written during the tests.\n").ok();
    overruled(team.bob("git checkout . && git clean -fd"), "notes.txt");
    quiet(tests.finish());
    team.assert_work_is_there();
    assert_eq!(team.tree.log(&["--session", "cat"]).len(), 0);
}

#[test]
fn a_session_may_drop_its_own_work_beside_anothers_test_run() {
    let team = Team::new();
    let tests = Running::start(shell(&team.tree, "bob", PAUSE));
    Ran::of(&mut shell(&team.tree, "ann", "git checkout .")).ok();
    quiet(tests.finish());
    assert_eq!(team.tree.read(LIB), COMMITTED);
}

#[test]
fn a_wipe_is_put_back_while_its_victims_own_tests_run() {
    let team = Team::new();
    let tests = Running::start(shell(&team.tree, "ann", PAUSE));
    overruled(team.bob("git checkout ."), LIB);
    quiet(tests.finish());
    team.assert_work_is_there();
}

#[test]
fn a_tool_builds_on_its_work_while_a_command_has_wiped_it() {
    let mut team = Team::new();
    let wipe =
        Running::start(shell(&team.tree, "bob", &format!("git checkout -q .; rm {NEW}; {PAUSE}")));
    assert!(team.ann.read(NEW).ok().contains("fn parse"));
    team.ann.edit(LIB, "    3\n", "    later()\n").ok();
    overruled(wipe.finish(), NEW);
    assert_eq!(team.tree.read(LIB), edited().replace("    3\n", "    later()\n"));
}

#[test]
fn an_edit_survives_a_command_that_writes_back_what_it_read_before() {
    let mut team = Team::new();
    let script = format!("cp {LIB} ../copy; {PAUSE}; (cat ../copy; echo '// Checked.') > {LIB}");
    let slow = Running::start(shell(&team.tree, "bob", &script));
    team.ann.edit(LIB, "    2\n", "    later()\n").ok();
    overruled(slow.finish(), LIB);
    assert_eq!(team.tree.read(LIB), edited().replace("    2\n", "    later()\n") + "// Checked.\n");
}

#[test]
fn alone_gives_up_on_a_busy_tree_and_names_who_runs_but_not_what() {
    let team = Team::new();
    let label = ["exec", "--session", "cat", "--label=--the tests", "--", "sh", "-c", PAUSE];
    let tests = Running::start(team.tree.command(&label));
    let alone = || team.tree.run(&["exec", "--session", "bob", "--alone", "--", "rm", "README"]);
    let ran = alone();
    assert!(ran.code == Some(1) && ran.stderr.contains("cat has run a command"), "{ran}");
    assert!(!ran.stderr.contains("the tests"), "{ran}");
    assert!(team.tree.exists("README"));
    quiet(tests.finish());
    quiet(alone());
}

#[test]
fn status_calls_no_session_offline_while_its_command_runs() {
    let team = Team::new();
    quiet(team.bob("echo his > bob.txt"));
    let all = ["bob", "cat"].map(|name| Running::start(shell(&team.tree, name, PAUSE)));
    let status = team.tree.run(&["status"]).ok();
    assert!(status.contains("bob (runs a command, last change"), "{status}");
    assert!(status.contains("cat (runs a command)"), "{status}");
    all.into_iter().for_each(|running| drop(quiet(running.finish())));
    assert!(team.tree.run(&["status"]).ok().contains("bob (offline"));
}

#[test]
fn a_dev_server_keeps_nobody_waiting() {
    let team = Team::new();
    let server = ["exec", "--session", "bob", "--background", "--", "sh", "-c", PAUSE];
    let server = Running::start(team.tree.command(&server));
    quiet(team.tree.run(&["exec", "--session", "cat", "--alone", "--", "touch", "cat.txt"]));
    quiet(server.finish());
    assert_eq!(team.author("cat.txt"), "cat");
}

#[test]
fn formatting_beside_anothers_command_leaves_ones_lines_ones_own_to_commit() {
    let team = Team::new();
    let tests = Running::start(shell(&team.tree, "bob", PAUSE));
    let format = format!("sed 's/text: /text:/' {NEW} > ../copy && cp ../copy {NEW}");
    quiet(Ran::of(&mut shell(&team.tree, "ann", &format)));
    quiet(tests.finish());
    team.tree.run(&["commit", "--session", "ann", "-m", "Hers"]).ok();
    assert_eq!(team.tree.git(&["status", "--short"]), "");
}

#[test]
fn a_command_in_a_side_copy_answers_for_nothing_in_the_tree() {
    let team = Team::new();
    let mine = ["exec", "--session", "bob", "--mine", "--", "sh", "-c", PAUSE];
    let tests = Running::start(team.tree.command(&mine));
    quiet(Ran::of(&mut shell(&team.tree, "ann", "echo more > made.txt")));
    team.tree.git(&["checkout", "-q", LIB]);
    tests.finish().ok();
    assert_eq!(team.tree.read(LIB), COMMITTED);
    assert_eq!(team.tree.log(&["made.txt"])[0]["kind"], "command");
    assert_eq!(team.tree.log(&["--session", "bob"]).len(), 0);
}
