//! Typed calls to one workspace's coordinator, over a small pool of connections.
//!
//! A link knows whether it dispatched a change. Before that, every failure is a clean refusal.
//! After it, the link resends the same id to the same journal, and only then says "unknown".

mod connection;
mod open;

use std::{
    path::PathBuf,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use onepen_protocol::{
    Call, Code, Refusal, WorkspacePath,
    frame::Response,
    limits::COORDINATOR_WAIT,
    session::{Heartbeat, ReleaseSession, Role, Welcome},
};
use onepen_workspace::Workspace;
use parking_lot::Mutex;

use self::connection::{Connection, encode};
use crate::Cancel;

/// Each open connection holds a thread of the coordinator, so a burst of calls leaves few behind.
const IDLE_CONNECTIONS: usize = 4;
/// Between two tries on connections that broke.
const RESEND_PAUSE: Duration = Duration::from_millis(5);
/// Between two tries to start a coordinator that owes an outcome.
const RESTART_PAUSE: Duration = Duration::from_millis(500);

/// What a link does when no coordinator listens.
#[derive(Clone, Debug)]
pub enum Start {
    /// Starts this `onepen` binary as the coordinator, also in the place of an older release.
    With(PathBuf),
    /// Refuses with `COORDINATOR_UNAVAILABLE`.
    Never,
}

impl Start {
    /// Starts the running binary, or whatever an upgrade has since put at its path.
    pub fn this_binary() -> Self {
        // Asked once, since Linux reports another path after the file is replaced.
        static BINARY: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());
        BINARY.clone().map_or(Self::Never, Self::With)
    }
}

/// Connects at the first call, and again when it must. Its connections stay open until it is dropped.
pub struct Link {
    workspace: Workspace,
    start: Start,
    role: Mutex<Role>,
    /// The session's id is the coordinator's choice, so another process can have it by accident.
    may_rejoin: bool,
    watching: Box<dyn Fn() -> Vec<WorkspacePath> + Send + Sync>,
    /// `None` once the link is closed.
    idle: Mutex<Option<Vec<Connection>>>,
    opening: Mutex<()>,
    welcome: Mutex<Option<Welcome>>,
    has_mail: AtomicBool,
    gave_up: Mutex<Option<Instant>>,
}

/// How long one call still waits for a coordinator that does not answer.
struct Patience {
    until: Instant,
    cancel: Cancel,
}

impl Patience {
    fn new(cancel: &Cancel) -> Self {
        Self { until: Instant::now() + COORDINATOR_WAIT, cancel: cancel.clone() }
    }

    fn is_spent(&self) -> bool {
        Instant::now() >= self.until
    }

    fn lasts(&self) -> bool {
        !self.is_spent() && self.cancel.check().is_ok()
    }
}

impl Link {
    pub fn new(workspace: Workspace, role: Role, start: Start) -> Self {
        Self {
            workspace,
            start,
            may_rejoin: matches!(&role, Role::Session { who, .. } if who.id.is_none()),
            role: Mutex::new(role),
            watching: Box::new(Vec::new),
            idle: Mutex::new(Some(Vec::new())),
            opening: Mutex::new(()),
            welcome: Mutex::new(None),
            has_mail: AtomicBool::new(false),
            gave_up: Mutex::new(None),
        }
    }

