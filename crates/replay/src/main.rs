//! Plays recorded work through a `onepen` binary, from outside, and judges the results.

mod history;
mod merges;

use std::{env, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Cli {
    /// The binary to drive [default: the one beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    onepen: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    History(history::Args),
    Pairs(merges::PairsArgs),
    Merges(merges::MergesArgs),
    #[command(hide = true)]
    Copy(history::CopyArgs),
}

fn main() -> anyhow::Result<ExitCode> {
    let cli = Cli::parse();
    let onepen = match cli.onepen {
        Some(named) => std::path::absolute(named)?,
        None => env::current_exe()?.with_file_name(format!("onepen{}", env::consts::EXE_SUFFIX)),
    };
    match cli.command {
        Command::History(args) => history::run(&onepen, &args),
        Command::Pairs(args) => merges::pairs(&onepen, &args),
        Command::Merges(args) => merges::merges(&onepen, &args),
        Command::Copy(args) => history::copy(&args),
    }
}
