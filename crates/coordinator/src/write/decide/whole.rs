//! The actions on a whole file: create, write, rename and delete.

use onepen_protocol::{
    Code, Ranges, Refusal, printable,
    read::{Basis, Receipt},
};
use onepen_text::{
    Budget, Diff, Document, conform, doubt, encode_new, name_lines, placeholder, same_lines,
};

use super::{
    case::{Case, Decided, Refused},
    knowledge::{Base, Knowledge, recall},
    report::READ_AGAIN,
};
use onepen_journal::contents::Blob;

const REDO_WRITE: &str =
    "Read the file again and redo the write on what it returns, or make your change with `edit`.";
/// How much of a line a refusal quotes.
const QUOTED_BYTES: usize = 100;

pub(super) fn create(case: &Case, content: &str) -> Result<Decided, Refusal> {
    let blob = case.blob(encode_new(content, case.encoding))?;
    let length =
        Document::decode(blob.bytes(), case.encoding).map_or(0, |document| document.text().len());
    Ok(written(case, blob, length, None, content))
}

/// A file that is all the session's own text, which is `length` long.
fn written(case: &Case, blob: Blob, length: usize, before: Option<&str>, after: &str) -> Decided {
    Decided {
        receipts: vec![case.receipt(blob.version(), Ranges::of(0..length), Basis::View)],
        views: vec![blob.clone()],
        content: Some(blob),
        texts: case.texts(before, Some(after)),
        ..Decided::default()
    }
}

pub(super) fn write(
    case: &Case,
    now: &Blob,
    document: &Document,
    content: &str,
    if_landed: &mut Budget,
    if_refused: &mut Budget,
) -> Result<Decided, Refused> {
    let text = document.text();
    let earlier = recall(case, now, text);
    let knowledge = Knowledge::new(case, now, text, &earlier);
    if knowledge.view_is_current() {
        let new = conform(text, content);
        check_not_abridged(case, text, &new)?;
        let blob = case.blob(document.encode(&new))?;
        let mut decided = written(case, blob, new.len(), Some(text), &new);
        decided.review(case, text, &new);
        warn_if_doubtful(&mut decided, case, text, &new);
        return Ok(decided);
    }
    let Some(view) = knowledge.stale_view() else {
        return Err(match knowledge.lost_view {
            Some(view) => knowledge.base_is_gone(view)?,
            None => {
                unread(&knowledge, &knowledge.current.view, "Writing replaces all of it.").into()
            }
        });
    };
    if !case.merge || knowledge.is_foreign(view)? {
        return Err(knowledge.conflict(view, None, REDO_WRITE, if_refused)?);
    }
    let mine = conform(view.text, content);
    check_not_abridged(case, view.text, &mine)?;
    let merged = match onepen_syntax::merge(case.path.as_str(), [view.text, &mine, text]) {
        Ok(merged) => merged,
        Err(rejection) => return Err(knowledge.rejected(view, &rejection, REDO_WRITE, if_refused)?),
    };
    // Lines added at either end touch none of another's, but make no sense once the file that
    // they were added to has been replaced by another.
    if merged != text && merged != mine && is_all_gone(view) {
        return Err(knowledge.conflict(view, None, REDO_WRITE, if_refused)?);
    }
    let blob = case.blob(document.encode(&merged))?;
    let mut decided = written(case, blob.clone(), merged.len(), Some(text), &merged);
    decided.review(case, text, &merged);
    warn_if_doubtful(&mut decided, case, view.text, &mine);
    if mine != merged {
        // The view is what the session wrote, so that its next write keeps the others' work too.
        let (wrote, diff) = (case.blob(document.encode(&mine))?, Diff::new(&mine, &merged));
        let carried =
            case.receipt(blob.version(), diff.carry(&Ranges::of(0..mine.len())), Basis::Carried);
        decided.receipts = vec![view.grown(&wrote, Ranges::of(0..mine.len())), carried];
        decided.views.push(wrote);
        decided.shown.extend(knowledge.show_diff(
            view.receipt,
            &diff,
            blob.version(),
            0,
            if_landed,
        )?);
    }
    Ok(decided)
}

