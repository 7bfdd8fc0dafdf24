//! A wrapper that shows each call of a [`Disk`] to a hook, which may make it fail.

use std::sync::Arc;

use onepen_disk::{Dir, Disk, Entry, Error, Kind, Like, Result, Snapshot, Stat, Unflushed, Volume};

use crate::step::{Access, Fault, Hook, Step, Store};

pub struct Watched {
    disk: Arc<dyn Disk>,
    hook: Hook,
}

impl Watched {
    pub fn wrap(disk: Arc<dyn Disk>, hook: Hook) -> Arc<dyn Disk> {
        Arc::new(Self { disk, hook })
    }

    fn ask(&self, call: &'static str, access: Access, name: &str) -> Option<Fault> {
        (self.hook)(&Step { store: Store::Tree, access, call, name })
    }

    fn step<T>(
        &self,
        call: &'static str,
        access: Access,
        name: &str,
        act: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match self.ask(call, access, name) {
            None => act(),
            Some(Fault::Late) => act().and(Err(error(Fault::Late))),
            Some(fault) => Err(error(fault)),
        }
    }
}

fn error(fault: Fault) -> Error {
    match fault {
        Fault::Full | Fault::Short => Error::new(Kind::NoRoom, "no space left on device"),
        Fault::ReadOnly => Error::new(Kind::NoRoom, "read-only file system"),
        Fault::Io | Fault::Late | Fault::Dead => Error::new(Kind::Io, "input/output error"),
    }
}

impl Disk for Watched {
    fn volume(&self) -> Volume {
        self.disk.volume()
    }

    fn root(&self) -> Dir {
        self.disk.root()
    }

    fn staging(&self) -> Dir {
        self.disk.staging()
    }

    fn open_dir(&self, entry: Entry) -> Result<Dir> {
        self.step("open_dir", Access::Read, entry.name, || self.disk.open_dir(entry))
    }

    fn list(&self, dir: &Dir) -> Result<Vec<String>> {
        self.step("list", Access::Read, "", || self.disk.list(dir))
    }

    fn stat(&self, entry: Entry) -> Result<Option<Stat>> {
        self.step("stat", Access::Read, entry.name, || self.disk.stat(entry))
    }

    fn read(&self, entry: Entry, max_bytes: u64) -> Result<Option<Snapshot>> {
        self.step("read", Access::Read, entry.name, || self.disk.read(entry, max_bytes))
    }

    fn is_writable(&self, entry: Entry) -> Result<bool> {
        self.step("is_writable", Access::Read, entry.name, || self.disk.is_writable(entry))
    }

    fn stage(&self, name: &str, bytes: &[u8], like: Like) -> Result<Unflushed> {
        let Some(fault) = self.ask("stage", Access::Data, name) else {
            return self.disk.stage(name, bytes, like);
        };
        match fault {
            Fault::Short => drop(self.disk.stage(name, &bytes[..bytes.len() / 2], like)?),
            Fault::Late => drop(self.disk.stage(name, bytes, like)?),
            Fault::Full | Fault::ReadOnly | Fault::Io | Fault::Dead => {}
        }
        Err(error(fault))
    }

    fn flush_staged(&self, file: Unflushed) -> Result<()> {
        self.step("flush_staged", Access::Flush, "", || self.disk.flush_staged(file))
    }

    fn flush_file(&self, entry: Entry) -> Result<()> {
        self.step("flush_file", Access::Flush, entry.name, || self.disk.flush_file(entry))
    }

    fn flush_dir(&self, dir: &Dir) -> Result<()> {
        self.step("flush_dir", Access::Flush, "", || self.disk.flush_dir(dir))
    }

    fn exchange(&self, a: Entry, b: Entry) -> Result<()> {
        self.step("exchange", Access::Entry, b.name, || self.disk.exchange(a, b))
    }

    fn rename_new(&self, from: Entry, to: Entry) -> Result<()> {
        self.step("rename_new", Access::Entry, to.name, || self.disk.rename_new(from, to))
    }

    fn rename_over(&self, from: Entry, to: Entry) -> Result<()> {
        self.step("rename_over", Access::Entry, to.name, || self.disk.rename_over(from, to))
    }

    fn link(&self, from: Entry, to: Entry) -> Result<()> {
        self.step("link", Access::Entry, to.name, || self.disk.link(from, to))
    }

    fn remove_file(&self, entry: Entry) -> Result<()> {
        self.step("remove_file", Access::Entry, entry.name, || self.disk.remove_file(entry))
    }

    fn make_dir(&self, entry: Entry, umask: u32) -> Result<()> {
        self.step("make_dir", Access::Entry, entry.name, || self.disk.make_dir(entry, umask))
    }

    fn remove_dir(&self, entry: Entry) -> Result<()> {
        self.step("remove_dir", Access::Entry, entry.name, || self.disk.remove_dir(entry))
    }
}
