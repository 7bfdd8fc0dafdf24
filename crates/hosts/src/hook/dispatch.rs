//! Reads one event, and does what its moment calls for.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use onepen_client::{MARK, task_of};

use super::call::ADAPTER_TOOL;
use super::deadline::{DENIED, failure};
use super::event::{Answer, Decision, Event, Moment};
use super::invocation::{Commands, Hook};
use super::log::{HookLog, Step, notes};
use super::rewind::NEW_TURN;
use crate::host::Host;

/// Answers the event on stdin.
pub fn run(host: &dyn Host, commands: &dyn Commands) -> Result<ExitCode> {
    let host = host.hooks().context("this host has no hooks")?;
    let mut event = match read_event() {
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
    let answer = host.interpret(&mut event, moment);
    let answer = match answer.and_then(|moment| Hook::new(host, commands, &event)?.answer(moment)) {
        Ok(answer) => answer,
        Err(error) if guards => Answer::decide(Decision::Deny(failure(error).to_string())),
        Err(error) => Answer { for_user: vec![format!("onepen: {error:#}")], ..Answer::default() },
    };
    writeln!(io::stdout(), "{}", host.render(&event, &answer))?;
    Ok(ExitCode::SUCCESS)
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

impl Hook<'_> {
    fn answer(&self, moment: Moment) -> Result<Answer> {
        if self.event.tool_name.strip_prefix(self.host.prefix()) == Some(ADAPTER_TOOL) {
            // It is no step of the agent's, which may well be idle.
            return Ok(match moment {
                Moment::BeforeTool => Answer::decide(self.host.permit_adapter(self.event)),
                _ => Answer::default(),
            });
        }
        match moment {
            Moment::Begins => {
                // A conversation also begins anew after it is cleared, compacted or resumed.
                self.forget()?;
                self.log.take(notes::LENGTH, "");
                HookLog::prune()?;
                Ok(Answer::tell(Vec::from_iter(self.host.briefing())))
            }
            Moment::TurnBegins => {
                self.note_prompt()?;
                self.log.leave(NEW_TURN, "", "")?;
                self.log.record(Step::Runs)?;
                Ok(Answer::tell([self.settle_the_rest(), self.mail()].concat()))
            }
            Moment::BeforeTool => {
                self.log.record(Step::Runs)?;
                self.guard()
            }
            Moment::ToolApproved => self.checkpoint(self.event.sort()),
            Moment::AfterTool => {
                self.log.record(Step::Runs)?;
                if let Some(shown) = self.host.shown_lines(self.event) {
                    self.log.leave(
                        notes::READ,
                        &self.event.call(),
                        &serde_json::to_string(&shown)?,
                    )?;
                    self.log.record(Step::HasRead)?;
                }
                let said = self.run_user_hooks()?;
                Ok(Answer::tell([said, self.settle_and_explain()].concat()))
            }
            Moment::AwaitsApproval if self.host.needs_no_approval(self.event)? => {
                Ok(Answer::decide(Decision::Allow))
            }
            Moment::AwaitsApproval => {
                self.log.record(Step::AwaitsApproval).map(|()| Answer::default())
            }
            Moment::BeforeModel => match self.host.summary(self.event) {
                Some(summary) if self.log.look("summary", summary).is_none() => {
                    self.forget()?;
                    self.log.take(notes::LENGTH, "");
                    self.log.leave("summary", summary, "").map(|()| Answer::default())
                }
                _ if self.was_rewound()? => {
                    self.forget()?;
                    let text = "onepen: A rewind takes back no change of a file. `onepen log` lists \
                                them, and `onepen undo` takes one back.";
                    Ok(Answer { for_user: vec![text.into()], ..Answer::default() })
                }
                _ => Ok(Answer::default()),
            },
            Moment::Compacts => self.forget().map(|()| Answer::default()),
            Moment::TurnEnds | Moment::Ends => {
                if moment == Moment::Ends {
                    // They hold files' text.
                    self.log.take_all(notes::READ);
                }
                self.log.record(if moment == Moment::Ends { Step::Ends } else { Step::Idles })?;
                Ok(Answer { for_user: self.settle_the_rest(), ..Answer::default() })
            }
        }
    }

    fn forget(&self) -> Result<()> {
        self.log.take_all(notes::READ);
        self.log.record(Step::Forgets)
    }

    /// A turn that onepen has begun, to wake the agent, is not the user's.
    fn note_prompt(&self) -> Result<()> {
        self.log.take(notes::WAKE, "");
        let prompt = self.host.prompt(self.event);
        if prompt.contains(MARK) {
            return Ok(());
        }
        if let Some(task) = task_of(prompt)
            && self.log.look(notes::TASK, "").is_none()
        {
            self.log.leave(notes::TASK, "", &task)?;
        }
        self.log.record(Step::Prompted)
    }
}
