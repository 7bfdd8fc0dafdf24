//! Shell commands: who has the tree, who made each change, and what may not stand.
//!
//! A tool call takes the lock on the running commands only while one is in the foreground.

mod attribution;
mod commands;
mod guard_settings;
mod moves;
mod policy;
mod put_back;
mod report;
mod running;
mod settle;
mod touch;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64},
};

use onepen_journal::work::Holds;
use onepen_protocol::{
    Refusal,
    command::{GuardedFile, GuardedWork, ListGuardedWork},
};
use parking_lot::{Condvar, Mutex};

use self::running::RunningCommands;
use crate::{
    caller::Caller,
    sessions::{Sessions, families::Families},
    settling::Settling,
    shared::Shared,
    tracker::Tracker,
    write::Writer,
};

pub(crate) struct Shell {
    shared: Arc<Shared>,
    sessions: Arc<Sessions>,
    writer: Arc<Writer>,
    tracker: Arc<Tracker>,
    running: Mutex<RunningCommands>,
    /// Wakes those who wait for their turn.
    freed: Condvar,
    /// A command is in the foreground.
    busy: AtomicBool,
    /// How many commands have started.
    admitted: AtomicU64,
}

impl Shell {
    pub(crate) fn open(
        shared: Arc<Shared>,
        sessions: Arc<Sessions>,
        writer: Arc<Writer>,
        tracker: Arc<Tracker>,
    ) -> onepen_journal::Result<Self> {
        let unsettled = shared.journal.read(onepen_journal::commands::unsettled)?;
        let busy = AtomicBool::new(!unsettled.is_empty());
        let running = RunningCommands::resume(unsettled, (shared.clock.now(), shared.clock.wall()));
        let (running, freed, admitted) = (Mutex::new(running), Condvar::new(), AtomicU64::new(0));
        Ok(Self { shared, sessions, writer, tracker, running, freed, busy, admitted })
    }

    pub(crate) fn list_guarded_work(
        &self,
        caller: &Caller,
        _: ListGuardedWork,
    ) -> Result<GuardedWork, Refusal> {
        self.refresh(&[])?;
        let (families, surroundings) = (Families::new(&self.sessions), &self.shared.surroundings);
        let mut files = Vec::new();
        self.tracker.read(|records| {
            for path in records.paths(Holds::SessionsWork)? {
                let Some(file) = records.get(&path)? else { continue };
                let others = file.work().into_iter().filter(|change| {
                    !families.same_family(change.actor.id(), caller.id())
                        && families.guards(change, records.source.now)
                });
                let mut sessions: Vec<_> =
                    others.map(|change| families.name(change.actor.id())).collect();
                sessions.sort();
                sessions.dedup();
                if !sessions.is_empty()
                    && file.current() != file.committed()
                    && !surroundings.is_generated(&path)
                {
                    files.push(GuardedFile { path, sessions });
                }
            }
            Ok(())
        })?;
        Ok(GuardedWork {
            files,
            git_is_stopped: surroundings.repository().is_some_and(|git| git.is_stopped()),
        })
    }
}
