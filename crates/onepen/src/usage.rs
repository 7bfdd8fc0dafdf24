//! Wrong usage that only a command itself can tell.

use std::fmt;

/// An argument is missing. `main` reports it as clap does.
#[derive(Debug)]
pub struct Missing {
    pub command: &'static str,
    pub what: &'static str,
}

pub fn missing(command: &'static str, what: &'static str) -> anyhow::Error {
    Missing { command, what }.into()
}

impl fmt::Display for Missing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.what)
    }
}

impl std::error::Error for Missing {}
