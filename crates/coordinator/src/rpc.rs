//! A connection: who calls, and which method answers.

use std::sync::{Arc, atomic::AtomicBool};

use onepen_protocol::{
    Call, Code, Done, Refusal,
    change::{ApplyFileChange, FindChange, MutationStatus, Reconcile},
    claim::{CancelWait, ClaimFiles, ReleaseFiles, RenewClaims, WaitFor},
    command::{BeginCommand, ListCommands, ListGuardedWork, SettleCommand},
    frame::{Request, Response},
    history::{Blame, Forget, ListWork, SelectWork, ShowDiff, Undo},
    limits,
    mail::{AckMail, FetchMail, SendMessage},
    printable,
    read::ReadFile,
    records::{GetStatus, ListChanges, ListEvents, PERSON},
    resolve::{ReadKept, ResolveFreeze, ShowFreeze},
    session::{Heartbeat, Hello, ListSessions, ReleaseSession, SessionRef, SetState, Stop},
    watch::{GetLatest, ListMessages},
};
use serde_json::value::RawValue;

use crate::Coordinator;

/// The most of a parser's complaint that is repeated, since it can quote the whole input.
const COMPLAINT_CHARS: usize = 300;

macro_rules! methods {
    ($($call:ty => $handler:ident,)*) => {
        /// The names of the methods served, which are the coordinator's capabilities.
        pub(crate) const METHODS: &[&str] = &[Hello::METHOD, Stop::METHOD, $(<$call>::METHOD),*];

        fn dispatch(coordinator: &Coordinator, caller: &Caller, method: &str, params: &str) -> Answer {
            $(if method == <$call>::METHOD {
                return run(params, |call: $call| coordinator.$handler(caller, call));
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
    AckMail => ack_mail,
    ApplyFileChange => apply_file_change,
    BeginCommand => begin_command,
    Blame => blame,
    CancelWait => cancel_wait,
    ClaimFiles => claim_files,
    FetchMail => fetch_mail,
    FindChange => change_by_id,
    GetLatest => latest,
    Forget => forget,
    GetStatus => status,
    Heartbeat => heartbeat,
    ListChanges => list_changes,
    ListCommands => list_commands,
    ListEvents => list_events,
    ListGuardedWork => list_guarded_work,
    ListMessages => list_messages,
    ListSessions => list_sessions,
    ListWork => list_work,
    MutationStatus => mutation_status,
    ReadFile => read_file,
    ReadKept => read_kept,
    Reconcile => reconcile,
    ReleaseFiles => release_files,
    ReleaseSession => release_session,
    RenewClaims => renew_claims,
    ResolveFreeze => resolve_freeze,
    SelectWork => select_work,
    SendMessage => send_message,
    SetState => set_state,
    SettleCommand => settle_command,
    ShowDiff => show_diff,
    ShowFreeze => show_freeze,
    Undo => undo,
    WaitFor => wait_for,
}

type Answer = Result<Box<RawValue>, Refusal>;

/// Who is at the other end of a connection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Caller {
    /// `None` for a person.
    pub session: Option<SessionRef>,
    /// `None` for a person, and for a command or hook that acts for the session.
    pub incarnation: Option<u64>,
    /// Names the connection.
    pub connection: u64,
    /// A command may depend on the connection.
    pub ran_command: Arc<AtomicBool>,
}

impl Caller {
    /// The id under which the caller's changes are recorded.
    pub(crate) fn id(&self) -> &str {
        self.session.as_ref().map_or(PERSON, |session| &session.id)
    }

    pub(crate) fn session(&self) -> Result<&SessionRef, Refusal> {
        self.session.as_ref().ok_or_else(needs_session)
    }

    pub(crate) fn incarnation(&self) -> Result<(&SessionRef, u64), Refusal> {
        self.session.as_ref().zip(self.incarnation).ok_or_else(needs_session)
    }
}

fn needs_session() -> Refusal {
    Code::InvalidArgument.refuse(
        "This method is for a session.",
        "Say `hello` with the role `session` on a new connection.",
    )
}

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
        frame(answer, self.caller.as_ref().is_some_and(|caller| self.coordinator.has_mail(caller)))
    }

    pub(crate) fn asked_to_stop(&self) -> bool {
        self.asked_to_stop
    }

    fn route(&mut self, method: &str, params: &str) -> Answer {
        match (&self.caller, method) {
            (None, Hello::METHOD) => run(params, |hello| {
                let (caller, welcome) = self.coordinator.greet(hello)?;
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
                self.coordinator.hear(caller)?;
                dispatch(&self.coordinator, caller, method, params)
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(caller) = &self.caller {
            self.coordinator.abandon_commands(caller);
            self.coordinator.hang_up(caller);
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

/// Checks an id that a caller has chosen.
pub(crate) fn check_id(what: &str, id: &str) -> Result<(), Refusal> {
    Refusal::check_limit(what, id.len(), "bytes", limits::ID_BYTES, "Use a shorter one.")?;
    if id.is_empty() || printable(id) != id {
        return Err(Code::InvalidArgument
            .refuse(format!("{what} is empty or has a control character."), "Use plain text."));
    }
    Ok(())
}
