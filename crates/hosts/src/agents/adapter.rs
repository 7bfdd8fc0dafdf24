//! What onepen's code inside a host asks for, so that the host's own file tools write through onepen.
//!
//! The host has applied its own permissions by then. Each answer is JSON, whose `text` is for the
//! model. The answer `{"elsewhere": true}` leaves a file that no agents share to the host.

use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use onepen_client::{Delivery, Details, MARK, Reply, Session, TOOLS, Tool, ToolCall};
use onepen_protocol::{Code, Refusal, WallMs};
use onepen_workspace::Workspace;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::agent::{Agent, not_stored};
use super::notebook::{self, Cell, CellEdit};
use super::proposal::{self, FileChange};
use super::take_back::TakeBack;
use crate::context::Context;
use crate::hook::Commands;
use crate::hook::call::ShownLines;
use crate::hook::edit_hooks::{after_host_ran_hooks, before_host_runs_hooks};
use crate::hook::log::notes;
use crate::hook::place::Place;
use crate::host::Hooks;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    /// Which of onepen's tools should the model not be offered?
    Hidden,
    /// Which program should stand in for the host's shell?
    Shell { configured: Option<String> },
    /// What would one of onepen's tools do to the files as they are now?
    Preview { tool: String, arguments: Value },
    #[serde(untagged)]
    OfAgent(AgentRequest),
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum AgentRequest {
    /// Makes the agent a session, and asks where its wake prompts will be left.
    Join,
    /// The adapter will make the write of this call, so the guard may let it pass.
    Announce {
        call: String,
        tool: String,
        path: String,
    },
    Read(ShownLines),
    /// The lines come with a prompt, so there is no result to put mail in.
    Attached(ShownLines),
    /// The model was told that the file cannot be read, which may be because it is gone.
    ReadFailed {
        path: String,
    },
    ReadCells {
        path: String,
        cells: Vec<Cell>,
        is_whole: bool,
    },
    Change {
        tool: String,
        arguments: Value,
    },
    EditCell(CellEdit),
    /// The user's hooks for this call of `tool` come next, and may write `path`.
    HooksBegin {
        call: String,
        tool: String,
        path: String,
    },
    HooksEnd {
        call: String,
    },
    /// The model does not have what it was shown.
    Forget,
    /// The conversation has lost these calls. What have its tools changed since the first?
    Rewound {
        calls: Vec<String>,
    },
    /// The changes from this moment on are to be gone, and those before it in place.
    TakeBack {
        since: Option<WallMs>,
        with_commands: bool,
    },
    /// What was taken back can no longer be asked for again.
    KeepTakenBack,
}

pub fn serve(
    host: &dyn Hooks,
    commands: &dyn Commands,
    mut call: ToolCall,
    folder: &Path,
    agent: impl FnOnce() -> Result<Arc<Mutex<Agent>>, Refusal>,
) -> Result<Reply, Refusal> {
    call.until_placed = None;
    let request = serde_json::from_value(call.arguments.take()).map_err(|error| {
        Code::InvalidArgument.refuse(
            format!("onepen does not understand its adapter in this host: {error}."),
            "Ask the user to run `onepen setup`, and to restart the agent.",
        )
    })?;
    let home = Workspace::discover(folder)?;
    match request {
        Request::Hidden => {
            // Hosts' own tools cannot read a file in an encoding that only the settings know.
            let keeps_basics = home.settings()?.declares_encodings();
            let is_kept =
                |tool: &Tool| keeps_basics && matches!(tool.name, "read" | "edit" | "write");
            let hidden = TOOLS.iter().filter(|tool| tool.is_file_tool() && !is_kept(tool));
            Ok(answer(json!({"tools": hidden.map(|tool| tool.name).collect::<Vec<_>>()})))
        }
        Request::Shell { configured } => {
            let wrapper =
                Context::new(home).and_then(|cx| host.shell_wrapper(&cx, configured.as_deref()));
            let wrapper = wrapper.map_err(not_stored)?;
            Ok(answer(json!({"wrapper": wrapper.as_deref().and_then(Path::to_str)})))
        }
        Request::Preview { tool, arguments } => {
            let is_elsewhere = matches!(
                Place::of_all(&home, folder, &files(&tool, &arguments)?)?,
                Place::Unshared
            );
            let changes = proposal::propose(folder, &tool, &arguments, is_elsewhere)?;
            let files: Vec<_> =
                changes.iter().map(|change| change.describe(is_elsewhere)).collect();
            Ok(answer(json!({"elsewhere": is_elsewhere, "files": files})))
        }
        Request::OfAgent(request) => {
            Adapter { host, commands, agent: agent()?, home, folder }.serve(request, call)
        }
    }
}

struct Adapter<'a> {
    host: &'a dyn Hooks,
    commands: &'a dyn Commands,
    agent: Arc<Mutex<Agent>>,
    home: Workspace,
    folder: &'a Path,
}

