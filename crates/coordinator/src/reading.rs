//! Reads: one stable snapshot gives the version, the text shown and the receipt.

use onepen_protocol::{
    Code, Ranges, Refusal, WorkspacePath, limits,
    read::{Basis, Content, FileRead, ReadFile, Receipt},
};
use onepen_text::{Budget, Document, Want};

use crate::{Coordinator, commands::Touch, decide, journal::history, rpc::Caller, target};

impl Coordinator {
    pub(crate) fn read_file(
        &self,
        caller: &Caller,
        request: ReadFile,
    ) -> Result<FileRead, Refusal> {
        let ReadFile { path, offset, limit, byte_range, max_bytes, max_lines } = request;
        let want = match byte_range {
            None => Want::Lines { offset: offset.unwrap_or(1), limit },
            Some(range) if offset.is_none() && limit.is_none() => Want::RawBytes(range),
            Some(_) => {
                return Err(Code::InvalidArgument.refuse(
                    "A read takes lines or a byte range, not both.",
                    "Leave one of them out.",
                ));
            }
        };
        target::check_not_private(&path)?;
        let key = self.key(&path);
        self.thaw(|frozen| frozen.holds(&key));
        self.before_touching([&path], Touch::Read);
        let _hold = self.locks.take([key.clone()]);
        self.check_not_frozen(&key)?;
        let target = self.look_past_commands(&path)?;
        target.check_not_link()?;
        let Some(blob) = target.blob() else {
            self.saw(caller, key, true);
            return Err(self.not_found(&path));
        };

        let (content, range, complete) =
            match Document::decode(blob.bytes(), self.settings.encoding_of(&path)) {
                Ok(document) => {
                    let budget = Budget {
                        bytes: max_bytes.unwrap_or(usize::MAX).min(limits::REPLY_BYTES),
                        lines: max_lines.unwrap_or(usize::MAX).clamp(1, limits::REPLY_LINES),
                    };
                    let (window, range) = document.window(want, budget)?;
                    self.views.lock().keep(blob.clone());
                    let complete = range.len() == document.text().len();
                    (Content::Text(window), range, complete)
                }
                Err(why) => (Content::Opaque(why.to_string()), 0..0, true),
            };
        let version = blob.version();
        let mut receipt = Receipt {
            path,
            version,
            ranges: Ranges::of(range),
            basis: Basis::View,
            seq: self.last_seq(),
            origin: None,
            signature: String::new(),
        };
        receipt.signature = self.signer.receipt(caller.incarnation.unwrap_or(0), &receipt);
        let claim = {
            let room = self.room();
            room.claims
                .covering(&key)
                .map(|(key, claim)| room.claim_info(key, claim, self.clock.now()))
        };
        self.saw(caller, key, complete);
        Ok(FileRead { version, size: blob.bytes().len(), content, receipt, complete, claim })
    }

    /// Signs the caller up for notices of a file. If it is now `up_to_date`, it needs no older one.
    pub(crate) fn saw(&self, caller: &Caller, key: String, up_to_date: bool) {
        if let Ok(presence) = self.room.lock().own(caller) {
            if up_to_date {
                presence.notices.clear(&key);
            }
            presence.notices.watch(key);
        }
    }

    fn not_found(&self, path: &WorkspacePath) -> Refusal {
        let fate = self.journal.read(|db| history::fate(db, path, 0)).ok().flatten();
        decide::not_found(path, fate.as_ref())
    }
}
