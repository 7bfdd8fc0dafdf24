//! This process's limits, and children that leave it.

pub use std::process::Child;
use std::{
    fs,
    io::{self, PipeWriter},
    os::{fd::RawFd, unix::process::CommandExt},
    process::{Command, Stdio},
    sync::LazyLock,
};

use rustix::{
    fs::Mode,
    process::{Resource, Rlimit, getrlimit, setrlimit, setsid},
};

use crate::logged::OrLog;

/// Starts a child in a session of its own, with none of the descriptors that this process was
/// itself given: a host waits until every copy of its pipes is closed.
pub fn spawn_detached(mut command: Command, stdout: PipeWriter) -> io::Result<Child> {
    let open: Vec<RawFd> = (fs::read_dir("/dev/fd").into_iter().flatten())
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|&fd| fd > libc::STDERR_FILENO)
        .collect();
    // SAFETY: between fork and exec this makes only system calls, and allocates nothing. Setting
    // a flag is harmless on a descriptor that has been closed or reused since it was listed.
    unsafe {
        command.pre_exec(move || {
            for &fd in &open {
                libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            setsid()?;
            Ok(())
        });
    }
    command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::null()).spawn()
}

/// This process's umask.
pub fn umask() -> u32 {
    static UMASK: LazyLock<u32> = LazyLock::new(|| reported_umask().unwrap_or_else(swapped_umask));
    *UMASK
}

/// Linux tells the mask without its being changed under other threads.
fn reported_umask() -> Option<u32> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    u32::from_str_radix(status.lines().find_map(|line| line.strip_prefix("Umask:"))?.trim(), 8).ok()
}

#[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
fn swapped_umask() -> u32 {
    let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(mask);
    mask.bits().into()
}

/// Lifts this process's soft limits on open files and on their size as far as it may.
pub fn raise_file_limits() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(super::kernel::OPEN_FILES_MAX);
    if current.is_some_and(|current| current < wanted) {
        // With the old limit, only the largest changes are refused.
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
            .or_log("the limit on open files was not raised");
    }
    let maximum = getrlimit(Resource::Fsize).maximum;
    setrlimit(Resource::Fsize, Rlimit { current: maximum, maximum })
        .or_log("the limit on a file's size was not raised");
}

/// Makes a write past `ulimit -f` fail, where it would end this process. Unlike ignoring the
/// signal, a handler does not pass to the programs that it starts.
pub fn outlive_oversized_writes() {
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: The handler does nothing, and the other values are the system's own.
    unsafe {
        if libc::signal(libc::SIGXFSZ, libc::SIG_IGN) != libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, nothing as *const () as usize);
        }
    }
}

/// Has all threads share one heap, and the largest blocks go back to the system when they are
/// freed. glibc would keep blocks of up to 32 MiB, in a heap for each thread.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own lock, and changes only where later blocks come from.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        // Below this lie a file's own bytes, for which fresh pages would slow each call.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 9 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

/// Gives the memory that this process has freed back to the system. glibc would keep the most that
/// each of its heaps has ever held.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches no block that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// How many files this process may have open.
pub fn open_file_limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}
