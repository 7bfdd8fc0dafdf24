//! Reads one event, and does what its moment calls for.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};

use super::deadline::{DENIED, failure};
use super::event::{Answer, Decision, Event, Moment};
use super::invocation::{Commands, Hook};
use super::log::{HookLog, Step};
use crate::host::Host;

/// Answers the event on stdin.
pub fn run(host: &dyn Host, commands: &dyn Commands) -> Result<ExitCode> {
    let host = host.hooks().context("this host has no hooks")?;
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
    let answer = match Hook::new(host, commands, &event).and_then(|hook| hook.answer(moment)) {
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
        match moment {
            Moment::Begins => {
                // A conversation also begins anew after it is cleared, compacted or resumed.
                self.log.record(Step::Forgets)?;
                HookLog::prune()?;
                Ok(Answer::tell(vec![self.briefing()]))
            }
            Moment::TurnBegins => {
                self.log.record(Step::Runs)?;
                Ok(Answer::tell([self.settle_the_rest(), self.mail()].concat()))
            }
            Moment::BeforeTool => {
                self.log.record(Step::Runs)?;
                self.guard()
            }
            Moment::ToolApproved => self.checkpoint(),
            Moment::AfterTool => {
                self.log.record(Step::Runs)?;
                Ok(Answer::tell(self.settle()))
            }
            Moment::AwaitsApproval => self.only_record(Step::AwaitsApproval),
            Moment::BeforeModel => match self.host.summary(self.event) {
                Some(summary) if self.log.look("summary", summary).is_none() => {
                    self.log.record(Step::Forgets)?;
                    self.log.leave("summary", summary, "").map(|()| Answer::default())
                }
                _ => Ok(Answer::default()),
            },
            Moment::Compacts => self.only_record(Step::Forgets),
            Moment::TurnEnds | Moment::Ends => {
                self.log.record(if moment == Moment::Ends { Step::Ends } else { Step::Idles })?;
                Ok(Answer { for_user: self.settle_the_rest(), ..Answer::default() })
            }
        }
    }

    fn only_record(&self, step: Step) -> Result<Answer> {
        self.log.record(step).map(|()| Answer::default())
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
