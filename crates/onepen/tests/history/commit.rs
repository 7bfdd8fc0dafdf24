//! `commit --session`, through real git.

use std::process::Stdio;

use insta::assert_snapshot;

use crate::*;

fn commit(tree: &Scratch, session: &str) -> Ran {
    tree.run(&["commit", "--session", session, "-m", "work"])
}

pub fn script(tree: &Scratch, path: &str, text: &str) {
    tree.write(path, format!("#!/bin/sh\n{text}\n"));
    // Through git, whose shell can set the mode wherever the tests run.
    tree.git(&["-c", "alias.chmod=!chmod +x", "chmod", path]);
}

/// Ann has changed line 1 of the notes, and Bob line 9.
pub fn shared(tree: &Scratch) -> [Mcp; 2] {
    let [mut ann, mut bob] = ann_and_bob(tree);
    edit(&mut ann, NOTES, "line 1", "one");
    edit(&mut bob, NOTES, "line 9", "nine");
    [ann, bob]
}

#[test]
fn a_commit_leaves_the_files_and_what_a_person_has_staged() {
    let tree = committed();
    tree.write(NOTES, notes(&[(5, "staged")]));
    tree.write("staged.txt", "staged\n");
    tree.git(&["add", "-A"]);
    let _agents = shared(&tree);
    let modified = || tree.path(NOTES).metadata().unwrap().modified().unwrap();
    let before = modified();
    tree.run(&["commit", "--session", "ann", "-m", "Subject", "-m", "-body"]).ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "one")]));
    assert_eq!(tree.git(&["log", "-1", "--format=%an|%s|%b"]).trim(), "test|Subject|-body");
    assert_eq!(tree.git(&["cat-file", "blob", ":notes.txt"]), notes(&[(1, "one"), (5, "staged")]));
    assert_eq!(tree.git(&["status", "--porcelain"]), "MM notes.txt\nA  staged.txt\n");
    assert_eq!(modified(), before);
    refused(commit(&tree, "ann"), "NOT_FOUND");
}

#[test]
fn paths_narrow_a_commit_and_a_dry_run_makes_none() {
    let tree = Scratch::new(ONEPEN);
    let mut ann = tree.mcp("ann");
    for path in ["src/-a b.txt", "src/empty", "other.txt"] {
        ann.write(path, if path.ends_with("txt") { "text\n" } else { "" }).ok();
    }
    assert_snapshot!(shown(&tree, &["commit", "--session", "ann", "--dry-run", "src"]), @"
    src/-a b.txt  new  +1
    src/empty  new
    --- stderr
    Nothing was committed. Without --dry-run, the work in 2 files would be.
    ");
    assert_eq!(tree.git(&["rev-list", "--all"]), "");
    let mut here = tree.command(&["commit", "-m", "first", "."]);
    Ran::of(here.current_dir(tree.path("src")).env("ONEPEN_SESSION", "ann")).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "?? other.txt\n");
    assert_eq!(tree.run(&["commit", "-m", "whose?"]).code, Some(2));
}

#[test]
fn hooks_see_the_sessions_lines_alone_and_a_failing_one_stops_the_commit() {
    let tree = committed();
    let _agents = shared(&tree);
    script(&tree, ".git/hooks/pre-commit", "! git diff --cached | grep nine");
    script(&tree, ".git/hooks/commit-msg", "echo 'Checked: yes' >> \"$1\"");
    let ran = commit(&tree, "bob");
    assert!(ran.code == Some(1) && ran.stderr.contains("+nine"), "{ran}");
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
    assert_eq!(in_head(&tree, NOTES), notes(&[]));
    commit(&tree, "ann").ok();
    assert!(tree.git(&["log", "-1", "--format=%B"]).contains("Checked: yes"));
}

#[test]
fn the_persons_signing_applies() {
    let tree = committed();
    let _agents = shared(&tree);
    let sign =
        "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo a made-up signature";
    script(&tree, ".git/sign", sign);
    tree.git(&["config", "gpg.program", ".git/sign"]);
    tree.git(&["config", "commit.gpgSign", "true"]);
    commit(&tree, "ann").ok();
    assert!(tree.git(&["cat-file", "commit", "HEAD"]).contains("gpgsig a made-up signature"));
}

