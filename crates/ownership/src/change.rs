//! Who made a change, and a file at one moment.

use serde::{Deserialize, Serialize};

/// The mode under which a symbolic link is recorded, as in git.
pub const LINK_MODE: u32 = 0o120_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Actor {
    /// By its id.
    Session(String),
    /// A person, through one of onepen's commands.
    Person,
    /// An editor, or any other program that no session runs.
    Outside,
}

impl Actor {
    /// As the journal and the RPC spell it. No session can have the id of the other two.
    pub fn id(&self) -> &str {
        match self {
            Self::Session(id) => id,
            Self::Person => "person",
            Self::Outside => "outside",
        }
    }

    pub fn is_session(&self) -> bool {
        matches!(self, Self::Session(_))
    }
}

impl From<String> for Actor {
    fn from(id: String) -> Self {
        let named = [Self::Person, Self::Outside].into_iter().find(|actor| actor.id() == id);
        named.unwrap_or(Self::Session(id))
    }
}

impl From<Actor> for String {
    fn from(actor: Actor) -> Self {
        actor.id().to_owned()
    }
}

/// One change of the journal, as far as ownership goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Orders the changes. It is 0 for what was there before onepen first looked.
    pub seq: u64,
    /// In milliseconds since the Unix epoch.
    pub at: i64,
    pub actor: Actor,
    /// Who else may have made it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Actor>,
    /// It is uncertain, but something points to its actor: the command named the file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_likely: bool,
    /// A command made or overwrote the untracked file without naming it, as tests do a report.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_output: bool,
}

impl Change {
    pub fn new(seq: u64, at: i64, actor: Actor) -> Self {
        Self { seq, at, actor, candidates: Vec::new(), is_likely: false, is_output: false }
    }

    /// What another program did, with no record of its own in the journal.
    pub fn unrecorded(at: i64) -> Self {
        Self::new(0, at, Actor::Outside)
    }

    pub fn is_uncertain(&self) -> bool {
        !self.candidates.is_empty()
    }
}

/// A file that is there. Wherever one is optional, `None` is an absent file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub path: String,
    /// Permission bits, or [`LINK_MODE`]. As in git, only a link and the owner's `x` bit are work.
    pub mode: u32,
    pub bytes: Vec<u8>,
}
