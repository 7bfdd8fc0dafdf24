//! Claims: leases on paths, with fencing tokens.

use serde::{Deserialize, Serialize};

use crate::{Code, Done, Refusal, WorkspacePath, method};

/// What a session is told to do after a person has freed its claim.
pub const FREED_ADVICE: &str = "Let others go first. If you still need it, `wait` for it.";

/// A claim as its holder presents it. Tokens only grow, across restarts too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fence {
    pub path: WorkspacePath,
    pub token: u64,
}

/// Claims every path or none, without waiting. A folder's claim covers all below it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClaimFiles {
    /// A retry with this id returns the first result, and neither renews nor creates.
    pub request_id: String,
    pub paths: Vec<WorkspacePath>,
    #[serde(default)]
    pub reason: Option<String>,
    #[serde(default)]
    pub ttl_seconds: Option<u64>,
    /// If given and no longer the session's, the request is late and gets `OPERATION_ABORTED`.
    #[serde(default)]
    pub execution_epoch: Option<u64>,
}
method!("claimFiles": ClaimFiles => Claimed);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claimed {
    pub claims: Vec<Fence>,
    pub ttl_seconds: u64,
    /// False when a retry finds that some of the claims have ended.
    pub active: bool,
}

/// Releases the caller's claims on or below `paths`; with none named, all of them. A person
/// releases anybody's, and must name the paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseFiles {
    pub paths: Option<Vec<WorkspacePath>>,
}
method!("releaseFiles": ReleaseFiles => Released);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Released {
    pub paths: Vec<WorkspacePath>,
}

/// Starts each claim's own TTL afresh. A claim that has ended is not revived.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RenewClaims {
    pub claims: Vec<Fence>,
}
method!("renewClaims": RenewClaims => Renewed);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Renewed {
    /// The claims that had ended. All others are renewed.
    pub lost: Vec<LostClaim>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LostClaim {
    pub claim: Fence,
    /// `LEASE_EXPIRED`, or `STALE_FENCING_TOKEN` after a restart or a newer claim.
    pub code: Code,
    /// A person ended it. Its code is then `LEASE_EXPIRED`.
    #[serde(default)]
    pub freed: bool,
}

/// Queues for the paths of `claim` (none: for a message alone) and blocks for one short slice.
/// A call with the same request id keeps its place; `cancelWait` gives the place up.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitFor {
    pub claim: ClaimFiles,
}
method!("waitFor": WaitFor => Waited);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Waited {
    /// The paths are the caller's, and the wait is over.
    Claimed(Claimed),
    /// A message has arrived. The place in the queue is kept until `cancelWait`.
    Message,
    /// Nothing yet. `busy` says who is in the way.
    Pending { busy: Option<Refusal> },
}

/// Leaves the queue. Paths granted since the last slice are released.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CancelWait {
    pub request_id: String,
    /// What the session keeps for its next wait for those paths, if that comes soon.
    #[serde(default)]
    pub keep: Option<Keep>,
}
method!("cancelWait": CancelWait => Done);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Keep {
    /// Its place in the line. Others may have the paths meanwhile.
    Place,
    /// Its turn too: paths that come free are not given to those behind it.
    Turn,
}

/// A claim as others see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimInfo {
    pub path: WorkspacePath,
    /// The holder's name.
    pub session: String,
    pub reason: Option<String>,
    pub expires_in_seconds: u64,
    /// The names of the sessions that wait for it, first in line first.
    pub waiters: Vec<String>,
}
