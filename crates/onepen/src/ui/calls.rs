//! The page's calls. Most are the coordinator's own, with its parameters and its refusals.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State, rejection::BytesRejection},
    http::header,
    response::IntoResponse,
    routing::{MethodRouter, post},
};
use onepen_client::{Cancel, Link, Start};
use onepen_protocol::{
    Call, Code, Done, Refusal, WorkspacePath,
    alert::{DismissAlerts, ListAlerts},
    claim::ReleaseFiles,
    command::{CommandInfo, ListCommands},
    frame::Response,
    history::{Adopt, Adopted, ListWork, SessionWork, ShowDiff, Undo},
    mail::SendMessage,
    records::{GetStatus, Status},
    resolve::{ResolveFreeze, ShowFreeze},
    search::SearchChanges,
    session::Role,
    watch::{GetLatest, Latest, ListMessages, NoticeFiles},
};
use onepen_workspace::Workspace;
use serde::{Serialize, de::DeserializeOwned};

use super::{commands, diffs, guard::Token};
use crate::{
    here,
    history::{self, OnBranch},
    needs_you::{self, Need},
    open_work, output,
};

/// Far more than the longest message takes with every character escaped.
const BODY_BYTES: usize = 1 << 20;

/// Everybody's uncommitted work, and what needs a person.
#[derive(Serialize)]
struct Review {
    work: Vec<SessionWork>,
    needs: Vec<Need>,
    /// The work trees inside this one, whose work is listed here but reviewed there.
    nested: Vec<WorkspacePath>,
    branches: Vec<OnBranch>,
}

/// What the page polls.
#[derive(Serialize)]
struct Now {
    root: String,
    branch: Option<String>,
    status: Status,
    commands: Vec<CommandInfo>,
    latest: Latest,
}

/// Starts a coordinator if none runs. The link starts no other, so that `onepen stop` holds while
/// a page is open.
pub fn connect(workspace: Workspace) -> Result<Link, Refusal> {
    let link = Link::new(workspace, Role::Person, Start::Never);
    start(&link, Done {})?;
    Ok(link)
}

pub fn routes(token: &Token, link: Link) -> Router {
    let routes = [
        ("now", answer(now)),
        ("start", answer(start)),
        ("review", answer(review)),
        ("commit", answer(commands::commit)),
        ("sync", answer(commands::sync)),
        ("undoSync", answer(commands::undo_sync)),
        pass::<DismissAlerts>(),
        pass::<ListMessages>(),
        pass::<ReleaseFiles>(),
        pass::<ResolveFreeze>(),
        pass::<SearchChanges>(),
        pass::<SendMessage>(),
        pass::<ShowFreeze>(),
        (Adopt::METHOD, answer(adopt)),
        (NoticeFiles::METHOD, answer(notice_files)),
        (ShowDiff::METHOD, answer(diffs::show_diff)),
        (Undo::METHOD, answer(diffs::undo)),
    ];
    let add = |router: Router<_>, (name, route)| router.route(&token.route(name), route);
    let router = routes.into_iter().fold(Router::new(), add);
    router.layer(DefaultBodyLimit::max(BODY_BYTES)).with_state(Arc::new(link))
}

fn start(link: &Link, _: Done) -> Result<Done, Refusal> {
    let starter = here::link(link.workspace().clone());
    starter.welcome()?;
    // This connection keeps the coordinator from leaving as idle.
    link.welcome().map(|_| Done {})
}

fn now(link: &Link, _: Done) -> Result<Now, Refusal> {
    Ok(Now {
        root: output::path(link.workspace().root()),
        branch: link.workspace().branch(),
        latest: link.call(&GetLatest {})?,
        status: link.call(&GetStatus {})?,
        commands: link.call(&ListCommands {})?.commands,
    })
}

fn review(link: &Link, _: Done) -> Result<Review, Refusal> {
    let mut work = link.call(&ListWork { person: true, brief: false })?.work;
    let nested = open_work::add_nested(link, &ListWork::default(), &mut work)?;
    let (status, alerts) = (link.call(&GetStatus {})?, link.call(&ListAlerts {})?.alerts);
    let needs = needs_you::gather(link.workspace(), &status, &work, &alerts);
    let branches = history::work_on_branches(link.workspace(), &work).map_err(|error| {
        Code::OperationAborted.refuse(format!("{error:#}"), "See `onepen status`.")
    })?;
    Ok(Review { work, needs, nested, branches })
}

fn notice_files(link: &Link, _: Done) -> Result<Done, Refusal> {
    history::person::notice(link).map(|()| Done {})
}

fn adopt(link: &Link, adopt: Adopt) -> Result<Adopted, Refusal> {
    link.change(&adopt.id, &adopt, &Cancel::default())
}

fn pass<C: Call + 'static>() -> (&'static str, MethodRouter<Arc<Link>>) {
    (C::METHOD, answer(|link, params: C| link.call(&params)))
}

/// Answers with the RPC's envelope, on a thread that may wait for the coordinator.
fn answer<P: DeserializeOwned + 'static, R: Serialize + 'static>(
    call: fn(&Link, P) -> Result<R, Refusal>,
) -> MethodRouter<Arc<Link>> {
    post(move |State(link): State<Arc<Link>>, body: Result<Bytes, BytesRejection>| async move {
        let answered = tokio::task::spawn_blocking(move || {
            let (result, error) = match parse(body).and_then(|params| call(&link, params)) {
                Ok(result) => (Some(result), None),
                Err(refusal) => (None, Some(refusal)),
            };
            serde_json::to_vec(&Response { result, error, mail: false })
                .expect("a response is plain data")
        });
        let json = answered.await.expect("no call panics");
        ([(header::CONTENT_TYPE, "application/json")], json).into_response()
    })
}

fn parse<P: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<P, Refusal> {
    let body = body.map_err(|_| {
        let message = format!("The request is cut short, or longer than {BODY_BYTES} bytes.");
        Code::TooLarge.refuse(message, "Send less.")
    })?;
    serde_json::from_slice(&body).map_err(|error| {
        Code::InvalidArgument.refuse(format!("The request is malformed: {error}."), "Correct it.")
    })
}
