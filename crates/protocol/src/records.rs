//! What the journal and the coordinator report: changes, events, freezes and status.

use serde::{Deserialize, Serialize};

use crate::{
    Refusal, Version, WallMs, WorkspacePath,
    change::{Effect, Outcome},
    claim::ClaimInfo,
    method,
    session::SessionInfo,
};

/// The name under which a person's commands are recorded. No session can take it.
pub const PERSON: &str = "person";
/// The name under which the work of editors and other programs is recorded.
pub const OUTSIDE: &str = "outside";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeRecord {
    pub id: String,
    /// Orders the changes of one journal.
    pub seq: u64,
    /// The session's name.
    pub session: String,
    pub session_id: String,
    /// What made it: `write`, `edit`, `patch`, `rename`, `delete`, or a command's name.
    pub kind: String,
    pub outcome: Outcome,
    pub at: WallMs,
    pub paths: Vec<WorkspacePath>,
    /// What happened, or would have, to each file. Empty if the change was refused before that.
    pub files: Vec<FileRecord>,
    pub refusal: Option<Refusal>,
    /// Contents that a put-back or a person's choice displaced.
    pub kept: Vec<Kept>,
    /// The text of the shell command that made it. Only a person is told, and for seven days.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The id of an undo, if undos have taken all of it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<String>,
}

/// Bytes that were at a path, and are now in history alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    pub path: WorkspacePath,
    pub version: Version,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileRecord {
    pub path: WorkspacePath,
    /// Where the file came from, if it was moved.
    pub from: Option<WorkspacePath>,
    pub effect: Effect,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

/// Lists changes, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListChanges {
    /// Names or ids; their subagents are included. None: everybody.
    pub sessions: Vec<String>,
    /// A file or a folder.
    pub path: Option<WorkspacePath>,
    /// Only changes with a lower `seq`, for the next page.
    pub before: Option<u64>,
    /// At most 1,000, which is the default.
    pub limit: Option<usize>,
}
method!("listChanges": ListChanges => Changes);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes {
    pub changes: Vec<ChangeRecord>,
}

/// Lists up to 1,000 events with an id above `after`, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListEvents {
    pub after: u64,
}
method!("listEvents": ListEvents => Events);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Events {
    pub events: Vec<Event>,
}

/// The end of a change. Each change has exactly one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: u64,
    /// `file.changed`, `file.noop` or `change.rejected`.
    pub kind: String,
    pub change: ChangeRecord,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetStatus {}
method!("status": GetStatus => Status);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub coordinator: Option<CoordinatorInfo>,
    pub sessions: Vec<SessionInfo>,
    pub claims: Vec<ClaimInfo>,
    pub frozen: Vec<Freeze>,
    /// Names in staging that onepen cannot account for, and so keeps.
    pub residue: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoordinatorInfo {
    pub pid: u32,
    pub epoch: u64,
}

/// A path of a change whose outcome is not known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Freeze {
    pub path: WorkspacePath,
    /// The change's id.
    pub change: String,
    pub session: String,
    pub reason: String,
}
