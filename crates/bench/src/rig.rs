//! What is measured on: scratch checkouts, source-like files, and the disk's floor.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use onepen_workspace::Workspace;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Args, mcp::Mcp, sample::timed};

/// The size of the usual file.
pub const FILE_BYTES: usize = 15_000;

pub struct Rig {
    onepen: PathBuf,
    peer: [PathBuf; 2],
    scratch: PathBuf,
    quick: bool,
}

impl Rig {
    pub fn new(args: &Args) -> Result<Self> {
        let scratch = args.scratch.canonicalize().context("the scratch folder is missing")?;
        let [onepen, node, peer] = [&args.onepen, &args.node, &args.peer].map(std::path::absolute);
        Ok(Self { onepen: onepen?, peer: [node?, peer?], scratch, quick: args.quick })
    }

    /// `full`, or a small part of it in a quick run.
    pub fn scale(&self, full: usize) -> usize {
        if self.quick { full.div_ceil(100) } else { full }
    }

    /// An empty git work tree, with a state folder of its own on the same volume.
    pub fn checkout(&self) -> Result<Checkout<'_>> {
        let folder = tempfile::Builder::new().prefix("bench-").tempdir_in(&self.scratch)?;
        let checkout = Checkout { rig: self, root: folder.path().join("tree"), folder };
        fs::create_dir(&checkout.root)?;
        checkout.git(&["init", "--quiet"])?;
        for setting in
            [["user.name", "bench"], ["user.email", "bench@example.com"], ["gc.auto", "0"]]
        {
            checkout.git(&[&["config"], &setting[..]].concat())?;
        }
        Ok(checkout)
    }
}

/// Dropping it stops its coordinator.
pub struct Checkout<'a> {
    rig: &'a Rig,
    pub root: PathBuf,
    folder: TempDir,
}

impl Checkout<'_> {
    pub fn program(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(args).current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.folder.path()).env("ONEPEN_HOME", self.state());
        command
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// What the files in the state folder take.
    pub fn state_bytes(&self) -> Result<f64> {
        let state = Workspace::discover(&self.root)?.state_dir().context("no state")?;
        fs::read_dir(state)?.map(|entry| Ok(entry?.metadata()?.len() as f64)).sum()
    }

    pub fn onepen(&self, args: &[&str]) -> Command {
        self.program(&self.rig.onepen, args)
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        run(&mut self.program("git", args))
    }

    pub fn commit_all(&self) -> Result<()> {
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--quiet", "--message", "files"]).map(drop)
    }

    pub fn mcp(&self, name: &str) -> Result<Mcp> {
        Mcp::start(self.onepen(&["mcp", "--name", name]))
    }

    /// A session that has read `file`.
    pub fn reader(&self, name: &str, file: &str) -> Result<Mcp> {
        let mut mcp = self.mcp(name)?;
        mcp.read(file).map(|_| mcp)
    }

    pub fn peer(&self) -> Result<Mcp> {
        let [node, script] = &self.rig.peer;
        let mut command = self.program(node, &[]);
        command.arg(script).arg(&self.root);
        Mcp::start(command)
    }

    pub fn write(&self, file: &str, text: &str) -> Result<()> {
        let path = self.root.join(file);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub fn text(&self, file: &str) -> Result<String> {
        Ok(fs::read_to_string(self.root.join(file))?)
    }

    /// The least that a durable replacement takes: write, flush, rename, flush the folder.
    pub fn floor(&self, file: &str, text: &str) -> Result<f64> {
        let (target, staged, folder) =
            (self.root.join(file), self.root.join(format!("{file}.new")), File::open(&self.root)?);
        timed(|| {
            let mut new = File::create_new(&staged)?;
            new.write_all(text.as_bytes())?;
            new.sync_all()?;
            fs::rename(&staged, &target)?;
            Ok(folder.sync_all()?)
        })
    }

    /// `None` if no coordinator runs.
    pub fn coordinator(&self) -> Result<Option<u32>> {
        let status: Value = serde_json::from_str(&run(&mut self.onepen(&["status", "--json"]))?)?;
        Ok(serde_json::from_value(status["coordinator"]["pid"].clone())?)
    }

    /// A size from the coordinator's `/proc/PID/status`, in bytes.
    pub fn coordinator_memory(&self, field: &str) -> Result<f64> {
        memory(self.coordinator()?.context("no coordinator runs")?, field)
    }

    /// Waits until the coordinator has done the upkeep that a burst leaves, which would otherwise
    /// slow the next contender.
    pub fn await_rest(&self) -> Result<()> {
        let stat = format!("/proc/{}/stat", self.coordinator()?.context("no coordinator runs")?);
        let ticks = || -> Result<u64> {
            let stat = fs::read_to_string(&stat)?;
            stat.split(' ').skip(13).take(2).map(|field| Ok(field.parse::<u64>()?)).sum()
        };
        loop {
            let before = ticks()?;
            thread::sleep(Duration::from_millis(600));
            if ticks()? <= before + 1 {
                return Ok(());
            }
        }
    }

    pub fn stop(&self) -> Result<()> {
        run(&mut self.onepen(&["stop"])).map(drop)
    }
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

/// Runs a command that must succeed, and returns its output.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

pub fn memory(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Ok(line.context("no such field")?.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}

/// About `bytes` of text that looks and compresses like source code. Every sixth line has a
/// [`Counter`], numbered from 0.
pub fn source(bytes: usize, seed: u64) -> String {
    const WORDS: &str = "account batch cursor depth entry filter group header index journal key limit member name offset parent query \
                         record status token unit value window buffer client digest error frame length message option result";
    let (words, mut random): (Vec<_>, _) =
        (WORDS.split(' ').collect(), fastrand::Rng::with_seed(seed));
    let mut text = String::new();
    for number in 0.. {
        let [a, b, c, d, e, f, g, h] = [(); 8].map(|()| words[random.usize(..words.len())]);
        let function = format!(
            "fn {a}_{b}({c}: &{d}) -> u64 {{\n    let {e} = {c}.{f}({}).{g}();\n    let {h} = {};\n    {e} + {h}\n}}\n\n",
            random.u16(..),
            Counter::new(number).text()
        );
        if text.len() + function.len() > bytes {
            break;
        }
        text += &function;
    }
    text
}

/// A place in a file that one writer counts up, so that every edit is new and can be checked.
#[derive(Clone, Copy)]
pub struct Counter {
    place: usize,
    pub count: usize,
}

impl Counter {
    pub fn new(place: usize) -> Self {
        Self { place, count: 0 }
    }

    pub fn text(self) -> String {
        format!("count_{}({:07})", self.place, self.count)
    }

    /// The old and the new text of the next edit.
    pub fn step(&mut self) -> (String, String) {
        let old = self.text();
        self.count += 1;
        (old, self.text())
    }

    /// A figure counts only if the work was really done.
    pub fn check(self, checkout: &Checkout, file: &str) -> Result<()> {
        ensure!(
            checkout.text(file)?.contains(&self.text()),
            "{file} has lost the edit to {}",
            self.text()
        );
        Ok(())
    }
}
