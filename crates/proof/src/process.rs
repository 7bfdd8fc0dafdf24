//! A real coordinator process on a real tree, which halts at a chosen boundary to be killed.
//!
//! The child is this crate's binary. It takes orders on its stdin, a line each, reports on its
//! stdout, and exits when its stdin ends, so that no test leaves one behind.

use std::{
    cell::Cell,
    fs,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{self, Child, ChildStdin, Command, Stdio},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use fastrand::Rng;
use onepen_coordinator::{Served, serve_with};
use onepen_workspace::Workspace;
use parking_lot::{Condvar, Mutex};
use tempfile::TempDir;

use crate::{
    Ext4, Hook, JournalStore, Link, Machine, Step, Watched,
    files::{Files, read_tree, write_tree},
    step::Trap,
};

/// Only a hang takes this long, however loaded the machine is.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The child's side: serves the working folder, and halts every storage call once its trap springs.
pub fn serve(first_trap: Option<usize>) {
    #[derive(Default)]
    struct Gate {
        trap: Trap,
        halted: Mutex<bool>,
        resumed: Condvar,
    }
    let gate = Arc::new(Gate::default());
    gate.trap.set(first_trap);
    let orders = gate.clone();
    thread::spawn(move || {
        for order in io::stdin().lines().map_while(Result::ok) {
            orders.trap.set(order.parse().ok());
            println!("ready");
            *orders.halted.lock() = false;
            orders.resumed.notify_all();
        }
        process::exit(1);
    });
    let hook: Hook = Arc::new(move |step: &Step| {
        let mut halted = gate.halted.lock();
        if !*halted && gate.trap.springs_at(step) {
            *halted = true;
            println!("halted {step}");
        }
        gate.resumed.wait_while(&mut halted, |halted| *halted);
        None
    });
    let _store = JournalStore::watch_all(hook.clone());
    let served = Workspace::discover(Path::new(".")).and_then(|workspace| {
        serve_with(
            &workspace,
            Default::default(),
            None,
            |disk| Watched::wrap(disk, hook),
            || println!("listening"),
        )
    });
    match served {
        Ok(Served::Left(why)) => println!("left: {why}"),
        Ok(Served::Held(_)) => println!("held"),
        Err(refusal) => println!("{refusal}"),
    }
}

/// A running child. Dropping it kills it.
pub struct Server {
    child: Arc<Mutex<Child>>,
    orders: ChildStdin,
    reports: mpsc::Receiver<String>,
}

impl Server {
    /// The next line that it prints, or `None` once it has ended.
    pub fn report(&self) -> Option<String> {
        let report = self.reports.recv_timeout(PATIENCE);
        assert_ne!(report, Err(mpsc::RecvTimeoutError::Timeout), "the coordinator hangs");
        report.ok()
    }

    /// Sets or clears its trap, and lets it go on if it had halted.
    pub fn set_trap(&mut self, boundaries: Option<usize>) {
        let order = boundaries.map(|count| count.to_string()).unwrap_or_default();
        self.orders.write_all(format!("{order}\n").as_bytes()).unwrap();
        assert_eq!(self.report().as_deref(), Some("ready"));
    }

    fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A tree and a state folder of their own.
pub struct RealMachine<'a> {
    server: Option<Server>,
    halted_at: Option<String>,
    starts: Cell<usize>,
    binary: &'a Path,
    tree: TempDir,
    home: TempDir,
    /// The volumes of the tree and of the state, and what decides the moment of their cuts.
    power: Option<(&'a [Ext4; 2], Rng)>,
}

impl<'a> RealMachine<'a> {
    pub fn new(binary: &'a Path, files: &Files) -> Self {
        Self::within(binary, [std::env::temp_dir(), std::env::temp_dir()], files)
    }

    /// With the tree on the first volume and the state on the second.
    pub fn on(volumes: &'a [Ext4; 2], seed: u64, binary: &'a Path, files: &Files) -> Self {
        let mut machine = Self::within(binary, volumes.each_ref().map(Ext4::path), files);
        volumes.iter().for_each(|volume| volume.sync().unwrap());
        machine.power = Some((volumes, Rng::with_seed(seed)));
        machine
    }

    fn within(binary: &'a Path, parents: [PathBuf; 2], files: &Files) -> Self {
        let [tree, home] =
            parents.map(|parent| TempDir::with_prefix_in("onepen-", parent).unwrap());
        write_tree(tree.path(), files);
        let repository = [
            (".git/HEAD", "ref: refs/heads/main\n"),
            (".git/objects/.keep", ""),
            (".git/refs/.keep", ""),
        ];
        write_tree(tree.path(), &crate::files::files(&repository));
        Self {
            server: None,
            halted_at: None,
            starts: Cell::new(0),
            binary,
            tree,
            home,
            power: None,
        }
    }

    pub fn root(&self) -> &Path {
        self.tree.path()
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::discover(self.root()).unwrap()
    }

    /// Starts a child. A `lethal` trap has it killed; any other only pauses it.
    pub fn spawn(&self, trap: Option<usize>, lethal: bool) -> Server {
        let mut command = Command::new(self.binary);
        command.arg("serve").args(trap.map(|boundaries| boundaries.to_string()));
        // Hosts strip variables, so only the workspace's own record can lead back to the state.
        let home = self.home().join(self.starts.replace(self.starts.get() + 1).to_string());
        command.current_dir(self.root()).env("ONEPEN_HOME", home);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (orders, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (sender, reports) = mpsc::channel();
        let server = Server { child: Arc::new(Mutex::new(child)), orders, reports };
        let child = server.child.clone();
        thread::spawn(move || {
            for report in BufReader::new(stdout).lines().map_while(Result::ok) {
                if lethal && report.starts_with("halted") {
                    let _ = child.lock().kill();
                }
                let _ = sender.send(report);
            }
        });
        server
    }
}

impl Machine for RealMachine<'_> {
    fn start(&mut self, trap: Option<usize>) -> bool {
        let report = self.server.insert(self.spawn(trap, true)).report().unwrap_or_default();
        self.halted_at = report.strip_prefix("halted ").map(String::from);
        assert!(report == "listening" || self.halted_at.is_some(), "it did not start: {report}");
        self.halted_at.is_none()
    }

    fn set_trap(&mut self, boundaries: usize) {
        self.server.as_mut().expect("a started coordinator").set_trap(Some(boundaries));
    }

    fn connect(&self) -> Link {
        let stream = self.workspace().connect().unwrap().expect("a coordinator listens");
        stream.set_timeout(Some(PATIENCE)).unwrap();
        Link::Socket(BufReader::new(stream))
    }

    fn kill(&mut self) -> Option<String> {
        let server = self.server.take()?;
        server.kill();
        // On Windows, a git that it was starting stays suspended, and keeps its output from ending.
        let last = || server.reports.recv_timeout(PATIENCE / 6).ok();
        self.halted_at.take().or_else(|| Some(last()?.strip_prefix("halted ")?.into()))
    }

    fn cut_power(&mut self) {
        let (volumes, rng) = self.power.as_mut().expect("a machine on loop images");
        for volume in volumes.iter() {
            if rng.bool() {
                volume.commit_log().unwrap();
            }
            volume.cut_power().unwrap();
        }
        volumes.iter().for_each(|volume| volume.boot().unwrap());
    }

    fn files(&self) -> Files {
        read_tree(self.root())
    }

    fn litter(&self) -> Vec<String> {
        let staging = fs::read_dir(self.root().join(".git/onepen/staging")).unwrap();
        staging.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect()
    }
}
