//! Files that a command takes out of sight or brings into it.

use crate::{LIB, Team, edited, overruled, quiet};

#[test]
fn a_file_that_stops_being_ignored_is_not_the_commands() {
    let team = Team::new();
    team.tree.write(".gitignore", ".env\nout/\n");
    team.tree.write(".env", "KEY=secret\n");
    team.tree.write("out/deep/kept.txt", "Kept.\n");
    team.bob("echo target > .gitignore; echo new > made.txt").ok();
    quiet(team.bob("true"));
    assert_eq!(team.tree.log(&[".env"]).len() + team.tree.log(&["out"]).len(), 0);
    team.tree.run(&["undo", "--session", "bob"]).ok();
    assert!(team.tree.exists(".env") && team.tree.exists("out/deep/kept.txt"));
    assert!(!team.tree.exists("made.txt"));
}

#[test]
fn a_secret_stays_off_the_record_when_the_rule_that_ignores_it_is_put_back() {
    let mut team = Team::new();
    team.ann.write(".gitignore", ".env\n").ok();
    team.tree.write(".env", "KEY=secret\n");
    overruled(team.bob("rm .gitignore"), ".gitignore");
    quiet(team.bob("true"));
    assert_eq!(team.tree.log(&[".env"]).len(), 0);
}

#[test]
fn work_under_a_new_repository_is_named_and_comes_back_when_that_is_removed() {
    let mut team = Team::new();
    let ran = team.bob("cd src && git init -q && echo gone > lib.rs");
    assert!(ran.code == Some(1) && ran.stderr.contains("changed src/lib.rs, with ann's"), "{ran}");
    assert!(team.anns_news().contains("changed src/lib.rs, and made a `.git`"));
    team.tree.run(&["stop"]).ok();
    quiet(team.bob("true"));
    overruled(team.bob("rm -rf src/.git"), LIB);
    assert_eq!(team.tree.read(LIB), edited());
}

#[test]
fn a_repository_over_ones_own_files_raises_no_alarm() {
    let team = Team::new();
    quiet(team.bob("mkdir app && echo code > app/main.rs"));
    quiet(team.bob("git init -q app"));
    quiet(team.bob("rm -rf app/.git"));
    assert_eq!(team.tree.log(&["app"]).len(), 1);
}
