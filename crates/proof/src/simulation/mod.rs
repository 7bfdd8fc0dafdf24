//! A deterministic simulation of the real coordinator: three sessions, a clock, lost replies,
//! editors, faults, kills and power cuts, all drawn from one seed and judged by [`model`].
//!
//! A step is one thing that a session, an editor or the machine does. After each, the disk must be
//! what the model says, save the paths of changes whose outcome is still open.

mod agents;
mod flights;
mod model;
pub(crate) mod weather;

use std::{fmt, sync::Arc, thread, time::Duration};

use agents::Agent;
use fastrand::Rng;
use flights::Flight;
use model::{Knowledge, Model, lines, styled};
use onepen_coordinator::Clock;
use onepen_protocol::{
    change::{Outcome, Reconcile},
    session::Heartbeat,
};
use parking_lot::Mutex;
use weather::{Strike, Weather};

use crate::{
    Caller, Flavour, Link, Machine, Rig,
    files::{Files, files, without_folders},
};

/// The steps of one run. Many short runs find more than a long one, and are quicker to replay.
const STEPS: u64 = 400;
const NAMES: [&str; 3] = ["ann", "bob", "cy"];
/// Few, so that sessions meet, but enough for a change beside two open ones.
const PATHS: [&str; 7] =
    ["a.txt", "b.txt", "dos.txt", "run.sh", "src/c.txt", "src/d.txt", "new/deep/e.txt"];
/// `out` is a link to a folder outside the workspace.
const FORBIDDEN: [&str; 4] = ["out/secret.txt", "out", ".git/config", ".onepen.toml"];

/// What the runs have been through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub steps: u64,
    pub storage_calls: u64,
    pub applied: u64,
    pub rejected: u64,
    pub resolved: u64,
    pub faults: u64,
    pub kills: u64,
    pub cuts: u64,
    pub saves_in_flight: u64,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, storage_calls, applied, rejected, resolved, faults, kills, cuts, .. } =
            self;
        writeln!(f, "{steps} steps, {storage_calls} storage calls")?;
        writeln!(
            f,
            "changes: {applied} applied, {rejected} rejected, {resolved} left to a person"
        )?;
        write!(f, "{faults} faults, {kills} kills, {cuts} of them with a power cut, ")?;
        write!(f, "{} outside saves in the middle of a change", self.saves_in_flight)
    }
}

struct Simulation {
    seed: u64,
    rng: Rng,
    flavour: Flavour,
    model: Model,
    agents: Vec<Agent>,
    person: Link,
    weather: Arc<Mutex<Weather>>,
    /// A lasting fault is in force.
    ailing: bool,
    /// An editor has raced a change, so staging may hold bytes that onepen must not remove.
    residue_is_fine: bool,
    open: Vec<Flight>,
    landed: Vec<(Flight, Outcome)>,
    names_given: u64,
    tally: Tally,
    log: Vec<String>,
    /// How many of the log's last lines a broken promise prints.
    shown: usize,
    rig: Rig,
}

/// Runs one seed, adds it to `tally`, and returns its log. A broken promise panics.
pub fn simulate(seed: u64, tally: &mut Tally) -> Vec<String> {
    run(Simulation::new(seed, *tally), tally)
}

/// As [`simulate`], but a broken promise prints the whole log.
pub fn replay(seed: u64, tally: &mut Tally) -> Vec<String> {
    let mut simulation = Simulation::new(seed, *tally);
    simulation.shown = usize::MAX;
    run(simulation, tally)
}

fn run(mut simulation: Simulation, tally: &mut Tally) -> Vec<String> {
    for _ in 0..STEPS {
        simulation.step();
    }
    simulation.end();
    *tally = simulation.tally;
    std::mem::take(&mut simulation.log)
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.log[self.log.len().saturating_sub(self.shown)..].join("\n"));
            eprintln!("replay on {:?}: cargo xtask soak --replay {}", self.flavour, self.seed);
        }
    }
}

