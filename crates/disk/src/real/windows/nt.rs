//! The system calls, each wrapped once. Only the native API takes a name relative to a handle.
#![allow(unsafe_code)]

use std::{
    ffi::OsString,
    fs::File,
    io,
    mem::offset_of,
    os::windows::{
        ffi::OsStringExt,
        io::{AsRawHandle, FromRawHandle},
    },
    path::PathBuf,
    ptr,
};

use windows_sys::{
    Wdk::{Foundation::OBJECT_ATTRIBUTES, Storage::FileSystem as native},
    Win32::{
        Foundation::{self as base, NTSTATUS, UNICODE_STRING},
        Storage::FileSystem as win32,
        System::IO::IO_STATUS_BLOCK,
    },
};

use crate::{Error, Identity, Kind, Result, Stat, Type};

/// The Unix epoch in Windows' time, which counts 100 ns from the year 1601.
const UNIX_EPOCH: i64 = 116_444_736_000_000_000;
/// The bit of a reparse tag that says "this stands for another name".
const NAME_SURROGATE: u32 = 0x2000_0000;
/// The reparse tags of a Store app's alias, a Unix socket, and WSL's FIFOs and devices.
const SPECIAL_TAGS: [u32; 5] = [0x8000_001b, 0x8000_0023, 0x8000_0024, 0x8000_0025, 0x8000_0026];

#[derive(Clone, Copy)]
pub(super) enum Create {
    File { attributes: u32 },
    Folder,
}

/// Opens the entry itself, even if it is a link.
pub(super) fn open(parent: &File, name: &str, access: u32) -> Result<File> {
    open_with(parent, name, access, native::FILE_OPEN, native::FILE_OPEN_REPARSE_POINT, 0)
}

pub(super) fn open_through_driver(parent: &File, name: &str, access: u32) -> Result<File> {
    open_with(parent, name, access, native::FILE_OPEN, 0, 0)
}

/// Another handle to the same file or folder, with other rights.
pub(super) fn reopen(file: &File, access: u32) -> Result<File> {
    open_through_driver(file, "", access)
}

pub(super) fn create(parent: &File, name: &str, what: Create) -> Result<File> {
    let (access, options, attributes) = match what {
        Create::File { attributes } => {
            (win32::FILE_GENERIC_WRITE, native::FILE_OPEN_REPARSE_POINT, attributes)
        }
        Create::Folder => (win32::FILE_LIST_DIRECTORY, native::FILE_DIRECTORY_FILE, 0),
    };
    open_with(parent, name, access, native::FILE_CREATE, options, attributes)
}

/// The handle shares everything, so that it stands in no other program's way.
fn open_with(
    parent: &File,
    name: &str,
    access: u32,
    disposition: u32,
    options: u32,
    attributes: u32,
) -> Result<File> {
    let mut wide: Vec<u16> = name.encode_utf16().collect();
    let length = u16::try_from(size_of_val(&*wide)).map_err(|e| Error::new(Kind::BadName, e))?;
    let name = UNICODE_STRING { Length: length, MaximumLength: length, Buffer: wide.as_mut_ptr() };
    let object = OBJECT_ATTRIBUTES {
        Length: size_of::<OBJECT_ATTRIBUTES>() as u32,
        RootDirectory: parent.as_raw_handle(),
        ObjectName: &name,
        Attributes: base::OBJ_CASE_INSENSITIVE,
        ..Default::default()
    };
    let mut handle = ptr::null_mut();
    // SAFETY: Every pointer is to a live local, and the call is synchronous.
    let status = unsafe {
        native::NtCreateFile(
            &mut handle,
            access | win32::FILE_READ_ATTRIBUTES | win32::SYNCHRONIZE,
            &object,
            &mut IO_STATUS_BLOCK::default(),
            ptr::null(),
            attributes,
            win32::FILE_SHARE_READ | win32::FILE_SHARE_WRITE | win32::FILE_SHARE_DELETE,
            disposition,
            options | native::FILE_SYNCHRONOUS_IO_NONALERT,
            ptr::null(),
            0,
        )
    };
    if status == base::STATUS_DELETE_PENDING && disposition == native::FILE_OPEN {
        return Err(Error::new(Kind::NotFound, "the file has been deleted"));
    }
    checked(status)?;
    // SAFETY: The call succeeded, so the handle is open and nothing else owns it.
    Ok(unsafe { File::from_raw_handle(handle) })
}

