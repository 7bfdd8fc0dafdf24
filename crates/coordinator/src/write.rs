//! Makes every change to the workspace, and ends those that were cut short.

mod apply;
mod decide;
mod flush_pool;
mod frozen;
mod outcomes;
pub(crate) mod plan;
mod reading;
mod recovery;
mod resolve;
mod staging;
pub(crate) mod tools;
mod writer;

use std::{
    collections::{BTreeSet, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use onepen_disk::Step;
use parking_lot::Mutex;

use self::{flush_pool::FlushPool, frozen::Freezes};
use crate::{sessions::Sessions, shared::Shared};

pub(crate) struct Writer {
    shared: Arc<Shared>,
    sessions: Arc<Sessions>,
    pool: FlushPool,
    freezes: Mutex<Freezes>,
    staging: Mutex<Staging>,
    has_landed: AtomicBool,
}

#[derive(Default)]
struct Staging {
    /// The seqs of the changes that are being written.
    in_flight: HashSet<u64>,
    /// Applied changes whose old files are still in staging.
    finished: Vec<(u64, Vec<Step>)>,
    /// A removal has failed, and is to be tried again.
    needs_sweep: bool,
    residue: BTreeSet<String>,
}

impl Writer {
    pub(crate) fn new(shared: Arc<Shared>, sessions: Arc<Sessions>) -> Self {
        Self {
            pool: FlushPool::new(shared.threaded),
            shared,
            sessions,
            freezes: Mutex::default(),
            staging: Mutex::default(),
            has_landed: AtomicBool::new(false),
        }
    }

    /// Whether a change has landed since this was last asked.
    pub(crate) fn was_busy(&self) -> bool {
        self.has_landed.swap(false, Ordering::Relaxed)
    }
}
