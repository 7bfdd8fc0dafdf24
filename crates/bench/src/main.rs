//! Measures the release binary end to end. Every figure is a ratio to something measured in the
//! same run, or a size. `cargo xtask bench` builds it, fetches the peer, and runs it.

mod big_jobs;
mod busy_day;
mod calls;
mod crowd;
mod endurance;
mod growth;
mod mcp;
mod page;
mod parser;
mod processes;
mod report;
mod rig;
mod sample;
mod side_copies;
mod tracing_cost;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::{report::Row, rig::Rig};

type Group = fn(&Rig) -> Result<Vec<Row>>;

const GROUPS: &[(&str, Group)] = &[
    ("edit", calls::edit),
    ("read", calls::read),
    ("many-files", calls::many_files),
    ("parser", parser::run),
    ("own-files", crowd::own_files),
    ("one-file", crowd::one_file),
    ("bad-clients", crowd::bad_clients),
    ("size", growth::size),
    ("worst-cases", growth::worst_cases),
    ("reformat", big_jobs::reformat_and_wipe),
    ("build", big_jobs::beside_a_build),
    ("big-commit", big_jobs::big_commit),
    ("settling", big_jobs::settling),
    ("history", growth::history),
    ("page", page::page),
    ("store", growth::store),
    ("exec", processes::exec),
    ("tracing", tracing_cost::run_all),
    ("busy-day", busy_day::run),
    ("mine", side_copies::mine),
    ("start", processes::start),
    ("memory", processes::memory),
];
/// It takes ten minutes, so it runs only when it is named.
const ENDURANCE: (&str, Group) = ("endurance", endurance::run);

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
pub struct Args {
    /// What to measure [default: all but endurance]
    #[arg(value_parser = GROUPS.iter().chain([&ENDURANCE]).map(|(name, _)| *name).collect::<Vec<_>>())]
    groups: Vec<String>,
    /// A folder on the volume to measure
    #[arg(long, value_name = "FOLDER", default_value = "target")]
    scratch: PathBuf,
    /// Do a small part of the work, to check the benchmark itself. The figures mean little
    #[arg(long)]
    quick: bool,
    #[arg(long, hide = true)]
    onepen: PathBuf,
    #[arg(long, hide = true)]
    node: PathBuf,
    #[arg(long, hide = true)]
    peer: PathBuf,
}

fn main() -> Result<()> {
    let args = Args::parse();
    ensure!(cfg!(target_os = "linux"), "the benchmark reads memory from /proc, so it needs Linux");
    let rig = Rig::new(&args)?;
    let named = |name: &str| args.groups.iter().any(|group| group == name);
    let chosen = GROUPS.iter().filter(|(name, _)| args.groups.is_empty() || named(name));
    let mut rows = Vec::new();
    println!("{}", report::HEADING);
    for (_, group) in chosen.chain(named(ENDURANCE.0).then_some(&ENDURANCE)) {
        for row in group(&rig)? {
            println!("{row}");
            rows.push(row);
        }
    }
    let shares: Vec<_> = rows.iter().filter_map(Row::share_of_target).collect();
    let met = shares.iter().filter(|&&share| share <= 1.0).count();
    println!("\n{met} of {} targets met", shares.len());
    Ok(())
}
