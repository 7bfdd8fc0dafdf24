//! The agent hosts, and how each is made to write through onepen.
//!
//! Each host has a folder, whose [`Host`] says what protects it. Setting up, checking and answering
//! hooks work alike for all. No rule of the contract is here: the coordinator holds those.

mod agents;
mod claude;
mod codex;
mod context;
mod copilot;
pub mod doctor;
mod dsh;
pub mod files;
mod finding;
mod gemini;
pub mod hook;
mod host;
pub mod npm_shim;
mod opencode;
mod pi;
mod plugin;
mod registry;
pub mod settings;
pub mod setup;
mod system;

pub use agents::Agents;
pub use context::Context;
pub use finding::{Finding, Level};
pub use host::Host;
pub use plugin::Plugin;
pub use registry::{
    HOSTS, PLUGINS, guard_files, hooked_session, host_without_session, is_hooked_command, named,
};
