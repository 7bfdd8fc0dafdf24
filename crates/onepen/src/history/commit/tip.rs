//! Where a branch stands, here and on its remote.

use onepen_git::Result;
use onepen_protocol::{Code, Refusal, printable};

use crate::{
    history::git::{Checkout, short},
    output::WARN,
};

/// The remote to which `git push` would send a branch.
pub(super) fn remote_of(checkout: &Checkout, branch: &str) -> Result<Option<String>> {
    let remotes = checkout.git.ask(&["remote"])?;
    let shared = checkout.branch()?.unwrap_or_default();
    let mut choices = Vec::new();
    for setting in [
        format!("branch.{branch}.pushRemote"),
        "remote.pushDefault".to_owned(),
        format!("branch.{branch}.remote"),
        format!("branch.{}.remote", short(&shared)),
    ] {
        choices.extend(checkout.setting(&setting)?);
    }
    let mut choices = choices.iter().map(String::as_str).chain(["origin"]).chain(remotes.lines());
    Ok(choices.find(|choice| remotes.lines().any(|remote| remote == *choice)).map(String::from))
}

/// Refuses a name that is no branch's, and a branch whose work tree would be left behind.
pub(super) fn check_name(checkout: &Checkout, branch: &str) -> std::result::Result<(), Refusal> {
    let (reference, shown) = (format!("refs/heads/{branch}"), printable(branch));
    if branch.starts_with('-')
        || branch == "HEAD"
        || checkout.git.look_up(&["check-ref-format", &reference])?.is_none()
    {
        let hint = "Use letters, digits, `-`, `_` and `/`.";
        return Err(Code::InvalidArgument
            .refuse(format!("\"{shown}\" is no valid name for a branch."), hint));
    }
    let work_trees = checkout.git.ask(&["worktree", "list", "--porcelain"])?;
    if work_trees.lines().any(|line| line.strip_prefix("branch ") == Some(&reference)) {
        return Err(Code::InvalidArgument.refuse(
            format!("Nothing was committed. The branch {shown} is checked out."),
            "Name another, or leave out --branch to commit to this tree's own.",
        ));
    }
    Ok(())
}

/// The commits that the next one on a branch must follow: none if it is new, and two if somebody
/// has pushed to it while it had unpushed commits here.
pub(super) fn parents(
    checkout: &Checkout,
    branch: &str,
    local: Option<&str>,
    remote: Option<&str>,
) -> Result<Vec<String>> {
    let only_local = || Vec::from_iter(local.map(String::from));
    let Some(remote) = remote else { return Ok(only_local()) };
    let (git, tracking) = (&checkout.git, format!("refs/remotes/{remote}/{branch}"));
    // A branch that was never pushed or fetched costs no trip to the remote.
    let Some(known) = git.resolve(&tracking)? else { return Ok(only_local()) };
    let fetch = [
        "fetch",
        "--quiet",
        "--no-tags",
        "--",
        remote,
        &format!("+refs/heads/{branch}:{tracking}"),
    ];
    if let Err(error) = git.with("GIT_TERMINAL_PROMPT", "0").ask(&fetch) {
        anstream::eprintln!("{WARN}The branch may lack what others have pushed:{WARN:#} {error}");
    }
    let pushed = git.resolve(&tracking)?.unwrap_or_else(|| known.clone());
    Ok(match local {
        Some(local) if git.is_ancestor(&pushed, local)? => only_local(),
        // If all of it was pushed, the remote's word stands, be it a rebase.
        Some(local) if !git.is_ancestor(local, &pushed)? && !git.is_ancestor(local, &known)? => {
            vec![local.to_owned(), pushed]
        }
        _ => vec![pushed],
    })
}
