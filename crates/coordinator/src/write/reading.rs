//! Reads: one stable snapshot gives the version, the text shown and the receipt.

use onepen_protocol::{
    Code, Ranges, Refusal, WorkspacePath, limits,
    read::{Basis, Content, FileRead, ReadFile, Receipt},
};
use onepen_text::{Budget, Document, Want};

use onepen_journal::history;

use crate::{
    caller::Caller,
    failure::OrLog,
    settling::Touch,
    target,
    write::{decide, tools::Tools},
};

impl Tools {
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
        let key = self.shared.key(&path);
        self.writer.thaw(|frozen| frozen.holds(&key));
        self.settling.before_touching(&[&path], Touch::Read);
        let _hold = self.shared.locks.take([key.clone()]);
        self.writer.check_not_frozen(&key)?;
        let target = self.settling.look_past_commands(&path)?;
        target.check_not_link()?;
        let Some(blob) = target.blob() else {
            self.sessions.saw(caller, key, true);
            return Err(self.not_found(&path));
        };

        let (content, range, complete) =
            match Document::decode(blob.bytes(), self.shared.settings.encoding_of(&path)) {
                Ok(document) => {
                    let budget = Budget {
                        bytes: max_bytes.unwrap_or(usize::MAX).min(limits::REPLY_BYTES),
                        lines: max_lines.unwrap_or(usize::MAX).clamp(1, limits::REPLY_LINES),
                    };
                    let (window, range) = document.window(want, budget)?;
                    self.shared.views.lock().keep(blob.clone());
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
            seq: self.shared.last_seq(),
            origin: None,
            signature: String::new(),
        };
        receipt.signature = self.shared.signer.receipt(caller.incarnation.unwrap_or(0), &receipt);
        let claim = {
            let live = self.sessions.live();
            live.claims
                .covering(&key)
                .map(|(key, claim)| live.claim_info(key, claim, self.shared.clock.now()))
        };
        self.sessions.saw(caller, key, complete);
        Ok(FileRead { version, size: blob.bytes().len(), content, receipt, complete, claim })
    }

    fn not_found(&self, path: &WorkspacePath) -> Refusal {
        let fate = self
            .shared
            .journal
            .read(|db| history::fate(db, path, 0))
            .or_log("a file's fate was not read")
            .flatten();
        decide::not_found(path, fate.as_ref())
    }
}