#[test]
fn autocrlf_applies_as_it_does_to_git_add() {
    let tree = committed();
    let crlf = |text: String| text.replace('\n', "\r\n");
    tree.write("kept.txt", crlf(notes(&[])));
    commit_all(&tree);
    tree.git(&["config", "core.autocrlf", "true"]);
    tree.git(&["config", "core.safecrlf", "true"]);
    std::fs::remove_file(tree.path(NOTES)).unwrap();
    tree.git(&["checkout", NOTES]);
    let [mut ann, _bob] = shared(&tree);
    edit(&mut ann, "kept.txt", "line 1", "one");
    ann.write("made.txt", "a\r\nb\r\n").ok();
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "one")]));
    assert_eq!(in_head(&tree, "kept.txt"), crlf(notes(&[(1, "one")])));
    assert_eq!(in_head(&tree, "made.txt"), "a\nb\n");
    commit(&tree, "bob").ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
    assert_eq!(tree.read(NOTES), crlf(notes(&[(1, "one"), (9, "nine")])));
}

#[test]
fn a_filter_applies_to_each_sessions_share_of_a_file() {
    let tree = Scratch::new(ONEPEN);
    tree.git(&["config", "filter.loud.clean", "tr a-z A-Z"]);
    tree.git(&["config", "filter.loud.smudge", "tr A-Z a-z"]);
    tree.write(".gitattributes", "*.txt filter=loud\n");
    tree.write(NOTES, notes(&[]));
    commit_all(&tree);
    let [mut ann, mut bob] = shared(&tree);
    edit(&mut bob, NOTES, "line 5\n", "");
    ann.write("made.txt", "made\n").ok();
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "one")]).to_uppercase());
    assert_eq!(in_head(&tree, "made.txt"), "MADE\n");
    // A command has the coordinator look at the new `HEAD` first.
    tree.run(&["exec", "--session", "bob", "--", ONEPEN, "commit", "-m", "work"]).ok();
    assert_eq!(tree.git(&["status", "--porcelain"]), "");
}

#[test]
fn commits_at_once_never_take_each_other_back() {
    let tree = committed();
    let names = ["ann", "bob", "cat", "dan"];
    let lines: Vec<_> = names.iter().enumerate().map(|(at, name)| (at + 1, *name)).collect();
    for (at, name) in &lines {
        edit(&mut tree.mcp(name), NOTES, &format!("line {at}"), name);
    }
    let running = names.map(|name| {
        let mut command = tree.command(&["commit", "--session", name, "-m", name]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    for child in running {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(tree.git(&["log", "-4", "--numstat", "--format="]), "1\t1\tnotes.txt\n".repeat(4));
    assert_eq!(
        (in_head(&tree, NOTES), tree.git(&["status", "--porcelain"])),
        (notes(&lines), String::new())
    );
}

#[test]
fn a_persons_commit_during_a_hook_is_kept() {
    let tree = committed();
    let _agents = shared(&tree);
    tree.write("person.txt", "a person's\n");
    let hook = "rm \"$0\"; unset GIT_INDEX_FILE GIT_DIR; cd \"$HOME/../tree\"; git add person.txt && git commit -qm between";
    script(&tree, ".git/hooks/pre-commit", hook);
    commit(&tree, "ann").ok();
    assert_eq!(tree.git(&["log", "-2", "--format=%s"]), "work\nbetween\n");
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
}

#[cfg(unix)]
#[test]
fn a_persons_commit_just_before_git_starts_is_kept() {
    let tree = committed();
    let _agents = shared(&tree);
    tree.write("person.txt", "a person's\n");
    let slip_in = "PATH=${PATH#*:}
        if [ \"$1\" = commit-tree ] && mkdir .git/slipped 2> /dev/null; then
            (unset GIT_INDEX_FILE; git add person.txt && git commit -qm between)
        fi
        exec git \"$@\"";
    script(&tree, ".git/bin/git", slip_in);
    let path = format!("{}:{}", tree.path(".git/bin").display(), std::env::var("PATH").unwrap());
    Ran::of(tree.command(&["commit", "--session", "ann", "-m", "work"]).env("PATH", path)).ok();
    assert_eq!(tree.git(&["log", "-2", "--format=%s"]), "work\nbetween\n");
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
}

#[test]
fn lines_that_depend_on_anothers_are_refused_with_the_reason() {
    // Ann's edit, and then Bob's: of her line, amid her lines, and in her new file.
    for (path, anns, old, new) in [
        (NOTES, "call(1)", "call(1)", "call(2)"),
        (NOTES, "line 5\nbegin\nend", "begin", "begin\nmiddle"),
        ("made.txt", "", "made", "made\nmore"),
    ] {
        let tree = committed();
        let [mut ann, mut bob] = ann_and_bob(&tree);
        match path {
            NOTES => edit(&mut ann, NOTES, "line 5", anns),
            _ => drop(ann.write(path, "made\n").ok()),
        }
        edit(&mut bob, path, old, new);
        assert_eq!(
            refused(commit(&tree, "bob"), "VERSION_CONFLICT"),
            format!(
                "VERSION_CONFLICT: Nothing was committed. The work of bob depends on others' uncommitted lines, in {path} (ann).\n\
                 Add `--session ann` to commit them together, or name only the other files.\n"
            )
        );
        tree.run(&["commit", "--session", "bob", "--session", "ann", "-m", "both"]).ok();
        assert_eq!(tree.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_line_that_its_first_author_has_committed_holds_nobody_back() {
    let tree = committed();
    let [mut ann, mut bob] = shared(&tree);
    commit(&tree, "ann").ok();
    edit(&mut bob, NOTES, "one", "uno");
    edit(&mut ann, NOTES, "line 5", "five");
    commit(&tree, "bob").ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "uno"), (9, "nine")]));
}

#[test]
fn no_commit_is_made_in_the_middle_of_a_merge() {
    let tree = committed();
    let _agents = shared(&tree);
    tree.write(".git/MERGE_HEAD", tree.git(&["rev-parse", "HEAD"]));
    refused(commit(&tree, "ann"), "FILE_BUSY");
}

#[test]
fn a_failure_of_git_is_reported_and_costs_no_work() {
    let tree = committed();
    let _agents = shared(&tree);
    tree.run(&["stop"]).ok();
    let config = tree.read(".git/config");
    tree.write(".git/config", format!("{config}[broken\n"));
    for command in [&["status"][..], &["diff", "--session", "ann"]] {
        assert!(refused(tree.run(command), "GIT_FAILED").contains("bad config line"));
    }
    let doctor = tree.run(&["doctor"]);
    assert!(doctor.code == Some(1) && doctor.stdout.contains("bad config line"), "{doctor}");
    tree.write(".git/config", config);
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "one")]));
}

