//! What Linux does in its own way.

use std::{
    env,
    ffi::OsString,
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
};

use onepen_disk::Identity;
use rustix::{
    fs::{AtFlags, CWD, StatxFlags, makedev, statfs, statx},
    net::{AddressFamily, SocketFlags, SocketType, socket_with},
};

use crate::{sys::FileId, volume::Weakness};

/// The default of `fs.nr_open`.
pub const OPEN_FILES_MAX: u64 = 1 << 20;

pub fn identify(path: &Path) -> io::Result<FileId> {
    let wanted = StatxFlags::INO | StatxFlags::BTIME | StatxFlags::MNT_ID;
    let found = statx(CWD, path, AtFlags::empty(), wanted)?;
    let has = |field: StatxFlags| found.stx_mask & field.bits() != 0;
    let born = (found.stx_btime.tv_sec.wrapping_mul(1_000_000_000))
        .wrapping_add(found.stx_btime.tv_nsec.into());
    Ok(FileId {
        identity: Identity {
            id: [found.stx_ino, 0],
            born: if has(StatxFlags::BTIME) { born } else { 0 },
        },
        volume: makedev(found.stx_dev_major, found.stx_dev_minor),
        mount: if has(StatxFlags::MNT_ID) { found.stx_mnt_id } else { 0 },
    })
}

/// Linux has no call that corrects a name's case. The coordinator folds it where the volume does.
pub fn stored_folder(path: PathBuf) -> PathBuf {
    path
}

pub fn stored_name(_: &Path) -> Option<OsString> {
    None
}

pub fn state_home() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))
}

pub fn weakness_of(path: &Path) -> Option<Weakness> {
    // The numbers are those of `linux/magic.h`.
    match statfs(path).ok()?.f_type as u32 {
        // NFS, SMB, CIFS, SMB2, 9P (a Windows drive in WSL), Ceph, AFS twice, and FUSE (sshfs, virtiofs).
        0x6969 | 0x517b | 0xff53_4d42 | 0xfe53_4d42 | 0x0102_1997 | 0x00c3_6400 | 0x5346_414f
        | 0x6b41_4653 | 0x6573_5546 => Some(Weakness::Network),
        0x4d44 | 0x2011_bab0 => Some(Weakness::Fat),
        _ => None,
    }
}

pub fn new_socket() -> io::Result<OwnedFd> {
    Ok(socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

/// rustix's wrapper cannot hold the pid 0 that a peer in another pid namespace has.
pub fn peer_user(socket: &UnixStream) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (fd, out) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `out` points to `size` writable bytes of the type that this option fills.
    match unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut size) } {
        0 => Ok(peer.uid),
        _ => Err(io::Error::last_os_error()),
    }
}
