//! One dsh agent: its session, and what it may run besides onepen's tools.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use onepen_client::{
    Access, Cancel, Details, Session, SessionOptions, Start, Tool, ToolCall, new_id,
};
use onepen_hosts::dsh;
use onepen_protocol::command::{BeginCommand, Settled};
use onepen_protocol::session::{Role, Who};
use onepen_protocol::{Code, printable};
use onepen_workspace::{LastLink, Located, Settings, Shell, Workspace};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Answer;
use crate::exec::{self, Turn};

const LABEL_CHARS: usize = 200;

pub struct Agent {
    pub session: Session,
    id: String,
    folder: PathBuf,
    workspace: Workspace,
    /// As they were when the agent joined, so that no command of its own can loosen them.
    settings: Settings,
    /// The allowed tools that run now, by the request that admitted each.
    commands: Mutex<HashMap<u64, (Turn, String)>>,
}

impl Agent {
    /// Returns once the workspace's coordinator has answered.
    pub fn join(folder: PathBuf, id: String, parent: Option<String>) -> Result<Self> {
        let workspace = Workspace::discover(&folder)?;
        let settings = workspace.settings()?;
        let name = env::var("ONEPEN_SESSION").ok().filter(|_| parent.is_none());
        let who = Who { id: Some(id.clone()), name, host: Some("dsh".into()), parent };
        let session = Session::new(SessionOptions {
            reports_state: true,
            reports_requests: true,
            ..SessionOptions::new(folder.clone(), who)
        });
        session.connect()?;
        Ok(Self { session, id, folder, workspace, settings, commands: Mutex::default() })
    }

    pub fn model_request(&self, cut: &[u64]) {
        cut.iter().for_each(|call| self.session.revoke(&call.to_string()));
        self.session.model_request();
    }

    /// `elsewhere` leaves the call to dsh's tool of the same name, if it has one. `writes` are the
    /// resolved paths that dsh's sandbox must allow first.
    pub fn route(&self, tool: &str, arguments: &Value, moved: bool) -> Result<Value> {
        let tool = Tool::named(tool).context("onepen has no such tool.")?;
        let (mut elsewhere, mut writes) = (false, Vec::new());
        for spelled in tool.files(arguments)? {
            if moved && Path::new(&spelled).is_relative() {
                let message = "You have changed folder, so a relative path is ambiguous.";
                return Err(Code::InvalidArgument.refuse(message, "Give absolute paths.").into());
            }
            writes.push(match self.workspace.locate(&self.folder, &spelled, LastLink::Follow)? {
                Located::Inside { workspace, path } => workspace.root().join(path.as_str()),
                Located::Root(workspace) => workspace.root().to_owned(),
                Located::Outside(path) => {
                    elsewhere = tool.access == Access::Reads
                        || (Workspace::around(&path).is_none() && !dsh::is_guard_file(&path)?);
                    path
                }
            });
        }
        Ok(json!({"elsewhere": elsewhere, "writes": serde_json::to_value(writes)?}))
    }

    pub fn call(&self, id: u64, tool: String, arguments: Value, cancel: Cancel) -> Answer {
        let call = ToolCall::new(id.to_string(), tool, arguments);
        let reply = self.session.call(ToolCall { cancel, with_texts: true, ..call });
        let mut ok = json!({"id": id, "text": reply.text, "refused": reply.code.is_some()});
        match reply.details {
            Details::None => {}
            Details::Read { path, window } => {
                ok["read"] = json!({
                    "path": path.to_string_lossy(),
                    "text": window.text,
                    "firstLine": window.first_line,
                    "totalLines": window.total_lines,
                });
            }
            Details::Changed(files) => {
                let changed = files.into_iter().filter_map(|file| {
                    let (path, texts) = (file.path.to_string_lossy(), file.texts?);
                    Some(json!({"path": path, "before": texts.before, "after": texts.after}))
                });
                ok["changed"] = changed.collect();
            }
        }
        (ok, Some(reply.delivery))
    }

    pub fn shell_wrapper(&self, label: &str) -> Result<Value> {
        if self.settings.shell == Shell::Deny {
            let message = "This project's .onepen.toml has shell = \"deny\", so nothing was run.";
            let hint = "Use the file tools, or ask the user to run the command.";
            return Err(Code::UnmediatedWriteDenied.refuse(message, hint).into());
        }
        let (exe, root) = (env::current_exe()?, self.workspace.root());
        // The command is on the line a second time, and Windows allows 32,767 characters in all.
        let label = format!("--label={}", label.chars().take(LABEL_CHARS).collect::<String>());
        let words = (exe, "exec", "--session-id", &self.id, "--workspace", root, label, "--");
        Ok(serde_json::to_value(words)?)
    }

    pub fn allows(&self, tool: &str) -> bool {
        self.settings.allows_tool(tool)
    }

    pub fn admit(&self, request: u64, tool: &str) -> Result<()> {
        if !self.allows(tool) {
            let message = format!("{} could write past onepen, and was not run.", printable(tool));
            let allowed = json!([self.settings.allow_tools(), &[tool.to_owned()]].concat());
            let hint = format!(
                "Use other tools, or ask the user to put this in .onepen.toml and restart dsh: \
                 allow_tools = {}",
                printable(&allowed.to_string())
            );
            return Err(Code::UnmediatedWriteDenied.refuse(message, hint).into());
        }
        let begin = BeginCommand { id: new_id(), label: tool.into(), ..BeginCommand::default() };
        let turn = exec::checkpoint(&self.workspace, &self.role(), &Start::this_binary(), &begin)?;
        self.commands.lock().insert(request, (turn, begin.id));
        Ok(())
    }

    pub fn settle(&self, request: u64) -> Result<Settled> {
        let (_turn, id) = self.commands.lock().remove(&request).context("No such tool runs.")?;
        exec::settle(&self.workspace, &self.role(), &Start::this_binary(), &id)
            .context("The tool has run, and the next coordinator will check what it changed")
    }

    fn role(&self) -> Role {
        Role::For { who: Who { id: Some(self.id.clone()), ..Who::default() } }
    }
}
