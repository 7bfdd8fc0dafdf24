//! The changes to a guard's settings that are not put back.

use onepen_ownership::Lines;
use onepen_protocol::{GuardFiles, WorkspacePath};

/// `heads` are what `HEAD` has at the path before the command and after it.
pub(super) fn may_stand(
    files: &GuardFiles,
    path: &WorkspacePath,
    [before, after]: [Option<&[u8]>; 2],
    heads: [Option<&[u8]>; 2],
) -> bool {
    let is_committed = match (after, heads) {
        (Some(after), [_, Some(head)]) => Lines::new(after).same_as(&Lines::new(head)),
        (None, [Some(_), None]) => true,
        _ => false,
    };
    // A set-up is kept out of commits, so what `HEAD` has would switch the guard off.
    let unguards = path.file_name() != ".onepen.toml"
        && names_onepen(before)
        && !names_onepen(after)
        && !names_onepen(heads[0]);
    // A host may save "don't ask again" between a command's checkpoint and its start.
    (is_committed && !unguards) || (files.only_approves)(path.as_str(), [before, after])
}

fn names_onepen(settings: Option<&[u8]>) -> bool {
    String::from_utf8_lossy(settings.unwrap_or_default()).contains("onepen")
}
