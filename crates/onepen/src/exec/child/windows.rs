//! The child shares this process's console and handles, and ends when this process is killed.
#![allow(unsafe_code)]

use std::{
    io,
    os::windows::io::AsRawHandle,
    process::{self, Child, Command, ExitStatus},
    ptr,
};

use windows_sys::Win32::System::{
    Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler},
    JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
        JobObjectExtendedLimitInformation, SetInformationJobObject,
    },
};

pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    // The console sends these to the child as well, and the child decides what they mean.
    extern "system" fn outlive(event: u32) -> i32 {
        matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
    }
    // SAFETY: The handler is a plain function that touches nothing.
    unsafe { SetConsoleCtrlHandler(Some(outlive), 1) };
    let mut child = command.spawn()?;
    tie(&child);
    child.wait()
}

/// Makes the child, but not its own children, end with this process.
fn tie(child: &Child) {
    // SAFETY: All zeroes are valid limits, which outlive the call. The job's handle stays open for
    // the life of this process, and the calls refuse a null one.
    unsafe {
        let job = CreateJobObjectW(ptr::null(), ptr::null());
        let mut limits: JOBOBJECT_EXTENDED_LIMIT_INFORMATION = std::mem::zeroed();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
        SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        );
        AssignProcessToJobObject(job, child.as_raw_handle());
    }
}

/// Ends this process with all 32 bits of the child's exit code.
pub fn end_like(status: ExitStatus) -> ! {
    process::exit(status.code().unwrap_or(1))
}

/// Returns only if the command cannot be started.
pub fn become_child(command: &mut Command) -> io::Error {
    match run(command) {
        Ok(status) => end_like(status),
        Err(error) => error,
    }
}
