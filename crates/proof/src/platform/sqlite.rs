//! A default SQLite VFS that passes every call on to the system's own, after showing the reads,
//! writes, flushes and deletions of a [`JournalStore`]'s files to that store.
//!
//! The system's VFS opens each file in place, so its methods work on it unchanged. Only the file's
//! table of methods is swapped, for a copy with five of them replaced.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    mem::offset_of,
    ptr, slice,
    sync::{
        Arc, Once,
        atomic::{AtomicPtr, Ordering},
    },
};

use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

use crate::{
    journal_store::{JournalStore, Unflushed},
    step::{Access, Fault},
};

static SYSTEM: AtomicPtr<sqlite3_vfs> = AtomicPtr::new(ptr::null_mut());

/// What a watched file's `pMethods` points to.
#[repr(C)]
struct Watch {
    methods: sqlite3_io_methods,
    system: sqlite3_io_methods,
    store: Arc<JournalStore>,
    path: String,
}

const _: () = assert!(offset_of!(Watch, methods) == 0);

pub fn install() {
    static ONCE: Once = Once::new();
    // SAFETY: SQLite's default VFS is static. Its copy is leaked, as a registered VFS must be.
    ONCE.call_once(|| unsafe {
        let system = ffi::sqlite3_vfs_find(ptr::null());
        SYSTEM.store(system, Ordering::Release);
        let shim = sqlite3_vfs {
            zName: c"onepen-proof".as_ptr(),
            pNext: ptr::null_mut(),
            xOpen: Some(open),
            xDelete: Some(delete),
            ..*system
        };
        assert_eq!(ffi::sqlite3_vfs_register(Box::leak(Box::new(shim)), 1), ffi::SQLITE_OK);
    });
}

/// The store that a file belongs to, and the file's path.
///
/// # Safety
/// `name` is null or a C string.
unsafe fn store_of(name: *const c_char) -> Option<(Arc<JournalStore>, String)> {
    // SAFETY: By this function's contract.
    let path = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?.to_string_lossy();
    Some((JournalStore::of(&path)?, path.into_owned()))
}

/// # Safety
/// `file` was opened by [`open`] for a store, and is not closed while the result is in use.
unsafe fn watch<'a>(file: *mut sqlite3_file) -> &'a Watch {
    // SAFETY: `open` made `pMethods` from a whole `Watch`.
    unsafe { &*(*file).pMethods.cast() }
}

fn code(fault: Fault, io: c_int) -> c_int {
    match fault {
        Fault::Full | Fault::Short if io == ffi::SQLITE_IOERR_WRITE => ffi::SQLITE_FULL,
        _ => io,
    }
}

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    let vfs = SYSTEM.load(Ordering::Acquire);
    // SAFETY: These are SQLite's own arguments, and `file` has the size that the system's VFS asks.
    unsafe {
        let status = (*vfs).xOpen.unwrap()(vfs, name, file, flags, out_flags);
        if let (ffi::SQLITE_OK, Some((store, path))) = (status, store_of(name)) {
            let system = *(*file).pMethods;
            let methods = sqlite3_io_methods {
                xClose: Some(close),
                xRead: Some(read),
                xWrite: Some(write),
                xTruncate: Some(truncate),
                xSync: Some(sync),
                ..system
            };
            let watch = Box::new(Watch { methods, system, store, path });
            (*file).pMethods = Box::into_raw(watch).cast();
        }
        status
    }
}

unsafe extern "C" fn delete(_: *mut sqlite3_vfs, name: *const c_char, sync_dir: c_int) -> c_int {
    let vfs = SYSTEM.load(Ordering::Acquire);
    // SAFETY: These are SQLite's own arguments.
    unsafe {
        if let Some((store, path)) = store_of(name) {
            if store.ask("delete", Access::Entry, &path).is_some() {
                return ffi::SQLITE_IOERR_DELETE;
            }
            store.deleted(&path);
        }
        (*vfs).xDelete.unwrap()(vfs, name, sync_dir)
    }
}

unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    // SAFETY: SQLite closes a file once, and `open` made `pMethods` from a box.
    unsafe {
        let watch = Box::from_raw((*file).pMethods.cast::<Watch>().cast_mut());
        let status = watch.system.xClose.unwrap()(file);
        (*file).pMethods = ptr::null();
        status
    }
}

unsafe extern "C" fn read(file: *mut sqlite3_file, to: *mut c_void, len: c_int, at: i64) -> c_int {
    // SAFETY: These are SQLite's own arguments, for a file that `open` watches.
    unsafe {
        let Watch { system, store, path, .. } = watch(file);
        match store.ask("read", Access::Read, path) {
            Some(_) => ffi::SQLITE_IOERR_READ,
            None => system.xRead.unwrap()(file, to, len, at),
        }
    }
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    from: *const c_void,
    len: c_int,
    at: i64,
) -> c_int {
    // SAFETY: As in `read`. SQLite's buffer holds `len` bytes, and no more than that are used.
    unsafe {
        let Watch { system, store, path, .. } = watch(file);
        let fault = store.ask("write", Access::Data, path);
        let len = match fault {
            None | Some(Fault::Late) => len,
            Some(Fault::Short) => len / 2,
            Some(fault) => return code(fault, ffi::SQLITE_IOERR_WRITE),
        };
        let change =
            Unflushed::Write(at as usize, slice::from_raw_parts(from.cast(), len as usize).into());
        let status = store.change(path, change, || system.xWrite.unwrap()(file, from, len, at));
        fault.map_or(status, |fault| code(fault, ffi::SQLITE_IOERR_WRITE))
    }
}

unsafe extern "C" fn truncate(file: *mut sqlite3_file, length: i64) -> c_int {
    // SAFETY: As in `read`.
    unsafe {
        let Watch { system, store, path, .. } = watch(file);
        if store.ask("truncate", Access::Entry, path).is_some() {
            return ffi::SQLITE_IOERR_TRUNCATE;
        }
        store.change(path, Unflushed::Truncate(length as usize), || {
            system.xTruncate.unwrap()(file, length)
        })
    }
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, flags: c_int) -> c_int {
    // SAFETY: As in `read`.
    unsafe {
        let Watch { system, store, path, .. } = watch(file);
        match store.ask("sync", Access::Flush, path) {
            None if store.flush(path) => ffi::SQLITE_OK,
            None => system.xSync.unwrap()(file, flags),
            Some(fault) => {
                if fault != Fault::Dead {
                    store.flush_failed(path);
                }
                ffi::SQLITE_IOERR_FSYNC
            }
        }
    }
}
