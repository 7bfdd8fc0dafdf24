//! A command from the checkpoint before it to its settling.

use std::{sync::atomic::Ordering, time::Duration};

use onepen_journal::{Survives, commands, sessions};
use onepen_protocol::{
    Refusal, WallMs,
    command::{
        BeginCommand, Begun, Commands as Running, ListCommands, SettleCommand, Settled, Sort,
        Started,
    },
    limits,
    records::PERSON,
};

use crate::{
    caller::{Caller, check_id},
    failure::OrLog,
    sessions::families::Families,
    shell::{
        Shell,
        attribution::{Key, Writer},
        bulk::{PART_FILES, has_maker},
        command::{Command, Record},
        report::{self, Outcome},
        running::{PAUSE_MS, RunningCommands, STILL_MS, Unread},
        unjudged::Unjudged,
    },
};

/// The most of a command's text that is kept.
const LABEL_CHARS: usize = 200;
/// The commands that may run at once.
const COMMANDS: usize = 1_000;
/// How often the tree is read again for a file that keeps changing under its put-back.
const SETTLE_ROUNDS: usize = 4;
/// How soon a command asks again whether another has paused in its writing.
const PAUSE_POLL: Duration = Duration::from_millis(25);

impl Shell {
    pub(crate) fn begin_command(
        &self,
        caller: &Caller,
        mut begin: BeginCommand,
    ) -> Result<Begun, Refusal> {
        check_id("The command's id", &begin.id)?;
        caller.ran_command.store(true, Ordering::Relaxed);
        let key = Key { session: caller.id().to_owned(), id: begin.id.clone() };
        let (clock, family) =
            (&self.shared.clock, Families::new(&self.sessions).head(&key.session));
        let slice = clock.now() + limits::WAIT_SLICE;
        let mut running = self.lock_for_caller();
        let has_ended = self.settled(&key)?.is_some();
        loop {
            if let Some(command) = running.command(&key) {
                command.attach(caller.connection);
            }
            if has_ended || running.command(&key).is_some() {
                return Ok(Begun::Started(self.started(&mut running, None)));
            }
            self.end_abandoned(&mut running)?;
            let (on, patience) = match running.obstacles(&key, &begin, clock.now()) {
                Some(obstacles) => obstacles,
                None => match self.checkpoint(&mut running, slice)? {
                    Some(reading) => return Ok(reading),
                    None if self.is_work_in_flux(&running, &family)? => (Vec::new(), PAUSE_POLL),
                    // What the person has made in bulk is nobody's to record but the next command's.
                    None if running.unsettled().next().is_none()
                        && self.record_part(&mut running, None)? =>
                    {
                        (Vec::new(), PAUSE_POLL)
                    }
                    None => break,
                },
            };
            if !self.shared.threaded || clock.now() >= slice {
                return Ok(Begun::Waiting { on });
            }
            self.freed.wait_for(&mut running, patience.min(slice.saturating_sub(clock.now())));
        }
        let count = running.unsettled().count() + 1;
        let what = "With this one, the workspace";
        Refusal::check_limit(what, count, "running commands", COMMANDS, "End some.")?;
        self.make_whole_for(&mut running, &family, None)?;
        self.notice_what_git_left()?;
        self.tracker.mark_whole()?;
        // This may copy the binary, which must not use up the command's head start.
        self.git_shim(&mut running);

        begin.text.get_or_insert_with(|| begin.label.clone());
        let record = Record {
            key,
            name: caller.session.as_ref().map_or(PERSON, |session| &session.name).to_owned(),
            begin: BeginCommand { label: begin.label.chars().take(LABEL_CHARS).collect(), ..begin },
            seq: self.shared.last_seq(),
            started: clock.wall(),
            stamped: self.tracker.work_tree()?.now(),
            outcome: Outcome::default(),
        };
        let mut command = self.command_of(record);
        command.attach(caller.connection);
        // After a power cut too, the next coordinator must know who may have wiped the tree.
        self.save_record(&command.record, false, Survives::PowerCut)?;
        running.admit(command);
        self.admitted.fetch_add(1, Ordering::SeqCst);
        self.note_running(&running);
        self.freed.notify_all();
        Ok(Begun::Started(self.started(&mut running, Some(caller.id()))))
    }

    pub(super) fn command_of(&self, record: Record) -> Command {
        let family = Families::new(&self.sessions).head(&record.key.session);
        let root = self.shared.surroundings.work_tree().map(|tree| tree.root()).unwrap_or_default();
        Command::new(record, family, &root, self.shared.clock.now())
    }

