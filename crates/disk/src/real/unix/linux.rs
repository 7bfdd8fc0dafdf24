//! What is particular to Linux: `statx`, and POSIX ACLs kept in extended attributes.

use std::fs::File;

use rustix::{
    fs::{self, AtFlags, StatxFlags, StatxTimestamp, XattrFlags},
    io::{self, Errno},
};

use super::{
    Inode,
    metadata::{attribute, permitted},
    nanoseconds, type_of,
};
use crate::{Identity, Result, Stat};

pub(super) const NO_ATTRIBUTE: Errno = Errno::NODATA;
pub(super) const ACL_ATTRIBUTE: &[u8] = b"system.posix_acl_access";
const DEFAULT_ACL_ATTRIBUTE: &[u8] = b"system.posix_acl_default";

/// Elsewhere a rename can change a birth time: overlayfs, which containers use, copies the file
/// up, and a Windows server gives the new file the time of the one that had its name.
pub(super) fn keeps_birth_times(folder: &File) -> io::Result<bool> {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const F2FS: u32 = 0xf2f5_2010;
    const ZFS: u32 = 0x2fc1_2fc1;
    const TMPFS: u32 = 0x0102_1994;
    Ok(matches!(fs::fstatfs(folder)?.f_type as u32, EXT4 | XFS | BTRFS | F2FS | ZFS | TMPFS))
}

pub(super) fn inode_of(file: &File) -> io::Result<Inode> {
    inode_at(file, "")
}

pub(super) fn inode_at(folder: &File, name: &str) -> io::Result<Inode> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
    let found = fs::statx(folder, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
    let time = |time: StatxTimestamp| nanoseconds(time.tv_sec, time.tv_nsec.into());
    let has_birth = found.stx_mask & StatxFlags::BTIME.bits() != 0;
    let stat = Stat {
        identity: Identity {
            id: [found.stx_ino, 0],
            born: if has_birth { time(found.stx_btime) } else { 0 },
        },
        volume: fs::makedev(found.stx_dev_major, found.stx_dev_minor),
        kind: type_of(found.stx_mode.into()),
        size: found.stx_size,
        links: found.stx_nlink.into(),
        mode: u32::from(found.stx_mode) & 0o7777,
        modified: time(found.stx_mtime),
        changed: time(found.stx_ctime),
    };
    Ok(Inode { stat, user: found.stx_uid, group: found.stx_gid })
}

pub(super) fn flush(file: &File) -> io::Result<()> {
    fs::fsync(file)
}

/// A folder's default ACL takes the place of the umask.
pub(super) fn ignores_umask(folder: &File) -> Result<bool> {
    Ok(attribute(folder, DEFAULT_ACL_ATTRIBUTE)?.is_some())
}

pub(super) fn copy_acl(model: &File, file: &File) -> Result<()> {
    set_acl(file, attribute(model, ACL_ATTRIBUTE)?).map(drop)
}

/// Returns the permission bits that the folder's default ACL allows, if it has one.
pub(super) fn inherit_acl(folder: &File, file: &File) -> Result<Option<u32>> {
    if !set_acl(file, attribute(folder, DEFAULT_ACL_ATTRIBUTE)?)? {
        return Ok(None);
    }
    Ok(Some(inode_of(file)?.stat.mode))
}

/// Replaces whatever ACL the file got from staging. Returns whether it set one.
fn set_acl(file: &File, acl: Option<Vec<u8>>) -> Result<bool> {
    if let Some(acl) = acl
        && permitted(fs::fsetxattr(file, ACL_ATTRIBUTE, &acl, XattrFlags::empty()))?.is_some()
    {
        return Ok(true);
    }
    permitted(fs::fremovexattr(file, ACL_ATTRIBUTE))?;
    Ok(false)
}
