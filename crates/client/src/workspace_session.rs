//! A session's presence in one workspace: its link, receipts, claims and mail there, and the
//! thread that keeps them alive.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    thread::{self, Thread},
    time::Instant,
};

use onepen_protocol::{
    Call, Code, Refusal, WorkspacePath,
    claim::{Claimed, RenewClaims},
    limits::HEARTBEAT,
    printable,
    session::{Heartbeat, Incarnation, Role, SetState, State, Who},
};
use onepen_workspace::{OrLog, Workspace};
use parking_lot::Mutex;

use crate::{
    Cancel, Link, SessionOptions,
    claims::{Claims, Grantor, RunPeriod, Trigger},
    mail::Mailbox,
    receipts::Receipts,
    refused::RefusedCalls,
    turns::Turns,
};

pub(crate) struct WorkspaceSession {
    pub link: Link,
    pub receipts: Arc<Mutex<Receipts>>,
    pub refused: Mutex<RefusedCalls>,
    pub claims: Mutex<Claims>,
    pub mailbox: Mutex<Mailbox>,
    pub turns: Turns,
    /// Where this workspace lies in the session's own, or `None` if it is that one.
    pub nested_at: Option<String>,
    /// Whose the receipts are.
    incarnation: Mutex<Option<Incarnation>>,
    state: Mutex<State>,
    /// The state that the coordinator of this epoch was last told.
    reported: Mutex<Option<(u64, State)>>,
    heartbeat: Option<Thread>,
}

