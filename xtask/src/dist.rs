//! `cargo xtask dist`: this platform's archive and npm package. It publishes nothing.

use std::env::consts::{self, EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::node::NPM;
use crate::project::{self, command, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each shell, and the name under which it looks for a program's completions.
const COMPLETIONS: [(&str, &str); 5] = [
    ("bash", "onepen.bash"),
    ("zsh", "_onepen"),
    ("fish", "onepen.fish"),
    ("powershell", "onepen.ps1"),
    ("elvish", "onepen.elv"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Package this binary, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The folder for the packages [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = match &args.binary {
        Some(given) => std::path::absolute(given)?,
        None => project::build_onepen(&["build", "--release", "--locked", "--package", "onepen"])?,
    };
    let out = std::path::absolute(args.out.clone().unwrap_or_else(|| root().join("target/dist")))?;
    let name = format!("onepen-{VERSION}-{}-{}", consts::OS, consts::ARCH);
    let folder = out.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    lay_out(&binary, &folder)?;

    let archive = format!("{name}.{}", if cfg!(windows) { "zip" } else { "tar.gz" });
    project::run(command("tar").args(["-caf", &archive, &name]).current_dir(&out))?;

    fs::write(folder.join("package.json"), format!("{:#}\n", manifest()))?;
    let packed = project::output(command(NPM).args(["pack", "--silent"]).current_dir(&folder))?;
    let package = out.join(format!("{name}-npm.tgz"));
    fs::rename(folder.join(packed.trim()), &package)?;
    fs::remove_dir_all(&folder)?;

    println!("{}\n{}", out.join(archive).display(), package.display());
    Ok(())
}

/// Fills `folder` with what both packages hold.
fn lay_out(binary: &Path, folder: &Path) -> Result<()> {
    let place = |name: &str| -> Result<PathBuf> {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        Ok(path)
    };
    fs::copy(binary, place(&format!("bin/onepen{EXE_SUFFIX}"))?)
        .with_context(|| format!("cannot copy {}", binary.display()))?;
    for name in
        project::files(&["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE-*", "docs"])?
    {
        fs::copy(root().join(&name), place(&name)?)?;
    }
    let print = |what| project::output(command(binary).args(["completions", what]));
    for (shell, name) in COMPLETIONS {
        fs::write(place(&format!("completions/{name}"))?, print(shell)?)?;
    }
    Ok(fs::write(place("man/man1/onepen.1")?, print("--man")?)?)
}

/// npm links the binary itself, so no script runs at the install and no Node.js at a start.
fn manifest() -> serde_json::Value {
    let in_npms_words = |word| match word {
        "macos" => "darwin",
        "windows" => "win32",
        "x86_64" => "x64",
        "aarch64" => "arm64",
        same => same,
    };
    json!({
        "name": "onepen",
        "version": VERSION,
        "description": "One pen for a checkout that several coding agents share",
        "license": env!("CARGO_PKG_LICENSE"),
        "os": [in_npms_words(consts::OS)],
        "cpu": [in_npms_words(consts::ARCH)],
        "bin": {"onepen": format!("bin/onepen{EXE_SUFFIX}")},
        "man": ["man/man1/onepen.1"],
    })
}
