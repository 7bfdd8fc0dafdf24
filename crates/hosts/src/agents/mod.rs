//! The agents behind one MCP connection of a hooked host: a session each, which follows its hook log.

mod adapter;
mod agent;
mod notebook;
mod proposal;
mod take_back;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use agent::Agent;
use onepen_client::{Reply, Session, Tool, ToolCall};
use onepen_protocol::session::{State, Who};
use onepen_protocol::{Code, Refusal};
use onepen_text::Budget;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::hook::Commands;
use crate::hook::call::{ADAPTER_TOOL, STAMP};
use crate::hook::log::HookLog;
use crate::host::{Hooks, Host};
use crate::registry;

/// How long after the end of a turn its claims may still be held.
const LOOK_EVERY: Duration = Duration::from_millis(250);

type Followed = Mutex<HashMap<String, Arc<Mutex<Agent>>>>;

pub struct Agents {
    host: &'static dyn Hooks,
    commands: &'static dyn Commands,
    folder: PathBuf,
    name: Option<String>,
    followed: Arc<Followed>,
}

/// What a hook or an adapter adds to a call.
#[derive(Deserialize)]
struct Stamp {
    #[serde(flatten)]
    who: Who,
    /// The bytes and lines above which the host cuts a reply.
    limit: Option<(usize, usize)>,
    /// A number that is the same for the calls of one response of the model's.
    response: Option<u64>,
    /// The caller's shell runs in no sandbox.
    #[serde(default)]
    unconfined: bool,
}

impl Agents {
    /// `None` unless `client`, the MCP client's name, is a host that has hooks. Other programs
    /// load a host's list of servers too.
    pub fn new(
        host: &'static dyn Host,
        commands: &'static dyn Commands,
        client: &str,
        folder: PathBuf,
        name: Option<String>,
    ) -> Option<Self> {
        let host = registry::of_client(host, client)?;
        if let Err(error) = host.server_started(&folder) {
            tracing::warn!(%error, "the host's hooks will not know of this server");
        }
        let followed = Arc::default();
        let watched = Arc::downgrade(&followed);
        thread::spawn(move || follow(&watched));
        Some(Self { host, commands, folder, name, followed })
    }

    pub fn offers(&self, tool: &Tool) -> bool {
        self.host.offers(tool)
    }

    /// Whether [`ADAPTER_TOOL`] is served.
    pub fn has_adapter(&self) -> bool {
        self.host.has_adapter()
    }

    /// The session of the conversation that started the server, where the host names it.
    pub fn first(&self) -> Result<Option<Session>, Refusal> {
        let Some(id) = self.host.first_session() else { return Ok(None) };
        let agent = self.agent(Who { id: Some(id), ..Who::default() }, Instant::now())?;
        Ok(Some(agent.lock().session.clone()))
    }

    /// Runs a call as its caller. One that names none has passed no hook, so nothing has held it
    /// to the host's permissions.
    pub fn call(&self, mut call: ToolCall, meta: &Map<String, Value>) -> Result<Reply, Refusal> {
        let stamp = call.arguments.as_object_mut().and_then(|arguments| arguments.remove(STAMP));
        let stamp = if self.host.needs_stamp() {
            stamp.and_then(|stamp| serde_json::from_value(stamp).ok())
        } else {
            call.sandboxed = true;
            let who = self.host.caller(&mut call, meta, &self.folder)?;
            who.map(|who| Stamp { who, limit: None, response: None, unconfined: !call.sandboxed })
        };
        let Stamp { who, limit, response, unconfined } = stamp.ok_or_else(|| {
            Code::UnmediatedWriteDenied.refuse(
                format!("{} made this call without onepen's guard.", self.host.title()),
                "Ask the user to run `onepen doctor`.",
            )
        })?;
        call.sandboxed = !unconfined;
        let limit = limit.map(|(bytes, lines)| Budget { bytes, lines });
        call.reply_limit = limit.or_else(|| self.host.reply_limit(&call.tool, &self.folder));
        if call.tool == ADAPTER_TOOL && self.has_adapter() {
            let made = call.made;
            return adapter::serve(self.host, self.commands, call, &self.folder, || {
                let agent = self.agent(who, made)?;
                agent.lock().note_response(response, made);
                Ok(agent)
            });
        }
        let session = self.agent(who, call.made)?.lock().at_work();
        Ok(session.call(call))
    }

    pub fn close(&self) {
        let agents: Vec<_> = self.followed.lock().drain().collect();
        agents.iter().for_each(|(_, agent)| agent.lock().close());
    }

    /// The agent, up to date with what its hooks have done before a call `made` then.
    fn agent(&self, caller: Who, made: Instant) -> Result<Arc<Mutex<Agent>>, Refusal> {
        let id = HookLog::session_of(&caller.id.unwrap_or_default());
        let parent = caller.parent.as_deref().map(HookLog::session_of);
        let name = if parent.is_none() { caller.name.or_else(|| self.name.clone()) } else { None };
        let who =
            Who { id: Some(id.clone()), name, host: Some(self.host.name().to_owned()), parent };
        let enter = || Agent::new(self.host, self.folder.clone(), who.clone());
        let known = self.followed.lock().get(&id).cloned();
        let agent = match known {
            Some(agent) => agent,
            None => {
                let agent = Arc::new(Mutex::new(enter()?));
                self.followed.lock().entry(id).or_insert(agent).clone()
            }
        };
        let mut locked = agent.lock();
        locked.catch_up(made);
        if locked.state() == State::Offline {
            // The conversation was resumed, and starts again with nothing read or claimed.
            *locked = enter()?;
            locked.catch_up(made);
        }
        drop(locked);
        Ok(agent)
    }
}

fn follow(followed: &Weak<Followed>) {
    while let Some(followed) = followed.upgrade() {
        let agents: Vec<_> =
            followed.lock().iter().map(|(id, it)| (id.clone(), it.clone())).collect();
        for (id, agent) in agents {
            // A call that comes while this looks must not find the reads before it still to count.
            let now = Instant::now();
            let mut agent = agent.lock();
            agent.catch_up(now.checked_sub(LOOK_EVERY).unwrap_or(now));
            match agent.state() {
                State::Offline => _ = followed.lock().remove(&id),
                State::Idle => agent.wake_if_due(),
                State::Running | State::AwaitingApproval => {}
            }
        }
        drop(followed);
        thread::sleep(LOOK_EVERY);
    }
}
