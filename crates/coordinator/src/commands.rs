//! Shell commands: who has the tree, from the checkpoint before a command to its settling.
//!
//! Locks are taken in this order: the floor, paths, the ledger, git. A tool call takes the floor
//! only while a command is in the foreground, and never the ledger.

mod blame;
pub(crate) mod custody;
mod floor;
mod ledger;
pub(crate) mod ownership;
mod people;
mod put_back;
mod report;
mod ruling;
mod shelf;
mod store;
mod survey;
mod touch;

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::{Duration, Instant},
};

use floor::{Command, Floor, Key};
use ledger::Ledger;
use onepen_git::Repository;
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    command::{
        BeginCommand, Begun, Commands as Running, ListCommands, SettleCommand, Settled, Started,
    },
    limits,
    records::PERSON,
};
use onepen_workspace::Workspace;
use parking_lot::{Condvar, Mutex};
use survey::Occasion;
pub(crate) use touch::Touch;

use crate::{
    Coordinator,
    journal::{self, Journal, Survives, sessions},
    rpc::{Caller, check_id},
};

/// The kind of the change that records a command's effects.
pub(crate) const COMMAND: &str = "command";
/// As [`COMMAND`], for effects that another session's command may have had instead.
pub(crate) const UNCERTAIN: &str = "uncertain";
/// The kind of the change that restores what a command may not change.
pub(crate) const PUT_BACK: &str = "put-back";

/// The most of a command's text that is kept.
const LABEL_CHARS: usize = 200;
/// The commands that may run at once.
const COMMANDS: usize = 1_000;
/// The files that a checkpoint reads between two looks at the time.
const FILES_PER_STEP: usize = 1_000;
/// How often a put-back is tried when the file changes again under it.
const SETTLE_ROUNDS: usize = 3;

pub(crate) struct Commands {
    /// `None` where there is no real tree, as in a simulation.
    root: Option<PathBuf>,
    state_dir: PathBuf,
    floor: Mutex<Floor>,
    /// Wakes those who wait for the floor.
    freed: Condvar,
    /// A command is in the foreground.
    busy: AtomicBool,
    /// How many commands have started.
    admitted: AtomicU64,
    ledger: Mutex<Ledger>,
    /// A change has landed since the last tick.
    fresh: AtomicBool,
    git: Option<Mutex<Repository>>,
}

impl Commands {
    pub(crate) fn open(
        workspace: Option<&Workspace>,
        journal: &Journal,
        path: &Path,
        now: (Duration, i64),
    ) -> journal::Result<Self> {
        let (ledger, unsettled) =
            journal.read(|db| Ok((store::ledger(db)?, store::unsettled(db)?)))?;
        let git = workspace
            .and_then(|workspace| Some(Repository::new(workspace.root(), workspace.git_dir()?)));
        Ok(Self {
            root: workspace.map(|workspace| workspace.root().to_owned()),
            state_dir: path.parent().unwrap_or(path).to_owned(),
            busy: AtomicBool::new(!unsettled.is_empty()),
            floor: Mutex::new(Floor::resume(unsettled, now)),
            freed: Condvar::new(),
            admitted: AtomicU64::new(0),
            ledger: Mutex::new(ledger),
            fresh: AtomicBool::new(false),
            git: git.map(Mutex::new),
        })
    }

    pub(crate) fn note_landed(&self) {
        self.fresh.store(true, Ordering::Relaxed);
    }

    fn admitted(&self) -> u64 {
        self.admitted.load(Ordering::SeqCst)
    }

    fn root(&self) -> Result<&Path, Refusal> {
        let refuse = || {
            Code::InvalidArgument
                .refuse("This coordinator has no real tree.", "Run commands in a workspace.")
        };
        self.root.as_deref().ok_or_else(refuse)
    }

    /// The work trees inside this one.
    fn nested(&self, floor: &Floor) -> Vec<WorkspacePath> {
        let mut nested = self.ask_git(|git| git.inner_work_trees());
        nested.extend(floor.tree.iter().flat_map(onepen_tree::Tree::nested));
        nested.sort();
        nested.dedup();
        nested
    }

    fn try_git<T: Default>(
        &self,
        question: impl FnOnce(&mut Repository) -> onepen_git::Result<T>,
    ) -> Result<T, Refusal> {
        Ok(self.git.as_ref().map(|git| question(&mut git.lock())).transpose()?.unwrap_or_default())
    }

