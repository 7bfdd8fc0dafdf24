//! The child shares this process's group, terminal and files, and gets the signals sent to it.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{self, Command, ExitStatus},
    ptr,
    sync::atomic::{AtomicI32, Ordering::SeqCst},
};

const RELAYED: [c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

/// The child's process id while it runs.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// A signal that came before that was known.
static EARLY: AtomicI32 = AtomicI32::new(0);

pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    catch_signals();
    #[cfg(target_os = "linux")]
    {
        // SIGKILL cannot be relayed, so the kernel is asked to.
        let follow_parent = || {
            // SAFETY: This `prctl` takes two integers.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
            Ok(())
        };
        // SAFETY: The hook makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(follow_parent) };
    }
    let mut child = command.spawn()?;
    relaying_to(child.id(), || child.wait())
}

/// Keeps signals for a child that is about to start.
pub fn catch_signals() {
    RELAYED.into_iter().for_each(catch);
}

/// Passes the caught signals on to a process until `wait` returns.
pub fn relaying_to<T>(child: u32, wait: impl FnOnce() -> T) -> T {
    CHILD.store(child as i32, SeqCst);
    match EARLY.swap(0, SeqCst) {
        0 => {}
        signal => send(signal),
    }
    let status = wait();
    CHILD.store(0, SeqCst);
    status
}

/// Ends this process with the child's exit code, or by its signal.
pub fn end_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: These take integers and a structure that outlives the call.
        unsafe {
            // A core file of this process would take the place of the child's.
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// Returns only if the command cannot be started.
pub fn become_child(command: &mut Command) -> io::Error {
    command.exec()
}

/// Relays a signal from now on, unless it is ignored, as under `nohup`: the child inherits that.
fn catch(signal: c_int) {
    // SAFETY: All zeroes are a valid `sigaction`, and `relay` calls only what a handler may.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = relay as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn relay(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: With `SA_SIGINFO` the kernel passes a valid structure.
    let from_terminal =
        unsafe { (*info).si_pid() } == 0 && matches!(signal, libc::SIGINT | libc::SIGQUIT);
    // A key signals the whole group, so the child has it already.
    if !from_terminal {
        send(signal);
    }
}

fn send(signal: c_int) {
    match CHILD.load(SeqCst) {
        0 => EARLY.store(signal, SeqCst),
        // SAFETY: `kill` takes two integers, and may be called from a handler.
        child => _ = unsafe { libc::kill(child, signal) },
    }
}
