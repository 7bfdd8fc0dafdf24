//! Everyday commands beside Ann's work, none of which may raise an alarm.

use std::{env, path::Path};

use onepen_testkit::{Ran, Scratch};

use crate::{COMMITTED, LIB, NEW, NEW_TEXT, Team, committed, edited, overruled, quiet, shell};

/// A command that finds Rust's tools although its home is a scratch one.
fn with_cargo(tree: &Scratch, script: &str) -> Ran {
    let rustup = env::var_os("RUSTUP_HOME").unwrap_or_default();
    let tools = Path::new(env!("CARGO")).parent().unwrap().to_owned();
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths([tools].into_iter().chain(env::split_paths(&path))).unwrap();
    let mut command = shell(tree, "bob", script);
    Ran::of(command.env("PATH", path).env("RUSTUP_HOME", rustup).env_remove("CARGO_TARGET_DIR"))
}

#[test]
fn cargo_formats_and_tests_anothers_work_which_stays_hers() {
    let manifest = "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    let lib = format!("use std::fmt;\n\n{COMMITTED}");
    let tree = committed(&[("Cargo.toml", manifest), (".gitignore", "/target\n"), (LIB, &lib)]);
    let mut ann = tree.mcp("ann");
    ann.read(LIB).ok();
    ann.edit(
        LIB,
        "use std::fmt;\n",
        "use std::fmt;\nuse std::collections::{HashSet,BTreeMap};\npub mod parser;\n",
    )
    .ok();
    let long = "let total:u32=[second(),third(),second(),third()].iter().map(|each|{each*2}).filter(|each|*each>1).sum();total";
    ann.edit(LIB, "    1\n", &format!("{long}\n")).ok();
    ann.edit(LIB, "    3\n", "    u32::max(\n3,\n4,\n)\n\n\n").ok();
    ann.write(NEW, "pub fn parse(text:&str)->usize{match text{\"\"=>{0},_=>{text.len()}}}").ok();

    quiet(with_cargo(&tree, "cargo fmt && cargo test --offline"));
    let formatted = [LIB, NEW].map(|path| tree.read(path));
    assert!(formatted[0].contains("        .iter()\n") && formatted[0].contains("max(3, 4)"));
    assert!(ann.read(LIB).ok().contains("bob's command rewrote"));

    overruled(with_cargo(&tree, "git checkout . && git clean -fd"), LIB);
    assert_eq!([LIB, NEW].map(|path| tree.read(path)), formatted);
}

#[test]
fn a_reflow_splits_and_joins_anothers_lines() {
    let text = "The coordinator makes every write,\nand knows what each agent has seen.\n\nIt survives any crash.\n";
    let tree = committed(&[("notes.md", text)]);
    let mut ann = tree.mcp("ann");
    ann.read("notes.md").ok();
    ann.edit(
        "notes.md",
        "write,\n",
        "write,\nmerges what is disjoint, refuses what is not, keeps what it displaces,\n",
    )
    .ok();
    for width in [20, 200, 33] {
        let reflow = format!("fmt -w {width} notes.md > reflowed && mv reflowed notes.md");
        quiet(Ran::of(&mut shell(&tree, "bob", &reflow)));
    }
    overruled(Ran::of(&mut shell(&tree, "bob", "git checkout .")), "notes.md");
    assert!(tree.read("notes.md").contains("disjoint"));
}

#[test]
fn both_install_packages() {
    let package =
        |name: &str| format!("{{\n  \"name\": \"{name}\",\n  \"version\": \"1.0.0\"\n}}\n");
    let tree = committed(&[
        (".gitignore", "node_modules/\n"),
        ("package.json", &package("app")),
        ("vendor/left/package.json", &package("left")),
        ("vendor/right/package.json", &package("right")),
    ]);
    for (session, action) in [
        ("ann", "install ./vendor/left"),
        ("bob", "install ./vendor/right"),
        ("bob", "uninstall right"),
    ] {
        let npm = format!("npm {action} --offline --no-audit --no-fund --no-update-notifier");
        quiet(Ran::of(&mut shell(&tree, session, &npm)));
    }
    let manifest = tree.read("package.json");
    assert!(manifest.contains("vendor/left") && !manifest.contains("right"), "{manifest}");
    quiet(Ran::of(&mut shell(&tree, "bob", "rm -rf node_modules package-lock.json")));
}

