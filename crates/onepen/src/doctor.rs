//! `onepen doctor`: runs a list of checks, and ends on a verdict.

mod basics;
mod report;

use std::process::ExitCode;

use onepen_hosts::{Finding, Level};
use onepen_workspace::Workspace;

use crate::{
    here,
    output::{BAD, GOOD, STRONG, WARN},
};

/// Each check reports any number of findings. They run in this order.
const CHECKS: &[fn(&Workspace) -> Vec<Finding>] = &[
    basics::workspace,
    basics::log,
    basics::git,
    basics::coordinator,
    onepen_hosts::doctor::check,
];

/// Check that this workspace is protected, and say what to do if not
#[derive(clap::Args)]
pub struct Args {
    /// Print what a bug report needs: versions, the checks and the log's end, but no file contents
    #[arg(long)]
    report: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let workspace = here::workspace()?;
    let findings = CHECKS.iter().flat_map(|check| check(&workspace));
    if args.report {
        anstream::print!("{}", report::report(&workspace, &Vec::from_iter(findings))?);
        return Ok(ExitCode::SUCCESS);
    }
    let (mut warnings, mut problems) = (0, 0);
    for Finding { level, topic, text } in findings {
        let (style, word) = match level {
            Level::Fine => (GOOD, "ok"),
            Level::Warning => (WARN, "warn"),
            Level::Problem => (BAD, "FAIL"),
        };
        warnings += usize::from(level == Level::Warning);
        problems += usize::from(level == Level::Problem);
        anstream::println!("{style}{word:<4}{style:#}  {topic:<11}  {text}");
    }
    let verdict = match (problems, warnings) {
        (0, 0) => "onepen works here.",
        (0, _) => "onepen works here, within the limits marked \"warn\".",
        _ => "onepen needs your help here: see the lines marked \"FAIL\".",
    };
    anstream::println!("\n{STRONG}{verdict}{STRONG:#}");
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
