//! Says whose lines stand in a sync's way, and how to go on.

use std::collections::BTreeSet;

use onepen_client::{Link, list};
use onepen_protocol::{
    Code, Refusal,
    branches::Overlap,
    history::{Blame, ListWork, Run},
    printable,
    records::{OUTSIDE, PERSON},
};

use crate::history::merge_in::place;

/// How many files are listed.
const LISTED: usize = 20;

pub(super) fn refusal(
    link: &Link,
    overlaps: &[Overlap],
    upstream: &str,
) -> Result<Refusal, Refusal> {
    let places = places(link, overlaps)?;
    Ok(Code::VersionConflict.refuse(
        format!("Nothing was changed. {upstream} has changed what is uncommitted here:{places}"),
        format!(
            "`git diff HEAD...{upstream} -- PATH` shows upstream's side. `onepen sync --keep` takes all the rest, \
             and leaves these lines as uncommitted work over upstream's. To take upstream's instead, \
             run `onepen undo --session NAME -- PATH` first; that can be undone."
        ),
    ))
}

pub(super) fn refusal_to_undo(link: &Link, overlaps: &[Overlap]) -> Result<Refusal, Refusal> {
    Ok(Code::VersionConflict.refuse(
        format!("Nothing was undone. Later work builds on the sync:{}", places(link, overlaps)?),
        "Undo that work first, with `onepen undo --session NAME -- PATH`.",
    ))
}

/// A line for each file, with the owners of the lines.
fn places(link: &Link, overlaps: &[Overlap]) -> Result<String, Refusal> {
    let (working, mut message) = (link.call(&ListWork::default())?.work, String::new());
    for overlap in overlaps.iter().take(LISTED) {
        let meets = |run: &Run| {
            let end = run.line + run.text.lines().count();
            overlap.lines.iter().any(|lines| lines.start < end && run.line < lines.end)
        };
        // A file that is gone or no text has no lines to ask about.
        let runs =
            link.call(&Blame { path: overlap.path.clone() }).map(|it| it.runs).unwrap_or_default();
        let mut names: BTreeSet<_> =
            runs.into_iter().filter(meets).filter_map(|run| run.session).collect();
        if names.is_empty() {
            let in_file =
                working.iter().filter(|it| it.files.iter().any(|file| file.path == overlap.path));
            names.extend(in_file.map(|it| it.session.clone()));
        }
        let name = |name: &String| printable(if name == OUTSIDE { PERSON } else { name });
        let names = if names.is_empty() { PERSON.to_owned() } else { list(names.iter().map(name)) };
        message += &format!("\n  {} ({names})", place(overlap));
    }
    if overlaps.len() > LISTED {
        message += &format!("\n  and {} more files", overlaps.len() - LISTED);
    }
    Ok(message)
}
