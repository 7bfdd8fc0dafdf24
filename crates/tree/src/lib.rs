//! Which files of a work tree may have changed.
//!
//! This crate only looks. It reads no file's contents but git's own and ignore rules: it names
//! suspects, and the coordinator reads those through `disk`.

mod git_shim;
mod news;
mod platform;
mod scan;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Bound,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

pub use git_shim::install_git_shim;
pub use news::{News, Notice};
use onepen_git::IgnoreRules;
use onepen_protocol::{WallMs, WorkspacePath};
pub use platform::Wakeup;
use platform::Watcher;

/// Outlasts the tick of the clock that stamps files: a second write within it could go unseen.
const FINE_TICK_MS: WallMs = 50;
/// As [`FINE_TICK_MS`], for volumes that keep whole seconds.
const COARSE_TICK_MS: WallMs = 2_000;

/// A digest of a file's metadata. While it stays the same, so do the file's bytes and mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub i64);

impl Stamp {
    /// Vouches for nothing.
    pub const UNSURE: Self = Self(0);
    /// Marks a file that is remembered, though its folder has become a work tree of its own.
    pub const OUT_OF_REACH: Self = Self(2);

    fn of(metadata: &fs::Metadata) -> Self {
        let mix = |hash: i64, part: i64| {
            (hash.rotate_left(23) ^ part).wrapping_mul(0x2545_f491_4f6c_dd1d)
        };
        Self(platform::facts(metadata).into_iter().fold(1, mix) | 1)
    }

    fn at(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().as_ref().map(Self::of)
    }
}

/// What is at a path. It is taken before the file is read, so that a later write shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    /// `None` if there is no file or link.
    stamp: Option<Stamp>,
    /// The file is so fresh that another write could leave its stamp as it is.
    racy: bool,
    /// When the file last changed or, if there is none, the nearest folder above it.
    pub changed: WallMs,
}

impl Probe {
    /// For a file that no other write can leave with this stamp, as in a simulation.
    pub fn settled(stamp: Option<Stamp>, changed: WallMs) -> Self {
        Self { stamp, racy: false, changed }
    }

    pub fn take(root: &Path, path: &WorkspacePath) -> Self {
        let full = root.join(path.as_str());
        let nearest = full
            .ancestors()
            .enumerate()
            .find_map(|(up, at)| Some((up, fs::symlink_metadata(at).ok()?)));
        let Some((up, metadata)) = nearest else {
            return Self { stamp: None, racy: false, changed: 0 };
        };
        let nanos = platform::changed_nanos(&metadata);
        let changed = nanos / 1_000_000;
        let tick = if nanos % 1_000_000_000 == 0 { COARSE_TICK_MS } else { FINE_TICK_MS };
        let stamp = (up == 0 && !metadata.is_dir()).then(|| Stamp::of(&metadata));
        Self { stamp, racy: now() - changed < tick, changed }
    }

    /// `None` unless a file is there.
    pub fn size(root: &Path, path: &WorkspacePath) -> Option<u64> {
        fs::metadata(root.join(path.as_str())).ok().filter(fs::Metadata::is_file).map(|it| it.len())
    }

    /// The stamp to remember the file by.
    pub fn stamp(&self) -> Stamp {
        self.stamp.filter(|_| !self.racy).unwrap_or(Stamp::UNSURE)
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.stamp == other.stamp
    }
}

/// The time on the clock that stamps files.
pub fn now() -> WallMs {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as WallMs)
}

/// The files that git does not ignore, and those that are pinned.
pub struct Tree {
    root: PathBuf,
    /// Every file that the caller has accepted.
    files: BTreeMap<Box<str>, Stamp>,
    /// Files that may differ from what the caller accepted.
    suspects: BTreeSet<String>,
    /// Files that are looked at even if git ignores them.
    pinned: BTreeSet<String>,
    /// Accepted files that are still there, but have become ignored or another tree's.
    departed: Vec<String>,
    nested: BTreeSet<String>,
    /// The files and folders that are there, and that the walk passes by as ignored or nested.
    skipped: BTreeSet<String>,
    /// Suspects that were skipped until now.
    revealed: BTreeSet<String>,
    rules: IgnoreRules,
    /// Without one, every look is a full scan.
    watcher: Option<Watcher>,
    /// Every change since the last full scan has been reported.
    scanned: bool,
    /// The notices that the caller has not taken.
    news: News,
    /// The ignored files outside ignored folders that may have changed.
    ignored_suspects: BTreeSet<String>,
}

impl Tree {
    /// `git_dir` is the work tree's own git folder. `watch` asks the OS to report changes.
    pub fn new(root: &Path, git_dir: Option<&Path>, watch: bool) -> Self {
        Self {
            root: root.to_owned(),
            files: BTreeMap::new(),
            suspects: BTreeSet::new(),
            pinned: BTreeSet::new(),
            departed: Vec::new(),
            nested: BTreeSet::new(),
            skipped: BTreeSet::new(),
            revealed: BTreeSet::new(),
            rules: IgnoreRules::new(root, git_dir),
            watcher: if watch { Watcher::new(root) } else { None },
            scanned: false,
            news: News::default(),
            ignored_suspects: BTreeSet::new(),
        }
    }