#[test]
fn a_file_is_ignored_exactly_when_git_ignores_it() {
    let tree = committed();
    tree.write(".gitignore", "*.{log,tmp}\n");
    tree.write(".git/more", "[core]\nexcludesFile = .git/secrets\n");
    tree.write(".git/secrets", ".env\n");
    tree.git(&["config", "include.path", "more"]);
    commit_all(&tree);
    tree.mcp("ann").write(".env", "KEY=1\n").ok();
    let copy = ["exec", "--session", "ann", "--", "git", "config", "-f", "notes.tmp", "a.b", "c"];
    tree.run(&copy).ok();
    commit(&tree, "ann").ok();
    assert_eq!(tree.git(&["show", "--name-only", "--format="]), "notes.tmp\n");
}

#[test]
fn a_hook_sees_only_what_is_committed_on_the_real_branch() {
    let tree = committed();
    let [_ann, mut bob] = shared(&tree);
    bob.write("half-done.txt", "bob's\n").ok();
    let hook = "test ! -e half-done.txt && ! grep nine notes.txt && git add -A &&
        test \"$(git symbolic-ref --short HEAD)\" = main && test \"$GIT_AUTHOR_NAME\" = test";
    script(&tree, ".git/hooks/pre-commit", hook);
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, NOTES), notes(&[(1, "one")]));
    assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n?? half-done.txt\n");
    refused(remote::to_branch(&tree, "bob", "topic", &[]), "OPERATION_ABORTED");
    assert_eq!(tree.git(&["branch", "--list", "topic"]), "");
}

#[test]
fn what_a_hook_reformats_is_committed_and_merged_into_the_tree() {
    let format =
        "grep -qx one notes.txt || exit 0; sed 's/^one$/One/' notes.txt > t; mv t notes.txt";
    for (end, branch) in [("git add notes.txt", "main"), ("exit 1", "main"), ("true", "topic")] {
        let tree = committed();
        let _agents = shared(&tree);
        script(&tree, ".git/hooks/pre-commit", &format!("{format}; {end}"));
        let again = || {
            if branch == "main" {
                commit(&tree, "ann")
            } else {
                remote::to_branch(&tree, "ann", branch, &[])
            }
        };
        again().ok();
        assert_eq!(remote::on(&tree, branch, NOTES), notes(&[(1, "One")]), "{end}");
        assert_eq!(tree.read(NOTES), notes(&[(1, "One"), (9, "nine")]));
        assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n");
        refused(again(), "NOT_FOUND");
    }
}

#[test]
fn a_hook_that_amends_the_commit_leaves_the_index_in_step() {
    let tree = committed();
    let _agents = shared(&tree);
    script(
        &tree,
        ".git/hooks/post-commit",
        "rm \"$0\"; echo 1 > v; git add v; git commit -q --amend -m v",
    );
    commit(&tree, "ann").ok();
    assert_eq!(
        (in_head(&tree, "v"), tree.git(&["diff", "--cached"])),
        ("1\n".into(), String::new())
    );
}

