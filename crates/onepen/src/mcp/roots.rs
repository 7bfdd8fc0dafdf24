//! The working folder of a client that starts its servers somewhere else than in the project.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use rmcp::{Peer, RoleServer};

/// A client that offers roots answers from memory.
const ANSWER_WAIT: Duration = Duration::from_secs(3);

/// `started_in` if it lies in one of the client's roots or there are none, else the first root.
#[expect(deprecated, reason = "the newest MCP drops roots, but today's clients offer them")]
pub async fn choose(peer: &Peer<RoleServer>, started_in: &Path) -> PathBuf {
    let listed = tokio::time::timeout(ANSWER_WAIT, peer.list_roots()).await;
    let listed = listed.ok().and_then(Result::ok).map(|listed| listed.roots).unwrap_or_default();
    let roots: Vec<_> = listed.iter().filter_map(|root| local_path(&root.uri)).collect();
    let elsewhere = !roots.iter().any(|root| started_in.starts_with(root));
    roots.into_iter().find(|_| elsewhere).unwrap_or_else(|| started_in.to_owned())
}

fn local_path(uri: &str) -> Option<PathBuf> {
    let path = uri.strip_prefix("file://")?;
    let path =
        percent_decode_str(path.strip_prefix("localhost").unwrap_or(path)).decode_utf8().ok()?;
    // Windows has its drive after the slash: `file:///C:/app`.
    let spellings = [&*path, path.strip_prefix('/')?];
    spellings.into_iter().map(PathBuf::from).find(|path| path.is_absolute())
}
