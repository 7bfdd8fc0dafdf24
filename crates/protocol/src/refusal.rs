//! Error codes, and the refusal that carries one.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a call was refused. Programs match on these, so a name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    FileBusy,
    LeaseExpired,
    StaleFencingToken,
    StaleInstance,
    ReadRequired,
    VersionConflict,
    PathChanged,
    NoMatch,
    AmbiguousMatch,
    PatchPreconditionFailed,
    NotFound,
    AlreadyExists,
    InvalidArgument,
    TooLarge,
    UnsupportedEncoding,
    PathNotAllowed,
    PermissionDenied,
    UnsupportedAtomicOperation,
    WorkspaceOverlap,
    IdempotencyConflict,
    OperationAborted,
    OutcomeUnknown,
    ResourceRecovering,
    StorageError,
    GitFailed,
    CoordinatorUnavailable,
    UnmediatedWriteDenied,
}

impl Code {
    /// A refusal with this code. Both arguments are whole sentences.
    pub fn refuse(self, message: impl Into<String>, hint: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into(), hint: hint.into() }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Displays as `CODE: what happened. What to do next.`
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {message} {hint}")]
pub struct Refusal {
    pub code: Code,
    /// What happened.
    pub message: String,
    /// What to do next.
    pub hint: String,
}

impl Refusal {
    /// Hints are written for a model, which must "ask the user to" do some things. This rewords the
    /// hint for that user.
    pub fn address_to_person(&mut self) {
        let hint = self.hint.replace("ask the user to ", "");
        let mut parts = hint.split("Ask the user to ");
        self.hint = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let mut letters = part.chars();
            self.hint.extend(letters.next().map(|first| first.to_ascii_uppercase()));
            self.hint.extend(letters);
        }
    }

    /// `TOO_LARGE`, quoting both numbers: "The message has 9000 bytes; the limit is 8192."
    pub fn check_limit(
        what: &str,
        found: usize,
        unit: &str,
        limit: usize,
        hint: &str,
    ) -> Result<(), Self> {
        if found <= limit {
            return Ok(());
        }
        Err(Code::TooLarge
            .refuse(format!("{what} has {found} {unit}; the limit is {limit}."), hint))
    }
}
