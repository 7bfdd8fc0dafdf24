//! The machine's own disk.
#![allow(unused_variables, clippy::todo)]

use std::{path::Path, sync::Arc};

use crate::{Disk, Result};

/// Pins a workspace's root and its existing staging folder, and probes what their volume can do.
pub fn open(root: &Path, staging: &Path) -> Result<Arc<dyn Disk>> {
    todo!()
}
