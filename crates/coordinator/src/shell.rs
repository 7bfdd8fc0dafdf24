//! Shell commands: who has the tree, who made each change, and what may not stand.
//!
//! A change is first *observed*: its file is read, and the evidence of who wrote it is weighed. It
//! then waits, and is *judged* when its command ends or somebody else needs the file: it goes on
//! record, and the work that it may not drop is put back.

mod announcements;
mod attribution;
mod bulk;
mod command;
mod commands;
mod decision;
mod follow;
mod guard_settings;
mod guarding;
mod moves;
mod noticing;
mod observe;
mod policy;
mod put_back;
mod report;
mod running;
mod secrets;
mod settle;
mod tell;
mod text;
mod touch;
mod traced;
mod unjudged;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64},
};

use onepen_journal::{Survives, work::Holds};
use onepen_protocol::{
    Code, Done, Refusal,
    alert::{Alert, AlertKind, Alerts, DismissAlerts, ListAlerts, ReportRemovedTree},
    command::{GuardedFile, GuardedWork, ListGuardedWork},
    printable,
};
use parking_lot::{Condvar, Mutex};

use self::{command::Record, running::RunningCommands};
use crate::{
    caller::Caller,
    sessions::{Sessions, families::Families},
    settling::Settling,
    shared::Shared,
    tracker::{Tracker, alerts},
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
    /// A file may be half written, or set aside.
    busy: AtomicBool,
    /// How many commands have started.
    admitted: AtomicU64,
    /// How many calls have asked for `running`.
    callers: AtomicU64,
}

impl Shell {
    pub(crate) fn open(
        shared: Arc<Shared>,
        sessions: Arc<Sessions>,
        writer: Arc<Writer>,
        tracker: Arc<Tracker>,
    ) -> onepen_journal::Result<Self> {
        let mut unsettled: Vec<Record> =
            shared.journal.read(onepen_journal::commands::unsettled)?;
        unsettled.sort_by_key(|record| record.stamped);
        let (running, freed, busy, admitted, callers) = Default::default();
        let shell =
            Self { shared, sessions, writer, tracker, running, freed, busy, admitted, callers };
        let mut running = shell.running.lock();
        for record in unsettled {
            running.admit(shell.command_of(record).resumed(shell.shared.clock.wall()));
        }
        shell.note_running(&running);
        drop(running);
        Ok(shell)
    }

    pub(crate) fn list_alerts(&self, caller: &Caller, _: ListAlerts) -> Result<Alerts, Refusal> {
        check_is_person(caller)?;
        self.refresh(&[], self.tracker.watched_paths(None)?)?;
        self.tracker.read(|records| alerts::standing(records))
    }

    pub(crate) fn dismiss_alerts(
        &self,
        caller: &Caller,
        DismissAlerts { ids }: DismissAlerts,
    ) -> Result<Done, Refusal> {
        check_is_person(caller)?;
        let dismiss =
            move |db: &_| ids.iter().try_for_each(|id| onepen_journal::alerts::dismiss(db, *id));
        self.shared.journal.write(Survives::Kill, dismiss)?;
        Ok(Done {})
    }

    pub(crate) fn report_removed_tree(
        &self,
        caller: &Caller,
        ReportRemovedTree { path, owners }: ReportRemovedTree,
    ) -> Result<Done, Refusal> {
        let (name, owners) = (Families::new(&self.sessions).name(caller.id()), owners.join(", "));
        let text = format!(
            "{name}'s command removed or moved the work tree {path}, with uncommitted work of {owners}."
        );
        let alert = Alert {
            id: 0,
            at: self.shared.clock.wall(),
            kind: AlertKind::Destroyed,
            text: printable(&text),
            change: None,
            session: Some(name),
            paths: Vec::new(),
        };
        self.shared
            .journal
            .write(Survives::Kill, move |db| onepen_journal::alerts::add(db, &alert))?;
        Ok(Done {})
    }

    pub(crate) fn list_guarded_work(
        &self,
        caller: &Caller,
        _: ListGuardedWork,
    ) -> Result<GuardedWork, Refusal> {
        self.refresh(&[], self.tracker.watched_paths(None)?)?;
        let (families, surroundings) = (Families::new(&self.sessions), &self.shared.surroundings);
        let mut files = Vec::new();
        self.tracker.read(|records| {
            for path in records.paths(Holds::SessionsWork)? {
                let Some(file) = records.get(&path)? else { continue };
                let others = file.work().into_iter().filter(|change| {
                    change.actor.is_session()
                        && !families.same_family(change.actor.id(), caller.id())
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

fn check_is_person(caller: &Caller) -> Result<(), Refusal> {
    match caller.session {
        Some(_) => Err(Code::PermissionDenied
            .refuse("Alerts are for a person.", "A session gets its own with `fetchMail`.")),
        None => Ok(()),
    }
}
