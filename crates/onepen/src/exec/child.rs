//! Runs a child so that whoever started this process cannot tell the two apart.

#[cfg_attr(unix, path = "child/unix.rs")]
#[cfg_attr(windows, path = "child/windows.rs")]
mod platform;

pub use platform::{become_child, end_like, run};
#[cfg(target_os = "linux")]
pub use platform::{catch_signals, relaying_to};
