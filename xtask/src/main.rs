//! onepen's chores, run as `cargo xtask COMMAND`. Each command has a module of its own.

#[cfg(target_os = "linux")]
mod cross;
mod node;
mod project;
mod test;

use clap::Parser;

/// onepen's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run the test suites
    Test(test::Args),
    /// Check or run the Windows and macOS builds from Linux
    #[cfg(target_os = "linux")]
    #[command(subcommand)]
    Cross(cross::Args),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Test(args) => test::run(&args),
        #[cfg(target_os = "linux")]
        Chore::Cross(args) => cross::run(&args),
    }
}
