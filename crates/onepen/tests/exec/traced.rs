//! What only tracing gives, and that it breaks nothing.

use std::fs;

use onepen_testkit::{Ran, until};
use serde_json::json;

use crate::{
    LIB, NEW, ONEPEN, Team, overruled, quiet,
    running::{PAUSE, Running, signal},
    shell,
};

#[test]
fn a_slow_unnamed_write_is_its_own_commands_beside_any_other() {
    let team = Team::new();
    team.tree
        .write("../generate", "echo $ONEPEN_SESSION >> README; echo made > by-$ONEPEN_SESSION");
    let start = |session| {
        Running::start(shell(&team.tree, session, &format!("{PAUSE}; sh ../generate; read line")))
    };
    let mut all = ["bob", "cat"].map(start);
    for (running, session) in all.iter_mut().zip(["bob", "cat"]) {
        running.go_on();
        until("it has written", || team.tree.exists(&format!("by-{session}")));
    }
    // A save on top of a write that was not read yet would leave both uncertain.
    team.tree.status();
    team.tree.write("README", team.tree.read("README") + "user\n");
    all.into_iter().for_each(|running| drop(quiet(running.finish())));
    let authors = team.tree.log(&["README"]).into_iter().map(|change| change["session"].clone());
    assert_eq!(Vec::from_iter(authors), ["outside", "cat", "bob"]);
    assert_eq!(["by-bob", "by-cat"].map(|path| team.author(path)), ["bob", "cat"]);
}

#[test]
fn a_write_by_way_of_a_descriptors_name_is_the_commands() {
    let team = Team::new();
    for name in ["/dev/fd/0", "/dev/stdin", "/proc/self/fd/0", "/proc/thread-self/fd/0"] {
        overruled(team.bob(&format!("exec < {NEW}; : > {name}")), NEW);
        team.assert_work_is_there();
    }
    quiet(team.bob("(exec 1< README; echo more >> /dev/stdout)"));
    assert_eq!(team.author("README"), "bob");
}

#[test]
fn a_claimed_path_is_refused_to_all_but_git() {
    let mut team = Team::new();
    team.ann.call("claim_files", json!({"paths": ["README", LIB]})).ok();
    let ran = team.bob("sed -i 1d README; rm README; true");
    assert!(ran.code == Some(1) && ran.stderr.contains("denied README, which ann has"), "{ran}");
    assert_eq!(team.tree.log(&["README"]).len(), 0);
    let ran = team.bob("git checkout -q . && echo whole");
    assert!(ran.stdout == "whole\n" && ran.stderr.contains("put back src/lib.rs"), "{ran}");
    quiet(Ran::of(&mut shell(&team.tree, "ann", "echo more >> README")));
}

#[test]
fn a_child_that_outlives_its_command_still_answers_for_its_writes() {
    let team = Team::new();
    let wait = "until [ -e ../go ] || ! [ -e README ]; do sleep 0.05; done";
    quiet(team.bob(&format!("({wait}; rm {NEW}; echo late > late.txt) >/dev/null 2>&1 &")));
    team.tree.write("../go", "");
    until("the work is back", || team.tree.exists("late.txt") && team.tree.exists(NEW));
    assert_eq!((team.author("late.txt"), team.alerts().len()), ("bob".into(), 1));
}

#[test]
fn a_command_outlives_its_keeper_and_is_judged_as_an_untraced_one() {
    let team = Team::new();
    let running = format!("{PAUSE}; echo more >> README && git checkout -q src");
    let running = Running::start(shell(&team.tree, "bob", &running));
    let status = fs::read_to_string(format!("/proc/{}/status", running.shell)).unwrap();
    let keeper = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap();
    assert_ne!(keeper.trim(), running.child.id().to_string(), "the command is not traced");
    signal("KILL", keeper.trim().parse().unwrap());
    overruled(running.finish(), LIB);
    assert!(team.author("README").starts_with("bob"));
}

#[test]
fn a_command_writes_on_while_its_coordinator_is_stuck() {
    let tree = crate::committed(&[("README", "A library.\n")]);
    let served = tree.serve();
    let script = format!("{PAUSE}; echo one > one; echo two > two; read line");
    let mut running = Running::start(shell(&tree, "bob", &script));
    served.pause();
    running.go_on();
    until("it has written", || tree.exists("two"));
    served.resume();
    quiet(running.finish());
    assert_eq!(tree.log(&["two"])[0]["session"], "bob");
}

/// Root could not tell: its filter costs no privileges.
#[test]
fn a_set_id_program_keeps_its_privileges_for_an_ordinary_user() {
    let tree = crate::committed(&[("README", "A library.\n")]);
    let is_root = Ran::of(tree.program("id").arg("-u")).ok() == "0\n";
    // `chage` is set-group-id, and so can read the ageing of its caller's own password.
    let script = "grep -q 'NoNewPrivs:.1' /proc/self/status && chage -l \"$(id -un)\" > ageing";
    let as_user = r#"
        cp "$0" ../onepen && chmod 755 .. && chown -R nobody .. &&
        exec setpriv --reuid nobody --regid nogroup --clear-groups sh -c "$2" ../onepen "$1""#;
    let exec = r#""$0" exec --session bob -- sh -c "$1"; ran=$?; "$0" stop > /dev/null; exit $ran"#;
    let outer = if is_root { as_user } else { exec };
    quiet(Ran::of(tree.program("sh").args(["-c", outer, ONEPEN, script, exec])));
    assert!(tree.read("ageing").contains("Last password change"));
}

#[test]
fn any_program_runs_as_one_session_with_the_shells_promise() {
    let team = Team::new();
    team.tree.write("README", "The user's words.\n");
    let agent = format!("echo agent > README; rm {NEW}; {ONEPEN} exec -- touch inner; {PAUSE}");
    let agent = team.tree.command(&["run", "--name", "aider", "--", "sh", "-c", &agent]);
    let agent = Running::start(agent);
    until("the work is back", || team.tree.exists(NEW));
    team.tree.write("saved", "The user's.\n");
    quiet(team.tree.run(&["exec", "--session", "bob", "--alone", "--", "true"]));
    agent.finish();
    assert_eq!(
        ["README", "inner", "saved"].map(|it| team.author(it)),
        ["aider", "aider", "outside"]
    );
}

#[test]
fn a_save_to_a_file_that_a_command_holds_open_is_not_certainly_the_commands() {
    let team = Team::new();
    let running =
        Running::start(shell(&team.tree, "bob", &format!("exec 3<>README; sleep 0.6; {PAUSE}")));
    team.tree.write("README", "A library.\nuser\n");
    // The kernel would make one notice of two closes in a row.
    team.tree.write("other", "");
    quiet(running.finish());
    assert_ne!(team.author("README"), "bob");
}

/// Its end would kill a command that has asked to die with its parent.
#[test]
fn the_thread_that_has_started_a_command_lasts_as_long_as_that() {
    let filters = "sleep 0.2; cat /proc/$PPID/task/*/status | grep Seccomp_filters | sort -u";
    assert_eq!(quiet(Team::new().bob(filters)).lines().count(), 2);
}
