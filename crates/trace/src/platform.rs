//! The system calls that have no safe form.
#![allow(unsafe_code)]

mod listener;
mod spare;

use std::{
    ffi::{CStr, OsStr, c_int},
    fs::{self, File},
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::{ffi::OsStrExt, process::CommandExt},
    },
    path::PathBuf,
    process::Command,
    ptr,
};

pub(crate) use listener::Listener;
use rustix::{io::Errno, process::Pid};
pub(crate) use spare::Spare;

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Fills `into` from another process's memory.
pub(crate) fn read_memory(process: u32, address: u64, into: &mut [u8]) -> Result<(), Errno> {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: ptr::without_provenance_mut(address as usize), ..local };
    // SAFETY: The kernel writes only to `into`, and checks the other address itself.
    match unsafe { libc::process_vm_readv(process as i32, &local, 1, &remote, 1, 0) } {
        -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::FAULT)),
        read if read as usize == into.len() => Ok(()),
        _ => Err(Errno::FAULT),
    }
}

/// The path by which this program was started, with no link followed.
pub(crate) fn started_as() -> Option<PathBuf> {
    // SAFETY: The value is null, or a string that lasts as long as the process.
    unsafe {
        let path = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        (!path.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(path).to_bytes()).into())
    }
}

/// Takes a descriptor that the parent has left open for this process alone.
pub(crate) fn adopt(number: RawFd) -> io::Result<File> {
    // SAFETY: The first call fails unless it is open, and nothing else in this process knows it.
    unsafe {
        checked(libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(File::from_raw_fd(number))
    }
}

pub(crate) fn copy(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` refuses a number that is not open, and returns a new descriptor.
    unsafe { Ok(OwnedFd::from_raw_fd(checked(libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0))?)) }
}

/// The descriptors that a child would inherit. Those that this program opens are not among them.
pub(crate) fn inherited_descriptors() -> io::Result<Vec<RawFd>> {
    let numbers = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    // SAFETY: This only reads a descriptor's flags.
    Ok(numbers.filter(|number| unsafe { libc::fcntl(*number, libc::F_GETFD) } == 0).collect())
}

/// Lets go of inherited descriptors. Their numbers stay taken, by the null device.
pub(crate) fn release(numbers: &[RawFd]) -> io::Result<()> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    for number in numbers {
        // SAFETY: No object of this program owns an inherited descriptor.
        checked(unsafe { libc::dup3(nothing.as_raw_fd(), *number, libc::O_CLOEXEC) })?;
    }
    Ok(())
}

/// Keeps the signals that are meant for the command from ending or stopping this process. A child
/// gets the default for each, unless this process was started with it ignored.
pub(crate) fn outlive_signals() {
    use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
    extern "C" fn nothing(_: c_int) {}
    let ending = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, libc::SIGUSR1, libc::SIGUSR2, SIGALRM];
    // SAFETY: The handler does nothing, and the other values are the system's own.
    unsafe {
        for signal in ending.into_iter().chain([SIGTSTP, SIGTTIN, SIGTTOU, libc::SIGXFSZ]) {
            if libc::signal(signal, libc::SIG_IGN) != libc::SIG_IGN {
                libc::signal(signal, nothing as *const () as usize);
            }
        }
        // While this is ignored, the kernel throws a child's status away.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
}

/// The pid and wait status of a child that has ended or stopped. It is not reaped.
pub(crate) fn await_any_child() -> io::Result<(i32, i32)> {
    // SAFETY: All zeroes are a valid `siginfo_t`, which `waitid` fills as for `SIGCHLD`.
    unsafe {
        let mut child: libc::siginfo_t = std::mem::zeroed();
        let events = libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT;
        checked(libc::waitid(libc::P_ALL, 0, &mut child, events))?;
        let status = match child.si_code {
            libc::CLD_EXITED => libc::W_EXITCODE(child.si_status(), 0),
            libc::CLD_STOPPED | libc::CLD_TRAPPED => libc::W_STOPCODE(child.si_status()),
            _ => libc::W_EXITCODE(0, child.si_status()),
        };
        Ok((child.si_pid(), status))
    }
}

/// Has the child write the `report` of its pid before its program runs.
pub(crate) fn before_exec(command: &mut Command, to: RawFd, report: fn(i32) -> [u8; 5]) {
    // SAFETY: The hook makes two system calls, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            let report = report(libc::getpid());
            checked(libc::write(to, report.as_ptr().cast(), report.len()) as c_int).map(drop)
        });
    }
}

/// Gives a child another process's files under their numbers, its umask and its group. Returns
/// `reports` under a number that is out of their way.
pub(crate) fn stand_in(
    command: &mut Command,
    files: impl Iterator<Item = (RawFd, OwnedFd)>,
    umask: Option<u32>,
    group: Option<Pid>,
    reports: OwnedFd,
) -> io::Result<OwnedFd> {
    let files: Vec<_> = files.collect();
    let above = files.iter().map(|(number, _)| number.saturating_add(1)).max().unwrap_or(0);
    let lift = |file: &OwnedFd| rustix::io::fcntl_dupfd_cloexec(file, above);
    let files = files.iter().map(|(number, file)| Ok((*number, lift(file)?)));
    let files = files.collect::<io::Result<Vec<_>>>()?;
    // SAFETY: The hook makes only system calls, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            // A group in another session cannot be joined, and this one's terminal is not its own.
            if group.is_none_or(|group| libc::setpgid(0, group.as_raw_pid()) != 0) {
                libc::setsid();
            }
            if let Some(umask) = umask {
                libc::umask(umask);
            }
            let mut placed = files.iter().map(|(number, it)| libc::dup2(it.as_raw_fd(), *number));
            placed.try_for_each(|result| checked(result).map(drop))
        });
    }
    Ok(lift(&reports)?)
}
