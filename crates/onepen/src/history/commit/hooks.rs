//! Finds and runs the hooks of a commit, in a side copy that holds exactly what is committed.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use onepen_git::Git;

use crate::history::{
    git::Checkout,
    side_copy::{Contents, SideCopy},
};

const NAMES: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

pub(super) struct Hooks {
    pub copy: SideCopy,
    /// Git in the copy, with the variables that `git commit` gives its hooks.
    git: Git,
    folder: PathBuf,
    /// `git hook run` came with git 2.36.
    has_runner: bool,
}

impl Hooks {
    pub(super) fn exist(checkout: &Checkout) -> onepen_git::Result<bool> {
        let folder = checkout.workspace.root().join(folder_name(checkout)?);
        let configured = checkout.git.look_up(&["config", "--get-regexp", r"^hook\..*\.event$"])?;
        Ok(configured.is_some() || NAMES.iter().any(|name| folder.join(name).is_file()))
    }

    /// `None` if there are none, so that a commit then needs no copy.
    pub(super) fn find(checkout: &Checkout, contents: &Contents) -> anyhow::Result<Option<Self>> {
        if checkout.is_confined || !Self::exist(checkout)? {
            return Ok(None);
        }
        let named = folder_name(checkout)?;
        let in_tree = checkout.workspace.root().join(&named);
        let mut copy = SideCopy::for_git(checkout)?;
        copy.fill(checkout, contents)?;
        copy.provide(checkout, false)?;
        // Hooks that are no part of the commit, such as a folder of the user's, still count.
        let in_copy = copy.root().join(&named);
        let is_in_copy =
            |name: &&str| in_copy.join(name).is_file() || !in_tree.join(name).is_file();
        let folder = if NAMES.iter().all(is_in_copy) { in_copy } else { in_tree };

        let author = checkout.git.ask(&["var", "GIT_AUTHOR_IDENT"])?;
        let (name, rest) = author.split_once(" <").unwrap_or_default();
        let (email, date) = rest.split_once("> ").unwrap_or_default();
        let git =
            (copy.git().with("GIT_EDITOR", ":").with("GIT_INDEX_FILE", copy.git_file("index")))
                .with("GIT_AUTHOR_NAME", name)
                .with("GIT_AUTHOR_EMAIL", email)
                .with("GIT_AUTHOR_DATE", format!("@{date}"));
        let has_runner =
            checkout.git.ask(&["--list-cmds=builtins"])?.lines().any(|it| it == "hook");
        Ok(Some(Self { copy, git, folder, has_runner }))
    }

    /// Says whether the hook has passed, as one that does not exist does.
    pub(super) fn run(&self, name: &str, arguments: &[&Path]) -> anyhow::Result<bool> {
        let mut hook = if self.has_runner {
            let setting = format!("core.hooksPath={}", self.folder.display());
            self.git.command(&["-c", &setting, "hook", "run", "--ignore-missing", name, "--"])?
        } else {
            // An alias gets git's own shell, which on Windows is the only one.
            let alias = r#"alias.run-hook=!run() { test ! -x "$1" || "$@" >&2; }; run"#;
            let mut hook = self.git.command(&["-c", alias, "run-hook"])?;
            hook.arg(self.folder.join(name));
            hook
        };
        self.copy.lead_into(hook.args(arguments).stdin(Stdio::null()));
        Ok(hook.status()?.success())
    }
}

/// From the root of a work tree, unless it is absolute.
fn folder_name(checkout: &Checkout) -> onepen_git::Result<String> {
    checkout.git.ask(&["rev-parse", "--git-path", "hooks"])
}
