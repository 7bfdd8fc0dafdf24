//! Makes a commit object as `git commit` would, hooks included, and moves no branch.
//!
//! `git commit` itself moves the branch before its last hook has ended, and a kill there would
//! leave the shared index behind. So its steps are taken one by one.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    thread::{self, JoinHandle},
};

use anstream::{eprintln, println};
use onepen_client::{Link, list, new_id};
use onepen_git::{Entry, HeadMove, LockedMove};
use onepen_protocol::{
    Code, Refusal,
    branches::{MergeIn, MergedIn},
    printable,
};

use super::hooks::Hooks;
use crate::{
    history::{
        git::{Checkout, short},
        merge_in,
        side_copy::{Contents, Head},
    },
    output::WARN,
};

pub(super) struct Draft<'a> {
    /// The branch's full name. It stands at the first parent.
    pub branch: Option<String>,
    pub parents: Vec<String>,
    pub tree: String,
    pub message: &'a str,
}

pub(super) struct Made {
    pub commit: String,
    /// As the hooks have left it.
    pub tree: String,
    pub subject: String,
    /// The files and lines that it changes, which are counted while the branch moves.
    counts: JoinHandle<onepen_git::Result<String>>,
}

pub(super) struct Maker(Option<Hooks>);

impl Maker {
    pub(super) fn new(checkout: &Checkout, draft: &Draft) -> anyhow::Result<Self> {
        let head = match (&draft.branch, draft.parents.first()) {
            (Some(branch), _) => Head::On(branch),
            (None, parent) => Head::At(parent.map(String::as_str)),
        };
        Ok(Self(Hooks::find(checkout, &Contents { head, tree: &draft.tree })?))
    }

    pub(super) fn make(&self, checkout: &mut Checkout, draft: &Draft) -> anyhow::Result<Made> {
        let parent = checkout.trees.root_of(draft.parents.first().map(String::as_str))?;
        let (mut tree, mut message) =
            (draft.tree.clone(), format!("{}\n", draft.message).into_bytes());
        if let Some(hooks) = &self.0 {
            let changed = checkout.trees.differences(&parent, &draft.tree)?;
            tree =
                run_pre_commit(hooks, &changed.into_iter().map(|file| file.path).collect(), &tree)?;
            let file = hooks.copy.git_file("COMMIT_EDITMSG");
            fs::write(&file, &message)?;
            for (name, arguments) in [
                ("prepare-commit-msg", &[&*file, Path::new("message")][..]),
                ("commit-msg", &[&*file]),
            ] {
                if !hooks.run(name, arguments)? {
                    return Err(hook_failed(name).into());
                }
            }
            message = fs::read(&file)?;
        }
        let git = &checkout.git;
        message = match checkout.setting("commit.cleanup")?.as_deref() {
            Some("verbatim") => message,
            Some("strip") => git.pipe(&["stripspace", "--strip-comments"], &message)?,
            _ => git.pipe(&["stripspace"], &message)?,
        };
        if message.trim_ascii().is_empty() {
            let what = "Nothing was committed. The message is empty.";
            return Err(Code::InvalidArgument.refuse(what, "Give one with -m TEXT.").into());
        }
        if tree == parent && draft.parents.len() < 2 {
            let what = "Nothing was committed. As git would store them, the files are unchanged.";
            return Err(Code::NotFound.refuse(what, "`onepen diff` shows the work.").into());
        }
        let mut arguments = vec!["commit-tree", &tree];
        arguments.extend(draft.parents.iter().flat_map(|parent| ["-p", parent]));
        let signs = !checkout.is_confined && git.is_on("commit.gpgSign", false)?;
        arguments.extend(signs.then_some("-S"));
        let commit = git.ask_with(&arguments, &message)?;
        let subject =
            String::from_utf8_lossy(&message).lines().next().unwrap_or_default().to_owned();
        // On Windows, an index that is being read cannot be replaced.
        let (git, new) = (git.with("GIT_INDEX_FILE", ""), tree.clone());
        let counts =
            thread::spawn(move || git.ask(&["diff-tree", "--shortstat", "-M", &parent, &new]));
        Ok(Made { commit, tree, subject, counts })
    }

