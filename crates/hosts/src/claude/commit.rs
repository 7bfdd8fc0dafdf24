//! Gives onepen's `commit` the approval that Claude Code would give `git commit`.

use globset::Glob;
use onepen_protocol::printable;

use super::rules::Rules;
use crate::hook::call::{GIT_COMMIT, not_permitted};
use crate::hook::event::{Decision, Event};

pub fn decide(rules: &Rules, event: &Event) -> Decision {
    if event.permission_mode == "plan" {
        return not_permitted("Claude Code is in plan mode.");
    }
    if rules.lacks(event, &["Bash", "PowerShell"]) {
        return not_permitted("This agent has been given no shell that may commit.");
    }
    let says = |list| {
        let rule = rules.in_force(list).find(|rule| covers_git_commit(rule))?;
        Some(printable(&format!("Claude Code's rule {rule} covers `git commit`.")))
    };
    match (says("deny"), says("ask")) {
        (Some(why), _) => not_permitted(why),
        (_, Some(why)) => Decision::Ask(why),
        _ if says("allow").is_some() || rules.allows_all_in_sandbox() => Decision::Allow,
        _ => Decision::Leave,
    }
}

/// In a rule, `*` stands for any text, and so does a last `:*`.
fn covers_git_commit(rule: &str) -> bool {
    let Some(pattern) = rule.strip_prefix("Bash(").and_then(|it| it.strip_suffix(')')) else {
        return rule == "Bash";
    };
    let pattern = pattern.strip_suffix(":*").map_or(pattern.into(), |start| format!("{start} *"));
    let parts: Vec<_> = pattern.split('*').map(globset::escape).collect();
    Glob::new(&parts.join("*")).is_ok_and(|rule| rule.compile_matcher().is_match(GIT_COMMIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_counts_if_it_covers_a_commit_with_any_message() {
        for rule in
            ["Bash", "Bash(*)", "Bash(git:*)", "Bash(git commit:*)", "Bash(git commit -m *)"]
        {
            assert!(covers_git_commit(rule), "{rule}");
        }
        for rule in
            ["Edit", "Bash(git)", "Bash(git push:*)", "Bash(git commit --amend *)", "Bash(gi:*)"]
        {
            assert!(!covers_git_commit(rule), "{rule}");
        }
    }
}
