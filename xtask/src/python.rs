//! Hosts that come from PyPI, each in an environment of its own in the cache.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::node::fill_once;
use crate::project::run;

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// Says why this machine cannot install from PyPI, if it cannot.
pub fn obstacle() -> Option<String> {
    let check = Command::new(PYTHON).args(["-c", "import ensurepip"]).output();
    let found = check.is_ok_and(|output| output.status.success());
    (!found).then(|| format!("{PYTHON} with its module venv is not on PATH"))
}

/// Installs the wheel of `package`, and returns the folder of its programs.
pub fn install(package: &str, version: &str) -> Result<PathBuf> {
    let folder = fill_once(&format!("{package}-{version}"), |folder| {
        run(Command::new(PYTHON).args(["-m", "venv"]).arg(folder))?;
        run(Command::new(folder.join(PROGRAMS).join("python"))
            .args(["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"])
            .arg(format!("{package}=={version}")))
    })?;
    Ok(folder.join(PROGRAMS))
}
