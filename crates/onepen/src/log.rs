//! `onepen log`: the journal's changes, newest first.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use onepen_client::list;
use onepen_protocol::{
    change::Outcome,
    printable,
    records::{ChangeRecord, ListChanges},
};

use crate::{
    here, history,
    output::{BAD, FAINT, NAME, WARN},
};

/// The changes that a person is shown unless they ask for more. It is also the first page's size,
/// so that `| head` waits for no more.
const SHOWN: usize = 50;
/// What a line shows of a command's text.
const COMMAND_CHARS: usize = 50;

/// List the changes on record, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Only this session's changes and its subagents'; may be repeated
    #[arg(long, value_name = "NAME")]
    session: Vec<String>,
    /// Print one JSON object a change
    #[arg(long)]
    json: bool,
    /// Stop after this many changes [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<usize>,
    /// List every change
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Only changes to this file, or in this folder
    path: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (workspace, path) = match &args.path {
        Some(spelled) => here::locate(spelled)?,
        None => (here::workspace()?, None),
    };
    let wanted = args.limit.unwrap_or(if args.all || args.json { usize::MAX } else { SHOWN });
    let mut listed = 0;
    let link = history::link(workspace).ok();
    let mut request = ListChanges { sessions: args.session, path, before: None, limit: None };
    let mut stdout = anstream::stdout().lock();
    while let Some(link) = link.as_ref().filter(|_| listed < wanted) {
        request.limit = Some(if listed == 0 { wanted.min(SHOWN) } else { wanted - listed });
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
    if listed == 0 && !args.json && wanted > 0 {
        anstream::eprintln!("No changes are on record.");
    } else if listed == wanted && args.limit.is_none() {
        anstream::eprintln!(
            "{FAINT}These are the newest {SHOWN}. Add --all for every one.{FAINT:#}"
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// One line on a change.
pub fn describe(change: &ChangeRecord) -> String {
    let at = history::time(change.at);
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
    let command = change.command.as_deref().map(|text| {
        let start: String = text.chars().take(COMMAND_CHARS).collect();
        format!(
            "  {FAINT}$ {}{}{FAINT:#}",
            printable(&start),
            if start == text { "" } else { "..." }
        )
    });
    let command = command.unwrap_or_default();
    let kept = if change.kept.is_empty() { "" } else { "  (displaced contents kept)" };
    format!(
        "{id:<12}  {FAINT}{at}{FAINT:#}  {NAME}{session:<14}{NAME:#}  {kind:<7}  {paths}{outcome}{kept}{command}"
    )
}