    /// A link for the same caller to another workspace.
    pub fn for_workspace(&self, workspace: Workspace) -> Self {
        Self::new(workspace, self.role.lock().clone(), self.start.clone())
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Connects if need be, and returns the greeting of the coordinator that answers now.
    pub fn welcome(&self) -> Result<Welcome, Refusal> {
        self.call(&Heartbeat {})?;
        self.last_welcome().ok_or_else(|| self.silent())
    }

    /// Makes a call that is safe to repeat: a broken connection sends it again.
    pub fn call<C: Call>(&self, params: &C) -> Result<C::Reply, Refusal> {
        self.repeat(params, &self.start, &Cancel::default())
    }

    /// Makes a call for a caller that cannot wait: it starts no coordinator, tries once, and gives
    /// up after about `wait`, however busy the coordinator is.
    pub fn call_once<C: Call>(&self, params: &C, wait: Duration) -> Result<C::Reply, Refusal> {
        let patience = Patience { until: Instant::now() + wait, cancel: Cancel::default() };
        let mut connection = self.connection(&Start::Never, &patience)?;
        let response = connection.exchange::<C>(&encode(params)?, || patience.lasts());
        let answer = response.ok().and_then(|it| self.answer(it)).ok_or_else(|| self.silent())?;
        self.keep(connection);
        answer
    }

    /// Makes a call that changes files under `id`. Once dispatched it ends in the coordinator's
    /// answer or in `OUTCOME_UNKNOWN`; any other failure of the link means that nothing was sent.
    pub fn change<C: Call>(
        &self,
        id: &str,
        params: &C,
        cancel: &Cancel,
    ) -> Result<C::Reply, Refusal> {
        let (frame, ping) = (encode(params)?, encode(&Heartbeat {})?);
        let mut patience = Patience::new(cancel);
        loop {
            let mut connection = self.connection(&self.start, &patience)?;
            // A paused or dead coordinator's socket still takes bytes. Asking first turns what
            // would be an unknown outcome into a clean refusal.
            if connection.exchange::<Heartbeat>(&ping, || patience.lasts()).is_ok() {
                if let Err(cancelled) = cancel.check() {
                    self.keep(connection);
                    return Err(cancelled);
                }
                let (journal, session) = (connection.journal.clone(), connection.session.clone());
                match self.exchange::<C>(connection, &frame, &mut patience) {
                    Exchanged::Answer(answer) => return answer,
                    Exchanged::Lost if patience.is_spent() => {
                        return Err(unknown(id, &self.silent().message));
                    }
                    Exchanged::Lost => {
                        let resent = self.resend::<C>(&frame, &journal, session.as_deref());
                        return resent.map_err(|refusal| unknown(id, &refusal.message));
                    }
                    Exchanged::NotTaken => {}
                }
            }
            self.pause(RESEND_PAUSE, &patience)?;
        }
    }

    /// Asks again for a change whose answer was lost. No refusal here says what the first request did.
    fn resend<C: Call>(
        &self,
        frame: &[u8],
        journal: &str,
        session: Option<&str>,
    ) -> Result<C::Reply, Refusal> {
        let mut patience = Patience::new(&Cancel::default());
        let last_try = patience.until;
        loop {
            match self.connection(&self.start, &patience) {
                Ok(connection) if connection.journal != journal => {
                    self.keep(connection);
                    return Err(Code::OutcomeUnknown.refuse("The journal was replaced.", ""));
                }
                // Ids are per session, so another would make the change again.
                Ok(connection) if connection.session.as_deref() != session => {
                    self.keep(connection);
                    return Err(Code::OutcomeUnknown.refuse("The session was taken over.", ""));
                }
                Ok(connection) => match self.exchange::<C>(connection, frame, &mut patience) {
                    Exchanged::Answer(answer) => return answer,
                    // A change that kills every coordinator must not be sent for ever.
                    _ if Instant::now() >= last_try => return Err(self.silent()),
                    _ => thread::sleep(RESEND_PAUSE),
                },
                Err(refusal) if patience.is_spent() || self.is_closed() => return Err(refusal),
                Err(_) => thread::sleep(RESTART_PAUSE),
            }
        }
    }

    /// Names the files whose notices the session wants again after a reconnect.
    pub(crate) fn watching(
        self,
        paths: impl Fn() -> Vec<WorkspacePath> + Send + Sync + 'static,
    ) -> Self {
        Self { watching: Box::new(paths), ..self }
    }

    /// As [`call`](Self::call), but a cancel ends the wait for a connection.
    pub(crate) fn ask<C: Call>(&self, params: &C, cancel: &Cancel) -> Result<C::Reply, Refusal> {
        self.repeat(params, &self.start, cancel)
    }

    /// As [`call`](Self::call), for upkeep that is no reason to start a coordinator.
    pub(crate) fn tell<C: Call>(&self, params: &C) -> Result<C::Reply, Refusal> {
        self.repeat(params, &Start::Never, &Cancel::default())
    }

    pub(crate) fn last_welcome(&self) -> Option<Welcome> {
        self.welcome.lock().clone()
    }

    /// The id of the session that the link is for, once that is known.
    pub(crate) fn session_id(&self) -> Option<String> {
        match &*self.role.lock() {
            Role::Session { who, .. } | Role::For { who } => who.id.clone(),
            Role::Person => None,
        }
    }

    /// What the latest answer said.
    pub(crate) fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::SeqCst)
    }

    /// Refuses a call that was queued while another waited in vain, so that they do not wait in turn.
    pub(crate) fn check_answered_since(&self, made: Instant) -> Result<(), Refusal> {
        let gave_up = *self.gave_up.lock();
        if gave_up.is_some_and(|at| at > made) { Err(self.silent()) } else { Ok(()) }
    }

    /// Ends the session's incarnation. Closing the connections would do, a moment later.
    pub(crate) fn close(&self) {
        let connection = self.idle.lock().take().and_then(|mut idle| idle.pop());
        if let (Some(mut connection), Ok(frame)) = (connection, encode(&ReleaseSession {})) {
            let _ = connection.exchange::<ReleaseSession>(&frame, || false);
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.idle.lock().is_none()
    }

    fn repeat<C: Call>(
        &self,
        params: &C,
        start: &Start,
        cancel: &Cancel,
    ) -> Result<C::Reply, Refusal> {
        let frame = encode(params)?;
        let mut patience = Patience::new(cancel);
        loop {
            let connection = self.connection(start, &patience)?;
            if let Exchanged::Answer(answer) = self.exchange::<C>(connection, &frame, &mut patience)
            {
                return answer;
            }
            self.pause(RESEND_PAUSE, &patience)?;
        }
    }

    /// One try. A slow call is waited for as long as the coordinator shows that it is awake.
    fn exchange<C: Call>(
        &self,
        mut connection: Connection,
        frame: &[u8],
        patience: &mut Patience,
    ) -> Exchanged<C::Reply> {
        let go_on = || {
            if self.is_awake(patience) {
                patience.until = Instant::now() + COORDINATOR_WAIT;
            }
            !patience.is_spent()
        };
        match connection.exchange::<C>(frame, go_on).map(|response| self.answer(response)) {
            Ok(Some(answer)) => {
                self.keep(connection);
                Exchanged::Answer(answer)
            }
            Err(broken) if broken.dispatched => Exchanged::Lost,
            Ok(None) | Err(_) => Exchanged::NotTaken,
        }
    }

    /// `None` from a coordinator that is leaving, and so did nothing.
    fn answer<R>(&self, response: Response<R>) -> Option<Result<R, Refusal>> {
        self.has_mail.store(response.mail, Ordering::SeqCst);
        match response.error {
            Some(refusal) if refusal.code == Code::CoordinatorUnavailable => None,
            Some(refusal) => Some(Err(refusal)),
            None => response.result.map(Ok),
        }
    }

    fn idle_connection(&self) -> Result<Option<Connection>, Refusal> {
        self.idle.lock().as_mut().map(Vec::pop).ok_or_else(|| {
            Code::OperationAborted.refuse("This session has ended.", "Start a new one.")
        })
    }

    fn keep(&self, connection: Connection) {
        if let Some(idle) = self.idle.lock().as_mut().filter(|idle| idle.len() < IDLE_CONNECTIONS) {
            idle.push(connection);
        }
    }

    fn pause(&self, pause: Duration, patience: &Patience) -> Result<(), Refusal> {
        patience.cancel.check()?;
        if patience.is_spent() {
            *self.gave_up.lock() = Some(Instant::now());
            return Err(self.silent());
        }
        thread::sleep(pause);
        Ok(())
    }

    fn silent(&self) -> Refusal {
        let seconds = COORDINATOR_WAIT.as_secs();
        match self.workspace.holder().and_then(|holder| holder.pid) {
            Some(pid) => Code::CoordinatorUnavailable.refuse(
                format!("The coordinator (pid {pid}) has not answered for {seconds} s; it may be paused."),
                "Try again. If that fails too, a person must resume or end that process.",
            ),
            None => Code::CoordinatorUnavailable.refuse(
                format!("No coordinator has answered for {seconds} s."),
                "Try again. If that fails too, run `onepen doctor`.",
            ),
        }
    }
}

enum Exchanged<R> {
    Answer(Result<R, Refusal>),
    /// The coordinator did nothing with the request.
    NotTaken,
    /// The request went out, and no answer came.
    Lost,
}

fn unknown(id: &str, cause: &str) -> Refusal {
    Code::OutcomeUnknown.refuse(
        format!("Change {id} was sent, but its outcome did not come back. {cause}"),
        format!("Do not repeat it: ask `mutation_status` about the id {id}, or run `onepen log`."),
    )
}
