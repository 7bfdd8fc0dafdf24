//! Linux's reports of changes.
//!
//! The kernel queues an event inside the call that causes it. So whoever empties the queue has
//! heard of every change that was made before, and needs neither a thread nor a marker file.

use std::{collections::HashMap, mem::MaybeUninit, os::fd::OwnedFd, path::Path};

use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

use crate::{join, scan::News};

/// Past this many events in one go a scan is quicker, and a busy writer cannot keep us reading.
const EVENTS_MAX: usize = 50_000;

pub(crate) struct Watcher {
    queue: OwnedFd,
    folders: HashMap<i32, String>,
}

impl Watcher {
    pub(crate) fn new() -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: HashMap::new() })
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

    /// `None` if some changes went unreported.
    pub(crate) fn drain(&mut self) -> Option<News> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
        let (mut news, mut whole) = (News::new(), true);
        for _ in 0..EVENTS_MAX {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(error) => return (whole && error == Errno::AGAIN).then_some(news),
            };
            whole &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
            let name = event.file_name().and_then(|name| name.to_str().ok());
            news.extend(
                self.folders.get(&event.wd()).zip(name).map(|(folder, name)| join(folder, name)),
            );
        }
        None
    }
}
