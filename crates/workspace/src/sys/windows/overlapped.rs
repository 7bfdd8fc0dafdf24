//! One operation at a time on a pipe, which can be waited for with a time-out.

use std::{
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr::{self, NonNull},
    sync::Arc,
    time::Duration,
};

use windows_sys::{
    Win32::{
        Foundation::{ERROR_IO_PENDING, ERROR_OPERATION_ABORTED, HANDLE, WAIT_TIMEOUT},
        System::{
            IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED},
            Threading::{CreateEventW, INFINITE, WaitForSingleObject},
        },
    },
    core::BOOL,
};

use super::{code, own, succeeded};

/// It never lets go of its memory while the kernel may still use that.
pub struct Operation {
    pipe: Arc<OwnedHandle>,
    event: OwnedHandle,
    overlapped: NonNull<OVERLAPPED>,
    pending: bool,
}

// SAFETY: `overlapped` is owned like a box, and any thread may wait for or cancel an operation.
unsafe impl Send for Operation {}

impl Operation {
    pub fn on(pipe: &Arc<OwnedHandle>) -> io::Result<Self> {
        // SAFETY: the attributes and the name may be left out, and the handle is new.
        let event = unsafe { own(CreateEventW(ptr::null(), 1, 0, ptr::null())) }?;
        let overlapped = OVERLAPPED { hEvent: event.as_raw_handle(), ..Default::default() };
        let overlapped = NonNull::from(Box::leak(Box::new(overlapped)));
        Ok(Self { pipe: pipe.clone(), event, overlapped, pending: false })
    }

    pub fn is_pending(&self) -> bool {
        self.pending
    }

    /// Any buffer that `call` passes must stay valid until nothing is pending.
    pub fn start(&mut self, call: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL) -> io::Result<()> {
        assert!(!self.pending);
        match succeeded(call(self.pipe.as_raw_handle(), self.overlapped.as_ptr())) {
            Err(error) if code(&error) != ERROR_IO_PENDING => return Err(error),
            _ => self.pending = true,
        }
        Ok(())
    }

    /// The bytes moved, or `None` if the operation is still pending after `timeout`.
    pub fn wait(&mut self, timeout: Option<Duration>) -> io::Result<Option<usize>> {
        let ms = timeout.and_then(|it| u32::try_from(it.as_millis()).ok()).unwrap_or(INFINITE);
        let (pipe, mut moved) = (self.pipe.as_raw_handle(), 0);
        // SAFETY: both handles are open, and `overlapped` is that of an operation on the pipe.
        let ended = unsafe {
            if WaitForSingleObject(self.event.as_raw_handle(), ms) == WAIT_TIMEOUT {
                return Ok(None);
            }
            succeeded(GetOverlappedResult(pipe, self.overlapped.as_ptr(), &mut moved, 1))
        };
        self.pending = false;
        ended.map(|()| Some(moved as usize))
    }

    /// As [`wait`](Self::wait), but after `timeout` the operation is cancelled.
    pub fn finish(&mut self, timeout: Option<Duration>) -> io::Result<Option<usize>> {
        if let Some(moved) = self.wait(timeout)? {
            return Ok(Some(moved));
        }
        // SAFETY: as in `wait`. An operation that has just ended is left as it is.
        unsafe { CancelIoEx(self.pipe.as_raw_handle(), self.overlapped.as_ptr()) };
        match self.wait(None) {
            Err(error) if code(&error) == ERROR_OPERATION_ABORTED => Ok(None),
            ended => ended,
        }
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        if self.pending {
            let _ = self.finish(Some(Duration::ZERO));
        }
        // SAFETY: it came from a box, and the kernel is done with it.
        drop(unsafe { Box::from_raw(self.overlapped.as_ptr()) });
    }
}
