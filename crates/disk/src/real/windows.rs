//! The disk on Windows. Every call is relative to a folder's handle and follows no link, so no
//! length limit or Win32 rewriting applies to a path.
//!
//! Windows has no exchange, and a program that holds a file open can forbid others to read, rename
//! or replace it. Each step waits for such a program, within a bound, and then changes nothing.

mod metadata;
pub(super) mod name;
mod nt;
mod security;

use std::{
    fs::{self, File},
    io::Write,
    os::windows::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use nt::Create;
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_ADD_FILE, FILE_APPEND_DATA, FILE_FLAG_BACKUP_SEMANTICS,
    FILE_FLAG_OPEN_REPARSE_POINT, FILE_GENERIC_READ, FILE_LIST_DIRECTORY, FILE_READ_ATTRIBUTES,
    FILE_TRAVERSE, FILE_WRITE_DATA,
};

use super::{found, respell, snapshot};
use crate::{Dir, Disk, Entry, Error, Kind, Like, Result, Snapshot, Stat, Type, Unflushed, Volume};

/// Outlasts a virus scanner's hold on a file, and ends well before a client gives up on its call.
const HOLD_WAIT_MAX: Duration = Duration::from_secs(3);
/// A program that reads in a loop lets go only for moments, so pauses stay short and never grow.
const HOLD_PAUSE: Duration = Duration::from_millis(1);
/// Any more access would get in the way of renames into the folder.
const PIN: u32 = FILE_TRAVERSE | FILE_READ_ATTRIBUTES;

pub(super) struct RealDisk {
    pub(super) volume: Volume,
    root: Dir,
    staging: Dir,
}

impl RealDisk {
    pub(super) fn pin(root: &Path, staging: &Path) -> Result<Self> {
        let pin = |path, flags| {
            let mut options = File::options();
            options.access_mode(PIN).custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags);
            let folder = options.open(path)?;
            pinned(nt::stat(&folder)?, folder)
        };
        pin(staging, FILE_FLAG_OPEN_REPARSE_POINT)?;
        Ok(Self {
            volume: Volume { exchange: false, folds_case: true, folds_unicode: false },
            root: pin(root, 0)?,
            staging: pin(staging, 0)?,
        })
    }
}

impl Disk for RealDisk {
    fn volume(&self) -> Volume {
        self.volume
    }

    fn root(&self) -> Dir {
        self.root.clone()
    }

    fn staging(&self) -> Dir {
        self.staging.clone()
    }

    fn open_dir(&self, entry: Entry) -> Result<Dir> {
        let (folder, stat) = patiently(|| open_contents(entry, PIN, Type::Folder))?;
        pinned(stat, folder)
    }

    fn list(&self, dir: &Dir) -> Result<Vec<String>> {
        let folder = patiently(|| nt::reopen(handle(dir), FILE_LIST_DIRECTORY))?;
        let mut names = nt::list(&folder)?;
        names.retain(|name| name != "." && name != "..");
        names.sort();
        Ok(names)
    }

    fn stat(&self, entry: Entry) -> Result<Option<Stat>> {
        found(open(entry, 0).and_then(|file| nt::stat(&file)))
    }

    fn read(&self, entry: Entry, max_bytes: u64) -> Result<Option<Snapshot>> {
        found(snapshot::retry(|| patiently(|| read_once(entry, max_bytes))))
    }

    fn is_writable(&self, entry: Entry) -> Result<bool> {
        if is_read_only(&nt::stat(&open(entry, 0)?)?) {
            return Ok(false);
        }
        match open(entry, FILE_WRITE_DATA) {
            Err(error) if error.kind == Kind::Denied => Ok(false),
            Err(error) if error.kind != Kind::Busy => Err(error),
            _ => Ok(true),
        }
    }

