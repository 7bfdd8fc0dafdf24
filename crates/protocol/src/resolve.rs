//! Ending a freeze. Only a person may make these calls.

use serde::{Deserialize, Serialize};

use crate::{Version, WorkspacePath, method, records::ChangeRecord};

/// Shows the frozen change that holds a path, and saves every candidate's bytes in history.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowFreeze {
    pub path: WorkspacePath,
}
method!("showFreeze": ShowFreeze => Dilemma);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dilemma {
    pub change: ChangeRecord,
    /// Why the evidence does not decide.
    pub reason: String,
    /// Every path of the change. A move has two.
    pub files: Vec<Disputed>,
    /// Names this change and what its paths hold now.
    pub seen: Version,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disputed {
    pub path: WorkspacePath,
    /// What the disk says of this path, as a clause.
    pub evidence: String,
    /// One for each [`Choice`], then what was found in staging that none of those holds.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// The choice that puts these bytes at the path. None does for a displaced file.
    pub choice: Option<Choice>,
    /// `None` if the path is absent.
    pub version: Option<Version>,
    /// Whether history has the bytes. If not, the candidate cannot be chosen.
    pub saved: bool,
    /// A bounded diff from what is at the path now, or a clause on why there is none.
    pub diff: String,
}

/// What every path of a frozen change shall hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Choice {
    /// What it holds now.
    Current,
    /// What it held before the change.
    Old,
    /// What the change meant it to hold.
    New,
}

impl Choice {
    pub const ALL: [Self; 3] = [Self::Current, Self::Old, Self::New];

    pub fn name(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::Old => "old",
            Self::New => "new",
        }
    }
}

/// Ends the freeze that holds a path, and returns the frozen change's final record: `applied` if
/// its paths now hold what it meant them to, else `rejected`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResolveFreeze {
    pub path: WorkspacePath,
    pub keep: Choice,
    /// From the [`Dilemma`] on which the person decided. If a file has changed since, the call is
    /// `PATH_CHANGED`.
    pub seen: Version,
}
method!("resolveFreeze": ResolveFreeze => ChangeRecord);

/// Gets bytes that a put-back or a freeze saved for a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadKept {
    pub path: WorkspacePath,
    /// A version in hex, or enough of its start to name one.
    pub version: String,
}
method!("readKept": ReadKept => KeptBytes);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptBytes {
    hex: String,
}

impl KeptBytes {
    pub fn new(bytes: &[u8]) -> Self {
        Self { hex: hex::encode(bytes) }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, hex::FromHexError> {
        hex::decode(&self.hex)
    }
}
