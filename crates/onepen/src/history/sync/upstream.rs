//! The shared branch's upstream, and the commit to which a sync brings `HEAD`.

use onepen_client::list;
use onepen_protocol::{Code, Refusal, printable};

use crate::{
    history::{
        git::{Checkout, short},
        side_copy::{Contents, Head, SideCopy},
        tree_merge::apply,
    },
    output::argument,
};

pub(super) struct Upstream {
    /// The full names of the shared branch and of its upstream.
    pub branch: String,
    pub name: String,
    commit: String,
}

impl Upstream {
    pub(super) fn fetch(checkout: &Checkout) -> anyhow::Result<Self> {
        let git = &checkout.git;
        let branch = checkout.branch()?.ok_or_else(|| {
            Code::InvalidArgument.refuse(
                "`HEAD` is on no branch, so there is no upstream.",
                "Switch to a branch first.",
            )
        })?;
        let none = || {
            Code::NotFound.refuse(
                format!("The branch {} has no upstream.", printable(short(&branch))),
                format!(
                    "`git push -u origin {}` gives it one. Without a remote, there is nothing to sync with.",
                    argument(short(&branch))
                ),
            )
        };
        let remote =
            checkout.setting(&format!("branch.{}.remote", short(&branch)))?.ok_or_else(none)?;
        // It may ask for a password, so it gets the terminal.
        if !git.command(&["fetch", "--quiet", "--", &remote])?.status()?.success() {
            let what =
                format!("Nothing was changed. `git fetch {}` has failed.", argument(&remote));
            return Err(Code::GitFailed
                .refuse(what, "Mend what git reports, and sync again.")
                .into());
        }
        let name = git.ask(&["rev-parse", "--symbolic-full-name", "@{upstream}"])?;
        let commit = git.resolve(&name)?.ok_or_else(none)?;
        Ok(Self { branch, name, commit })
    }

    /// Upstream's commit, with any that only the shared branch has on top. `None` if `head` has it.
    pub(super) fn next_head(
        &self,
        checkout: &mut Checkout,
        head: Option<&str>,
        keep: bool,
    ) -> anyhow::Result<Option<String>> {
        let Some(head) = head else { return Ok(Some(self.commit.clone())) };
        let fork = checkout.git.look_up(&["merge-base", head, &self.commit])?.ok_or_else(|| {
            let what = format!(
                "Nothing was changed. {} shares no commit with this branch.",
                printable(short(&self.name))
            );
            Code::VersionConflict.refuse(what, "Check the upstream with `git branch -vv`.")
        })?;
        if fork == self.commit {
            return Ok(None);
        }
        // Upstream may have the branch's own commits squashed into one, which no rebase notices.
        let merged = apply(&mut checkout.trees, [&fork, head], &self.commit)?.clean();
        if fork == head || merged == Some(checkout.trees.root_of(Some(&self.commit))?) {
            return Ok(Some(self.commit.clone()));
        }
        self.combine(checkout, head, keep).map(Some)
    }

    /// Rebases or merges in a side copy, so that a conflict never reaches the shared tree.
    fn combine(&self, checkout: &Checkout, head: &str, keep: bool) -> anyhow::Result<String> {
        let mut copy = SideCopy::for_git(checkout)?;
        copy.fill(checkout, &Contents { head: Head::At(Some(head)), tree: head })?;
        let merges =
            checkout.git.ask(&["config", "--type=bool-or-str", "--default=true", "pull.rebase"])?
                == "false";
        let message = format!("Merge {} into {}", short(&self.name), short(&self.branch));
        let no_hooks = format!("core.hooksPath={}", copy.git_file("no-hooks").display());
        let mut arguments =
            vec!["-c", &no_hooks, "-c", "rebase.updateRefs=false", "-c", "submodule.recurse=false"];
        match merges {
            true => arguments.extend(
                ["merge", "--no-ff", "-m", &message].into_iter().chain(keep.then_some("-Xours")),
            ),
            false => arguments.extend(
                ["rebase", "--no-autosquash"].into_iter().chain(keep.then_some("-Xtheirs")),
            ),
        }
        arguments.push(&self.commit);
        let git = copy.git();
        let Err(error) = git.ask(&arguments) else { return Ok(git.ask(&["rev-parse", "HEAD"])?) };
        let mut paths: Vec<_> = git
            .index_entries()?
            .into_iter()
            .filter(|it| it.is_unmerged)
            .map(|it| printable(&it.path))
            .collect();
        paths.dedup();
        if paths.is_empty() {
            return Err(Refusal::from(error).into());
        }
        Err(Code::VersionConflict.refuse(
            format!("Nothing was changed. Commits that only this branch has overlap upstream's, in {}.", list(paths)),
            "`onepen sync --keep` lets this branch's lines stand. To merge them by hand, use `git pull --rebase --autostash`.",
        ).into())
    }
}
