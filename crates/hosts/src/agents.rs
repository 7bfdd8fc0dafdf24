//! The agents behind one MCP connection of a hooked host: a session each, which follows its hook log.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use onepen_client::{Session, SessionOptions, ToolCall};
use onepen_protocol::session::{State, Who};
use onepen_protocol::{Code, Refusal};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::hook::call::STAMP;
use crate::hook::log::{HookLog, Step};
use crate::host::{Hooks, Host};

/// How long after the end of a turn its claims may still be held.
const LOOK_EVERY: Duration = Duration::from_millis(250);

type Followed = Mutex<HashMap<String, Arc<Mutex<Agent>>>>;

pub struct Agents {
    host: &'static dyn Hooks,
    folder: PathBuf,
    name: Option<String>,
    followed: Arc<Followed>,
}

struct Agent {
    session: Session,
    log: HookLog,
    steps_read: u64,
    state: State,
}

impl Agents {
    /// `None` if the host has no hooks.
    pub fn new(host: &'static dyn Host, folder: PathBuf, name: Option<String>) -> Option<Self> {
        let host = host.hooks()?;
        let followed = Arc::default();
        let watched = Arc::downgrade(&followed);
        thread::spawn(move || follow(&watched));
        Some(Self { host, folder, name, followed })
    }

    /// The session of the conversation that started the server, where the host names it.
    pub fn first(&self) -> Option<Session> {
        let id = self.host.first_session()?;
        self.session(self.who(id, None), false).ok()
    }

    /// The caller's session. A call that names none has passed no hook, so nothing has held it to
    /// the host's permissions.
    pub fn session_for(
        &self,
        call: &mut ToolCall,
        meta: &Map<String, Value>,
    ) -> Result<Session, Refusal> {
        let stamp = call.arguments.as_object_mut().and_then(|arguments| arguments.remove(STAMP));
        let who = if self.host.needs_stamp() {
            stamp.and_then(|stamp| serde_json::from_value(stamp).ok())
        } else {
            let caller = self.host.caller(call, meta, &self.folder)?;
            caller.and_then(|caller| Some(self.who(caller.id?, caller.parent)))
        };
        let who = who.ok_or_else(|| {
            Code::UnmediatedWriteDenied.refuse(
                format!("{} made this call without onepen's guard.", self.host.title()),
                "Ask the user to run `onepen doctor`.",
            )
        })?;
        self.session(who, true)
    }

    pub fn close(&self) {
        let agents: Vec<_> = self.followed.lock().drain().collect();
        agents.iter().for_each(|(_, agent)| agent.lock().session.close());
    }

    fn who(&self, id: String, parent: Option<String>) -> Who {
        let name = self.name.clone().filter(|_| parent.is_none());
        Who { id: Some(id), name, host: Some(self.host.name().to_owned()), parent }
    }

    fn session(&self, who: Who, calls: bool) -> Result<Session, Refusal> {
        let id = who.id.clone().unwrap_or_default();
        let agent = self.followed.lock().get(&id).cloned();
        let agent = match agent {
            Some(agent) => agent,
            None => {
                let agent = Arc::new(Mutex::new(self.enter(&id, who.clone())?));
                self.followed.lock().entry(id.clone()).or_insert(agent).clone()
            }
        };
        let mut agent = agent.lock();
        agent.catch_up();
        if agent.state == State::Offline {
            // The conversation was resumed, and starts again with nothing read or claimed.
            *agent = self.enter(&id, who)?;
        }
        if calls {
            // No hook says that an approval was given.
            agent.set(State::Running);
        }
        Ok(agent.session.clone())
    }

    fn enter(&self, id: &str, who: Who) -> Result<Agent, Refusal> {
        let log = HookLog::of(id).map_err(|error| {
            Code::StorageError.refuse(format!("{error:#}."), "Run `onepen doctor`.")
        })?;
        let options = SessionOptions {
            reports_state: self.host.reports_state(),
            ..SessionOptions::new(self.folder.clone(), who)
        };
        let steps_read = log.length();
        Ok(Agent { session: Session::new(options), log, steps_read, state: State::Running })
    }
}

fn follow(followed: &Weak<Followed>) {
    while let Some(followed) = followed.upgrade() {
        let agents: Vec<_> =
            followed.lock().iter().map(|(id, it)| (id.clone(), it.clone())).collect();
        for (id, agent) in agents {
            let mut agent = agent.lock();
            agent.catch_up();
            if agent.state == State::Offline {
                followed.lock().remove(&id);
            }
        }
        drop(followed);
        thread::sleep(LOOK_EVERY);
    }
}

impl Agent {
    fn catch_up(&mut self) {
        for step in self.log.steps_from(&mut self.steps_read) {
            match step {
                Step::Runs => self.set(State::Running),
                Step::Idles => self.set(State::Idle),
                Step::AwaitsApproval => self.set(State::AwaitingApproval),
                Step::Forgets => self.session.revoke_all(),
                Step::Ends => {
                    self.session.close();
                    self.state = State::Offline;
                }
            }
        }
    }

    fn set(&mut self, state: State) {
        if self.state != state && self.state != State::Offline {
            self.state = state;
            // The session keeps the state, and tells the next coordinator that it reaches.
            let _ = self.session.set_state(state);
        }
    }
}
