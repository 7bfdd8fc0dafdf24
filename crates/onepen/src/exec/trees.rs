//! The work trees that one command answers to: its own, those around it and those inside them.

use std::path::{MAIN_SEPARATOR, PathBuf};

use onepen_client::Start;
use onepen_git::IgnoreRules;
use onepen_protocol::WorkspacePath;
use onepen_workspace::Workspace;

/// Each coordinator takes one of the user's 128 inotify instances. Live ones do not count.
const STARTED_MAX: usize = 32;

/// Hands out the trees from the outermost in, so that no two commands wait for each other.
pub struct Trees {
    own: Workspace,
    start: Start,
    /// The next one is last.
    waiting: Vec<Workspace>,
    seen: Vec<Workspace>,
    started: usize,
    /// The trees for which no coordinator may be started, since there are too many.
    pub left_out: Vec<PathBuf>,
}

impl Trees {
    pub fn of(own: &Workspace, start: &Start) -> Self {
        let waiting: Vec<_> = std::iter::successors(Some(own.clone()), outer).collect();
        let (own, start, seen) = (own.clone(), start.clone(), waiting.clone());
        Self { own, start, waiting, seen, started: 0, left_out: Vec::new() }
    }

    /// The next tree, and what to do if it has no coordinator.
    pub fn next(&mut self) -> Option<(Workspace, Start)> {
        while let Some(tree) = self.waiting.pop() {
            if tree == self.own || tree.holder().is_some() {
                return Some((tree, self.start.clone()));
            }
            match self.start {
                Start::Never => {}
                Start::With(_) if self.started == STARTED_MAX => {
                    self.left_out.push(tree.root().into())
                }
                Start::With(_) => {
                    self.started += 1;
                    return Some((tree, self.start.clone()));
                }
            }
        }
        None
    }

    /// Adds the trees that a coordinator has found in its own.
    pub fn add(&mut self, around: &Workspace, nested: &[WorkspacePath]) {
        for path in nested {
            let inner = Workspace::around(&around.root().join(path.as_str()));
            if let Some(inner) = inner.filter(|inner| !self.seen.contains(inner)) {
                self.seen.push(inner.clone());
                self.waiting.insert(0, inner);
            }
        }
    }

    /// What a report calls a tree other than the command's own.
    pub fn name(&self, tree: &Workspace) -> Option<String> {
        let below = tree.root().strip_prefix(self.own.root()).unwrap_or(tree.root());
        (*tree != self.own).then(|| crate::output::path(below))
    }
}

/// The tree around this one, if both are one project. A home folder in git is not part of each
/// project below it.
fn outer(inner: &Workspace) -> Option<Workspace> {
    let outer = Workspace::around(inner.root().parent()?)?;
    let shares_git = || {
        let [inner, outer] = [inner, &outer].map(|tree| tree.git_dir()?.canonicalize().ok());
        Some(inner?.starts_with(outer?))
    };
    let is_in_sight = || {
        let below =
            inner.root().strip_prefix(outer.root()).ok()?.to_str()?.replace(MAIN_SEPARATOR, "/");
        Some(!IgnoreRules::new(outer.root(), outer.git_dir()).is_ignored(&below, true))
    };
    let is_one_project =
        shares_git() == Some(true) || (outer.state_dir().is_some() && is_in_sight()?);
    is_one_project.then_some(outer)
}
