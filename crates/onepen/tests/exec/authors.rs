//! Who is credited with a write while commands overlap, with tracing and without.

use onepen_testkit::Ran;

use crate::{
    COMMITTED, LIB, NEW, TRACING, Team, edited, overruled, quiet,
    running::{PAUSE, Running},
    shell,
};

/// A command that is past its head start, and does `then` when it is let go on.
fn long(team: &Team, session: &str, then: &str) -> Running {
    Running::start(shell(&team.tree, session, &format!("sleep 0.6; {PAUSE}; {then}")))
}

fn ann(team: &Team, script: &str) -> Ran {
    Ran::of(&mut shell(&team.tree, "ann", script))
}

#[test]
fn a_persons_saves_during_a_command_are_never_taken_for_its_work() {
    for &trace in TRACING {
        let team = Team::tracing(trace);
        let tests = long(&team, "bob", "true");
        team.tree.write("README", "A library, says the user.\n");
        team.tree.write(NEW, "The user has written this anew.\n");
        let ran = tests.finish();
        assert_eq!(ran.code, Some(0), "{ran}");
        assert_eq!(team.author("README"), if trace { "outside" } else { "bob?" });
        assert_ne!(team.tree.run(&["undo", "--session", "bob"]).code, Some(0));
        assert_eq!(team.tree.read("README"), "A library, says the user.\n");
        assert_eq!(team.tree.read(NEW), "The user has written this anew.\n");
    }
}

#[test]
fn a_typing_person_raises_no_alarm() {
    for &trace in TRACING {
        let team = Team::tracing(trace);
        team.tree.write("README", "A library.\nA first thought.\nA second.\n");
        let tests = long(&team, "bob", "true");
        team.tree.write("README", "A library.\nA second.\n");
        quiet(tests.finish());
        assert_eq!(team.tree.read("README"), "A library.\nA second.\n");
        assert_eq!(team.alerts().len(), 0);
    }
}

#[test]
fn a_late_wipe_is_its_own_commands_fault_whoever_else_runs() {
    for &trace in TRACING {
        let team = Team::tracing(trace);
        let mut bob = team.tree.mcp("bob");
        bob.read("README").ok();
        bob.edit("README", "A library.\n", "A library.\nhis\n").ok();
        let wipe = long(&team, "bob", "git checkout -q .");
        let edit = format!("echo '// hers' >> {LIB}; {PAUSE}");
        let edit = Running::start(shell(&team.tree, "ann", &edit));
        let ran = wipe.finish();
        assert!(ran.code == Some(1) && ran.stderr.contains("put back ann's"), "{ran}");
        quiet(edit.finish());
        assert_eq!(team.tree.read(LIB), edited() + "// hers\n");
        assert_eq!(team.tree.read("README"), "A library.\n");
    }
}

#[test]
fn a_file_that_a_short_command_names_is_its_own_beside_a_long_one() {
    for &trace in TRACING {
        let team = Team::taking_turns(trace);
        // A whole agent has no head start, so Ann's command need not wait for it.
        let agent = team.tree.command(&["run", "--name", "bob", "--", "sh", "-c", PAUSE]);
        let agent = Running::start(agent);
        quiet(ann(&team, "echo helps > helper.py"));
        assert_eq!(team.author("helper.py"), "ann");
        quiet(agent.finish());
    }
}

#[test]
fn wiped_work_is_back_before_the_next_command_looks() {
    for &trace in TRACING {
        let team = Team::tracing(trace);
        let wipe = Running::start(shell(&team.tree, "bob", &format!("git checkout -q .; {PAUSE}")));
        quiet(ann(&team, &format!("grep -q ann {LIB}")));
        overruled(wipe.finish(), LIB);
    }
}

#[test]
fn a_save_on_top_of_a_wipe_keeps_both_the_save_and_the_work() {
    for &trace in TRACING {
        let team = Team::tracing(trace);
        team.tree.write(LIB, edited() + "// A first thought.\n");
        let wipe = format!("git checkout -q .; sleep 0.6; {PAUSE}");
        let wipe = Running::start(shell(&team.tree, "bob", &wipe));
        team.tree.write(LIB, format!("{COMMITTED}// A second thought.\n"));
        overruled(wipe.finish(), LIB);
        assert_eq!(team.tree.read(LIB), edited() + "// A second thought.\n// A first thought.\n");
    }
}

#[test]
fn a_drop_by_nobody_knows_whom_is_put_back_once_and_fails_no_command() {
    let mut team = Team::tracing(false);
    for expected in [edited(), COMMITTED.into()] {
        let tests = long(&team, "bob", "true");
        team.tree.git(&["checkout", "-q", "."]);
        let ran = tests.finish();
        assert!(ran.code == Some(0) && ran.stderr.contains("It is not known"), "{ran}");
        assert_eq!(team.tree.read(LIB), expected);
        assert!(team.anns_news().contains("dropped your uncommitted work in src/lib.rs"));
    }
    assert_eq!(team.alerts().len(), 2);
}

#[test]
fn a_slow_command_of_a_lone_agent_needs_no_question_for_the_files_that_it_names() {
    let team = Team::tracing(false);
    let install = team.tree.path("../install");
    std::fs::write(install, "echo '{}' | tee package.json > package-lock.json").unwrap();
    quiet(long(&team, "ann", "echo more >> README; echo x > scrap; sh ../install").finish());
    quiet(long(&team, "ann", "rm scrap").finish());
    assert_eq!(team.author("README"), "ann?");
    team.tree.run(&["commit", "--session", "ann", "-m", "Hers"]).ok();
    assert_eq!(team.tree.git(&["status", "--short"]), "");
}

#[test]
fn an_uncertain_write_stops_the_commit_of_each_candidate() {
    let team = Team::tracing(false);
    team.tree.write("../generate", "echo generated >> README");
    let generate = long(&team, "ann", "sh ../generate");
    let tests = long(&team, "bob", "true");
    quiet(generate.finish());
    quiet(tests.finish());
    let ran = team.tree.run(&["commit", "--session", "ann", "-m", "Hers"]);
    assert!(ran.code == Some(1) && ran.stderr.contains("README"), "{ran}");
}

#[test]
fn one_test_report_may_replace_another() {
    for &trace in TRACING {
        let team = Team::tracing(trace);
        team.tree
            .write("../test", "mkdir -p out; echo \"$ONEPEN_SESSION passes\" > out/report.xml");
        for session in ["ann", "bob"] {
            quiet(long(&team, session, "sh ../test").finish());
            assert_eq!(team.tree.read("out/report.xml"), format!("{session} passes\n"));
        }
        quiet(ann(&team, "rm -r out"));
        assert_eq!(team.alerts().len(), 0);
    }
}

#[test]
fn a_persons_stash_during_a_command_stands_and_pops() {
    for &trace in TRACING {
        let team = Team::tracing(trace);
        let tests = long(&team, "bob", "true");
        team.tree.git(&["stash", "-qu"]);
        quiet(tests.finish());
        team.tree.git(&["stash", "pop", "-q"]);
        team.assert_work_is_there();
        assert_eq!(team.alerts().len(), 0);
    }
}
