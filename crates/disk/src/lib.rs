//! The filesystem authority: the only code that changes a workspace.
//!
//! [`Disk`] is the narrow seam: each method is one step that can fail alone, on a pinned folder
//! and one name in it, following no link. This crate knows nothing of sessions or tools.

mod api;
mod real;
mod step;
mod tree;

pub use api::*;
#[cfg(windows)]
pub use real::check_name;
pub use real::{open, size_limit_hint};
pub use step::*;
pub use tree::*;