impl Adapter<'_> {
    fn serve(&self, request: AgentRequest, mut call: ToolCall) -> Result<Reply, Refusal> {
        let files = match &request {
            AgentRequest::Read(ShownLines { path, .. })
            | AgentRequest::Attached(ShownLines { path, .. })
            | AgentRequest::ReadFailed { path }
            | AgentRequest::ReadCells { path, .. }
            | AgentRequest::EditCell(CellEdit { notebook_path: path, .. }) => vec![path.clone()],
            AgentRequest::Change { tool, arguments } => files(tool, arguments)?,
            _ => Vec::new(),
        };
        let place = Place::of_all(&self.home, self.folder, &files)?;
        let mut agent = self.agent.lock();
        let session = match place {
            Place::Unshared => return Ok(answer(json!({"elsewhere": true}))),
            Place::Here if files.is_empty() => agent.session.clone(),
            Place::Here => agent.at_work(),
            Place::Other(workspace) => agent.session_in(workspace.root()),
        };
        let (log, cells, id) = (agent.log.clone(), agent.cells.clone(), agent.id().to_owned());
        let response_began = agent.response_began();
        drop(agent);
        let take_back = TakeBack { workspace: &self.home, session: &id, log: &log };
        match request {
            AgentRequest::Join => {
                session.connect()?;
                Ok(answer(json!({"wakeFile": log.note(notes::WAKE, "").to_string_lossy()})))
            }
            AgentRequest::Announce { call, tool, path } => {
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
                log.leave(notes::ANNOUNCED, &call, &now.as_millis().to_string())
                    .map_err(not_stored)?;
                let place = Place::of_all(&self.home, self.folder, &[path])?;
                Ok(answer(json!({
                    "isShared": !matches!(place, Place::Unshared),
                    "hasHooks": self.host.runs_hooks_after(&tool, self.folder),
                })))
            }
            AgentRequest::Read(ShownLines { path, first, lines }) => {
                Ok(with_mail(&session, session.note_read(&call, &path, first, &lines)?))
            }
            AgentRequest::Attached(ShownLines { path, first, lines }) => {
                session.note_read(&call, &path, first, &lines).map(|_| answer(json!({})))
            }
            AgentRequest::ReadFailed { path } => {
                session.note_read(&call, &path, 1, &[]).map(|_| answer(json!({})))
            }
            AgentRequest::ReadCells { path, cells: shown, is_whole } => {
                notebook::note_read(&session, &call, &cells, &path, shown, is_whole)?;
                Ok(with_mail(&session, None))
            }
            AgentRequest::Change { tool, arguments } => {
                // A read in the same response has not shaped the text that replaces the file.
                if tool == "write" {
                    call.made = response_began.unwrap_or(call.made);
                }
                (call.tool, call.arguments, call.with_texts) = (tool, arguments, true);
                Ok(outcome(session.call(call), Value::Null))
            }
            AgentRequest::EditCell(edit) => {
                let (reply, cell) = notebook::edit(&session, &call, &cells, &edit)?;
                Ok(outcome(reply, cell))
            }
            AgentRequest::HooksBegin { call, tool, path } => {
                // The host's hook after the call settles what is open under the call's own id.
                let mut event = self.agent.lock().event(&format!("hooks of {call}"));
                (event.tool_name, event.tool_input) = (format!("hooks after {tool}"), json!(path));
                let lines = before_host_runs_hooks(self.host, self.commands, &event);
                Ok(answer(json!({"lines": lines.map_err(not_stored)?})))
            }
            AgentRequest::HooksEnd { call } => {
                let event = self.agent.lock().event(&format!("hooks of {call}"));
                let lines = after_host_ran_hooks(self.host, self.commands, &event);
                Ok(answer(json!({"lines": lines.map_err(not_stored)?})))
            }
            AgentRequest::Forget => {
                self.agent.lock().forget();
                Ok(answer(json!({})))
            }
            AgentRequest::Rewound { calls } => {
                self.agent.lock().forget();
                let times =
                    calls.iter().filter_map(|call| log.look(notes::ANNOUNCED, call)?.parse().ok());
                let Some(since) = times.min() else { return Ok(answer(json!({}))) };
                Ok(answer(json!({"since": since, "changes": take_back.describe(since)?})))
            }
            AgentRequest::TakeBack { since, with_commands } => {
                self.agent.lock().forget();
                Ok(answer(json!(take_back.run(since, with_commands)?)))
            }
            AgentRequest::KeepTakenBack => take_back.keep().map(|()| answer(json!({}))),
        }
    }
}

fn files(tool: &str, arguments: &Value) -> Result<Vec<String>, Refusal> {
    Tool::named(tool).map_or(Ok(Vec::new()), |tool| tool.files(arguments))
}

fn answer(value: Value) -> Reply {
    Reply {
        text: value.to_string(),
        code: None,
        details: Details::None,
        delivery: Delivery::default(),
    }
}

fn with_mail(session: &Session, notice: Option<String>) -> Reply {
    let (mail, delivery) = session.mail().map(|mail| (mail.text, mail.delivery)).unzip();
    let lines: Vec<_> =
        notice.map(|notice| format!("{MARK} {notice}")).into_iter().chain(mail).collect();
    Reply { delivery: delivery.unwrap_or_default(), ..answer(json!({"text": lines.join("\n")})) }
}

/// A tool's reply, with the files that it changed. A refusal stays as it is.
fn outcome(reply: Reply, cell: Value) -> Reply {
    let Details::Changed(changed) = reply.details else { return reply };
    let describe = |file: onepen_client::ChangedFile| {
        let (before, after) =
            file.texts.map(|texts| (texts.before, texts.after)).unwrap_or_default();
        FileChange { path: file.path, moved_to: None, before, after }.describe(false)
    };
    let files: Vec<_> = changed.into_iter().map(describe).collect();
    Reply {
        delivery: reply.delivery,
        ..answer(json!({"text": reply.text, "files": files, "cell": cell}))
    }
}