    /// Notes every change that was made before this call.
    pub fn look(&mut self) {
        let is_all_reported = self.watcher.as_mut().is_some_and(Watcher::catch_up);
        self.scanned &= !self.rules.refresh();
        self.take_in_notices();
        if !is_all_reported || !self.scanned {
            self.scan("");
            self.scanned = true;
        }
        for path in &self.pinned {
            let found =
                fs::symlink_metadata(self.root.join(path)).ok().filter(|found| !found.is_dir());
            if found.as_ref().map(Stamp::of) != self.files.get(path.as_str()).copied() {
                self.suspects.insert(path.clone());
            }
        }
    }

    /// Notes the changes that have been reported so far. On Linux that is all, but for pinned
    /// files in ignored folders.
    pub fn glance(&mut self) {
        self.take_in_notices();
        if !self.scanned {
            self.look();
        }
    }

    fn take_in_notices(&mut self) {
        let Some(news) = self.watcher.as_mut().map(Watcher::drain) else { return };
        let paths: BTreeSet<_> = news.notices.iter().map(|(path, _)| path.as_str()).collect();
        self.scanned &= !news.has_gaps;
        if self.scanned {
            self.follow(&paths);
        } else {
            // A scan would trust their sizes and times.
            let known = paths.into_iter().filter(|path| self.files.contains_key(*path));
            self.suspects.extend(known.map(str::to_owned));
        }
        self.news.append(news);
    }

    /// Takes the notices behind the looks so far.
    pub fn take_news(&mut self) -> News {
        std::mem::take(&mut self.news)
    }

    pub fn wakeup(&self) -> Option<Wakeup> {
        self.watcher.as_ref().map(Watcher::wakeup)
    }

    /// Whether a look costs next to nothing.
    pub fn is_watched(&self) -> bool {
        self.watcher.as_ref().is_some_and(Watcher::is_reliable)
    }

    pub fn suspect_count(&self) -> usize {
        self.suspects.len()
    }

    pub fn is_suspect(&self, path: &str) -> bool {
        self.suspects.contains(path)
    }

    /// Takes the ignored files outside ignored folders that may have changed, or gone.
    pub fn take_ignored_suspects(&mut self) -> Vec<WorkspacePath> {
        let paths = std::mem::take(&mut self.ignored_suspects);
        paths.iter().filter_map(|path| WorkspacePath::parse(path).ok()).collect()
    }

    /// The ignored folder or nested work tree around a path, unless it holds a pinned file.
    pub fn unwatched_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        let mut above = path.match_indices('/').map(|(end, _)| &path[..end]);
        let outermost = above.position(|folder| self.skipped.contains(folder))?;
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..=end]).skip(outermost);
        let holds_pinned = |folder: &str| {
            let after = self.pinned.range::<str, _>((Bound::Included(folder), Bound::Unbounded));
            after.take(1).any(|pinned| pinned.starts_with(folder))
        };
        folders.find(|folder| !holds_pinned(folder))?.strip_suffix('/')
    }

    /// The paths that may have changed, in order. Each stays until it is accepted.
    pub fn suspects(&self) -> impl Iterator<Item = WorkspacePath> {
        self.suspects.iter().filter_map(|path| WorkspacePath::parse(path).ok())
    }

    /// Takes the files that are no longer looked at, though they are still there.
    pub fn take_departed(&mut self) -> Vec<WorkspacePath> {
        self.departed.drain(..).filter_map(|path| WorkspacePath::parse(&path).ok()).collect()
    }

    /// Whether a file that was never accepted lay out of sight, and so need not be new.
    pub fn was_hidden(&self, path: &str) -> bool {
        self.revealed.contains(path)
            || (!self.files.contains_key(path)
                && !self.pinned.contains(path)
                && is_within(&self.skipped, path))
    }

    /// Whether a path lies in a work tree inside this one.
    pub fn is_nested(&self, path: &str) -> bool {
        is_within(&self.nested, path)
    }

    /// The work trees inside this one.
    pub fn nested(&self) -> Vec<WorkspacePath> {
        self.nested.iter().filter_map(|path| WorkspacePath::parse(path).ok()).collect()
    }

    /// Says that the caller knows the file with this stamp, or knows that there is none.
    pub fn accept(&mut self, path: &str, stamp: Option<Stamp>) {
        self.suspects.remove(path);
        self.revealed.remove(path);
        match stamp {
            Some(stamp) => self.files.insert(path.into(), stamp),
            None => self.files.remove(path),
        };
    }

    /// Makes a path a suspect, whatever its stamp.
    pub fn suspect(&mut self, path: &str) {
        self.suspects.insert(path.to_owned());
    }

    pub fn pin(&mut self, path: &str) {
        if self.was_hidden(path) && Stamp::at(&self.root.join(path)).is_some() {
            self.revealed.insert(path.to_owned());
        }
        self.pinned.insert(path.to_owned());
    }

    pub fn unpin(&mut self, path: &str) {
        self.pinned.remove(path);
    }

    pub fn is_pinned(&self, path: &str) -> bool {
        self.pinned.contains(path)
    }
}

/// Whether a path, or a folder above it, is one of these.
fn is_within(paths: &BTreeSet<String>, path: &str) -> bool {
    std::iter::successors(Some(path), |at| at.rsplit_once('/').map(|(above, _)| above))
        .any(|at| paths.contains(at))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}
