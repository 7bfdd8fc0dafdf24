//! Which session a call on an MCP connection belongs to.

use std::path::PathBuf;

use onepen_client::{Session, SessionOptions, ToolCall};
use onepen_hosts::{Agents, Host};
use onepen_protocol::{Refusal, session::Who};
use serde_json::{Map, Value};

use crate::hosts::host_parser;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The session's name [default: the host's name and an animal]
    #[arg(long, env = "ONEPEN_SESSION", hide_env_values = true)]
    name: Option<String>,
    /// The host whose hooks guard this connection; `run` and `setup` pass it
    #[arg(long, hide = true, value_parser = host_parser())]
    host: Option<&'static dyn Host>,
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
            && let Some(agents) = Agents::new(host, folder.clone(), name.clone())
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
            Self::One(session) => Some(session.clone()),
            Self::Many(agents) => agents.first(),
        };
        // The first call meets the same refusal, and gives it to the model.
        let _ = session.map(|session| session.connect());
    }

    /// Chooses by the request's `_meta` or its arguments, which have not been checked yet.
    pub fn session_for(
        &self,
        call: &mut ToolCall,
        meta: &Map<String, Value>,
    ) -> Result<Session, Refusal> {
        match self {
            Self::One(session) => Ok(session.clone()),
            Self::Many(agents) => agents.session_for(call, meta),
        }
    }

    pub fn close(&self) {
        match self {
            Self::One(session) => session.close(),
            Self::Many(agents) => agents.close(),
        }
    }
}
