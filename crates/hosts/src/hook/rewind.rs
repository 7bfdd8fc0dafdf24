//! Notices a rewind in a host that has no event for it, by a turn that has no more before it than
//! an earlier one had.

use anyhow::Result;

use super::invocation::Hook;
use super::log::notes;

/// Left as a turn begins. The request that takes it is the agent's own, and no subagent's.
pub(super) const NEW_TURN: &str = "new-turn";

impl Hook<'_> {
    /// Before a model request: whether the conversation has lost its end since the last turn.
    pub(super) fn was_rewound(&self) -> Result<bool> {
        let (Some(length), Some(_)) =
            (self.host.conversation_length(self.event), self.log.take(NEW_TURN, ""))
        else {
            return Ok(false);
        };
        let earlier = self.log.look(notes::LENGTH, "").and_then(|it| it.parse::<usize>().ok());
        self.log.leave(notes::LENGTH, "", &length.to_string())?;
        Ok(earlier.is_some_and(|earlier| length <= earlier))
    }
}
