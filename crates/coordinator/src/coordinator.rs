//! Wires the coordinator's parts together.
//!
//! Locks are taken in this order: a change's id, the running commands, paths, the tracker's scanner,
//! its cursor, and then any one of the other mutexes.

use std::{path::PathBuf, sync::Arc};

use onepen_disk::Disk;
use onepen_journal::{Journal, format};
use onepen_protocol::{GuardFiles, Refusal};
use onepen_workspace::Settings;

use crate::{
    clock::Clock,
    failure::OrLog,
    history::History,
    locks::Locks,
    sessions::Sessions,
    shared::Shared,
    shell::Shell,
    signer::Signer,
    surroundings::Surroundings,
    tracker::Tracker,
    write::{Writer, tools::Tools},
};

pub struct Parts {
    pub disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub surroundings: Arc<dyn Surroundings>,
    pub settings: Settings,
    pub guard_files: GuardFiles,
    /// The database file, in a folder that exists.
    pub journal: PathBuf,
    /// Without threads no call sleeps, and every step comes in the same order each time.
    pub threaded: bool,
}

pub struct Coordinator {
    pub(crate) shared: Arc<Shared>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) writer: Arc<Writer>,
    pub(crate) shell: Arc<Shell>,
    pub(crate) tools: Tools,
    pub(crate) history: History,
}

impl Coordinator {
    /// Raises the epoch and recovers. The caller holds the workspace's lock.
    pub fn open(parts: Parts) -> Result<Arc<Self>, Refusal> {
        let Parts { disk, clock, surroundings, settings, guard_files, journal: path, threaded } =
            parts;
        let refuse = |error| format::refuse(&path, &error);
        let journal = Journal::open(&path)?;
        let start = journal.read(format::start).map_err(refuse)?;
        let shared = Arc::new(Shared {
            disk,
            clock,
            surroundings,
            settings,
            guard_files,
            threaded,
            journal,
            journal_id: start.id,
            epoch: start.epoch,
            seq: (start.epoch << 32).into(),
            signer: Signer::new(&start.secret),
            locks: Locks::default(),
            views: Default::default(),
        });
        let sessions = Arc::new(Sessions::new(shared.clone()));
        let writer = Arc::new(Writer::new(shared.clone(), sessions.clone()));
        let tracker = Arc::new(Tracker::open(shared.clone()).map_err(refuse)?);
        let shell = Shell::open(shared.clone(), sessions.clone(), writer.clone(), tracker.clone());
        let shell = Arc::new(shell.map_err(refuse)?);
        writer.recover_all().map_err(refuse)?;
        let coordinator = Self {
            tools: Tools {
                shared: shared.clone(),
                sessions: sessions.clone(),
                writer: writer.clone(),
                settling: shell.clone(),
            },
            history: History {
                shared: shared.clone(),
                sessions: sessions.clone(),
                writer: writer.clone(),
                tracker,
                settling: shell.clone(),
                upkeep: Default::default(),
                passes: Default::default(),
            },
            shared,
            sessions,
            writer,
            shell,
        };
        coordinator.history.recover_head_move().or_log("a move of HEAD stays unfinished");
        Ok(Arc::new(coordinator))
    }

    /// Does what is due: expires claims, and tries again what a passing fault has stopped.
    pub fn tick(&self) {
        self.sessions.tick();
        self.writer.thaw(|frozen| frozen.by_fault);
        self.shell.tick().or_log("commands and commits were not followed");
        self.writer.tidy();
        self.writer.sweep_if_due();
        self.history.recover_head_move().or_log("a move of HEAD stays unfinished");
        self.history.tick();
    }

    /// Removes the old files of applied changes. It follows a reply, so that no caller waits for it.
    pub fn tidy(&self) {
        self.writer.tidy();
    }
}
