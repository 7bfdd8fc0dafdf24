//! Signals and pauses, for the processes that a test starts.

/// Makes a command heed the signals that `nohup`, or a shell's `&`, made the tests ignore.
#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe call resets a child's signals")]
pub fn heed_signals(command: &mut std::process::Command) {
    let reset = || {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1] {
            // SAFETY: `signal` takes two integers.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: The hook makes only system calls, and neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, reset) };
}

/// Pauses or resumes a process, as a debugger or a suspended terminal does.
#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe call waits for a child to stop")]
pub fn set_paused(child: &std::process::Child, paused: bool) {
    let kill = format!("kill -{} {}", if paused { "STOP" } else { "CONT" }, child.id());
    crate::Ran::of(std::process::Command::new("sh").args(["-c", &kill])).ok();
    if paused {
        // Its threads run on for a moment after the signal is sent.
        // SAFETY: The call takes integers, and writes no status through a null pointer.
        unsafe { libc::waitpid(child.id() as libc::pid_t, std::ptr::null_mut(), libc::WUNTRACED) };
    }
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "only the native API pauses a whole process")]
pub fn set_paused(child: &std::process::Child, paused: bool) {
    use std::os::windows::io::{AsRawHandle, RawHandle};

    #[link(name = "ntdll")]
    unsafe extern "system" {
        fn NtSuspendProcess(process: RawHandle) -> i32;
        fn NtResumeProcess(process: RawHandle) -> i32;
    }
    let call = if paused { NtSuspendProcess } else { NtResumeProcess };
    // SAFETY: The handle is open for as long as `child` is borrowed.
    assert_eq!(unsafe { call(child.as_raw_handle()) }, 0);
}
