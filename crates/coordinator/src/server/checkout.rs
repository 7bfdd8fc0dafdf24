//! The surroundings of a real workspace: its tree, its ignore rules and its git.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Weak,
    time::UNIX_EPOCH,
};

use onepen_git::{Entry, Git, Objects};
use onepen_ownership::LINK_MODE;
use onepen_protocol::{Refusal, Version, WallMs, WorkspacePath};
use onepen_tree::{News, Probe, Stamp, Tree, Wakeup};
use onepen_workspace::{GitRules, Settings, Workspace, WorkspaceLock};
use parking_lot::Mutex;

use crate::{
    failure::OrLog,
    surroundings::{CommitReader, InCommit, Repository, Surroundings, Watcher, WorkTree},
};

pub struct Checkout {
    workspace: Workspace,
    rules: GitRules,
    max_file_bytes: u64,
    git: Option<RealRepository>,
    /// Weak, so that the locks end with the server and not with its last client.
    lock: Weak<WorkspaceLock>,
}

impl Checkout {
    pub fn new(workspace: &Workspace, settings: &Settings, lock: Weak<WorkspaceLock>) -> Self {
        let max_file_bytes = settings.max_file_bytes;
        let git = workspace.git_dir().map(|dir| RealRepository {
            git: Mutex::new(onepen_git::Repository::new(workspace.root(), dir)),
            root: workspace.root().to_owned(),
            dir: dir.to_owned(),
            max_file_bytes,
        });
        let rules = GitRules::new(workspace, settings);
        Self { workspace: workspace.clone(), rules, max_file_bytes, git, lock }
    }

    /// A file's bytes or a link's target, read past `Disk`, and its mode if the system has one.
    pub(crate) fn read(&self, path: &WorkspacePath) -> Option<(Vec<u8>, Option<u32>)> {
        let full = self.workspace.root().join(path.as_str());
        let found = fs::symlink_metadata(&full).ok()?;
        if found.is_symlink() {
            let target = fs::read_link(full).ok()?.into_os_string();
            return Some((target.into_encoded_bytes(), Some(LINK_MODE)));
        }
        #[cfg(unix)]
        let mode = Some(std::os::unix::fs::MetadataExt::mode(&found) & 0o777);
        #[cfg(not(unix))]
        let mode = None;
        (found.is_file() && found.len() <= self.max_file_bytes)
            .then(|| Some((fs::read(full).ok()?, mode)))?
    }
}

impl Surroundings for Checkout {
    fn is_ignored(&self, path: &WorkspacePath) -> bool {
        self.rules.is_ignored(path)
    }

    fn is_generated(&self, path: &WorkspacePath) -> bool {
        self.rules.is_generated(path)
    }

    fn branch(&self) -> Option<String> {
        self.workspace.branch()
    }

    fn is_intact(&self) -> bool {
        self.lock.upgrade().is_some_and(|lock| lock.is_intact())
    }

    fn work_tree(&self) -> Option<&dyn WorkTree> {
        Some(self)
    }

    fn repository(&self) -> Option<&dyn Repository> {
        Some(self.git.as_ref()?)
    }
}

impl WorkTree for Checkout {
    fn watch(&self) -> Box<dyn Watcher> {
        Box::new(Tree::new(self.workspace.root(), self.workspace.git_dir(), true))
    }

    fn probe(&self, path: &WorkspacePath) -> Probe {
        Probe::take(self.workspace.root(), path)
    }

    fn size(&self, path: &WorkspacePath) -> Option<u64> {
        Probe::size(self.workspace.root(), path)
    }

    fn root(&self) -> String {
        self.workspace.root().to_string_lossy().into_owned()
    }

    fn now(&self) -> WallMs {
        onepen_tree::now()
    }

    fn nested_version(&self, path: &WorkspacePath) -> Option<Version> {
        Some(Version::of(&self.read(path)?.0))
    }

    fn git_shim(&self) -> Option<String> {
        self.git.as_ref()?;
        let installed = onepen_tree::install_git_shim(self.lock.upgrade()?.state_dir());
        installed.or_log("the git shim was not installed")?.into_os_string().into_string().ok()
    }
}

impl Watcher for Tree {
    fn look(&mut self) {
        Tree::look(self);
    }

    fn dirty_paths(&self) -> Vec<WorkspacePath> {
        self.suspects().collect()
    }

    fn accept(&mut self, path: &str, stamp: Option<Stamp>) {
        Tree::accept(self, path, stamp);
    }

    fn suspect(&mut self, path: &str) {
        Tree::suspect(self, path);
    }

    fn glance(&mut self) {
        Tree::glance(self);
    }

    fn take_news(&mut self) -> News {
        Tree::take_news(self)
    }

    fn wakeup(&self) -> Option<Wakeup> {
        Tree::wakeup(self)
    }

    fn suspect_count(&self) -> usize {
        Tree::suspect_count(self)
    }

