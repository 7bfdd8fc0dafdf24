//! Windows and macOS from a Linux machine: Clippy for both, and the Windows build under Wine.

use std::env::consts;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::node::fill_once;
use crate::project::{self, cargo, command, root};
use crate::test::{Outcome, Shared, passes};
use crate::wine::{MINGW, RUNNER, WINE_TARGET, Wine};

/// The targets that are released. Nothing here can link them.
const CHECKED: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
const ACTIONLINT_VERSION: &str = "1.7.12";

/// Tests with this in their name need what Wine lacks. docs/platforms.md lists it.
const BEYOND_WINE: &str = "beyond_wine";

/// The packages with code that is particular to Windows. Every step of the Wine suite names them
/// all, so that the steps have the same features and share one build.
const WINE_PACKAGES: &str =
    "onepen onepen-disk onepen-git onepen-proof onepen-tree onepen-workspace";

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
        Args::Wine { cargo_args } => {
            // This installs the target, which Wine's own helpers are built for.
            let cargo = windows_cargo(cargo_args)?;
            project::run(&mut Wine::start()?.runs(cargo))
        }
    }
}

pub fn clippy(_: &Shared) -> Result<Outcome> {
    if let Some(why) = missing(&["rustup"]) {
        return Ok(Outcome::CannotRun(why));
    }
    passes(&mut clippy_everything()?)
}

pub fn wine(_: &Shared) -> Result<Outcome> {
    if consts::ARCH != "x86_64" {
        return Ok(Outcome::CannotRun("Wine needs an x86-64 machine".to_owned()));
    }
    if let Some(why) = missing(&["rustup", "wine", MINGW]) {
        return Ok(Outcome::CannotRun(why));
    }
    if project::output(command(RUNNER[0]).args(&RUNNER[1..]).arg("--version")).is_err() {
        return Ok(Outcome::CannotRun(format!("`{} --version` fails here", RUNNER.join(" "))));
    }
    project::run(&mut build_windows_tests()?)?;
    let wine = Wine::start()?;
    let mut failed = Vec::new();
    for (program, picks) in UNDER_WINE {
        let mut cargo = wine.runs(windows_tests()?);
        // Many of these tests mostly wait, for a process or for a time limit.
        cargo.args(program.split(' ')).args(["--", "--test-threads=4", "--skip", BEYOND_WINE]);
        if !cargo.args(picks.split_whitespace()).status()?.success() {
            failed.push(*program);
        }
    }
    ensure!(failed.is_empty(), "tests failed under Wine: {}", failed.join(", "));
    Ok(Outcome::Passed)
}

/// Compiles for both suites in the processor time that other suites leave idle. Whatever fails
/// here fails again, aloud, in its suite.
pub fn build_ahead() {
    if missing(&["rustup", MINGW]).is_some() {
        return;
    }
    for cargo in [clippy_everything(), build_windows_tests()].into_iter().flatten() {
        let mut nice = command("nice");
        nice.arg("-n19").arg(cargo.get_program()).args(cargo.get_args());
        nice.envs(cargo.get_envs().filter_map(|(name, value)| Some((name, value?))));
        _ = nice.output();
    }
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
    Some(format!("{absent} is not on PATH; CONTRIBUTING.md names the packages"))
}

/// Cargo with a build folder of its own, whose lock holds up no native build.
fn cross_cargo(targets: &[&str]) -> Result<Command> {
    let installed = project::output(command("rustup").args(["target", "list", "--installed"]))?;
    for target in targets.iter().filter(|target| !installed.contains(*target)) {
        project::run(command("rustup").args(["target", "add", target]))?;
    }
    let mut cargo = cargo(&[]);
    cargo.env("CARGO_TARGET_DIR", root().join("target/cross"));
    Ok(cargo)
}

fn clippy_everything() -> Result<Command> {
    clippy_command(&["--workspace", "--locked"].map(String::from))
}

fn clippy_command(cargo_args: &[String]) -> Result<Command> {
    let mut cargo = cross_cargo(&CHECKED)?;
    cargo.args(["clippy", "--all-targets", "--keep-going"]);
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

fn windows_cargo(cargo_args: &[String]) -> Result<Command> {
    let mut cargo = cross_cargo(&[WINE_TARGET])?;
    cargo.env("CARGO_BUILD_TARGET", WINE_TARGET);
    cargo.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", RUNNER.join(" "));
    // Wine maps a program whose sections begin on pages. Any other it copies whole at each start.
    let align = "-Clink-arg=-Wl,--file-alignment=4096";
    cargo.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS", align);
    // Optimizing SQLite and zstd would take longer than it saves in these tests.
    cargo.env("CFLAGS_x86_64_pc_windows_gnu", "-O0");
    cargo.args(cargo_args);
    Ok(cargo)
}

fn windows_tests() -> Result<Command> {
    let mut cargo = windows_cargo(&["test", "--locked", "--no-fail-fast"].map(String::from))?;
    cargo.args(WINE_PACKAGES.split(' ').flat_map(|name| ["--package", name]));
    Ok(cargo)
}

fn build_windows_tests() -> Result<Command> {
    let mut cargo = windows_tests()?;
    cargo.arg("--no-run").args(UNDER_WINE.iter().flat_map(|(program, _)| program.split(' ')));
    Ok(cargo)
}
