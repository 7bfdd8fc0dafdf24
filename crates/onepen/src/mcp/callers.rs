//! Which session a call on an MCP connection belongs to.

use std::path::PathBuf;

use onepen_client::{INSTRUCTIONS, Reply, Session, SessionOptions, Tool, ToolCall};
use onepen_hosts::{Agents, Host};
use onepen_protocol::{Refusal, session::Who};
use serde_json::{Map, Value};

use crate::hosts::{hook::AsExec, host_parser};

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The session's name [default: the host's name and an animal]
    #[arg(long, env = "ONEPEN_SESSION", hide_env_values = true)]
    name: Option<String>,
    /// The host whose hooks guard this connection; `run` and `setup` pass it
    #[arg(long, hide = true, value_parser = host_parser())]
    host: Option<&'static dyn Host>,
}

impl Options {
    pub fn instructions(&self) -> &'static str {
        self.host.and_then(Host::hooks).map_or(INSTRUCTIONS, |host| host.instructions())
    }
}

pub enum Callers {
    /// The connection is the session.
    One(Session),
    /// A protected host says with each call which of its agents makes it.
    Many(Agents),
}

impl Callers {
    /// `client` is the name that the MCP client gave, such as `claude-code`. This must not block.
    pub fn new(options: &Options, folder: PathBuf, client: &str) -> Self {
        let name = options.name.clone().filter(|name| !name.is_empty());
        if let Some(host) = options.host
            && let Some(agents) = Agents::new(host, &AsExec, client, folder.clone(), name.clone())
        {
            return Self::Many(agents);
        }
        let host = client.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty());
        let host = host.unwrap_or("mcp").chars().take(16).collect::<String>().to_lowercase();
        let who = Who { name, host: Some(host), ..Who::default() };
        Self::One(Session::new(SessionOptions::new(folder, who)))
    }

    /// Joins the workspace, so that peers see the agent before its first call.
    pub fn greet(&self) {
        let session = match self {
            Self::One(session) => Ok(Some(session.clone())),
            Self::Many(agents) => agents.first(),
        };
        // The first call meets the same refusal, and gives it to the model.
        if let Err(refusal) = session.and_then(|it| it.as_ref().map(Session::connect).transpose()) {
            tracing::info!(code = %refusal.code, "the session has not joined yet");
        }
    }

    pub fn offers(&self, tool: &Tool) -> bool {
        match self {
            Self::One(_) => true,
            Self::Many(agents) => agents.offers(tool),
        }
    }

    /// Whether the host's adapter has a tool of its own on this connection.
    pub fn has_adapter(&self) -> bool {
        matches!(self, Self::Many(agents) if agents.has_adapter())
    }

    /// Runs a call in the session that its `_meta` or its arguments name.
    pub fn call(&self, call: ToolCall, meta: &Map<String, Value>) -> Result<Reply, Refusal> {
        match self {
            Self::One(session) => Ok(session.call(call)),
            Self::Many(agents) => agents.call(call, meta),
        }
    }

    pub fn close(&self) {
        match self {
            Self::One(session) => session.close(),
            Self::Many(agents) => agents.close(),
        }
    }
}
