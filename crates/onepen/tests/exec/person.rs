//! Whose lines are whose while a person works in the same tree.

use onepen_testkit::Ran;
use serde_json::json;

use crate::{COMMITTED, LIB, NEW, Team, committed, edited, overruled, quiet, shell};

#[test]
fn work_keeps_its_owner_through_a_persons_stash() {
    let mut team = Team::new();
    team.ann.read("README").ok();
    team.ann.call("rename", json!({"from": "README", "to": "README.md"})).ok();
    team.tree.git(&["stash", "-qu"]);
    quiet(team.bob("true"));
    team.tree.write(LIB, COMMITTED.replace("    3\n", "    fixed()\n"));
    team.tree.git(&["commit", "-qam", "Fix"]);
    team.tree.git(&["stash", "pop", "-q"]);
    team.tree.run(&["commit", "--session", "ann", "-m", "Hers"]).ok();
    assert_eq!(team.tree.git(&["status", "--short"]), "");
}

#[test]
fn work_keeps_its_owner_through_a_save_that_is_found_half_done() {
    for (is_stashed, is_deleted) in [(false, false), (false, true), (true, false), (true, true)] {
        let team = Team::new();
        if is_stashed {
            team.tree.git(&["stash", "-q"]);
            team.tree.status();
        }
        match is_deleted {
            true => std::fs::remove_file(team.tree.path(LIB)).unwrap(),
            false => team.tree.write(LIB, ""),
        }
        quiet(team.bob("true"));
        team.tree.write(LIB, edited() + "// The user's.\n");
        team.tree.run(&["commit", "--session", "ann", "-m", "Hers"]).ok();
        assert_eq!(team.tree.git(&["show", &format!("HEAD:{LIB}")]), edited());
    }
}

#[test]
fn stashed_work_is_guarded_again_when_a_tool_is_the_first_to_see_it_back() {
    let team = Team::new();
    let mut bob = team.tree.mcp("bob");
    team.tree.git(&["stash", "-qu"]);
    team.tree.status();
    team.tree.git(&["stash", "pop", "-q"]);
    bob.read(LIB).ok();
    bob.edit(LIB, "    3\n", "    attempt()\n").ok();
    overruled(team.bob("git checkout -q . && git clean -fdq"), NEW);
    assert_eq!(team.tree.read(LIB), edited());
}

#[test]
fn a_move_does_not_make_a_persons_lines_the_movers() {
    for by_tool in [false, true] {
        let tree = committed(&[("added", COMMITTED), ("changed", "One.\nTwo.\nThree.\n")]);
        tree.write("added", format!("{COMMITTED}// A draft.\n"));
        tree.write("changed", "One.\nA draft.\nThree.\n");
        tree.write("notes", "A draft.\n");
        let mut ann = tree.mcp("ann");
        for name in ["added", "changed", "notes"] {
            if by_tool {
                ann.read(name).ok();
                ann.call("rename", json!({"from": name, "to": format!("{name}.txt")})).ok();
            } else {
                quiet(Ran::of(&mut shell(&tree, "ann", &format!("mv {name} {name}.txt"))));
            }
        }
        overruled(Ran::of(&mut shell(&tree, "bob", "rm notes.txt")), "notes.txt");
        quiet(Ran::of(&mut shell(&tree, "bob", "echo more >> added.txt")));
        tree.run(&["undo", "--session", "bob", "--", "added.txt"]).ok();

        let commit = |paths: &[&str]| {
            tree.run(&[&["commit", "--session", "ann", "-m", "Move", "--"], paths].concat())
        };
        let all = commit(&["."]);
        assert!(all.code != Some(0) && all.stderr.contains("in notes.txt (outside)"), "{all}");
        commit(&["added", "added.txt", "changed", "changed.txt"]).ok();
        assert_eq!(tree.git(&["ls-tree", "--name-only", "HEAD"]), "added.txt\nchanged.txt\n");
        assert_eq!(tree.git(&["show", "HEAD:changed.txt"]), "One.\nTwo.\nThree.\n");
        assert_eq!(tree.git(&["show", "HEAD:added.txt"]), COMMITTED);

        tree.run(&["undo", "--session", "ann", "--", "notes.txt"]).ok();
        assert_eq!(tree.read("notes"), "A draft.\n");
    }
}

#[test]
fn the_person_learns_when_an_agent_undoes_anothers_work_and_not_its_own() {
    for (undoer, needs) in [("bob", 1), ("ann", 0)] {
        let team = Team::new();
        let mut undo = team.tree.command(&["undo", "--session", "ann"]);
        Ran::of(undo.env("ONEPEN_SESSION", undoer)).ok();
        let status = team.tree.run(&["status"]).ok();
        assert_eq!(status.matches("bob's undo dropped ann's uncommitted work in").count(), needs);
        assert_eq!(status.matches("Bring it back").count(), needs, "{status}");
    }
}
