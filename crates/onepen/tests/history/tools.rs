//! The model's `diff` and `commit`.

use serde_json::json;

use crate::{commit::script, remote::*, *};

#[test]
fn a_model_sees_and_commits_its_own_lines_alone() {
    let Remote { tree, .. } = &Remote::new();
    let [mut ann, mut bob] = commit::shared(tree);
    let diff = ann.call("diff", json!({"paths": ["."]})).ok();
    assert!(
        diff.starts_with("--- notes.txt\n+++ notes.txt\n@@") && !diff.contains("nine"),
        "{diff}"
    );
    let said = bob.call("commit", json!({"message": "-Nine", "branch": "topic"})).ok();
    assert!(said.contains("git push -u origin topic"), "{said}");
    assert_eq!(on(tree, "topic", NOTES), notes(&[(9, "nine")]));
    ann.call("commit", json!({"message": "One"})).ok();
    assert_eq!(in_head(tree, NOTES), notes(&[(1, "one")]));
    assert!(ann.call("diff", json!({})).ok().starts_with("You have no uncommitted work"));
    ann.call("commit", json!({"message": "Again"})).refused("NOT_FOUND");
}

#[test]
fn a_model_is_shown_why_a_hook_has_failed() {
    let tree = committed();
    let [mut ann, _bob] = commit::shared(&tree);
    script(&tree, ".git/hooks/pre-commit", "echo 'NOT_FOUND: a header'; exit 1");
    let said = ann.call("commit", json!({"message": "One"})).refused("OPERATION_ABORTED");
    assert!(said.contains("a header"), "{said}");
}

#[test]
fn without_a_shell_there_is_no_commit_tool() {
    let tree = committed();
    tree.write(".onepen.toml", "shell = \"deny\"\n");
    let [mut ann, _bob] = commit::shared(&tree);
    let tools = ann.request("tools/list", json!({})).to_string();
    assert!(tools.contains(r#""name":"diff""#) && !tools.contains(r#""name":"commit""#), "{tools}");
    ann.call("commit", json!({"message": "One"})).refused("PERMISSION_DENIED");
}

#[test]
fn a_commit_for_a_sandboxed_model_starts_nothing_that_the_repository_names() {
    let confined = ["commit", "--session", "ann", "-m", "work", "--confined", "--branch", "topic"];
    for (place, setting, is_refused) in [
        (".git/hooks/pre-commit", None, true),
        (".git/program", Some(("gpg.program", ".git/program")), true),
        (".git/program", Some(("filter.own.clean", ".git/program")), true),
        (".git/program", Some(("core.fsmonitor", ".git/program")), false),
        (".git/hooks/reference-transaction", None, false),
        (".git/hooks/post-index-change", None, false),
    ] {
        let tree = committed();
        let _agents = commit::shared(&tree);
        script(&tree, place, "touch \"$HOME/started\"");
        if let Some((name, value)) = setting {
            tree.git(&["config", name, value]);
            tree.git(&["config", "commit.gpgSign", &name.starts_with("gpg").to_string()]);
            if name.starts_with("filter") {
                tree.write(".gitattributes", "*.txt filter=own\n");
            }
        }
        for args in [&confined[..], &confined[..6]] {
            match tree.run(args) {
                ran if is_refused => {
                    assert!(refused(ran, "PERMISSION_DENIED").contains("your shell"))
                }
                ran => drop(ran.ok()),
            }
        }
        assert!(!tree.home().join("started").exists(), "{place} {setting:?}");
    }
}
