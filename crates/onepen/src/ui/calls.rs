//! The page's calls. Each is the coordinator's own, with its own parameters and its own refusals.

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
    Call, Code, Done, Refusal,
    claim::ReleaseFiles,
    command::{CommandInfo, ListCommands},
    frame::Response,
    history::{ShowDiff, Undo, Undone},
    mail::SendMessage,
    records::{GetStatus, ListChanges, Status},
    resolve::{ResolveFreeze, ShowFreeze},
    session::Role,
    watch::{GetLatest, Latest, ListMessages},
};
use onepen_workspace::Workspace;
use serde::{Serialize, de::DeserializeOwned};

use super::guard::Token;
use crate::{here, output};

/// Far more than the longest message takes with every character escaped.
const BODY_BYTES: usize = 1 << 20;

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
        pass::<ListChanges>(),
        pass::<ListMessages>(),
        pass::<ReleaseFiles>(),
        pass::<ResolveFreeze>(),
        pass::<SendMessage>(),
        pass::<ShowDiff>(),
        pass::<ShowFreeze>(),
        (Undo::METHOD, answer(undo)),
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

fn undo(link: &Link, undo: Undo) -> Result<Undone, Refusal> {
    if undo.dry_run { link.call(&undo) } else { link.change(&undo.id, &undo, &Cancel::default()) }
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
