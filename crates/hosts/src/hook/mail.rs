//! Shows an agent what has come for it, at the start of a turn and with a command's result.

use onepen_client::{Link, Start, after_command, take_mail};
use onepen_protocol::command::Sort;

use super::invocation::Hook;

impl Hook<'_> {
    pub(super) fn mail(&self) -> Vec<String> {
        take_mail(&self.link())
    }

    /// For a call that the hooks have settled: also what may explain a failure.
    pub(super) fn after_command(&self) -> Vec<String> {
        let text = self.event.argument("command").filter(|_| self.event.sort() == Sort::Shell);
        let passed = text.and(self.host.has_passed(self.event));
        after_command(&self.link(), text.unwrap_or_default(), passed)
    }

    fn link(&self) -> Link {
        Link::new(self.workspace.clone(), self.role(), Start::Never)
    }
}
