//! `onepen log`: the journal's changes, newest first.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use jiff::{Timestamp, tz::TimeZone};
use onepen_client::list;
use onepen_protocol::{
    change::Outcome,
    printable,
    records::{ChangeRecord, ListChanges},
};

use crate::{
    here,
    output::{BAD, FAINT, NAME, WARN},
};

/// List the changes on record, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Only this session's changes and its subagents'; may be repeated
    #[arg(long, value_name = "NAME")]
    session: Vec<String>,
    /// Print one JSON object a change
    #[arg(long)]
    json: bool,
    /// Stop after this many changes
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Only changes to this file, or in this folder
    path: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (workspace, path) = match &args.path {
        Some(spelled) => here::locate(spelled)?,
        None => (here::workspace()?, None),
    };
    let wanted = args.limit.unwrap_or(usize::MAX);
    let mut listed = 0;
    // Asking about a workspace that has no journal must not give it one.
    let link = workspace.state_dir().map(|_| here::link(workspace));
    let mut request = ListChanges { sessions: args.session, path, before: None, limit: None };
    let mut stdout = anstream::stdout().lock();
    while let Some(link) = link.as_ref().filter(|_| listed < wanted) {
        let changes = link.call(&request)?.changes;
        let Some(oldest) = changes.last() else { break };
        request.before = Some(oldest.seq);
        for change in changes.iter().take(wanted - listed) {
            let line = if args.json { serde_json::to_string(change)? } else { describe(change) };
            match writeln!(stdout, "{line}") {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    return Ok(ExitCode::SUCCESS);
                }
                written => written?,
            }
            listed += 1;
        }
    }
    if listed == 0 && !args.json {
        anstream::eprintln!("No changes are on record.");
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(change: &ChangeRecord) -> String {
    let at = Timestamp::from_millisecond(change.at).unwrap_or_default();
    let at = at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S");
    let paths = match &change.files[..] {
        [file] if let Some(from) = &file.from => format!("{from} -> {}", file.path),
        _ => list(&change.paths),
    };
    let code = change.refusal.as_ref().map(|refusal| format!(": {}", refusal.code));
    let outcome = match change.outcome {
        Outcome::Applied => String::new(),
        Outcome::Rejected => format!("  {WARN}rejected{}{WARN:#}", code.unwrap_or_default()),
        Outcome::Unknown => format!("  {BAD}outcome unknown{BAD:#}"),
    };
    let [id, session, kind] =
        [&change.id, &change.session, &change.kind].map(|text| printable(text));
    format!("{id}  {FAINT}{at}{FAINT:#}  {NAME}{session:<14}{NAME:#}  {kind:<6}  {paths}{outcome}")
}
