//! What a person who watches a workspace asks, beside its status and its changes.

use serde::{Deserialize, Serialize};

use crate::{Done, WallMs, WorkspacePath, method};

/// The most messages in one reply, each of which may have 8 KiB.
pub const MESSAGES_PER_PAGE: usize = 200;

/// Says how far the records have got. It is cheap enough to ask several times a second.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetLatest {}
method!("latest": GetLatest => Latest);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latest {
    /// The id of the newest event, or 0. `listEvents` can go on from it.
    pub event: u64,
    /// Grows whenever a message is sent or shown.
    pub mail: u64,
}

/// Lists everybody's messages, newest first. Only a person may ask.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListMessages {
    /// Only messages with a lower `id`, for the next page.
    pub before: Option<u64>,
    /// At most [`MESSAGES_PER_PAGE`], which is the default.
    pub limit: Option<usize>,
}
method!("listMessages": ListMessages => Messages);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Messages {
    pub messages: Vec<MessageRecord>,
}

/// One `sendMessage`, however many it reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageRecord {
    pub id: u64,
    /// The sender's name.
    pub from: String,
    /// The recipients' names.
    pub to: Vec<String>,
    /// Those of them who have not been shown it yet.
    pub unread: Vec<String>,
    /// The sender's words, unescaped.
    pub text: String,
    pub at: WallMs,
}

/// For a person: has these files read, so that what is no session's in them is listed as the
/// person's work. The caller asks git which files differ from `HEAD`, since that runs its filters.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoticeFiles {
    pub paths: Vec<WorkspacePath>,
}
method!("noticeFiles": NoticeFiles => Done);
