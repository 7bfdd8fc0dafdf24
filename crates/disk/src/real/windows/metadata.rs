//! Gives a staged file the attributes, streams and access rules of its place, and none of staging's.
//!
//! The order matters: streams need a file that is still writable, so the attributes come last.

use std::{fs::File, io};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_ARCHIVE, FILE_ATTRIBUTE_ENCRYPTED, FILE_ATTRIBUTE_HIDDEN,
    FILE_ATTRIBUTE_NOT_CONTENT_INDEXED, FILE_ATTRIBUTE_READONLY, FILE_ATTRIBUTE_REPARSE_POINT,
    FILE_ATTRIBUTE_SYSTEM, FILE_GENERIC_READ,
};

use super::{
    nt::{self, Create},
    permitted, security,
};
use crate::Result;

const INHERITED: u32 = FILE_ATTRIBUTE_NOT_CONTENT_INDEXED;
const KEPT: u32 =
    INHERITED | FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_SYSTEM | FILE_ATTRIBUTE_READONLY;
const MAIN_STREAM: &str = "::$DATA";

/// The attributes of `model`, a file or a folder, that a file can only be created with.
pub(super) fn at_birth(model: &File) -> Result<u32> {
    Ok(attributes(model)? & FILE_ATTRIBUTE_ENCRYPTED)
}

pub(super) fn is_reparse_point(file: &File) -> Result<bool> {
    Ok(attributes(file)? & FILE_ATTRIBUTE_REPARSE_POINT != 0)
}

/// Makes `file` like `model`, which it is going to replace.
pub(super) fn copy(model: &File, mode: Option<u32>, file: &File) -> Result<()> {
    for name in permitted(nt::streams(model))?.unwrap_or_default() {
        if name != MAIN_STREAM {
            let mut copy = nt::create(file, &name, Create::File { attributes: 0 })?;
            io::copy(&mut nt::open(model, &name, FILE_GENERIC_READ)?, &mut copy)?;
            copy.sync_all()?;
        }
    }
    permitted(security::copy(model, file))?;
    let wanted = nt::basic(model)?;
    set(file, wanted.FileAttributes & KEPT, mode, wanted.CreationTime)
}

/// Makes `file` what it would be, had it been created in `folder`.
pub(super) fn inherit(folder: &File, mode: u32, file: &File) -> Result<()> {
    permitted(security::inherit(folder, file))?;
    set(file, attributes(folder)? & INHERITED, Some(mode), 0)
}

/// A `created` of zero leaves the time as it is.
fn set(file: &File, attributes: u32, mode: Option<u32>, created: i64) -> Result<()> {
    let attributes = match mode {
        Some(mode) if mode & 0o222 == 0 => attributes | FILE_ATTRIBUTE_READONLY,
        Some(_) => attributes & !FILE_ATTRIBUTE_READONLY,
        None => attributes,
    };
    // Backup programs find changed files by the archive attribute.
    permitted(nt::set_basic(file, attributes | FILE_ATTRIBUTE_ARCHIVE, created)).map(drop)
}

fn attributes(file: &File) -> Result<u32> {
    Ok(nt::basic(file)?.FileAttributes)
}
