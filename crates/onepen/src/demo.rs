//! `onepen demo`: a race, a wipe and a branch for each agent, played by real processes on real
//! source files, without onepen and with it. Every figure is counted from the disk.

mod agent;
mod branches;
mod checkout;
mod edits;
mod race;
mod table;
mod wipe;

use std::process::ExitCode;

use anstream::println;
use anyhow::Context;

use self::checkout::{Checkout, SCRATCH_PREFIX, Way};
use crate::output::FAINT;

/// Show a race, a wipe and a branch for each agent, without onepen and with it
///
/// It works in a temporary folder, and needs no model or network. The wipe and the branches need git.
#[derive(clap::Args)]
pub struct Args {
    /// Be one of the racing processes
    #[arg(long, hide = true, requires = "way")]
    agent: Option<usize>,
    #[arg(long, hide = true, requires = "agent")]
    way: Option<Way>,
    /// Be the command that wipes the checkout
    #[arg(long, hide = true, conflicts_with = "agent")]
    wipe: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.agent.zip(args.way) {
        Some((number, way)) => agent::edit(number, way)?,
        None if args.wipe => agent::wipe()?,
        None => tell()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn tell() -> anyhow::Result<()> {
    let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir();
    let scratch = scratch.context("The demo cannot make its temporary folder")?;
    let has_git = which::which("git").is_ok();
    let checkouts = |act| -> anyhow::Result<_> {
        let make = |way| Checkout::new(scratch.path(), act, way, has_git);
        Ok([make(Way::Plain)?, make(Way::Onepen)?])
    };
    let raced = checkouts("race")?;
    race::run(&raced)?;
    if has_git {
        wipe::run(&checkouts("wipe")?)?;
        branches::run(&raced[1])?;
    } else {
        println!("\n{FAINT}With git installed, this also shows a wipe and branches.{FAINT:#}");
    }
    println!("\n{FAINT}Next, in your project:{FAINT:#} onepen run HOST");
    Ok(())
}
