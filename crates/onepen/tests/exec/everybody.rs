//! The person's work and the files that git ignores are guarded too, and the person is told.

use std::fs;

use onepen_protocol::{
    alert::{AlertKind, DismissAlerts},
    session::Role,
};
use onepen_testkit::{Ran, Rpc};

use crate::{
    COMMITTED, LIB, NEW, ONEPEN, TRACING, Team, committed, edited, overruled, quiet, shell,
};

const DRAFT: &str = "A library, as the user describes it.\n";
const KEYS: &str = "USER=admin\nTOKEN=swordfish\n";

/// A tree with the person's changed and untracked file, in which Bob works alone.
fn alone(trace: bool) -> Team {
    let team = Team::taking_turns(trace);
    team.tree.git(&["add", "-A"]);
    team.tree.git(&["commit", "-qm", "Hers"]);
    team.tree.write("README", DRAFT);
    team.tree.write("notes", "The user's notes.\n");
    team
}

fn with_keys() -> Team {
    let files =
        [(LIB, COMMITTED), (".gitignore", ".env\n*.log\n"), (".env.example", "USER=\nTOKEN=\n")];
    let team = Team::in_tree(committed(&files));
    team.tree.write(".env", KEYS);
    team
}

#[test]
fn a_wipe_of_the_persons_work_is_put_back_and_one_command_discards_it() {
    for &trace in TRACING {
        let team = alone(trace);
        let ran = team.bob("git checkout -q README; git clean -fdq");
        assert!(
            ran.code == Some(1)
                && ran.stderr.contains("the user's uncommitted work in README, notes"),
            "{ran}"
        );
        assert!(team.tree.read("README") == DRAFT && team.tree.exists("notes"));
        let [alert] = &team.alerts()[..] else { panic!("{:?}", team.alerts()) };
        assert_eq!((alert.kind, alert.session.as_deref()), (AlertKind::PutBack, Some("bob")));
        team.tree.run(&["undo", alert.change.as_ref().unwrap()]).ok();
        assert_eq!(
            (team.tree.git(&["status", "--short"]), team.alerts().len()),
            (String::new(), 0)
        );
    }
}

#[test]
fn a_command_that_names_the_persons_file_may_drop_it_which_can_be_undone() {
    for script in [": > notes", "rm notes"] {
        let team = alone(true);
        let ran = team.bob(script);
        assert!(ran.code == Some(0) && ran.stderr.contains("dropped the user's"), "{ran}");
        let alert = team.alerts().remove(0);
        team.tree.run(&["undo", &alert.change.unwrap()]).ok();
        assert_eq!(
            (team.tree.read("notes"), team.alerts().len()),
            ("The user's notes.\n".into(), 0)
        );
    }
}

#[test]
fn a_lone_agent_may_stash_switch_and_commit_the_persons_work() {
    for &trace in TRACING {
        let team = alone(trace);
        quiet(team.bob("git stash -qu && git checkout -q -b old HEAD~"));
        assert_eq!(team.alerts().len(), 1);
        quiet(team.bob("git switch -q main && git stash pop -q"));
        assert_eq!((team.tree.read("README").as_str(), team.alerts().len()), (DRAFT, 0));
        assert_ne!(team.tree.run(&["commit", "--session", "bob", "-m", "His"]).code, Some(0));
        quiet(team.bob("git add -A && git commit -qm All"));
        assert_eq!(team.tree.git(&["status", "--short"]), "");
    }
}

#[test]
fn a_lone_agent_may_resolve_a_conflict_with_the_persons_work() {
    for &trace in TRACING {
        let team = alone(trace);
        quiet(team.bob("git stash -q && echo Other. > README && git commit -qam Other"));
        assert!(team.bob("git stash pop").stdout.contains("CONFLICT"));
        quiet(team.bob("echo Both. > README && git add README && git stash drop -q"));
        assert_eq!(team.tree.read("README"), "Both.\n");
    }
}

#[test]
fn an_owner_hears_of_an_outside_drop_with_her_next_read_and_the_person_until_it_is_dismissed() {
    let mut team = Team::new();
    team.tree.git(&["checkout", "-q", "."]);
    let reply = team.ann.read(LIB).ok();
    assert!(reply.contains("An outside program dropped your uncommitted work"), "{reply}");
    let ids = Vec::from_iter(team.alerts().iter().map(|alert| alert.id));
    assert_eq!(ids.len(), 1);
    Rpc::greet(&team.tree.workspace(), Role::Person).call(&DismissAlerts { ids }).unwrap();
    assert_eq!(team.alerts().len(), 0);
}

