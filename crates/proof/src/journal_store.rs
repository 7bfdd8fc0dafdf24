//! The journal's storage as tests see it: each of SQLite's file calls is a [`Step`].
//!
//! The files stay real. A volatile store also remembers which of their bytes were flushed, and can
//! take the rest away. A flush that fails loses its writes for good, though they still read back
//! until the power is cut: that is what Linux does. Only writing them again saves them. A write that
//! does not come through SQLite shows in the file's time, and is taken to cover the whole file.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::UNIX_EPOCH,
};

use fastrand::Rng;
use parking_lot::Mutex;

use crate::{
    platform,
    step::{Access, Fault, Hook, Step, Store},
};

/// The unit that a power cut keeps or drops whole.
const SECTOR: usize = 512;

static STORES: Mutex<Vec<Weak<JournalStore>>> = Mutex::new(Vec::new());

pub struct JournalStore {
    /// Only files whose full path holds this text belong to the store.
    marker: String,
    hook: Hook,
    /// `None` if flushes are real.
    images: Option<Mutex<BTreeMap<PathBuf, Image>>>,
}

#[derive(Default)]
struct Image {
    durable: Vec<u8>,
    pending: Vec<Unflushed>,
    /// A failed flush has lost writes, so the file's time is kept at [`UNIX_EPOCH`].
    has_holes: bool,
}

pub(crate) enum Unflushed {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Image {
    fn notice_rewrite(&mut self, path: &Path) {
        if self.has_holes && fs::metadata(path).unwrap().modified().unwrap() != UNIX_EPOCH {
            self.pending.push(Unflushed::Write(0, fs::read(path).unwrap()));
            self.has_holes = false;
        }
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        if self.durable.len() < end {
            self.durable.extend_from_slice(&vec![0; end - self.durable.len()]);
        }
        self.durable[offset..end].copy_from_slice(bytes);
    }
}

impl JournalStore {
    /// Shows `hook` the calls on every database that this process opens from now on.
    pub fn watch_all(hook: Hook) -> Arc<Self> {
        Self { marker: String::new(), hook, images: None }.register()
    }

    /// As [`watch_all`](Self::watch_all), for the databases in one new folder with a name of its
    /// own, whose flushes are simulated.
    pub fn volatile(folder: &Path, hook: Hook) -> Arc<Self> {
        // SQLite respells paths, by links and by drive, but keeps the names in them.
        let marker = folder.file_name().expect("a named folder").to_string_lossy().into_owned();
        Self { marker, hook, images: Some(Mutex::default()) }.register()
    }

    fn register(self) -> Arc<Self> {
        platform::sqlite::install();
        let store = Arc::new(self);
        let mut stores = STORES.lock();
        stores.retain(|store| store.strong_count() > 0);
        stores.push(Arc::downgrade(&store));
        store
    }

    pub(crate) fn of(path: &str) -> Option<Arc<Self>> {
        STORES.lock().iter().filter_map(Weak::upgrade).find(|store| path.contains(&store.marker))
    }

    /// Leaves in each file what was flushed, and by `luck` some of the rest. No database is open.
    pub fn cut_power(&self, rng: &mut Rng, luck: f32) {
        for (path, image) in self.images.as_ref().expect("a volatile store").lock().iter_mut() {
            image.notice_rewrite(path);
            image.has_holes = false;
            for unflushed in std::mem::take(&mut image.pending) {
                match unflushed {
                    _ if rng.f32() >= luck => {}
                    Unflushed::Truncate(length) => image.durable.truncate(length),
                    Unflushed::Write(offset, bytes) => {
                        let torn = luck < 1.0 && rng.u8(..4) == 0;
                        for (at, sector) in bytes.chunks(SECTOR).enumerate() {
                            if !torn || rng.bool() {
                                image.write(offset + at * SECTOR, sector);
                            }
                        }
                    }
                }
            }
            fs::write(path, &image.durable).expect("the journal's folder is writable");
        }
    }

    pub(crate) fn ask(&self, call: &'static str, access: Access, path: &str) -> Option<Fault> {
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        (self.hook)(&Step { store: Store::Journal, access, call, name })
    }

    fn with_image(&self, path: &str, act: impl FnOnce(&mut Image)) -> bool {
        let Some(images) = &self.images else { return false };
        let mut images = images.lock();
        let image = images.entry(path.into()).or_default();
        image.notice_rewrite(path.as_ref());
        act(image);
        if image.has_holes {
            fs::File::options().write(true).open(path).unwrap().set_modified(UNIX_EPOCH).unwrap();
        }
        true
    }

    /// Makes a real call that changes a file, and notes it as unflushed.
    pub(crate) fn change<T>(&self, path: &str, change: Unflushed, call: impl Fn() -> T) -> T {
        let mut result = None;
        self.with_image(path, |image| {
            image.pending.push(change);
            result = Some(call());
        });
        result.unwrap_or_else(call)
    }

    /// Returns false if the flush is left to the real volume.
    pub(crate) fn flush(&self, path: &str) -> bool {
        self.with_image(path, |image| {
            for unflushed in std::mem::take(&mut image.pending) {
                match unflushed {
                    Unflushed::Write(offset, bytes) => image.write(offset, &bytes),
                    Unflushed::Truncate(length) => image.durable.truncate(length),
                }
            }
        })
    }

    pub(crate) fn flush_failed(&self, path: &str) {
        self.with_image(path, |image| {
            image.pending.retain(|unflushed| matches!(unflushed, Unflushed::Truncate(_)));
            // SQLite writes the database's pages again by itself. Opening that file a second time
            // would also end this process's locks on it.
            image.has_holes = path.ends_with("-wal");
        });
    }

    pub(crate) fn deleted(&self, path: &str) {
        if let Some(images) = &self.images {
            images.lock().remove(Path::new(path));
        }
    }
}
