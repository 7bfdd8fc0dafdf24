//! `onepen hook`: what a host runs around each tool call and turn.
//!
//! A failure before a tool call denies the call. Only a command's checkpoint, its settling and
//! the mail talk to the coordinator, so the other calls cost little more than this process's start.

mod command;
mod event;
mod guard;
mod line;
mod mail;

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use onepen_client::Tool;
use onepen_protocol::session::{Role, Who};
use onepen_protocol::{Code, Refusal};
use onepen_workspace::Workspace;
use serde_json::Value;

use super::trail::{Step, Trail};
use super::{HOSTS, Host, host_parser};
pub use event::{Answer, Decision, Event, Moment};
pub use guard::{Kind, STAMP, Target, not_permitted};
pub use line::{shell_line, try_line};

/// How long a host is told to wait for a hook, which the first checkpoint of a huge tree may need.
pub const TIMEOUT: Duration = Duration::from_secs(300);
/// Most hosts run the tool when a hook times out, so the hook gives up first, and denies.
const GIVE_UP: Duration = Duration::from_secs(280);
/// The exit status by which a hook denies a call in every host.
const DENIED: u8 = 2;

/// A host that is guarded by hooks.
pub trait Hooks: Host {
    /// The events to hook, by the host's names.
    fn moments(&self) -> &'static [(&'static str, Moment)];

    /// What the host puts before the names of onepen's tools.
    fn prefix(&self) -> &'static str;

    /// What a tool other than onepen's can do.
    fn kind(&self, event: &Event) -> Kind;

    /// What the host's own modes and rules say to one of onepen's tools touching `targets`.
    fn permit(&self, event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision>;

    /// The folder in which the host started `onepen mcp`.
    fn project(&self, event: &Event) -> PathBuf {
        event.cwd.clone()
    }

    /// Whether MCP calls say nothing of their caller, so that the hook must add it.
    fn needs_stamp(&self) -> bool {
        true
    }

    /// Whether a command's checkpoint is taken later, once the host has approved the command.
    fn checkpoints_later(&self, _hook: &Hook) -> Result<bool> {
        Ok(false)
    }

    /// Before a model request: the summary that stands for compacted turns, if there is one.
    fn summary<'a>(&self, _event: &'a Event) -> Option<&'a str> {
        None
    }

    fn render(&self, event: &Event, answer: &Answer) -> Value {
        answer.to_json(event)
    }
}

/// Answer one event of an agent host; `run` and `setup` make hosts call this
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[arg(value_parser = host_parser())]
    host: &'static dyn Host,
    /// Run this script of Claude Code's as the command that the last hook announced
    #[arg(long, value_name = "SCRIPT", allow_hyphen_values = true)]
    wrap: Option<std::ffi::OsString>,
}

impl Args {
    /// This process's arguments, if they are just `hook HOST`. That runs around every tool call, so
    /// it does not wait for the parser of every command to be built.
    pub fn if_plain() -> Option<Self> {
        let [_, command, name] = <[_; 3]>::try_from(Vec::from_iter(std::env::args_os())).ok()?;
        let host = *HOSTS.iter().find(|host| command == "hook" && name == host.name())?;
        Some(Self { host, wrap: None })
    }
}

/// One run of a hook.
pub struct Hook<'a> {
    host: &'a dyn Hooks,
    pub event: &'a Event,
    pub workspace: Workspace,
    pub who: Who,
    trail: Trail,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(script) = args.wrap {
        return super::claude::wrap(script);
    }
    let host = args.host.hooks().context("this host has no hooks")?;
    let event = match read_event() {
        Ok(event) => event,
        Err(error) => {
            eprintln!("{}", failure(error));
            return Ok(ExitCode::from(DENIED));
        }
    };
    let Some(&(_, moment)) = host.moments().iter().find(|(name, _)| *name == event.name) else {
        return Ok(ExitCode::SUCCESS);
    };
    let guards = matches!(moment, Moment::BeforeTool | Moment::ToolApproved);
    let answer = match Hook::new(host, &event).and_then(|hook| hook.answer(moment)) {
        Ok(answer) => answer,
        Err(error) if guards => Answer::decide(Decision::Deny(failure(error).to_string())),
        Err(error) => Answer { for_user: vec![format!("onepen: {error:#}")], ..Answer::default() },
    };
    writeln!(io::stdout(), "{}", host.render(&event, &answer))?;
    Ok(ExitCode::SUCCESS)
}

