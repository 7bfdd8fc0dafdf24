//! The tools with which onepen's promises are tested. `docs/testing.md` gives the overview.
//!
//! Everything here wraps the real coordinator from outside, through its `Disk`, its clock and
//! SQLite's VFS, so the product holds no kill point and no fault switch. A broken promise panics.

pub mod files;
mod journal_store;
mod platform;
mod sim_disk;
mod step;
mod watched;

pub use journal_store::JournalStore;
pub use platform::ext4::Ext4;
pub use sim_disk::{Flavour, SimDisk};
pub use step::{Access, Fault, Hook, Step, Store};
pub use watched::Watched;
