//! Runs OpenCode's commands under `exec`, by way of its `shell` setting.
//!
//! OpenCode starts that program after its permission check, so rules match the command as it was
//! written. Its terminals and the user's own commands start it too, and those pass straight on.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::files;
use crate::system::{sh_quoted, text_of};

/// With any other shell, the model's commands and the user's terminals may get different programs.
const POSIX_SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];

/// The shell that OpenCode would choose, if a script can stand in for it.
pub fn wrappable(configured: Option<&str>) -> Option<PathBuf> {
    let named = configured.map(String::from).or_else(|| env::var("SHELL").ok());
    let found = named.and_then(|shell| which::which(shell).ok());
    let shell = found.or_else(|| which::which("bash").ok())?;
    (cfg!(unix) && POSIX_SHELLS.iter().any(|name| shell.ends_with(name))).then_some(shell)
}

/// The script has the shell's name, by which OpenCode knows its syntax. The plugin sets its two
/// variables for a model's command alone.
pub fn wrapper(cx: &Context, shell: &Path) -> Result<PathBuf> {
    let name = shell.file_name().and_then(|name| name.to_str()).context("the shell has no name")?;
    let [onepen, root, shell] =
        [&cx.exe, &text_of(cx.root())?, &text_of(shell)?].map(|word| sh_quoted(word));
    let script = format!(
        r#"#!/bin/sh
[ -n "$ONEPEN_WRAP_SESSION" ] || exec {shell} "$@"
set -- --session-id="$ONEPEN_WRAP_SESSION" ${{ONEPEN_WRAP_PARENT:+--parent="$ONEPEN_WRAP_PARENT"}} --label="$2" -- {shell} "$@"
[ -z "$ONEPEN_WRAP_PARENT" ] || unset ONEPEN_SESSION
unset ONEPEN_WRAP_SESSION ONEPEN_WRAP_PARENT
exec {onepen} exec --host=opencode --workspace={root} "$@"
"#
    );
    Ok(files::bundle(&[(name, &script)])?.join(name))
}
