//! A staged file's owner and DACL. A rename keeps them, so they must be right before it.
#![allow(unsafe_code)]

use std::{
    fs::File,
    os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle},
    ptr,
};

use windows_sys::Win32::{
    Security::{
        CreatePrivateObjectSecurityEx, DACL_SECURITY_INFORMATION as DACL,
        DestroyPrivateObjectSecurity, GENERIC_MAPPING, GROUP_SECURITY_INFORMATION as GROUP,
        GetKernelObjectSecurity, OWNER_SECURITY_INFORMATION as OWNER, PSECURITY_DESCRIPTOR,
        SE_DACL_AUTO_INHERIT_REQ, SECURITY_DESCRIPTOR_RELATIVE, SEF_AVOID_OWNER_CHECK,
        SEF_DACL_AUTO_INHERIT, SetKernelObjectSecurity, TOKEN_QUERY,
    },
    Storage::FileSystem::{
        FILE_ALL_ACCESS, FILE_GENERIC_EXECUTE, FILE_GENERIC_READ, FILE_GENERIC_WRITE, READ_CONTROL,
        WRITE_DAC, WRITE_OWNER,
    },
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

use super::nt::{self, succeeded};
use crate::Result;

const FILE_RIGHTS: GENERIC_MAPPING = GENERIC_MAPPING {
    GenericRead: FILE_GENERIC_READ,
    GenericWrite: FILE_GENERIC_WRITE,
    GenericExecute: FILE_GENERIC_EXECUTE,
    GenericAll: FILE_ALL_ACCESS,
};

pub(super) fn copy(model: &File, file: &File) -> Result<()> {
    let mut wanted = read(model, OWNER | GROUP | DACL)?;
    // The new DACL may take away the right to change the owner, so that right is obtained first.
    let for_owner = nt::reopen(file, WRITE_OWNER);
    // SAFETY: `read` returns a whole descriptor.
    unsafe { write(&nt::reopen(file, WRITE_DAC)?, DACL, wanted.as_mut_ptr().cast()) }?;
    // SAFETY: As above. Without a privilege, this is denied unless the owner is this user.
    unsafe { write(&for_owner?, OWNER | GROUP, wanted.as_mut_ptr().cast()) }
}

/// Gives `file` the DACL that the kernel would have given it in `folder`.
pub(super) fn inherit(folder: &File, file: &File) -> Result<()> {
    let mut parent = read(&nt::reopen(folder, READ_CONTROL)?, OWNER | GROUP | DACL)?;
    let file = nt::reopen(file, WRITE_DAC)?;
    let [mut token, mut inherited] = [ptr::null_mut(); 2];
    // SAFETY: The token and the new descriptor are used only after the calls that yield them have
    // succeeded, and each is released once. `read` returns a whole descriptor.
    unsafe {
        succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        succeeded(CreatePrivateObjectSecurityEx(
            parent.as_mut_ptr().cast(),
            ptr::null_mut(),
            &mut inherited,
            ptr::null(),
            false.into(),
            SEF_DACL_AUTO_INHERIT | SEF_AVOID_OWNER_CHECK,
            token.as_raw_handle(),
            &FILE_RIGHTS,
        ))?;
        let written = write(&file, DACL, inherited);
        DestroyPrivateObjectSecurity(&inherited);
        written
    }
}

/// A self-relative descriptor, in words for the sake of its alignment.
fn read(file: &File, parts: u32) -> Result<Vec<u32>> {
    let mut descriptor = vec![0u32; 128];
    loop {
        let (size, mut needed) = (size_of_val(&*descriptor) as u32, 0);
        let buffer = descriptor.as_mut_ptr().cast();
        // SAFETY: The handle is open, and the buffer has `size` bytes.
        match succeeded(unsafe {
            GetKernelObjectSecurity(file.as_raw_handle(), parts, buffer, size, &mut needed)
        }) {
            Err(_) if needed > size => descriptor.resize(needed.div_ceil(4) as usize, 0),
            result => return result.map(|()| descriptor),
        }
    }
}

/// Stores the entries as they are. `SetSecurityInfo` would inherit anew, from staging.
///
/// # Safety
/// `descriptor` must point to a whole, writable security descriptor.
unsafe fn write(file: &File, parts: u32, descriptor: PSECURITY_DESCRIPTOR) -> Result<()> {
    // SAFETY: The caller vouches for the descriptor, and both of its forms begin alike.
    unsafe {
        // Without this request the kernel forgets that the DACL follows its folder's.
        (*descriptor.cast::<SECURITY_DESCRIPTOR_RELATIVE>()).Control |= SE_DACL_AUTO_INHERIT_REQ;
        succeeded(SetKernelObjectSecurity(file.as_raw_handle(), parts, descriptor))
    }
}
