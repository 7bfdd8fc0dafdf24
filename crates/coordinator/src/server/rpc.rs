//! A connection: who calls, and which method answers.

use std::sync::Arc;

use onepen_protocol::{
    Call, Code, Done, Refusal,
    alert::{DismissAlerts, ListAlerts, ReportRemovedTree},
    branches::MergeIn,
    change::{ApplyFileChange, FindChange, MutationStatus, Reconcile},
    claim::{CancelWait, ClaimFiles, ReleaseFiles, RenewClaims, WaitFor},
    command::{
        AnnounceWrites, BeginCommand, BeginGit, EndGit, ListCommands, ListGuardedWork,
        SettleCommand, TraceCommand,
    },
    frame::{Request, Response},
    history::{
        Adopt, Blame, CommandEnded, FindSessions, Forget, ListWork, SelectWork, ShowDiff, Undo,
    },
    limits,
    mail::{AckMail, FetchMail, SendMessage},
    printable,
    read::ReadFile,
    records::{GetStatus, ListChanges, ListEvents},
    resolve::{ReadKept, ResolveFreeze, ShowFreeze},
    search::SearchChanges,
    session::{Heartbeat, Hello, ListSessions, ReleaseSession, SetState, Stop},
    watch::{GetLatest, ListMessages, NoticeFiles},
};
use serde_json::value::RawValue;

use crate::{caller::Caller, coordinator::Coordinator};

/// The most of a parser's complaint that is repeated, since it can quote the whole input.
const COMPLAINT_CHARS: usize = 300;

macro_rules! methods {
    ($($call:ty => $part:ident.$handler:ident,)*) => {
        /// The names of the methods served, which are the coordinator's capabilities.
        const METHODS: &[&str] = &[Hello::METHOD, Stop::METHOD, $(<$call>::METHOD),*];

        fn dispatch(coordinator: &Coordinator, caller: &Caller, method: &str, params: &str) -> Answer {
            $(if method == <$call>::METHOD {
                return run(params, |call: $call| coordinator.$part.$handler(caller, call));
            })*
            let method: String = method.chars().take(limits::NAME_BYTES).collect();
            Err(Code::InvalidArgument.refuse(
                format!("There is no method \"{}\".", printable(&method)),
                "The reply to `hello` lists the methods, as `capabilities`.",
            ))
        }
    };
}

methods! {
    AckMail => sessions.ack_mail,
    Adopt => history.adopt,
    AnnounceWrites => shell.announce_writes,
    ApplyFileChange => tools.apply_file_change,
    BeginCommand => shell.begin_command,
    BeginGit => shell.begin_git,
    Blame => history.blame,
    CancelWait => sessions.cancel_wait,
    ClaimFiles => sessions.claim_files,
    DismissAlerts => shell.dismiss_alerts,
    EndGit => shell.end_git,
    CommandEnded => history.command_ended,
    FetchMail => sessions.fetch_mail,
    FindChange => writer.change_by_id,
    GetLatest => sessions.latest,
    Forget => history.forget,
    GetStatus => writer.status,
    Heartbeat => sessions.heartbeat,
    ListAlerts => shell.list_alerts,
    ListChanges => history.list_changes,
    SearchChanges => history.search_changes,
    ListCommands => shell.list_commands,
    ListEvents => history.list_events,
    ListGuardedWork => shell.list_guarded_work,
    ListMessages => sessions.list_messages,
    NoticeFiles => shell.notice_files,
    ReportRemovedTree => shell.report_removed_tree,
    ListSessions => sessions.list_sessions,
    ListWork => history.list_work,
    FindSessions => history.find_sessions,
    MergeIn => history.merge_in,
    MutationStatus => writer.mutation_status,
    ReadFile => tools.read_file,
    ReadKept => writer.read_kept,
    Reconcile => writer.reconcile,
    ReleaseFiles => sessions.release_files,
    ReleaseSession => sessions.release_session,
    RenewClaims => sessions.renew_claims,
    ResolveFreeze => writer.resolve_freeze,
    SelectWork => history.select_work,
    SendMessage => sessions.send_message,
    SetState => sessions.set_state,
    SettleCommand => shell.settle_command,
    ShowDiff => history.show_diff,
    ShowFreeze => writer.show_freeze,
    TraceCommand => shell.trace_command,
    Undo => history.undo,
    WaitFor => sessions.wait_for,
}

