//! What sessions' tools call to read and to change files.

use std::sync::Arc;

use crate::{sessions::Sessions, settling::Settling, shared::Shared, write::Writer};

pub(crate) struct Tools {
    pub shared: Arc<Shared>,
    pub sessions: Arc<Sessions>,
    pub writer: Arc<Writer>,
    pub settling: Arc<dyn Settling>,
}
