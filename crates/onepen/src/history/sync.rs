//! `onepen sync`: brings the shared branch up to its upstream, and carries everybody's work along.

mod files;
mod merged;
mod overlaps;
mod refused;
mod step;
mod upstream;

use std::process::ExitCode;

use anstream::{eprintln, println};
use onepen_client::{Link, count};
use onepen_protocol::{Code, Refusal, branches::MergedIn, history::Undone, printable};
use onepen_workspace::Workspace;

pub use self::refused::RefusedSync;
use self::{step::Step, upstream::Upstream};
use super::{
    branch_records::{self, Record},
    git::{Checkout, short},
    merge_in, selection,
};
use crate::{
    here,
    output::{GOOD, WARN, argument},
};

/// How often it starts again because another program has moved `HEAD`.
const TRIES: usize = 3;

/// Fetch, bring the shared branch up to its upstream, and carry everybody's work along
///
/// Work that upstream now holds ends. Where uncommitted lines overlap upstream's, nothing is changed
/// and they are listed. No conflict marker is ever written. `onepen undo` takes a sync back.
#[derive(clap::Args)]
pub struct Args {
    /// Where they overlap, let this tree's lines stand over upstream's
    #[arg(long)]
    keep: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let link = &here::link(here::workspace()?);
    let mut checkout = Checkout::of(link.workspace())?;
    let _turn = checkout.take_turn()?;
    Step::recover(&checkout, link)?;
    checkout.check_no_conflict()?;
    let upstream = Upstream::fetch(&checkout)?;
    for _ in 0..TRIES {
        if sync(&mut checkout, link, &upstream, args.keep)? {
            RefusedSync::clear(&checkout)?;
            return Ok(ExitCode::SUCCESS);
        }
    }
    Err(selection::head_keeps_moving().into())
}

/// Says whether it has ended: `HEAD` may have moved meanwhile.
fn sync(
    checkout: &mut Checkout,
    link: &Link,
    upstream: &Upstream,
    keep: bool,
) -> anyhow::Result<bool> {
    let [branch, source] = [&upstream.branch, &upstream.name].map(|name| printable(short(name)));
    let old = checkout.git.resolve("HEAD")?;
    let Some(new) = upstream.next_head(checkout, old.as_deref(), keep)? else {
        println!("{branch} is up to date with {source}.");
        return Ok(true);
    };
    let records = branch_records::all(checkout)?;
    let held = merged::held_by(checkout, link, &records, old.as_deref(), &new)?;
    let mut step = Step::new(&upstream.branch, old, new, held.base, keep);
    let ended = held.branches.iter().copied().chain(records.iter().filter(|it| it.tip.is_none()));
    step.records = ended.map(|it| (it.reference(), [Some(it.object.clone()), None])).collect();

    let (files, kept) = match step.take(checkout, link)? {
        MergedIn::Stale => return Ok(false),
        MergedIn::Overlaps(found) => {
            RefusedSync::note(checkout, upstream, &found)?;
            return Err(overlaps::refusal(link, &found, &source)?.into());
        }
        MergedIn::Done { files, kept } => (files, kept),
    };
    let commit = &step.head_move.new[..7];
    let changed =
        if files == 0 { String::new() } else { format!(" {} changed.", count(files, "file")) };
    println!("{branch} is at {commit}, up to date with {source}.{changed}");
    for record in &held.branches {
        println!("Upstream has merged the branch {}.", printable(&record.branch));
        let is_open = |it: &&Record| held.branches.iter().all(|merged| merged.branch != it.branch);
        let above = records.iter().filter(|it| it.stacked_on.as_ref() == Some(&record.branch));
        for Record { branch, sessions, .. } in above.filter(is_open) {
            let sessions: String =
                sessions.iter().map(|it| format!(" --session {}", argument(it))).collect();
            let branch = argument(branch);
            println!(
                "{branch} was stacked on it. To catch up: onepen commit{sessions} --branch {branch} -m Merge"
            );
        }
    }
    for overlap in &kept {
        eprintln!("{WARN}Kept over upstream's:{WARN:#} {}", merge_in::place(overlap));
    }
    println!("To take it back: onepen undo {}", step.id);
    Ok(true)
}

/// Takes back the last sync, or the undo of one, if that is what `word` names.
pub(super) fn undo(
    workspace: &Workspace,
    word: &str,
    dry_run: bool,
) -> anyhow::Result<Option<Undone>> {
    if !workspace.git_dir().is_some_and(|git_dir| Step::is_named(git_dir, word)) {
        return Ok(None);
    }
    let (mut checkout, link) = (Checkout::of(workspace)?, &here::link(workspace.clone()));
    let _turn = checkout.take_turn()?;
    let last = Step::recover(&checkout, link)?.filter(|last| last.id.starts_with(word));
    checkout.check_no_conflict()?;
    let mut back = last.and_then(|last| last.reversed()).ok_or_else(too_late)?;
    let branch = printable(short(back.head_move.branch.as_deref().unwrap_or_default()));
    let commit = back.head_move.new[..7].to_owned();
    if checkout.git.resolve("HEAD")? != back.head_move.old {
        return Err(too_late().into());
    }
    if dry_run {
        eprintln!("Nothing was changed. Without --dry-run, {branch} would be at {commit} again.");
        return Ok(Some(Undone::default()));
    }
    match back.take(&mut checkout, link)? {
        MergedIn::Stale => Err(too_late().into()),
        MergedIn::Overlaps(found) => Err(overlaps::refusal_to_undo(link, &found)?.into()),
        MergedIn::Done { files, .. } => {
            let (files, id) = (count(files, "file"), &back.id);
            eprintln!(
                "{GOOD}Undone{GOOD:#} in {files}, and {branch} is at {commit} again. To bring it back: onepen undo {id}"
            );
            Ok(Some(Undone { id: Some(back.id), ..Undone::default() }))
        }
    }
}

fn too_late() -> Refusal {
    Code::VersionConflict.refuse(
        "Nothing was undone. `HEAD` is not where that sync has left it, or had no commit before.",
        "`git reflog` shows where it has been.",
    )
}