    /// For callers that have just asked git for `HEAD`, and have stopped if that failed.
    fn ask_git_or_default<T: Default>(
        &self,
        question: impl FnOnce(&mut Repository) -> onepen_git::Result<T>,
    ) -> T {
        self.try_git(question).inspect_err(|_| tracing::warn!("git failed")).unwrap_or_default()
    }

    fn ask_git<T: Default>(&self, question: impl FnOnce(&mut Repository) -> T) -> T {
        self.git.as_ref().map(|git| question(&mut git.lock())).unwrap_or_default()
    }
}

impl Coordinator {
    pub(crate) fn begin_command(
        &self,
        caller: &Caller,
        begin: BeginCommand,
    ) -> Result<Begun, Refusal> {
        check_id("The command's id", &begin.id)?;
        caller.ran_command.store(true, Ordering::Relaxed);
        let key = Key { session: caller.id().to_owned(), id: begin.id.clone() };
        let slice = Instant::now() + limits::WAIT_SLICE;
        let mut floor = self.commands.floor.lock();
        let has_ended = self.journal.read(|db| store::outcome(db, &key))?.is_some();
        loop {
            if let Some(command) = floor.command(&key) {
                command.attach(caller.connection);
            }
            if has_ended || floor.command(&key).is_some() {
                return Ok(Begun::Started(self.started(&mut floor, None)));
            }
            self.end_overdue(&mut floor)?;
            let Some((on, patience)) = floor.obstacles(&key, &begin, self.clock.now()) else {
                break;
            };
            if !self.threaded || Instant::now() >= slice {
                return Ok(Begun::Waiting { on });
            }
            self.commands.freed.wait_until(&mut floor, slice.min(Instant::now() + patience));
        }
        Refusal::check_limit(
            "With this one, the workspace",
            floor.commands.len() + 1,
            "running commands",
            COMMANDS,
            "End some.",
        )?;
        if let Some(reading) = self.checkpoint(&mut floor, slice)? {
            return Ok(reading);
        }

        let name = caller.session.as_ref().map_or(PERSON, |session| &session.name);
        let label = begin.label.chars().take(LABEL_CHARS).collect();
        let mut command = Command::new(
            key,
            name,
            BeginCommand { label, ..begin },
            self.last_seq(),
            (self.clock.now(), self.clock.wall()),
        );
        command.attach(caller.connection);
        self.save_command(&command, command.background)?;
        floor.admit(command);
        self.commands.admitted.fetch_add(1, Ordering::SeqCst);
        self.floor_changed(&floor);
        Ok(Begun::Started(self.started(&mut floor, Some(caller.id()))))
    }

    /// Brings the checkpoint up to date, or says how far it has come by the end of the slice.
    fn checkpoint(&self, floor: &mut Floor, slice: Instant) -> Result<Option<Begun>, Refusal> {
        let mut paths = match floor.unread.take() {
            Some(unread) => unread,
            None => floor::Unread::of(self.suspects(floor)?),
        };
        // A running command's moves are recognised only if all its files are seen together.
        let step = if floor.foreground().next().is_some() { usize::MAX } else { FILES_PER_STEP };
        while let Some(some) = paths.next(step) {
            self.survey(floor, some, Occasion::Begin)?;
            if Instant::now() >= slice && paths.done() < paths.total {
                let reading = Begun::Reading { done: paths.done(), total: paths.total };
                floor.unread = Some(paths.interrupted());
                return Ok(Some(reading));
            }
        }
        self.follow_head(floor, true)?;
        // What changed while a long checkpoint was read is not the command's doing.
        if paths.was_interrupted {
            self.checkpoint(floor, Instant::now() + Duration::from_secs(3_600))
        } else {
            Ok(None)
        }
    }

    fn started(&self, floor: &mut Floor, newcomer: Option<&str>) -> Started {
        let courtesy = floor.courtesy.get_or_insert_with(|| {
            let folder = self
                .commands
                .git
                .as_ref()
                .and_then(|_| onepen_tree::install_courtesy(&self.commands.state_dir).ok());
            folder.and_then(|folder| folder.into_os_string().into_string().ok())
        });
        Started {
            courtesy: courtesy.clone(),
            notes: newcomer
                .and_then(|session| {
                    report::unprotected(
                        &floor.news_of_unprotected(session),
                        self.settings.max_file_bytes,
                    )
                })
                .into_iter()
                .collect(),
            nested: self.commands.nested(floor),
            trace: false,
        }
    }

