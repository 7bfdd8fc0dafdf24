//! `onepen dismiss`: takes drops and put-backs off the list of what needs a person.

use std::process::ExitCode;

use anstream::println;
use onepen_client::count;
use onepen_protocol::{
    Code,
    alert::{DismissAlerts, ListAlerts},
};

use crate::here;

/// Take a drop or a put-back off the list of what needs you
///
/// `onepen status` gives each one's number. No file changes, and the change can still be undone.
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "NUMBER", required_unless_present = "all")]
    ids: Vec<u64>,
    /// Dismiss every one
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    here::check_not_under_exec("dismiss")?;
    let link = here::link(here::workspace()?);
    let mut ids: Vec<_> = link.call(&ListAlerts {})?.alerts.iter().map(|alert| alert.id).collect();
    if let Some(unknown) = args.ids.iter().find(|id| !ids.contains(id)) {
        let message =
            format!("Nothing was dismissed. No drop or put-back has the number {unknown}.");
        return Err(Code::NotFound.refuse(message, "`onepen status` lists them.").into());
    }
    ids.retain(|id| args.all || args.ids.contains(id));
    let dismissed = count(ids.len(), "notice");
    link.call(&DismissAlerts { ids })?;
    println!("Dismissed {dismissed}.");
    Ok(ExitCode::SUCCESS)
}
