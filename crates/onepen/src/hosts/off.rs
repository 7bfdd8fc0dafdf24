//! `onepen off`: leaves the project as it was before onepen, but for the records.

use std::process::ExitCode;

use anyhow::Result;
use onepen_hosts::{Context, HOSTS};

use super::setup;
use crate::{here, stop::stop};

/// Remove every host's set-up and stop the coordinator; the records stay
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    here::check_not_under_exec("off")?;
    let cx = Context::new(here::workspace()?)?;
    let ended = setup::remove(&cx, HOSTS, false)?;
    if let Some(pid) = stop(&cx.workspace)? {
        anstream::println!("Stopped the coordinator (pid {pid}). The records stay.");
    }
    Ok(ended)
}
