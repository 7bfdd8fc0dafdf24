//! A volume in memory that keeps flushed and unflushed state apart.
//!
//! At a power cut:
//! - Each unflushed change of names is kept or dropped by chance, whatever its order, except that
//!   it is never kept without an earlier change of the same name or of its folder.
//! - A rename or an exchange is kept or dropped whole. A flush of either folder makes it durable.
//! - A file's second name is never lost while a later change of its first name is kept.
//! - The flush of a file or a folder does not make its own name durable.
//! - An unflushed file is empty, cut short, zeroed or whole.
//! - The device number changes.
//!
//! It does not model flushed data that rots, a drive that lies about a flush, owners or ACLs.

mod outside;
mod state;

use std::sync::Arc;

use fastrand::Rng;
use onepen_disk::{
    Dir, Disk, Entry, Error, Kind, Like, Result, Snapshot, Stat, Type, Unflushed, Volume,
};
use parking_lot::Mutex;
use state::{Data, ROOT, STAGING, Serial, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// An exchange, exact names, and ids that are reused under a new birth time.
    Linux,
    /// No exchange, folded case, ids that are reused at once with no birth time, and files that
    /// another program can hold open.
    Windows,
    /// An exchange, folded case and Unicode forms, and ids that are never reused.
    MacOs,
}

impl Flavour {
    pub const ALL: [Self; 3] = [Self::Linux, Self::Windows, Self::MacOs];

    pub fn volume(self) -> Volume {
        Volume {
            exchange: self != Self::Windows,
            folds_case: self != Self::Linux,
            folds_unicode: self == Self::MacOs,
        }
    }
}

/// Clones share one volume.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

impl SimDisk {
    pub fn new(flavour: Flavour) -> Self {
        Self(Arc::new(Mutex::new(State::new(flavour))))
    }

    /// `luck` is the chance that an unflushed change of names is kept.
    pub fn cut_power(&self, rng: &mut Rng, luck: f32) {
        self.0.lock().cut_power(rng, luck);
    }
}

fn serial(dir: &Dir) -> Serial {
    *dir.handle.downcast_ref().expect("a folder of the simulated disk")
}

fn fail<T>(kind: Kind, cause: &str) -> Result<T> {
    Err(Error::new(kind, cause))
}

impl State {
    fn pin(&self, serial: Serial) -> Dir {
        Dir { identity: self.nodes[serial].identity, volume: self.volume, handle: Arc::new(serial) }
    }

    fn at(&self, entry: Entry) -> Result<Option<Serial>> {
        self.find(serial(entry.dir), entry.name)
    }

    fn existing(&self, entry: Entry) -> Result<Serial> {
        self.at(entry)?.map_or_else(|| fail(Kind::NotFound, "no such file or folder"), Ok)
    }

    /// An entry whose name is about to change.
    fn movable(&self, entry: Entry) -> Result<Serial> {
        let found = self.existing(entry)?;
        if self.nodes[found].held { fail(Kind::Busy, "the file is in use") } else { Ok(found) }
    }

    fn check_free(&self, entry: Entry) -> Result<()> {
        if self.nodes[serial(entry.dir)].links == 0 {
            return fail(Kind::NotFound, "the folder is gone");
        }
        self.at(entry)?.map_or(Ok(()), |_| fail(Kind::Exists, "the name is taken"))
    }

    fn check_folder(&self, found: Serial, wanted: bool) -> Result<()> {
        if (self.nodes[found].kind == Type::Folder) == wanted {
            return Ok(());
        }
        fail(Kind::WrongType, if wanted { "it is not a folder" } else { "it is a folder" })
    }

    fn assign<const N: usize>(&mut self, entries: [(Entry, Option<Serial>); N]) -> Result<()> {
        self.set(&entries.map(|(entry, file)| (serial(entry.dir), entry.name, file)));
        Ok(())
    }
}

impl Disk for SimDisk {
    fn volume(&self) -> Volume {
        self.0.lock().flavour.volume()
    }

    fn root(&self) -> Dir {
        self.0.lock().pin(ROOT)
    }

    fn staging(&self) -> Dir {
        self.0.lock().pin(STAGING)
    }

    fn open_dir(&self, entry: Entry) -> Result<Dir> {
        let state = self.0.lock();
        let found = state.existing(entry)?;
        state.check_folder(found, true)?;
        Ok(state.pin(found))
    }

    fn list(&self, dir: &Dir) -> Result<Vec<String>> {
        let state = self.0.lock();
        let mut names: Vec<_> = state.children(serial(dir)).map(|(name, _)| name.clone()).collect();
        names.sort();
        Ok(names)
    }

