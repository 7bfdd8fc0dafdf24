//! Windows and macOS from a Linux machine: Clippy for both, and the Windows build under Wine.

use std::env::consts;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::node::fill_once;
use crate::project::{self, cargo, command, root};
use crate::test::{Outcome, Shared, passes};

/// The targets that are released. Nothing here can link them.
const CHECKED: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
const WINE_TARGET: &str = "x86_64-pc-windows-gnu";
const MINGW: &str = "x86_64-w64-mingw32-gcc";
const ACTIONLINT_VERSION: &str = "1.7.12";

/// Tests with this in their name need what Wine lacks. docs/platforms.md lists it.
const BEYOND_WINE: &str = "beyond_wine";

/// The packages with code that is particular to Windows. Every step of the Wine suite names them
/// all, so that the steps have the same features and share one build.
const WINE_PACKAGES: &str = "onepen onepen-disk onepen-proof onepen-tree onepen-workspace";

/// Cargo's words for each test program that runs under Wine, and the words that pick its tests.
/// Those left out are slow there, and check rules that are the same on every system.
const UNDER_WINE: &[(&str, &str)] = &[
    ("--lib", ""),
    ("--test disk", ""),
    ("--test workspace", ""),
    ("--test tree", ""),
    ("--test proof", "on_the_real_disk a_spelling_is_located"),
    (
        "--test cli",
        "--skip claims:: --skip kills:: --skip reads:: --skip reference:: --skip session:: \
         --skip stale:: --skip text:: --skip together::",
    ),
    ("--test exec", "--skip a_large_tree --skip the_demo"),
];

#[derive(clap::Subcommand)]
pub enum Args {
    /// Run Clippy for Windows and macOS, as in `cargo xtask cross clippy -p onepen-disk`
    Clippy {
        #[arg(allow_hyphen_values = true)]
        cargo_args: Vec<String>,
    },
    /// Run Cargo on the Windows build under Wine, as in `cargo xtask cross wine test -p onepen-disk`
    Wine {
        #[arg(allow_hyphen_values = true, required = true)]
        cargo_args: Vec<String>,
    },
}

pub fn run(args: &Args) -> Result<()> {
    match args {
        Args::Clippy { cargo_args } => project::run(&mut clippy_command(cargo_args)?),
        Args::Wine { cargo_args } => project::run(wine_cargo()?.args(cargo_args)),
    }
}

pub fn clippy(_: &Shared) -> Result<Outcome> {
    if let Some(why) = missing(&["rustup"]) {
        return Ok(Outcome::CannotRun(why));
    }
    passes(&mut clippy_command(&["--workspace", "--locked"].map(String::from))?)
}

pub fn wine(_: &Shared) -> Result<Outcome> {
    if consts::ARCH != "x86_64" {
        return Ok(Outcome::CannotRun("Wine needs an x86-64 machine".to_owned()));
    }
    if let Some(why) = missing(&["rustup", "wine", MINGW]) {
        return Ok(Outcome::CannotRun(why));
    }
    let test = || -> Result<Command> {
        let mut cargo = wine_cargo()?;
        cargo.args(["test", "--locked", "--no-fail-fast"]);
        cargo.args(WINE_PACKAGES.split(' ').flat_map(|name| ["--package", name]));
        Ok(cargo)
    };
    let programs = UNDER_WINE.iter().flat_map(|(program, _)| program.split(' '));
    project::run(test()?.arg("--no-run").args(programs))?;
    let mut failed = Vec::new();
    for (program, picks) in UNDER_WINE {
        let mut cargo = test()?;
        // Many of these tests mostly wait, for a process or for a time limit.
        cargo.args(program.split(' ')).args(["--", "--test-threads=4", "--skip", BEYOND_WINE]);
        if !cargo.args(picks.split_whitespace()).status()?.success() {
            failed.push(*program);
        }
    }
    ensure!(failed.is_empty(), "tests failed under Wine: {}", failed.join(", "));
    Ok(Outcome::Passed)
}

/// Checks the workflow that runs the suites on real Windows and macOS.
pub fn actionlint(_: &Shared) -> Result<Outcome> {
    if let Some(why) = missing(&["micromamba"]) {
        return Ok(Outcome::CannotRun(why));
    }
    let folder = fill_once(&format!("actionlint-{ACTIONLINT_VERSION}"), |folder| {
        let mut create = command("micromamba");
        create.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]);
        project::run(create.arg(folder.join("env")).arg(format!("actionlint={ACTIONLINT_VERSION}")))
    })?;
    passes(command(folder.join("env/bin/actionlint")).args(project::files(&[".github/workflows"])?))
}

fn missing(programs: &[&str]) -> Option<String> {
    let absent = programs.iter().find(|name| command(name).arg("--version").output().is_err())?;
    Some(format!("{absent} is not on PATH; docs/platforms.md names the packages"))
}

fn clippy_command(cargo_args: &[String]) -> Result<Command> {
    add_targets(&CHECKED)?;
    let mut cargo = cargo(&["clippy", "--all-targets", "--keep-going"]);
    // Build scripts hand C to a compiler cache too, and that would reject the stand-in.
    cargo.env("RUSTC_WRAPPER", "");
    for target in CHECKED {
        cargo.args(["--target", target]);
        for tool in ["CC", "AR"] {
            cargo.env(format!("{tool}_{target}"), root().join("xtask/cross/no-compiler.sh"));
        }
    }
    cargo.args(cargo_args).args(["--", "-D", "warnings"]);
    Ok(cargo)
}

/// Cargo, set to build for Windows and to run what it builds under Wine.
fn wine_cargo() -> Result<Command> {
    add_targets(&[WINE_TARGET])?;
    let prefix = fill_once("wine-prefix-1", make_prefix)?;
    complete(&prefix)?;
    let mut cargo = in_prefix(cargo(&[]), &prefix);
    cargo.env("CARGO_BUILD_TARGET", WINE_TARGET);
    cargo.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine");
    // Optimizing SQLite and zstd would take longer than it saves in these tests.
    cargo.env("CFLAGS_x86_64_pc_windows_gnu", "-O0");
    Ok(cargo)
}

fn add_targets(targets: &[&str]) -> Result<()> {
    let installed = project::output(command("rustup").args(["target", "list", "--installed"]))?;
    for target in targets.iter().filter(|target| !installed.contains(*target)) {
        project::run(command("rustup").args(["target", "add", target]))?;
    }
    Ok(())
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
    for words in [&["wine", "winecfg", "-v", "win10"][..], &["wineserver", "--wait"]] {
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
