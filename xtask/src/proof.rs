//! The long runs of `crates/proof`, and the suites that give CI a slice of each.

use std::env;
use std::process::Command;

use anyhow::Result;

use crate::project::{self, cargo};
use crate::test::{Outcome, Shared, passes};

/// Everything is passed on, `--help` too.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

/// Builds `crates/proof` with the whole workspace's features, so that the Rust tests' build serves.
pub fn build() -> Command {
    cargo(&["test", "--quiet", "--locked", "--workspace", "--test=proof", "--no-run"])
}

/// The build leaves the crate's binary beside xtask's own.
fn proof(subcommand: &str) -> Result<Command> {
    project::run(&mut build())?;
    let binary =
        env::current_exe()?.with_file_name(format!("onepen-proof{}", env::consts::EXE_SUFFIX));
    let mut command = project::command(binary);
    command.arg(subcommand);
    Ok(command)
}

/// A long run repays an optimised build.
pub fn run(subcommand: &str, args: &Args) -> Result<()> {
    let run = ["run", "--quiet", "--locked", "--release", "--package=onepen-proof", "--"];
    project::run(cargo(&run).arg(subcommand).args(&args.args))
}

pub fn simulation(_: &Shared) -> Result<Outcome> {
    passes(proof("soak")?.args(["--steps", "24000"]))
}

#[cfg(target_os = "linux")]
pub fn volumes(_: &Shared) -> Result<Outcome> {
    let may_mount = std::fs::File::options().write(true).open("/dev/loop-control").is_ok();
    if !may_mount {
        return Ok(Outcome::CannotRun("mounting loop images needs root".to_owned()));
    }
    // A sandbox that starts meanwhile would copy a shared mount, and keep it alive past its unmount.
    let (cuts, mut private) = (proof("power-cut")?, project::command("unshare"));
    passes(
        private.arg("--mount").arg(cuts.get_program()).args(cuts.get_args()).args(["--cuts", "30"]),
    )
}
