//! What a decision is made from, and what it gives.

use onepen_journal::{contents::Blob, history::Authors};
use onepen_protocol::{
    Code, Ranges, Refusal, Version, WorkspacePath,
    change::{Shown, Texts},
    read::{Basis, Receipt},
};
use onepen_text::{Encoding, Unencodable};

use crate::target;

/// A refusal takes in other files' until it is this long.
const REFUSAL_BYTES: usize = 4_000;
const MORE_FILES: &str = " More files are refused too.";

/// Who took a file away, and where to, if they moved it.
pub(crate) type Fate = (String, Option<WorkspacePath>);

/// What is on record of the file. It is asked only when the file has moved on or a call is refused.
pub(crate) trait Past {
    fn contents(&self, version: Version) -> Option<Blob>;
    /// Keeps bytes that a refusal gives a receipt for.
    fn keep(&self, blob: &Blob);
    /// Who has changed the file since it had this version at this seq.
    fn authors(&self, since: (u64, Version), now: Version) -> Result<Authors, Refusal>;
    fn fate(&self, since: u64) -> Result<Option<Fate>, Refusal>;
    /// Another session that has changed the file in the past hour.
    fn recent_author(&self) -> Result<Option<String>, Refusal>;
    /// Whether a session may see the file's lines only by reading it.
    fn is_secret(&self) -> bool;
}

pub(crate) struct Case<'a> {
    pub path: &'a WorkspacePath,
    pub now: Option<&'a Blob>,
    /// This incarnation's receipts for the path, oldest first.
    pub receipts: &'a [&'a Receipt],
    pub past: &'a dyn Past,
    /// The change's own.
    pub seq: u64,
    pub encoding: Option<Encoding>,
    pub merge: bool,
    pub max_bytes: u64,
    pub with_texts: bool,
    /// The model may have planned the call before it got the replies that showed it lines.
    pub planned_early: bool,
}

#[derive(Default)]
pub(crate) struct Decided {
    /// The file's new bytes. `None` if it is only moved or deleted.
    pub content: Option<Blob>,
    pub places: usize,
    pub line: Option<usize>,
    pub receipts: Vec<Receipt>,
    /// The bytes behind those receipts.
    pub views: Vec<Blob>,
    pub shown: Vec<Shown>,
    pub texts: Option<Texts>,
}

impl Decided {
    /// Adds what the parser says of a change. A session's own change is never refused for that.
    pub(super) fn review(&mut self, case: &Case, before: &str, after: &str) {
        if let Some(line) = onepen_syntax::review(case.path.as_str(), before, after).broke_at {
            self.warn(case, &format!("parsed before, and now has a syntax error at line {line}."));
        }
    }

    pub(super) fn warn(&mut self, case: &Case, predicate: &str) {
        let text = format!("Warning: {} {predicate}", case.path);
        self.shown.push(Shown { path: case.path.clone(), text, receipt: None });
    }
}

pub(crate) struct Refused {
    pub refusal: Refusal,
    pub shown: Vec<Shown>,
}

impl Refused {
    /// Adds the refusal of another file of the same change, so that one retry can mend them all.
    pub(crate) fn add(&mut self, more: Self) {
        let Refusal { message, hint, .. } = &mut self.refusal;
        if message.len() < REFUSAL_BYTES {
            *message = format!("{message} {}", more.refusal.message);
            if !hint.contains(&more.refusal.hint) {
                *hint = format!("{hint} {}", more.refusal.hint);
            }
        } else if !message.ends_with(MORE_FILES) {
            message.push_str(MORE_FILES);
        }
        self.shown.extend(more.shown);
    }
}

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, shown: Vec::new() }
    }
}

impl Case<'_> {
    pub(super) fn receipt(&self, version: Version, ranges: Ranges, basis: Basis) -> Receipt {
        Receipt {
            path: self.path.clone(),
            version,
            ranges,
            basis,
            seq: self.seq,
            origin: None,
            signature: String::new(),
        }
    }

    /// Takes encoded text as the file's new bytes.
    pub(super) fn blob(&self, encoded: Result<Vec<u8>, Unencodable>) -> Result<Blob, Refusal> {
        let path = self.path;
        let bytes = encoded.map_err(|why| {
            Code::UnsupportedEncoding.refuse(
                format!("The new text cannot be stored in {path}: {why}."),
                "Leave that character out, or write it as an escape.",
            )
        })?;
        match bytes.len() as u64 {
            size if size > self.max_bytes => Err(target::too_large(path, size, self.max_bytes)),
            _ => Ok(Blob::new(bytes)),
        }
    }

    pub(super) fn texts(&self, before: Option<&str>, after: Option<&str>) -> Option<Texts> {
        self.with_texts
            .then(|| Texts { before: before.map(str::to_owned), after: after.map(str::to_owned) })
    }
}
