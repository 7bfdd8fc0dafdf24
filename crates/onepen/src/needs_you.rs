//! What waits for a person: one list, for `onepen status` and for the live page.

use onepen_client::{count, list};
use onepen_git::{Git, Repository};
use onepen_protocol::{
    WorkspacePath,
    alert::{Alert, AlertKind},
    argument,
    history::SessionWork,
    printable,
    records::Status,
    session::State,
};
use onepen_workspace::Workspace;
use serde::Serialize;

use crate::history::sync::RefusedSync;

/// A shorter wait for a claim is an ordinary part of agents' work.
const LONG_WAIT_SECONDS: u64 = 60;

/// The most pressing comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Frozen,
    Destroyed,
    Dropped,
    /// Git has stopped, and waits for somebody to finish.
    GitConflict,
    Approval,
    SyncConflict,
    Waiting,
    Uncertain,
    PutBack,
}

#[derive(Serialize)]
pub struct Need {
    pub kind: Kind,
    /// Whole sentences, which advise no command.
    pub text: String,
    pub steps: Vec<Step>,
    /// The id of the session that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<WorkspacePath>,
    /// The id of the change whose undo reverses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<String>,
    /// The numbers by which it is dismissed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    alerts: Vec<u64>,
}

/// What a person at a terminal can do about it.
#[derive(Serialize)]
pub struct Step {
    pub does: &'static str,
    pub command: String,
}

impl Need {
    fn new(kind: Kind, text: String) -> Self {
        Self {
            kind,
            text,
            steps: Vec::new(),
            session: None,
            path: None,
            change: None,
            alerts: Vec::new(),
        }
    }

    fn with_step(mut self, does: &'static str, arguments: String) -> Self {
        self.steps.push(Step { does, command: format!("onepen {arguments}") });
        self
    }
}

pub fn gather(
    workspace: &Workspace,
    status: &Status,
    work: &[SessionWork],
    alerts: &[Alert],
) -> Vec<Need> {
    let mut needs: Vec<_> = freezes(workspace, status).chain(approvals(status)).collect();
    needs.extend(long_waits(status).chain(uncertain(work)));
    let is_again = |a: &Alert, b: &Alert| a.kind == AlertKind::PutBack && a.text == b.text;
    needs.extend(alerts.chunk_by(is_again).map(of_alerts));
    match conflict(workspace) {
        Ok(conflict) => needs.extend(conflict),
        Err(error) => tracing::warn!("git's conflicts were not listed: {error:#}"),
    }
    needs.sort_by_key(|need| need.kind);
    needs
}

/// Git's own conflict, or else the lines that stood in the way of a sync.
fn conflict(workspace: &Workspace) -> anyhow::Result<Option<Need>> {
    let Some(git_dir) = workspace.git_dir() else { return Ok(None) };
    let repository = Repository::new(workspace.root(), git_dir);
    let unmerged = repository.unmerged()?;
    if !unmerged.is_empty() || repository.is_stopped() {
        let text = match &unmerged[..] {
            [] => "Git is in the middle of a merge, a rebase, a cherry-pick or a revert.".into(),
            paths => format!("Git has left conflicts in {}.", list(paths)),
        };
        let text = text + " Nobody's work can be committed until that is finished or aborted.";
        let steps = vec![Step { does: "See what is under way", command: "git status".into() }];
        let path = unmerged.first().cloned();
        return Ok(Some(Need { steps, path, ..Need::new(Kind::GitConflict, text) }));
    }
    let refused = RefusedSync::standing(&Git::for_user(workspace.root()), git_dir)?;
    Ok(refused.map(|refused| {
        let (upstream, paths) = (printable(refused.upstream()), list(&refused.paths));
        let text = format!(
            "The last sync was refused: {upstream} has changed what was uncommitted in {paths}."
        );
        let need = Need::new(Kind::SyncConflict, text).with_step("See the choices", "sync".into());
        Need { path: refused.paths.first().cloned(), ..need }
    }))
}

