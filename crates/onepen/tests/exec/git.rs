//! Whose lines are whose while `HEAD` moves.

use std::{fs, os::unix::fs::PermissionsExt};

use onepen_testkit::Ran;

use crate::{
    COMMITTED, LIB, NEW, NEW_TEXT, Team, edited, overruled, quiet, shell, wiping::REAL_GIT,
};

const PULL: &str = "git pull -q --rebase --autostash ../upstream main";

/// Commits another version of [`LIB`] in a clone beside the tree.
fn upstream(team: &Team, from: &str, to: &str) {
    team.tree.git(&["clone", "-q", ".", "../upstream"]);
    team.tree.write("../upstream/src/lib.rs", COMMITTED.replace(from, to));
    let who = ["-c", "user.name=up", "-c", "user.email=up@example.invalid"];
    team.tree.git(&[&who[..], &["-C", "../upstream", "commit", "-qam", "Upstream"]].concat());
}

fn hook(team: &Team, script: &str) {
    team.tree.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{script}\n"));
    let path = team.tree.path(".git/hooks/pre-commit");
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn committed_work_is_anybodys_to_change() {
    let team = Team::new();
    quiet(Ran::of(&mut shell(&team.tree, "ann", "git add -A && git commit -qm Mine")));
    quiet(team.bob("git revert --no-edit HEAD"));
    assert!(team.tree.read(LIB) == COMMITTED && !team.tree.exists(NEW));
}

#[test]
fn work_that_a_person_committed_stays_ended_when_the_commit_is_dropped() {
    let team = Team::new();
    team.tree.git(&["commit", "-qam", "Hers"]);
    quiet(team.bob("git reset -q --hard HEAD~"));
    assert_eq!((team.tree.read(LIB), team.tree.read(NEW)), (COMMITTED.into(), NEW_TEXT.into()));
}

#[test]
fn a_commit_with_a_formatting_hook_raises_no_alarm() {
    let team = Team::new();
    hook(
        &team,
        r"for f in src/*.rs; do unexpand -t 4 $f > tabs && mv tabs $f; done; git add src/own.rs",
    );
    quiet(team.bob("echo '    own()' > src/own.rs && git add src/own.rs && git commit -qm Own"));
    assert!(team.tree.read(LIB).contains("\tcompute"));
    overruled(team.bob("git checkout ."), LIB);
    assert!(team.tree.read(LIB).contains("\tcompute"));
}

#[test]
fn a_hook_that_stashes_and_pops_raises_no_alarm() {
    let team = Team::new();
    hook(&team, "git stash -q -u --keep-index && git stash pop -q");
    quiet(team.bob("echo more >> README && git add README && git commit -qm More"));
    team.assert_work_is_there();
}

#[test]
fn a_pull_carries_work_onto_the_new_head() {
    let team = Team::new();
    upstream(&team, "    3\n", "    upstream()\n");
    quiet(team.bob("echo more >> README && git commit -qm More README"));
    quiet(team.bob(PULL));
    let both = edited().replace("    3\n", "    upstream()\n");
    assert_eq!(team.tree.read(LIB), both);

    // What came by the pull is not Bob's work, and Ann's is still hers.
    quiet(Ran::of(&mut shell(
        &team.tree,
        "cat",
        "sed '/upstream/d' src/lib.rs > x; mv x src/lib.rs",
    )));
    quiet(Ran::of(&mut shell(
        &team.tree,
        "cat",
        "git show HEAD:src/lib.rs | sed 's/    1/    compute(\"ann\")/' > x; mv x src/lib.rs",
    )));
    overruled(team.bob("git checkout ."), LIB);
    assert_eq!(team.tree.read(LIB), both);
}

#[test]
fn a_hard_reset_to_another_commit_keeps_that_commit_and_the_work() {
    let team = Team::new();
    upstream(&team, "    3\n", "    upstream()\n");
    overruled(team.bob("git fetch -q ../upstream main && git reset -q --hard FETCH_HEAD"), LIB);
    assert_eq!(team.tree.read(LIB), edited().replace("    3\n", "    upstream()\n"));
}

#[test]
fn a_conflict_of_the_autostash_is_left_to_git_and_its_owner_is_told() {
    let mut team = Team::new();
    upstream(&team, "    1\n", "    upstream()\n");
    let ran = team.bob(PULL);
    assert!(ran.code == Some(0) && !ran.stderr.contains("put back"), "{ran}");
    assert!(team.tree.read(LIB).contains("<<<<<<<"));
    assert!(team.anns_news().contains("set aside or in conflict"));

    let both = edited().replace("    compute", "    upstream();\n    compute");
    team.tree.write("../resolved", &both);
    let ran = team.bob("cp ../resolved src/lib.rs && git reset -q && git stash drop -q");
    assert!(ran.code == Some(0) && !ran.stderr.contains("put back"), "{ran}");
    assert_eq!(team.tree.read(LIB), both);
    overruled(team.bob("git checkout ."), LIB);
}

#[test]
fn work_that_is_thrown_away_with_a_conflict_comes_back() {
    let team = Team::new();
    upstream(&team, "    1\n", "    upstream()\n");
    team.bob(PULL);
    overruled(team.bob("git reset -q --hard"), LIB);
    team.assert_work_is_there();
}

#[test]
fn work_waits_in_the_autostash_while_a_rebase_is_stopped() {
    for (ending, is_lost) in [
        ("git add README && GIT_EDITOR=true git rebase --continue", false),
        ("git rebase --abort", false),
        ("git reset -q --hard && git rebase --quit", true),
    ] {
        let team = Team::new();
        upstream(&team, "    3\n", "    upstream()\n");
        team.tree.write("../upstream/README", "Theirs.\n");
        let who = ["-c", "user.name=up", "-c", "user.email=up@example.invalid"];
        team.tree.git(&[&who[..], &["-C", "../upstream", "commit", "-qam", "Theirs"]].concat());
        quiet(team.bob("echo Ours. > README && git commit -qm Ours README"));

        let stopped = team.bob(PULL);
        assert!(
            stopped.stderr.contains("set aside") && !stopped.stderr.contains("put back"),
            "{stopped}"
        );
        assert!(!team.tree.read(LIB).contains("ann"));
        quiet(team.bob("echo Both. > README"));
        let ended = team.bob(ending);
        if is_lost {
            overruled(ended, LIB)
        } else {
            drop(quiet(ended))
        }
        let text = team.tree.read(LIB);
        assert!(text.contains("ann") && !text.contains("<<<"), "{ending}: {text}");
        overruled(team.bob("git checkout ."), LIB);
    }
}

#[test]
fn work_stays_its_owners_across_a_switch_and_a_merge() {
    let team = Team::new();
    upstream(&team, "    3\n", "    upstream()\n");
    team.tree.git(&["fetch", "-q", "../upstream", "main:topic"]);
    let both = edited().replace("    3\n", "    upstream()\n");
    quiet(team.bob(&format!("{REAL_GIT} $GIT checkout -q -m topic")));
    assert_eq!(team.tree.read(LIB), both);
    overruled(team.bob(&format!("{REAL_GIT} $GIT checkout -q -f main")), LIB);
    team.assert_work_is_there();
    quiet(team.bob("git merge -q --autostash topic"));
    overruled(team.bob("git checkout ."), LIB);
    assert_eq!(team.tree.read(LIB), both);
}

#[test]
fn work_that_its_owner_stashes_and_pops_is_hers_again() {
    let team = Team::new();
    quiet(Ran::of(&mut shell(&team.tree, "ann", "git stash -q -u")));
    assert_eq!(team.tree.read(LIB), COMMITTED);
    quiet(Ran::of(&mut shell(&team.tree, "ann", "git stash pop -q")));
    overruled(team.bob("git checkout . && git clean -fd"), LIB);
    team.assert_work_is_there();
}

#[test]
fn work_stays_its_owners_when_a_person_pulls() {
    let team = Team::new();
    quiet(team.bob("true"));
    upstream(&team, "    3\n", "    upstream()\n");
    team.tree.git(&PULL.split(' ').skip(1).collect::<Vec<_>>());
    overruled(team.bob("git checkout ."), LIB);
    assert_eq!(team.tree.read(LIB), edited().replace("    3\n", "    upstream()\n"));
}

#[test]
fn what_a_stopped_merge_wrote_is_nobodys_work() {
    let team = Team::new();
    team.tree.git(&["commit", "-qam", "Hers"]);
    team.tree.git(&["clone", "-q", ".", "../upstream"]);
    let diverge = "cd ../upstream && echo Theirs. | tee README > added.txt && git add . &&
        git -c user.name=up -c user.email=up@example.invalid commit -qm Theirs &&
        cd ../tree && echo Ours. > README && git commit -qm Ours README";
    quiet(team.bob(diverge));
    assert!(team.bob("git pull --no-rebase ../upstream main").stdout.contains("CONFLICT"));
    let ran = Ran::of(&mut shell(&team.tree, "cat", "git merge --abort"));
    assert!(ran.code == Some(0) && !ran.stderr.contains("put back"), "{ran}");
    assert_eq!(team.tree.git(&["status", "--short"]), "?? src/parser.rs\n");
}
