//! Whichever process dies, the tree ends up settled.

use std::os::unix::process::ExitStatusExt;

use onepen_testkit::until;

use crate::{
    COMMITTED, LIB, NEW, Team, committed, overruled,
    running::{PAUSE, Running, signal},
    shell,
};

fn wipe_and_pause(team: &Team) -> Running {
    Running::start(shell(&team.tree, "bob", &format!("rm -r src; {PAUSE}")))
}

fn await_work(team: &Team) {
    until("the work is back", || team.tree.exists(LIB) && team.tree.exists(NEW));
    team.assert_work_is_there();
}

#[test]
fn a_killed_command_is_settled_and_exec_dies_by_its_signal() {
    let team = Team::new();
    let mut running = wipe_and_pause(&team);
    signal("KILL", running.shell);
    assert!(running.wait().stderr.contains("put back ann's"));
    assert_eq!(running.child.wait().unwrap().signal(), Some(9));
    team.assert_work_is_there();
}

#[test]
fn a_command_whose_client_is_killed_is_settled() {
    let team = Team::new();
    drop(wipe_and_pause(&team));
    await_work(&team);
}

#[test]
fn a_command_outlives_its_coordinator_and_is_settled_by_the_next() {
    let tree = committed(&[(LIB, COMMITTED)]).with_long_head_start();
    let served = tree.serve();
    let team = Team::in_tree(tree);
    let script = format!("git checkout -q .; {PAUSE}; git clean -fdq");
    let running = Running::start(shell(&team.tree, "bob", &script));
    drop(served);
    overruled(running.finish(), NEW);
    team.assert_work_is_there();
}

#[test]
fn a_late_wipe_that_no_coordinator_saw_is_put_back_and_blamed_on_nobody() {
    let tree = committed(&[(LIB, COMMITTED)]);
    let served = tree.serve();
    let mut team = Team::in_tree(tree);
    team.ann.close();
    let script = format!("{PAUSE}; sleep 0.6; git clean -fdq");
    let running = Running::start(shell(&team.tree, "bob", &script));
    drop(served);
    let ran = running.finish();
    assert!(ran.code == Some(0) && ran.stderr.contains("It is not known"), "{ran}");
    team.assert_work_is_there();
}

#[test]
fn a_command_that_dies_with_its_coordinator_is_settled_by_the_next() {
    let tree = committed(&[(LIB, COMMITTED)]);
    let served = tree.serve();
    let mut team = Team::in_tree(tree);
    team.ann.close();
    let running = wipe_and_pause(&team);
    drop((served, running));
    assert!(!team.tree.exists(NEW));
    let _served = team.tree.serve();
    await_work(&team);
}

#[test]
fn without_a_checkpoint_nothing_runs() {
    let tree = committed(&[(LIB, COMMITTED)]);
    let ran = tree.run(&["exec", "--no-start", "--", "rm", LIB]);
    assert!(ran.code == Some(1) && ran.stderr.contains("COORDINATOR_UNAVAILABLE"), "{ran}");
    assert!(tree.exists(LIB));
}
