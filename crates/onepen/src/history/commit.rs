//! `onepen commit`: a git commit of some sessions' lines alone, on the shared branch or on another.

mod branch;
mod check;
mod confined;
mod hooks;
mod make;
mod tip;

use std::process::ExitCode;

use anstream::{eprintln, println};
use onepen_client::{Link, count};
use onepen_git::HeadMove;
use onepen_protocol::history::{SelectWork, Selection};

use self::make::{Draft, Maker};
use super::{git::Checkout, link, locate_all, missing, or_own, selection, show};

/// How often the commit is made again because another program has moved `HEAD`.
const TRIES: usize = 3;

/// Commit a session's lines alone, even from files that others have changed too
///
/// Your identity, hooks, signing and filters apply. Hooks run in a side copy that holds just what
/// is committed. What you have staged stays staged.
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
    /// Commit to this branch, and leave `HEAD`, the index and the files alone
    #[arg(long)]
    branch: Option<String>,
    /// With --branch: where a new branch starts [default: `HEAD`]
    #[arg(long, value_name = "REF", requires = "branch")]
    onto: Option<String>,
    /// Take in the session's uncertain changes too, which another may have made
    #[arg(long)]
    uncertain: bool,
    /// Go ahead although some of the session's work must be left out
    #[arg(long)]
    partial: bool,
    /// For the `commit` tool: start no program that the repository names
    #[arg(long, hide = true)]
    confined: bool,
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
        let what = "name a session with --session NAME; `onepen status` lists them";
        return Err(missing("commit", what));
    }
    let (workspace, paths) = locate_all(&args.paths)?;
    let mut checkout = Checkout::of(&workspace)?;
    if args.confined {
        confined::confine(&mut checkout)?;
    }
    let (link, partial) = (link(workspace)?, args.partial);
    if !args.confined {
        super::person::notice_if_named(&link, &sessions)?;
    }
    let _turn = (!args.dry_run).then(|| checkout.take_turn()).transpose()?;
    let request =
        SelectWork { sessions, paths, uncertain: args.uncertain, ..SelectWork::default() };
    let message = (!args.dry_run).then(|| args.message.join("\n\n"));
    match (&args.branch, message) {
        (Some(name), message) => {
            let target = branch::Target { name, onto: args.onto.as_deref() };
            branch::commit(&mut checkout, &link, (&request, partial), &target, message.as_deref())?
        }
        (None, Some(message)) => commit(&mut checkout, &link, request, partial, &message)?,
        (None, None) => {
            let files = select(&mut checkout, &link, &request, partial)?.files;
            files.iter().for_each(|selected| println!("{}", show::stat(&selected.file)));
            let files = count(files.len(), "file");
            eprintln!("Nothing was committed. Without --dry-run, the work in {files} would be.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn select(
    checkout: &mut Checkout,
    link: &Link,
    request: &SelectWork,
    partial: bool,
) -> anyhow::Result<Selection> {
    checkout.check_no_conflict()?;
    let selection = selection::fetch(checkout, link, request)?;
    selection::check_whole(&selection, partial, "Nothing was committed")?;
    check::check(&selection, request)?;
    Ok(selection)
}

fn commit(
    checkout: &mut Checkout,
    link: &Link,
    request: SelectWork,
    partial: bool,
    message: &str,
) -> anyhow::Result<()> {
    let request = SelectWork { committing: true, ..request };
    for _ in 0..TRIES {
        let selection = select(checkout, link, &request, partial)?;
        let draft = Draft {
            branch: checkout.branch()?,
            parents: Vec::from_iter(selection.head.clone()),
            tree: selection::store(checkout, &selection)?,
            message,
        };
        let maker = Maker::new(checkout, &draft)?;
        let made = maker.make(checkout, &draft)?;
        let reason = format!("commit: {}", made.subject);
        let head_move = HeadMove {
            branch: draft.branch.clone(),
            old: selection.head,
            new: made.commit.clone(),
            reason,
        };
        let session = &request.sessions[0];
        if make::merge_back(checkout, link, session, [&draft.tree, &made.tree], Some(&head_move))? {
            maker.conclude(checkout, &draft, made)?;
            return Ok(());
        }
        eprintln!("Another commit came first, so this one is made again on top of it.");
    }
    Err(selection::head_keeps_moving().into())
}