    fn stat(&self, entry: Entry) -> Result<Option<Stat>> {
        let state = self.0.lock();
        Ok(state.at(entry)?.map(|found| state.stat(found)))
    }

    fn read(&self, entry: Entry, max_bytes: u64) -> Result<Option<Snapshot>> {
        let state = self.0.lock();
        Ok(state.at(entry)?.map(|found| {
            let stat = state.stat(found);
            let readable = matches!(stat.kind, Type::File | Type::Link) && stat.size <= max_bytes;
            Snapshot { stat, bytes: readable.then(|| state.nodes[found].bytes.clone()) }
        }))
    }

    fn is_writable(&self, entry: Entry) -> Result<bool> {
        let state = self.0.lock();
        Ok(state.nodes[state.existing(entry)?].mode & 0o200 != 0)
    }

    fn stage(&self, name: &str, bytes: &[u8], like: Like) -> Result<Unflushed> {
        let mut state = self.0.lock();
        let staging = state.pin(STAGING);
        state.check_free(staging.entry(name))?;
        let (kind, mode) = match like {
            Like::File { entry, mode } => {
                (Type::File, mode.unwrap_or(state.nodes[state.existing(entry)?].mode))
            }
            Like::New { mode, umask, .. } => (Type::File, mode & !umask),
            Like::Link => (Type::Link, 0o777),
        };
        let made = state.new_node(kind, bytes, mode, Data::Staged);
        state.assign([(staging.entry(name), Some(made))])?;
        Ok(Unflushed { identity: state.nodes[made].identity, handle: Box::new(made) })
    }

    fn flush_staged(&self, file: Unflushed) -> Result<()> {
        let made: Serial = *file.handle.downcast().expect("a file of the simulated disk");
        self.0.lock().nodes[made].data = Data::Durable;
        Ok(())
    }

    fn flush_file(&self, entry: Entry) -> Result<()> {
        let mut state = self.0.lock();
        let found = state.existing(entry)?;
        if state.nodes[found].data == Data::Dirty {
            state.nodes[found].data = Data::Durable;
        }
        Ok(())
    }

    fn flush_dir(&self, dir: &Dir) -> Result<()> {
        self.0.lock().flush_dir(serial(dir));
        Ok(())
    }

    fn exchange(&self, a: Entry, b: Entry) -> Result<()> {
        let mut state = self.0.lock();
        if !state.flavour.volume().exchange {
            return fail(Kind::Unsupported, "the volume has no exchange");
        }
        let (first, second) = (state.movable(a)?, state.movable(b)?);
        state.assign([(a, Some(second)), (b, Some(first))])
    }

    fn rename_new(&self, from: Entry, to: Entry) -> Result<()> {
        let mut state = self.0.lock();
        let moved = state.movable(from)?;
        let respelled = from.name != to.name
            && state.slot(serial(from.dir), from.name)? == state.slot(serial(to.dir), to.name)?;
        if !respelled {
            state.check_free(to)?;
        }
        state.assign([(from, None), (to, Some(moved))])
    }

    fn rename_over(&self, from: Entry, to: Entry) -> Result<()> {
        let mut state = self.0.lock();
        let moved = state.movable(from)?;
        match state.at(to)? {
            // POSIX leaves both names when they are links to one file.
            Some(old) if old == moved => return Ok(()),
            Some(_) => state.check_folder(state.movable(to)?, false)?,
            None => state.check_free(to)?,
        }
        state.assign([(from, None), (to, Some(moved))])
    }

    fn link(&self, from: Entry, to: Entry) -> Result<()> {
        let mut state = self.0.lock();
        let found = state.existing(from)?;
        state.check_folder(found, false)?;
        state.check_free(to)?;
        // Naming the source orders the link before whatever replaces that name next.
        let spelled = state.live[&state.slot(serial(from.dir), from.name)?].0.clone();
        state.assign([(from.dir.entry(&spelled), Some(found)), (to, Some(found))])
    }

    fn remove_file(&self, entry: Entry) -> Result<()> {
        let mut state = self.0.lock();
        state.check_folder(state.movable(entry)?, false)?;
        state.assign([(entry, None)])
    }

    fn make_dir(&self, entry: Entry, umask: u32) -> Result<()> {
        let mut state = self.0.lock();
        state.check_free(entry)?;
        let made = state.new_node(Type::Folder, &[], 0o777 & !umask, Data::Durable);
        state.assign([(entry, Some(made))])
    }

    fn remove_dir(&self, entry: Entry) -> Result<()> {
        let mut state = self.0.lock();
        let found = state.movable(entry)?;
        state.check_folder(found, true)?;
        if state.children(found).next().is_some() {
            return fail(Kind::Exists, "the folder is not empty");
        }
        state.assign([(entry, None)])
    }
}
