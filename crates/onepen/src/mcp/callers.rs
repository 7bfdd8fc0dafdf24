//! Which session a call on an MCP connection belongs to.

use std::path::PathBuf;

use onepen_client::{Session, SessionOptions, ToolCall};
use onepen_protocol::{Refusal, session::Who};
use serde_json::{Map, Value};

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The session's name [default: the host's name and an animal]
    #[arg(long, env = "ONEPEN_SESSION", hide_env_values = true)]
    name: Option<String>,
}

pub struct Callers {
    session: Session,
}

impl Callers {
    /// `client` is the name that the MCP client gave, such as `claude-code`. This must not block.
    pub fn new(options: &Options, folder: PathBuf, client: &str) -> Self {
        let host = client.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty());
        let host = host.unwrap_or("mcp").chars().take(16).collect::<String>().to_lowercase();
        let name = options.name.clone().filter(|name| !name.is_empty());
        let who = Who { name, host: Some(host), ..Who::default() };
        Self { session: Session::new(SessionOptions::new(folder, who)) }
    }

    /// Joins the workspace, so that peers see the agent before its first call.
    pub fn greet(&self) {
        // The first call meets the same refusal, and gives it to the model.
        let _ = self.session.connect();
    }

    /// Chooses by the request's `_meta` or its arguments, which have not been checked yet.
    pub fn session_for(
        &self,
        _: &mut ToolCall,
        _: &Map<String, Value>,
    ) -> Result<Session, Refusal> {
        Ok(self.session.clone())
    }

    pub fn close(&self) {
        self.session.close();
    }
}
