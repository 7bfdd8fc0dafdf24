//! Linux's reports of changes.
//!
//! The kernel queues an event inside the call that causes it. So whoever empties the queue has
//! heard of every change that was made before, and needs neither a thread nor a marker file.

use std::{
    collections::HashMap, mem::MaybeUninit, os::fd::OwnedFd, path::Path, sync::Arc, time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

use crate::news::{EVENTS_MAX, News, Notice};

pub(crate) struct Watcher {
    queue: Arc<OwnedFd>,
    folders: HashMap<i32, String>,
}

/// Lets a thread sleep until a file changes, without holding the tree.
pub struct Wakeup(Arc<OwnedFd>);

impl Wakeup {
    /// Returns when there are notices to take, and at the latest after `timeout`.
    pub fn wait(&self, timeout: Duration) {
        let timeout = Timespec::try_from(timeout).ok();
        let awaited = &mut [PollFd::new(&self.0, PollFlags::IN)];
        if let Err(error) = rustix::event::poll(awaited, timeout.as_ref()) {
            tracing::debug!(%error, "a wait for changes was cut short");
        }
    }
}

impl Watcher {
    pub(crate) fn new(_root: &Path) -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue: Arc::new(queue), folders: HashMap::new() })
    }

    pub(crate) fn wakeup(&self) -> Wakeup {
        Wakeup(self.queue.clone())
    }

    /// Whether the next [`drain`](Self::drain) has every change that was made before this call.
    pub(crate) fn catch_up(&mut self) -> bool {
        true
    }

    pub(crate) fn is_reliable(&self) -> bool {
        true
    }

    /// Says whether the watcher is still of use: the user's watches can run out.
    pub(crate) fn watch(&mut self, full: &Path, folder: &str) -> bool {
        let changes = WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::MOVE
            | WatchFlags::MODIFY
            | WatchFlags::ATTRIB;
        // A write through a mapping shows only when the file is closed.
        let flags =
            changes | WatchFlags::CLOSE_WRITE | WatchFlags::ONLYDIR | WatchFlags::EXCL_UNLINK;
        match inotify::add_watch(&self.queue, full, flags) {
            Ok(id) => {
                self.folders.insert(id, folder.to_owned());
                true
            }
            Err(error) => matches!(error, Errno::NOENT | Errno::NOTDIR | Errno::ACCESS),
        }
    }

    pub(crate) fn drain(&mut self) -> News {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
        let mut news = News::default();
        for _ in 0..EVENTS_MAX {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(error) => {
                    return News { has_gaps: news.has_gaps || error != Errno::AGAIN, ..news };
                }
            };
            let flags = event.events();
            news.has_gaps |= flags.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            if flags.contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
            let name = event.file_name().and_then(|name| name.to_str().ok());
            if let Some((folder, name)) = self.folders.get(&event.wd()).zip(name) {
                let path = if folder.is_empty() { name.into() } else { format!("{folder}/{name}") };
                news.notices.push((path, notice(flags)));
            }
        }
        News { has_gaps: true, ..news }
    }
}

fn notice(flags: ReadFlags) -> Notice {
    if flags.intersects(ReadFlags::MOVED_FROM | ReadFlags::MOVED_TO | ReadFlags::DELETE) {
        Notice::Moved
    } else if flags.contains(ReadFlags::CLOSE_WRITE) {
        Notice::Closed
    } else if flags.contains(ReadFlags::ATTRIB) {
        Notice::Altered
    } else {
        Notice::Written
    }
}