impl WorkspaceSession {
    pub fn new(workspace: Workspace, home: &Path, who: Who, options: &SessionOptions) -> Arc<Self> {
        let inside = workspace.root().strip_prefix(home).ok().filter(|_| workspace.root() != home);
        let nested_at = inside.map(|inside| {
            let names: Vec<_> = inside.iter().map(|name| name.to_string_lossy()).collect();
            printable(&names.join("/"))
        });
        let receipts = Arc::new(Mutex::new(Receipts::default()));
        let watched = receipts.clone();
        let role = Role::Session { who, resume: None, watching: Vec::new() };
        let trigger = if options.reports_state { Trigger::Timer } else { Trigger::ToolCall };
        Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            // Without the thread the session looks offline and its claims expire, which is safe.
            let heartbeat = thread::Builder::new()
                .name("heartbeat".into())
                .spawn(move || send_heartbeats(&this));
            Self {
                link: Link::new(workspace, role, options.start.clone())
                    .watching(move || watched.lock().paths()),
                receipts,
                refused: Mutex::default(),
                claims: Mutex::new(Claims::new(trigger)),
                mailbox: Mutex::default(),
                turns: Turns::default(),
                nested_at,
                incarnation: Mutex::new(None),
                state: Mutex::new(State::Running),
                reported: Mutex::new(None),
                heartbeat: heartbeat.ok().map(|heartbeat| heartbeat.thread().clone()),
            }
        })
    }

    /// A tool's call that is safe to repeat.
    pub fn ask<C: Call>(&self, params: &C, cancel: &Cancel) -> Result<C::Reply, Refusal> {
        let answer = self.link.ask(params, cancel);
        self.check_incarnation();
        answer.map_err(|refusal| self.placed(refusal))
    }

    /// Drops the receipts of an earlier incarnation, as after the journal was replaced.
    pub fn check_incarnation(&self) {
        let mut known = self.incarnation.lock();
        let current = self.link.last_welcome().and_then(|welcome| welcome.incarnation);
        if known.is_some() && *known != current {
            self.receipts.lock().revoke_all();
        }
        *known = current;
    }

    /// Says which nested workspace a refusal's paths are relative to.
    pub fn placed(&self, refusal: Refusal) -> Refusal {
        Refusal { message: self.place(&refusal.message), ..refusal }
    }

    pub fn place(&self, sentence: &str) -> String {
        match &self.nested_at {
            Some(root) => format!("In {root}: {sentence}"),
            None => sentence.to_owned(),
        }
    }

    /// A path as the session's own workspace spells it.
    pub fn show(&self, path: &WorkspacePath) -> String {
        match &self.nested_at {
            Some(root) => format!("{root}/{path}"),
            None => path.to_string(),
        }
    }

    pub fn absolute(&self, path: &WorkspacePath) -> PathBuf {
        let mut absolute = self.link.workspace().root().to_owned();
        absolute.extend(path.names());
        absolute
    }

    pub fn epoch(&self) -> u64 {
        self.link.last_welcome().map_or(0, |welcome| welcome.epoch)
    }

    /// Records a grant, unless the session has stopped running since it asked.
    pub fn accept(&self, asked_in: RunPeriod, claimed: &Claimed) -> Result<(), Refusal> {
        let auto_renew = self.link.last_welcome().is_some_and(|welcome| welcome.auto_renew);
        let grantor = Grantor { epoch: self.epoch(), auto_renew };
        if !self.claims.lock().granted(asked_in, claimed, grantor, Instant::now()) {
            return Err(stopped_running());
        }
        self.wake_heartbeat();
        Ok(())
    }

    pub fn renew(&self, trigger: Trigger) {
        if !self.claims.lock().begin_round(trigger, Instant::now()) {
            return;
        }
        let next_batch = || self.claims.lock().next_batch();
        while let Some(batch) = next_batch() {
            let reply = self.link.tell(&RenewClaims { claims: batch.claims.clone() });
            self.claims.lock().renewed(&batch, reply, Instant::now());
        }
    }

    pub fn set_state(&self, state: State) -> Result<(), Refusal> {
        {
            let mut current = self.state.lock();
            *current = state;
            self.claims.lock().set_running(state == State::Running);
        }
        // With no coordinator there are no claims to drop, and a heartbeat tells the next one.
        let reported = self.report_state();
        if self.link.workspace().holder().is_none() { Ok(()) } else { reported }
    }

    /// Tells the coordinator the session's state, unless it knows. A new one takes it to be running.
    pub fn report_state(&self) -> Result<(), Refusal> {
        let mut reported = self.reported.lock();
        let (epoch, state) = (self.epoch(), *self.state.lock());
        if *reported != Some((epoch, state)) && (reported.is_some() || state != State::Running) {
            *reported = Some((0, state));
            self.link.tell(&SetState { state })?;
            *reported = Some((self.epoch(), state));
        }
        Ok(())
    }

    pub fn close(&self) {
        self.claims.lock().set_running(false);
        self.link.close();
        self.wake_heartbeat();
    }

    pub fn wake_heartbeat(&self) {
        self.heartbeat.iter().for_each(Thread::unpark);
    }
}

pub(crate) fn stopped_running() -> Refusal {
    Code::OperationAborted.refuse(
        "The session stopped running, so nothing was claimed.",
        "Claim again if you still need the paths.",
    )
}

/// Sends heartbeats and timed renewals until the session is closed or dropped. It never starts a
/// coordinator, so `onepen stop` lasts until an agent next calls a tool.
fn send_heartbeats(workspace: &Weak<WorkspaceSession>) {
    let mut next_beat = Instant::now() + HEARTBEAT;
    let mut wake = next_beat;
    loop {
        thread::park_timeout(wake.saturating_duration_since(Instant::now()));
        let Some(workspace) = workspace.upgrade().filter(|workspace| !workspace.link.is_closed())
        else {
            return;
        };
        workspace.renew(Trigger::Timer);
        if Instant::now() >= next_beat {
            // The next tool call meets the same failure, and tells the agent.
            if workspace.link.last_welcome().is_some() && workspace.link.tell(&Heartbeat {}).is_ok()
            {
                workspace.report_state().or_log("the state was not reported");
            }
            next_beat = Instant::now() + HEARTBEAT;
        }
        wake = workspace.claims.lock().next_round().map_or(next_beat, |round| round.min(next_beat));
    }
}
