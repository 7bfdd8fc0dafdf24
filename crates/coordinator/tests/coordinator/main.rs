//! The coordinator's rules through its RPC, on a real disk and journal, with a clock that the
//! test moves.

mod changes;
mod claims;
mod commands;
mod sessions;
mod stale;
mod watch;
mod world;
