//! `onepen ui`: serves the live page, and passes its calls on to the coordinator as a person's.

mod assets;
mod calls;
mod commands;
mod diffs;
mod guard;

use std::{net::Ipv4Addr, process::ExitCode, sync::Arc};

use anstream::{eprintln, println};
use axum::{Router, middleware};
use onepen_protocol::Code;
use tokio::net::TcpListener;

use self::guard::Token;
use crate::{
    here,
    output::{self, FAINT},
};

/// Watch the sessions on a live page, and review, commit or undo their work
///
/// This prints the page's address, and serves it to this machine alone until it is interrupted.
/// The address holds a token that is new each time. Whoever has it can commit, undo, resolve,
/// free a claim and message an agent.
#[derive(clap::Args)]
pub struct Args {
    /// Listen on this port of 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    here::check_not_under_exec("ui")?;
    let workspace = here::workspace()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let port = args.port.unwrap_or(0);
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
    let listener = listener.map_err(|error| {
        let hint = "Choose another with --port, or leave that out.";
        Code::InvalidArgument.refuse(format!("Port {port} cannot be used: {error}."), hint)
    })?;
    let root = output::path(workspace.root());
    let link = calls::connect(workspace)?;

    let token = Token::new()?;
    let page = Router::new().merge(assets::routes(&token)).merge(calls::routes(&token, link));
    eprintln!("{FAINT}Showing {root}. Open this address; Ctrl-C ends it.{FAINT:#}");
    println!("http://{}{}", listener.local_addr()?, token.route(""));
    let page = page.layer(middleware::from_fn_with_state(Arc::new(token), guard::admit));
    runtime.block_on(axum::serve(listener, page).into_future())?;
    Ok(ExitCode::SUCCESS)
}