    /// Reads all that has changed, or says how far it has come by the end of the slice.
    fn checkpoint(
        &self,
        running: &mut RunningCommands,
        slice: Duration,
    ) -> Result<Option<Begun>, Refusal> {
        let mut paths = match running.unread.take() {
            Some(unread) => unread,
            None => Unread::of(self.tracker.dirty_paths()?),
        };
        while let Some(some) = paths.next(PART_FILES) {
            self.observe(running, some)?;
            if self.shared.clock.now() >= slice && paths.done() < paths.total {
                let reading = Begun::Reading { done: paths.done(), total: paths.total };
                running.unread = Some(paths.interrupted());
                return Ok(Some(reading));
            }
        }
        running.git_was_stopped = self.git_is_stopped();
        // What changed while a long checkpoint was read is not the command's doing.
        if paths.was_interrupted {
            return self.checkpoint(running, Duration::MAX);
        }
        Ok(None)
    }

    /// Whether another session's command has just changed a file with work, and may not be done.
    fn is_work_in_flux(&self, running: &RunningCommands, family: &str) -> Result<bool, Refusal> {
        let now = self.tracker.work_tree()?.now();
        Ok(self.shared.threaded
            && running.unjudged.changed().any(|file| {
                let is_anothers =
                    file.author.presumed().is_some_and(|it| it.command.family != family);
                (is_anothers && file.sighting.has_record && !running.has_paused(file, now))
                    && now - file.first_found < STILL_MS
            }))
    }

    /// Records what was found, and puts back what others have dropped, so that a session's command
    /// or its git starts from a whole tree. The changes of the command `own` wait on.
    pub(super) fn make_whole_for(
        &self,
        running: &mut RunningCommands,
        family: &str,
        own: Option<&Key>,
    ) -> Result<(), Refusal> {
        let now = self.tracker.work_tree()?.now();
        let git = running.unsettled().rfind(|command| command.profile.text.runs_git);
        self.observe_conflicts(running, git.map(Command::writer))?;
        let has_maker = has_maker(running);
        let is_ready = |file: &Unjudged| match own {
            Some(own) if !file.author.is_uncertain() && file.author.involves(own) => false,
            _ if running.is_in_git_run(&file.author) => false,
            _ => file.author.presumed().is_none() || running.has_paused(file, now),
        };
        let paths =
            running.unjudged.paths_past(move |keys| own.is_none() && has_maker(keys), is_ready);
        self.judge(running, paths, |file| match file.author.presumed() {
            Some(writer) => writer.command.family != family,
            None => !file.author.is_uncertain() || !is_fresh_and_empty(file, now),
        })?;
        self.follow_head(running)
    }

    fn git_shim(&self, running: &mut RunningCommands) -> Option<String> {
        let work_tree = self.shared.surroundings.work_tree();
        running.git_shim.get_or_insert_with(|| work_tree?.git_shim()).clone()
    }

    fn started(&self, running: &mut RunningCommands, newcomer: Option<&str>) -> Started {
        let (git_shim, settings) = (self.git_shim(running), &self.shared.settings);
        let news = newcomer.map(|it| running.news_of_unprotected(it, self.tracker.unprotected()));
        let note = news.and_then(|news| report::unprotected(&news, settings.max_file_bytes));
        let no_index = self.tracker.cannot_read_index().then(|| report::NO_INDEX.to_owned());
        let (notes, nested) = (note.into_iter().chain(no_index).collect(), self.tracker.nested());
        Started { git_shim, notes, nested, trace: settings.trace }
    }

    pub(super) fn settled(&self, Key { session, id }: &Key) -> Result<Option<Record>, Refusal> {
        Ok(self.shared.journal.read(|db| commands::settled(db, session, id))?)
    }

    pub(crate) fn settle_command(
        &self,
        caller: &Caller,
        SettleCommand { id }: SettleCommand,
    ) -> Result<Settled, Refusal> {
        let (key, now) = (Key { session: caller.id().to_owned(), id }, self.shared.clock.now());
        let stamped = self.tracker.work_tree()?.now();
        let mut running = self.lock_for_caller();
        if let Some(command) = running.command(&key) {
            command.attach(caller.connection);
        }
        let ended =
            running.command(&key).map_or(now, |it| it.ended.get_or_insert((now, stamped)).0);
        while let Some(left) =
            self.giving_way(&mut running, |it| self.settle_part(it, &key, ended))?
        {
            if self.shared.clock.now() >= now + limits::WAIT_SLICE {
                return Ok(Settled { pending: true, left, ..Settled::default() });
            }
        }
        self.settle(&mut running, &key, ended)?;
        let outcome = self.settled(&key)?.map(|record| record.outcome).unwrap_or_default();
        Ok(Settled { nested: self.tracker.nested(), ..outcome.into_settled() })
    }

    pub(crate) fn list_commands(&self, _: &Caller, _: ListCommands) -> Result<Running, Refusal> {
        let (running, now) = (self.lock_for_caller(), self.shared.clock.now());
        let commands = running.unsettled().filter(|it| it.record.begin.sort != Sort::Host);
        Ok(Running { commands: commands.map(|command| command.info(now)).collect() })
    }

