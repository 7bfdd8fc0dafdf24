//! The long runs behind `cargo xtask soak` and `power-cut`, and the coordinator that they kill.

use std::{
    io,
    time::{Duration, Instant},
};

use clap::Parser;
use onepen_proof::{Tally, WorkTally, process, replay, simulate, simulate_work, volumes};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Run {
    /// Simulate sessions, editors, faults and crashes against a model of the promises
    Soak {
        /// Stop after this many steps
        #[arg(long, default_value_t = 1_000_000)]
        steps: u64,
        /// Stop sooner, after this many seconds
        #[arg(long)]
        seconds: Option<u64>,
        /// The first seed; each run takes the next
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// Run this seed alone, and print each step
        #[arg(long, value_name = "SEED", conflicts_with_all = ["steps", "seconds", "seed"])]
        replay: Option<u64>,
    },
    /// Fill real ext4 volumes, make them read-only, and cut their power (needs root)
    PowerCut {
        /// Stop after this many power cuts
        #[arg(long, default_value_t = 1_000)]
        cuts: usize,
        /// Chooses the moments of the cuts
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    #[command(hide = true)]
    Serve { trap: Option<usize> },
}

fn main() -> io::Result<()> {
    let (start, mut tally) = (Instant::now(), Tally::default());
    let mut work = WorkTally::new();
    match Run::parse() {
        Run::Soak { replay: Some(seed), .. } => {
            println!("{}\n{tally}", replay(seed, &mut tally).join("\n"));
            simulate_work(seed, &mut work);
        }
        Run::Soak { steps, seconds, seed: first, replay: None } => {
            let (limit, mut seed) = (seconds.map_or(Duration::MAX, Duration::from_secs), first);
            while tally.steps < steps && start.elapsed() < limit {
                simulate(seed, &mut tally);
                simulate_work(seed, &mut work);
                seed += 1;
                if seed.is_multiple_of(250) {
                    eprintln!("{} steps", tally.steps);
                }
            }
            println!("seeds {first}..{seed}: {tally}\nwork: {work:?}\nno promise was broken");
        }
        Run::PowerCut { cuts, seed } => {
            let binary = std::env::current_exe()?;
            println!("{}", volumes::cut_power(&binary, cuts, seed)?);
            println!("{} changes on a full or read-only volume", volumes::refuse_writes(&binary)?);
            println!("no promise was broken");
        }
        Run::Serve { trap } => process::serve(trap),
    }
    Ok(())
}