    /// Shows the commit and runs the last hook, once the branch has moved.
    pub(super) fn conclude(
        &self,
        checkout: &mut Checkout,
        draft: &Draft,
        made: Made,
    ) -> anyhow::Result<()> {
        let branch = draft.branch.as_deref().map_or("detached HEAD", short);
        println!("[{} {}] {}", printable(branch), &made.commit[..7], printable(&made.subject));
        println!("{}", made.counts.join().expect("asking git does not panic")?);
        let Some(hooks) = &self.0 else { return Ok(()) };
        // As for git, its failure changes nothing.
        hooks.run("post-commit", &[])?;
        let head = checkout.git.resolve("HEAD")?;
        let has_committed_again =
            head.as_ref() != Some(&made.commit) && hooks.copy.git_file("logs/HEAD").exists();
        if let Some(new) = head
            && has_committed_again
            && checkout.branch()? == draft.branch
        {
            // The hook has moved the shared branch, with the copy's index.
            let stay = HeadMove {
                branch: draft.branch.clone(),
                old: Some(new.clone()),
                new,
                reason: "post-commit".into(),
            };
            let prepared = merge_in::prepare(checkout, &new_id(), &stay, Some(&made.commit))?;
            prepared.lock()?.map(LockedMove::finish).transpose()?;
        }
        Ok(())
    }
}

/// Returns the tree with what the hook has staged, or has rewritten in the commit's own files.
fn run_pre_commit(hooks: &Hooks, own: &HashSet<String>, tree: &str) -> anyhow::Result<String> {
    let git = hooks.copy.git();
    let run = || -> anyhow::Result<_> {
        let has_passed = hooks.run("pre-commit", &[])?;
        let changed = git.list(&["ls-files", "-z", "--modified"])?;
        let rewritten = changed.iter().filter(|path| own.contains(*path));
        let rewritten: String = rewritten.flat_map(|path| [path, "\0"]).collect();
        git.pipe(&["update-index", "--remove", "-z", "--stdin"], rewritten.as_bytes())?;
        Ok((has_passed, git.ask(&["write-tree"])?))
    };
    let mut outcome = run()?;
    // Formatters fail to say that they have changed a file, and pass on their own result.
    if !outcome.0 && outcome.1 != tree {
        eprintln!("The hook has changed files, so it runs again on those.");
        outcome = run()?;
    }
    if outcome.0 { Ok(outcome.1) } else { Err(hook_failed("pre-commit").into()) }
}

fn hook_failed(name: &str) -> Refusal {
    Code::OperationAborted.refuse(
        format!("Nothing was committed, and nothing was changed. The {name} hook has failed."),
        "It ran in a side copy, on this commit's files alone. Mend what it reports, and commit again.",
    )
}

/// Merges what hooks made of a tree into the shared one, and moves `HEAD`. Says whether it did:
/// `HEAD` may have moved on.
pub(super) fn merge_back(
    checkout: &mut Checkout,
    link: &Link,
    session: &str,
    [before, after]: [&str; 2],
    head_move: Option<&HeadMove>,
) -> Result<bool, Refusal> {
    let mut changed = checkout.trees.differences(before, after)?;
    changed.retain(|file| file.old.iter().chain(&file.new).all(Entry::is_blob));
    if changed.is_empty() && head_move.is_none() {
        return Ok(true);
    }
    let files = changed.iter().map(|file| merge_in::incoming(checkout, file));
    let request = merge_in::request(files.collect::<Result<_, _>>()?);
    let request = MergeIn { session: Some(session.to_owned()), keep: true, ..request };
    let MergedIn::Done { kept, .. } = merge_in::send(checkout, link, request, head_move)? else {
        return Ok(false);
    };
    if !changed.is_empty() {
        let paths = list(changed.iter().map(|file| printable(&file.path)));
        eprintln!("A hook has changed {paths}. That is in the commit, and merged into the tree.");
    }
    for overlap in &kept {
        let place = merge_in::place(overlap);
        eprintln!("{WARN}Not merged,{WARN:#} since the tree has newer work there: {place}.");
    }
    Ok(true)
}
