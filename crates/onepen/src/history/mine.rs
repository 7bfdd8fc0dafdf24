//! `onepen exec --mine`: a session's side copy, which holds the last commit and its work alone.
//!
//! The copy is a work tree of the same repository that git is not told of, so the person's filters
//! apply and `git` works in it, but no list shows it. Git rewrites only the files that differ, and
//! what it ignores stays, so builds in the copy are incremental.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

use anyhow::Context;
use onepen_client::{Link, Start, list};
use onepen_git::{Git, Repository};
use onepen_protocol::{Version, WorkspacePath, history::SelectWork, session::Role};
use onepen_workspace::Workspace;

use super::{git, missing, selection};
use crate::{
    here,
    output::{self, WARN},
};

/// In the state folder. It has a folder for each session, with these three in it.
const COPIES: &str = "mine";
const TREE: &str = "tree";
const GIT: &str = "git";
const LOCK: &str = "lock";

/// A side copy that is up to date, and this process's alone.
pub struct Copy {
    /// The working folder's counterpart.
    folder: PathBuf,
    _lock: File,
}

impl Copy {
    /// Brings the session's copy up to date, and makes it this process's working folder.
    pub fn enter(
        workspace: &Workspace,
        role: &Role,
        start: &Start,
        uncertain: bool,
        partial: bool,
    ) -> anyhow::Result<Self> {
        let (git, git_dir) = git::of(workspace)?;
        let link = Link::new(workspace.clone(), role.clone(), start.clone());
        let Some(session) = link.welcome()?.session else {
            return Err(missing("exec", "--mine needs a session: add --session NAME"));
        };
        let copies = workspace.state_dir().context("The workspace has no state")?.join(COPIES);
        let home = copies.join(format!("{:?}", Version::of(session.id.as_bytes())));
        let cannot = || format!("The side copy {} cannot be made", output::path(&home));
        fs::create_dir_all(&home).with_context(cannot)?;
        let lock = git::lock(&home.join(LOCK), "this session's other `--mine` command")?;

        let request = SelectWork { sessions: vec![session.id], uncertain, ..SelectWork::default() };
        let selection = selection::fetch(&link, &git, &request)?;
        selection::check_whole(&selection, partial, "Nothing was run")?;
        let files = selection.files.iter().map(|selected| &selected.file);
        let dependent: Vec<_> = files.filter(|file| !file.needs.is_empty()).collect();
        if !dependent.is_empty() {
            let paths = list(dependent.iter().map(|file| &file.path));
            anstream::eprintln!(
                "{WARN}onepen:{WARN:#} your work builds on others' uncommitted lines, which the copy lacks, in {paths}."
            );
        }
        let tree = selection::stage(&git, git_dir, &selection)?.git.ask(&["write-tree"])?;
        let shared = Repository::new(workspace.root(), git_dir);
        lay_out(&home, shared.common_dir(), selection.head.as_deref()).with_context(cannot)?;
        let copy = Git::for_user(&home.join(TREE));
        let plain = ["-c", "core.fsmonitor=", "-c", "submodule.recurse=false"];
        copy.ask(&[&plain[..], &["read-tree", "--reset", "-u", &tree]].concat())?;
        copy.ask(&[&plain[..], &["clean", "-ffdq"]].concat())?;
        remove_unused(&copies, &home, workspace.settings()?.history_days);

        let inside =
            match workspace.locate(&here::folder()?, ".", onepen_workspace::LastLink::Follow) {
                Ok(onepen_workspace::Located::Inside { path, .. }) => Some(path),
                _ => None,
            };
        let folder = inside
            .iter()
            .flat_map(WorkspacePath::names)
            .fold(home.join(TREE), |at, name| at.join(name));
        fs::create_dir_all(&folder)
            .and_then(|()| std::env::set_current_dir(&folder))
            .with_context(cannot)?;
        Ok(Self { folder, _lock: lock })
    }

    /// Programs that trust `PWD` would otherwise go back to the real tree.
    pub fn tell(&self, command: &mut Command) {
        command.env("PWD", &self.folder);
    }
}

/// Writes the three files by which git knows a linked work tree.
fn lay_out(home: &Path, common_dir: &Path, head: Option<&str>) -> io::Result<()> {
    let (tree, git) = (home.join(TREE), home.join(GIT));
    fs::create_dir_all(&tree)?;
    fs::create_dir_all(&git)?;
    fs::write(tree.join(".git"), format!("gitdir: ../{GIT}\n"))?;
    fs::write(git.join("commondir"), [common_dir.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    fs::write(git.join("HEAD"), format!("{}\n", head.unwrap_or("ref: refs/heads/onepen-mine")))?;
    // A git that was killed here has left this, and no other can be running.
    let _ = fs::remove_file(git.join("index.lock"));
    Ok(())
}

fn homes(copies: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(copies).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes the other copies that were last used more than `days` ago. Any can be made again.
fn remove_unused(copies: &Path, own: &Path, days: u64) {
    let kept = Duration::from_secs(days.saturating_mul(24 * 60 * 60));
    for home in homes(copies).filter(|home| home != own) {
        let used = fs::metadata(home.join(GIT).join("HEAD")).and_then(|head| head.modified());
        let is_old = used
            .is_ok_and(|used| SystemTime::now().duration_since(used).is_ok_and(|age| age > kept));
        // The lock's file stays, for whoever waits on it.
        if let Ok(lock) = File::open(home.join(LOCK))
            && is_old
            && lock.try_lock().is_ok()
        {
            let _ = [TREE, GIT].map(|name| fs::remove_dir_all(home.join(name)));
        }
    }
}

pub(super) fn remove_from_copies(
    workspace: &Workspace,
    paths: &[WorkspacePath],
) -> anyhow::Result<()> {
    for home in workspace
        .state_dir()
        .iter()
        .flat_map(|state| homes(&state.join(COPIES)).collect::<Vec<_>>())
    {
        let Ok(tree) = home.join(TREE).canonicalize() else { continue };
        for file in
            paths.iter().map(|path| path.names().fold(tree.clone(), |at, name| at.join(name)))
        {
            // A link on the way leads out of the copy.
            let is_inside = file
                .parent()
                .and_then(|it| it.canonicalize().ok())
                .is_some_and(|it| it.starts_with(&tree));
            if is_inside && file.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(&file)
                    .with_context(|| format!("{} cannot be removed", output::path(&file)))?;
            }
        }
    }
    Ok(())
}
