//! One call of a tool, as a host hands it over.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use onepen_protocol::{Code, Refusal};
use onepen_text::Budget;
use serde_json::Value;

use crate::words::ReplyBudget;

pub struct ToolCall {
    /// The host's id for the call, which [`Session::revoke`](crate::Session::revoke) takes.
    pub id: String,
    pub tool: String,
    pub arguments: Value,
    /// When the call arrived. Only replies sent before then count for it.
    pub made: Instant,
    pub cancel: Cancel,
    /// Asks for [`ChangedFile::texts`](crate::ChangedFile::texts).
    pub with_texts: bool,
    /// The host cuts a longer reply, so none may be longer.
    pub reply_limit: Option<Budget>,
    /// The host runs its shell in a sandbox, and onepen outside it. A commit then starts no program
    /// that the repository names, such as a hook.
    pub sandboxed: bool,
    /// Hears from `wait` about once a second.
    pub progress: Option<Box<dyn Fn(Progress) + Send>>,
    /// Dropped once the call has its place among the session's calls. A host that holds its next
    /// call back until then has the calls on one file run in its own order.
    pub until_placed: Option<Box<dyn Send>>,
}

impl ToolCall {
    /// A call made now.
    pub fn new(id: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        Self {
            id: id.into(),
            tool: tool.into(),
            arguments,
            made: Instant::now(),
            cancel: Cancel::default(),
            with_texts: false,
            reply_limit: None,
            sandboxed: false,
            progress: None,
            until_placed: None,
        }
    }

    /// What its reply may hold.
    pub(crate) fn budget(&self) -> ReplyBudget {
        let Budget { bytes, lines } =
            self.reply_limit.unwrap_or(Budget { bytes: usize::MAX, lines: usize::MAX });
        ReplyBudget {
            bytes: bytes.min(ReplyBudget::REPLY.bytes),
            lines: lines.min(ReplyBudget::REPLY.lines),
        }
    }
}

pub struct Progress {
    pub seconds: u64,
    pub of_seconds: u64,
    pub message: String,
}

/// Cancels a call from another thread. A change that was dispatched still runs to its outcome.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub(crate) fn check(&self) -> Result<(), Refusal> {
        if self.0.load(Ordering::SeqCst) {
            return Err(Code::OperationAborted
                .refuse("The call was cancelled.", "Make it again if it is still wanted."));
        }
        Ok(())
    }
}
