//! Decides one action on one file from plain values: the file now, and what the session was shown.
//!
//! The rule behind every branch: a session replaces only bytes that it was shown, and removes
//! another's change only after seeing it. Receipts leave here unsigned.

mod attempt;
mod case;
mod edit;
mod explain;
mod knowledge;
mod report;
mod request;
mod whole;

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::{Action, Edit},
    limits,
};
use onepen_text::{Budget, Document, Replacement};

pub(crate) use self::case::{Case, Decided, Fate, Past, Refused};
use self::request::Request;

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
    let mut edit = |request| edit::edit(case, now, document()?, &request, if_landed, if_refused);
    match action {
        Action::Create { .. } => Err(Code::AlreadyExists
            .refuse(format!("{path} exists already."), "Read it, then edit or write it.")
            .into()),
        Action::Edit { old, new, all, .. } => {
            edit(edits(vec![Replacement { old, new, all: *all }])?)
        }
        Action::Edits { edits: list, .. } => {
            let list =
                list.iter().map(|Edit { old, new, all }| Replacement { old, new, all: *all });
            edit(edits(list.collect())?)
        }
        Action::Patch { hunks, .. } if !hunks.is_empty() => edit(Request::Patch(hunks.into())),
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

fn edits(edits: Vec<Replacement>) -> Result<Request, Refusal> {
    Refusal::check_limit("The call", edits.len(), "edits", limits::EDITS_PER_FILE, "Split it.")?;
    let problem = match edits.iter().position(|edit| edit.old.is_empty()) {
        None if edits.is_empty() => "The list of edits is empty.".to_owned(),
        None => return Ok(Request::Edits(edits)),
        Some(_) if edits.len() == 1 => "The old text is empty.".to_owned(),
        Some(index) => format!("The old text of edit {} is empty.", index + 1),
    };
    Err(Code::InvalidArgument
        .refuse(problem, "Quote the text to replace, or use `write` for a whole file."))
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
