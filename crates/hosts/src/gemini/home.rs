//! A stand-in for the user's `.gemini` folder, with onepen's extension added.
//!
//! No flag gives Gemini CLI a hook or a server, and it reads other settings files only if root
//! owns them. So one run gets a home of links to the real one: the login, the settings and the
//! history are the user's own, and nothing of onepen's is put among them.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};

use super::config::user;
use onepen_workspace::OrLog;

const TRUSTED_FOLDERS: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";

/// Makes `command` run with the stand-in, which is kept in `bundle`.
pub fn lend(bundle: &Path, command: &mut Command) -> Result<()> {
    let real = user()?;
    let name = onepen_protocol::Version::of(real.as_os_str().as_encoded_bytes()).to_string();
    let home = bundle.join(format!("home-{}", &name[..8]));
    // A run that starts inside another one has the stand-in already.
    if real.starts_with(bundle) {
        return Ok(());
    }
    let lock = fs::File::create(bundle.join("home.lock"))?;
    lock.lock()?;
    build(bundle, &real, &home).with_context(|| {
        format!("cannot link {} for one run; use `onepen setup gemini`", real.display())
    })?;
    if env::var_os(TRUSTED_FOLDERS).is_none() {
        command.env(TRUSTED_FOLDERS, real.join("trustedFolders.json"));
    }
    command.env("GEMINI_CLI_HOME", home);
    Ok(())
}

fn build(bundle: &Path, real: &Path, home: &Path) -> io::Result<()> {
    let stand_in = home.join(".gemini");
    // Conversations and approvals are kept in these, and a plain `gemini` must find them.
    for name in ["tmp", "history", "policies"] {
        fs::create_dir_all(real.join(name))?;
    }
    mirror(real, &stand_in, "extensions")?;
    let extensions = stand_in.join("extensions");
    mirror(&real.join("extensions"), &extensions, "onepen")?;
    link(&bundle.join("extension"), &extensions.join("onepen"))?;
    let beside = [".agents", ".env"].map(|name| (real.with_file_name(name), home.join(name)));
    beside.iter().filter(|(real, _)| real.exists()).try_for_each(|(real, at)| link(real, at))
}

/// Fills `stand_in` with links to all in `real`, but for the name `except`.
fn mirror(real: &Path, stand_in: &Path, except: &str) -> io::Result<()> {
    fs::create_dir_all(stand_in)?;
    let names = |folder: &Path| {
        let names =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.filter(|name| name != except).collect::<Vec<_>>()
    };
    for name in names(stand_in) {
        let (real, at) = (real.join(&name), stand_in.join(&name));
        if at.is_symlink() && !real.exists() {
            fs::remove_file(&at).or_else(|_| fs::remove_dir(&at))?;
        } else if !at.is_symlink() {
            give_back(&at, &real);
        }
    }
    names(real).iter().try_for_each(|name| link(&real.join(name), &stand_in.join(name)))
}

/// An earlier run has made this file, or replaced its link. The newer of the two is the user's.
fn give_back(made: &Path, real: &Path) {
    let changed = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let is_busy = made.extension().is_some_and(|it| it == "tmp" || it == "lock");
    // What cannot be moved goes on serving the runs that use the stand-in.
    match changed(made) > changed(real) {
        _ if is_busy => Ok(()),
        true => {
            real.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(made, real))
        }
        false => fs::remove_file(made),
    }
    .or_log("a file of Gemini CLI's was not moved to its home");
}

fn link(target: &Path, at: &Path) -> io::Result<()> {
    if at.symlink_metadata().is_ok() {
        return Ok(());
    }
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, at);
    #[cfg(windows)]
    match target.is_dir() {
        true => std::os::windows::fs::symlink_dir(target, at),
        false => std::os::windows::fs::symlink_file(target, at),
    }
}
