//! Tells which process is about to write which file, on Linux. It knows nothing of workspaces.
//!
//! A seccomp filter holds each call that would change a file until a listener lets it go on.
//! Three processes keep that from ever breaking a command:
//!
//! ```text
//! caller ── keeper ─┬─ command, and all that it starts (inside the filter)
//!                   ├─ spare
//!                   └─ set-id programs, started for the command
//! ```
//!
//! - The caller gets the command's pid and status through [`Kept`], even if the keeper is killed.
//! - The keeper asks an [`Observer`] about each write, until the last process in the filter ends.
//!   It is their ancestor, since many systems let no other process read their memory.
//! - The spare lets every call go on once the keeper is dead or stuck.
//!
//! This is bookkeeping and no sandbox: a process that wants to can write unseen.
#![cfg(target_os = "linux")]

mod call;
mod children;
mod filter;
mod keeper;
mod outside;
mod platform;
mod process;
mod report;
mod set_id;

pub use call::{Kind, Write};
pub use keeper::{Observer, keep};
pub use outside::start_outside;
pub use process::Process;
pub use report::Kept;
pub use set_id::{is_privileged, shimmed_program};
