//! The Windows installation that Wine runs tests in. Checkouts share it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::node::fill_once;
use crate::project::{self, command, root};

pub const WINE_TARGET: &str = "x86_64-pc-windows-gnu";
pub const MINGW: &str = "x86_64-w64-mingw32-gcc";

/// Starts Wine without random addresses. Debian's Wine has no preloader to keep the heap off the
/// page that Windows fixes at 0x7ffe0000, so one start in about 7,000 would fail with error 1359.
pub const RUNNER: [&str; 3] = ["setarch", "--addr-no-randomize", "wine"];

/// One use of the installation. The last one to end shuts it down.
pub struct Wine {
    prefix: PathBuf,
    users: File,
}

impl Wine {
    pub fn start() -> Result<Self> {
        let prefix = fill_once("wine-prefix-1", make_prefix)?;
        let users = File::create(prefix.join("users.lock"))?;
        users.lock_shared()?;
        complete(&prefix)?;
        Ok(Self { prefix, users })
    }

    /// Makes `command` start its Windows programs here.
    pub fn runs(&self, command: Command) -> Command {
        in_prefix(command, &self.prefix)
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        // A process whose parent a test killed while starting it stays suspended for good, and
        // keeps our output open.
        if self.users.unlock().is_ok() && self.users.try_lock().is_ok() {
            _ = self.runs(command("wineserver")).arg("--kill").status();
        }
    }
}

fn in_prefix(mut command: Command, prefix: &Path) -> Command {
    command.env("WINEPREFIX", prefix).env("WINEDEBUG", "-all");
    // No offer to download .NET or a browser, no menu entries in the home folder, no crash dialog.
    command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d");
    // Wine encodes file names as the locale says.
    command.env("LC_ALL", "C.UTF-8");
    command
}

/// Makes a Windows 10 installation that shares no folder with the user's home.
fn make_prefix(prefix: &Path) -> Result<()> {
    let choose_version = [&RUNNER[..], &["winecfg", "-v", "win10"]].concat();
    for words in [&choose_version[..], &["wineserver", "--wait"]] {
        let mut step = in_prefix(command(words[0]), prefix);
        project::run(step.args(&words[1..]).stdin(Stdio::null()))?;
    }
    for user in fs::read_dir(prefix.join("drive_c/users"))? {
        for entry in fs::read_dir(user?.path())? {
            let path = entry?.path();
            if path.is_symlink() {
                fs::remove_file(&path)?;
                fs::create_dir(&path)?;
            }
        }
    }
    Ok(())
}

/// Adds what Wine lacks to its system folder, where programs find it whatever their `PATH` is.
fn complete(prefix: &Path) -> Result<()> {
    let rustc = ["rustc", "--edition=2024", "--target", WINE_TARGET, "-Cstrip=symbols"];
    let parts = [
        ("bcryptprimitives.dll", "bcryptprimitives.c", &[MINGW, "-shared", "-lbcrypt"][..]),
        ("git.exe", "git.rs", &rustc),
    ];
    for (name, source, compiler) in parts {
        let source = root().join("xtask/cross").join(source);
        let mut key = DefaultHasher::new();
        fs::read(&source)?.hash(&mut key);
        let built = fill_once(&format!("wine-{name}-{:016x}", key.finish()), |folder| {
            let mut compile = command(compiler[0]);
            project::run(compile.arg(&source).args(&compiler[1..]).arg("-o").arg(folder.join(name)))
        })?;
        // Another checkout's tests may be running in this prefix, so the name is never missing.
        let link = prefix.join(format!("{name}.{}", std::process::id()));
        symlink(built.join(name), &link)?;
        fs::rename(link, prefix.join("drive_c/windows/system32").join(name))?;
    }
    Ok(())
}
