//! Reads, and the receipts that they earn.

use serde::{Deserialize, Serialize};

use crate::{Ranges, Version, WorkspacePath, claim::ClaimInfo, method};

/// The coordinator's signed statement that this incarnation knows these parts of this version.
/// Clients keep it as it is, and present it with a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    pub path: WorkspacePath,
    pub version: Version,
    /// Offsets in the file's text as UTF-8, without its BOM.
    pub ranges: Ranges,
    pub basis: Basis,
    /// Places the receipt in the journal: changes with a higher number came after it.
    pub seq: u64,
    /// For a view that was never on disk: the version that it grew from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Version>,
    pub signature: String,
}

/// How a session came to know a receipt's ranges, which decides what they allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Basis {
    /// It read or wrote them. Only these add up to a view, and so allow a whole-file write.
    View,
    /// They were carried past another's change. They allow an edit, a patch, a rename or a delete.
    Carried,
    /// The reply to a change showed them. They allow an edit or a patch.
    Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ByteRange {
    pub start: usize,
    /// Exclusive.
    pub end: usize,
}

/// Reads a line window or a range of the file's raw bytes. An absent file is `NOT_FOUND`, after
/// which a client drops its receipts for the path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReadFile {
    pub path: WorkspacePath,
    /// The first line, from 1.
    #[serde(default)]
    pub offset: Option<usize>,
    /// The most lines to return; never more than fit a reply.
    #[serde(default)]
    pub limit: Option<usize>,
    #[serde(default)]
    pub byte_range: Option<ByteRange>,
    /// The most bytes to return, counting each line's prefix; never more than fit a reply.
    #[serde(default)]
    pub max_bytes: Option<usize>,
    /// As `max_bytes`, in lines. Unlike `limit`, it may go with a byte range.
    #[serde(default)]
    pub max_lines: Option<usize>,
}
method!("readFile": ReadFile => FileRead);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileRead {
    pub version: Version,
    /// The size in raw bytes.
    pub size: usize,
    pub content: Content,
    pub receipt: Receipt,
    /// This read alone covers the file, so it outdates every earlier receipt for the path.
    pub complete: bool,
    pub claim: Option<ClaimInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Text(Window),
    /// The file is no text, for this reason. Its receipt still allows a rename or a delete.
    Opaque(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// Exactly what the receipt covers, with the file's own line endings.
    pub text: String,
    /// The number, from 1, of the line in which `text` starts.
    pub first_line: usize,
    pub total_lines: usize,
    /// Where `text` lies in the raw bytes.
    pub bytes: ByteRange,
    /// If `text` stops inside a line: the raw bytes that hold the rest of that line.
    pub rest_of_line: Option<ByteRange>,
}
