//! The methods for a person who watches: how far the records have got, and everybody's messages.

use onepen_protocol::{
    Code, Refusal,
    watch::{GetLatest, Latest, ListMessages, MESSAGES_PER_PAGE, Messages},
};

use onepen_journal::watch;

use crate::{caller::Caller, sessions::Sessions};

impl Sessions {
    pub(crate) fn latest(&self, _: &Caller, _: GetLatest) -> Result<Latest, Refusal> {
        Ok(self.shared.journal.read(watch::latest)?)
    }

    pub(crate) fn list_messages(
        &self,
        caller: &Caller,
        ListMessages { before, limit }: ListMessages,
    ) -> Result<Messages, Refusal> {
        if caller.session.is_some() {
            return Err(Code::PermissionDenied
                .refuse("Only a person may list messages.", "Call `fetchMail` for your own."));
        }
        let before = before.and_then(|id| id.try_into().ok()).unwrap_or(i64::MAX);
        let limit = limit.unwrap_or(usize::MAX).min(MESSAGES_PER_PAGE);
        Ok(Messages {
            messages: self.shared.journal.read(|db| watch::messages(db, before, limit))?,
        })
    }
}