    fn stage(&self, name: &str, bytes: &[u8], like: Like) -> Result<Unflushed> {
        let write = |model: &File| -> Result<File> {
            let create = Create::File { attributes: metadata::at_birth(model)? };
            let mut file = nt::create(handle(&self.staging), name::checked(name)?, create)?;
            file.write_all(bytes)?;
            Ok(file)
        };
        let file = match like {
            Like::File { entry, mode } => {
                let (model, _) = patiently(|| open_contents(entry, FILE_GENERIC_READ, Type::File))?;
                let file = write(&model)?;
                metadata::copy(&model, mode, &file)?;
                file
            }
            Like::New { dir, mode, umask } => {
                let file = write(handle(dir))?;
                metadata::inherit(handle(dir), mode & !umask, &file)?;
                file
            }
            // A link needs a privilege here, and its target alone does not say which kind to make.
            Like::Link => {
                return Err(Error::new(Kind::Unsupported, "onepen makes no links on Windows"));
            }
        };
        Ok(Unflushed { identity: nt::stat(&file)?.identity, handle: Box::new(file) })
    }

    fn flush_staged(&self, file: Unflushed) -> Result<()> {
        Ok(file.handle.downcast_ref::<File>().expect("this disk staged the file").sync_all()?)
    }

    fn flush_file(&self, entry: Entry) -> Result<()> {
        match open_contents(entry, FILE_APPEND_DATA, Type::File) {
            // Only a writer may flush, and a file that onepen cannot write may still be renamed.
            Err(Error { kind: Kind::Denied | Kind::Busy | Kind::WrongType, .. }) => {
                self.flush_dir(entry.dir)
            }
            file => Ok(file?.0.sync_all()?),
        }
    }

    fn flush_dir(&self, dir: &Dir) -> Result<()> {
        // File servers have no such call, and a folder that onepen cannot write needs none.
        permitted(patiently(|| nt::flush(&nt::reopen(handle(dir), FILE_ADD_FILE)?))).map(drop)
    }

    fn exchange(&self, _: Entry, _: Entry) -> Result<()> {
        Err(Error::new(Kind::Unsupported, "Windows cannot exchange two files"))
    }

    fn rename_new(&self, from: Entry, to: Entry) -> Result<()> {
        // The kernel refuses a taken name, except one that leads to the same file.
        match self.stat(to)? {
            Some(_) => respell(self, from, to, rename_exclusive),
            None => rename_exclusive(from, to),
        }
    }

    fn rename_over(&self, from: Entry, to: Entry) -> Result<()> {
        let name = name::checked(to.name)?;
        patiently(|| match nt::rename_over(&open(from, DELETE)?, handle(to.dir), name) {
            // Windows gives the same answer for a target that is open as for one that is forbidden.
            Err(error) if error.kind == Kind::Denied => {
                nt::reopen(handle(to.dir), FILE_ADD_FILE)?;
                Err(if self.stat(to)?.as_ref().is_some_and(is_read_only) { error } else { held() })
            }
            result => result,
        })
    }

    fn link(&self, from: Entry, to: Entry) -> Result<()> {
        let name = name::checked(to.name)?;
        // Whoever forbids replacing the file may also forbid removing its second name. Asking for
        // the right to delete waits for that program before there is anything to remove.
        match patiently(|| nt::link(&open(from, DELETE)?, handle(to.dir), name)) {
            Err(error) if error.kind == Kind::Unsupported => Err(Error::new(
                Kind::Unsupported,
                "replacing a file on Windows needs a hard link, which a FAT volume or a \
                 cloud-synced folder may not allow, so the workspace must move to a local NTFS folder",
            )),
            result => result,
        }
    }

    fn remove_file(&self, entry: Entry) -> Result<()> {
        remove(entry, |kind| kind != Type::Folder)
    }

    fn make_dir(&self, entry: Entry, _umask: u32) -> Result<()> {
        let name = name::checked(entry.name)?;
        patiently(|| nt::create(handle(entry.dir), name, Create::Folder)).map(drop)
    }

    fn remove_dir(&self, entry: Entry) -> Result<()> {
        remove(entry, |kind| kind == Type::Folder)
    }
}

/// Repeats `attempt` for as long as another program's hold on a file defeats it, within a bound.
fn patiently<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.kind != Kind::Busy => return Err(error),
            Err(_) if start.elapsed() < HOLD_WAIT_MAX => thread::sleep(HOLD_PAUSE),
            result => return result.map_err(|_| held()),
        }
    }
}

fn held() -> Error {
    Error::new(
        Kind::Busy,
        "another program, such as an editor or a virus scanner, keeps the file open and does not share it",
    )
}

