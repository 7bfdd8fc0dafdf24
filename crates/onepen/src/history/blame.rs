//! `onepen blame`: who wrote each line that is not committed.

use std::process::ExitCode;

use onepen_protocol::{
    Code,
    history::{Blame, Run},
    printable,
};
use serde_json::json;

use super::{link, print, show};
use crate::{
    here,
    output::{FAINT, NAME},
};

/// Show who wrote each uncommitted line of a file
#[derive(clap::Args)]
pub struct Args {
    /// A text file
    path: String,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (workspace, Some(path)) = here::locate(&args.path)? else {
        return Err(Code::InvalidArgument
            .refuse("That is the whole workspace.", "Name a file.")
            .into());
    };
    let runs = link(workspace)?.call(&Blame { path })?.runs;
    let lines = || {
        runs.iter().flat_map(|run| (run.line..).zip(run.text.lines()).map(move |line| (run, line)))
    };
    let name = |run: &Run| {
        printable(run.session.as_deref().unwrap_or_default()) + if run.uncertain { "?" } else { "" }
    };
    let id = |run: &Run| printable(run.change.as_deref().unwrap_or_default());
    let widest = |text: &dyn Fn(&Run) -> String| {
        runs.iter().map(|run| text(run).chars().count()).max().unwrap_or(0)
    };
    let (names, ids, digits) = (widest(&name), widest(&id), lines().count().to_string().len());
    print(|out| {
        lines().try_for_each(|(run, (line, text))| {
            let Run { session, change, at, uncertain, .. } = run;
            if args.json {
                let line = json!({"line": line, "text": text, "session": session, "change": change,
                                  "at": at, "uncertain": uncertain});
                return writeln!(out, "{line}");
            }
            let (name, id, text) = (name(run), id(run), show::line(text));
            writeln!(
                out,
                "{NAME}{name:names$}{NAME:#} {FAINT}{id:ids$} {line:digits$}{FAINT:#}  {text}"
            )
        })
    })
}