pub(super) fn stat(file: &File) -> Result<Stat> {
    let mut found = win32::BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: The handle is open, and the pointer is to a live value of the right type.
    succeeded(unsafe { win32::GetFileInformationByHandle(file.as_raw_handle(), &mut found) })?;
    let joined = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    // ReFS needs all 128 bits. FAT and some file servers have only the short form.
    let id = match query::<win32::FILE_ID_INFO>(file, win32::FileIdInfo) {
        Err(error) if error.kind == Kind::Unsupported => {
            joined(found.nFileIndexHigh, found.nFileIndexLow).into()
        }
        long => u128::from_le_bytes(long?.FileId.Identifier),
    };
    let has = |attribute| found.dwFileAttributes & attribute != 0;
    let tag = if has(win32::FILE_ATTRIBUTE_REPARSE_POINT) {
        query::<win32::FILE_ATTRIBUTE_TAG_INFO>(file, win32::FileAttributeTagInfo)?.ReparseTag
    } else {
        0
    };
    let kind = match tag {
        _ if tag & NAME_SURROGATE != 0 => Type::Link,
        _ if SPECIAL_TAGS.contains(&tag) => Type::Special,
        _ if has(win32::FILE_ATTRIBUTE_DIRECTORY) => Type::Folder,
        _ => Type::File,
    };
    let times = basic(file)?;
    let nanoseconds = |time: i64| time.saturating_sub(UNIX_EPOCH).saturating_mul(100);
    Ok(Stat {
        // A file that takes another's name gets its creation time too, so that is no evidence.
        identity: Identity { id: [id as u64, (id >> 64) as u64], born: 0 },
        volume: found.dwVolumeSerialNumber.into(),
        kind,
        size: joined(found.nFileSizeHigh, found.nFileSizeLow),
        links: found.nNumberOfLinks.into(),
        mode: if has(win32::FILE_ATTRIBUTE_READONLY) { 0o444 } else { 0o644 },
        modified: nanoseconds(times.LastWriteTime),
        changed: nanoseconds(times.ChangeTime),
    })
}

pub(super) fn basic(file: &File) -> Result<win32::FILE_BASIC_INFO> {
    query(file, win32::FileBasicInfo)
}

pub(super) fn set_basic(file: &File, attributes: u32, created: i64) -> Result<()> {
    let basic = win32::FILE_BASIC_INFO {
        CreationTime: created,
        FileAttributes: attributes,
        ..Default::default()
    };
    set(file, native::FileBasicInformation, &basic)
}

/// Where the handle leads now, in long names.
pub(super) fn path_of(file: &File) -> Result<PathBuf> {
    let mut path = vec![0; 1 << 15];
    // SAFETY: The handle is open, and the buffer has as many characters as the call is told.
    let length = unsafe {
        win32::GetFinalPathNameByHandleW(file.as_raw_handle(), path.as_mut_ptr(), 1 << 15, 0)
    };
    succeeded((length != 0).into())?;
    path.truncate(length as usize);
    Ok(OsString::from_wide(&path).into())
}

/// The handle must be a new one, since it keeps its place in the listing.
pub(super) fn list(folder: &File) -> Result<Vec<String>> {
    type Record = win32::FILE_FULL_DIR_INFO;
    let mut names = Vec::new();
    let layout = (offset_of!(Record, FileNameLength), offset_of!(Record, FileName));
    while let Some(batch) = named_records(folder, win32::FileFullDirectoryInfo, layout)? {
        names.extend(batch);
    }
    Ok(names)
}

/// Each has the form `:NAME:$DATA`, which opens it relative to the file.
pub(super) fn streams(file: &File) -> Result<Vec<String>> {
    type Record = win32::FILE_STREAM_INFO;
    let layout = (offset_of!(Record, StreamNameLength), offset_of!(Record, StreamName));
    let mut names = named_records(file, win32::FileStreamInfo, layout)?.unwrap_or_default();
    names.retain(|name| !name.is_empty());
    Ok(names)
}

/// Reads a chain of records, each of which begins with the distance to the next. `None` at the end.
fn named_records(
    file: &File,
    class: win32::FILE_INFO_BY_HANDLE_CLASS,
    (length_at, name_at): (usize, usize),
) -> Result<Option<Vec<String>>> {
    #[repr(align(8))]
    struct Buffer([u8; 1 << 16]);
    let mut buffer = Buffer([0; _]);
    if let Err(error) = fill(file, class, &mut buffer) {
        return match error.raw_os_error().map(i32::cast_unsigned) {
            Some(base::ERROR_NO_MORE_FILES | base::ERROR_HANDLE_EOF) => Ok(None),
            _ => Err(classified(error)),
        };
    }
    let (mut names, mut record) = (Vec::new(), &buffer.0[..]);
    loop {
        let word = |at: usize| u32::from_le_bytes(record[at..].as_chunks().0[0]) as usize;
        let (units, _) = record[name_at..][..word(length_at)].as_chunks();
        let units: Vec<u16> = units.iter().copied().map(u16::from_le_bytes).collect();
        names.push(String::from_utf16_lossy(&units));
        match word(0) {
            0 => return Ok(Some(names)),
            next => record = &record[next..],
        }
    }
}

pub(super) fn flush(file: &File) -> Result<()> {
    file.sync_all().map_err(classified)
}

pub(super) fn rename_new(file: &File, folder: &File, name: &str) -> Result<()> {
    set_name(file, native::FileRenameInformation, 0, folder, name)
}

