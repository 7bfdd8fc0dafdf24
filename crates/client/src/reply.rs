//! A tool's reply, and what happens when it is sent.

use std::{path::PathBuf, sync::Arc, time::Instant};

use onepen_protocol::{
    Code,
    change::{Effect, Texts},
    read::Window,
};
use parking_lot::Mutex;

use crate::{mail::MailBatch, receipts::Gate};

pub struct Reply {
    /// For the model, whole: nothing may cut it.
    pub text: String,
    /// Set if the call was refused. `text` then starts with it.
    pub code: Option<Code>,
    pub details: Details,
    pub delivery: Delivery,
}

/// What a host's own interface may want besides the text.
pub enum Details {
    None,
    Read { path: PathBuf, window: Window },
    Changed(Vec<ChangedFile>),
}

pub struct ChangedFile {
    pub path: PathBuf,
    pub effect: Effect,
    pub texts: Option<Texts>,
}

/// The receipts and mail of one reply. Dropped unsent, the receipts never count and the mail waits.
#[derive(Default)]
pub struct Delivery {
    pub(crate) gate: Gate,
    /// Where the gate waits for the next model request, if the host reports those.
    pub(crate) until_request: Option<Arc<Mutex<Vec<Gate>>>>,
    pub(crate) batches: Vec<MailBatch>,
}

impl Delivery {
    /// Whether [`send`](Self::send) has to tell the coordinator, and so may wait for it.
    pub fn has_mail(&self) -> bool {
        self.batches.iter().any(|batch| !batch.lines.is_empty())
    }

    /// Runs `write`, which hands the reply to the host. Receipts count for calls made from just
    /// before it, since the host may answer before `write` returns. Mail is acknowledged just after.
    pub fn send<E>(self, write: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        match &self.until_request {
            Some(gates) => gates.lock().push(self.gate),
            None => self.gate.open(Instant::now()),
        }
        write()?;
        self.batches.into_iter().for_each(MailBatch::acknowledge);
        Ok(())
    }
}
