//! Runs git, reads what it has committed, and knows what it ignores.
//!
//! A failure of git is always an [`Error`], and never an answer such as "no commits" or "no such
//! file".

mod batch;
mod conversion;
mod head_move;
mod ignore;
mod index;
mod objects;
mod repository;
mod run;
mod trees;

pub use head_move::{HeadMove, LockedMove, PreparedMove, missing_is_fine};
pub use ignore::{IgnoreRules, PatternFile, Within};
pub use index::{Entry, IndexEntry};
pub use objects::{Committed, Objects};
pub use repository::{Repository, common_dir};
pub use run::{Error, Git, Result, real_git};
pub use trees::{Difference, Trees};
