//! The user's own git in a workspace, with their settings, filters and hooks.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::Context;
use onepen_client::list;
use onepen_git::{Git, Repository, Trees, common_dir};
use onepen_protocol::{Code, Refusal};
use onepen_workspace::Workspace;

use crate::output;

/// In the git folder. It lets one commit or sync at a time go from reading `HEAD` to moving it.
const TURN: &str = "onepen-commit";

/// A workspace that is a git work tree.
pub(super) struct Checkout {
    pub workspace: Workspace,
    pub git: Git,
    pub git_dir: PathBuf,
    pub trees: Trees,
    /// Git starts no hook, filter or fetch.
    pub is_confined: bool,
}

impl Checkout {
    pub(super) fn of(workspace: &Workspace) -> Result<Self, Refusal> {
        let git_dir = workspace.git_dir().ok_or_else(|| {
            let message = format!("{} is no git work tree.", output::path(workspace.root()));
            Code::InvalidArgument.refuse(message, "Run `git init` there first.")
        })?;
        let git = Git::for_user(workspace.root());
        let trees = Trees::new(&git);
        Ok(Self {
            workspace: workspace.clone(),
            git,
            git_dir: git_dir.to_owned(),
            trees,
            is_confined: false,
        })
    }

    pub(super) fn use_git(&mut self, git: Git) {
        (self.trees, self.git) = (Trees::new(&git), git);
    }

    /// Some hosts' sandboxes let a command change files, and not commit them.
    pub(super) fn is_read_only(&self) -> bool {
        tempfile::tempfile_in(common_dir(&self.git_dir)).is_err()
    }

    pub(super) fn take_turn(&self) -> anyhow::Result<File> {
        if self.is_read_only() {
            return Err(Code::PermissionDenied.refuse(
                "Nothing was changed. Git's folder cannot be written from here, as in a sandbox.",
                "Ask to run this outside the sandbox, as you would for `git commit`.",
            ).into());
        }
        lock(&self.git_dir.join(TURN), "another `onepen commit` or `onepen sync`")
    }

    /// The full name of the branch that `HEAD` is on.
    pub(super) fn branch(&self) -> onepen_git::Result<Option<String>> {
        self.git.look_up(&["symbolic-ref", "--quiet", "HEAD"])
    }

    pub(super) fn setting(&self, name: &str) -> onepen_git::Result<Option<String>> {
        self.git.look_up(&["config", "--get", name])
    }

    /// Refuses while git waits for somebody to finish what it began.
    pub(super) fn check_no_conflict(&self) -> Result<(), Refusal> {
        let repository = Repository::new(self.workspace.root(), &self.git_dir);
        let unmerged = repository.unmerged()?;
        if !unmerged.is_empty() {
            return Err(Code::FileBusy.refuse(
                format!("Git has left conflicts in {}.", list(&unmerged)),
                "Resolve them and `git add` those files first. `git status` says what is under way.",
            ));
        }
        if repository.is_stopped() {
            let message = "Git is in the middle of a merge, a rebase, a cherry-pick or a revert.";
            return Err(Code::FileBusy.refuse(message, "Finish or abort that first."));
        }
        Ok(())
    }
}

/// A branch's name as people say it.
pub(super) fn short(reference: &str) -> &str {
    let prefixes = ["refs/heads/", "refs/remotes/"];
    prefixes.iter().find_map(|prefix| reference.strip_prefix(prefix)).unwrap_or(reference)
}

/// Takes the lock on a file, which ends with the process, and says so if that means waiting.
pub(super) fn lock(path: &Path, waits_for: &str) -> anyhow::Result<File> {
    let cannot = || format!("{} cannot be locked", output::path(path));
    let file =
        File::options().create(true).append(true).read(true).open(path).with_context(cannot)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            anstream::eprintln!("Waiting for {waits_for} to end.");
            file.lock().with_context(cannot)?;
        }
        Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
    }
    Ok(file)
}