/// Refuses content in which a comment stands for lines that are meant to stay.
fn check_not_abridged(case: &Case, old: &str, new: &str) -> Result<(), Refusal> {
    let Some((line, lost)) = placeholder(old, new) else { return Ok(()) };
    let line = printable(&line[..line.floor_char_boundary(QUOTED_BYTES)]);
    Err(Code::InvalidArgument.refuse(
        format!(
            "A write replaces all of {}, so \"{line}\" would take the place of {lost} lines.",
            case.path
        ),
        "Send the whole file, or use `edit`, which can also remove lines.",
    ))
}

fn warn_if_doubtful(decided: &mut Decided, case: &Case, old: &str, new: &str) {
    if let Some(doubt) = doubt(old, new) {
        decided.warn(case, &format!("{doubt}. A write replaces the whole file with its content."));
    }
}

/// Whether none of a view's non-blank lines is left in the file.
fn is_all_gone(view: &Base) -> bool {
    let changed: Ranges = view.diff().hunks().iter().map(|hunk| hunk.old.clone()).collect();
    changed.missing(&(0..view.text.len())).iter().all(|kept| view.text[kept].trim().is_empty())
}

pub(super) fn rename(
    case: &Case,
    now: &Blob,
    document: Option<&Document>,
    room: &mut Budget,
) -> Result<Decided, Refused> {
    let text = document.map_or("", Document::text);
    let earlier = recall(case, now, text);
    check_read(&Knowledge::new(case, now, text, &earlier), "rename", room)?;
    // What the session knew goes with the file.
    let moved = |&receipt: &&Receipt| Receipt {
        seq: if receipt.version == now.version() { case.seq } else { receipt.seq },
        ..receipt.clone()
    };
    Ok(Decided { receipts: case.receipts.iter().map(moved).collect(), ..Decided::default() })
}

pub(super) fn delete(
    case: &Case,
    now: &Blob,
    document: Option<&Document>,
    expect: Option<&str>,
    room: &mut Budget,
) -> Result<Decided, Refused> {
    let (path, text) = (case.path, document.map_or("", Document::text));
    let earlier = recall(case, now, text);
    let knowledge = Knowledge::new(case, now, text, &earlier);
    check_read(&knowledge, "delete", room)?;
    if expect
        .is_some_and(|expect| !same_lines(expect.strip_prefix('\u{feff}').unwrap_or(expect), text))
    {
        return Err(Code::PatchPreconditionFailed
            .refuse(format!("{path} does not hold the lines that the patch deletes."), READ_AGAIN)
            .into());
    }
    let known = knowledge.current.view.union(&knowledge.current.carried);
    if !known.covers(&(0..text.len()))
        && let Some(author) = case.past.recent_author()?
    {
        return Err(
            unread(&knowledge, &known, &format!("{author} changed it in the past hour.")).into()
        );
    }
    Ok(Decided { texts: case.texts(document.map(Document::text), None), ..Decided::default() })
}

/// Whether the session has read some of the file as it is now.
fn check_read(knowledge: &Knowledge, verb: &str, room: &mut Budget) -> Result<(), Refused> {
    if knowledge.current.was_read {
        return Ok(());
    }
    let hint = format!("Read it, and {verb} it then if you still mean to.");
    let newest = knowledge.case.receipts.iter().rfind(|receipt| receipt.basis != Basis::Shown);
    Err(match (newest, knowledge.bases.first()) {
        (None, _) => Code::ReadRequired
            .refuse(format!("You have not read {}.", knowledge.case.path), hint)
            .into(),
        (Some(_), Some(base)) if !knowledge.text.is_empty() => {
            knowledge.conflict(base, None, &hint, room)?
        }
        (Some(newest), _) => knowledge.base_is_gone(newest)?,
    })
}

/// `READ_REQUIRED`, naming the lines of the file that are not `known`.
fn unread(knowledge: &Knowledge, known: &Ranges, why: &str) -> Refusal {
    let (path, text) = (knowledge.case.path, knowledge.text);
    let (what, hint) = match known.is_empty() {
        true if knowledge.case.receipts.is_empty() => {
            (path.to_string(), "Read it, then repeat the call.")
        }
        true => (format!("{path} as it is now"), "Read all of it, then repeat the call."),
        false => (
            format!("{} of {path}", name_lines(text, &known.missing(&(0..text.len())))),
            "Read the rest, then repeat the call.",
        ),
    };
    Code::ReadRequired.refuse(format!("You have not read {what}. {why}"), hint)
}
