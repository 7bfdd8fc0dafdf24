//! One agent: runs its tool calls, each in the workspace that holds the paths.

use std::{
    cell::Cell,
    path::{PathBuf, is_separator},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use onepen_protocol::{
    Code, Refusal, WorkspacePath, printable,
    session::{SessionRef, State, Who},
};
use onepen_workspace::{LastLink, Located, Workspace};
use parking_lot::Mutex;

use crate::{
    Delivery, Details, Reply, Start, ToolCall,
    claims::Trigger,
    mail::{self, MailBatch},
    receipts::{Gate, Source},
    tools::{self, Answer, Context},
    words::ReplyBudget,
    workspace_session::WorkspaceSession,
};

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
        let start = Start::this_binary();
        Self { folder, who, start, reports_state: false, reports_requests: false }
    }
}

/// One agent. Clones share it, and any thread may call it.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    options: SessionOptions,
    /// The session's own workspace first, then those nested in it that it has used.
    workspaces: Mutex<Vec<Arc<WorkspaceSession>>>,
    until_request: Arc<Mutex<Vec<Gate>>>,
    closed: AtomicBool,
}

impl Session {
    /// Touches neither the disk nor the coordinator.
    pub fn new(options: SessionOptions) -> Self {
        Self(Arc::new(Shared {
            options,
            workspaces: Mutex::default(),
            until_request: Arc::default(),
            closed: AtomicBool::new(false),
        }))
    }

    /// Joins the workspace now rather than at the first call, and proves that its coordinator answers.
    pub fn connect(&self) -> Result<SessionRef, Refusal> {
        let home = self.home()?;
        let welcome = home.link.welcome()?;
        home.report_state()?;
        welcome.session.ok_or_else(|| {
            Code::CoordinatorUnavailable
                .refuse("The coordinator gave this session no name.", "Run `onepen doctor`.")
        })
    }

    /// Runs a tool, blocking until it ends.
    pub fn call(&self, mut call: ToolCall) -> Reply {
        let source = Source { call_id: call.id.as_str().into(), gate: Gate::default() };
        let arguments = call.arguments.take();
        let until_placed = Cell::new(call.until_placed.take());
        let answer = tools::run(
            &Context { session: self, call: &call, source: &source, until_placed },
            arguments,
        );
        if answer.code == Some(Code::FileBusy) {
            self.met_busy_file();
        }
        // A coordinator that has just kept the call waiting is not waited for again.
        let reachable =
            !matches!(answer.code, Some(Code::CoordinatorUnavailable | Code::OutcomeUnknown));
        if reachable {
            self.renew_for_call();
        }
        let workspaces = self.workspaces();
        // An answer says whether mail waits, but the call has heard from one workspace at most.
        let fetch = |workspace: &WorkspaceSession| {
            reachable && (workspace.link.has_mail() || workspaces.len() > 1)
        };
        self.reply(answer, source.gate, fetch)
    }

    /// The notices and messages that wait, for a turn boundary.
    pub fn mail(&self) -> Option<Reply> {
        self.home().ok()?;
        let reply = self.reply(Answer::text(String::new()), Gate::default(), |_| true);
        (!reply.text.is_empty()).then_some(reply)
    }

    /// A request goes to the model, with every reply sent so far.
    pub fn model_request(&self) {
        let now = Instant::now();
        self.0.until_request.lock().drain(..).for_each(|gate| gate.open(now));
    }

    /// The host has pruned this call's result, so what it showed no longer counts as read.
    pub fn revoke(&self, call_id: &str) {
        self.workspaces().iter().for_each(|workspace| workspace.receipts.lock().revoke(call_id));
    }

    /// The host has compacted the conversation, so nothing counts as read.
    pub fn revoke_all(&self) {
        self.workspaces().iter().for_each(|workspace| workspace.receipts.lock().revoke_all());
    }

    /// Any state but `Running` drops the claims and ends the waits.
    pub fn set_state(&self, state: State) -> Result<(), Refusal> {
        self.home()?;
        let told: Vec<_> =
            self.workspaces().iter().map(|workspace| workspace.set_state(state)).collect();
        told.into_iter().collect()
    }

    /// Ends the session. Its claims are free at once, and a paused coordinator is not waited for.
    pub fn close(&self) {
        self.0.closed.store(true, Ordering::SeqCst);
        self.workspaces().iter().for_each(|workspace| workspace.close());
    }

