//! The `git` that comes first on a command's `PATH`.

use std::{fs, path::Path};

use onepen_testkit::Ran;

use crate::{COMMITTED, LIB, ONEPEN, Team, committed, quiet, shell};

#[test]
fn a_stash_a_switch_and_a_commit_of_anothers_work_are_refused() {
    let team = Team::new();
    team.tree.git(&["branch", "topic"]);
    let said = ["git stash -u", "git switch topic", "git commit -am All"]
        .map(|script| format!("$ {script}\n{}", team.bob(script)));
    insta::assert_snapshot!(said.concat(), @r"
    $ git stash -u
    --- stderr
    onepen: git was not run: it would stash other sessions' uncommitted work, in src/lib.rs (ann), src/parser.rs (ann).
    onepen: Stash only your own files (`git stash push -- PATHS`), or pull with `onepen sync`.
    --- exit status 1
    $ git switch topic
    --- stderr
    onepen: git was not run: it would switch branches under other sessions' uncommitted work, in src/lib.rs (ann), src/parser.rs (ann).
    onepen: `onepen commit --branch BRANCH -m TEXT` puts your work on a branch without a switch. For the rest, use a tree of your own (`git worktree add ../NAME BRANCH`).
    --- exit status 1
    $ git commit -am All
    --- stderr
    onepen: git was not run: it would commit other sessions' uncommitted work, in src/lib.rs (ann).
    onepen: Commit your own lines with `onepen commit --session bob -m TEXT`, or name only your own files.
    --- exit status 1
    ");
    for script in ["git stash", "git checkout topic", "cd src && git add . && git commit -m All"] {
        assert!(team.bob(script).stderr.contains("git was not run"), "{script}");
    }
    team.assert_work_is_there();
    assert_eq!(team.tree.git(&["rev-list", "--count", "--all"]), "1\n");
}

#[test]
fn it_needs_no_sight_of_the_binary_that_started_the_coordinator() {
    let tree = committed(&[(LIB, COMMITTED)]);
    let starter =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("onepen-{}", std::process::id()));
    fs::hard_link(ONEPEN, &starter).unwrap();
    let first = Ran::of(tree.program(&starter).args(["exec", "--", "true"]));
    fs::remove_file(starter).unwrap();
    quiet(first);

    let ran = Team::in_tree(tree).bob("git stash");
    assert!(ran.stderr.contains("git was not run"), "{ran}");
}

#[test]
fn ones_own_files_are_stashed_and_committed_as_usual() {
    let team = Team::new();
    quiet(team.bob("echo more >> README && git stash push -q -- README && git stash pop -q"));
    quiet(team.bob("git commit -qm More README && git checkout README && git stash list"));
    team.assert_work_is_there();
    quiet(Ran::of(&mut shell(&team.tree, "ann", "git switch -qc topic && git commit -qam Mine")));
    assert!(team.tree.git(&["show", &format!("topic:{LIB}")]).contains("ann"));
}

#[test]
fn another_repository_is_left_alone() {
    let team = Team::new();
    quiet(team.bob("git worktree add -q ../side && cd ../side && git switch -qc other"));
    quiet(team.bob("echo more >> ../side/src/lib.rs && git -C ../side commit -qam More"));
    team.assert_work_is_there();
}

#[test]
fn only_a_checkout_that_leaves_the_branch_is_a_switch() {
    let team = Team::new();
    team.tree.git(&["update-ref", "refs/remotes/origin/theirs", "HEAD"]);
    quiet(team.bob("git checkout -q main && git switch -q main && git checkout -q HEAD"));
    let typo = team.bob("git checkout nosuch.txt");
    assert!(typo.stderr.contains("nosuch.txt") && !typo.stderr.contains("onepen:"), "{typo}");
    for script in ["git checkout theirs", "git switch -d main", "git checkout HEAD~0"] {
        assert!(team.bob(script).stderr.contains("git was not run"), "{script}");
    }
}

#[test]
fn a_commit_that_includes_anothers_staged_file_is_refused() {
    let team = Team::new();
    team.tree.git(&["add", LIB]);
    let ran = team.bob("echo more >> README && git commit -qim More README");
    assert!(ran.stderr.contains("git was not run"), "{ran}");
    quiet(team.bob("git commit -qm More README"));
}

#[test]
fn a_refused_commit_leaves_the_index_as_it_was_before_the_sessions_adds() {
    let mut team = Team::new();
    team.tree.write("README", "Staged by a person.\n");
    team.tree.git(&["add", "README"]);
    team.tree.write("README", "Staged by a person, and more.\n");
    team.tree.git(&["config", "alias.ci", "commit -q"]);
    let index = team.tree.git(&["ls-files", "--stage"]);
    quiet(team.bob("echo own > own && git add own && git add -A"));
    // Now only a part of her work is staged.
    team.ann.edit(LIB, "    3\n", "    4\n").ok();
    let ran = team.bob("git ci -m All");
    assert!(ran.stderr.contains("src/lib.rs (ann)") && ran.stderr.contains("unstaged"), "{ran}");
    assert_eq!(team.tree.git(&["ls-files", "--stage"]), index);
    quiet(team.bob("git add own && git commit -qm Own"));
}

#[test]
fn a_file_of_which_only_ones_own_lines_are_staged_is_committed() {
    let team = Team::new();
    quiet(team.bob("echo '// bob' >> src/lib.rs"));
    let stage = "id=$( (git show HEAD:src/lib.rs; echo '// bob') | git hash-object -w --stdin)
        git update-index --cacheinfo 100644,$id,src/lib.rs && git commit -qm Own";
    quiet(team.bob(stage));
    assert_eq!(team.tree.git(&["show", "HEAD:src/lib.rs"]), format!("{COMMITTED}// bob\n"));
}
