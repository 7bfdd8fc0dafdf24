//! The handshake, and the life of a session.

use serde::{Deserialize, Serialize};

use crate::{Done, WallMs, WorkspacePath, claim::ClaimInfo, method};

/// The first call on every connection.
///
/// Unlike other parameters it ignores unknown fields, so that any two releases can meet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hello {
    pub protocol: u32,
    #[serde(default)]
    pub role: Role,
}
method!("hello": Hello => Welcome);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Role {
    /// A person's command: no session.
    #[default]
    Person,
    /// One process life of a session. It is live while any of its connections is open.
    Session {
        who: Who,
        /// From an earlier welcome: go on as that incarnation. Without it, or with one that this
        /// journal did not issue, a new incarnation begins and ends the older one's authority.
        #[serde(default)]
        resume: Option<Incarnation>,
        /// Files read before a reconnect, whose changes this session still wants notices of.
        #[serde(default)]
        watching: Vec<WorkspacePath>,
    },
    /// A command or hook that acts for a session without being one of its incarnations.
    For { who: Who },
}

/// Names a session. With an `id`, that is the session, made if new. Otherwise `name` continues
/// the last session of that name; if that one is live, a new incarnation gets a new session with
/// a suffixed name, while [`Role::For`] means the live one. With neither, a new session starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Who {
    pub id: Option<String>,
    pub name: Option<String>,
    /// Such as `claude`. A default name starts with it.
    pub host: Option<String>,
    /// The id of the session whose subagent this is.
    pub parent: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incarnation {
    pub number: u64,
    pub token: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Welcome {
    pub protocol: u32,
    pub release: String,
    /// The names of the methods served.
    pub capabilities: Vec<String>,
    pub pid: u32,
    /// Grows with every start of a coordinator.
    pub epoch: u64,
    /// Names the journal. Another one knows nothing of the change ids sent to this one.
    pub journal: String,
    pub session: Option<SessionRef>,
    pub incarnation: Option<Incarnation>,
    pub execution_epoch: Option<u64>,
    pub claim_ttl_seconds: u64,
    pub auto_renew: bool,
    /// Whether the volume can swap two files in one step, which an outside save cannot fall into.
    pub atomic_exchange: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionRef {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Running,
    Idle,
    AwaitingApproval,
    /// No connection, or no word for 45 seconds. It cannot be set.
    Offline,
}

/// Any state but `running` ends the execution epoch and drops the session's claims and waits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetState {
    pub state: State,
}
method!("setState": SetState => Execution);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    pub execution_epoch: u64,
}

/// Keeps a session online. In any role it also shows that the coordinator is not paused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heartbeat {}
method!("heartbeat": Heartbeat => Execution);

/// Ends this incarnation: its claims and waits go at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseSession {}
method!("releaseSession": ReleaseSession => Done);

/// Lists the live sessions, after setting the caller's own task if one is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListSessions {
    pub task: Option<String>,
}
method!("listSessions": ListSessions => Sessions);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sessions {
    pub sessions: Vec<SessionInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionInfo {
    pub id: String,
    pub name: String,
    pub host: String,
    pub parent: Option<String>,
    pub state: State,
    pub task: Option<String>,
    pub claims: Vec<ClaimInfo>,
    pub waiting_for: Vec<WorkspacePath>,
    /// How long it has waited for paths, with the waits that came to nothing just before.
    #[serde(default)]
    pub waiting_seconds: u64,
    /// The files that it changed last, newest first.
    pub recent_files: Vec<WorkspacePath>,
    pub last_seen: WallMs,
}

/// Asks the coordinator to finish the changes in flight and leave.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {}
method!("stop": Stop => Done);
