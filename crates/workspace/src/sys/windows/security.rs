//! Who this user is, who owns an object, and the DACL that admits nobody else.

use std::{
    ffi::c_void,
    io,
    os::windows::io::{AsRawHandle, RawHandle},
    ptr, slice,
    sync::OnceLock,
};

use windows_sys::Win32::{
    Foundation::LocalFree,
    Security::{
        Authorization::{
            ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
            GetSecurityInfo, SDDL_REVISION_1, SE_KERNEL_OBJECT,
        },
        DACL_SECURITY_INFORMATION, GetTokenInformation, OWNER_SECURITY_INFORMATION,
        PROTECTED_DACL_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, SetKernelObjectSecurity,
        TOKEN_QUERY, TOKEN_USER, TokenUser,
    },
    System::Threading::{OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION},
};

use super::{own, succeeded, wide};

/// Memory that a call allocated for its result.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it is null, or came from `LocalAlloc` and is freed only here.
        unsafe { LocalFree(self.0) };
    }
}

/// This user's SID, as text.
pub fn this_user() -> io::Result<&'static str> {
    static USER: OnceLock<String> = OnceLock::new();
    if let Some(user) = USER.get() {
        return Ok(user);
    }
    let user = user_of(std::process::id())?;
    Ok(USER.get_or_init(|| user))
}

pub fn user_of(pid: u32) -> io::Result<String> {
    // Room, suitably aligned, for a `TOKEN_USER` and the longest SID after it.
    let mut buffer = [0_u64; 16];
    let (size, mut used, mut token) = (size_of_val(&buffer) as u32, 0, ptr::null_mut());
    // SAFETY: each handle is owned as soon as it is opened, the buffer has `size` bytes, and on
    // success it starts with a `TOKEN_USER` whose SID lies within it.
    unsafe {
        let process = own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid))?;
        succeeded(OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token))?;
        let (token, user) = (own(token)?, buffer.as_mut_ptr().cast());
        succeeded(GetTokenInformation(token.as_raw_handle(), TokenUser, user, size, &mut used))?;
        sid_text((*user.cast::<TOKEN_USER>()).User.Sid)
    }
}

pub fn owner_of(object: &impl AsRawHandle) -> io::Result<String> {
    let (mut owner, mut descriptor) = (ptr::null_mut(), Local(ptr::null_mut()));
    // SAFETY: the handle is open, and `owner` points into `descriptor`, which outlives its use.
    unsafe {
        match GetSecurityInfo(
            object.as_raw_handle(),
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null_mut(),
            &mut descriptor.0,
        ) {
            0 if owner.is_null() => Err(io::Error::other("it has no owner")),
            0 => sid_text(owner),
            error => Err(io::Error::from_raw_os_error(error as i32)),
        }
    }
}

/// # Safety
///
/// `sid` points to a valid SID.
pub unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut text = ptr::null_mut();
    // SAFETY: on success `text` is a string with a NUL, which `_text` frees after it is copied.
    unsafe {
        succeeded(ConvertSidToStringSidW(sid, &mut text))?;
        let _text = Local(text.cast());
        let length = (0..).take_while(|&at| *text.add(at) != 0).count();
        Ok(String::from_utf16_lossy(slice::from_raw_parts(text, length)))
    }
}

/// A security descriptor by which this user owns an object, and alone can use it.
pub struct OwnerOnly(Local);

impl OwnerOnly {
    pub fn for_pipe() -> io::Result<Self> {
        Self::with_inheritance("")
    }

    /// What is made in the folder gets the same.
    pub fn for_folder() -> io::Result<Self> {
        Self::with_inheritance("OICI")
    }

    fn with_inheritance(flags: &str) -> io::Result<Self> {
        let user = this_user()?;
        let text = wide(format!("O:{user}D:P(A;{flags};FA;;;{user})"));
        let mut descriptor = Local(ptr::null_mut());
        // SAFETY: the text ends with a NUL, and the size may be left out.
        succeeded(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor.0,
                ptr::null_mut(),
            )
        })?;
        Ok(Self(descriptor))
    }

    /// For a call that makes an object. Valid as long as `self` is.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0.0,
            bInheritHandle: 0,
        }
    }

    /// Sets this one object's DACL. `SetSecurityInfo` would also rewrite those of the files in a
    /// folder, and in staging those can be second names of a user's files.
    pub fn apply(&self, object: RawHandle) -> io::Result<()> {
        let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
        // SAFETY: the descriptor is valid, and the call checks the handle.
        succeeded(unsafe { SetKernelObjectSecurity(object, parts, self.0.0) })
    }
}
