//! Gives a staged file the owner, mode, ACL and attributes of its place, and none of staging's.
//!
//! The order matters: a change of owner clears the set-id bits, attributes need a writable file,
//! and an ACL changes the mode. So the mode comes last.

use std::fs::File;

use rustix::{
    fs::{self, Gid, Uid, XattrFlags},
    io::Errno,
};

use super::{Inode, os, permissions};
use crate::Result;

const SET_USER: u32 = 0o4000;
const SET_GROUP: u32 = 0o2000;
/// These vouch for the old bytes, so a write in place would drop or recompute them too.
const BOUND_TO_CONTENTS: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// Makes `file` like `model`, which it is going to replace.
pub(super) fn copy(
    model: &File,
    wanted: &Inode,
    mode: Option<u32>,
    file: &File,
    staged: &Inode,
) -> Result<()> {
    let mut mode = mode.unwrap_or(wanted.stat.mode);
    // A set-id bit must not pass to another owner.
    if !set_group(file, staged, wanted.group)? {
        mode &= !SET_GROUP;
    }
    if wanted.user != staged.user
        && permitted(fs::fchown(file, Some(Uid::from_raw(wanted.user)), None))?.is_none()
    {
        mode &= !SET_USER;
    }
    let names = permitted(sized(|buffer| fs::flistxattr(model, buffer)))?.unwrap_or_default();
    for name in names.split(|&byte| byte == 0) {
        if name.is_empty() || name == os::ACL_ATTRIBUTE || BOUND_TO_CONTENTS.contains(&name) {
            continue;
        }
        if let Some(value) = attribute(model, name)? {
            permitted(fs::fsetxattr(file, name, &value, XattrFlags::empty()))?;
        }
    }
    os::copy_acl(model, file)?;
    set_mode(file, mode)
}

/// Makes `file` what it would be, had a process with `umask` created it in `folder` with `mode`.
pub(super) fn inherit(
    folder: &File,
    parent: &Inode,
    mode: u32,
    umask: u32,
    file: &File,
    staged: &Inode,
) -> Result<()> {
    let from_parent = cfg!(target_os = "macos") || parent.stat.mode & SET_GROUP != 0;
    let group = if from_parent { parent.group } else { rustix::process::getegid().as_raw() };
    set_group(file, staged, group)?;
    let allowed = os::inherit_acl(folder, file)?.unwrap_or(!umask);
    set_mode(file, mode & allowed)
}

pub(super) fn set_mode(file: &File, mode: u32) -> Result<()> {
    permitted(fs::fchmod(file, permissions(mode))).map(drop)
}

/// Whether the file has the group afterwards.
fn set_group(file: &File, staged: &Inode, group: u32) -> Result<bool> {
    Ok(staged.group == group
        || permitted(fs::fchown(file, None, Some(Gid::from_raw(group))))?.is_some())
}

pub(super) fn attribute(file: &File, name: &[u8]) -> Result<Option<Vec<u8>>> {
    permitted(sized(|buffer| fs::fgetxattr(file, name, buffer)))
}

/// `None` where this user or this volume cannot have the metadata. A failing or full disk is
/// still an error, since going on would lose metadata that could have been kept.
pub(super) fn permitted<T>(result: rustix::io::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Errno::PERM | Errno::ACCESS | Errno::NOTSUP | Errno::NOSYS | Errno::INVAL) => Ok(None),
        Err(os::NO_ATTRIBUTE) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}

/// Runs a call that fills a buffer of unknown size. Nearly always, the first size is enough.
fn sized(call: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> rustix::io::Result<Vec<u8>> {
    let mut buffer = vec![0; 256];
    loop {
        match call(&mut buffer) {
            Ok(length) if length < buffer.len() => {
                buffer.truncate(length);
                return Ok(buffer);
            }
            // macOS cuts a resource fork off at the buffer's end, and reports no error.
            Ok(_) | Err(Errno::RANGE) => buffer.resize(buffer.len() * 16, 0),
            Err(errno) => return Err(errno),
        }
    }
}
