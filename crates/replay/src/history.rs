//! Plays a repository's successive commits as sessions, and lets git judge each commit and undo.

pub mod chain;
mod check;
pub mod oracle;
pub mod play;
mod repetitive;
pub mod repository;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};

use chain::Chain;
use check::{Check, Plan};
pub use play::{CopyArgs, copy};

/// Play a repository's successive commits as sessions, then commit and undo them, judged by git
#[derive(clap::Args)]
pub struct Args {
    /// A git repository, or a chain that an earlier run saved [default: made-up, repetitive text]
    source: Option<PathBuf>,
    /// How many chains to draw
    #[arg(long, default_value_t = 50)]
    chains: usize,
    /// The same seed draws the same chains
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many other orders of committing to try on each chain, at most
    #[arg(long, default_value_t = 2)]
    orders: usize,
    /// Where chains that fail are saved
    #[arg(long, value_name = "FOLDER", default_value = "target/replay")]
    failures: PathBuf,
    /// Leave the work tree of each failure in place, and say where it is
    #[arg(long)]
    keep: bool,
}

pub fn run(onepen: &Path, args: &Args) -> Result<ExitCode> {
    ensure!(onepen.is_file(), "{} is no file; name the binary with --onepen", onepen.display());
    let mut dice = fastrand::Rng::with_seed(args.seed);
    let chains: Vec<Chain> = match &args.source {
        Some(saved) if saved.is_file() => {
            vec![serde_json::from_slice(&fs::read(saved)?).context("that file is no saved chain")?]
        }
        Some(folder) => repository::draw(folder, args.chains, &mut dice)?,
        None => (0..args.chains).map(|_| repetitive::draw(&mut dice)).collect(),
    };
    let mut tally = BTreeMap::<String, usize>::new();
    let mut failed = 0;
    for chain in &chains {
        let mut is_sound = true;
        for plan in Plan::all(chain, args.orders) {
            let mut check = Check::new(onepen, chain);
            let ended = check.run(&plan);
            let mut count =
                |what: &str| *tally.entry(format!("{}: {what}", plan.kind())).or_default() += 1;
            check.seen.iter().for_each(|what| count(what));
            if let Err(error) = ended {
                count(&format!("FAILED, {error}"));
                println!("\n{} {:?}, {plan:?}: {error:#}", chain.name, chain.ways);
                is_sound = false;
                if args.keep {
                    println!("Its tree is {}", check.keep().display());
                }
            }
        }
        if !is_sound {
            failed += 1;
            let saved = args.failures.join(format!("{}.json", chain.name));
            fs::create_dir_all(&args.failures)?;
            fs::write(&saved, serde_json::to_vec_pretty(chain)?)?;
            println!("Again: cargo xtask replay {} --keep", saved.display());
        }
    }
    println!();
    tally.iter().for_each(|(what, count)| println!("{count:>6}  {what}"));
    println!("chains: {} passed, {failed} failed", chains.len() - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
