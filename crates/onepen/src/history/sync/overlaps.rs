//! Says whose lines stand in a sync's way, and how to go on.

use std::collections::BTreeSet;

use onepen_client::{Link, list};
use onepen_protocol::{
    Code, Refusal, argument,
    branches::Overlap,
    history::{Blame, ListWork, Run},
    printable,
    records::{OUTSIDE, PERSON},
};

use crate::{history::merge_in::place, output::path_argument};

/// How many files are listed.
const LISTED: usize = 20;

pub(super) fn refusal(
    link: &Link,
    overlaps: &[Overlap],
    upstream: &str,
) -> Result<Refusal, Refusal> {
    let Places { lines: places, sessions, paths } = Places::of(link, overlaps)?;
    Ok(Code::VersionConflict.refuse(
        format!("Nothing was changed. {upstream} has changed what is uncommitted here:{places}"),
        format!(
            "`git diff HEAD...{upstream} -- {paths}` shows upstream's side. `onepen sync --keep` takes all the rest, \
             and leaves these lines as uncommitted work over upstream's. To take upstream's instead, \
             run `onepen undo {sessions} -- {paths}` first; that can be undone."
        ),
    ))
}

pub(super) fn refusal_to_undo(link: &Link, overlaps: &[Overlap]) -> Result<Refusal, Refusal> {
    let Places { lines, sessions, paths } = Places::of(link, overlaps)?;
    Ok(Code::VersionConflict.refuse(
        format!("Nothing was undone. Later work builds on the sync:{lines}"),
        format!("Undo that work first, with `onepen undo {sessions} -- {paths}`."),
    ))
}

struct Places {
    /// One for each file, with the owners of its lines.
    lines: String,
    /// As arguments of a command.
    sessions: String,
    paths: String,
}

impl Places {
    fn of(link: &Link, overlaps: &[Overlap]) -> Result<Self, Refusal> {
        let working = link.call(&ListWork::default())?.work;
        let (mut message, mut owners) = (String::new(), BTreeSet::new());
        for overlap in overlaps.iter().take(LISTED) {
            let meets = |run: &Run| {
                let end = run.line + run.text.lines().count();
                overlap.lines.iter().any(|lines| lines.start < end && run.line < lines.end)
            };
            // A file that is gone or no text has no lines to ask about.
            let runs = link
                .call(&Blame { path: overlap.path.clone() })
                .map(|it| it.runs)
                .unwrap_or_default();
            let mut names: BTreeSet<_> =
                runs.into_iter().filter(meets).filter_map(|run| run.session).collect();
            if names.is_empty() {
                let in_file = working
                    .iter()
                    .filter(|it| it.files.iter().any(|file| file.path == overlap.path));
                names.extend(in_file.map(|it| it.session.clone()));
            }
            if names.remove(OUTSIDE) || names.is_empty() {
                names.insert(PERSON.to_owned());
            }
            message +=
                &format!("\n  {} ({})", place(overlap), list(names.iter().map(|it| printable(it))));
            owners.extend(names);
        }
        if overlaps.len() > LISTED {
            message += &format!("\n  and {} more files", overlaps.len() - LISTED);
        }
        let sessions = owners.iter().map(|name| format!("--session {}", argument(name)));
        let paths = overlaps
            .iter()
            .take(LISTED)
            .map(|overlap| path_argument(link.workspace(), &overlap.path));
        Ok(Self {
            lines: message,
            sessions: Vec::from_iter(sessions).join(" "),
            paths: Vec::from_iter(paths).join(" "),
        })
    }
}
