//! Every bound that more than one part of onepen must agree on, with its reason.

use std::time::Duration;

/// A tool's reply, notices and messages included, stays under every host's cut-off.
pub const REPLY_BYTES: usize = 32_000;
/// As [`REPLY_BYTES`], in lines.
pub const REPLY_LINES: usize = 1_900;
/// What a line's number and separator may take in a reply.
pub const LINE_PREFIX_BYTES: usize = 10;
/// The diffs and file lines that the reply to one change may show, over all its files.
pub const SHOWN_BYTES: usize = 12_000;
/// As [`SHOWN_BYTES`], in lines.
pub const SHOWN_LINES: usize = 300;
/// Notices are a courtesy, so one reply gives them few lines. The rest wait for the next.
pub const NOTICES_PER_REPLY: usize = 10;

/// The files of one change: each holds a lock and a staged file until the change ends.
pub const CHANGE_FILES: usize = 1_000;
/// The edits of one file in one call: each costs a pass over the file.
pub const EDITS_PER_FILE: usize = 1_000;
/// The contents of one change, which are all in memory at once.
pub const CHANGE_BYTES: usize = 64 << 20;
/// The default of the setting `max_file_bytes`.
pub const FILE_BYTES_DEFAULT: u64 = 8 << 20;
/// One line of JSON: the largest change, with room for escapes and receipts.
pub const FRAME_BYTES: usize = 96 << 20;
/// Enough windows to read the largest file in, several times over.
pub const RECEIPTS_PER_PATH: usize = 1_024;

/// A workspace-relative path; Linux's `PATH_MAX`.
pub const PATH_BYTES: usize = 4_096;
/// A change id, a request id or a session id.
pub const ID_BYTES: usize = 200;
/// A session's name or its host's.
pub const NAME_BYTES: usize = 64;
/// A claim's reason or a session's task, which other sessions are shown.
pub const SUMMARY_BYTES: usize = 500;

/// The paths of one claim call.
pub const CLAIM_PATHS: usize = 1_000;
/// The claims that one session may hold at once.
pub const CLAIMS_PER_SESSION: usize = 10_000;
/// The claims of one renewal call.
pub const RENEW_CLAIMS: usize = 100;
/// The default of the setting `claim_ttl_seconds`.
pub const CLAIM_TTL_DEFAULT: Duration = Duration::from_secs(120);
/// A forgotten claim blocks others for this long at most.
pub const CLAIM_TTL_MAX: Duration = Duration::from_secs(3_600);

/// One message's text.
pub const MESSAGE_BYTES: usize = 8 << 10;
/// The messages that may wait for one session.
pub const UNREAD_MESSAGES: usize = 1_000;

/// How often a client says that its session lives.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// Outlasts several missed heartbeats.
pub const OFFLINE_AFTER: Duration = Duration::from_secs(45);
/// Between two waits, a model has this long to read a message and to answer it.
pub const PLACE_KEPT: Duration = Duration::from_secs(60);
/// How long a client waits for a paused or starting coordinator, and resends a change.
pub const COORDINATOR_WAIT: Duration = Duration::from_secs(10);
/// One `waitFor` call blocks no longer, so a client's death or cancel is noticed at once.
pub const WAIT_SLICE: Duration = Duration::from_millis(250);

const _: () = assert!(HEARTBEAT.as_secs() * 3 < OFFLINE_AFTER.as_secs());
const _: () = assert!(SHOWN_BYTES + MESSAGE_BYTES < REPLY_BYTES);
