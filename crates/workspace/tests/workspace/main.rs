#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "tests set up real files")]

mod coordinator;
mod discovery;
mod git_beyond_wine;
mod paths;
mod scratch;
mod settings;
mod state;
mod transport;
