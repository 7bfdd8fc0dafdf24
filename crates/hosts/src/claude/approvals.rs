//! What Claude Code itself writes to its local settings when the user says "don't ask again".

use serde_json::{Map, Value};

pub fn are_all_that_differs([before, after]: [Option<&[u8]>; 2]) -> bool {
    let rest = without_approvals(before.unwrap_or(b"{}"));
    rest.is_some() && rest == after.and_then(without_approvals)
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
