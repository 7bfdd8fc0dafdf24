//! `onepen bridge`: the sessions of one host's process, served to its plugin as lines of JSON.
//!
//! A request is `{"id", "op", …}`, and its reply `{"id", "ok"}` or `{"id", "refusal"}`. Requests run
//! side by side, so the plugin waits for a reply where order matters. Plugin and bridge come from
//! one binary, and this format is private to the two.

mod agent;
mod offer;
mod reply;
mod scope;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::{panic, process, thread};

use anyhow::{Context, Result};
use onepen_client::Cancel;
use onepen_hosts::PLUGINS;
use onepen_protocol::frame::{Frame, next_frame};
use onepen_protocol::session::State;
use onepen_protocol::{Code, Refusal, limits};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use agent::{Agent, Answer, Trust};
use scope::Scope;

/// Serve a host's plugin, which starts this itself
#[derive(clap::Args)]
pub struct Args {
    /// The host that has loaded the plugin
    #[arg(long, default_value = "dsh")]
    host: String,
    /// Protect only the projects that `onepen setup` was run in
    #[arg(long)]
    set_up: bool,
    /// Print the path of the plugin, and serve nothing
    #[arg(long)]
    unpack: bool,
    /// Print what the plugin adds for an agent in this folder, and serve nothing
    #[arg(long, value_name = "FOLDER")]
    offer: Option<PathBuf>,
    /// With --offer: also say which of these tools are denied
    #[arg(requires = "offer")]
    tools: Vec<String>,
}

#[derive(Deserialize)]
struct Request {
    id: u64,
    /// The id of the `join` that made the session.
    session: Option<u64>,
    #[serde(flatten)]
    op: Op,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
enum Op {
    /// Cancels the request with this id, and has no reply of its own.
    Cancel,
    /// May the host's own file service write here?
    HostWrite {
        path: PathBuf,
    },
    /// May this tool run, for no agent?
    HostTool {
        tool: String,
    },
    Join {
        folder: PathBuf,
        agent: String,
        parent: Option<String>,
    },
    Leave,
    SetState {
        state: State,
    },
    /// `cut` holds the ids of the calls whose replies the model no longer has whole.
    ModelRequest {
        cut: Vec<u64>,
    },
    Mail,
    /// The prompt with which to wake the idle agent, if something calls for that now.
    Wake,
    Prompted {
        text: String,
    },
    /// Is this file onepen's to read or write, or the host's?
    Handles {
        path: String,
        writes: bool,
    },
    Call {
        tool: String,
        arguments: Value,
    },
    /// The words to put before a shell command. `label` is the command as the model wrote it.
    Shell {
        label: String,
        background: bool,
    },
    /// Checkpoints the tree for an allowed tool, and names the command to settle.
    Admit {
        tool: String,
        trust: Trust,
        #[serde(default)]
        input: Value,
    },
    /// `passed` is given for a shell command that has ended by itself.
    Settle {
        command: u64,
        passed: Option<bool>,
    },
}

struct Bridge {
    scope: Scope,
    agents: Mutex<HashMap<u64, Arc<Agent>>>,
    running: Mutex<HashMap<u64, Cancel>>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let plugin = PLUGINS.iter().find(|plugin| plugin.host == args.host);
    let plugin = plugin.context("that host has no plugin")?;
    let scope = Scope { plugin, only_set_up: args.set_up };
    if args.unpack {
        println!("{}", plugin.unpack()?.display());
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(folder) = args.offer {
        println!("{}", offer::offer(&scope, &folder, &args.tools)?);
        return Ok(ExitCode::SUCCESS);
    }
    // A request whose thread died would never be answered. The plugin does hear of an exit.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
    let bridge = Arc::new(Bridge { scope, agents: Mutex::default(), running: Mutex::default() });
    let mut input = io::stdin().lock();
    loop {
        match next_frame(&mut input, limits::FRAME_BYTES)? {
            Frame::Line(line) => match serde_json::from_slice(&line) {
                Ok(request) => bridge.start(request),
                // JavaScript's strings can hold half a surrogate pair, which is no text.
                Err(error) => refuse_unread(
                    &line,
                    Code::InvalidArgument.refuse(
                        format!("The call is not well formed: {error}."),
                        "Correct it, and call again.",
                    ),
                )?,
            },
            Frame::TooLong(start) => {
                let message = format!("The call has over {} bytes.", limits::FRAME_BYTES);
                refuse_unread(&start, Code::TooLarge.refuse(message, "Split it."))?;
                input.skip_until(b'\n')?;
            }
            Frame::End => break,
        }
    }
    // Requests still running are not waited for: nobody is left to hear their replies.
    bridge.agents.lock().values().for_each(|agent| agent.session.close());
    Ok(ExitCode::SUCCESS)
}

impl Bridge {
    fn start(self: &Arc<Self>, request: Request) {
        let id = request.id;
        if matches!(request.op, Op::Cancel) {
            return self.running.lock().get(&id).into_iter().for_each(Cancel::cancel);
        }
        let cancel = Cancel::default();
        self.running.lock().insert(id, cancel.clone());
        let bridge = Arc::clone(self);
        thread::spawn(move || {
            let answer = bridge.answer(request, cancel);
            bridge.running.lock().remove(&id);
            let sent = match answer {
                Ok((ok, Some(delivery))) => delivery.send(|| send(&json!({"id": id, "ok": ok}))),
                Ok((ok, None)) => send(&json!({"id": id, "ok": ok})),
                Err(error) => send(&json!({"id": id, "refusal": format!("{error:#}")})),
            };
            // That happens only when the host has gone, and then the input ends too.
            if let Err(error) = sent {
                tracing::debug!(%error, "a reply to the plugin was not sent");
            }
        });
    }

