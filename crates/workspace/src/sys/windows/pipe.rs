//! Named pipes that only their owner can open, and only from this machine.

use std::{
    fs::File,
    io::{self, ErrorKind},
    mem,
    os::windows::{
        fs::OpenOptionsExt,
        io::{AsRawHandle, OwnedHandle},
    },
    path::{Path, PathBuf},
    ptr,
    sync::Arc,
    time::{Duration, Instant},
};

use onepen_protocol::limits;
use parking_lot::Mutex;
use windows_sys::Win32::{
    Foundation::{
        ERROR_BROKEN_PIPE, ERROR_NO_DATA, ERROR_PIPE_BUSY, ERROR_PIPE_CONNECTED,
        ERROR_PIPE_NOT_CONNECTED,
    },
    Storage::FileSystem::{
        FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX, ReadFile,
        SECURITY_IDENTIFICATION, WriteFile,
    },
    System::Pipes::{
        ConnectNamedPipe, CreateNamedPipeW, GetNamedPipeClientProcessId,
        PIPE_REJECT_REMOTE_CLIENTS, PIPE_TYPE_BYTE, PIPE_UNLIMITED_INSTANCES, WaitNamedPipeW,
    },
};

use super::{
    code,
    overlapped::Operation,
    own,
    security::{OwnerOnly, owner_of, this_user, user_of},
    succeeded, wide,
};

const NAME_PREFIX: &str = r"\\.\pipe\onepen-";
/// What a pipe holds each way, and the most that one read or write moves.
const BUFFER_BYTES: usize = 64 << 10;
/// How long to wait for a free instance before looking whether the pipe is still there.
const BUSY_WAIT_MS: u32 = 50;

/// Pipe names are shared by all users, so each coordinator picks one that nobody can take first.
pub fn endpoint_for(_state: &Path) -> io::Result<PathBuf> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(format!("{NAME_PREFIX}{}", hex::encode(random)).into())
}

pub struct Listener {
    name: Vec<u16>,
    /// The instance that the next client gets. There always is one, so the name never lapses.
    next: Mutex<Arc<OwnedHandle>>,
}

impl Listener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        let name = wide(path);
        Ok(Self { next: Mutex::new(instance(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?), name })
    }

    /// The file without which no client can connect. A pipe has none.
    pub fn file(&self) -> Option<&Path> {
        None
    }

    pub fn accept(&self, timeout: Duration) -> io::Result<Option<Stream>> {
        let mut next = self.next.lock();
        let mut connect = Operation::on(&next)?;
        // SAFETY: the call passes no buffer.
        let started = connect.start(|pipe, at| unsafe { ConnectNamedPipe(pipe, at) });
        match started.and_then(|()| connect.finish(Some(timeout))) {
            Ok(None) => return Ok(None),
            // A client came between two calls, and may have gone again.
            Err(error) if matches!(code(&error), ERROR_PIPE_CONNECTED | ERROR_NO_DATA) => {}
            connected => _ = connected?,
        }
        let pipe = mem::replace(&mut *next, instance(&self.name, 0)?);
        Stream::new(pipe, End::Server).map(Some)
    }
}

fn instance(name: &[u16], flags: u32) -> io::Result<Arc<OwnedHandle>> {
    let security = OwnerOnly::for_pipe()?;
    // SAFETY: the name ends with a NUL, `security` outlives the call, and the handle is new.
    let pipe = unsafe {
        own(CreateNamedPipeW(
            name.as_ptr(),
            PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags,
            PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS,
            PIPE_UNLIMITED_INSTANCES,
            BUFFER_BYTES as u32,
            BUFFER_BYTES as u32,
            0,
            &security.attributes(),
        ))
    };
    pipe.map(Arc::new)
}

enum End {
    Client,
    Server,
}

pub struct Stream {
    pipe: Arc<OwnedHandle>,
    end: End,
    timeout: Mutex<Option<Duration>>,
    reading: Mutex<Operation>,
    /// The operation drops first, so its bytes outlive it.
    writing: Mutex<(Operation, Vec<u8>)>,
}

impl Stream {
    fn new(pipe: Arc<OwnedHandle>, end: End) -> io::Result<Self> {
        let reading = Mutex::new(Operation::on(&pipe)?);
        let writing = Mutex::new((Operation::on(&pipe)?, Vec::new()));
        Ok(Self { pipe, end, timeout: Mutex::default(), reading, writing })
    }

