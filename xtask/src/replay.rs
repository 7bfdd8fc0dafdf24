//! `cargo xtask replay`: builds the binary and `crates/replay`, and runs the latter on the former.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::project;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// For the driver, whose `--help` lists them
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<()> {
    let build = ["build", "--locked", "--workspace", "--bin=onepen", "--bin=onepen-replay"];
    let driver = format!("onepen-replay{}", std::env::consts::EXE_SUFFIX);
    let driver = project::build_onepen(&build)?.with_file_name(driver);
    let names_one =
        args.arguments.first().is_some_and(|first| first == "pairs" || first == "merges");
    let subcommand = if names_one { None } else { Some("history") };
    project::run(Command::new(driver).args(subcommand).args(&args.arguments))
}
