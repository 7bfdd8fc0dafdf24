//! Pausing a process, as a debugger or a suspended terminal does.

#[cfg(unix)]
pub fn set_paused(child: &std::process::Child, paused: bool) {
    let kill = format!("kill -{} {}", if paused { "STOP" } else { "CONT" }, child.id());
    crate::Ran::of(std::process::Command::new("sh").args(["-c", &kill])).ok();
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