#[test]
fn a_rename_by_sed_goes_through_anothers_lines() {
    let team = Team::new();
    quiet(team.bob("sed -i.old 's/compute/work_out/; s/text/input/g' src/*.rs && rm src/*.old"));
    assert_eq!(team.tree.read(NEW), NEW_TEXT.replace("text", "input"));
    overruled(team.bob("git checkout ."), LIB);
    assert_eq!(team.tree.read(LIB), edited().replace("compute", "work_out"));
}

#[test]
fn work_moves_with_its_file_and_its_folder() {
    let mut team = Team::new();
    quiet(team.bob("git mv src/lib.rs src/core.rs"));
    quiet(team.bob("git mv src source"));
    assert!(!team.tree.exists("src"));
    assert!(team.anns_news().contains("source/core.rs"));
    overruled(team.bob("rm -r source"), "source/core.rs");
    assert_eq!(team.tree.read("source/core.rs"), edited());
}

#[test]
fn a_session_reverts_its_own_work_beside_anothers() {
    let team = Team::new();
    let mut bob = team.tree.mcp("bob");
    bob.read(LIB).ok();
    bob.edit(LIB, "    2\n", "    bobs_attempt()\n").ok();
    bob.write("README", "Rewritten.\n").refused("READ_REQUIRED");
    quiet(team.bob("echo more >> README && echo draft > draft.txt"));
    quiet(team.bob("git checkout README && rm draft.txt"));
    quiet(team.bob("sed 's/bobs_attempt()/2/' src/lib.rs > back && mv back src/lib.rs"));
    team.assert_work_is_there();
}

#[test]
fn a_subagents_work_is_its_parents_to_drop() {
    let tree = committed(&[("README", "A library.\n")]);
    let run = |who: &[&str], script: &str| {
        tree.run(&[&["exec"], who, &["--", "sh", "-c", script]].concat())
    };
    quiet(run(&["--session-id", "top"], "true"));
    quiet(run(&["--session-id", "sub", "--parent", "top"], "echo draft > draft.txt"));
    quiet(run(&["--session-id", "top"], "git clean -fd"));
    assert!(!tree.exists("draft.txt"));
}

#[test]
fn work_that_is_set_aside_and_brought_back_is_no_change() {
    let team = Team::new();
    quiet(team.bob("mv src ../aside && mv ../aside src"));
    team.assert_work_is_there();
    assert_eq!(team.tree.log(&["--session", "bob"]).len(), 0);
}

#[test]
fn anothers_formatter_keeps_nobody_from_reverting_or_committing_their_own_file() {
    for script in ["git checkout src/lib.rs && rm src/parser.rs", "git commit -qm Mine src/lib.rs"]
    {
        let team = Team::new();
        quiet(team.bob("for f in src/*.rs; do unexpand -t 4 $f > tabs && mv tabs $f; done"));
        quiet(Ran::of(&mut shell(&team.tree, "ann", script)));
    }
}

#[test]
fn caches_that_git_does_not_ignore_are_nobodys_work() {
    let tree = committed(&[("README", "A library.\n")]);
    let build = r"mkdir -p out/debug __pycache__; touch out/CACHEDIR.TAG
        printf '\0%s' $ONEPEN_SESSION | tee out/debug/app > __pycache__/app.pyc";
    for (session, script) in [("ann", build), ("bob", build), ("ann", "rm -r out __pycache__")] {
        quiet(Ran::of(&mut shell(&tree, session, script)));
    }
}

#[test]
fn an_approval_that_the_host_saves_stands_and_a_removed_guard_does_not() {
    const SETTINGS: &str = ".claude/settings.local.json";
    let team = Team::new();
    team.tree.write(SETTINGS, r#"{"permissions": {"deny": ["Edit"]}}"#);
    let approved = r#"{"permissions": {"allow": ["Bash(ls)"], "deny": ["Edit"], "ask": []}}"#;
    quiet(team.bob(&format!("printf '{approved}' > {SETTINGS}")));
    assert_eq!(team.bob(&format!("echo '{{}}' > {SETTINGS}")).code, Some(1));
    assert_eq!(team.tree.read(SETTINGS), approved);
}

#[test]
fn a_rename_may_be_renamed_back() {
    let team = Team::new();
    for rename in ["s/text/input/g", "s/input/text/g"] {
        quiet(team.bob(&format!("sed {rename} {NEW} > renamed && mv renamed {NEW}")));
    }
    team.assert_work_is_there();
}

#[test]
fn a_folder_with_work_in_it_may_become_a_repository() {
    let team = Team::new();
    quiet(team.bob("git init -q src"));
    quiet(team.bob("true"));
    team.assert_work_is_there();
}
