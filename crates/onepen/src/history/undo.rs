//! `onepen undo`: takes back a change, or a session's.

use std::process::ExitCode;

use anstream::eprintln;
use onepen_client::{Cancel, count, new_id};
use onepen_protocol::{history::Undo, printable};

use super::{Named, Subject, link, missing, print, show};
use crate::output::{GOOD, STRONG};

/// Take back a change, or a session's uncommitted changes
///
/// Later work by others stays, also in the same file. If some of it overlaps, nothing changes and
/// the overlap is shown. The undo is a change too, and can be undone. It touches files only, never
/// git's commits or index.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Named { workspace, change, sessions, paths, uncertain } = args.subject.named()?;
    if change.is_none() && sessions.is_empty() {
        missing("undo", "name a change's id, or --session NAME; `onepen log` lists both");
    }
    let (link, dry_run) = (link(workspace)?, args.dry_run);
    let request = Undo { id: new_id(), change, sessions, paths, uncertain, dry_run };
    let undone = match dry_run {
        true => link.call(&request)?,
        false => link.change(&request.id, &request, &Cancel::default())?,
    };
    print(|out| {
        if args.json {
            return writeln!(out, "{}", serde_json::json!(undone));
        }
        for conflict in &undone.conflicts {
            let (change, reason) = (printable(&conflict.change), printable(&conflict.reason));
            writeln!(out, "{STRONG}{}{STRONG:#}, changed by {change}: {reason}", conflict.path)?;
            show::hunks(out, &conflict.hunks)?;
        }
        for file in undone.files.iter().filter(|_| undone.refusal.is_none()) {
            let from = file.from.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
            let counts = show::counts(file.effect, file.added, file.removed);
            match dry_run {
                true => show::diff(out, file)?,
                false => writeln!(out, "{from}{}{counts}", file.path)?,
            }
        }
        let files = count(undone.files.len(), "file");
        undone.id.iter().try_for_each(|id| {
            writeln!(out, "{GOOD}Undone{GOOD:#} in {files}. To bring it back: onepen undo {id}")
        })
    })?;
    show::uncertain(&undone.uncertain);
    if let Some(refusal) = undone.refusal {
        return Err(refusal.into());
    }
    if dry_run {
        eprintln!(
            "Nothing was changed. Without --dry-run, {} would.",
            count(undone.files.len(), "file")
        );
    }
    Ok(ExitCode::SUCCESS)
}
