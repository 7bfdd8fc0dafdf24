//! `cargo xtask test`: every check that a change must pass, as a table of suites.

use std::cell::OnceCell;
use std::env;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use crate::node::Node;
use crate::project::{self, cargo, root};
use crate::python;

/// The suites that run before those of `tests/hosts`, in order.
const SUITES: &[(&str, Suite)] = &[
    // The quick ones come first.
    ("fmt", fmt),
    #[cfg(target_os = "linux")]
    ("actionlint", crate::cross::actionlint),
    ("clippy", clippy),
    ("eslint", eslint),
    ("tsc", tsc),
    ("rust", rust),
    #[cfg(target_os = "linux")]
    ("programs", programs),
    ("simulation", crate::proof::simulation),
    #[cfg(target_os = "linux")]
    ("volumes", crate::proof::volumes),
];

/// The suites that run last, because they are compiled while the others run.
const LAST: &[(&str, Suite)] = &[
    #[cfg(target_os = "linux")]
    ("cross-clippy", crate::cross::clippy),
    #[cfg(target_os = "linux")]
    ("wine", crate::cross::wine),
];

/// The folders of `tests/hosts` that have no packages of their own, and whose they use.
const BORROWERS: &[(&str, &[&str])] = &[
    ("mixed", &["dsh", "claude", "codex", "opencode", "gemini", "copilot", "pi"]),
    ("package", &["dsh"]),
    (OLDEST_DSH, &["dsh"]),
];

/// The tests of `dsh` on the version that npm has. The others run the newer one of PyPI.
const OLDEST_DSH: &str = "dsh-0.1";
const NEWEST_DSH: (&str, &str) = ("deepseek-harness-runtime-bin", "0.2.1rc2");

/// The suites whose scripted models write commands for a POSIX shell.
const POSIX_ONLY: &[&str] =
    &["claude", "codex", "copilot", "gemini", "mixed", "opencode", "pi", "projects"];

type Suite = fn(&Shared) -> Result<Outcome>;

const RUST_TESTS: [&str; 3] = ["test", "--workspace", "--locked"];

#[derive(clap::Args)]
pub struct Args {
    /// The suites to run [default: all]
    suites: Vec<String>,
    /// Name the suites, and run none
    #[arg(long)]
    list: bool,
    /// In the suites of tests/hosts, run only the tests whose names match
    #[arg(long, value_name = "REGEX")]
    only: Option<String>,
}

/// How a suite ended, if it did not fail.
pub enum Outcome {
    Passed,
    /// This machine lacks something, which the text names.
    CannotRun(String),
}

/// What suites share, each part made when it is first needed.
pub struct Shared {
    with_rust_tests: bool,
    onepen: OnceCell<PathBuf>,
}

