//! `onepen demo`: races real processes over real source files, without onepen and with it, and
//! counts from the disk what each way lost.

mod agent;
mod wipe;

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use anstream::println;
use anyhow::{Context, ensure};
use onepen_workspace::Workspace;

use crate::output::{BAD, FAINT, GOOD, STRONG};

const AGENTS: usize = 8;
const EDITS: usize = 400;

/// Some of onepen's own source.
const FILES: [(&str, &str); 3] = [
    ("link.rs", include_str!("../../client/src/link.rs")),
    ("claims.rs", include_str!("../../client/src/claims.rs")),
    ("receipts.rs", include_str!("../../client/src/receipts.rs")),
];

/// Race eight agents over three files, without onepen and with it, and count the lost edits
///
/// It works in a temporary folder, and needs no model or network. If git is installed, it then runs
/// `git checkout .` over an agent's edits, both ways.
#[derive(clap::Args)]
pub struct Args {
    /// Be one of the racing processes
    #[arg(long, hide = true, requires = "way")]
    agent: Option<usize>,
    #[arg(long, hide = true, requires = "agent")]
    way: Option<Way>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Way {
    Plain,
    Onepen,
}

/// Adds a comment to a line that no other edit touches.
struct Edit {
    number: usize,
    file: &'static str,
    line: &'static str,
}

impl Edit {
    /// The same list in every process. Neighbouring lines go to different agents.
    fn all() -> Vec<Self> {
        let mut lines: Vec<_> = FILES
            .iter()
            .flat_map(|&(file, text)| {
                let unique = text
                    .lines()
                    .filter(move |line| !line.is_empty() && text.matches(line).count() == 1);
                unique.enumerate().map(move |(rank, line)| (rank, file, line))
            })
            .collect();
        lines.sort_unstable();
        let lines = lines.into_iter().take(EDITS).enumerate();
        lines.map(|(number, (_, file, line))| Self { number, file, line }).collect()
    }

    fn agent(&self) -> usize {
        self.number % AGENTS
    }

    fn edited(&self) -> String {
        format!("{} // edit {} by agent {}", self.line, self.number, self.agent())
    }
}

struct Tally {
    tried: usize,
    acknowledged: usize,
    lost: usize,
    took: Duration,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some((number, way)) = args.agent.zip(args.way) {
        return agent::run(number, way).map(|()| ExitCode::SUCCESS);
    }
    let scratch = tempfile::Builder::new().prefix("onepen-demo-").tempdir();
    let scratch = scratch.context("The demo cannot make its temporary folder")?;
    let edits = Edit::all();
    println!(
        "{AGENTS} processes make {} edits at once, each to a line of its own, in {} shared files.\n",
        edits.len(),
        FILES.len()
    );
    println!(
        "{FAINT}{:<24}{:>13}{:>10}{:>7}{:>9}{FAINT:#}",
        "", "acknowledged", "on disk", "lost", "time"
    );
    let plain = race(scratch.path(), Way::Plain, &edits)?;
    show("plain read-modify-write", &plain);
    let onepen = race(scratch.path(), Way::Onepen, &edits)?;
    show("through onepen", &onepen);

    ensure!(
        onepen.lost == 0 && onepen.acknowledged == onepen.tried,
        "Through onepen, {} edits were refused and {} lost. That is a fault: run `onepen doctor`.",
        onepen.tried - onepen.acknowledged,
        onepen.lost
    );
    println!(
        "\n{STRONG}Without onepen, {} edits that were reported as done are gone. With it, none is.{STRONG:#}",
        plain.lost
    );
    wipe::run(scratch.path(), &edits)?;
    println!("\n{FAINT}Next, in your project:{FAINT:#} onepen run HOST");
    Ok(ExitCode::SUCCESS)
}

fn show(way: &str, Tally { acknowledged, lost, took, .. }: &Tally) {
    let style = if *lost == 0 { GOOD } else { BAD };
    let (kept, seconds) = (acknowledged - lost, took.as_secs_f64());
    println!("{way:<24}{acknowledged:>13}{kept:>10}{style}{lost:>7}{style:#}{seconds:>7.1} s");
}

fn race(scratch: &Path, way: Way, edits: &[Edit]) -> anyhow::Result<Tally> {
    let name = if way == Way::Plain { "plain" } else { "onepen" };
    let tree = scratch.join(name);
    // A work tree of its own, even if the temporary folder lies in another.
    fs::create_dir_all(tree.join(".git"))?;
    fs::write(tree.join(".git/HEAD"), "ref: refs/heads/main\n")?;
    FILES.iter().try_for_each(|(file, text)| fs::write(tree.join(file), text))?;

    let binary = std::env::current_exe()?;
    let start = |number: usize| {
        Command::new(&binary)
            .args(["demo", "--agent", &number.to_string(), "--way", name])
            .current_dir(&tree)
            .env("ONEPEN_HOME", scratch.join("state"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
    };
    let agents = (0..AGENTS).map(start).collect::<Result<_, _>>();
    let raced = agents.map_err(anyhow::Error::from).and_then(release);
    crate::stop::stop(&Workspace::discover(&tree)?)?;
    let (acknowledged, took) = raced?;

    let mut lost = 0;
    for (file, _) in FILES {
        let on_disk = fs::read_to_string(tree.join(file))?;
        let owed =
            edits.iter().filter(|edit| edit.file == file && acknowledged.contains(&edit.number));
        lost += owed
            .map(Edit::edited)
            .filter(|edited| !on_disk.lines().any(|line| line == edited))
            .count();
    }
    Ok(Tally { tried: edits.len(), acknowledged: acknowledged.len(), lost, took })
}

/// Lets the agents go once all are ready, and returns the edits that they report as done.
fn release(mut agents: Vec<Child>) -> anyhow::Result<(Vec<usize>, Duration)> {
    let reports = agents.iter_mut().filter_map(|agent| agent.stdout.take());
    let mut reports: Vec<_> = reports.map(|report| BufReader::new(report).lines()).collect();
    reports.iter_mut().for_each(|report| drop(report.next()));
    let start = Instant::now();
    agents.iter_mut().for_each(|agent| drop(agent.stdin.take()));
    let done = reports.into_iter().flatten().map(|line| Ok(line?.parse()?));
    let done = done.collect::<anyhow::Result<_>>();
    let took = start.elapsed();
    let ended = agents.iter_mut().map(Child::wait).collect::<Result<Vec<_>, _>>()?;
    ensure!(ended.iter().all(|status| status.success()), "One of the demo's processes failed.");
    Ok((done?, took))
}