    pub(crate) fn settle_command(
        &self,
        caller: &Caller,
        SettleCommand { id }: SettleCommand,
    ) -> Result<Settled, Refusal> {
        let key = Key { session: caller.id().to_owned(), id };
        let mut floor = self.commands.floor.lock();
        self.end_overdue(&mut floor)?;
        self.end(&mut floor, &key)?;
        let outcome = self.journal.read(|db| store::outcome(db, &key))?.unwrap_or_default();
        Ok(Settled { nested: self.commands.nested(&floor), ..outcome.into_settled() })
    }

    pub(crate) fn list_commands(&self, _: &Caller, _: ListCommands) -> Result<Running, Refusal> {
        let floor = self.commands.floor.lock();
        Ok(Running {
            commands: floor.commands.iter().map(|command| command.info(self.clock.now())).collect(),
        })
    }

    /// Ends the commands that had only this connection. If that fails, the next tick tries again.
    pub(crate) fn abandon_commands(&self, caller: &Caller) {
        if caller.ran_command.load(Ordering::Relaxed) {
            let mut floor = self.commands.floor.lock();
            floor
                .commands
                .iter_mut()
                .for_each(|command| command.detach(caller.connection, self.clock.now()));
            let _ = self.end_overdue(&mut floor);
        }
    }

    /// Does what is due. Whatever fails is still due at the next tick.
    pub(crate) fn tick_commands(&self) {
        let Some(mut floor) =
            self.commands.root.as_ref().and_then(|_| self.commands.floor.try_lock())
        else {
            return;
        };
        let _ = self.end_overdue(&mut floor);
        // A burst of edits is left alone, and is traced in the first pause.
        if self.commands.fresh.swap(false, Ordering::Relaxed) || floor.foreground().next().is_some()
        {
            return;
        }
        let is_watched = floor.tree.as_ref().is_some_and(onepen_tree::Tree::is_watched);
        if is_watched && !floor.commands.is_empty() {
            let _ = self.survey_all(&mut floor, Occasion::Idle);
        }
        if self.catch_up_ledger(Some(Instant::now() + limits::WAIT_SLICE)).is_ok() {
            let _ = self.follow_head(&mut floor, false);
        }
    }

    /// Settles the commands whose client is gone, and those that now become background.
    fn end_overdue(&self, floor: &mut Floor) -> Result<(), Refusal> {
        let now = self.clock.now();
        if floor.resumed {
            self.survey_all(floor, Occasion::Restart)?;
            floor.resumed = false;
        }
        while let Some(key) = floor.find(|command| command.is_abandoned(now)) {
            self.end(floor, &key)?;
        }
        while let Some(key) = floor.find(|command| command.outstays(now)) {
            self.settle(floor, &key)?;
        }
        Ok(())
    }

    fn end(&self, floor: &mut Floor, key: &Key) -> Result<(), Refusal> {
        match floor.command(key).map(|command| command.background) {
            Some(false) => self.settle(floor, key)?,
            Some(true) if floor.foreground().next().is_none() => {
                self.survey_all(floor, Occasion::LateEnd(key))?;
            }
            _ => {}
        }
        floor.commands.retain(|command| command.key != *key);
        Ok(())
    }

    /// Answers for a foreground command's effects so far, after which it is background.
    fn settle(&self, floor: &mut Floor, key: &Key) -> Result<(), Refusal> {
        for _ in 0..SETTLE_ROUNDS {
            if self.survey_all(floor, Occasion::End(key))? {
                break;
            }
        }
        if let Some(command) = floor.command(key) {
            self.save_command(command, true)?;
            command.background = true;
        }
        floor.deferred.retain(|_, deferred| deferred.blame.command != *key);
        self.floor_changed(floor);
        Ok(())
    }

    fn save_command(&self, command: &Command, ended: bool) -> journal::Result<()> {
        let (command, now) = (command.clone(), self.clock.wall());
        self.journal.write(Survives::Kill, move |db| {
            sessions::set_last_seen(db, &command.key.session, now)?;
            store::save_command(db, &command, ended.then_some(now))
        })
    }

    fn floor_changed(&self, floor: &Floor) {
        self.commands.busy.store(floor.foreground().next().is_some(), Ordering::SeqCst);
        self.commands.freed.notify_all();
    }
}
