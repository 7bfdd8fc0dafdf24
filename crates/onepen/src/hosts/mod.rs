//! The commands that protect agent hosts. `onepen_hosts` knows each host.

pub mod hook;
pub mod off;
mod parser;
pub mod run;
pub mod setup;

pub use parser::host_parser;