#[test]
fn ignored_settings_outlast_a_clean_and_can_be_had_back_from_anything_else() {
    let team = with_keys();
    team.tree.write("debug.log", "Litter.\n");
    let ran = team.bob("git clean -fdXq");
    assert!(ran.code == Some(0) && ran.stderr.contains("kept .env"), "{ran}");
    assert!(team.tree.read(".env") == KEYS && !team.tree.exists("debug.log"));
    for script in ["cp .env.example .env", "rm .env"] {
        team.tree.run(&["stop"]).ok();
        assert!(team.bob(script).stderr.contains("onepen undo"), "{script}");
        team.tree.run(&["undo", &team.alerts().remove(0).change.unwrap()]).ok();
        assert_eq!(team.tree.read(".env"), KEYS);
    }
    quiet(team.bob("echo PORT=1 >> .env"));
    assert_ne!(team.tree.run(&["commit", "--session", "bob", "-m", "His"]).code, Some(0));
}

#[test]
fn no_session_is_shown_an_ignored_file_or_a_copy_of_one() {
    let team = with_keys();
    let copy = "sed -i.bak s/admin/root/ .env; sed s/root/other/ .env > scratch";
    for script in [copy, "rm .env.bak scratch"] {
        quiet(Ran::of(&mut shell(&team.tree, "ann", script)));
        let id = team.tree.log(&[])[0]["id"].as_str().unwrap().to_owned();
        let shown = team.bob(&format!("{ONEPEN} diff {id}")).ok();
        assert!(shown.contains(".env.bak") && !shown.contains("swordfish"), "{shown}");
    }
}

#[test]
fn what_cannot_be_kept_is_refused_to_git_and_named_after_any_other_command() {
    let team = alone(true);
    fs::File::create(team.tree.path("dump.bin")).unwrap().set_len(9 << 20).unwrap();
    let ran = team.bob("git clean -fdq");
    assert!(ran.stderr.contains("git was not run") && team.tree.exists("dump.bin"), "{ran}");
    assert!(team.bob("find . -size +1M -delete").stderr.contains("deleted or replaced dump.bin"));
    assert_eq!(team.alerts()[0].kind, AlertKind::Destroyed);

    team.tree.git(&["worktree", "add", "-q", "side"]);
    quiet(Ran::of(&mut shell(&team.tree, "ann", "echo hers > side/file")));
    let ran = team.bob("git worktree remove --force side");
    Ran::of(team.tree.command(&["stop"]).current_dir(team.tree.path("side"))).ok();
    assert!(ran.stderr.contains("holds uncommitted work of ann"), "{ran}");
}

#[test]
fn work_in_a_submodule_outlasts_a_reset_of_all() {
    for &trace in TRACING {
        let (team, library) = (Team::taking_turns(trace), committed(&[("file", "Theirs.\n")]));
        let url = library.root().to_str().unwrap();
        team.tree.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", url, "lib"]);
        team.tree.git(&["commit", "-qam", "Library"]);
        quiet(Ran::of(&mut shell(&team.tree, "ann", "echo Hers. >> lib/file")));
        let ran = team.bob("git reset -q --hard --recurse-submodules");
        Ran::of(team.tree.command(&["stop"]).current_dir(team.tree.path("lib"))).ok();
        assert!(ran.stderr.contains("in lib: "), "{ran}");
        assert_eq!(team.tree.read("lib/file"), "Theirs.\nHers.\n");
    }
}

#[test]
fn work_beside_a_conflict_stays_guarded() {
    for (&trace, wipe) in TRACING.iter().cycle().zip(["git reset -q --hard", "git checkout -q src"])
    {
        let team = alone(trace);
        let diverge = "git commit -qam One && git switch -qc side HEAD~ && echo Two. > README &&
            git commit -qam Two && git merge main";
        assert!(team.bob(diverge).stdout.contains("CONFLICT"));
        quiet(Ran::of(&mut shell(&team.tree, "ann", &format!("echo '// hers' >> {LIB}"))));
        overruled(team.bob(wipe), LIB);
        assert_eq!(team.tree.read(LIB), edited() + "// hers\n");
    }
}

