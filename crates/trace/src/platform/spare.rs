//! A second holder of the listener. With none, every write of the command would fail.
//!
//! The spare is a fork of a process with threads, so it makes system calls and nothing else.

use std::{
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    sync::atomic::Ordering::Relaxed,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::Errno,
    net::{AddressFamily, Shutdown, SocketFlags, SocketType},
};

use super::Listener;

const SECOND: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// A keeper that shows no life for so many of the spare's seconds is stopped or stuck.
const SILENT_SECONDS: u32 = 8;
/// Room for the reaper to take a dismissed spare.
const DISMISSAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// A line to the spare on which nothing is said. It is readable once the spare is gone.
pub(crate) struct Spare {
    line: OwnedFd,
    pid: i32,
}

impl Spare {
    pub(crate) fn start(listener: &Listener) -> io::Result<Self> {
        match fork()? {
            Side::Parent(spare) => Ok(spare),
            Side::Child { line, parent } => stand_by(listener, line, parent),
        }
    }

    /// Ends the spare, once no process is left in the filter.
    pub(crate) fn dismiss(self) {
        if rustix::net::shutdown(&self.line, Shutdown::Write).is_ok()
            && wait([PollFd::new(&self.line, PollFlags::IN)], Some(&DISMISSAL))
                != [PollFlags::empty()]
        {
            // SAFETY: This takes integers. The reaper may have been quicker.
            unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), 0) };
        }
    }
}

impl AsFd for Spare {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }
}

enum Side {
    Parent(Spare),
    Child { line: OwnedFd, parent: i32 },
}

fn fork() -> io::Result<Side> {
    let (ours, its) = rustix::net::socketpair(
        AddressFamily::UNIX,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    let parent = rustix::process::getpid().as_raw_pid();
    // SAFETY: The child goes on in `stand_by`, which neither allocates nor locks, and never returns.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(Side::Child { line: its, parent }),
        pid => Ok(Side::Parent(Spare { line: ours, pid })),
    }
}

fn stand_by(listener: &Listener, mut line: OwnedFd, mut parent: i32) -> ! {
    loop {
        detach([listener.number(), line.as_raw_fd()]);
        await_death(listener, &line, parent);
        listener.allow_last();
        (line, parent) = allow_all(listener);
    }
}

/// Leaves the keeper's session and name, so that what kills the one spares the other, and closes
/// every descriptor but these.
fn detach(mut kept: [i32; 2]) {
    kept.sort_unstable();
    let [low, high] = kept.map(i64::from);
    // SAFETY: These take integers and a string that lasts. No object that owns one of the closed
    // descriptors is used or dropped again.
    unsafe {
        libc::setsid();
        libc::chdir(c"/".as_ptr());
        libc::prctl(libc::PR_SET_NAME, c"trace-spare".as_ptr());
        for (first, last) in [(0, low - 1), (low + 1, high - 1), (high + 1, i64::from(i32::MAX))] {
            if first <= last && libc::syscall(libc::SYS_close_range, first, last, 0) != 0 {
                // A container's own filter may not know that call.
                (first..=last.min(libc::sysconf(libc::_SC_OPEN_MAX))).for_each(|number| {
                    libc::close(number as i32);
                });
            }
        }
    }
}

fn await_death(listener: &Listener, line: &OwnedFd, parent: i32) {
    let (mut life, mut silent) = (0, 0);
    while wait([PollFd::new(line, PollFlags::IN)], Some(&SECOND)) == [PollFlags::empty()] {
        let shown = listener.life().load(Relaxed);
        (life, silent) = (shown, if shown == life { silent + 1 } else { 0 });
        if silent == SILENT_SECONDS {
            // SAFETY: This takes integers. The line is open, so the pid is still the parent's.
            unsafe { libc::kill(parent, libc::SIGKILL) };
        }
    }
}

/// Lets every call go on, and keeps a spare of its own. Returns only in that one, with its line
/// and its parent.
fn allow_all(listener: &Listener) -> (OwnedFd, i32) {
    let mut spare: Option<Spare> = None;
    // SAFETY: This takes integers. It has the kernel reap the spares.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    loop {
        listener.show_life();
        // The listener stands in for a spare that is missing, and has nothing to say in that role.
        let partner = match &spare {
            Some(spare) => PollFd::new(spare, PollFlags::IN),
            None => PollFd::new(listener, PollFlags::empty()),
        };
        let timeout =
            if spare.is_some() { SECOND } else { Timespec { tv_sec: 0, tv_nsec: 1_000_000 } };
        let [calls, partner] =
            wait([PollFd::new(listener, PollFlags::IN), partner], Some(&timeout));
        if calls.contains(PollFlags::IN) {
            listener.receive().inspect(|held| listener.allow(held.id));
        } else if calls.contains(PollFlags::HUP) {
            // SAFETY: This ends the process, and runs none of the keeper's destructors.
            unsafe { libc::_exit(0) };
        }
        if spare.is_none() || !partner.is_empty() {
            drop(spare.take());
            match fork() {
                Ok(Side::Child { line, parent }) => return (line, parent),
                Ok(Side::Parent(started)) => spare = Some(started),
                Err(_) => {}
            }
        }
    }
}

fn wait<const N: usize>(mut awaited: [PollFd; N], timeout: Option<&Timespec>) -> [PollFlags; N] {
    while rustix::event::poll(&mut awaited, timeout) == Err(Errno::INTR) {}
    awaited.map(|awaited| awaited.revents())
}
