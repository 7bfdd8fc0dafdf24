//! The long runs of `crates/proof`, and the suites that give CI a slice of each.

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

fn proof(command: &str) -> Command {
    cargo(&["run", "--quiet", "--locked", "--package", "onepen-proof", "--", command])
}

pub fn run(command: &str, args: &Args) -> Result<()> {
    project::run(proof(command).args(&args.args))
}

pub fn simulation(_: &Shared) -> Result<Outcome> {
    passes(proof("soak").args(["--seconds", "60"]))
}

#[cfg(target_os = "linux")]
pub fn volumes(_: &Shared) -> Result<Outcome> {
    let may_mount = std::fs::File::options().write(true).open("/dev/loop-control").is_ok();
    if !may_mount {
        return Ok(Outcome::CannotRun("mounting loop images needs root".to_owned()));
    }
    passes(proof("power-cut").args(["--cuts", "30"]))
}