impl Simulation {
    fn new(seed: u64, tally: Tally) -> Self {
        let flavour = Flavour::ALL[(seed % 3) as usize];
        let mut tree = files(&[(".git/config", "<git>\n"), ("/outside/secret.txt", "<secret>\n")]);
        for (number, file) in PATHS[..6].iter().enumerate() {
            let made: Vec<_> = (0..6).map(|line| format!("<start-{number}-{line}>")).collect();
            let like = if *file == "dos.txt" { "\u{feff}\r" } else { "" };
            tree.insert((*file).into(), styled(&lines(&made.concat()), like));
        }
        let mut rig = Rig::new(flavour, seed, &tree);
        rig.disk.symlink("out", "../outside");
        rig.disk.set_mode("run.sh", 0o755);
        rig.settings.merge = !seed.is_multiple_of(7);
        rig.start(None);
        let mut model = Model::default();
        rig.files().iter().for_each(|(path, text)| model.set(path, Some(text), None));
        let agent = |name| Agent { caller: Caller::join(&rig, name), knows: Knowledge::default() };
        Self {
            seed,
            rng: Rng::with_seed(seed),
            flavour,
            model,
            agents: NAMES.map(agent).into(),
            person: Link::person(&rig),
            weather: Weather::over(&rig),
            ailing: false,
            residue_is_fine: false,
            open: Vec::new(),
            landed: Vec::new(),
            names_given: 0,
            tally,
            log: Vec::new(),
            shown: 40,
            rig,
        }
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names_given += 1;
        format!("{prefix}-{}", self.names_given)
    }

    fn fresh_line(&mut self, author: &str) -> String {
        format!("<{}>", self.fresh(author))
    }

    fn is_open(&self, path: &str) -> bool {
        self.open.iter().flat_map(Flight::paths).any(|open| open == path)
    }

