use onepen_git::IgnoreRules;

use crate::Scratch;

fn assert_as_git(scratch: &Scratch, rules: &mut IgnoreRules, files: &[&str], case: &str) -> usize {
    let question = [&["check-ignore", "--no-index", "--"], files].concat();
    let gits = scratch.user().look_up(&question).unwrap().unwrap_or_default();
    let ours: Vec<_> = files.iter().copied().filter(|file| rules.is_ignored(file, false)).collect();
    assert_eq!(ours, gits.lines().collect::<Vec<_>>(), "{case}");
    ours.len()
}

#[test]
fn random_patterns_ignore_what_git_ignores() {
    const PARTS: [&str; 19] = [
        "a",
        "b",
        "A",
        "*",
        "**",
        "/",
        "/",
        "?",
        ".x",
        "[ab]",
        "[!a]",
        "[",
        "{a,b}",
        "\\",
        " ",
        "#",
        "[[:upper:]]",
        "$",
        "**/",
    ];
    let names = ["a", "b", "A", "ab", "a.x", "{a,b}", "#", "$a", "a b"];
    let folders = ["", "a/", "b/", "a/b/", "A/a.x/"];
    let files: Vec<_> =
        folders.iter().flat_map(|folder| names.map(|name| format!("{folder}{name}"))).collect();
    let files: Vec<_> =
        files.iter().map(String::as_str).filter(|it| !["a", "A"].contains(it)).collect();
    let (scratch, mut ignored) = (Scratch::new(), 0);
    let mut rules = IgnoreRules::new(scratch.root(), None);
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut case = format!("seed {seed}");
        for file in [".gitignore", "a/.gitignore", ".git/info/exclude"] {
            let mut text = String::new();
            for _ in 0..random.usize(..4) {
                text += ["", "", "!"][random.usize(..3)];
                (0..random.usize(1..4)).for_each(|_| text += PARTS[random.usize(..PARTS.len())]);
                text += ["\n", "\r\n"][random.usize(..2)];
            }
            case += &format!(", {file}: {text:?}");
            scratch.write(file, text);
        }
        ignored += assert_as_git(&scratch, &mut rules, &files, &case);
    }
    assert!(ignored > 100);
}

#[test]
fn settings_count_from_wherever_git_reads_them_and_as_soon_as_they_change() {
    let scratch = Scratch::new();
    scratch.git("config core.ignoreCase false");
    let mut rules = IgnoreRules::new(scratch.root(), None);
    let files = ["own", "included", "on-branch", "in-tree", "IN-TREE"];
    let mut check =
        |expected| assert_eq!(assert_as_git(&scratch, &mut rules, &files, ""), expected);
    for name in &files[..4] {
        scratch.write(&format!("lists/{name}"), name);
    }
    let setting = |name| format!("[core]\n\texcludesFile = lists/{name} # a comment\n");
    check(0);
    scratch.git("config core.excludesFile lists/own");
    check(1);
    scratch.git("config include.path more");
    check(1);
    scratch.write(".git/more", setting("included"));
    check(1);
    scratch.write(".git/topic", setting("on-branch"));
    scratch.git("config includeIf.onbranch:topic.path topic");
    check(1);
    scratch.git("switch -c topic");
    check(1);
    scratch.git("config extensions.worktreeConfig true");
    scratch.write(".git/config.worktree", setting("in-tree"));
    check(1);
    scratch.git("config core.ignoreCase true");
    check(2);
}

#[cfg(unix)]
#[test]
fn a_linked_gitignore_counts_for_nothing() {
    let scratch = Scratch::new();
    scratch.write("list", "a\n");
    std::os::unix::fs::symlink("list", scratch.root().join(".gitignore")).unwrap();
    scratch.write("a", "");
    assert_eq!(scratch.git("ls-files --others --exclude-standard a"), "a");
    assert!(!IgnoreRules::new(scratch.root(), None).is_ignored("a", false));
}
