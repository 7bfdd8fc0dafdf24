//! `onepen undo`: takes back a change, or a session's.

use std::process::ExitCode;

use anstream::eprintln;
use onepen_client::{Cancel, Link, count, new_id};
use onepen_protocol::{
    Code, Refusal,
    history::{Undo, Undone},
    printable,
};

use super::{Named, Subject, link, missing, nested, print, show, sync};
use crate::output::{GOOD, STRONG};

/// Take back a change, or a session's uncommitted changes
///
/// Later work by others stays, also in the same file. If some of it overlaps, nothing changes and
/// the overlap is shown. The undo is a change too, and can be undone. It touches files only, except
/// that undoing a sync also moves `HEAD` back.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Go ahead although some of the session's work must be left out
    #[arg(long)]
    partial: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Named { workspace, change, sessions, paths, uncertain } = args.subject.named()?;
    if change.is_none() && sessions.is_empty() {
        return Err(missing(
            "undo",
            "name a change's id, or --session NAME; `onepen log` lists both",
        ));
    }
    if let (Some(word), []) = (&change, &paths[..])
        && let Some(undone) = sync::undo(&workspace, word, args.dry_run)?
    {
        return print(|out| {
            if args.json { writeln!(out, "{}", serde_json::json!(undone)) } else { Ok(()) }
        });
    }
    let (link, dry_run) = (link(workspace)?, args.dry_run);
    super::person::notice_if_named(&link, &sessions)?;
    let request =
        Undo { id: new_id(), change, sessions, paths, uncertain, partial: args.partial, dry_run };
    let undone = in_all_trees(&link, request)?;
    print(|out| {
        if args.json {
            return writeln!(out, "{}", serde_json::json!(undone));
        }
        for conflict in &undone.conflicts {
            let (change, reason) = (printable(&conflict.change), printable(&conflict.reason));
            writeln!(out, "{STRONG}{}{STRONG:#}, changed by {change}: {reason}", conflict.path)?;
            show::hunks(out, &conflict.hunks)?;
        }
        for file in undone.files.iter().filter(|_| undone.refusal.is_none()) {
            let from = file.from.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
            let counts = show::counts(file.effect, file.added, file.removed);
            match dry_run {
                true => show::diff(out, file)?,
                false => writeln!(out, "{from}{}{counts}", file.path)?,
            }
        }
        let files = count(undone.files.len(), "file");
        undone.id.iter().try_for_each(|id| {
            writeln!(out, "{GOOD}Undone{GOOD:#} in {files}. To bring it back: onepen undo {id}")
        })
    })?;
    if let Some(refusal) = undone.refusal {
        return Err(refusal.into());
    }
    show::left_out(&undone.left_out);
    if dry_run {
        eprintln!(
            "Nothing was changed. Without --dry-run, {} would.",
            count(undone.files.len(), "file")
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// Undoes in this work tree and in those inside it, under one id. If one of them would refuse, none
/// is changed.
fn in_all_trees(link: &Link, request: Undo) -> anyhow::Result<Undone> {
    let nested = nested::find(link, &request.sessions, &request.paths)?;
    let round = |dry_run| -> Result<Undone, Refusal> {
        let ask = |link: &Link, request: Undo| match dry_run {
            true => link.call(&Undo { dry_run, ..request }),
            false => link.change(&request.id, &request, &Cancel::default()),
        };
        let has_nothing = |answer: &Result<Undone, Refusal>| {
            let refusal = answer.as_ref().map_or_else(Some, |undone| undone.refusal.as_ref());
            refusal.is_some_and(|refusal| refusal.code == Code::NotFound)
        };
        let mut all = ask(link, request.clone());
        for tree in &nested {
            let there =
                Undo { sessions: tree.sessions.clone(), paths: Vec::new(), ..request.clone() };
            let there = ask(&tree.link, there);
            if has_nothing(&there) {
                continue;
            }
            let (mut there, mut sum) =
                (there?, if has_nothing(&all) { Undone::default() } else { all? });
            tree.place_all(&mut there.files)?;
            let paths = there.conflicts.iter_mut().map(|conflict| &mut conflict.path);
            paths
                .chain(there.left_out.iter_mut().map(|it| &mut it.path))
                .try_for_each(|it| it.put_below(&tree.place))?;
            let placed = |it: Refusal| Refusal {
                message: format!("In {}: {}", tree.place, it.message),
                ..it
            };
            (sum.id, sum.refusal) =
                (sum.id.or(there.id), sum.refusal.or(there.refusal.map(placed)));
            sum.files.extend(there.files);
            sum.conflicts.extend(there.conflicts);
            sum.uncertain.extend(there.uncertain);
            sum.left_out.extend(there.left_out);
            all = Ok(sum);
        }
        all
    };
    if !request.dry_run
        && !nested.is_empty()
        && let trial = round(true)?
        && trial.refusal.is_some()
    {
        return Ok(trial);
    }
    Ok(round(request.dry_run)?)
}