    /// Up to `count` different paths that no open change holds.
    fn pick_paths(&mut self, count: usize) -> Vec<&'static str> {
        let mut free: Vec<_> = PATHS.into_iter().filter(|path| !self.is_open(path)).collect();
        self.rng.shuffle(&mut free);
        free.truncate(count);
        free
    }

    fn step(&mut self) {
        self.tally.steps += 1;
        let who = self.rng.usize(..NAMES.len());
        let waiting = self.open.iter().any(|flight| flight.who == who);
        match self.rng.u8(..100) {
            0..30 if self.ailing => self.heal(),
            30..45 if self.ailing => drop(self.person.call(Reconcile {})),
            45..55 if self.ailing => self.peek(),
            55..60 if self.ailing => self.restart(),
            _ if waiting || self.open.len() > 1 => self.pass_time(),
            0..40 | 60.. if self.ailing => self.change(who),
            0..35 => self.change(who),
            35..58 => {
                let (file, whole) = (self.pick_paths(1)[0], self.rng.bool());
                self.read(who, file, whole);
            }
            58..63 => self.plain_edit(who),
            63..69 => self.repeat(who),
            69..74 => self.claim(who),
            74..77 => self.renew(who),
            77..81 => self.release(who),
            81..83 => self.reincarnate(who),
            83..90 => self.edit_outside(),
            90 => self.restart(),
            91 => {
                self.log.push("the wall clock jumps".into());
                self.rig.clock.jump(self.rng.i64(-86_400_000..86_400_000));
                self.model.authors.clear();
            }
            _ => self.pass_time(),
        }
        if !self.rig.is_alive() {
            self.restart();
        }
        if !self.ailing {
            self.settle();
        }
        self.compare();
    }

    fn pass_time(&mut self) {
        let time = Duration::from_secs(self.rng.u64(1..15));
        self.log.push(format!("{time:?} pass"));
        self.rig.wait(time);
        self.model.leases.retain(|_, lease| lease.expires > self.rig.clock.now());
        self.agents.iter_mut().for_each(|agent| drop(agent.caller.link.call(Heartbeat {})));
    }

    fn heal(&mut self) {
        self.log.push("the fault ends".into());
        self.weather.lock().clear();
        self.ailing = false;
        self.pass_time();
    }

    /// Kills the coordinator, perhaps with the power, and starts it until a start succeeds.
    fn restart(&mut self) {
        self.ailing = false;
        let cuts_before = self.tally.cuts;
        loop {
            self.rig.kill();
            let cut = self.rng.bool();
            if cut {
                self.rig.cut_power();
            }
            self.tally.kills += 1;
            self.tally.cuts += u64::from(cut);
            let strike = (self.rng.u8(..3) == 0).then(|| Strike::random(&mut self.rng));
            self.log.push(format!("restart, power cut: {cut}, then {strike:?}"));
            self.weather.lock().clear();
            self.weather.lock().strike = strike;
            let started = self.rig.boot();
            let struck = self.weather.lock().struck.is_some();
            assert!(started.is_ok() || struck, "it did not start: {started:?}");
            if self.rig.is_alive() {
                break;
            }
        }
        self.weather.lock().clear();
        self.model.leases.clear();
        self.person = Link::person(&self.rig);
        for Agent { caller, knows } in &mut self.agents {
            let epoch = caller.epoch;
            if !caller.rejoin(&self.rig) {
                assert!(self.tally.cuts > cuts_before, "a mere kill ended an incarnation");
                *knows = Knowledge::default();
            }
            assert!(caller.epoch > epoch, "1: two coordinators had one epoch");
        }
    }

    fn edit_outside(&mut self) {
        let (file, line) = (self.pick_paths(1)[0], self.fresh_line("editor"));
        let old = self.model.files.get(file).cloned();
        let like = old.as_deref().unwrap_or("");
        let mut new = lines(like);
        match self.rng.u8(..8) {
            0 => new = vec![&line],
            // The same bytes in another file.
            1 if old.is_some() => {}
            2 if new.len() > 3 => drop(new.remove(self.rng.usize(..new.len()))),
            _ => new.insert(self.rng.usize(..=new.len()), &line),
        }
        let new = (self.rng.u8(..10) > 0).then(|| styled(&new, like));
        self.log.push(format!("an editor makes {file} {new:?}"));
        match &new {
            None => self.rig.disk.remove(file),
            Some(text) if old.is_some() && self.rng.bool() => self.rig.disk.overwrite(file, text),
            Some(text) => self.rig.disk.save(file, text),
        }
        self.model.set(file, new.as_ref(), None);
    }

    fn compare(&self) {
        let settled = |mut files: Files| {
            files.retain(|path, _| !self.is_open(path));
            without_folders(files)
        };
        let (disk, model) = (settled(self.rig.files()), settled(self.model.files.clone()));
        assert_eq!(disk, model, "5, 6, 8: the disk (left) is not what was acknowledged (right)");
    }

    /// Each change has one event, which tells its outcome, and nothing is left over.
    fn end(&mut self) {
        self.heal();
        self.settle();
        self.restart();
        self.compare();
        let residue = self.person.ask(Reconcile {}).residue;
        assert_eq!(self.rig.litter(), residue, "staging holds what nobody reports");
        assert!(residue.is_empty() || self.residue_is_fine, "litter: {residue:?}");
        assert_eq!(self.person.frozen().len(), 0);
        let events = self.person.events();
        for (flight, outcome) in &self.landed {
            let own = events.iter().filter(|event| event.change.id == flight.request.id);
            let told: Vec<_> = own.map(|event| event.change.outcome).collect();
            assert_eq!(told, [*outcome], "the events of {}", flight.request.id);
        }
        let outside = self.rig.disk.files("/outside");
        assert_eq!(outside, files(&[("secret.txt", "<secret>\n")]), "10: a change left the tree");
        self.tally.storage_calls += self.weather.lock().calls;
    }
}
