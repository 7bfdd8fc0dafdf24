//! The words that every part of onepen shares: requests, replies, ids, error codes and limits.
//!
//! This crate does no I/O. Its types are the wire format of the RPC, so a field may be added but
//! never renamed or removed. Parameters reject unknown fields; replies ignore them.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod alert;
pub mod branches;
pub mod change;
pub mod claim;
pub mod command;
pub mod frame;
mod guard_files;
pub mod history;
pub mod limits;
pub mod mail;
mod path;
mod ranges;
pub mod read;
pub mod records;
mod refusal;
pub mod resolve;
pub mod search;
pub mod session;
mod version;
pub mod watch;

pub use guard_files::GuardFiles;
pub use path::WorkspacePath;
pub use ranges::Ranges;
pub use refusal::{Code, Refusal};
pub use version::Version;

/// Raised only when an older client could no longer talk to a newer coordinator.
pub const PROTOCOL: u32 = 1;

/// The release of this build.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The parameters of one RPC method.
pub trait Call: serde::Serialize + serde::de::DeserializeOwned {
    /// The method's name on the wire, which is also its name as a capability.
    const METHOD: &'static str;
    type Reply: serde::Serialize + serde::de::DeserializeOwned;
}

/// Declares `$params` to be the parameters of the method `$name`.
#[macro_export]
macro_rules! method {
    ($name:literal: $params:ty => $reply:ty) => {
        impl $crate::Call for $params {
            const METHOD: &'static str = $name;
            type Reply = $reply;
        }
    };
}

/// The reply of a method that has nothing to say.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Done {}

/// Milliseconds since the Unix epoch. Wall time never decides a lease.
pub type WallMs = i64;

/// Makes a user's text safe as part of one line of a terminal or of another agent's context:
/// control characters, line separators and direction overrides become visible escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Text as one argument of a command that a person may paste.
pub fn argument(text: &str) -> String {
    let text =
        if text.starts_with('-') { format!("./{}", printable(text)) } else { printable(text) };
    if text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
