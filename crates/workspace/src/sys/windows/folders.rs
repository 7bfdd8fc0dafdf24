//! Identities, stored names, owners and private folders.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    os::windows::{ffi::OsStringExt, fs::OpenOptionsExt, io::AsRawHandle},
    path::{Component, Path, PathBuf, Prefix},
    ptr,
};

use onepen_disk::Identity;
use windows_sys::Win32::{
    Foundation::{
        ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING, ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED,
        ERROR_SHARING_VIOLATION, GENERIC_WRITE, INVALID_HANDLE_VALUE,
    },
    Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, CreateDirectoryW, FILE_FLAG_BACKUP_SEMANTICS, FILE_ID_INFO,
        FILE_READ_ATTRIBUTES, FileIdInfo, FindClose, FindFirstFileW, GetFileInformationByHandle,
        GetFileInformationByHandleEx, GetVolumeInformationByHandleW, READ_CONTROL,
        WIN32_FIND_DATAW, WRITE_DAC,
    },
};

use super::{
    code, plain,
    security::{OwnerOnly, owner_of, this_user},
    succeeded, wide,
};
use crate::{sys::FileId, volume::Weakness};

/// The owner of what an elevated process makes. Its members can take any file anyway.
const ADMINISTRATORS: &str = "S-1-5-32-544";

fn open(path: &Path, access: u32) -> io::Result<File> {
    File::options().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// A resolved path for a raw call, in the form that may pass 260 characters.
fn verbatim(path: &Path) -> Vec<u16> {
    match path.to_str() {
        Some(text) if text.starts_with(r"\\?\") => wide(text),
        Some(text) if text.starts_with(r"\\") => wide(format!(r"\\?\UNC{}", &text[1..])),
        Some(text) => wide(format!(r"\\?\{text}")),
        None => wide(path),
    }
}

fn until_nul(text: &[u16]) -> OsString {
    OsString::from_wide(text.split(|&unit| unit == 0).next().unwrap_or_default())
}

pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    fs::canonicalize(path).map(plain)
}

/// Programs can set a creation time, and a new file can inherit one, so the id stands alone.
pub fn identify(path: &Path) -> io::Result<FileId> {
    let file = open(path, FILE_READ_ATTRIBUTES)?;
    let (mut short, mut long) = (BY_HANDLE_FILE_INFORMATION::default(), FILE_ID_INFO::default());
    // SAFETY: the handle is open, and each pointer is to the type and size that its call fills.
    let has_long = unsafe {
        succeeded(GetFileInformationByHandle(file.as_raw_handle(), &mut short))?;
        let (out, size) = ((&raw mut long).cast(), size_of_val(&long) as u32);
        GetFileInformationByHandleEx(file.as_raw_handle(), FileIdInfo, out, size) != 0
    };
    // ReFS needs all 128 bits. FAT and some file servers have only 64.
    let id = match has_long {
        true => u128::from_le_bytes(long.FileId.Identifier),
        false => u128::from(short.nFileIndexHigh) << 32 | u128::from(short.nFileIndexLow),
    };
    let identity = Identity { id: [id as u64, (id >> 64) as u64], born: 0 };
    Ok(FileId { identity, volume: short.dwVolumeSerialNumber.into(), mount: 0 })
}

/// Corrects letter case, 8.3 names, and a substituted or mapped drive.
pub fn stored_folder(path: PathBuf) -> PathBuf {
    // Where the OS gives no final path, as Wine does for a long one, each name is looked up.
    canonicalize(&path).unwrap_or_else(|_| match (path.parent(), stored_name(&path)) {
        (Some(parent), Some(name)) => stored_folder(parent.to_owned()).join(name),
        _ => path,
    })
}

/// Asks the folder. A handle on the file would hinder its replacement, or follow it into staging.
pub fn stored_name(path: &Path) -> Option<OsString> {
    let mut found = WIN32_FIND_DATAW::default();
    // SAFETY: the path ends with a NUL, and a search that was opened is closed once.
    unsafe {
        let search = FindFirstFileW(verbatim(path).as_ptr(), &mut found);
        if search == INVALID_HANDLE_VALUE {
            return None;
        }
        FindClose(search);
    }
    Some(until_nul(&found.cFileName))
}

pub fn state_home() -> Option<PathBuf> {
    let chosen = env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|it| it.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(r"AppData\Local")))
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    let security = OwnerOnly::for_folder()?;
    // SAFETY: the path ends with a NUL, and `security` outlives the call.
    succeeded(unsafe { CreateDirectoryW(verbatim(path).as_ptr(), &security.attributes()) })
}

/// Shuts others out of a folder that a copy or an archive has opened up.
pub fn keep_private(folder: &Path) -> io::Result<()> {
    let security = OwnerOnly::for_folder()?;
    let applied = open(folder, WRITE_DAC | READ_CONTROL)
        .and_then(|folder| security.apply(folder.as_raw_handle()));
    match applied.as_ref().map_err(code) {
        // The volume has no DACLs, or is a share that keeps them to itself.
        Err(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED | ERROR_ACCESS_DENIED) => Ok(()),
        _ => applied,
    }
}

fn owner(path: &Path) -> Option<String> {
    owner_of(&open(path, READ_CONTROL).ok()?).ok()
}

pub fn is_mine(path: &Path) -> bool {
    owner(path).is_some_and(|sid| sid == ADMINISTRATORS || this_user().is_ok_and(|me| sid == me))
}

pub fn have_one_owner(a: &Path, b: &Path) -> bool {
    owner(a) == owner(b)
}

/// Best effort: not every volume flushes a folder, and this user may add to one, such as a
/// drive's root, that it cannot open for writing.
pub fn flush_folder(folder: &Path) -> io::Result<()> {
    let flushed = open(folder, GENERIC_WRITE).and_then(|folder| folder.sync_all());
    match flushed.as_ref().map_err(code) {
        Err(
            ERROR_INVALID_FUNCTION
            | ERROR_NOT_SUPPORTED
            | ERROR_ACCESS_DENIED
            | ERROR_SHARING_VIOLATION,
        ) => Ok(()),
        _ => flushed,
    }
}

/// Whether an error can come of another program's having the file open.
pub fn may_pass(error: &io::Error) -> bool {
    matches!(code(error), ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION | ERROR_DELETE_PENDING)
}

pub fn weakness_of(path: &Path) -> Option<Weakness> {
    // Resolving turns a mapped drive into its share.
    if let Component::Prefix(prefix) = canonicalize(path).ok()?.components().next()?
        && let Prefix::UNC(..) = prefix.kind()
    {
        return Some(Weakness::Network);
    }
    let (folder, mut name) = (open(path, FILE_READ_ATTRIBUTES).ok()?, [0; 32]);
    // SAFETY: the handle is open, `name` has the stated length, and the rest may be left out.
    let asked = unsafe {
        let (handle, none, out) = (folder.as_raw_handle(), ptr::null_mut(), name.as_mut_ptr());
        let length = name.len() as u32;
        GetVolumeInformationByHandleW(handle, ptr::null_mut(), 0, none, none, none, out, length)
    };
    (asked != 0 && until_nul(&name).to_string_lossy().contains("FAT")).then_some(Weakness::Fat)
}
