//! A command from the checkpoint before it to its settling.

use std::{sync::atomic::Ordering, time::Duration};

use onepen_journal::{Survives, commands, sessions};
use onepen_protocol::{
    Refusal,
    command::{
        BeginCommand, Begun, Commands as Running, ListCommands, SettleCommand, Settled, Started,
    },
    limits,
    records::PERSON,
};

use crate::{
    caller::{Caller, check_id},
    failure::OrLog,
    shell::{
        Shell,
        report::{self, Outcome},
        running::{Command, Key, RunningCommands, ScanReason, Unread},
    },
};

/// The most of a command's text that is kept.
const LABEL_CHARS: usize = 200;
/// The commands that may run at once.
const COMMANDS: usize = 1_000;
/// The files that a checkpoint reads between two looks at the time.
const FILES_PER_STEP: usize = 1_000;
/// How often a put-back is tried when the file changes again under it.
const SETTLE_ROUNDS: usize = 3;

impl Shell {
    pub(crate) fn begin_command(
        &self,
        caller: &Caller,
        begin: BeginCommand,
    ) -> Result<Begun, Refusal> {
        check_id("The command's id", &begin.id)?;
        caller.ran_command.store(true, Ordering::Relaxed);
        let key = Key { session: caller.id().to_owned(), id: begin.id.clone() };
        let slice = self.shared.clock.now() + limits::WAIT_SLICE;
        let mut running = self.running.lock();
        let has_ended = self.outcome(&key)?.is_some();
        loop {
            if let Some(command) = running.command(&key) {
                command.attach(caller.connection);
            }
            if has_ended || running.command(&key).is_some() {
                return Ok(Begun::Started(self.started(&mut running, None)));
            }
            self.end_overdue(&mut running)?;
            let Some((on, patience)) = running.obstacles(&key, &begin, self.shared.clock.now())
            else {
                break;
            };
            if !self.shared.threaded || self.shared.clock.now() >= slice {
                return Ok(Begun::Waiting { on });
            }
            self.freed.wait_for(
                &mut running,
                patience.min(slice.saturating_sub(self.shared.clock.now())),
            );
        }
        Refusal::check_limit(
            "With this one, the workspace",
            running.commands.len() + 1,
            "running commands",
            COMMANDS,
            "End some.",
        )?;
        if let Some(reading) = self.checkpoint(&mut running, slice)? {
            return Ok(reading);
        }

        let name = caller.session.as_ref().map_or(PERSON, |session| &session.name);
        let label = begin.label.chars().take(LABEL_CHARS).collect();
        let mut command = Command::new(
            key,
            name,
            BeginCommand { label, ..begin },
            self.shared.last_seq(),
            (self.shared.clock.now(), self.shared.clock.wall()),
            self.tracker.work_tree()?.now(),
        );
        command.attach(caller.connection);
        self.save_command(&command, command.background)?;
        running.admit(command);
        self.admitted.fetch_add(1, Ordering::SeqCst);
        self.note_running(&running);
        Ok(Begun::Started(self.started(&mut running, Some(caller.id()))))
    }

    /// Brings the checkpoint up to date, or says how far it has come by the end of the slice.
    fn checkpoint(
        &self,
        running: &mut RunningCommands,
        slice: Duration,
    ) -> Result<Option<Begun>, Refusal> {
        let mut paths = match running.unread.take() {
            Some(unread) => unread,
            None => Unread::of(self.dirty_paths(running)?),
        };
        // A running command's moves are recognised only if all its files are seen together.
        let step = if running.foreground().next().is_some() { usize::MAX } else { FILES_PER_STEP };
        while let Some(some) = paths.next(step) {
            self.scan(running, some, ScanReason::Begin)?;
            if self.shared.clock.now() >= slice && paths.done() < paths.total {
                let reading = Begun::Reading { done: paths.done(), total: paths.total };
                running.unread = Some(paths.interrupted());
                return Ok(Some(reading));
            }
        }
        self.follow_head(running, true)?;
        // What changed while a long checkpoint was read is not the command's doing.
        if paths.was_interrupted { self.checkpoint(running, Duration::MAX) } else { Ok(None) }
    }

    fn started(&self, running: &mut RunningCommands, newcomer: Option<&str>) -> Started {
        let work_tree = self.shared.surroundings.work_tree();
        let git_shim = running.git_shim.get_or_insert_with(|| work_tree?.git_shim()).clone();
        let news = newcomer
            .map(|session| running.news_of_unprotected(session, self.tracker.unprotected()));
        let note =
            news.and_then(|news| report::unprotected(&news, self.shared.settings.max_file_bytes));
        Started {
            courtesy: git_shim,
            notes: Vec::from_iter(note),
            nested: self.tracker.nested(),
            trace: false,
        }
    }

