//! `onepen commit`: a git commit of some sessions' lines alone, made from an index of its own.

mod index;

use std::{collections::BTreeSet, process::ExitCode};

use anstream::{eprintln, println};
use anyhow::bail;
use onepen_client::{count, list};
use onepen_git::{Git, Repository};
use onepen_protocol::{
    Code, Refusal,
    history::{SelectWork, Selected, Selection},
    printable,
};

use super::{git, link, locate_all, missing, or_own, selection, show};
use crate::output;

/// In the git folder. It lets one of these commits at a time go from reading `HEAD` to moving it.
const LOCK: &str = "onepen-commit";
/// How often the commit is made again because another program has moved `HEAD`.
const TRIES: usize = 3;

/// Commit a session's lines alone, even from files that others have changed too
///
/// Git makes the commit, so your identity, hooks, signing and filters apply. The files and what
/// you have staged stay as they are.
#[derive(clap::Args)]
pub struct Args {
    /// This session and its subagents; may be repeated [default: the one that runs the command]
    #[arg(long, value_name = "NAME")]
    session: Vec<String>,
    /// The commit's message; each further one is a paragraph
    #[arg(
        short,
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        required_unless_present = "dry_run"
    )]
    message: Vec<String>,
    /// Take in the session's uncertain changes too, which another may have made
    #[arg(long)]
    uncertain: bool,
    /// Go ahead although some of the session's work must be left out
    #[arg(long)]
    partial: bool,
    /// List what would be committed, and commit nothing
    #[arg(long)]
    dry_run: bool,
    /// Only these files or folders
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let sessions = or_own(args.session);
    if sessions.is_empty() {
        return Err(missing(
            "commit",
            "name a session with --session NAME; `onepen status` lists them",
        ));
    }
    let (workspace, paths) = locate_all(&args.paths)?;
    let (git, git_dir) = git::of(&workspace)?;
    let link = link(workspace.clone())?;
    let _turn = (!args.dry_run)
        .then(|| git::lock(&git_dir.join(LOCK), "another `onepen commit`"))
        .transpose()?;
    let request = SelectWork {
        sessions,
        paths,
        uncertain: args.uncertain,
        committing: !args.dry_run,
        ..SelectWork::default()
    };
    let mut overtaken = None;
    for _ in 0..TRIES {
        if Repository::new(workspace.root(), git_dir).is_stopped() {
            let message = "Git is in the middle of a merge, a rebase, a cherry-pick or a revert.";
            return Err(Code::FileBusy.refuse(message, "Finish or abort that first.").into());
        }
        // The coordinator may have seen a commit that was then withdrawn, and ended its work.
        let selection = match overtaken.take().and_then(|it| selection::onto_head(&git, it)) {
            Some(selection) => selection,
            None => selection::fetch(&link, &git, &request)?,
        };
        selection::check_whole(&selection, args.partial, "Nothing was committed")?;
        check(&selection, &request)?;
        if args.dry_run {
            selection
                .files
                .iter()
                .for_each(|Selected { file, .. }| println!("{}", show::stat(file)));
            let files = count(selection.files.len(), "file");
            eprintln!("Nothing was committed. Without --dry-run, the work in {files} would be.");
            return Ok(ExitCode::SUCCESS);
        }
        index::await_free(git_dir)?;
        let staged = selection::stage(&git, git_dir, &selection)?;
        if let Some(commit) = commit(&staged.git, selection.head.as_deref(), &args.message)? {
            index::follow(&git, git_dir, &commit);
            return Ok(ExitCode::SUCCESS);
        }
        overtaken = Some(selection);
    }
    Err(Code::PathChanged
        .refuse("`HEAD` keeps moving, so nothing was committed.", "Try again when git is done.")
        .into())
}

fn check(selection: &Selection, request: &SelectWork) -> Result<(), Refusal> {
    let names = list(request.sessions.iter().map(|name| printable(name)));
    if selection.files.is_empty() {
        return Err(Code::NotFound.refuse(
            format!("There is no uncommitted work of {names} to commit."),
            "`onepen status` lists each session's.",
        ));
    }
    let files = || selection.files.iter().map(|it| &it.file).filter(|file| !file.needs.is_empty());
    let needed: BTreeSet<_> = files().flat_map(|file| &file.needs).collect();
    if needed.is_empty() {
        return Ok(());
    }
    let places =
        files().map(|file| format!("{} ({})", file.path, printable(&file.needs.join(", "))));
    let flags = needed.iter().map(|name| format!("--session {}", output::argument(name)));
    Err(Code::VersionConflict.refuse(
        format!(
            "Nothing was committed. The work of {names} depends on others' uncommitted lines, in {}.",
            list(places)
        ),
        format!(
            "Add `{}` to commit them together, or name only the other files.",
            flags.collect::<Vec<_>>().join(" ")
        ),
    ))
}

/// Commits the index onto `parent`, and returns the commit. `None` if `HEAD` has moved on from
/// there, since the index would then take the newer commits' changes back.
fn commit(git: &Git, parent: Option<&str>, messages: &[String]) -> anyhow::Result<Option<String>> {
    let has_moved = || git.resolve("HEAD").map(|head| head.as_deref() != parent);
    if has_moved()? {
        return Ok(None);
    }
    let mut command = git.command(&["commit"])?;
    command.args(messages.iter().flat_map(|message| ["-m", message]));
    if !command.status()?.success() {
        return if has_moved()? {
            Ok(None)
        } else {
            bail!("git made no commit. Nothing was changed.")
        };
    }
    // Git itself refuses if `HEAD` moves once it has started. This covers the moment before.
    let tree = git.ask(&["write-tree"])?;
    let range = parent.map_or("HEAD".into(), |parent| format!("{parent}..HEAD"));
    let made = git.ask(&["rev-list", "--first-parent", "--format=%T %H %P", &range])?;
    let own = made.lines().find_map(|line| line.strip_prefix(&tree)).map(str::split_whitespace);
    match own.map(|mut fields| (fields.next(), fields.next())) {
        Some((Some(commit), Some(found))) if Some(found) != parent => {
            git.ask(&["update-ref", "-m", "onepen: HEAD had moved", "HEAD", found, commit])?;
            eprintln!("Another commit came first, so this one is made again on top of it.");
            Ok(None)
        }
        Some((Some(commit), _)) => Ok(Some(commit.to_owned())),
        // A hook has rewritten the commit.
        _ => Ok(Some("HEAD".into())),
    }
}