#[test]
fn a_hundred_files_that_are_moved_and_then_edited_have_moved() {
    let team = Team::new();
    let make = r#"mkdir old; for n in $(seq 100); do printf 'import old\nvalue_%s = "v%s"\n' $n $n > old/$n.py; done"#;
    quiet(Ran::of(&mut shell(&team.tree, "ann", make)));
    quiet(team.bob("mv old new && sed -i.old s/old/new/ new/*.py && rm new/*.old"));
    assert!(!team.tree.exists("old") && team.tree.exists(NEW));
}

#[test]
fn four_hundred_folders_come_back_with_few_open_files() {
    let tree = committed(&[("README", "A library.\n")]);
    let limited = |session: &str, script: &str| {
        let exec = r#"ulimit -n 256; exec "$0" exec --session "$1" -- sh -c "$2""#;
        Ran::of(tree.program("sh").args(["-c", exec, ONEPEN, session, script]))
    };
    quiet(limited("ann", "mkdir $(seq 400); for n in $(seq 400); do echo $n > $n/file; done"));
    assert_eq!(limited("bob", "git clean -fdq").code, Some(1));
    assert_eq!((1..=400).filter(|n| tree.exists(&format!("{n}/file"))).count(), 400);
}

#[test]
fn the_person_learns_of_a_tool_call_that_drops_their_work_and_not_of_one_that_changes_it() {
    let mut team = alone(true);
    team.ann.read("README").ok();
    team.ann.edit("README", "describes", "has described").ok();
    team.ann.read("notes").ok();
    team.ann.call("delete", serde_json::json!({"file_path": "notes"})).ok();
    let texts = Vec::from_iter(team.alerts().into_iter().map(|alert| alert.text));
    assert_eq!(texts, ["ann's delete dropped the user's uncommitted work in notes."]);
}

#[test]
fn a_large_file_is_not_reverted_by_git_and_is_named_when_it_is_emptied() {
    let team = alone(true);
    let grow = |name, size| fs::File::create(team.tree.path(name)).unwrap().set_len(size).unwrap();
    grow("data.bin", 9 << 20);
    team.tree.git(&["add", "-A"]);
    team.tree.git(&["commit", "-qm", "Data"]);
    team.bob("git checkout -q . && git reset -q --hard").ok();
    grow("data.bin", 10 << 20);
    for wipe in ["git checkout .", "git restore data.bin", "git reset --hard", "git checkout -f"] {
        assert!(team.bob(wipe).stderr.contains("git was not run"), "{wipe}");
    }
    team.bob("git checkout -q README && git restore --staged .").ok();
    team.bob("dd if=/dev/zero of=own.tar bs=1048576 count=9 2>/dev/null").ok();
    let status = team.tree.run(&["status"]).ok();
    assert!(status.contains("own.tar  new  too large"), "{status}");
    assert!(team.tree.run(&["diff", "--session", "bob"]).ok().contains("not on record"));
    team.bob("rm own.tar").ok();
    assert_eq!(team.alerts().len(), 0);
    grow("dump.db", 9 << 20);
    assert!(team.bob(": > dump.db").stderr.contains("deleted or replaced dump.db"));
}

#[test]
fn git_removes_no_submodule_with_work_and_the_person_learns_of_one_that_is_gone() {
    let (team, library) = (Team::new(), committed(&[("file", "Theirs.\n")]));
    let url = library.root().to_str().unwrap();
    team.tree.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", url, "lib"]);
    team.tree.git(&["commit", "-qam", "Library"]);
    quiet(Ran::of(&mut shell(&team.tree, "ann", "echo Hers. >> lib/file")));
    for wipe in ["git submodule -q deinit -f lib", "git submodule deinit -f --all", "git rm -f lib"]
    {
        assert!(team.bob(wipe).stderr.contains("remove the work tree lib"), "{wipe}");
    }
    assert_eq!(team.bob("rm -rf lib").code, Some(1));
    assert!(team.alerts()[0].text.contains("the work tree lib, with uncommitted work of ann"));
}

#[test]
fn a_new_ignore_rule_ends_nobodys_work() {
    for &trace in TRACING {
        let team = Team::taking_turns(trace);
        quiet(Ran::of(&mut shell(&team.tree, "ann", "mkdir lib; echo 'y = 2' > lib/util.py")));
        quiet(team.bob("echo lib/ >> .gitignore"));
        let ran = team.tree.run(&["commit", "--session", "ann", "-m", "Hers"]);
        assert!(ran.stderr.contains("since git ignores them: lib/util.py"), "{ran}");
        overruled(team.bob("git clean -fdXq"), "lib/util.py");
    }
}

