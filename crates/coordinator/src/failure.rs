//! Failures that no caller can be told of.

use std::thread;

pub(crate) use onepen_workspace::OrLog;

/// A panic may leave a change half made. Only a fresh start, with its recovery, can tell.
pub(crate) struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            std::process::abort();
        }
    }
}
