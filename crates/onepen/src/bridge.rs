//! `onepen bridge`: the sessions of one dsh process, served to its plugin as lines of JSON.
//!
//! A request is `{"id", "op", …}`, and its reply `{"id", "ok"}` or `{"id", "refusal"}`. Requests run
//! side by side, so the plugin waits for a reply where order matters. Plugin and bridge come from
//! one binary, and this format is private to the two.

mod agent;
mod scope;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::{panic, process, thread};

use anyhow::{Context, Result};
use onepen_client::{Access, Cancel, Delivery, INSTRUCTIONS, TOOLS, Tool};
use onepen_hosts::dsh;
use onepen_protocol::frame::{Frame, next_frame};
use onepen_protocol::session::State;
use onepen_protocol::{Code, Refusal, limits};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use agent::Agent;
use scope::Scope;

/// Serve the dsh plugin, which starts this itself
#[derive(clap::Args)]
pub struct Args {
    /// Protect only the projects that `onepen setup dsh` was run in
    #[arg(long)]
    set_up: bool,
    /// Print the path of the plugin, and serve nothing
    #[arg(long)]
    unpack: bool,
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
    Hello,
    /// Cancels the request with this id, and has no reply of its own.
    Cancel,
    /// May dsh's own file service write here?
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
    /// Is this call for dsh's own tool, and which files would it write?
    Route {
        tool: String,
        arguments: Value,
        /// The agent has left the folder that it joined from.
        moved: bool,
    },
    Call {
        tool: String,
        arguments: Value,
    },
    /// The words to put before a shell command. `label` is the command as the model wrote it.
    Shell {
        label: String,
    },
    Allows {
        tool: String,
    },
    /// Checkpoints the tree for an allowed tool, and names the command to settle.
    Admit {
        tool: String,
    },
    Settle {
        command: u64,
    },
}

/// A reply, with the receipts and mail that count once it is sent.
type Answer = (Value, Option<Delivery>);

struct Bridge {
    scope: Scope,
    agents: Mutex<HashMap<u64, Arc<Agent>>>,
    running: Mutex<HashMap<u64, Cancel>>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.unpack {
        println!("{}", dsh::unpack()?.display());
        return Ok(ExitCode::SUCCESS);
    }
    // A request whose thread died would never be answered. The plugin does hear of an exit.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
    let bridge = Arc::new(Bridge {
        scope: if args.set_up { Scope::SetUp } else { Scope::Everywhere },
        agents: Mutex::default(),
        running: Mutex::default(),
    });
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
            // A reply can only fail to go out when dsh has gone, and then the input ends too.
            let _ = match answer {
                Ok((ok, Some(delivery))) => delivery.send(|| send(&json!({"id": id, "ok": ok}))),
                Ok((ok, None)) => send(&json!({"id": id, "ok": ok})),
                Err(error) => send(&json!({"id": id, "refusal": format!("{error:#}")})),
            };
        });
    }

    fn answer(&self, Request { id, session, op }: Request, cancel: Cancel) -> Result<Answer> {
        let agent = || {
            let agent = session.and_then(|key| self.agents.lock().get(&key).cloned());
            agent.context("The agent's session has ended.")
        };
        let ok = match op {
            Op::Hello => {
                let tools: Vec<_> = TOOLS.iter().map(describe).collect();
                json!({"tools": tools, "instructions": INSTRUCTIONS})
            }
            Op::Cancel => Value::Null,
            Op::HostWrite { path } => json!(self.scope.permit_host_write(&path)?),
            Op::HostTool { tool } => json!(self.scope.permit_host_tool(&tool)?),
            Op::Join { folder, .. } if !self.scope.covers(&folder)? => Value::Null,
            Op::Join { folder, agent, parent } => {
                let agent = Agent::join(folder, agent, parent)?;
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
            Op::Route { tool, arguments, moved } => agent()?.route(&tool, &arguments, moved)?,
            Op::Call { tool, arguments } => return Ok(agent()?.call(id, tool, arguments, cancel)),
            Op::Shell { label } => json!(agent()?.shell_wrapper(&label)?),
            Op::Allows { tool } => json!(agent()?.allows(&tool)),
            Op::Admit { tool } => json!(agent()?.admit(id, &tool).map(|()| id)?),
            Op::Settle { command } => json!(agent()?.settle(command)?),
        };
        Ok((ok, None))
    }
}

fn describe(tool: &Tool) -> Value {
    let access = match tool.access {
        Access::Reads => "reads",
        Access::Coordinates => "coordinates",
        Access::Writes => "writes",
    };
    json!({"name": tool.name, "description": tool.summary, "parameters": tool.schema(), "access": access})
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
