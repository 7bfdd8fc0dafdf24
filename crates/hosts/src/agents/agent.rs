//! One agent of a hooked host: its sessions, and what its hooks have said of it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use onepen_client::{Session, SessionOptions, ToolCall};
use onepen_protocol::session::{State, Who};
use onepen_protocol::{Code, Refusal};
use parking_lot::Mutex;
use serde_json::Value;

use super::notebook::SeenCells;
use crate::hook::call::ShownLines;
use crate::hook::event::Event;
use crate::hook::log::{HookLog, Step, notes};
use crate::host::Hooks;

/// How long a reason to wake an idle agent may go unnoticed.
const WAKE_LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Agent {
    pub session: Session,
    pub log: HookLog,
    pub cells: Arc<Mutex<SeenCells>>,
    host: &'static dyn Hooks,
    options: SessionOptions,
    /// Its sessions in the other workspaces in which it has used the host's own tools, by root.
    elsewhere: HashMap<PathBuf, Session>,
    /// `None` until the notes that were there before it have been read.
    steps_read: Option<u64>,
    state: State,
    looked_for_wake: Instant,
    /// The number of the model's latest response, and a moment just before its first call.
    response: Option<(u64, Instant)>,
}

impl Agent {
    pub fn new(host: &'static dyn Hooks, folder: PathBuf, who: Who) -> Result<Self, Refusal> {
        let log = HookLog::of(who.id.as_deref().unwrap_or_default()).map_err(not_stored)?;
        let options = SessionOptions {
            reports_state: host.reports_state(),
            ..SessionOptions::new(folder, who)
        };
        Ok(Self {
            session: Session::new(options.clone()),
            log,
            cells: Arc::default(),
            host,
            options,
            elsewhere: HashMap::new(),
            steps_read: None,
            state: State::Running,
            looked_for_wake: Instant::now(),
            response: None,
        })
    }

    /// A call `made` then belongs to the response of this `number`.
    pub fn note_response(&mut self, number: Option<u64>, made: Instant) {
        if self.response.map(|(known, _)| known) != number {
            self.response = number.zip(made.checked_sub(Duration::from_micros(1)));
        }
    }

    /// The model wrote its current calls knowing only what it had been shown by then.
    pub fn response_began(&self) -> Option<Instant> {
        self.response.map(|(_, began)| began)
    }

    pub fn id(&self) -> &str {
        self.options.who.id.as_deref().unwrap_or_default()
    }

    /// An event of this agent's about `call`, as a hook would get one.
    pub fn event(&self, call: &str) -> Event {
        let parent = self.options.who.parent.clone();
        Event {
            agent_id: parent.is_some().then(|| self.id().to_owned()),
            session_id: parent.unwrap_or_else(|| self.id().to_owned()),
            cwd: self.options.folder.clone(),
            tool_use_id: Some(call.to_owned()),
            ..Event::default()
        }
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// Its session, for a call of the model's. No hook says that an approval was given.
    pub fn at_work(&mut self) -> Session {
        self.set(State::Running);
        self.session.clone()
    }

    pub fn session_in(&mut self, root: &Path) -> Session {
        let enter =
            || Session::new(SessionOptions { folder: root.to_owned(), ..self.options.clone() });
        self.elsewhere.entry(root.to_owned()).or_insert_with(enter).clone()
    }

    /// Follows the hook log. What it says was read counts for calls made from `at`.
    pub fn catch_up(&mut self, at: Instant) {
        let steps = match &mut self.steps_read {
            Some(read) => self.log.steps_from(read),
            None => {
                self.steps_read = Some(self.log.length());
                vec![Step::Prompted, Step::HasRead]
            }
        };
        for step in steps {
            match step {
                Step::Runs => self.set(State::Running),
                Step::Idles => self.set(State::Idle),
                Step::AwaitsApproval => self.set(State::AwaitingApproval),
                Step::Prompted => self.prompted(),
                Step::HasRead => self.take_reads(at),
                Step::Forgets => self.forget(),
                Step::Ends => self.close(),
            }
        }
    }

    /// The model no longer has what it read.
    pub fn forget(&self) {
        self.sessions().for_each(Session::revoke_all);
        *self.cells.lock() = SeenCells::default();
    }

    pub fn close(&mut self) {
        self.sessions().for_each(Session::close);
        self.state = State::Offline;
    }

    pub fn wake_if_due(&mut self) {
        let can_wake = self.host.can_wake() && self.options.who.parent.is_none();
        if !can_wake || self.looked_for_wake.elapsed() < WAKE_LOOK_EVERY {
            return;
        }
        self.looked_for_wake = Instant::now();
        match self.session.wake_prompt() {
            Ok(Some(prompt)) => {
                if let Err(error) = self.host.wake(self.id(), &prompt) {
                    tracing::warn!(%error, "an idle agent could not be woken");
                }
            }
            Ok(None) => {}
            Err(refusal) => tracing::debug!(code = %refusal.code, "no look for a reason to wake"),
        }
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        std::iter::once(&self.session).chain(self.elsewhere.values())
    }

    fn prompted(&self) {
        self.session.user_prompted();
        if let Some(task) = self.log.look(notes::TASK, "")
            && let Err(refusal) = self.session.set_default_task(&task)
        {
            tracing::info!(code = %refusal.code, "the default task was not set");
        }
    }

    fn take_reads(&self, at: Instant) {
        for note in self.log.take_all(notes::READ) {
            let Ok(ShownLines { path, first, lines }) = serde_json::from_str(&note) else {
                continue;
            };
            let call = ToolCall { made: at, ..ToolCall::new("", "read", Value::Null) };
            if let Err(refusal) = self.session.note_read(&call, &path, first, &lines) {
                tracing::debug!(code = %refusal.code, "a host's own read earned no receipt");
            }
        }
    }

    fn set(&mut self, state: State) {
        if self.state != state && self.state != State::Offline {
            self.state = state;
            // A session keeps the state, and tells the next coordinator that it reaches.
            for refusal in self.sessions().filter_map(|session| session.set_state(state).err()) {
                tracing::debug!(code = %refusal.code, "a session's state was not reported");
            }
        }
    }
}

pub fn not_stored(error: anyhow::Error) -> Refusal {
    Code::StorageError.refuse(format!("{error:#}."), "Ask the user to run `onepen doctor`.")
}
