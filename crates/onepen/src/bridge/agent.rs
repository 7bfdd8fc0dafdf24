//! One agent: its session, and what it may run besides onepen's tools.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use onepen_client::{
    Cancel, Delivery, Link, MARK, Session, SessionOptions, Start, ToolCall, after_command, new_id,
};
use onepen_hosts::Plugin;
use onepen_protocol::command::{BeginCommand, Settled, Sort};
use onepen_protocol::session::{Role, Who};
use onepen_protocol::{Code, printable};
use onepen_workspace::{LastLink, Located, Settings, Shell, Workspace};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply;
use crate::exec::{self, Turn};

const LABEL_CHARS: usize = 200;

/// A reply, with the receipts and mail that count once it is sent.
pub type Answer = (Value, Option<Delivery>);

/// Where a tool that may write anything comes from, which decides whether it runs.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Trust {
    /// The host's own, as its shell is.
    Command,
    /// No tool, but the user's hooks after one.
    Hook,
    /// Another MCP server's.
    Server,
    /// It runs only if `allow_tools` names it.
    Unknown,
}

impl Trust {
    pub fn lets(self, tool: &str, settings: &Settings) -> bool {
        match self {
            Self::Command => settings.allows_tool(tool) || settings.shell != Shell::Deny,
            Self::Hook => true,
            Self::Server => settings.allows_server_tool(tool),
            Self::Unknown => settings.allows_tool(tool),
        }
    }
}

pub struct Agent {
    plugin: &'static Plugin,
    pub session: Session,
    id: String,
    folder: PathBuf,
    workspace: Workspace,
    /// As they were when the agent joined. A tool must pass these and the present ones, so that no
    /// command of the agent's own can loosen them.
    settings: Settings,
    was_prompted: AtomicBool,
    /// The allowed tools that run now, by the request that admitted each.
    commands: Mutex<HashMap<u64, (Turn, BeginCommand)>>,
}

impl Agent {
    /// Returns once the workspace's coordinator has answered.
    pub fn join(
        plugin: &'static Plugin,
        folder: PathBuf,
        id: String,
        parent: Option<String>,
    ) -> Result<Self> {
        let workspace = Workspace::discover(&folder)?;
        let settings = workspace.settings()?;
        let name = if parent.is_none() { env::var("ONEPEN_SESSION").ok() } else { None };
        let who = Who { id: Some(id.clone()), name, host: Some(plugin.host.into()), parent };
        let session = Session::new(SessionOptions {
            reports_state: true,
            reports_requests: true,
            ..SessionOptions::new(folder.clone(), who)
        });
        session.connect()?;
        Ok(Self {
            plugin,
            session,
            id,
            folder,
            workspace,
            settings,
            was_prompted: AtomicBool::new(false),
            commands: Mutex::default(),
        })
    }

    pub fn model_request(&self, cut: &[u64]) {
        cut.iter().for_each(|call| self.session.revoke(&call.to_string()));
        self.session.model_request();
    }

    /// The user has begun a turn with `text`.
    pub fn prompted(&self, text: &str) -> Result<()> {
        self.session.user_prompted();
        if !self.was_prompted.swap(true, Ordering::SeqCst) {
            self.session.set_default_task(text)?;
        }
        Ok(())
    }

    /// A write to another workspace or to the plugin's own files is onepen's, which refuses it.
    pub fn handles(&self, spelled: &str, writes: bool) -> Result<bool> {
        Ok(match self.workspace.locate(&self.folder, spelled, LastLink::Follow) {
            Ok(Located::Inside { .. } | Located::Root(_)) => true,
            Ok(Located::Outside(path)) => {
                writes
                    && (Workspace::around(&path).is_some() || self.plugin.is_guard_file(&path)?)
            }
            Err(refusal) if writes => return Err(refusal.into()),
            Err(_) => false,
        })
    }

    pub fn call(&self, id: u64, tool: String, arguments: Value, cancel: Cancel) -> Answer {
        let call = ToolCall::new(id.to_string(), tool, arguments);
        let reply = self.session.call(ToolCall { cancel, with_texts: true, ..call });
        (reply::parts(id, &reply), Some(reply.delivery))
    }

    pub fn shell_wrapper(&self, label: &str, background: bool) -> Result<Value> {
        if [&self.settings, &self.workspace.settings()?].iter().any(|it| it.shell == Shell::Deny) {
            let message = "This project's .onepen.toml has shell = \"deny\", so nothing was run.";
            let hint = "Use the file tools, or ask the user to run the command.";
            return Err(Code::UnmediatedWriteDenied.refuse(message, hint).into());
        }
        let (exe, root) = (env::current_exe()?, self.workspace.root());
        // The command is on the line a second time, and Windows allows 32,767 characters in all.
        let label = format!("--label={}", label.chars().take(LABEL_CHARS).collect::<String>());
        let (exe, root) = (serde_json::to_value(exe)?, serde_json::to_value(root)?);
        let mut words = vec![exe, "exec".into(), "--session-id".into(), self.id.as_str().into()];
        words.extend(["--workspace".into(), root, label.into()]);
        if background {
            words.push("--background".into());
        }
        words.push("--".into());
        Ok(words.into())
    }

    /// Gives the command to settle, and the variables for a process that the tool starts.
    pub fn admit(&self, request: u64, tool: &str, trust: Trust, input: &Value) -> Result<Value> {
        let present = self.workspace.settings()?;
        if !(trust.lets(tool, &self.settings) && trust.lets(tool, &present)) {
            let message = format!("{} could write past onepen, and was not run.", printable(tool));
            let allowed = json!([present.allow_tools(), &[tool.to_owned()]].concat());
            let hint = format!(
                "Use other tools, or ask the user to put this in .onepen.toml and restart {}: \
                 allow_tools = {}",
                self.plugin.host,
                printable(&allowed.to_string())
            );
            return Err(Code::UnmediatedWriteDenied.refuse(message, hint).into());
        }
        let command = input["command"].as_str();
        let begin = BeginCommand {
            id: new_id(),
            label: command.unwrap_or(tool).chars().take(LABEL_CHARS).collect(),
            text: Some(command.map_or_else(|| input.to_string(), String::from)),
            folder: self.folder.to_str().map(String::from),
            sort: if matches!(trust, Trust::Command) { Sort::Shell } else { Sort::Tool },
            slow_start: tool == "powershell",
            ..BeginCommand::default()
        };
        let turn = exec::checkpoint(&self.workspace, &self.role(), &Start::this_binary(), &begin)?;
        let variables = turn.environment().into_iter();
        let environment: Value =
            variables.map(|(name, value)| (name, value.to_string_lossy().into_owned())).collect();
        self.commands.lock().insert(request, (turn, begin));
        Ok(json!({"command": request, "environment": environment}))
    }

    pub fn settle(&self, request: u64, passed: Option<bool>) -> Result<Settled> {
        let (_turn, begin) = self.commands.lock().remove(&request).context("No such tool runs.")?;
        let settled = exec::settle(&self.workspace, &self.role(), &Start::this_binary(), &begin.id);
        let mut settled = settled
            .context("The tool has run, and the next coordinator will check what it changed")?;
        settled.report.iter_mut().for_each(|line| *line = format!("{MARK} {}", printable(line)));
        if passed.is_some() {
            let link = Link::new(self.workspace.clone(), self.role(), Start::Never);
            let passed = passed.filter(|_| !settled.overruled);
            settled.report.extend(after_command(&link, &begin.label, passed));
        }
        Ok(settled)
    }

    fn role(&self) -> Role {
        Role::For { who: Who { id: Some(self.id.clone()), ..Who::default() } }
    }
}
