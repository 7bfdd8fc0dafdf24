//! Unix sockets, in folders that only their owner can enter.

use std::{
    fs::{self, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use onepen_protocol::limits;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::{Errno, retry_on_intr},
    net::SocketAddrUnix,
    process::geteuid,
};

use super::{identify, is_mine, keep_private, kernel, make_private_folder};
use crate::{files, state::digest, sys::FileId};

/// What `sun_path` holds on macOS, with its NUL.
const ADDRESS_BYTES: usize = 104;

/// Where the coordinator of `state` listens. `TMPDIR` is no help: it can be as long as the state.
pub fn endpoint_for(state: &Path) -> io::Result<PathBuf> {
    let socket = state.join("socket");
    if socket.as_os_str().len() < ADDRESS_BYTES {
        return Ok(socket);
    }
    let folder = PathBuf::from(format!("/tmp/onepen-{}", geteuid().as_raw()));
    match make_private_folder(&folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ if !is_mine(&folder) || !folder.is_dir() => {
            return Err(io::Error::other(format!(
                "its path is too long for a socket, and {} is not this user's folder",
                folder.display()
            )));
        }
        _ => keep_private(&folder)?,
    }
    Ok(folder.join(digest(state.as_os_str().as_bytes())))
}

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    id: FileId,
}

impl Listener {
    /// The caller holds the lock, so a socket that is already there is a dead one.
    pub fn bind(path: &Path) -> io::Result<Self> {
        files::remove(path)?;
        let socket = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, path: path.to_owned(), id: identify(path)? })
    }

    /// The file without which no client can connect.
    pub fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    pub fn accept(&self, timeout: Duration) -> io::Result<Option<Stream>> {
        let timeout = Timespec::try_from(timeout).ok();
        match poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], timeout.as_ref()) {
            Ok(0) | Err(Errno::INTR) => return Ok(None),
            ready => ready?,
        };
        match self.socket.accept() {
            // On macOS a connection inherits the listener's mode.
            Ok((socket, _)) => Ok(socket.set_nonblocking(false).ok().map(|()| Stream(socket))),
            Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if identify(&self.path).is_ok_and(|id| id == self.id) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub struct Stream(UnixStream);

impl Stream {
    pub fn connect(path: &Path) -> io::Result<Option<Self>> {
        let address = SocketAddrUnix::new(path)?;
        let socket = UnixStream::from(kernel::new_socket()?);
        // A paused coordinator's backlog can fill, and then connecting blocks.
        socket.set_write_timeout(Some(limits::COORDINATOR_WAIT))?;
        match retry_on_intr(|| rustix::net::connect(&socket, &address)) {
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            connected => connected.map_err(|errno| name_timeout(errno.into()))?,
        }
        socket.set_write_timeout(None)?;
        Ok(Some(Self(socket)))
    }

    pub fn peer_is_this_user(&self) -> io::Result<bool> {
        Ok(kernel::peer_user(&self.0)? == geteuid().as_raw())
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.set_read_timeout(timeout)?;
        self.0.set_write_timeout(timeout)
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer).map_err(name_timeout)
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes).map_err(name_timeout)
    }
}

fn name_timeout(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::WouldBlock { ErrorKind::TimedOut.into() } else { error }
}