/// The first form replaces a file that readers have open. It needs NTFS and Windows 10 1809.
pub(super) fn rename_over(file: &File, folder: &File, name: &str) -> Result<()> {
    let replace = native::FILE_RENAME_REPLACE_IF_EXISTS;
    let flags = native::FILE_RENAME_POSIX_SEMANTICS | native::FILE_RENAME_IGNORE_READONLY_ATTRIBUTE;
    match set_name(file, native::FileRenameInformationEx, replace | flags, folder, name) {
        Err(error) if error.kind == Kind::Unsupported => {
            set_name(file, native::FileRenameInformation, replace, folder, name)
        }
        result => result,
    }
}

pub(super) fn link(file: &File, folder: &File, name: &str) -> Result<()> {
    set_name(file, native::FileLinkInformation, 0, folder, name)
}

/// Frees the name when this handle closes, whoever else has the file open.
pub(super) fn delete_now(file: &File) -> Result<()> {
    let flags = native::FILE_DISPOSITION_DELETE
        | native::FILE_DISPOSITION_POSIX_SEMANTICS
        | native::FILE_DISPOSITION_IGNORE_READONLY_ATTRIBUTE;
    set(file, native::FileDispositionInformationEx, &flags)
}

pub(super) fn delete_on_close(file: &File) -> Result<()> {
    set(file, native::FileDispositionInformation, &true)
}

fn set_name(
    file: &File,
    class: native::FILE_INFORMATION_CLASS,
    flags: u32,
    folder: &File,
    name: &str,
) -> Result<()> {
    /// `FILE_RENAME_INFORMATION` and `FILE_LINK_INFORMATION`, with room for the longest name.
    #[repr(C)]
    struct NewName {
        flags: u32,
        folder: base::HANDLE,
        name_bytes: u32,
        name: [u16; 256],
    }
    const {
        assert!(offset_of!(NewName, name) == offset_of!(native::FILE_RENAME_INFORMATION, FileName));
    }
    let mut new = NewName { flags, folder: folder.as_raw_handle(), name_bytes: 0, name: [0; _] };
    for (place, unit) in new.name.iter_mut().zip(name.encode_utf16()) {
        *place = unit;
        new.name_bytes += 2;
    }
    set(file, class, &new)
}

/// `T` must be the structure of `class`.
fn set<T>(file: &File, class: native::FILE_INFORMATION_CLASS, value: &T) -> Result<()> {
    let (value, size) = (ptr::from_ref(value).cast(), size_of::<T>() as u32);
    let mut block = IO_STATUS_BLOCK::default();
    // SAFETY: The handle is open and synchronous, and the call reads at most `size` bytes.
    checked(unsafe {
        native::NtSetInformationFile(file.as_raw_handle(), &mut block, value, size, class)
    })
}

fn query<T: Default>(file: &File, class: win32::FILE_INFO_BY_HANDLE_CLASS) -> Result<T> {
    let mut value = T::default();
    fill(file, class, &mut value).map_err(classified)?;
    Ok(value)
}

fn fill<T>(file: &File, class: win32::FILE_INFO_BY_HANDLE_CLASS, value: &mut T) -> io::Result<()> {
    let (value, size) = (ptr::from_mut(value).cast(), size_of::<T>() as u32);
    // SAFETY: The handle is open, the call writes at most `size` bytes, and every `T` that this
    // module passes is made of integers alone.
    match unsafe { win32::GetFileInformationByHandleEx(file.as_raw_handle(), class, value, size) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Checks the result of a Win32 call that has just returned.
pub(super) fn succeeded(result: i32) -> Result<()> {
    if result == 0 { Err(classified(io::Error::last_os_error())) } else { Ok(()) }
}

fn checked(status: NTSTATUS) -> Result<()> {
    let code = match status {
        0.. => return Ok(()),
        // Win32 calls these "access denied", though they pass when another program lets go.
        base::STATUS_DELETE_PENDING | base::STATUS_CANNOT_DELETE => base::ERROR_SHARING_VIOLATION,
        // SAFETY: The call takes any number.
        _ => unsafe { base::RtlNtStatusToDosError(status) },
    };
    Err(classified(io::Error::from_raw_os_error(code.cast_signed())))
}

/// Adds the codes for which the standard library has no kind.
fn classified(error: io::Error) -> Error {
    let kind = match error.raw_os_error().unwrap_or_default().cast_unsigned() {
        base::ERROR_USER_MAPPED_FILE => Kind::Busy,
        base::ERROR_INVALID_OWNER
        | base::ERROR_INVALID_PRIMARY_GROUP
        | base::ERROR_PRIVILEGE_NOT_HELD => Kind::Denied,
        base::ERROR_CLOUD_FILE_INCOMPATIBLE_HARDLINKS
        | base::ERROR_INVALID_FUNCTION
        | base::ERROR_INVALID_LEVEL
        | base::ERROR_INVALID_PARAMETER
        | base::ERROR_NOT_SUPPORTED
        | base::ERROR_NO_SECURITY_ON_OBJECT => Kind::Unsupported,
        _ => return error.into(),
    };
    Error::new(kind, error)
}
