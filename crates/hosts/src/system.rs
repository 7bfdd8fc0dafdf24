//! Paths, variables and quoting, as hosts take them.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use onepen_protocol::printable;

pub fn working_folder() -> Result<PathBuf> {
    env::current_dir().context("The working folder cannot be opened")
}

/// A path as a message shows it.
pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// A path as it goes into a host's settings.
pub fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().map(String::from);
    text.with_context(|| {
        format!("a host's settings cannot name {}: it is not UTF-8", path.display())
    })
}

/// `word` as one word of a POSIX shell.
pub fn sh_quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A host's per-user folder: what `variable` says, or else `default` in the home folder.
pub fn user_folder(variable: &str, default: &str) -> Result<PathBuf> {
    match env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(given) => Ok(std::path::absolute(given)?),
        None => Ok(env::home_dir().context("there is no home folder")?.join(default)),
    }
}

/// Whether a host would take this variable for a yes.
pub fn is_switched_on(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| !matches!(&*value.to_lowercase(), "" | "0" | "false"))
}

/// Like [`user_folder`], for a host that expands a leading `~` itself.
pub fn tilde_folder(variable: &str, default: &str) -> Result<PathBuf> {
    match PathBuf::from(env::var_os(variable).unwrap_or_default()).strip_prefix("~") {
        Ok(rest) => Ok(env::home_dir().context("there is no home folder")?.join(rest)),
        Err(_) => user_folder(variable, default),
    }
}
