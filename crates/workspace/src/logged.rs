//! Failures that the work goes on without.

use std::{any::Any, fmt::Display};

use onepen_protocol::Refusal;

pub trait OrLog<T> {
    /// Logs the failure, after `what` came of it.
    fn or_log(self, what: &'static str) -> Option<T>;
}

impl<T, E: Display + Any> OrLog<T> for Result<T, E> {
    fn or_log(self, what: &'static str) -> Option<T> {
        // A refusal's message can quote a file.
        let cause = |error: &E| match (error as &dyn Any).downcast_ref::<Refusal>() {
            Some(refusal) => refusal.code.to_string(),
            None => error.to_string(),
        };
        self.inspect_err(|error| tracing::warn!(cause = cause(error), "{what}")).ok()
    }
}
