//! `onepen setup`: protects hosts in this project through their own settings.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use onepen_hosts::setup::{self, Owner, Rewrite, SetupRecord};
use onepen_hosts::{Context, HOSTS, Host};
use onepen_protocol::printable;
use onepen_text::Diff;

use super::parser::host_parser;
use crate::here;
use crate::output::{self, BAD, GOOD, STRONG};

/// How much of a file's change is shown as it is made. A host has a dozen hooks that read alike.
const SHOWN_LINES: usize = 14;

/// Protect agent hosts in this project from now on
///
/// It shows each change to the hosts' settings, keeps what is there, and can be repeated.
#[derive(clap::Args)]
pub struct Args {
    /// The host [default: every one that is installed]
    #[arg(value_parser = host_parser())]
    host: Option<&'static dyn Host>,
    /// Restore the settings as they were
    #[arg(long)]
    remove: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    here::check_not_under_exec("setup")?;
    let cx = Context::new(here::workspace()?)?;
    let mut hosts = args.host.map_or_else(|| HOSTS.to_vec(), |host| vec![host]);
    if args.remove {
        return remove(&cx, &hosts, args.dry_run);
    }
    cx.workspace.settings()?;
    if args.host.is_none() {
        hosts.retain(|&host| host.program().is_some());
        let names = HOSTS.iter().map(|host| host.name()).collect::<Vec<_>>().join(", ");
        ensure!(
            !hosts.is_empty(),
            "no agent host is on PATH. Install one of {names}, or name one: `onepen setup HOST`."
        );
    }
    let mut ended = ExitCode::SUCCESS;
    for host in hosts {
        // One host's broken settings should not leave the others unprotected.
        if let Err(error) = add(&cx, host, args.dry_run) {
            output::report(&error.context(format!("{} is not set up", host.title())));
            ended = ExitCode::FAILURE;
        }
    }
    if !args.dry_run && ended == ExitCode::SUCCESS {
        anstream::eprintln!("Restart the agents that are running. `onepen doctor` checks it all.");
    }
    Ok(ended)
}

fn add(cx: &Context, host: &dyn Host, dry_run: bool) -> Result<()> {
    let _lock = SetupRecord::lock()?;
    let mut record = SetupRecord::load()?;
    let rewrites = setup::plan(cx, host, &mut record)?;
    rewrites.iter().for_each(|rewrite| show(cx, rewrite, dry_run));
    if !dry_run {
        // The record goes first, so that it knows every file that a crash may leave changed.
        record.save()?;
        rewrites.iter().try_for_each(Rewrite::apply)?;
    }
    let state = match (rewrites.is_empty(), dry_run) {
        (true, _) => "is set up already",
        (false, true) => "would be set up; nothing was changed",
        (false, false) => "is set up",
    };
    anstream::println!("{} {state}.", host.title());
    if let Some(step) = host.left_to_do(cx) {
        anstream::eprintln!("{step}");
    }
    for path in rewrites.iter().filter_map(|rewrite| rewrite.path.strip_prefix(cx.root()).ok()) {
        if cx.is_tracked(path)? {
            let path = output::path(path);
            anstream::eprintln!(
                "Git tracks {path}. Keep this change out of commits: it names paths of this machine."
            );
        }
    }
    Ok(())
}

/// One host's broken settings do not keep the others set up.
pub(super) fn remove(cx: &Context, hosts: &[&dyn Host], dry_run: bool) -> Result<ExitCode> {
    let _lock = SetupRecord::lock()?;
    let (mut any, mut ended) = (false, ExitCode::SUCCESS);
    for &host in hosts {
        any |= take_out(cx, host, dry_run).unwrap_or_else(|error| {
            output::report(&error.context(format!("{} is still set up", host.title())));
            ended = ExitCode::FAILURE;
            true
        });
    }
    if !any {
        anstream::println!("There is no set-up to remove.");
    }
    Ok(ended)
}

/// Says whether there was anything to take out.
fn take_out(cx: &Context, host: &dyn Host, dry_run: bool) -> Result<bool> {
    let (owner, mut record) = (setup::owner(cx, host), SetupRecord::load()?);
    record.adopt(&owner, &setup::additions(cx, host).unwrap_or_default())?;
    let was_set_up = record.has(&owner);
    if was_set_up {
        restore(cx, &mut record, &owner, dry_run)?;
        let state =
            if dry_run { "would be restored; nothing was changed" } else { "is no longer set up" };
        anstream::println!("{} {state}.", host.title());
    }
    // Nobody can run `off` in a project that is gone, and its part of the user's files would stay.
    let orphans = if dry_run { Vec::new() } else { record.orphans(host.name()) };
    for orphan in &orphans {
        restore(cx, &mut record, orphan, false)?;
        let root = output::path(&orphan.root);
        anstream::println!("{} is no longer set up for {root}, which is gone.", host.title());
    }
    Ok(was_set_up || !orphans.is_empty())
}

fn restore(cx: &Context, record: &mut SetupRecord, owner: &Owner, dry_run: bool) -> Result<()> {
    let rewrites = record.replace(owner, &[])?;
    rewrites.iter().for_each(|rewrite| show(cx, rewrite, dry_run));
    if !dry_run {
        rewrites.iter().try_for_each(Rewrite::apply)?;
        record.save()?;
        rewrites.iter().for_each(Rewrite::tidy);
    }
    Ok(())
}

fn show(cx: &Context, Rewrite { path, from, to, .. }: &Rewrite, whole: bool) {
    let name = output::path(path.strip_prefix(cx.root()).unwrap_or(path));
    let (Some(to), from) = (to, from.as_deref()) else {
        return anstream::println!("{STRONG}remove {name}{STRONG:#}");
    };
    let verb = if from.is_some() { "change" } else { "create" };
    anstream::println!("{STRONG}{verb} {name}{STRONG:#}");
    if is_script(path) {
        return;
    }
    let from = from.unwrap_or_default();
    let diff = Diff::new(from, to);
    let mut changes = diff.hunks().iter().flat_map(|hunk| {
        let removed = from[hunk.old.clone()].lines().map(|line| (BAD, '-', line));
        removed.chain(to[hunk.new.clone()].lines().map(|line| (GOOD, '+', line)))
    });
    for (style, sign, line) in changes.by_ref().take(if whole { usize::MAX } else { SHOWN_LINES }) {
        let line = printable(&line.trim_end().replace('\t', "  "));
        anstream::println!("  {style}{sign} {line}{style:#}");
    }
    match changes.count() {
        0 => {}
        more => anstream::println!("  and {more} more"),
    }
}

/// A plugin's source is no setting, and would bury those that are.
fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "js" || extension == "mjs")
}