    fn answer(&self, Request { id, session, op }: Request, cancel: Cancel) -> Result<Answer> {
        let agent = || {
            let agent = session.and_then(|key| self.agents.lock().get(&key).cloned());
            agent.context("The agent's session has ended.")
        };
        let ok = match op {
            Op::Cancel => Value::Null,
            Op::HostWrite { path } => json!(self.scope.permit_host_write(&path)?),
            Op::HostTool { tool } => json!(self.scope.permit_host_tool(&tool)?),
            Op::Join { folder, .. } if !self.scope.covers(&folder)? => Value::Null,
            Op::Join { folder, agent, parent } => {
                let agent = Agent::join(self.scope.plugin, folder, agent, parent)?;
                self.agents.lock().insert(id, Arc::new(agent));
                json!(id)
            }
            Op::Leave => {
                agent()?.session.close();
                self.agents.lock().retain(|&key, _| Some(key) != session);
                Value::Null
            }
            Op::SetState { state } => json!(agent()?.session.set_state(state)?),
            Op::ModelRequest { cut } => json!(agent()?.model_request(&cut)),
            Op::Mail => match agent()?.session.mail() {
                Some(mail) => return Ok((json!(mail.text), Some(mail.delivery))),
                None => Value::Null,
            },
            Op::Prompted { text } => json!(agent()?.prompted(&text)?),
            Op::Wake => json!(agent()?.session.wake_prompt()?),
            Op::Handles { path, writes } => json!(agent()?.handles(&path, writes)?),
            Op::Call { tool, arguments } => return Ok(agent()?.call(id, tool, arguments, cancel)),
            Op::Shell { label, background } => agent()?.shell_wrapper(&label, background)?,
            Op::Admit { tool, trust, input } => agent()?.admit(id, &tool, trust, &input)?,
            Op::Settle { command, passed } => json!(agent()?.settle(command, passed)?),
        };
        Ok((ok, None))
    }
}

/// Answers a request that cannot be parsed, by the id with which the plugin starts every line.
fn refuse_unread(line: &[u8], refusal: Refusal) -> io::Result<()> {
    let rest = line.strip_prefix(b"{\"id\":").unwrap_or_default();
    let digits = rest.split(|byte| !byte.is_ascii_digit()).next().unwrap_or_default();
    let id = serde_json::from_slice::<u64>(digits).ok();
    send(&json!({"id": id, "refusal": refusal.to_string()}))
}

fn send(reply: &Value) -> io::Result<()> {
    io::stdout().lock().write_all(format!("{reply}\n").as_bytes())
}