/// `same` is one alert, or one put-back made again and again, newest first.
fn of_alerts(same: &[Alert]) -> Need {
    let Alert { kind, text, change, .. } = same[0].clone();
    let kind = match kind {
        AlertKind::Destroyed => Kind::Destroyed,
        AlertKind::Dropped => Kind::Dropped,
        AlertKind::PutBack => Kind::PutBack,
    };
    let again =
        if same.len() > 1 { format!(" It happened {} times.", same.len()) } else { String::new() };
    let mut need = Need::new(kind, text + &again);
    if let Some(change) = &change {
        let does = if kind == Kind::PutBack { "Discard it" } else { "Bring it back" };
        need = need.with_step(does, format!("undo {}", argument(change)));
    }
    let alerts: Vec<_> = same.iter().map(|alert| alert.id).collect();
    let numbers: String = alerts.iter().map(|id| format!(" {id}")).collect();
    Need { change, alerts, ..need.with_step("Leave it so", format!("dismiss{numbers}")) }
}

fn freezes(workspace: &Workspace, status: &Status) -> impl Iterator<Item = Need> {
    let changes = status.frozen.chunk_by(|a, b| (&a.change, &a.session) == (&b.change, &b.session));
    changes.map(|freezes| {
        let (first, paths) = (&freezes[0], list(freezes.iter().map(|freeze| &freeze.path)));
        let (session, reason) = (printable(&first.session), printable(&first.reason));
        let text = format!("Frozen: {paths}, since a change by {session} was cut short: {reason}.");
        let resolve = format!("resolve {}", crate::output::path_argument(workspace, &first.path));
        let need = Need::new(Kind::Frozen, text).with_step("Choose a version", resolve);
        Need { path: Some(first.path.clone()), ..need }
    })
}

fn approvals(status: &Status) -> impl Iterator<Item = Need> {
    let asking = status.sessions.iter().filter(|session| session.state == State::AwaitingApproval);
    asking.map(|session| {
        let (name, host) = (printable(&session.name), printable(&session.host));
        let text = format!("{name} awaits your approval. Answer it in {host}.");
        Need { session: Some(session.id.clone()), ..Need::new(Kind::Approval, text) }
    })
}

fn long_waits(status: &Status) -> impl Iterator<Item = Need> {
    let has_waited_long = |name: &&String| {
        let mut sessions = status.sessions.iter();
        sessions.any(|it| it.name == **name && it.waiting_seconds >= LONG_WAIT_SECONDS)
    };
    status.claims.iter().filter_map(move |claim| {
        let waiters: Vec<_> = claim.waiters.iter().filter(has_waited_long).collect();
        let verb = match waiters.len() {
            0 => return None,
            1 => "has",
            _ => "have",
        };
        let (names, holder) =
            (list(waiters.iter().map(|it| printable(it))), printable(&claim.session));
        let text = format!(
            "{names} {verb} waited over a minute for {}, which {holder} has claimed.",
            claim.path
        );
        let need = Need::new(Kind::Waiting, text).with_step("Free the claim", "ui".into());
        Some(Need { path: Some(claim.path.clone()), ..need })
    })
}

fn uncertain(work: &[SessionWork]) -> impl Iterator<Item = Need> {
    work.iter().filter_map(|work| {
        let files = match work.files.iter().filter(|file| file.uncertain).collect::<Vec<_>>()[..] {
            [] => return None,
            [file] => file.path.to_string(),
            _ if work.more > 0 => "some files".into(),
            ref files => count(files.len(), "file"),
        };
        let text =
            format!("The work of {} in {files} may be somebody else's.", printable(&work.session));
        let name = argument(&work.session);
        let need = Need::new(Kind::Uncertain, text)
            .with_step("Look at it", format!("diff --session {name} --uncertain"))
            .with_step("Say whose it is", format!("adopt --session OWNER --from {name} -- PATH"));
        Some(Need { session: Some(work.session_id.clone()), ..need })
    })
}