    fn is_suspect(&self, path: &str) -> bool {
        Tree::is_suspect(self, path)
    }

    fn unpin(&mut self, path: &str) {
        Tree::unpin(self, path);
    }

    fn is_pinned(&self, path: &str) -> bool {
        Tree::is_pinned(self, path)
    }

    fn take_ignored_suspects(&mut self) -> Vec<WorkspacePath> {
        Tree::take_ignored_suspects(self)
    }

    fn unwatched_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        Tree::unwatched_folder(self, path)
    }

    fn is_watched(&self) -> bool {
        Tree::is_watched(self)
    }

    fn pin(&mut self, path: &str) {
        Tree::pin(self, path);
    }

    fn take_departed(&mut self) -> Vec<WorkspacePath> {
        Tree::take_departed(self)
    }

    fn was_hidden(&self, path: &str) -> bool {
        Tree::was_hidden(self, path)
    }

    fn nested(&self) -> Vec<WorkspacePath> {
        Tree::nested(self)
    }
}

struct RealRepository {
    /// It remembers `HEAD`. Other questions take no lock.
    git: Mutex<onepen_git::Repository>,
    root: PathBuf,
    dir: PathBuf,
    max_file_bytes: u64,
}

impl RealRepository {
    fn open(&self) -> onepen_git::Repository {
        onepen_git::Repository::new(&self.root, &self.dir)
    }
}

impl Repository for RealRepository {
    fn head(&self) -> Result<Option<String>, Refusal> {
        Ok(self.git.lock().head()?)
    }

    fn folders(&self) -> Option<(&Path, &Path)> {
        Some((&self.root, &self.dir))
    }

    fn reader(&self) -> Box<dyn CommitReader> {
        let git = Git::confined(&self.root);
        Box::new(RealReader {
            objects: Objects::new(&git, self.max_file_bytes),
            git,
            keeps: [None; 2],
        })
    }

    fn changed_between(&self, old: &str, new: &str) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(self.open().changed_between(old, new)?)
    }

    fn committed_at(&self) -> Option<WallMs> {
        Some(self.open().committed_at()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as WallMs)
    }

    fn stashed_at(&self) -> Option<WallMs> {
        Some(self.open().stashed_at()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as WallMs)
    }

    fn is_stopped(&self) -> bool {
        self.open().is_stopped()
    }

    fn unmerged(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(self.open().unmerged()?)
    }

    fn staged(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(self.open().staged()?)
    }

    fn sparse_paths(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(self.open().sparse_paths()?)
    }

    fn tracked_despite_rules(&self) -> Result<Vec<WorkspacePath>, Refusal> {
        Ok(self.open().tracked_despite_rules()?)
    }

    fn inner_work_trees(&self) -> Vec<WorkspacePath> {
        self.open().inner_work_trees()
    }
}

struct RealReader {
    git: Git,
    objects: Objects,
    /// Whether git heeds the `x` bit and links, once that was asked.
    keeps: [Option<bool>; 2],
}

impl CommitReader for RealReader {
    fn file(&mut self, commit: &str, path: &WorkspacePath) -> Result<InCommit, Refusal> {
        let Some(entry) = self.objects.entry(commit, path)?.filter(Entry::is_blob) else {
            return Ok(InCommit::Absent);
        };
        let is_link = entry.mode == Entry::LINK;
        let form = format!("{:o} {} {}", entry.mode, entry.object, path.as_str());
        if !is_link && self.objects.is_filtered(path)? {
            return Ok(InCommit::Opaque { form, is_too_large: false });
        }
        let Some(bytes) = self.objects.blob(&entry.object)? else {
            return Ok(InCommit::Opaque { form, is_too_large: true });
        };
        let converts = !is_link && self.objects.converts_endings(path, &bytes)?;
        Ok(InCommit::File {
            bytes,
            mode: if is_link { LINK_MODE } else { entry.mode & 0o777 },
            converts,
        })
    }

    fn other_spelling(
        &mut self,
        commit: &str,
        path: &WorkspacePath,
    ) -> Result<Option<WorkspacePath>, Refusal> {
        let other = WorkspacePath::parse(&self.objects.spelling(commit, path)?)?;
        Ok((other != *path && self.git.is_on("core.ignoreCase", false)?).then_some(other))
    }

    fn holds(&mut self, commit: &str, path: &WorkspacePath, file: &[u8]) -> Result<bool, Refusal> {
        Ok(self.objects.holds(commit, path, file)? == Some(true))
    }

    fn keeps_mode(&mut self, mode: u32) -> Result<bool, Refusal> {
        let is_link = mode == LINK_MODE;
        let keeps = match self.keeps[usize::from(is_link)] {
            Some(keeps) => keeps,
            None if is_link => self.git.is_on("core.symlinks", true)?,
            None => cfg!(unix) && self.git.is_on("core.fileMode", true)?,
        };
        Ok(*self.keeps[usize::from(is_link)].insert(keeps))
    }
}
