//! Which command made a change. No system says so, which leaves the time at which it was made.

use onepen_protocol::{WallMs, command::FOREGROUND};

use crate::shell::running::{Attribution, Command, HEAD_START, RunningCommands, ScanReason};

/// The command that answers for a change made at `changed`, if any does.
///
/// Every start and every end is a scan, so all that run now ran when the change was made. It is
/// the newest one's, unless another has ended right after it.
pub(super) fn attribute(
    running: &RunningCommands,
    reason: ScanReason,
    (changed, now): (WallMs, WallMs),
    same_family: impl Fn(&str, &str) -> bool,
) -> Option<Attribution> {
    // While no coordinator ran, nobody made a command background.
    let was_foreground = |command: &&Command| {
        reason != ScanReason::Restart
            || command.is_alone()
            || changed - command.stamped <= FOREGROUND.as_millis() as WallMs
    };
    let newest = running.foreground().rfind(was_foreground)?;
    let (since_start, until_end) = (changed - newest.stamped, now - changed);
    let command = match reason {
        ScanReason::End(ending)
            if until_end < since_start.min(HEAD_START.as_millis() as WallMs) =>
        {
            ending
        }
        _ => &newest.key,
    };
    let runs_it = |other: &Command| {
        newest.key == *command && newest.begin.inside.as_ref() == Some(&other.key.id)
    };
    let others = running
        .foreground()
        .filter(|other| !runs_it(other) && !same_family(&other.key.session, &command.session));
    let others = others.map(|other| other.key.session.clone()).collect();
    Some(Attribution { command: command.clone(), others })
}
