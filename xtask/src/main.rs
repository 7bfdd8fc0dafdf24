//! onepen's chores, run as `cargo xtask COMMAND`. Each command has a module of its own.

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
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Test(args) => test::run(&args),
    }
}
