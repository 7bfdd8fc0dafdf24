//! Failures that no caller can be told of.

use std::thread;

use onepen_protocol::Refusal;

/// A panic may leave a change half made. Only a fresh start, with its recovery, can tell.
pub(crate) struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            std::process::abort();
        }
    }
}

/// What the log may say of an error. A refusal's message can quote a file.
pub(crate) trait Cause {
    fn cause(&self) -> String;
}

impl Cause for Refusal {
    fn cause(&self) -> String {
        self.code.to_string()
    }
}

macro_rules! shown_whole {
    ($($error:ty),*) => {
        $(impl Cause for $error {
            fn cause(&self) -> String {
                self.to_string()
            }
        })*
    };
}
shown_whole!(std::io::Error, onepen_disk::Error, onepen_journal::Error);

pub(crate) trait OrLog<T> {
    /// For a failure that the work goes on without.
    fn or_log(self, what: &'static str) -> Option<T>;
}

impl<T, E: Cause> OrLog<T> for Result<T, E> {
    fn or_log(self, what: &'static str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!(cause = error.cause(), "{what}")).ok()
    }
}