    /// Ends the commands that had only this connection. If that fails, the next tick tries again.
    pub(crate) fn abandon_commands(&self, caller: &Caller) {
        if caller.ran_command.load(Ordering::Relaxed) {
            let (mut running, now) = (self.lock_for_caller(), self.shared.clock.now());
            self.end_git_run(&mut running, caller).or_log("a run of git was not followed");
            self.lose_keeper(&mut running, caller).or_log("a keeper's last writes were not read");
            running.commands.iter_mut().for_each(|it| it.detach(caller.connection, now));
            self.end_abandoned(&mut running).or_log("an abandoned command was not settled");
        }
    }

    pub(super) fn end_abandoned(&self, running: &mut RunningCommands) -> Result<(), Refusal> {
        let now = self.shared.clock.now();
        while let Some(key) = running.find(|command| command.is_abandoned(now)) {
            self.settle(running, &key, now)?;
        }
        Ok(())
    }

    /// Reads or records some files of a command that has changed very many. Says how many are left.
    fn settle_part(
        &self,
        running: &mut RunningCommands,
        key: &Key,
        ended: Duration,
    ) -> Result<Option<usize>, Refusal> {
        let Some(command) = running.command(key).filter(|it| !it.is_settled) else {
            return Ok(None);
        };
        let was_brief = !command.head_start_left(ended).is_zero();
        let mut unread = std::mem::take(&mut command.unread);
        if unread.is_empty() && self.tracker.is_watched() {
            unread = self.tracker.reported_paths()?;
            unread.retain(|path| !self.tracker.awaits_checkpoint(path));
        }
        let rest = unread.split_off(unread.len().saturating_sub(PART_FILES));
        if !unread.is_empty() {
            self.observe(running, rest)?;
            let left = unread.len() + running.unjudged.len();
            running
                .command(key)
                .into_iter()
                .for_each(|command| command.unread = std::mem::take(&mut unread));
            return Ok(Some(left));
        }
        if running.unjudged.len() <= PART_FILES {
            return Ok(None);
        }
        self.observe(running, rest)?;
        if was_brief {
            running.unjudged.revise(Some(key), |author| author.note_brief(key));
        }
        Ok(self.record_part(running, Some(key))?.then(|| running.unjudged.len()))
    }

    /// Answers for all that a command has done, or may have, until it `ended`.
    fn settle(
        &self,
        running: &mut RunningCommands,
        key: &Key,
        ended: Duration,
    ) -> Result<(), Refusal> {
        let Some(command) = running.command(key).filter(|it| !it.is_settled) else { return Ok(()) };
        let (was_brief, writer) = (!command.head_start_left(ended).is_zero(), command.writer());
        for _ in 0..SETTLE_ROUNDS {
            self.observe_all(running)?;
            running.command(key).into_iter().for_each(|command| command.git_runs.clear());
            if was_brief {
                running.unjudged.revise(Some(key), |author| author.note_brief(key));
            }
            let git = writer.command.text.git;
            self.observe_conflicts(running, Some(Writer { git, ..writer.clone() }))?;
            let now = self.tracker.work_tree()?.now();
            let is_anothers = |keys: &[Key]| !keys.is_empty() && !keys.contains(key);
            let paths =
                running.unjudged.paths_past(is_anothers, |file| match file.author.presumed() {
                    Some(writer) if writer.key() == key => true,
                    _ if file.author.writers().len() > 1 => {
                        file.author.involves(key) && running.has_paused(file, now)
                    }
                    _ => file.author.writers().is_empty() || file.author.involves(key),
                });
            if !self.judge(running, paths, |_| true)?.has_failed {
                break;
            }
        }
        self.follow_head(running)?;
        if let Some(command) = running.command(key) {
            self.save_record(&command.record, true, Survives::PowerCut)?;
            command.is_settled = true;
        }
        running.forget_ended();
        self.note_running(running);
        self.freed.notify_all();
        Ok(())
    }

    pub(super) fn save_command(&self, command: &Command) -> onepen_journal::Result<()> {
        if command.is_settled {
            Ok(())
        } else {
            self.save_record(&command.record, false, Survives::Kill)
        }
    }

    fn save_record(
        &self,
        record: &Record,
        has_ended: bool,
        survives: Survives,
    ) -> onepen_journal::Result<()> {
        let (record, now) = (record.clone(), self.shared.clock.wall());
        self.shared.journal.write(survives, move |db| {
            let Key { session, id } = &record.key;
            sessions::set_last_seen(db, session, now)?;
            commands::save(db, (session, id), &record, has_ended.then_some(now))
        })
    }

    pub(super) fn note_running(&self, running: &RunningCommands) {
        self.busy.store(running.is_busy(), Ordering::SeqCst);
    }
}

/// Whether it looks like the first half of a save.
fn is_fresh_and_empty(file: &Unjudged, now: WallMs) -> bool {
    let is_empty = file.sighting.blob.as_ref().is_none_or(|blob| blob.bytes().is_empty());
    is_empty && file.stillness(now) < PAUSE_MS
}
