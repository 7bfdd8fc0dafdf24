//! The calls into SQLite's C interface and into the kernel.
#![expect(unsafe_code, reason = "a VFS and an ioctl have no safe interface")]

pub(crate) mod ext4;
pub(crate) mod sqlite;