    /// What came of a command, if it is settled.
    fn outcome(&self, Key { session, id }: &Key) -> Result<Option<Outcome>, Refusal> {
        let command =
            self.shared.journal.read(|db| commands::settled::<Command>(db, session, id))?;
        Ok(command.map(|command| command.outcome))
    }

    pub(crate) fn settle_command(
        &self,
        caller: &Caller,
        SettleCommand { id }: SettleCommand,
    ) -> Result<Settled, Refusal> {
        let key = Key { session: caller.id().to_owned(), id };
        let mut running = self.running.lock();
        self.end_overdue(&mut running)?;
        self.end(&mut running, &key)?;
        let outcome = self.outcome(&key)?.unwrap_or_default();
        Ok(Settled { nested: self.tracker.nested(), ..outcome.into_settled() })
    }

    pub(crate) fn list_commands(&self, _: &Caller, _: ListCommands) -> Result<Running, Refusal> {
        let running = self.running.lock();
        Ok(Running {
            commands: running
                .commands
                .iter()
                .map(|command| command.info(self.shared.clock.now()))
                .collect(),
        })
    }

    /// Ends the commands that had only this connection. If that fails, the next tick tries again.
    pub(crate) fn abandon_commands(&self, caller: &Caller) {
        if caller.ran_command.load(Ordering::Relaxed) {
            let mut running = self.running.lock();
            running
                .commands
                .iter_mut()
                .for_each(|command| command.detach(caller.connection, self.shared.clock.now()));
            self.end_overdue(&mut running).or_log("an abandoned command was not settled");
        }
    }

    /// Does what is due. Whatever fails is still due at the next tick.
    pub(crate) fn tick(&self) -> Result<(), Refusal> {
        let (Some(_), Some(mut running)) =
            (self.shared.surroundings.work_tree(), self.running.try_lock())
        else {
            return Ok(());
        };
        self.end_overdue(&mut running)?;
        // A burst of edits is left alone, and is taken in during the first pause.
        if self.writer.was_busy() || running.foreground().next().is_some() {
            return Ok(());
        }
        if self.tracker.is_watched() && !running.commands.is_empty() {
            self.scan_all(&mut running, ScanReason::Idle)?;
        }
        self.tracker.catch_up_within(limits::WAIT_SLICE)?;
        self.follow_head(&mut running, false)
    }

    /// Settles the commands whose client is gone, and those that now become background.
    pub(super) fn end_overdue(&self, running: &mut RunningCommands) -> Result<(), Refusal> {
        let now = self.shared.clock.now();
        if running.resumed {
            self.scan_all(running, ScanReason::Restart)?;
            running.resumed = false;
        }
        while let Some(key) = running.find(|command| command.is_abandoned(now)) {
            self.end(running, &key)?;
        }
        while let Some(key) = running.find(|command| command.outstays(now)) {
            self.settle(running, &key)?;
        }
        Ok(())
    }

    fn end(&self, running: &mut RunningCommands, key: &Key) -> Result<(), Refusal> {
        match running.command(key).map(|command| command.background) {
            Some(false) => self.settle(running, key)?,
            Some(true) if running.foreground().next().is_none() => {
                self.scan_all(running, ScanReason::LateEnd(key))?;
            }
            _ => {}
        }
        running.commands.retain(|command| command.key != *key);
        Ok(())
    }

    /// Answers for a foreground command's effects so far, after which it is background.
    fn settle(&self, running: &mut RunningCommands, key: &Key) -> Result<(), Refusal> {
        for _ in 0..SETTLE_ROUNDS {
            if self.scan_all(running, ScanReason::End(key))? {
                break;
            }
        }
        if let Some(command) = running.command(key) {
            self.save_command(command, true)?;
            command.background = true;
        }
        running.deferred.retain(|_, deferred| deferred.author.command != *key);
        self.note_running(running);
        Ok(())
    }

    pub(super) fn save_command(
        &self,
        command: &Command,
        ended: bool,
    ) -> onepen_journal::Result<()> {
        let (command, now) = (command.clone(), self.shared.clock.wall());
        self.shared.journal.write(Survives::Kill, move |db| {
            sessions::set_last_seen(db, &command.key.session, now)?;
            commands::save(
                db,
                (&command.key.session, &command.key.id),
                &command,
                ended.then_some(now),
            )
        })
    }

    fn note_running(&self, running: &RunningCommands) {
        self.busy.store(running.foreground().next().is_some(), Ordering::SeqCst);
        self.freed.notify_all();
    }
}
