//! onepen's chores, run as `cargo xtask COMMAND`. Each command has a module of its own.

mod bench;
#[cfg(test)]
mod circles;
#[cfg(target_os = "linux")]
mod cross;
mod dist;
mod docs;
mod mutants;
mod node;
mod project;
mod proof;
mod python;
mod replay;
mod test;
#[cfg(target_os = "linux")]
mod wine;

use clap::Parser;

/// onepen's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run the test suites
    Test(test::Args),
    /// Write docs/commands.md and docs/tools.md from the source, and the tutorial's output
    Docs,
    /// Make this platform's archive and npm package
    Dist(dist::Args),
    /// Simulate sessions, editors, faults and crashes against a model of the promises
    Soak(proof::Args),
    /// Fill real ext4 volumes, make them read-only, and cut their power (needs root)
    PowerCut(proof::Args),
    /// Take out each flush and each check in turn, and demand that a test notices (needs root)
    Mutants(mutants::Args),
    /// Play a repository's commits as sessions, and let git judge each commit and undo. `replay pairs`
    /// and `replay merges` play CooperBench's pairs and a repository's merges
    Replay(replay::Args),
    /// Measure speed and memory, beside a peer and the disk's floor
    Bench(bench::Args),
    /// Check or run the Windows and macOS builds from Linux
    #[cfg(target_os = "linux")]
    #[command(subcommand)]
    Cross(cross::Args),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Test(args) => test::run(&args),
        Chore::Docs => docs::run(),
        Chore::Dist(args) => dist::run(&args),
        Chore::Soak(args) => proof::run("soak", &args),
        Chore::Mutants(args) => mutants::run(&args),
        Chore::PowerCut(args) => proof::run("power-cut", &args),
        Chore::Replay(args) => replay::run(&args),
        Chore::Bench(args) => bench::run(&args),
        #[cfg(target_os = "linux")]
        Chore::Cross(args) => cross::run(&args),
    }
}
