//! Windows' and macOS' reports of changes.
//!
//! They come late, but in order. So whoever makes a marker file and hears of it has heard of every
//! change before. Where the marker is not heard of, the reports only add to a scan.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{Event, EventKind, RecursiveMode, Watcher as _, event::ModifyKind};
use parking_lot::{Condvar, Mutex};

use crate::news::{EVENTS_MAX, News, Notice};

/// The folders that can take a marker without its showing in the project.
const PRIVATE: [&str; 2] = [".git", ".onepen"];
const MARKER: &str = "onepen-marker-";
/// A marker that takes longer is given up, until it comes after all.
const MARKER_WAIT: Duration = Duration::from_millis(500);

pub(crate) struct Watcher {
    _source: notify::RecommendedWatcher,
    root: PathBuf,
    /// A linked worktree or a submodule has no such folder.
    marker_folder: Option<PathBuf>,
    /// The number of the last marker that was made.
    marker: u64,
    inbox: Arc<Inbox>,
}

#[derive(Default)]
struct Inbox {
    heard: Mutex<Heard>,
    arrived: Condvar,
}

#[derive(Default)]
struct Heard {
    /// Each with whether only its contents or metadata changed.
    paths: Vec<(PathBuf, bool)>,
    has_gaps: bool,
    marker: u64,
}

/// Lets a thread sleep until a file changes, without holding the tree.
pub struct Wakeup(Arc<Inbox>);

impl Wakeup {
    /// Returns when there are notices to take, and at the latest after `timeout`.
    pub fn wait(&self, timeout: Duration) {
        let is_empty = |heard: &mut Heard| heard.paths.is_empty() && !heard.has_gaps;
        self.0.arrived.wait_while_for(&mut self.0.heard.lock(), is_empty, timeout);
    }
}

impl Inbox {
    fn take_in(&self, root: &Path, event: notify::Result<Event>) {
        let mut heard = self.heard.lock();
        match event {
            Ok(event) if event.need_rescan() => heard.has_gaps = true,
            Ok(event) if event.kind.is_access() => return,
            Ok(Event { kind, paths, .. }) => {
                let is_in_place =
                    matches!(kind, EventKind::Modify(how) if !matches!(how, ModifyKind::Name(_)));
                for path in paths {
                    let is_private = PRIVATE.iter().any(|name| path.starts_with(root.join(name)));
                    if is_private {
                        heard.marker = heard.marker.max(marker_number(&path).unwrap_or(0));
                    } else if heard.paths.len() < EVENTS_MAX {
                        heard.paths.push((path, is_in_place));
                    } else {
                        heard.has_gaps = true;
                    }
                }
            }
            Err(_) => heard.has_gaps = true,
        }
        self.arrived.notify_all();
    }
}

fn marker_prefix() -> String {
    format!("{MARKER}{}-", std::process::id())
}

fn marker_number(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.strip_prefix(&marker_prefix())?.parse().ok()
}

impl Watcher {
    pub(crate) fn new(root: &Path) -> Option<Self> {
        Self::start(root)
            .inspect_err(|error| tracing::warn!(%error, "changes are not reported"))
            .ok()
    }

    fn start(root: &Path) -> notify::Result<Self> {
        let (root, inbox) = (fs::canonicalize(root)?, Arc::new(Inbox::default()));
        let mut source = notify::recommended_watcher({
            let (root, inbox) = (root.clone(), inbox.clone());
            move |event| inbox.take_in(&root, event)
        })?;
        source.watch(&root, RecursiveMode::Recursive)?;
        let marker_folder = PRIVATE.iter().map(|name| root.join(name)).find(|it| it.is_dir());
        Ok(Self { _source: source, root, marker_folder, marker: 0, inbox })
    }

    /// One watch covers the whole tree.
    #[cfg(not(target_os = "linux"))]
    pub(crate) fn watch(&mut self, _: &Path, _: &str) -> bool {
        true
    }

    pub(crate) fn wakeup(&self) -> Wakeup {
        Wakeup(self.inbox.clone())
    }

    /// Whether the next [`drain`](Self::drain) has every change that was made before this call.
    pub(crate) fn catch_up(&mut self) -> bool {
        let Some(folder) = &self.marker_folder else { return false };
        let wait = if self.is_reliable() { MARKER_WAIT } else { Duration::ZERO };
        self.marker += 1;
        let marker = folder.join(format!("{}{}", marker_prefix(), self.marker));
        let make =
            || -> io::Result<()> { fs::write(&marker, "").and_then(|()| fs::remove_file(&marker)) };
        if let Err(error) = make() {
            tracing::debug!(%error, "no marker can be made, so the tree is scanned");
            return false;
        }
        let is_awaited = |heard: &mut Heard| heard.marker < self.marker;
        !self
            .inbox
            .arrived
            .wait_while_for(&mut self.inbox.heard.lock(), is_awaited, wait)
            .timed_out()
    }

    pub(crate) fn is_reliable(&self) -> bool {
        self.marker_folder.is_some() && self.inbox.heard.lock().marker >= self.marker
    }

    pub(crate) fn drain(&mut self) -> News {
        let mut heard = self.inbox.heard.lock();
        let mut paths = std::mem::take(&mut heard.paths);
        let mut news = News { has_gaps: std::mem::take(&mut heard.has_gaps), ..News::default() };
        drop(heard);
        paths.sort();
        paths.dedup();
        for (path, is_in_place) in paths {
            // Windows reports a folder as changed whenever a file in it is.
            if is_in_place && fs::symlink_metadata(&path).is_ok_and(|found| found.is_dir()) {
                continue;
            }
            match self.name(&path) {
                Some(name) => news.notices.push((name, Notice::Written)),
                None => news.has_gaps = true,
            }
        }
        news
    }

    /// `None` if there is no telling which file is meant. Windows may report a short name.
    fn name(&self, path: &Path) -> Option<String> {
        let below = |path: &Path| {
            let names = path.strip_prefix(&self.root).ok()?.iter().map(|it| it.to_string_lossy());
            Some(names.collect::<Vec<_>>().join("/"))
        };
        let name = below(path)?;
        let may_be_short = name.split('~').skip(1).any(|it| it.starts_with(char::is_numeric));
        if cfg!(windows) && may_be_short {
            below(&fs::canonicalize(path).ok()?)
        } else {
            Some(name)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whoever_has_caught_up_has_heard_of_every_change_before() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join(".git")).unwrap();
        let mut watcher = Watcher::new(root.path()).unwrap();
        let mut caught_up = 0;
        for name in (0..50).map(|round| format!("file {round}")) {
            fs::write(root.path().join(&name), "text").unwrap();
            if watcher.catch_up() {
                caught_up += 1;
            } else {
                watcher.wakeup().wait(Duration::from_secs(60));
                continue;
            }
            let News { notices, has_gaps } = watcher.drain();
            assert!(!has_gaps && notices.iter().any(|(path, _)| *path == name), "{notices:?}");
            assert!(notices.iter().all(|(path, _)| path.starts_with("file ")), "{notices:?}");
        }
        // Wine reports nothing from folders that were there before the watch.
        assert!(caught_up > 0 || (cfg!(windows) && !watcher.is_reliable()));
    }

    #[test]
    fn without_a_private_folder_nobody_has_caught_up() {
        let root = tempfile::tempdir().unwrap();
        let mut watcher = Watcher::new(root.path()).unwrap();
        assert!(!watcher.catch_up() && !watcher.is_reliable());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }
}
