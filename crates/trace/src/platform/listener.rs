//! The listening end of a seccomp filter.

use std::{
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    ptr::{self, NonNull},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use libc::{c_ulong, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::io::Errno;

/// Has a held call and its listener run on one core in turn, which is several times as quick.
const SYNC_WAKE_UP: c_ulong = 1;

/// Memory that the keeper shares with its spare.
#[repr(C)]
struct Shared {
    /// The kernel itself writes here, so at no moment does only a dead keeper know the call's id.
    received: seccomp_notif,
    life: AtomicU64,
}

/// Its methods, but for `install`, neither allocate nor lock, so the spare may call them.
pub(crate) struct Listener {
    calls: OwnedFd,
    shared: NonNull<Shared>,
    /// Set-id programs inside the filter run as their caller, which outside they would not.
    pub costs_privileges: bool,
}

// SAFETY: The shared memory is never unmapped, and belongs to no thread.
unsafe impl Send for Listener {}

impl Listener {
    /// Puts the calling thread, and all that it starts, inside the filter.
    pub(crate) fn install(program: &[sock_filter]) -> io::Result<Self> {
        // SAFETY: This asks for new memory, which comes zeroed and so is a valid `Shared`.
        let shared = unsafe {
            let (access, kind) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
            libc::mmap(ptr::null_mut(), size_of::<Shared>(), access, kind, -1, 0)
        };
        let shared = match NonNull::new(shared) {
            Some(shared) if shared.as_ptr() != libc::MAP_FAILED => shared.cast(),
            _ => return Err(io::Error::last_os_error()),
        };
        let (calls, costs_privileges) = match load(program) {
            Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
                rustix::thread::set_no_new_privs(true)?;
                (load(program)?, true)
            }
            loaded => (loaded?, false),
        };
        // SAFETY: This request takes an integer. Before Linux 6.6 it fails, which only costs time.
        unsafe {
            libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
        Ok(Self { calls, shared, costs_privileges })
    }

    pub(crate) fn receive(&self) -> Option<seccomp_notif> {
        // SAFETY: One process at a time receives, and the kernel wants the structure zeroed.
        unsafe {
            let received = &raw mut (*self.shared.as_ptr()).received;
            received.write_bytes(0, 1);
            let result = libc::ioctl(self.number(), libc::SECCOMP_IOCTL_NOTIF_RECV, received);
            (result == 0).then(|| received.read())
        }
    }

    pub(crate) fn allow(&self, id: u64) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        self.send(seccomp_notif_resp { id, val: 0, error: 0, flags });
    }

    pub(crate) fn refuse(&self, id: u64, error: Errno) {
        self.send(seccomp_notif_resp { id, val: 0, error: -error.raw_os_error(), flags: 0 });
    }

    /// Answers an `open` with a copy of `file`.
    pub(crate) fn hand_over(&self, id: u64, file: &OwnedFd) {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, libc::O_CLOEXEC as u32);
        let request = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: The structure is the one that this request takes, and outlives the call.
        match unsafe { libc::ioctl(self.number(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) } {
            -1 => self.allow(id),
            number => self.send(seccomp_notif_resp { id, val: number.into(), error: 0, flags: 0 }),
        }
    }

    /// Lets the call go on that a dead keeper may have left unanswered.
    pub(super) fn allow_last(&self) {
        // SAFETY: The only other process that wrote here is dead.
        self.allow(unsafe { (&raw const (*self.shared.as_ptr()).received.id).read_volatile() });
    }

    /// Tells the spare that the keeper is not stuck.
    pub(crate) fn show_life(&self) {
        self.life().fetch_add(1, Relaxed);
    }

    pub(super) fn life(&self) -> &AtomicU64 {
        // SAFETY: The memory is never unmapped, and both processes use it only as an atomic.
        unsafe { &(*self.shared.as_ptr()).life }
    }

    /// Any failure but an interruption means that the call is over: a signal has ended it.
    fn send(&self, answer: seccomp_notif_resp) {
        // SAFETY: The structure is the one that this request takes, and outlives the call.
        while unsafe { libc::ioctl(self.number(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) } != 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }

    pub(super) fn number(&self) -> i32 {
        self.calls.as_raw_fd()
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.calls.as_fd()
    }
}

fn load(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let with = |flags: c_ulong| {
        // SAFETY: The kernel only reads the program, and returns a new descriptor.
        unsafe {
            match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
                -1 => Err(io::Error::last_os_error()),
                number => Ok(OwnedFd::from_raw_fd(number as i32)),
            }
        }
    };
    // Without the second flag, older kernels slow a filtered process down to guard it.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // From Linux 5.19, a signal no longer interrupts a call that the keeper is thinking about.
    match with(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => with(flags),
        loaded => loaded,
    }
}
