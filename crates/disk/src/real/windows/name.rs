//! Names that NTFS can hold, but that other programs would take for another file or a device.

use std::path::Path;

use crate::{Error, Kind, Result, real::single_name};

const LENGTH_MAX: usize = 255;
/// Eight characters, a dot, and three more.
const SHORT_LENGTH_MAX: usize = 12;

/// Refuses a name that other Windows programs could not open as the same file.
pub fn checked(name: &str) -> Result<&str> {
    let cause = if single_name(name)?.contains(':') {
        "on Windows a colon names an alternate stream"
    } else if name
        .contains(|c| matches!(c, '\0'..='\x1f' | '"' | '*' | '<' | '>' | '?' | '\\' | '|'))
    {
        "Windows allows no control character and none of \" * < > ? \\ | in a name"
    } else if name.ends_with(['.', ' ']) {
        "Windows drops a dot or a space at the end of a name"
    } else if is_device(name) {
        "Windows reserves the name for a device"
    } else if name.encode_utf16().count() > LENGTH_MAX {
        "the name is longer than 255 characters"
    } else {
        return Ok(name);
    };
    Err(Error::new(Kind::BadName, cause))
}

fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    match stem.strip_prefix("COM").or(stem.strip_prefix("LPT")) {
        Some(port) => matches!(port.parse(), Ok('1'..='9' | '¹' | '²' | '³')),
        None => matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$"),
    }
}

/// Whether `name` has the form of the 8.3 aliases that Windows makes up.
pub(super) fn may_be_short(name: &str) -> bool {
    name.contains('~') && name.chars().count() <= SHORT_LENGTH_MAX
}

/// An alias would give one file a second key, and with it a second lock and a second claim.
pub(super) fn refuse_alias(name: &str, opened: &Path) -> Result<()> {
    let own = opened.file_name().unwrap_or_default().to_string_lossy();
    if own.to_lowercase() == name.to_lowercase() {
        return Ok(());
    }
    let own = onepen_protocol::printable(&own);
    Err(Error::new(Kind::BadName, format!("the name is a short alias of \"{own}\"")))
}