type Answer = Result<Box<RawValue>, Refusal>;

/// One client's line to the coordinator. Dropping it is the client hanging up.
pub struct Connection {
    coordinator: Arc<Coordinator>,
    caller: Option<Caller>,
    asked_to_stop: bool,
}

impl Coordinator {
    pub fn connect(self: &Arc<Self>) -> Connection {
        Connection { coordinator: self.clone(), caller: None, asked_to_stop: false }
    }
}

impl Connection {
    /// Makes one call, through the same encoding as a client's.
    pub fn call<C: Call>(&mut self, params: C) -> Result<C::Reply, Refusal> {
        let reply = self.route(C::METHOD, &serde_json::to_string(&params).map_err(malformed)?)?;
        serde_json::from_str(reply.get()).map_err(malformed)
    }

    /// Answers one line of JSON with another, line break included.
    pub fn answer(&mut self, line: &[u8]) -> Vec<u8> {
        let request = serde_json::from_slice::<Request<Option<&RawValue>>>(line).map_err(malformed);
        let answer = request.and_then(|request| {
            self.route(&request.method, request.params.map_or("{}", RawValue::get))
        });
        frame(
            answer,
            self.caller.as_ref().is_some_and(|caller| self.coordinator.sessions.has_mail(caller)),
        )
    }

    pub(crate) fn asked_to_stop(&self) -> bool {
        self.asked_to_stop
    }

    fn route(&mut self, method: &str, params: &str) -> Answer {
        match (&self.caller, method) {
            (None, Hello::METHOD) => run(params, |hello| {
                let (caller, welcome) = self.coordinator.sessions.greet(hello, METHODS)?;
                self.caller = Some(caller);
                Ok(welcome)
            }),
            (None, _) | (Some(_), Hello::METHOD) => Err(Code::InvalidArgument.refuse(
                "`hello` is the first call on a connection, and only the first.",
                "Say `hello` once, then make other calls.",
            )),
            (Some(_), Stop::METHOD) => run(params, |Stop {}| {
                self.asked_to_stop = true;
                Ok(Done {})
            }),
            (Some(caller), _) => {
                self.coordinator.sessions.hear(caller)?;
                dispatch(&self.coordinator, caller, method, params).inspect_err(|refusal| {
                    tracing::debug!(method = %printable(method), code = %refusal.code, "refused");
                })
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(caller) = &self.caller {
            self.coordinator.shell.abandon_commands(caller);
            self.coordinator.sessions.hang_up(caller);
        }
    }
}

pub(crate) fn frame(answer: Answer, mail: bool) -> Vec<u8> {
    let (result, error) =
        answer.map_or_else(|refusal| (None, Some(refusal)), |result| (Some(result), None));
    let mut line =
        serde_json::to_vec(&Response { result, error, mail }).expect("a response is plain data");
    line.push(b'\n');
    line
}

fn run<C: Call>(params: &str, handler: impl FnOnce(C) -> Result<C::Reply, Refusal>) -> Answer {
    let reply = handler(serde_json::from_str(params).map_err(malformed)?)?;
    serde_json::value::to_raw_value(&reply).map_err(malformed)
}

/// A path that does not parse has a refusal of its own, which reaches here as the error's text.
fn malformed(error: serde_json::Error) -> Refusal {
    let complaint = printable(&error.to_string().chars().take(COMPLAINT_CHARS).collect::<String>());
    let coded = complaint
        .split_once(": ")
        .and_then(|(code, rest)| Some((serde_json::from_value::<Code>(code.into()).ok()?, rest)));
    let (code, complaint) = coded.unwrap_or((Code::InvalidArgument, &complaint));
    code.refuse(format!("The request is malformed: {complaint}."), "Correct it, and send it again.")
}
