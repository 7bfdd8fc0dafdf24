//! Messages between sessions, and notices of what changed under one.

use serde::{Deserialize, Serialize};

use crate::{Done, WallMs, claim::LostClaim, method};

/// Stores a message, durably, for one session or for all the other live ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SendMessage {
    /// A retry with this id sends nothing again.
    pub request_id: String,
    /// A session's name, or `all`.
    pub to: String,
    pub text: String,
}
method!("sendMessage": SendMessage => Sent);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sent {
    /// The recipients' names.
    pub to: Vec<String>,
    /// Those of them that are not running, and so will read it later.
    pub later: Vec<String>,
}

/// Returns what waits for the session, oldest first. It stays until `ackMail`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FetchMail {}
method!("fetchMail": FetchMail => Mail);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mail {
    /// At most ten.
    pub notices: Vec<Notice>,
    /// At most a reply's worth.
    pub messages: Vec<Message>,
    /// How many more of either wait behind these.
    pub more: usize,
    /// The session's claims that a person has freed since the last fetch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<LostClaim>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub id: u64,
    /// One line, written by onepen.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: u64,
    /// The sender's name.
    pub from: String,
    /// The recipient's name.
    pub to: String,
    /// A peer's words, unescaped.
    pub text: String,
    pub at: WallMs,
}

/// Says that these notices and messages were shown, so that they are not shown again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AckMail {
    pub notices: Vec<u64>,
    pub messages: Vec<u64>,
}
method!("ackMail": AckMail => Done);