/// From now on, a hook that takes too long denies the call.
fn give_up_in_time() {
    thread::spawn(|| {
        thread::sleep(GIVE_UP);
        eprintln!("{}", failure(anyhow::anyhow!("no answer after {} s", GIVE_UP.as_secs())));
        std::process::exit(DENIED.into());
    });
}

fn read_event() -> Result<Event> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let event: Event = serde_json::from_slice(&input).context("the host's event is unreadable")?;
    ensure!(
        !event.name.is_empty() && !event.session_id.is_empty(),
        "the event has no name or session"
    );
    Ok(event)
}

fn failure(error: anyhow::Error) -> Refusal {
    error.downcast().unwrap_or_else(|error| {
        Code::UnmediatedWriteDenied.refuse(
            format!("onepen's guard failed, so the call is denied: {error:#}."),
            "Ask the user to run `onepen doctor`.",
        )
    })
}

impl<'a> Hook<'a> {
    fn new(host: &'a dyn Hooks, event: &'a Event) -> Result<Self> {
        let workspace = Workspace::discover(&host.project(event))?;
        let (who, trail) = (event.who(host.name()), Trail::of(event.agent())?);
        Ok(Self { host, event, workspace, who, trail })
    }

    fn role(&self) -> Role {
        Role::For { who: self.who.clone() }
    }

    fn answer(&self, moment: Moment) -> Result<Answer> {
        match moment {
            Moment::Begins => {
                // A conversation also begins anew after it is cleared, compacted or resumed.
                self.trail.record(Step::Forgets)?;
                Trail::prune()?;
                Ok(Answer::tell(vec![self.briefing()]))
            }
            Moment::TurnBegins => {
                self.trail.record(Step::Runs)?;
                Ok(Answer::tell([self.settle_the_rest(), self.mail()].concat()))
            }
            Moment::BeforeTool => {
                self.trail.record(Step::Runs)?;
                self.guard()
            }
            Moment::ToolApproved => self.checkpoint(),
            Moment::AfterTool => {
                self.trail.record(Step::Runs)?;
                Ok(Answer::tell(self.settle()))
            }
            Moment::AwaitsApproval => self.only_record(Step::AwaitsApproval),
            Moment::BeforeModel => match self.host.summary(self.event) {
                Some(summary) if self.trail.look("summary", summary).is_none() => {
                    self.trail.record(Step::Forgets)?;
                    self.trail.leave("summary", summary, "").map(|()| Answer::default())
                }
                _ => Ok(Answer::default()),
            },
            Moment::Compacts => self.only_record(Step::Forgets),
            Moment::TurnEnds | Moment::Ends => {
                self.trail.record(if moment == Moment::Ends { Step::Ends } else { Step::Idles })?;
                Ok(Answer { for_user: self.settle_the_rest(), ..Answer::default() })
            }
        }
    }

    fn only_record(&self, step: Step) -> Result<Answer> {
        self.trail.record(step).map(|()| Answer::default())
    }

    fn briefing(&self) -> String {
        let prefix = self.host.prefix();
        format!(
            "Other agents share this checkout through onepen. Read its files with {prefix}read, and \
             change them with {prefix}edit, {prefix}apply_patch or {prefix}write. The built-in file \
             writers are denied here, and a built-in read does not count as having read a file. Use \
             the shell as usual; what a command drops of another agent's work is put back."
        )
    }
}