/// `None` where this user or this volume cannot have it. A failing or full disk is still an error.
fn permitted<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error { kind: Kind::Denied | Kind::Unsupported, .. }) => Ok(None),
        other => other.map(Some),
    }
}

fn handle(dir: &Dir) -> &File {
    dir.handle.downcast_ref().expect("this disk pinned the folder")
}

fn pinned(stat: Stat, folder: File) -> Result<Dir> {
    expect_type(stat.kind == Type::Folder, stat.kind)?;
    Ok(Dir { identity: stat.identity, volume: stat.volume, handle: Arc::new(folder) })
}

fn expect_type(is_wanted: bool, kind: Type) -> Result<()> {
    let cause = match kind {
        Type::File => "it is a file",
        Type::Folder => "it is a folder",
        Type::Link => "it is a link or a junction",
        Type::Special => "it is not a regular file",
    };
    if is_wanted { Ok(()) } else { Err(Error::new(Kind::WrongType, cause)) }
}

fn is_read_only(stat: &Stat) -> bool {
    stat.mode & 0o200 == 0
}

/// Opens the entry itself, whatever it is, under its own name and no alias.
fn open(entry: Entry, access: u32) -> Result<File> {
    let file = nt::open(handle(entry.dir), name::checked(entry.name)?, access)?;
    if name::may_be_short(entry.name) {
        name::refuse_alias(entry.name, &nt::path_of(&file)?)?;
    }
    Ok(file)
}

/// Opens a file or a folder for what it holds. A compressed, deduplicated or cloud-synced one is a
/// reparse point, as a link is, and has its contents only when its driver takes part in the open.
fn open_contents(entry: Entry, access: u32, kind: Type) -> Result<(File, Stat)> {
    let file = open(entry, access)?;
    let stat = nt::stat(&file)?;
    expect_type(stat.kind == kind, stat.kind)?;
    if !metadata::is_reparse_point(&file)? {
        return Ok((file, stat));
    }
    let served = nt::open_through_driver(handle(entry.dir), entry.name, access)?;
    let now = nt::stat(&served)?;
    if (now.identity, now.volume) != (stat.identity, stat.volume) {
        return Err(snapshot::unstable());
    }
    Ok((served, now))
}

fn read_once(entry: Entry, max_bytes: u64) -> Result<Snapshot> {
    let itself = open(entry, 0)?;
    let stat = nt::stat(&itself)?;
    match stat.kind {
        Type::File if stat.size <= max_bytes => {
            match open_contents(entry, FILE_GENERIC_READ, Type::File) {
                Err(error) if error.kind == Kind::WrongType => Err(snapshot::unstable()),
                file => snapshot::take(&file?.0, max_bytes, nt::stat),
            }
        }
        Type::Link => {
            // WSL's links have a form that Windows itself cannot read.
            let target = fs::read_link(nt::path_of(&itself)?).ok();
            Ok(Snapshot { stat, bytes: target.map(|to| to.into_os_string().into_encoded_bytes()) })
        }
        _ => Ok(Snapshot { stat, bytes: None }),
    }
}

fn rename_exclusive(from: Entry, to: Entry) -> Result<()> {
    let name = name::checked(to.name)?;
    patiently(|| nt::rename_new(&open(from, DELETE)?, handle(to.dir), name))
}

fn remove(entry: Entry, is_wanted: fn(Type) -> bool) -> Result<()> {
    patiently(|| {
        let file = open(entry, DELETE)?;
        let stat = nt::stat(&file)?;
        expect_type(is_wanted(stat.kind), stat.kind)?;
        match nt::delete_now(&file) {
            Err(error) if error.kind == Kind::Unsupported => {}
            result => return result,
        }
        // Older systems and volumes delete nothing that is read-only, and only at the last close.
        if !is_read_only(&stat) {
            return nt::delete_on_close(&file);
        }
        let path = nt::path_of(&file)?;
        let before = file.metadata()?.permissions();
        let mut writable = before.clone();
        #[expect(clippy::permissions_set_readonly_false, reason = "here it clears one attribute")]
        writable.set_readonly(false);
        fs::set_permissions(&path, writable)?;
        nt::delete_on_close(&file).inspect_err(|_| drop(fs::set_permissions(&path, before)))
    })
}
