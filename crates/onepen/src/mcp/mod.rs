//! `onepen mcp`: serves the tools to one MCP client over stdio.

mod batch;
mod callers;
mod roots;
mod server;
mod stdio;

use std::{process::ExitCode, sync::Arc};

use rmcp::{ServiceExt, service::ServerInitializeError};

use self::{server::Server, stdio::Stdio};
use crate::here;

/// Each running call takes a thread and a connection. Further calls wait in order.
const CALLS_AT_ONCE: usize = 64;

/// Serve onepen's tools to an agent over MCP, on stdin and stdout
///
/// The workspace is the one around the working folder. Where there is none, it is the first of
/// the client's roots. `onepen run` and `onepen setup` connect this for you.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    callers: callers::Options,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(CALLS_AT_ONCE)
        .enable_time()
        .build()?;
    let (stdio, outbox) = Stdio::open()?;
    let server = Arc::new(Server::new(args.callers, here::folder()?, outbox.clone()));
    let served = runtime.block_on(async {
        match server.clone().serve(stdio).await {
            Ok(running) => running.waiting().await.map(drop).map_err(anyhow::Error::from),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    });
    outbox.flush();
    server.close();
    // A call that still waits for a paused coordinator has nobody left to answer.
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}