    /// Puts the mail that fits after an answer.
    fn reply(
        &self,
        answer: Answer,
        gate: Gate,
        fetch: impl Fn(&WorkspaceSession) -> bool,
    ) -> Reply {
        let Answer { mut text, code, details } = answer;
        let mut budget = ReplyBudget::REPLY;
        if !budget.spend(&text) {
            budget = ReplyBudget { bytes: 0, lines: 0 };
        }
        let workspaces = self.workspaces();
        let batches: Vec<_> = workspaces
            .iter()
            .map(|workspace| MailBatch::collect(workspace, fetch(workspace), &mut budget))
            .collect();
        let mut lines: Vec<_> = batches.iter().flat_map(|batch| batch.lines.clone()).collect();
        lines.extend(batches.iter().any(|batch| batch.more_waits).then(mail::more_waits));
        if !lines.is_empty() && !text.is_empty() {
            text.push_str("\n\n");
        }
        text.push_str(&lines.join("\n"));
        let has_receipts = code.is_some() || !matches!(details, Details::None);
        let waits = self.0.options.reports_requests && has_receipts;
        let until_request = waits.then(|| self.0.until_request.clone());
        Reply { text, code, details, delivery: Delivery { gate, until_request, batches } }
    }

    pub(crate) fn folder(&self) -> &std::path::Path {
        &self.0.options.folder
    }

    pub(crate) fn workspaces(&self) -> Vec<Arc<WorkspaceSession>> {
        self.0.workspaces.lock().clone()
    }

    pub(crate) fn renew_for_call(&self) {
        self.workspaces().iter().for_each(|workspace| workspace.renew(Trigger::ToolCall));
    }

    pub(crate) fn met_busy_file(&self) {
        self.workspaces().iter().for_each(|workspace| workspace.claims.lock().met_busy_file());
    }

    pub(crate) fn resume_renewal(&self) {
        for workspace in self.workspaces() {
            workspace.claims.lock().resume();
            workspace.wake_heartbeat();
        }
    }

    /// The session in its own workspace.
    pub(crate) fn home(&self) -> Result<Arc<WorkspaceSession>, Refusal> {
        let mut workspaces = self.0.workspaces.lock();
        self.check_open()?;
        if workspaces.is_empty() {
            let options = &self.0.options;
            let workspace = Workspace::discover(&options.folder)?;
            let root = workspace.root().to_owned();
            workspaces.push(WorkspaceSession::new(workspace, &root, options.who.clone(), options));
        }
        Ok(workspaces[0].clone())
    }

    /// The workspace and the path that a model's spelling leads to.
    pub(crate) fn locate(
        &self,
        spelled: &str,
        last: LastLink,
    ) -> Result<(Arc<WorkspaceSession>, WorkspacePath), Refusal> {
        // Taken as it is, it would make a folder that invites `rm -r ~`.
        if spelled.split(is_separator).next() == Some("~") {
            return Err(Code::PathNotAllowed.refuse(
                format!("\"{}\" starts with ~, which only a shell expands.", printable(spelled)),
                "Give the path in full, or relative to the working folder.",
            ));
        }
        let home = self.home()?;
        let root = home.link.workspace().root();
        let (found, path) = match home.link.workspace().locate(self.folder(), spelled, last)? {
            Located::Inside { workspace, path } => (workspace, path),
            Located::Root(_) => {
                return Err(Code::PathNotAllowed.refuse(
                    format!("\"{}\" is the root folder of a workspace.", printable(spelled)),
                    "Name something inside it.",
                ));
            }
            Located::Outside(_) => {
                return Err(Code::PathNotAllowed.refuse(
                    format!(
                        "\"{}\" leads outside the workspace {}.",
                        printable(spelled),
                        printable(&root.to_string_lossy())
                    ),
                    "These tools work only inside it.",
                ));
            }
        };
        Ok((self.in_workspace(found)?, path))
    }

    /// The session in its own workspace, or in one nested in it.
    pub(crate) fn in_workspace(&self, wanted: Workspace) -> Result<Arc<WorkspaceSession>, Refusal> {
        let home = self.home()?;
        let root = home.link.workspace().root();
        if wanted.root() == root {
            return Ok(home);
        }
        // A session that has rejoined under another id leaves the old one behind everywhere.
        let own = home.link.session_id();
        let is_left = |workspace: &WorkspaceSession| {
            workspace.nested_at.is_some()
                && workspace.link.session_id().is_some_and(|id| Some(id) != own)
        };
        self.0.workspaces.lock().retain(|workspace| !is_left(workspace));
        let serves =
            |workspace: &&Arc<WorkspaceSession>| workspace.link.workspace().root() == wanted.root();
        if let Some(workspace) = self.0.workspaces.lock().iter().find(serves) {
            return Ok(workspace.clone());
        }
        // The session is known by one id and one name in every workspace.
        let SessionRef { id, name } = self.connect()?;
        let who = Who { id: Some(id), name: Some(name), ..self.0.options.who.clone() };
        let mut workspaces = self.0.workspaces.lock();
        self.check_open()?;
        let workspace = workspaces.iter().find(serves).cloned().unwrap_or_else(|| {
            workspaces.push(WorkspaceSession::new(wanted, root, who, &self.0.options));
            workspaces[workspaces.len() - 1].clone()
        });
        Ok(workspace)
    }

    fn check_open(&self) -> Result<(), Refusal> {
        if self.0.closed.load(Ordering::SeqCst) {
            return Err(
                Code::OperationAborted.refuse("This session has ended.", "Start a new one.")
            );
        }
        Ok(())
    }
}
