//! `claim_files`, `release_files` and `wait`.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    claim::{CancelWait, ClaimFiles, Claimed, Keep, ReleaseFiles, WaitFor, Waited},
    limits::{CLAIM_PATHS, PLACE_KEPT, WAIT_SLICE},
    session::Heartbeat,
};
use onepen_workspace::{LastLink, OrLog};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Arguments, Context, Route};
use crate::{
    Progress,
    claims::RunPeriod,
    new_id,
    words::list,
    workspace_session::{WorkspaceSession, stopped_running},
};

/// Ends before the minute after which several hosts give up on a tool call.
const WAIT_SECONDS_DEFAULT: f64 = 50.0;
/// No claim outlasts this without its holder being at work.
const WAIT_SECONDS_MAX: usize = 3_600;

/// A request for claims, tied to the period of running in which it was made.
struct ClaimRequest {
    workspace: Arc<WorkspaceSession>,
    request: ClaimFiles,
    period: RunPeriod,
}

impl ClaimRequest {
    /// Hands the request to `then`, after the session's earlier calls on its paths and before the later.
    fn make<T>(
        context: &Context,
        spelled: &[String],
        then: impl FnOnce(Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        check_count(spelled)?;
        let mut route = Route::new(context);
        let paths = spelled.iter().map(|path| route.path(path, LastLink::Follow));
        let paths: Vec<_> = paths.collect::<Result<_, _>>()?;
        let workspace = route.workspace()?;
        paths.iter().try_for_each(|path| check_no_pattern(&workspace, path))?;
        let period = workspace.claims.lock().period();
        let _turn =
            (!paths.is_empty()).then(|| context.take_turn(&workspace, &paths)).transpose()?;
        context.let_later_calls_start();
        let execution = workspace.ask(&Heartbeat {}, &context.call.cancel)?;
        let request = ClaimFiles {
            request_id: new_id(),
            paths,
            reason: None,
            ttl_seconds: None,
            execution_epoch: Some(execution.execution_epoch),
        };
        let claim = Self { workspace: workspace.clone(), request, period };
        claim.check_wanted(context)?;
        then(claim)
    }

    fn check_wanted(&self, context: &Context) -> Result<(), Refusal> {
        context.call.cancel.check()?;
        if self.workspace.claims.lock().period() == self.period {
            Ok(())
        } else {
            Err(stopped_running())
        }
    }

    /// Takes a grant up, or gives it back if the model will never hear of it.
    fn won(&self, context: &Context, claimed: &Claimed) -> Result<Answer, Refusal> {
        let workspace = &self.workspace;
        let paths = || claimed.claims.iter().map(|fence| &fence.path);
        if !claimed.active {
            return Err(Code::LeaseExpired
                .refuse("The claim ended before its reply arrived.", "Claim again."));
        }
        if let Err(refusal) =
            context.call.cancel.check().and_then(|()| workspace.accept(self.period, claimed))
        {
            let new: Vec<_> =
                paths().filter(|path| !workspace.claims.lock().holds(path)).cloned().collect();
            if !new.is_empty() {
                // If this fails, the claims still expire.
                workspace
                    .link
                    .tell(&ReleaseFiles { paths: Some(new) })
                    .or_log("claims were not released");
            }
            return Err(refusal);
        }
        context.session.resume_renewal();
        let renews = workspace.link.last_welcome().is_some_and(|welcome| welcome.auto_renew);
        Ok(Answer::text(format!(
            "Claimed {} for {} s{}. Call `release_files` when you are done.",
            list(paths().map(|path| workspace.show(path))),
            claimed.ttl_seconds,
            if renews { ", renewed while you work" } else { "" },
        )))
    }
}

/// A pattern would claim a file of that very name, and so protect nothing. Brackets are left alone,
/// since web frameworks name files with them.
fn check_no_pattern(workspace: &WorkspaceSession, path: &WorkspacePath) -> Result<(), Refusal> {
    let mut place = workspace.link.workspace().root().to_owned();
    for name in path.names() {
        place.push(name);
        let is_pattern = name.contains(['*', '?']) || name.contains('{') && name.contains(',');
        if is_pattern && place.symlink_metadata().is_err() {
            return Err(Code::InvalidArgument.refuse(
                format!("{} looks like a pattern, and claims take none.", workspace.show(path)),
                "Name each file, or their folder, which covers all below it.",
            ));
        }
    }
    Ok(())
}

fn check_count(paths: &[String]) -> Result<(), Refusal> {
    Refusal::check_limit(
        "The call",
        paths.len(),
        "paths",
        CLAIM_PATHS,
        "Name their folder instead.",
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    paths: Vec<String>,
    /// Shown to other agents
    reason: Option<String>,
    ttl_seconds: Option<u64>,
}

impl Arguments for Claim {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        ClaimRequest::make(context, &self.paths, |mut claim| {
            claim.request.reason = self.reason;
            claim.request.ttl_seconds = self.ttl_seconds;
            let claimed = claim.workspace.ask(&claim.request, &context.call.cancel)?;
            claim.won(context, &claimed)
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// Default: all
    #[serde(default)]
    paths: Vec<String>,
}

impl Arguments for Release {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        check_count(&self.paths)?;
        let session = context.session;
        session.home()?;
        let named = self.paths.iter().map(|path| session.locate(path, LastLink::Follow));
        let named = named.collect::<Result<Vec<_>, _>>()?;
        let mut released = Vec::new();
        for workspace in session.workspaces() {
            let here = named.iter().filter(|(owner, _)| Arc::ptr_eq(owner, &workspace));
            let here: Vec<WorkspacePath> = here.map(|(_, path)| path.clone()).collect();
            if here.is_empty() && !named.is_empty() {
                continue;
            }
            let _turn = context.take_turn(&workspace, &here)?;
            let request = ReleaseFiles { paths: Some(here).filter(|here| !here.is_empty()) };
            workspace.claims.lock().released(request.paths.as_deref());
            let reply = workspace.ask(&request, &context.call.cancel)?;
            released.extend(reply.paths.iter().map(|path| workspace.show(path)));
        }
        Ok(Answer::text(match (released.is_empty(), named.is_empty()) {
            (false, _) => format!("Released {}.", list(released)),
            (true, true) => "You held no claims.".into(),
            (true, false) => "You held no claim on or below those paths.".into(),
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Default: wait for a message alone
    #[serde(default)]
    paths: Vec<String>,
    /// Default: 50
    timeout_seconds: Option<f64>,
}

impl Arguments for Wait {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let seconds = self.timeout_seconds.unwrap_or(WAIT_SECONDS_DEFAULT);
        Refusal::check_limit(
            "The wait",
            seconds.ceil() as usize,
            "seconds",
            WAIT_SECONDS_MAX,
            "Wait several times.",
        )?;
        let timeout = Duration::try_from_secs_f64(seconds).map_err(|_| {
            Code::InvalidArgument
                .refuse(format!("A wait cannot last {seconds} seconds."), "Give 0 or more.")
        })?;
        let claim = ClaimRequest::make(context, &self.paths, Ok)?;
        context.session.renew_for_call();
        let ended = queue(context, &claim, timeout);
        if let Ok(Waited::Claimed(claimed)) = &ended {
            return claim.won(context, claimed);
        }
        if !matches!(&ended, Err(refusal) if refusal.code == Code::CoordinatorUnavailable) {
            let keep = match ended {
                Ok(Waited::Message) => Some(Keep::Turn),
                Ok(_) => Some(Keep::Place),
                Err(_) => None,
            };
            let request_id = claim.request.request_id.clone();
            // The place in the queue then ends with the coordinator or the connection.
            if let Err(refusal) = claim.workspace.link.tell(&CancelWait { request_id, keep }) {
                tracing::debug!(code = %refusal.code, "a wait was not cancelled");
            }
        }
        Ok(Answer::text(match (ended?, self.paths.is_empty()) {
            (Waited::Pending { busy }, false) => format!(
                "Time is up after {seconds} s, and nothing was claimed. {}Wait again, or do other work first.",
                busy.map(|busy| claim.workspace.place(&busy.message) + " ").unwrap_or_default()
            ),
            (Waited::Pending { .. }, true) => {
                format!("Time is up after {seconds} s, and no message came.")
            }
            (_, false) => format!(
                "A message came first, and nothing was claimed. Wait again within {} s to keep your turn.",
                PLACE_KEPT.as_secs()
            ),
            (_, true) => "A message came.".into(),
        }))
    }
}

/// Stands in the coordinator's queue, one slice at a time. `Pending` means that time is up.
fn queue(context: &Context, claim: &ClaimRequest, timeout: Duration) -> Result<Waited, Refusal> {
    let (workspace, call) = (&claim.workspace, context.call);
    let mut request = WaitFor { claim: claim.request.clone() };
    let (start, epoch) = (Instant::now(), workspace.epoch());
    let mut reported = 0;
    loop {
        let busy = match workspace.ask(&request, &call.cancel) {
            // A new coordinator counts execution epochs afresh, which does not end the wait.
            Err(refusal)
                if refusal.code == Code::OperationAborted
                    && workspace.epoch() != epoch
                    && request.claim.execution_epoch.take().is_some() =>
            {
                None
            }
            Err(refusal) => return Err(refusal),
            Ok(Waited::Pending { busy }) => busy,
            // A message that another reply already carries is no news.
            Ok(Waited::Message)
                if workspace.mailbox.lock().unshown(workspace)?.messages.is_empty() =>
            {
                thread::sleep(WAIT_SLICE / 10);
                None
            }
            Ok(over) => return Ok(over),
        };
        claim.check_wanted(context)?;
        if busy.is_some() {
            context.session.met_busy_file();
        }
        let waited = start.elapsed();
        if waited >= timeout {
            return Ok(Waited::Pending { busy });
        }
        if let Some(progress) = call.progress.as_ref().filter(|_| waited.as_secs() > reported) {
            reported = waited.as_secs();
            let message = busy.map_or_else(|| "Waiting for a message.".into(), |busy| busy.message);
            progress(Progress { seconds: reported, of_seconds: timeout.as_secs(), message });
        }
    }
}
