//! `cargo xtask bench`: builds the release binary, fetches the peer, and runs `crates/bench`.

use std::ffi::OsString;

use anyhow::{Result, bail};

use crate::node::Node;
use crate::project::{self, cargo, root};

const PEER: &str = "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js";

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// For the benchmark, whose `--help` lists them
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(why) = Node::obstacle() {
        bail!("the peer cannot be fetched: {why}");
    }
    let node = Node::fetch()?;
    let peer = node.install(&root().join("crates/bench/peer"))?.join(PEER);
    let onepen = project::build_onepen(&["build", "--release", "--package", "onepen"])?;
    let mut bench = cargo(&["run", "--quiet", "--release", "--package", "onepen-bench", "--"]);
    bench.arg("--onepen").arg(onepen).arg("--peer").arg(peer);
    project::run(bench.arg("--node").arg(node.command()?.get_program()).args(&args.arguments))
}
