//! `onepen diff`: what a change did, or what sessions have not committed.

use std::process::ExitCode;

use onepen_protocol::history::{Diffs, ShowDiff};

use super::{Named, Subject, link, nested, print, sandbox, show};
use crate::output::{self, WARN};

/// Show a change, or sessions' uncommitted work
///
/// With neither a change nor a session, it shows the work of all sessions.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Named { workspace, change, sessions, paths, uncertain } = args.subject.named()?;
    let (link, request) = (link(workspace)?, ShowDiff { change, sessions, paths, uncertain });
    super::person::notice_if_named(&link, &request.sessions)?;
    let mut diffs = sandbox::ask(&link, &request)?;
    if request.change.is_none() {
        for tree in nested::find(&link, &request.sessions, &request.paths)? {
            let sessions = tree.sessions.clone();
            let mut there =
                sandbox::ask(&tree.link, &ShowDiff { sessions, uncertain, ..ShowDiff::default() })?;
            tree.place_all(&mut there.files)?;
            diffs.files.extend(there.files);
            diffs.uncertain.extend(there.uncertain);
        }
    }
    if args.json {
        return print(|out| writeln!(out, "{}", serde_json::json!(diffs)));
    }
    let Diffs { change, files, kept, uncertain } = diffs;
    show::uncertain(&uncertain);
    match &change {
        Some(change) => anstream::eprintln!("{}", crate::log::describe(change)),
        None if files.is_empty() && uncertain.is_empty() => {
            anstream::eprintln!("There is no such uncommitted work.")
        }
        None => {}
    }
    if let Some(refusal) = change.as_ref().and_then(|change| change.refusal.as_ref()) {
        let reason = onepen_protocol::printable(&refusal.message);
        anstream::eprintln!("{WARN}It changed nothing:{WARN:#} {reason}");
    }
    print(|out| {
        files.iter().try_for_each(|file| show::diff(out, file))?;
        let versions = change.iter().flat_map(|change| &change.kept);
        let versions = versions.filter(|saved| kept.iter().any(|file| file.path == saved.path));
        for (file, saved) in kept.iter().zip(versions) {
            let (path, version) = (output::argument(file.path.as_str()), saved.version);
            writeln!(out, "\n{WARN}Kept:{WARN:#} onepen resolve {path} --print {version:?}")?;
            show::diff(out, file)?;
        }
        Ok(())
    })
}
