//! What waits for a person: one list, for `onepen status` and for the live page.

use onepen_client::{count, list};
use onepen_protocol::{
    WorkspacePath, argument, history::SessionWork, printable, records::Status, session::State,
};
use serde::Serialize;

/// A shorter wait for a claim is an ordinary part of agents' work.
const LONG_WAIT_SECONDS: u64 = 60;

/// The most pressing comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Frozen,
    Approval,
    Waiting,
    Uncertain,
}

#[derive(Serialize)]
pub struct Need {
    pub kind: Kind,
    /// Whole sentences, which name no command.
    pub text: String,
    /// The command for the next step, if there is one.
    pub next: Option<String>,
    /// The id of the session that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<WorkspacePath>,
}

impl Need {
    fn new(kind: Kind, text: String, next: Option<String>) -> Self {
        Self { kind, text, next, session: None, path: None }
    }
}

pub fn gather(status: &Status, work: &[SessionWork]) -> Vec<Need> {
    let mut needs: Vec<_> = freezes(status).chain(approvals(status)).collect();
    needs.extend(long_waits(status).chain(uncertain(work)));
    needs.sort_by_key(|need| need.kind);
    needs
}

fn freezes(status: &Status) -> impl Iterator<Item = Need> {
    let changes = status.frozen.chunk_by(|a, b| (&a.change, &a.session) == (&b.change, &b.session));
    changes.map(|freezes| {
        let (first, paths) = (&freezes[0], list(freezes.iter().map(|freeze| &freeze.path)));
        let (session, reason) = (printable(&first.session), printable(&first.reason));
        let text = format!("Frozen: {paths}, since a change by {session} was cut short: {reason}.");
        let next = format!("onepen resolve {}", argument(first.path.as_str()));
        Need { path: Some(first.path.clone()), ..Need::new(Kind::Frozen, text, Some(next)) }
    })
}

fn approvals(status: &Status) -> impl Iterator<Item = Need> {
    let asking = status.sessions.iter().filter(|session| session.state == State::AwaitingApproval);
    asking.map(|session| {
        let (name, host) = (printable(&session.name), printable(&session.host));
        let text = format!("{name} awaits your approval. Answer it in {host}.");
        Need { session: Some(session.id.clone()), ..Need::new(Kind::Approval, text, None) }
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
        let need = Need::new(Kind::Waiting, text, Some("onepen ui".into()));
        Some(Need { path: Some(claim.path.clone()), ..need })
    })
}

fn uncertain(work: &[SessionWork]) -> impl Iterator<Item = Need> {
    work.iter().filter_map(|work| {
        let files = match work.files.iter().filter(|file| file.uncertain).collect::<Vec<_>>()[..] {
            [] => return None,
            [file] => file.path.to_string(),
            ref files => count(files.len(), "file"),
        };
        let text =
            format!("The work of {} in {files} may be somebody else's.", printable(&work.session));
        let next = format!("onepen diff --session {} --uncertain", argument(&work.session));
        Some(Need {
            session: Some(work.session_id.clone()),
            ..Need::new(Kind::Uncertain, text, Some(next))
        })
    })
}
