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
    session::{ListSessions, SessionRef, State, Who},
};
use onepen_workspace::{LastLink, Located, Workspace};
use parking_lot::Mutex;

use crate::{
    Delivery, Details, Reply, Start, ToolCall,
    claims::Trigger,
    mail::{self, MailBatch},
    receipts::{Gate, Source},
    tools::{self, Answer, Context},
    wakes::Wakes,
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
    wakes: Mutex<Wakes>,
    /// The task that was last taken from a prompt.
    default_task: Mutex<Option<String>>,
}

impl Session {
    /// Touches neither the disk nor the coordinator.
    pub fn new(options: SessionOptions) -> Self {
        Self(Arc::new(Shared {
            options,
            workspaces: Mutex::default(),
            until_request: Arc::default(),
            closed: AtomicBool::new(false),
            wakes: Mutex::default(),
            default_task: Mutex::default(),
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
        let named = tools::named_paths(&call.tool, &arguments);
        let until_placed = Cell::new(call.until_placed.take());
        let answer = tools::run(
            &Context { session: self, call: &call, source: &source, until_placed },
            arguments,
        );
        if answer.code == Some(Code::FileBusy) {
            self.met_busy_file();
        }
        let was_kept_out = answer.code == Some(Code::FileBusy) || call.tool == "wait";
        self.note_blocked(&named, was_kept_out);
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
        self.reply(answer, source.gate, call.budget(), fetch)
    }

    /// The notices and messages that wait, for a turn boundary.
    pub fn mail(&self) -> Option<Reply> {
        self.home().ok()?;
        let reply =
            self.reply(Answer::text(String::new()), Gate::default(), ReplyBudget::REPLY, |_| true);
        (!reply.text.is_empty()).then_some(reply)
    }

    /// The user has given a prompt. Its first line becomes the task, unless the model has set one.
    /// A host passes the first prompt of a conversation, and no other.
    pub fn set_default_task(&self, prompt: &str) -> Result<(), Refusal> {
        let Some(task) = task_of(prompt) else { return Ok(()) };
        let mut default = self.0.default_task.lock();
        if default.as_ref() == Some(&task) {
            return Ok(());
        }
        let (link, me) = (&self.home()?.link, self.connect()?.id);
        let mut sessions = link.call(&ListSessions::default())?.sessions.into_iter();
        let current = sessions.find(|session| session.id == me).and_then(|session| session.task);
        if current.is_none() || current == *default {
            link.call(&ListSessions { task: Some(task.clone()) })?;
        }
        *default = Some(task);
        Ok(())
    }

    /// For an idle agent: the prompt with which to wake it, if something calls for that now. It
    /// starts with [`MARK`](crate::MARK), and holds nobody's words: those come as mail. Ask about
    /// once a second.
    pub fn wake_prompt(&self) -> Result<Option<String>, Refusal> {
        let home = self.home()?;
        if home.link.workspace().holder().is_none() {
            return Ok(None);
        }
        self.0.wakes.lock().prompt(&home)
    }

    /// The user has begun a turn, so the caps on waking start again.
    pub fn user_prompted(&self) {
        self.0.wakes.lock().reset();
    }

    /// Remembers the paths from which another's claim has kept a call, until a later call names them.
    fn note_blocked(&self, named: &[String], was_kept_out: bool) {
        if named.is_empty() || !was_kept_out && !self.0.wakes.lock().is_blocked() {
            return;
        }
        // The call has reported any path that leads nowhere.
        let located = named.iter().filter_map(|path| self.locate(path, LastLink::Follow).ok());
        for (workspace, path) in located {
            let is_held = !workspace.claims.lock().covering(std::slice::from_ref(&path)).is_empty();
            self.0.wakes.lock().set_blocked(&workspace, path, was_kept_out && !is_held);
        }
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
        mut budget: ReplyBudget,
        fetch: impl Fn(&WorkspaceSession) -> bool,
    ) -> Reply {
        let Answer { mut text, code, details } = answer;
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

    pub(crate) fn reports_requests(&self) -> bool {
        self.0.options.reports_requests
    }

    pub(crate) fn folder(&self) -> &std::path::Path {
        &self.0.options.folder
    }

    pub(crate) fn start(&self) -> &Start {
        &self.0.options.start
    }

    /// Whether a model's spelling leads to the root of the session's own workspace.
    pub(crate) fn is_own_root(&self, spelled: &str) -> bool {
        self.home().is_ok_and(|home| {
            let home = home.link.workspace();
            let located = home.locate(self.folder(), spelled, LastLink::Follow);
            matches!(located, Ok(Located::Root(found)) if found.root() == home.root())
        })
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

/// The first line of a prompt that has any text, cut to what a list of sessions can show.
pub fn task_of(prompt: &str) -> Option<String> {
    const CHARACTERS: usize = 120;
    let line = prompt.lines().map(str::trim).find(|line| !line.is_empty())?;
    Some(line.chars().take(CHARACTERS).collect())
}
