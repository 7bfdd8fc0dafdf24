//! `onepen adopt`: gives uncommitted work to another owner.

use std::process::ExitCode;

use onepen_client::{Cancel, count, new_id};
use onepen_protocol::{
    history::{Adopt, Adopted},
    printable,
};

use super::{link, locate_all, missing, or_own, person, print};
use crate::output::GOOD;

/// Make another's work, or some changes, a session's own
///
/// The work is then that session's for certain, to diff, undo and commit. No file changes. The name
/// `person` stands for you. The adoption is on record, and can be undone.
#[derive(clap::Args)]
pub struct Args {
    /// The new owner [default: the session that runs the command]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Take all the uncommitted work of this session and its subagents
    #[arg(
        long,
        value_name = "OTHER",
        required_unless_present = "changes",
        conflicts_with = "changes"
    )]
    from: Option<String>,
    /// Take these changes, by their ids as `onepen log` shows them
    #[arg(value_name = "CHANGE")]
    changes: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Only these files or folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

pub fn run(Args { session, from, changes, json, paths }: Args) -> anyhow::Result<ExitCode> {
    let Some(session) = or_own(Vec::from_iter(session)).pop() else {
        return Err(missing("adopt", "name the new owner with --session NAME"));
    };
    let (workspace, paths) = locate_all(&paths)?;
    let request = Adopt { id: new_id(), session, from, changes, paths };
    let link = link(workspace)?;
    person::notice_if_named(&link, request.from.as_slice())?;
    let adopted = link.change(&request.id, &request, &Cancel::default())?;
    print(|out| {
        if json {
            return writeln!(out, "{}", serde_json::json!(adopted));
        }
        let Adopted { id, paths } = &adopted;
        paths.iter().try_for_each(|path| writeln!(out, "{path}"))?;
        let (owner, files) = (printable(&request.session), count(paths.len(), "file"));
        writeln!(
            out,
            "{GOOD}Adopted{GOOD:#} by {owner}, in {files}. To give it back: onepen undo {id}"
        )
    })
}
