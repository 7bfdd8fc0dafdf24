//! What is particular to macOS: full flushes, and ACLs, which only its C library can reach.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    fs::File,
    os::fd::AsRawFd,
    ptr,
};

use rustix::{
    fs::{self, AtFlags},
    io::{self, Errno},
};

use super::{Inode, metadata::permitted, nanoseconds, type_of};
use crate::{Identity, Result, Stat};

pub(super) const NO_ATTRIBUTE: Errno = Errno::NOATTR;
pub(super) const ACL_ATTRIBUTE: &[u8] = b"com.apple.system.Security";

/// A Windows server gives a renamed file the birth time of the one that had its name.
pub(super) fn keeps_birth_times(folder: &File) -> io::Result<bool> {
    let name = fs::fstatfs(folder)?.f_fstypename.map(|letter| letter as u8);
    Ok(name.starts_with(b"apfs\0") || name.starts_with(b"hfs\0"))
}

pub(super) fn inode_of(file: &File) -> io::Result<Inode> {
    fs::fstat(file).map(inode)
}

pub(super) fn inode_at(folder: &File, name: &str) -> io::Result<Inode> {
    fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map(inode)
}

fn inode(found: fs::Stat) -> Inode {
    let born = nanoseconds(found.st_birthtime, found.st_birthtime_nsec);
    let stat = Stat {
        identity: Identity { id: [found.st_ino, 0], born },
        volume: found.st_dev.cast_unsigned().into(),
        kind: type_of(found.st_mode),
        size: found.st_size.cast_unsigned(),
        links: found.st_nlink.into(),
        mode: u32::from(found.st_mode) & 0o7777,
        modified: nanoseconds(found.st_mtime, found.st_mtime_nsec),
        changed: nanoseconds(found.st_ctime, found.st_ctime_nsec),
    };
    Inode { stat, user: found.st_uid, group: found.st_gid }
}

/// A plain `fsync` leaves data in the drive's cache, so it serves only where nothing better exists.
pub(super) fn flush(file: &File) -> io::Result<()> {
    match fs::fcntl_fullfsync(file) {
        Err(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => fs::fsync(file),
        result => result,
    }
}

/// Here an inherited ACL adds to the mode, and the umask always applies.
pub(super) fn ignores_umask(_folder: &File) -> Result<bool> {
    Ok(false)
}

pub(super) fn copy_acl(model: &File, file: &File) -> Result<()> {
    replace_acl(file, Acl::of(model)?)
}

/// Returns `None`, since no ACL here limits the permission bits.
pub(super) fn inherit_acl(folder: &File, file: &File) -> Result<Option<u32>> {
    let inherited = Acl::of(folder)?.map(|acl| acl.for_new_file()).transpose()?;
    replace_acl(file, inherited).map(|()| None)
}

/// Replaces whatever ACL the file got from staging.
fn replace_acl(file: &File, acl: Option<Acl>) -> Result<()> {
    let acl = match acl {
        Some(acl) => acl,
        None if Acl::of(file)?.is_some() => Acl::empty()?,
        None => return Ok(()),
    };
    // SAFETY: The descriptor is open and the ACL is live.
    permitted(check(unsafe { acl_set_fd_np(file.as_raw_fd(), acl.0, EXTENDED) })).map(drop)
}

// These are the values and functions of <sys/acl.h>, which no crate in use declares.
const EXTENDED: c_int = 0x100;
const FIRST_ENTRY: c_int = 0;
const NEXT_ENTRY: c_int = -1;
const INHERITED: c_int = 1 << 4;
const FILE_INHERIT: c_int = 1 << 5;

unsafe extern "C" {
    safe fn acl_init(count: c_int) -> *mut c_void;
    fn acl_free(acl: *mut c_void) -> c_int;
    fn acl_get_fd_np(fd: c_int, kind: c_int) -> *mut c_void;
    fn acl_set_fd_np(fd: c_int, acl: *mut c_void, kind: c_int) -> c_int;
    fn acl_get_entry(acl: *mut c_void, which: c_int, entry: *mut *mut c_void) -> c_int;
    fn acl_create_entry(acl: *mut *mut c_void, entry: *mut *mut c_void) -> c_int;
    fn acl_copy_entry(to: *mut c_void, from: *mut c_void) -> c_int;
    fn acl_get_flagset_np(entry: *mut c_void, flags: *mut *mut c_void) -> c_int;
    fn acl_get_flag_np(flags: *mut c_void, flag: c_int) -> c_int;
    fn acl_clear_flags_np(flags: *mut c_void) -> c_int;
    fn acl_add_flag_np(flags: *mut c_void, flag: c_int) -> c_int;
}

/// An ACL that the C library allocated. The pointer is never null.
struct Acl(*mut c_void);

impl Acl {
    fn own(acl: *mut c_void) -> io::Result<Self> {
        if acl.is_null() { Err(last_errno()) } else { Ok(Self(acl)) }
    }

    fn empty() -> io::Result<Self> {
        Self::own(acl_init(0))
    }

    fn of(file: &File) -> Result<Option<Self>> {
        // SAFETY: The descriptor is open.
        match Self::own(unsafe { acl_get_fd_np(file.as_raw_fd(), EXTENDED) }) {
            Err(Errno::NOENT) => Ok(None),
            result => permitted(result),
        }
    }

    /// The entries that the kernel would pass from a folder with this ACL to a new file.
    fn for_new_file(&self) -> io::Result<Self> {
        let mut inherited = Self::empty()?;
        let [mut entry, mut copy, mut flags] = [ptr::null_mut(); 3];
        let mut which = FIRST_ENTRY;
        // SAFETY: Both ACLs are live, and each entry or flag set is used only after the call that
        // yields it has succeeded.
        unsafe {
            while acl_get_entry(self.0, which, &mut entry) == 0 {
                which = NEXT_ENTRY;
                check(acl_get_flagset_np(entry, &mut flags))?;
                if acl_get_flag_np(flags, FILE_INHERIT) == 1 {
                    check(acl_create_entry(&mut inherited.0, &mut copy))?;
                    check(acl_copy_entry(copy, entry))?;
                    check(acl_get_flagset_np(copy, &mut flags))?;
                    check(acl_clear_flags_np(flags))?;
                    check(acl_add_flag_np(flags, INHERITED))?;
                }
            }
        }
        Ok(inherited)
    }
}

impl Drop for Acl {
    fn drop(&mut self) {
        // SAFETY: This value alone owns the allocation.
        unsafe { acl_free(self.0) };
    }
}

fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(last_errno()) }
}

fn last_errno() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)
}
