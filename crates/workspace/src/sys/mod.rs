//! What differs between operating systems. Each side offers the same names.
#![allow(unsafe_code, reason = "some system calls have no safe wrapper")]

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// Which file a path names. Only `identity` outlasts a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    pub identity: onepen_disk::Identity,
    pub volume: u64,
    /// Tells apart two mounts of one volume, between which no rename works. 0 if unknown.
    pub mount: u64,
}
