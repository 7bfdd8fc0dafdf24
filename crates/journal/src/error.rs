//! A failure of the journal.

use onepen_protocol::{Code, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    cause: String,
    /// The stored bytes make no sense, so waiting will not help.
    pub(crate) damaged: bool,
}

impl Error {
    pub fn damaged(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), damaged: true }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let damaged = matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase));
        Self { cause: error.to_string(), damaged }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self { cause: error.to_string(), damaged: false }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let limited = onepen_disk::size_limit_hint();
        let hint = match error.damaged {
            true => "Ask the user to run `onepen doctor`.",
            false => limited.as_deref().unwrap_or(
                "Check that the volume with onepen's state has room and can be written, then try again.",
            ),
        };
        Code::StorageError.refuse(format!("onepen's journal failed: {error}."), hint)
    }
}