/// Runs onepen, and kills whoever starts the first git with the word `step`, before or `after` it.
/// That is the command itself, or the coordinator.
#[cfg(unix)]
pub fn run_killed_at(tree: &Scratch, args: &[&str], step: &str, after: u8) {
    let kill = format!(
        "PATH=${{PATH#*:}}
        case \" $* \" in *' {step} '*) mkdir \"$HOME/killed\" 2> /dev/null && {{
            test {after} = 0 || git \"$@\"; kill -9 $PPID; exit 1; }}
        esac
        exec git \"$@\""
    );
    script(tree, ".git/bin/git", &kill);
    tree.run(&["stop"]).ok();
    let path = format!("{}:{}", tree.path(".git/bin").display(), std::env::var("PATH").unwrap());
    Ran::of(tree.command(args).env("PATH", path));
    assert!(tree.home().join("killed").exists(), "{step}");
}

#[cfg(unix)]
#[test]
fn a_kill_at_any_step_leaves_head_and_the_index_in_agreement() {
    for (step, after) in [
        ("commit-tree", 1),
        ("update-index", 1),
        ("update-ref", 0),
        ("update-ref", 1),
        ("post-commit", 0),
    ] {
        let tree = committed();
        script(&tree, ".git/hooks/post-commit", "true");
        drop(shared(&tree));
        run_killed_at(&tree, &["commit", "--session", "ann", "-m", "work"], step, after);
        assert_eq!(tree.git(&["status", "--porcelain"]), " M notes.txt\n", "{step} {after}");
        commit(&tree, "bob").ok();
        commit(&tree, "ann");
        assert_eq!(tree.git(&["status", "--porcelain"]), "", "{step} {after}");
        assert_eq!(tree.read(NOTES), notes(&[(1, "one"), (9, "nine")]));
    }
}

#[test]
fn files_that_git_is_told_to_pass_over_are_left_out() {
    let tree = committed();
    ["a/kept", "b/hidden", "a/settings"].iter().for_each(|path| tree.write(path, "1\n"));
    commit_all(&tree);
    let [mut ann, _bob] = shared(&tree);
    tree.run(&["exec", "--session", "ann", "--", "git", "sparse-checkout", "set", "a"]).ok();
    tree.git(&["update-index", "--assume-unchanged", "a/settings"]);
    edit(&mut ann, "a/settings", "1", "password");
    let ran = commit(&tree, "ann");
    assert!(ran.stderr.contains("Left out") && ran.stderr.contains("a/settings"), "{ran}");
    assert_eq!(tree.git(&["show", "--name-only", "--format="]), "notes.txt\n");
}

#[test]
fn a_name_that_git_spells_otherwise_is_committed_once() {
    let tree = Scratch::new(ONEPEN);
    tree.write("a/x", notes(&[]));
    commit_all(&tree);
    tree.git(&["config", "core.ignoreCase", "true"]);
    std::fs::rename(tree.path("a/x"), tree.path("a/X")).unwrap();
    edit(&mut tree.mcp("ann"), "a/X", "line 1", "one");
    commit(&tree, "ann").ok();
    assert_eq!(tree.git(&["ls-tree", "-r", "--name-only", "HEAD"]), "a/x\n");
    assert_eq!(in_head(&tree, "a/x"), notes(&[(1, "one")]));
    assert!(remote::working(&tree).is_empty());
}

#[cfg(unix)]
#[test]
fn a_rename_that_changes_only_case_is_committed_as_one() {
    for by_tool in [true, false] {
        let tree = committed();
        tree.git(&["config", "core.ignoreCase", "true"]);
        let mut ann = tree.mcp("ann");
        ann.read(NOTES).ok();
        match by_tool {
            true => ann.call("rename", serde_json::json!({"from": NOTES, "to": "Notes.txt"})).ok(),
            false => sh(&tree, "ann", "mv notes.txt Notes.txt").ok(),
        };
        commit(&tree, "ann").ok();
        assert_eq!(tree.git(&["ls-tree", "--name-only", "HEAD"]), "Notes.txt\n");
        assert_eq!(in_head(&tree, "Notes.txt"), notes(&[]));
    }
}

#[cfg(unix)]
#[test]
fn a_name_with_a_line_break_is_committed() {
    let tree = committed();
    sh(&tree, "ann", "echo text > 'a\nb'").ok();
    commit(&tree, "ann").ok();
    assert_eq!(in_head(&tree, "a\nb"), "text\n");
}

#[test]
fn no_commit_is_made_of_a_conflict_that_a_pull_has_left() {
    let remote = remote::Remote::new();
    let tree = &remote.tree;
    let _agents = shared(tree);
    remote.push_notes("main", &[(1, "upstream")]);
    Ran::of(tree.program("git").args(["pull", "--rebase", "--autostash"]));
    let said = refused(commit(tree, "ann"), "FILE_BUSY");
    assert!(said.contains("Git has left conflicts in notes.txt"), "{said}");
}