    pub fn connect(path: &Path) -> io::Result<Option<Self>> {
        // The same call would open a file, if a damaged record named one.
        let suffix = path.to_str().and_then(|name| name.strip_prefix(NAME_PREFIX));
        if suffix.is_none_or(|suffix| hex::decode(suffix).is_err()) {
            return Ok(None);
        }
        let mut options = File::options();
        options.read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED);
        // The other end may learn who this is, but not act as this user.
        options.security_qos_flags(SECURITY_IDENTIFICATION);
        let started = Instant::now();
        while started.elapsed() < limits::COORDINATOR_WAIT {
            match options.open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                Err(error) if code(&error) == ERROR_PIPE_BUSY => {
                    // SAFETY: the name ends with a NUL.
                    unsafe { WaitNamedPipeW(wide(path).as_ptr(), BUSY_WAIT_MS) };
                }
                opened => return Self::new(Arc::new(opened?.into()), End::Client).map(Some),
            }
        }
        Err(ErrorKind::TimedOut.into())
    }

    pub fn peer_is_this_user(&self) -> io::Result<bool> {
        let peer = match self.end {
            // Nobody can make a pipe in another's name.
            End::Client => owner_of(&*self.pipe)?,
            End::Server => {
                let (pipe, mut pid) = (self.pipe.as_raw_handle(), 0);
                // SAFETY: the handle is open, and `pid` outlives the call.
                succeeded(unsafe { GetNamedPipeClientProcessId(pipe, &mut pid) })?;
                user_of(pid)?
            }
        };
        Ok(peer == this_user()?)
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        *self.timeout.lock() = timeout;
        Ok(())
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let (into, length) = (buffer.as_mut_ptr(), buffer.len().min(BUFFER_BYTES) as u32);
        if length == 0 {
            return Ok(0);
        }
        let (timeout, mut reading) = (self.timeout(), self.reading.lock());
        // SAFETY: the buffer has `length` bytes, and `finish` leaves nothing pending.
        let started =
            reading.start(|pipe, at| unsafe { ReadFile(pipe, into, length, ptr::null_mut(), at) });
        match started.and_then(|()| reading.finish(timeout)) {
            Err(error) if is_closed(&error) => Ok(0),
            read => read?.ok_or_else(|| ErrorKind::TimedOut.into()),
        }
    }

    /// A cancelled write does not tell how much of it the other end has read. So a slow one is
    /// left pending and counts as written, as in a socket's buffer, and the next one times out.
    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.write_some(bytes)
            .map_err(|error| if is_closed(&error) { ErrorKind::BrokenPipe.into() } else { error })
    }

    fn write_some(&self, bytes: &[u8]) -> io::Result<usize> {
        // The other end would take an empty write for the end of the stream.
        if bytes.is_empty() {
            return Ok(0);
        }
        let timeout = self.timeout();
        let (writing, copy) = &mut *self.writing.lock();
        if writing.is_pending() && writing.wait(timeout)?.is_none() {
            return Err(ErrorKind::TimedOut.into());
        }
        bytes[..bytes.len().min(BUFFER_BYTES)].clone_into(copy);
        let (from, length) = (copy.as_ptr(), copy.len() as u32);
        // SAFETY: `copy` has `length` bytes, and is left alone until nothing is pending.
        writing.start(|pipe, at| unsafe { WriteFile(pipe, from, length, ptr::null_mut(), at) })?;
        Ok(writing.wait(timeout)?.unwrap_or(copy.len()))
    }

    fn timeout(&self) -> Option<Duration> {
        *self.timeout.lock()
    }
}

fn is_closed(error: &io::Error) -> bool {
    matches!(code(error), ERROR_BROKEN_PIPE | ERROR_NO_DATA | ERROR_PIPE_NOT_CONNECTED)
}

#[cfg(test)]
mod tests {
    use windows_sys::Win32::Security::{
        ACL, DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, SECURITY_DESCRIPTOR_RELATIVE,
    };

    use super::*;

    #[test]
    fn a_pipe_is_this_users_and_its_dacl_has_that_one_entry() {
        let name = endpoint_for(Path::new("")).unwrap();
        let _listener = Listener::bind(&name).unwrap();
        let client = Stream::connect(&name).unwrap().unwrap();
        assert_eq!(owner_of(&*client.pipe).unwrap(), this_user().unwrap());

        let mut buffer = [0_u32; 256];
        let (pipe, at) = (client.pipe.as_raw_handle(), buffer.as_mut_ptr().cast());
        // SAFETY: the buffer has 1024 bytes, and is given a descriptor whose offsets lie within it.
        let (entries, trustee) = unsafe {
            succeeded(GetKernelObjectSecurity(pipe, DACL_SECURITY_INFORMATION, at, 1024, &mut 0))
                .unwrap();
            let dacl = at.add((*at.cast::<SECURITY_DESCRIPTOR_RELATIVE>()).Dacl as usize);
            // An entry's SID follows its header and its mask.
            let sid = dacl.add(size_of::<ACL>() + 8);
            ((*dacl.cast::<ACL>()).AceCount, super::super::security::sid_text(sid).unwrap())
        };
        assert_eq!((entries, trustee.as_str()), (1, this_user().unwrap()));
    }
}