#[test]
fn a_merge_that_had_stopped_before_onepen_first_looked_can_be_aborted() {
    let tree = committed(&[("a", "1\n"), ("b", "1\n")]);
    let diverge =
        "git switch -qc side && echo 2 | tee a b new && git add . && git commit -qm Two &&
        git switch -q main && echo 3 > a && git commit -qam Three && git merge side";
    assert!(Ran::of(tree.program("sh").args(["-c", diverge])).stdout.contains("CONFLICT"));
    quiet(Ran::of(&mut shell(&tree, "bob", "git merge --abort")));
    assert_eq!(tree.git(&["status", "--short"]), "");
}

#[test]
fn a_part_of_an_ignored_file_and_an_edited_or_renamed_copy_are_not_shown_either() {
    let mut team = with_keys();
    let shown = |team: &Team| {
        let id = team.tree.log(&[])[0]["id"].as_str().unwrap().to_owned();
        team.bob(&format!("{ONEPEN} diff {id}")).ok()
    };
    for script in [
        "cp .env old",
        "sed -i.x s/admin/root/ old",
        "rm old",
        "grep TOKEN .env | cut -d= -f2 > key",
    ] {
        quiet(Ran::of(&mut shell(&team.tree, "ann", script)));
        assert!(!shown(&team).contains("swordfish"), "{script}");
    }
    team.ann.read(".env").ok();
    team.ann.edit(".env", "admin", "other").ok();
    team.ann.call("rename", serde_json::json!({"from": ".env", "to": "moved"})).ok();
    team.ann.call("delete", serde_json::json!({"file_path": "moved"})).ok();
    assert!(!shown(&team).contains("swordfish"));
}

#[test]
fn settings_that_are_stashed_are_missed_until_they_are_back() {
    let team = with_keys();
    team.tree.git(&["add", "-A"]);
    team.tree.git(&["commit", "-qm", "Hers"]);
    team.bob("git stash -qa").ok();
    assert!(team.alerts()[0].text.contains(".env"));
    quiet(team.bob("git stash pop -q"));
    assert_eq!(team.alerts().len(), 0);
}

#[test]
fn what_the_persons_build_has_made_may_be_made_again_and_cleaned() {
    let team = alone(true);
    team.tree.write("make.sh", "mkdir -p dist; echo $1 | tee dist/app.js main.o");
    team.tree.write("clean.sh", "rm *.o");
    Ran::of(team.tree.program("sh").args(["make.sh", "first"])).ok();
    quiet(team.bob("sh make.sh second"));
    Ran::of(team.tree.program("sh").args(["make.sh", "third"])).ok();
    quiet(team.bob("sh clean.sh"));
    quiet(Ran::of(&mut shell(&team.tree, "ann", "echo all passed > test.log")));
    quiet(team.bob("echo three failures > test.log"));
}

#[test]
fn a_command_can_mend_a_broken_index() {
    let team = Team::new();
    team.tree.run(&["stop"]).ok();
    team.tree.write(".git/index", "junk");
    assert!(team.bob("true").stderr.contains("git cannot read its index"));
    team.bob("rm .git/index; git reset -q").ok();
    quiet(team.bob("true"));
    overruled(team.bob("git checkout -q ."), LIB);
}

#[test]
fn a_session_may_adopt_the_persons_work() {
    let team = alone(true);
    team.bob(&format!("{ONEPEN} adopt --from person -- notes")).ok();
    assert!(team.tree.run(&["diff", "--session", "bob"]).ok().contains("The user's notes."));
}

#[test]
fn an_owner_hears_of_a_commit_that_got_past_the_shim_which_ends_a_put_backs_alert() {
    let mut team = Team::new();
    overruled(team.bob("git checkout -q ."), LIB);
    team.tree.git(&["config", "alias.save", "!git add -A && git commit -qm all"]);
    let ran = team.bob("git save");
    assert!(ran.stderr.contains("the new commit holds ann's work in src/lib.rs"), "{ran}");
    assert!(team.anns_news().contains("bob's command has committed your work in src/lib.rs"));
    assert_eq!(team.alerts().len(), 0);
}
