//! The real coordinator in this process, on a simulated disk, journal store and clock.

use std::{
    path::PathBuf,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use fastrand::Rng;
use onepen_coordinator::{Clock, Connection, Coordinator, Parts, Surroundings};
use onepen_protocol::{Call, Refusal, WallMs, WorkspacePath};
use onepen_workspace::Settings;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::{
    Fault, Flavour, Hook, JournalStore, Link, Machine, SimDisk, Step, Watched, files::Files,
    step::Trap,
};

/// Time that passes only when a test says so.
pub struct SimClock(Mutex<(Duration, WallMs)>);

impl SimClock {
    pub fn advance(&self, by: Duration) {
        let mut time = self.0.lock();
        *time = (time.0 + by, time.1 + by.as_millis() as WallMs);
    }

    /// Sets the wall clock forward or back, as a person or a time server does.
    pub fn jump(&self, by: WallMs) {
        self.0.lock().1 += by;
    }
}

impl Clock for SimClock {
    fn now(&self) -> Duration {
        self.0.lock().0
    }

    fn wall(&self) -> WallMs {
        self.0.lock().1
    }
}

struct NoGit;

impl Surroundings for NoGit {
    fn is_ignored(&self, _: &WorkspacePath) -> bool {
        false
    }

    fn branch(&self) -> Option<String> {
        None
    }

    fn is_intact(&self) -> bool {
        true
    }
}

/// Decides each storage call. Once one has been [`Fault::Dead`], all are, until the next start.
#[derive(Default)]
struct Switch {
    hook: Mutex<Option<Hook>>,
    trap: Trap,
    dead: AtomicBool,
    died_at: Mutex<Option<String>>,
}

impl Switch {
    fn ask(&self, step: &Step) -> Option<Fault> {
        if self.dead.load(SeqCst) {
            return Some(Fault::Dead);
        }
        let hook = self.hook.lock().clone();
        let fault = if self.trap.springs_at(step) { Some(Fault::Dead) } else { hook?(step) };
        if fault == Some(Fault::Dead) {
            self.dead.store(true, SeqCst);
            *self.died_at.lock() = Some(step.to_string());
        }
        fault
    }
}

type Plug = Mutex<Option<(Connection, Arc<Coordinator>)>>;

/// A connection that a kill unplugs, so that nothing keeps the dead coordinator's journal open.
pub struct Wire {
    plug: Arc<Plug>,
    switch: Arc<Switch>,
}

impl Wire {
    pub(crate) fn call<C: Call>(&self, params: C) -> Option<Result<C::Reply, Refusal>> {
        let mut plug = self.plug.lock();
        let (connection, coordinator) = plug.as_mut()?;
        let reply = connection.call(params);
        let delivered = !self.switch.dead.load(SeqCst);
        coordinator.tidy();
        delivered.then_some(reply)
    }
}

pub struct Rig {
    pub disk: SimDisk,
    pub clock: Arc<SimClock>,
    pub settings: Settings,
    pub surroundings: Arc<dyn Surroundings>,
    coordinator: Option<Arc<Coordinator>>,
    plugs: Mutex<Vec<Weak<Plug>>>,
    switch: Arc<Switch>,
    store: Arc<JournalStore>,
    rng: Rng,
    state: TempDir,
}

impl Rig {
    /// The seed decides what each power cut leaves.
    pub fn new(flavour: Flavour, seed: u64, files: &Files) -> Self {
        let disk = SimDisk::new(flavour);
        files.iter().for_each(|(path, text)| disk.save(path, text));
        let state = TempDir::with_prefix("onepen-simulated-").unwrap();
        let switch = Arc::new(Switch::default());
        Self {
            disk,
            clock: Arc::new(SimClock(Mutex::new((Duration::ZERO, 1_800_000_000_000)))),
            settings: Settings::default(),
            surroundings: Arc::new(NoGit),
            coordinator: None,
            plugs: Mutex::default(),
            store: JournalStore::volatile(state.path(), hook_of(&switch)),
            switch,
            rng: Rng::with_seed(seed),
            state,
        }
    }

    /// Shows `hook` every storage call from now on, in place of any earlier hook.
    pub fn watch(&self, hook: impl Fn(&Step) -> Option<Fault> + Send + Sync + 'static) {
        *self.switch.hook.lock() = Some(Arc::new(hook));
    }

    pub fn unwatch(&self) {
        *self.switch.hook.lock() = None;
    }

    fn journal(&self) -> PathBuf {
        self.state.path().join("journal.db")
    }

    /// Runs SQL on the journal of a coordinator that is down.
    pub fn tamper(&self, sql: &str) {
        self.switch.dead.store(false, SeqCst);
        rusqlite::Connection::open(self.journal()).unwrap().execute_batch(sql).unwrap();
    }

    /// Starts a coordinator in place of any earlier one.
    pub fn boot(&mut self) -> Result<(), Refusal> {
        self.kill();
        self.open()
    }

    fn open(&mut self) -> Result<(), Refusal> {
        self.switch.dead.store(false, SeqCst);
        self.coordinator = Some(Coordinator::open(Parts {
            guard_files: Default::default(),
            disk: Watched::wrap(Arc::new(self.disk.clone()), hook_of(&self.switch)),
            clock: self.clock.clone(),
            surroundings: self.surroundings.clone(),
            settings: self.settings.clone(),
            journal: self.journal(),
            threaded: false,
        })?);
        Ok(())
    }

    /// A power cut that keeps nothing unflushed. No coordinator is running.
    pub fn cut_power_harshly(&mut self) {
        self.disk.cut_power(&mut self.rng, 0.0);
        self.store.cut_power(&mut self.rng, 0.0);
    }

    pub fn is_alive(&self) -> bool {
        self.coordinator.is_some() && !self.switch.dead.load(SeqCst)
    }

    /// Lets time pass, and has the coordinator do what it does by itself.
    pub fn wait(&self, time: Duration) {
        self.clock.advance(time);
        self.coordinator.iter().for_each(|coordinator| coordinator.tick());
    }
}

fn hook_of(switch: &Arc<Switch>) -> Hook {
    let switch = switch.clone();
    Arc::new(move |step: &Step| switch.ask(step))
}

impl Machine for Rig {
    fn start(&mut self, trap: Option<usize>) -> bool {
        self.kill();
        self.switch.trap.set(trap);
        if let Err(refusal) = self.open() {
            assert!(self.switch.dead.load(SeqCst), "it did not start: {refusal}");
        }
        self.is_alive()
    }

    fn set_trap(&mut self, boundaries: usize) {
        self.switch.trap.set(Some(boundaries));
    }

    fn connect(&self) -> Link {
        let coordinator = self.coordinator.as_ref().expect("a started coordinator");
        let plug = Arc::new(Mutex::new(Some((coordinator.connect(), coordinator.clone()))));
        self.plugs.lock().push(Arc::downgrade(&plug));
        Link::InProcess(Wire { plug, switch: self.switch.clone() })
    }

    fn kill(&mut self) -> Option<String> {
        self.switch.dead.store(true, SeqCst);
        for plug in self.plugs.lock().drain(..).filter_map(|plug| plug.upgrade()) {
            plug.lock().take();
        }
        self.coordinator = None;
        self.switch.trap.set(None);
        self.switch.died_at.lock().take()
    }

    fn cut_power(&mut self) {
        // The chance that an unflushed write is kept, on each volume. The extremes find the most.
        let [tree, state] = [(); 2].map(|()| [0.0, 0.5, 0.8, 1.0][self.rng.usize(..4)]);
        self.disk.cut_power(&mut self.rng, tree);
        self.store.cut_power(&mut self.rng, state);
    }

    fn files(&self) -> Files {
        self.disk.files("")
    }

    fn litter(&self) -> Vec<String> {
        self.disk.files("/staging").into_keys().collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.kill();
    }
}
