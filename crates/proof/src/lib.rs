//! The tools with which onepen's promises are tested. `docs/testing.md` gives the overview.
//!
//! Everything here wraps the real coordinator from outside, through its `Disk`, its clock and
//! SQLite's VFS, so the product holds no kill point and no fault switch. A broken promise panics.

mod caller;
mod crash;
pub mod files;
mod journal_store;
mod machine;
mod platform;
pub mod process;
mod rig;
pub mod scenario;
mod sim_checkout;
mod sim_disk;
mod simulation;
mod step;
pub mod volumes;
mod watched;
mod work_simulation;

pub use caller::{Caller, Link, path};
pub use crash::{Case, Crashes};
pub use journal_store::JournalStore;
pub use machine::Machine;
pub use platform::ext4::Ext4;
pub use rig::Rig;
pub use scenario::Scenario;
pub use sim_disk::{Flavour, SimDisk};
pub use simulation::{
    Tally, replay, simulate,
    weather::{Strike, Weather},
};
pub use step::{Access, Fault, Hook, Step, Store};
pub use watched::Watched;
pub use work_simulation::{WorkTally, simulate_work};
