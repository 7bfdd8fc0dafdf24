//! Shows an agent, at the start of a turn, what came for it while it was idle.

use onepen_client::{Link, MARK, Start, quote};
use onepen_protocol::mail::{AckMail, FetchMail};

use super::invocation::Hook;

/// Under what every host passes from a hook to the model. The rest comes with a tool's reply.
const ROOM_BYTES: usize = 6_000;

impl Hook<'_> {
    /// Mail that cannot be had now stays with the coordinator.
    pub(super) fn mail(&self) -> Vec<String> {
        let link = Link::new(self.workspace.clone(), self.role(), Start::Never);
        let Ok(mail) = link.call(&FetchMail {}) else { return Vec::new() };
        let (mut lines, mut bytes) = (Vec::new(), 0);
        let mut fits = |text: String| {
            bytes += text.len();
            (bytes <= ROOM_BYTES).then(|| lines.push(text)).is_some()
        };
        let notices = mail.notices.iter().take_while(|it| fits(format!("{MARK} {}", it.text)));
        let notices = notices.map(|notice| notice.id).collect();
        let messages = mail.messages.iter().take_while(|message| fits(quote(message)));
        let shown = AckMail { notices, messages: messages.map(|message| message.id).collect() };
        if lines.is_empty() || link.call(&shown).is_err() { Vec::new() } else { lines }
    }
}
