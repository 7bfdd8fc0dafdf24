//! The changes to a guard's settings that are not put back.

use onepen_ownership::Lines;
use onepen_protocol::WorkspacePath;
use serde_json::{Map, Value};

/// Where Claude Code saves "don't ask again", between a command's checkpoint and its start.
const APPROVALS: &str = ".claude/settings.local.json";

/// `heads` are what `HEAD` has at the path before the command and after it.
pub(super) fn may_stand(
    path: &WorkspacePath,
    [before, after]: [Option<&[u8]>; 2],
    heads: [Option<&[u8]>; 2],
) -> bool {
    let is_committed = match (after, heads) {
        (Some(after), [_, Some(head)]) => Lines::new(after).same_as(&Lines::new(head)),
        (None, [Some(_), None]) => true,
        _ => false,
    };
    let only_approves = || {
        let rest = without_approvals(before.unwrap_or(b"{}"));
        rest.is_some() && rest == after.and_then(without_approvals)
    };
    // A set-up is kept out of commits, so what `HEAD` has would switch the guard off.
    let unguards = path.file_name() != ".onepen.toml"
        && names_onepen(before)
        && !names_onepen(after)
        && !names_onepen(heads[0]);
    (is_committed && !unguards) || (path.as_str() == APPROVALS && only_approves())
}

fn names_onepen(settings: Option<&[u8]>) -> bool {
    String::from_utf8_lossy(settings.unwrap_or_default()).contains("onepen")
}

fn without_approvals(settings: &[u8]) -> Option<Map<String, Value>> {
    let mut settings: Map<_, _> = serde_json::from_slice(settings).ok()?;
    let permissions = settings.entry("permissions").or_insert(Map::new().into());
    permissions.as_object_mut()?.retain(|key, rules| {
        !["allow", "additionalDirectories"].contains(&key.as_str())
            && !rules.as_array().is_some_and(Vec::is_empty)
    });
    Some(settings)
}
