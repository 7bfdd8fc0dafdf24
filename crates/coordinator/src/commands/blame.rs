//! Which command made a change. No system says so, which leaves the time at which it was made.

use onepen_protocol::{WallMs, command::FOREGROUND};

use super::{
    floor::{Command, Floor, HEAD_START, Key},
    survey::Occasion,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Blame {
    pub command: Key,
    /// Another session's command was running too.
    pub uncertain: bool,
}

/// The command that answers for a change made at `changed`, if any does.
///
/// Every start and every end is a survey, so all that run now ran when the change was made. It is
/// the newest one's, unless another has ended right after it.
pub(super) fn blame(
    floor: &Floor,
    occasion: Occasion,
    changed: WallMs,
    are_kin: impl Fn(&str, &str) -> bool,
) -> Option<Blame> {
    // While no coordinator ran, nobody made a command background.
    let was_foreground = |command: &&Command| {
        occasion != Occasion::Restart
            || command.is_alone()
            || changed - command.stamped <= FOREGROUND.as_millis() as WallMs
    };
    let newest = floor.foreground().rfind(was_foreground)?;
    let (since_start, until_end) = (changed - newest.stamped, onepen_tree::now() - changed);
    let command = match occasion {
        Occasion::End(ending) if until_end < since_start.min(HEAD_START.as_millis() as WallMs) => {
            ending
        }
        _ => &newest.key,
    };
    let runs_it = |other: &Command| {
        newest.key == *command && newest.begin.inside.as_ref() == Some(&other.key.id)
    };
    let uncertain = floor
        .foreground()
        .any(|other| !runs_it(other) && !are_kin(&other.key.session, &command.session));
    Some(Blame { command: command.clone(), uncertain })
}
