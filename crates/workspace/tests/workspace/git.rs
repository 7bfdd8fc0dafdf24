use onepen_workspace::{GitRules, LastLink::Follow, Settings};

use crate::scratch::*;

#[test]
fn worktrees_and_submodules_are_workspaces_of_their_own_and_git_sees_nothing_beyond_wine() {
    let scratch = Scratch::new();
    scratch.repository("lib");
    let main = scratch.repository("ws");
    scratch.write("ws/.gitignore", "/side\n");
    for args in ["submodule add ../lib sub", "add .", "commit -m more", "worktree add side"] {
        scratch.git("ws", args);
    }
    assert_eq!(locate(&main, "sub/a.txt", Follow), "sub: a.txt");
    assert_eq!(locate(&main, "side/a.txt", Follow), "side: a.txt");

    let _tenants = ["ws", "ws/sub", "ws/side"].map(|folder| scratch.serve(folder));
    for (folder, git_dir, branch) in [
        ("ws", "ws/.git", "main"),
        ("ws/sub", "ws/.git/modules/sub", "main"),
        ("ws/side", "ws/.git/worktrees/side", "side"),
    ] {
        let workspace = scratch.discover(folder);
        assert_eq!(workspace.git_dir(), Some(&*scratch.at(git_dir)));
        assert_eq!(workspace.branch().as_deref(), Some(branch));
        assert!(scratch.at(git_dir).join("onepen/staging").is_dir());
        assert_answers(&workspace);
        assert_eq!(scratch.git(folder, "status --porcelain"), "");
    }
}

#[test]
fn a_copied_worktree_leaves_its_originals_private_folder_alone() {
    let scratch = Scratch::new();
    scratch.repository("ws");
    scratch.git("ws", "worktree add ../side");
    let original = scratch.serve("side");
    scratch.copy("side", "copy");
    let copy = scratch.serve("copy");
    for (folder, tenant) in [("side", &original), ("copy", &copy)] {
        assert_eq!(pid_of(&scratch.discover(folder)), Some(tenant.child.id()));
        assert_answers(&scratch.discover(folder));
        assert_eq!(scratch.git(folder, "status --porcelain"), "");
    }
}

#[test]
fn state_inside_the_tree_is_hidden_from_git_and_closed_to_tools() {
    let scratch = Scratch::new();
    let workspace = scratch.repository("ws");
    let _tenant = scratch.serve_with_home("ws", "ws/state");
    let state = workspace.state_dir().unwrap();
    let inside = state.strip_prefix(workspace.root()).unwrap().to_str().unwrap();
    assert!(path(&inside.replace('\\', "/")).is_private());
    assert_eq!(scratch.git("ws", "status --porcelain"), "");
}

#[test]
fn the_branch_follows_checkouts() {
    let scratch = Scratch::new();
    let workspace = scratch.repository("ws");
    scratch.git("ws", "switch -c fix/é");
    assert_eq!(workspace.branch().as_deref(), Some("fix/é"));
    scratch.git("ws", "switch --detach");
    assert_eq!(workspace.branch().unwrap(), scratch.git("ws", "rev-parse HEAD")[..7]);
}

#[test]
fn ignored_paths_are_those_that_git_ignores_beyond_wine() {
    let scratch = Scratch::new();
    scratch.repository("main");
    scratch.git("main", "worktree add ../ws");
    scratch.git("main", "config core.excludesFile ../excludes");
    scratch.git("main", "config core.ignoreCase true");
    scratch.write("excludes", "*.swp\n*.bak\n");
    scratch.write("main/.git/info/exclude", "local\n!keep.swp\n");
    scratch.write(
        "ws/.gitignore",
        "\u{feff}.env\r\n*.log\r\n!keep.log\r\nout/\r\n!out/keep\r\n/top\r\n*.{a,b}\r\n[\r\ndoc/**/x\r\n!x.bak",
    );
    scratch.write("ws/sub/.gitignore", "!*.log\n/anchored\n");
    let files = ".env sub/.ENV a.log keep.log sub/a.log out/keep out/x/y sub/out top sub/top f.a \
                 f.{a,b} doc/x doc/p/q/x sub/anchored sub/p/anchored local/f a.swp keep.swp x.bak y.bak";
    let rules = GitRules::new(&scratch.discover("ws"), &Settings::default());
    let ours: Vec<_> = files.split(' ').filter(|file| rules.is_ignored(&path(file))).collect();
    let gits = scratch.git("ws", &format!("check-ignore {files}"));
    assert_eq!(ours, gits.lines().collect::<Vec<_>>());
    assert!(rules.is_ignored_folder(&path("sub/out")));
    assert!(!rules.is_ignored_folder(&path("sub")));
}

#[test]
fn a_changed_gitignore_counts_at_once_even_with_its_size_and_time() {
    let scratch = Scratch::new();
    let rules = GitRules::new(&scratch.repository("ws"), &Settings::default());
    assert!(!rules.is_ignored(&path("a")));
    let time = std::time::SystemTime::now() + PATIENCE;
    for (pattern, ignored) in [("a", true), ("b", false), ("a", true)] {
        scratch.write("ws/.gitignore", pattern);
        let file = std::fs::File::options().write(true).open(scratch.at("ws/.gitignore"));
        file.unwrap().set_modified(time).unwrap();
        assert_eq!(rules.is_ignored(&path("a")), ignored);
    }
    std::fs::remove_file(scratch.at("ws/.gitignore")).unwrap();
    assert!(!rules.is_ignored(&path("a")));
}

#[test]
fn generated_files_are_lockfiles_and_marked_ones_unless_the_setting_says() {
    let scratch = Scratch::new();
    let workspace = scratch.repository("ws");
    scratch.write(
        "ws/.gitattributes",
        "*.pb.go text linguist-generated=true\r\n\"my gen/*\" linguist-generated\r\nyarn.lock -linguist-generated\r\n",
    );
    scratch.write("ws/own/.gitattributes", "*.pb.go linguist-generated=false\n");
    let generated = |settings| {
        let rules = GitRules::new(&workspace, &Settings::parse(settings).unwrap());
        ["x/Cargo.lock", "yarn.lock", "x/a.pb.go", "own/a.pb.go", "my gen/a", "dist/x/a.js"]
            .into_iter()
            .filter(|file| rules.is_generated(&path(file)))
            .collect::<Vec<_>>()
    };
    assert_eq!(generated(""), ["x/Cargo.lock", "x/a.pb.go", "my gen/a"]);
    assert_eq!(generated("generated = ['dist/']"), ["dist/x/a.js"]);
    assert!(generated("generated = []").is_empty());
}
