//! JSON-RPC batches, which one version of MCP has: the replies to a batch go out as one list.

use std::collections::HashSet;

use onepen_client::Delivery;
use rmcp::model::RequestId;
use serde_json::Value;

/// The one version of MCP whose servers must take batches.
pub const VERSION: &str = "2025-03-26";
/// The replies to a batch are all held in memory until the last is there.
pub const MEMBERS: usize = 256;

#[derive(Default)]
pub struct Batch {
    pub awaited: HashSet<RequestId>,
    pub replies: Vec<Value>,
    pub deliveries: Vec<Delivery>,
}

/// The batches that still lack a reply.
#[derive(Default)]
pub struct OpenBatches(Vec<Batch>);

impl OpenBatches {
    pub fn open(&mut self, batch: Batch) {
        self.0.push(batch);
    }

    /// Stops waiting for the request `id`, and returns the batch that has it, if one does.
    pub fn answer(&mut self, id: &RequestId) -> Option<&mut Batch> {
        self.0.iter_mut().find_map(|batch| batch.awaited.remove(id).then_some(batch))
    }

    /// Takes the batches that are ready to go out. One of notifications alone gets no reply.
    pub fn take_complete(&mut self) -> Vec<Batch> {
        let complete = self.0.extract_if(.., |batch| batch.awaited.is_empty());
        complete.filter(|batch| !batch.replies.is_empty()).collect()
    }
}
