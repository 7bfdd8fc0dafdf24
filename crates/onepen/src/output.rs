//! How commands look. Print with `anstream`'s macros, which drop styles where no terminal is.

use std::path::Path;

use anstyle::{AnsiColor, Style};
pub use onepen_protocol::argument;
use onepen_protocol::{Refusal, WorkspacePath, printable};
use onepen_workspace::{LastLink, Located, Workspace};

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const NAME: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Prints why a command failed. A [`Refusal`] gets its next step on a line of its own.
pub fn report(error: &anyhow::Error) {
    match error.downcast_ref::<Refusal>() {
        Some(Refusal { code, message, hint }) => {
            anstream::eprintln!("{BAD}{code}:{BAD:#} {message}\n{hint}");
        }
        None => anstream::eprintln!("{BAD}error:{BAD:#} {error:#}"),
    }
}

pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// A workspace's path as a command that is run in this folder must spell it.
pub fn path_argument(workspace: &Workspace, path: &WorkspacePath) -> String {
    let here = std::env::current_dir().map(|here| workspace.locate(&here, ".", LastLink::Follow));
    let Ok(Ok(Located::Inside { path: here, .. })) = here else { return argument(path.as_str()) };
    let shared = here.names().zip(path.names()).take_while(|(a, b)| a == b).count();
    let up = here.names().skip(shared).map(|_| "..");
    argument(&Vec::from_iter(up.chain(path.names().skip(shared))).join("/"))
}
