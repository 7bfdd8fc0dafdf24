//! Linux and macOS.

mod folders;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
mod lock;
mod process;
mod socket;

pub use folders::*;
pub use kernel::{identify, state_home, stored_folder, stored_name, weakness_of};
pub use lock::*;
pub use process::*;
pub use socket::*;
