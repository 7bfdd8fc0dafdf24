//! Decides one action on one file from plain values: the file now, and what the session was shown.
//!
//! The rule behind every branch: a session replaces only bytes that it was shown, and removes
//! another's change only after seeing it. Receipts leave here unsigned.

mod edit;
mod knowledge;
mod report;
mod whole;

use onepen_protocol::{
    Code, Ranges, Refusal, Version, WorkspacePath,
    change::{Action, Shown, Texts},
    read::{Basis, Receipt},
};
use onepen_text::{Budget, Document, Encoding, Unencodable};

use onepen_journal::{contents::Blob, history::Authors};

use crate::target;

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
    pub shown: Option<Shown>,
    pub texts: Option<Texts>,
}

pub(crate) struct Refused {
    pub refusal: Refusal,
    pub shown: Vec<Shown>,
}

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, shown: Vec::new() }
    }
}

/// A reply shows lines for the files that land or for those that are refused, never for both, so
/// each kind has the whole room.
pub(crate) fn decide(
    case: &Case,
    action: &Action,
    if_landed: &mut Budget,
    if_refused: &mut Budget,
) -> Result<Decided, Refused> {
    let path = case.path;
    let Some(now) = case.now else {
        return match (case.receipts.last(), action) {
            (Some(newest), _) => Err(gone(path, case.past.fate(newest.seq)?.as_ref()).into()),
            (None, Action::Create { content, .. } | Action::Write { content, .. }) => {
                Ok(whole::create(case, content)?)
            }
            (None, _) => Err(not_found(path, case.past.fate(0)?.as_ref()).into()),
        };
    };
    let decoded = Document::decode(now.bytes(), case.encoding);
    let document = || {
        decoded.as_ref().map_err(|why| {
            Code::UnsupportedEncoding.refuse(
                format!("{path} is not text that onepen can change: {why}."),
                "If it is text in another encoding, ask the user to declare that under [encodings] in .onepen.toml.",
            )
        })
    };
    let mut edit = |request| edit::edit(case, now, document()?, request, if_landed, if_refused);
    match action {
        Action::Create { .. } => Err(Code::AlreadyExists
            .refuse(format!("{path} exists already."), "Read it, then edit or write it.")
            .into()),
        Action::Edit { old, .. } if old.is_empty() => Err(Code::InvalidArgument
            .refuse(
                "The old text is empty.",
                "Quote the text to replace, or use `write` for a whole file.",
            )
            .into()),
        Action::Edit { old, new, all, .. } => edit(edit::Request::Edit { old, new, all: *all }),
        Action::Patch { hunks, .. } if !hunks.is_empty() => edit(edit::Request::Patch(hunks)),
        Action::Write { content, .. } => {
            whole::write(case, now, document()?, content, if_landed, if_refused)
        }
        Action::Patch { .. } | Action::Rename { .. } => {
            whole::rename(case, now, decoded.as_ref().ok(), if_refused)
        }
        Action::Delete { expect, .. } => {
            whole::delete(case, now, decoded.as_ref().ok(), expect.as_deref(), if_refused)
        }
    }
}

/// Whether an action leaves the file's bytes alone and only gives it another name.
pub(crate) fn only_moves(action: &Action) -> bool {
    matches!(action, Action::Rename { .. })
        || matches!(action, Action::Patch { hunks, .. } if hunks.is_empty())
}

pub(crate) fn not_found(path: &WorkspacePath, fate: Option<&Fate>) -> Refusal {
    let (why, hint) = match fate {
        Some((who, Some(to))) => (format!(": {who} renamed it to {to}"), "Read it there."),
        Some((who, None)) => (format!(": {who} deleted it"), "Use `write` if it should be there."),
        None => (String::new(), "Check the path, or use `write` to create it."),
    };
    Code::NotFound.refuse(format!("{path} does not exist{why}."), hint)
}

fn gone(path: &WorkspacePath, fate: Option<&Fate>) -> Refusal {
    let anew = format!("To make it anew, read {path} first, which finds it absent.");
    match fate {
        Some((who, Some(to))) => Code::VersionConflict.refuse(
            format!("{who} renamed {path} to {to} since you read it."),
            format!("Read it there. {anew}"),
        ),
        Some((who, None)) => {
            Code::VersionConflict.refuse(format!("{who} deleted {path} since you read it."), anew)
        }
        None => Code::VersionConflict
            .refuse(format!("An outside program deleted or moved {path} since you read it."), anew),
    }
}

impl Case<'_> {
    fn receipt(&self, version: Version, ranges: Ranges, basis: Basis) -> Receipt {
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
    fn blob(&self, encoded: Result<Vec<u8>, Unencodable>) -> Result<Blob, Refusal> {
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

    fn texts(&self, before: Option<&str>, after: Option<&str>) -> Option<Texts> {
        self.with_texts
            .then(|| Texts { before: before.map(str::to_owned), after: after.map(str::to_owned) })
    }
}
