//! Runs a command so that each of its writes is announced to the coordinator first. Only Linux can.

#[cfg(target_os = "linux")]
mod announcer;
#[cfg(target_os = "linux")]
mod linux;
mod plan;

#[cfg(target_os = "linux")]
pub use linux::{intercept, run};
pub use plan::Plan;

#[cfg(not(target_os = "linux"))]
pub fn intercept() -> Option<std::process::ExitCode> {
    None
}

#[cfg(not(target_os = "linux"))]
pub fn run(
    _: &std::process::Command,
    _: &Plan,
) -> Option<std::io::Result<std::process::ExitStatus>> {
    None
}
