//! `onepen off`: leaves the project as it was before onepen, but for the records.

use std::process::ExitCode;

use anyhow::Result;

use super::{Context, HOSTS, setup};
use crate::here;

/// Remove every host's set-up and stop the coordinator; the records stay
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let cx = Context::new(here::workspace()?)?;
    setup::remove(&cx, HOSTS, false)?;
    Ok(ExitCode::SUCCESS)
}
