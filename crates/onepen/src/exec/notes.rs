//! What `exec` and the shims say beside a command's own output.

use std::io::Write;

use onepen_protocol::printable;

use crate::output::WARN;

pub fn tell(line: &str) {
    if let Err(error) = writeln!(anstream::stderr(), "{WARN}onepen:{WARN:#} {}", printable(line)) {
        tracing::debug!(%error, "a note has no reader");
    }
}

/// For lines that are marked and printable already.
pub fn pass_on(lines: &str) {
    if let Err(error) = writeln!(anstream::stderr(), "{lines}") {
        tracing::debug!(%error, "a note has no reader");
    }
}
