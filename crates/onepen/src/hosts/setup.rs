//! `onepen setup`: protects hosts in this project through their own settings.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use onepen_protocol::printable;
use similar::{ChangeTag, TextDiff};

use super::ledger::{Ledger, Owner, Rewrite};
use super::{Addition, Context, HOSTS, Host, files, host_parser, program, settings};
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
        hosts.retain(|&host| program(host).is_some());
        let names = HOSTS.iter().map(|host| host.name()).collect::<Vec<_>>().join(", ");
        ensure!(
            !hosts.is_empty(),
            "no agent host is on PATH. Install one of {names}, or name one: `onepen setup HOST`."
        );
    }
    let mut servers = Vec::new();
    let mut ended = ExitCode::SUCCESS;
    for host in hosts {
        let is_new = !cx.is_set_up(host)?;
        match add(&cx, host, args.dry_run) {
            Ok(()) if is_new => servers.extend(host.other_servers(&cx)),
            Ok(()) => {}
            // One host's broken settings should not leave the others unprotected.
            Err(error) => {
                output::report(&error.context(format!("{} is not set up", host.title())));
                ended = ExitCode::FAILURE;
            }
        }
    }
    offer_to_allow(&cx, servers, args.dry_run)?;
    if !args.dry_run && ended == ExitCode::SUCCESS {
        anstream::eprintln!("Restart the agents that are running. `onepen doctor` checks it all.");
    }
    Ok(ended)
}

/// Enters the host's set-up in `ledger`, and says which files lack some of it.
pub(super) fn plan(cx: &Context, host: &dyn Host, ledger: &mut Ledger) -> Result<Vec<Rewrite>> {
    let (owner, additions) = (cx.owner(host), additions(cx, host)?);
    ledger.adopt(&owner, &additions)?;
    ledger.replace(&owner, &additions)
}

fn additions(cx: &Context, host: &dyn Host) -> Result<Vec<(PathBuf, Addition)>> {
    let exclude = cx.git(&["rev-parse", "--git-path", "info/exclude"]);
    let mut additions = Vec::new();
    for edit in host.edits(cx)? {
        // What onepen adds names this machine's paths, so git should not see it.
        if let Some(exclude) = &exclude
            && edit.path.is_relative()
            && !cx.is_tracked(&edit.path)
        {
            let line = format!("/{}\n", edit.path.display());
            additions.push((cx.root().join(exclude), Addition::Lines(line)));
        }
        additions.push((cx.root().join(&edit.path), edit.addition));
    }
    Ok(additions)
}

/// Whether the host is set up, and its settings still hold all of that.
pub(super) fn is_in_place(cx: &Context, host: &dyn Host) -> Result<bool> {
    Ok(cx.is_set_up(host)? && plan(cx, host, &mut Ledger::load()?)?.is_empty())
}

fn add(cx: &Context, host: &dyn Host, dry_run: bool) -> Result<()> {
    let _lock = Ledger::lock()?;
    let mut ledger = Ledger::load()?;
    let rewrites = plan(cx, host, &mut ledger)?;
    rewrites.iter().for_each(|rewrite| show(cx, rewrite, dry_run));
    if !dry_run {
        // The ledger goes first, so that it knows every file that a crash may leave changed.
        ledger.save()?;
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
        if cx.is_tracked(path) {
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
    let _lock = Ledger::lock()?;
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
    let (owner, mut ledger) = (cx.owner(host), Ledger::load()?);
    ledger.adopt(&owner, &additions(cx, host).unwrap_or_default())?;
    let was_set_up = ledger.has(&owner);
    if was_set_up {
        restore(cx, &mut ledger, &owner, dry_run)?;
        let state =
            if dry_run { "would be restored; nothing was changed" } else { "is no longer set up" };
        anstream::println!("{} {state}.", host.title());
    }
    // Nobody can run `off` in a project that is gone, and its part of the user's files would stay.
    let orphans = if dry_run { Vec::new() } else { ledger.orphans(host.name()) };
    for orphan in &orphans {
        restore(cx, &mut ledger, orphan, false)?;
        let root = output::path(&orphan.root);
        anstream::println!("{} is no longer set up for {root}, which is gone.", host.title());
    }
    Ok(was_set_up || !orphans.is_empty())
}

fn restore(cx: &Context, ledger: &mut Ledger, owner: &Owner, dry_run: bool) -> Result<()> {
    let rewrites = ledger.replace(owner, &[])?;
    rewrites.iter().for_each(|rewrite| show(cx, rewrite, dry_run));
    if !dry_run {
        rewrites.iter().try_for_each(Rewrite::apply)?;
        ledger.save()?;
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
    let diff = TextDiff::from_lines(from.unwrap_or_default(), to.as_str());
    let mut changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    for change in changes.by_ref().take(if whole { usize::MAX } else { SHOWN_LINES }) {
        let (style, sign) =
            if change.tag() == ChangeTag::Insert { (GOOD, '+') } else { (BAD, '-') };
        let line = printable(&change.value().trim_end().replace('\t', "  "));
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

/// Other MCP servers could write past onepen, so their tools are denied until a person allows them.
fn offer_to_allow(cx: &Context, mut globs: Vec<String>, dry_run: bool) -> Result<()> {
    let current = cx.workspace.settings()?;
    globs.retain(|glob| !current.allows_tool(glob));
    globs.sort();
    globs.dedup();
    if globs.is_empty() {
        return Ok(());
    }
    let listed = printable(&globs.join(", "));
    anstream::eprintln!(
        "These tools of other MCP servers could write past onepen, and are denied: {listed}"
    );
    let allowed = [current.allow_tools(), &globs].concat();
    if !dry_run && io::stdin().is_terminal() {
        anstream::eprint!("Allow them, and check what they change as for a shell command? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if answer.trim().to_lowercase().starts_with('y') {
            let path = cx.root().join(".onepen.toml");
            let addition = Addition::Toml(serde_json::json!({"allow_tools": allowed}));
            return files::write(&path, &addition.add_to(files::read(&path)?.as_deref())?, 0o666);
        }
    }
    let line = printable(&settings::inline_toml(&allowed.into())?.to_string());
    anstream::eprintln!("To allow them, put this in .onepen.toml: allow_tools = {line}");
    Ok(())
}
