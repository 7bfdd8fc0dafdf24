//! Talks to onepen's coordinator, and offers its tools to a model.
//!
//! A [`Link`] carries typed calls to one workspace's coordinator. A [`Session`] is one agent: it
//! runs the [`TOOLS`], and keeps that agent's receipts, claims and mail. Neither writes a file.
#![allow(unused_variables, dead_code, clippy::todo)]

use std::{path::PathBuf, time::Instant};

use onepen_protocol::{
    Call, Code, Refusal,
    change::{Effect, Texts},
    read::Window,
    session::{Role, SessionRef, State, Welcome, Who},
};
use onepen_workspace::Workspace;
use serde_json::{Map, Value};

/// A fresh id for a change, a claim request, a message or a command.
pub fn new_id() -> String {
    todo!()
}

/// What a link does when no coordinator listens.
#[derive(Clone, Debug)]
pub enum Start {
    /// Starts this `onepen` binary as the coordinator, also in the place of an older release.
    With(PathBuf),
    /// Refuses with `COORDINATOR_UNAVAILABLE`.
    Never,
}

impl Start {
    /// Starts the running binary.
    pub fn this_binary() -> Self {
        todo!()
    }
}

/// Connects at the first call, and again when it must. Its connections stay open until it is dropped.
pub struct Link;

impl Link {
    pub fn new(workspace: Workspace, role: Role, start: Start) -> Self {
        todo!()
    }
    pub fn workspace(&self) -> &Workspace {
        todo!()
    }
    /// Connects if need be, and returns the coordinator's latest greeting.
    pub fn welcome(&self) -> Result<Welcome, Refusal> {
        todo!()
    }
    /// Makes a call that is safe to repeat: a broken connection sends it again.
    pub fn call<C: Call>(&self, params: &C) -> Result<C::Reply, Refusal> {
        todo!()
    }
    /// Makes a call that changes files under `id`. Once dispatched it ends in the coordinator's
    /// answer or in `OUTCOME_UNKNOWN`; any other failure of the link means that nothing was sent.
    pub fn change<C: Call>(
        &self,
        id: &str,
        params: &C,
        cancel: &Cancel,
    ) -> Result<C::Reply, Refusal> {
        todo!()
    }
}

/// Cancels a call from another thread. A change that was dispatched still runs to its outcome.
#[derive(Clone, Debug, Default)]
pub struct Cancel(std::sync::Arc<std::sync::atomic::AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        todo!()
    }
}

pub struct Tool {
    pub name: &'static str,
    pub summary: &'static str,
    pub access: Access,
}

/// What a tool may do, from which its MCP annotations follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Reads,
    /// It changes claims or sends messages, and no file.
    Coordinates,
    Writes,
}

impl Tool {
    pub fn named(name: &str) -> Option<&'static Self> {
        todo!()
    }
    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Map<String, Value> {
        todo!()
    }
    /// The files that a call would read or change, as it spells them, for a host's path rules.
    pub fn files(&self, arguments: &Value) -> Result<Vec<String>, Refusal> {
        todo!()
    }
}

pub static TOOLS: &[Tool] = &[];

/// A few lines that tell a model how to work in a shared checkout.
pub const INSTRUCTIONS: &str = "";

#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// The agent's working folder.
    pub folder: PathBuf,
    pub who: Who,
    pub start: Start,
    /// The host calls [`Session::set_state`], so a timer renews claims. Otherwise tool calls do.
    pub reports_state: bool,
    /// The host calls [`Session::model_request`], and receipts count only from there.
    pub reports_requests: bool,
}

impl SessionOptions {
    /// For a host that reports nothing.
    pub fn new(folder: PathBuf, who: Who) -> Self {
        todo!()
    }
}

/// One agent. Clones share it, and any thread may call it.
#[derive(Clone)]
pub struct Session;

impl Session {
    /// Touches neither the disk nor the coordinator.
    pub fn new(options: SessionOptions) -> Self {
        todo!()
    }
    /// Joins the workspace now rather than at the first call, and proves that its coordinator answers.
    pub fn connect(&self) -> Result<SessionRef, Refusal> {
        todo!()
    }
    /// Runs a tool, blocking until it ends.
    pub fn call(&self, call: ToolCall) -> Reply {
        todo!()
    }
    /// The notices and messages that wait, for a turn boundary.
    pub fn mail(&self) -> Option<Reply> {
        todo!()
    }
    /// A request goes to the model, with every reply sent so far.
    pub fn model_request(&self) {
        todo!()
    }
    /// The host has pruned this call's result, so what it showed no longer counts as read.
    pub fn revoke(&self, call_id: &str) {
        todo!()
    }
    /// The host has compacted the conversation, so nothing counts as read.
    pub fn revoke_all(&self) {
        todo!()
    }
    /// Any state but `Running` drops the claims and ends the waits.
    pub fn set_state(&self, state: State) -> Result<(), Refusal> {
        todo!()
    }
    /// Ends the session at once, without waiting for the coordinator.
    pub fn close(&self) {
        todo!()
    }
}

pub struct ToolCall {
    /// The host's id for the call, which [`Session::revoke`] takes.
    pub id: String,
    pub tool: String,
    pub arguments: Value,
    /// When the call arrived. Only replies sent before then count for it.
    pub made: Instant,
    pub cancel: Cancel,
    /// Asks for [`ChangedFile::texts`].
    pub with_texts: bool,
    /// Hears from `wait` about once a second.
    pub progress: Option<Box<dyn Fn(Progress) + Send>>,
}

impl ToolCall {
    /// A call made now.
    pub fn new(id: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        todo!()
    }
}

pub struct Progress {
    pub seconds: u64,
    pub of_seconds: u64,
    pub message: String,
}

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
pub struct Delivery;

impl Delivery {
    /// Runs `write`, which hands the reply to the host. Receipts count for calls made from just
    /// before it, and mail is acknowledged just after.
    pub fn send<E>(self, write: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        todo!()
    }
}
