//! The connection between a client and the coordinator. Each end checks that the other is this user.

use std::{io, path::Path, time::Duration};

use crate::{Workspace, files::Patience, state::Record, sys};

impl Workspace {
    /// Connects to the coordinator, which must be this user's. `None` if none listens.
    pub fn connect(&self) -> io::Result<Option<Stream>> {
        let Some(record) = Record::of(self.root()) else { return Ok(None) };
        let Some(stream) = self.reach(&record.endpoint)? else { return Ok(None) };
        if !stream.peer_is_this_user()? {
            let cause = "another user listens where the coordinator should";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
        }
        Ok(Some(Stream(stream)))
    }

    /// A socket refuses when its coordinator has died, and on macOS also when its backlog is full.
    /// Only the lock tells the two apart.
    fn reach(&self, endpoint: &Path) -> io::Result<Option<sys::Stream>> {
        let mut patience = Patience::new();
        loop {
            match sys::Stream::connect(endpoint) {
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {}
                reached => return reached,
            }
            if self.holder().is_none() {
                return Ok(None);
            }
            if !patience.pause() {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "it takes no connection"));
            }
        }
    }
}

pub struct Listener(pub(crate) sys::Listener);

impl Listener {
    /// The next connection of this same user, or `None` after `timeout`. Turning a connection
    /// away, or a signal, can end the wait early.
    pub fn accept(&self, timeout: Duration) -> io::Result<Option<Stream>> {
        let stream = self.0.accept(timeout)?;
        Ok(stream.filter(|stream| stream.peer_is_this_user().unwrap_or(false)).map(Stream))
    }
}

/// A blocking connection. `&Stream` reads and writes too.
pub struct Stream(sys::Stream);

impl Stream {
    /// After this long, a read or a write fails with [`io::ErrorKind::TimedOut`], and may be tried again.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        // To the OS, zero means for ever.
        self.0.set_timeout(timeout.map(|timeout| timeout.max(Duration::from_millis(1))))
    }
}

impl io::Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl io::Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl io::Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl io::Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