impl Shared {
    /// The debug `onepen` binary. `ONEPEN_TEST_BIN` names another one to test.
    pub fn onepen(&self) -> Result<PathBuf> {
        if let Some(built) = self.onepen.get() {
            return Ok(built.clone());
        }
        let built = match env::var_os("ONEPEN_TEST_BIN") {
            Some(given) => std::path::absolute(given)?,
            // The Rust tests build the binary too, and other features would build it again.
            None if self.with_rust_tests => {
                project::build_onepen(&[&RUST_TESTS[..], &["--no-run"]].concat())?
            }
            None => project::build_onepen(&["build", "--package", "onepen"])?,
        };
        Ok(self.onepen.get_or_init(|| built).clone())
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut known: Vec<String> = SUITES.iter().map(|(name, _)| name.to_string()).collect();
    for manifest in project::files(&[":(glob)tests/hosts/*/package-lock.json"])? {
        known.extend(manifest.split('/').nth(2).map(String::from));
    }
    known.extend(BORROWERS.iter().map(|(name, _)| name.to_string()));
    known.extend(LAST.iter().map(|(name, _)| name.to_string()));
    known.retain(|name| cfg!(unix) || !POSIX_ONLY.contains(&name.as_str()));
    if args.list {
        println!("{}", known.join("\n"));
        return Ok(());
    }
    if let Some(unknown) = args.suites.iter().find(|name| !known.contains(name)) {
        bail!("there is no suite `{unknown}`; the suites are {}", known.join(", "));
    }
    let chosen = if args.suites.is_empty() { &known } else { &args.suites };
    std::thread::scope(|_threads| {
        #[cfg(target_os = "linux")]
        if args.suites.is_empty() {
            _threads.spawn(crate::cross::build_ahead);
        }
        run_each(chosen, args.only.as_deref())
    })
}

fn run_each(chosen: &[String], only: Option<&str>) -> Result<()> {
    let shared = Shared {
        with_rust_tests: chosen.iter().any(|name| name == "rust"),
        onepen: OnceCell::new(),
    };
    let in_ci = env::var("CI").is_ok_and(|value| value == "true");

    let mut summary = String::new();
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for name in chosen {
        println!("\n== {name}");
        let start = Instant::now();
        let outcome = match SUITES.iter().chain(LAST).find(|(known, _)| known == name) {
            Some((_, suite)) => suite(&shared),
            None => host(&shared, name, only),
        };
        let (count, verdict) = match outcome {
            Ok(Outcome::Passed) => (&mut passed, "passed".to_owned()),
            Ok(Outcome::CannotRun(why)) if in_ci => (&mut failed, format!("FAILED to run: {why}")),
            Ok(Outcome::CannotRun(why)) => (&mut skipped, format!("NOT RUN: {why}")),
            Err(error) => (&mut failed, format!("FAILED: {error:#}")),
        };
        *count += 1;
        let line = format!("{name:<14}{:>7.1} s  {verdict}\n", start.elapsed().as_secs_f64());
        print!("{line}");
        summary += &line;
    }
    println!("\n{summary}suites: {passed} passed, {failed} failed, {skipped} skipped");
    ensure!(failed == 0, "run one suite again with `cargo xtask test SUITE`");
    Ok(())
}

/// Runs `command` as the whole of a suite.
pub fn passes(command: &mut std::process::Command) -> Result<Outcome> {
    project::run(command).map(|()| Outcome::Passed)
}

fn fmt(_: &Shared) -> Result<Outcome> {
    passes(&mut cargo(&["fmt", "--all", "--check"]))
}

fn clippy(_: &Shared) -> Result<Outcome> {
    passes(
        cargo(&["clippy", "--workspace", "--all-targets", "--locked"])
            .args(["--", "-D", "warnings"]),
    )
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Most tests wait for processes and for the disk, so more run at once than there are cores.
fn rust(_: &Shared) -> Result<Outcome> {
    passes(cargo(&RUST_TESTS).args([
        "--no-fail-fast",
        "--",
        &format!("--test-threads={}", 2 * cores()),
    ]))
}

/// The tests of tracing that need other programs.
#[cfg(target_os = "linux")]
fn programs(_: &Shared) -> Result<Outcome> {
    let sandbox = ["bwrap", "--ro-bind", "/", "/", "true"];
    for probe in [&["gdb", "--version"][..], &sandbox] {
        if project::output(project::command(probe[0]).args(&probe[1..])).is_err() {
            return Ok(Outcome::CannotRun(format!("`{}` fails here", probe.join(" "))));
        }
    }
    passes(cargo(&RUST_TESTS).args(["--test=exec", "--", "--ignored", "programs::"]))
}

/// Runs `suite` with the pinned Node.js, once the packages that `folder` locks are installed.
fn with_packages(
    folder: &str,
    suite: impl FnOnce(std::process::Command, PathBuf) -> Result<Outcome>,
) -> Result<Outcome> {
    if let Some(why) = Node::obstacle() {
        return Ok(Outcome::CannotRun(why));
    }
    let node = Node::fetch()?;
    let install = node.install(&root().join(folder))?;
    let mut command = node.command()?;
    command.env("ONEPEN_TEST_INSTALL", &install);
    suite(command, install.join("node_modules"))
}

fn eslint(_: &Shared) -> Result<Outcome> {
    with_packages("xtask/js", |mut node, modules| {
        node.arg(modules.join("eslint/bin/eslint.js"));
        node.args(["--config", "xtask/js/eslint.config.mjs", "--max-warnings", "0"]);
        passes(node.args(project::files(&["*.js", "*.mjs"])?))
    })
}

/// Checks the types of the JavaScript that ships. Tests need no types.
fn tsc(_: &Shared) -> Result<Outcome> {
    let not_shipped = [":!*tests/*", ":!*.test.*", ":!xtask/js"];
    let source = project::files(&[["*.js", "*.mjs", "*.d.ts"], not_shipped].concat())?;
    with_packages("xtask/js", |mut node, modules| {
        node.arg(modules.join("typescript/bin/tsc"));
        node.args(["--noEmit", "--allowJs", "--checkJs", "--strict", "--skipLibCheck"]);
        node.args(["--target", "es2024", "--module", "preserve", "--moduleDetection", "force"]);
        node.args(["--types", "node", "--typeRoots"]).arg(modules.join("@types"));
        passes(node.args(source))
    })
}

/// Runs the `*.test.mjs` files of `tests/hosts/NAME`.
fn host(shared: &Shared, name: &str, only: Option<&str>) -> Result<Outcome> {
    let folder = format!("tests/hosts/{}", if name == OLDEST_DSH { "dsh" } else { name });
    let tests = project::files(&[&format!("{folder}/*.test.mjs")])?;
    ensure!(!tests.is_empty(), "{folder} has no *.test.mjs file");
    let own = [name];
    let borrowed = BORROWERS.iter().find(|(borrower, _)| *borrower == name);
    let lenders = borrowed.map_or(&own[..], |(_, lenders)| lenders);
    let mut first = Vec::new();
    if lenders.contains(&"dsh") && name != OLDEST_DSH {
        if let Some(why) = python::obstacle() {
            return Ok(Outcome::CannotRun(why));
        }
        first.push(python::install(NEWEST_DSH.0, NEWEST_DSH.1)?);
    }
    with_packages(&format!("tests/hosts/{}", lenders[0]), |mut node, _| {
        let programs = lenders.iter().map(|lender| {
            let install = Node::fetch()?.install(&root().join("tests/hosts").join(lender))?;
            Ok(install.join("node_modules").join(".bin"))
        });
        first.extend(programs.collect::<Result<Vec<_>>>()?);
        node.env("ONEPEN_TEST_PATH", env::join_paths(first)?);
        node.env("ONEPEN_TEST_BIN", shared.onepen()?);
        node.env("ONEPEN_TEST_XTASK", env::current_exe()?);
        node.args(["--test", "--test-reporter=spec", &format!("--test-concurrency={}", cores())]);
        node.args(only.map(|pattern| format!("--test-name-pattern={pattern}")));
        passes(node.args(tests))
    })
}
