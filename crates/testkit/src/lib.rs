//! Scratch workspaces, and drivers of the real `onepen` binary, for tests.
//!
//! Everything here panics where a test should fail, and waits on conditions for [`PATIENCE`].

mod mcp;
mod platform;
mod rpc;
mod scratch;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use mcp::{Mcp, ToolReply};
#[cfg(unix)]
pub use platform::heed_signals;
pub use rpc::Rpc;
pub use scratch::{Ran, Scratch, Served};

/// Long enough for a loaded machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `holds`.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
