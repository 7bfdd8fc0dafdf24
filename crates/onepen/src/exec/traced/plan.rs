//! What the keeper of a traced command must know.

use std::path::PathBuf;

use onepen_protocol::session::Role;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// The command's.
    pub id: String,
    pub role: Role,
    /// The work trees in which it has begun.
    pub roots: Vec<PathBuf>,
    pub state: PathBuf,
    pub session_variable: Option<String>,
}
