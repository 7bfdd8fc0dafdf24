//! What a command's keeper and its git shim tell of it while it runs.

use std::{sync::atomic::Ordering, time::Duration};

use onepen_protocol::{
    Code, Done, Refusal, WorkspacePath,
    command::{
        self, Admitted, AnnounceWrites, Announced, BeginGit, Coverage, EndGit, GitBegun, Sort,
        TraceCommand, WriteKind,
    },
};

use crate::{
    caller::Caller,
    sessions::families::Families,
    shell::{
        Shell,
        attribution::{Author, Key, Writer, narrow},
        command::{Command, Keeper},
        follow::FILES_PER_STEP,
        report::Topic,
        running::{GIT_WAIT, RunningCommands},
        text::GitUse,
    },
};

impl Shell {
    pub(crate) fn trace_command(
        &self,
        caller: &Caller,
        TraceCommand { id, coverage, starts }: TraceCommand,
    ) -> Result<Done, Refusal> {
        caller.ran_command.store(true, Ordering::Relaxed);
        let (key, mut running) =
            (Key { session: caller.id().to_owned(), id }, self.lock_for_caller());
        // Its children have outlived an earlier coordinator, or an earlier connection.
        if running.command(&key).is_none() {
            let mut command = self.command_of(self.settled(&key)?.ok_or_else(unknown)?);
            command.is_settled = true;
            running.admit(command);
        }
        let now = self.shared.clock.now();
        let was = running.command(&key).and_then(|command| Some(command.keeper?.coverage(now)));
        if starts {
            running.unjudged.revise(Some(&key), |author| author.rule_out(&key));
        } else if was != Some(coverage) {
            self.observe_all(&mut running)?;
        }
        let keeper = Keeper { connection: caller.connection, coverage, heard: now };
        running.command(&key).into_iter().for_each(|command| command.keeper = Some(keeper));
        if coverage == Coverage::Ended {
            running.forget_ended();
        }
        self.note_running(&running);
        Ok(Done {})
    }

    /// From now on the command that this connection's keeper has traced can write unseen.
    pub(super) fn lose_keeper(
        &self,
        running: &mut RunningCommands,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        let is_lost =
            |it: Keeper| it.connection == caller.connection && it.coverage != Coverage::Ended;
        let Some(key) = running.find(|command| command.keeper.is_some_and(is_lost)) else {
            return Ok(());
        };
        let Some(command) = running.command(&key) else { return Ok(()) };
        command.keeper = None;
        // What it wrote right after the keeper's death may have been read before this was known.
        if !command.is_settled {
            let doubt = Author::Uncertain { candidates: vec![command.writer()], is_likely: false };
            running.unjudged.revise(None, |author| *author = doubt.clone());
        }
        self.observe_all(running)?;
        running.forget_ended();
        Ok(())
    }

    pub(crate) fn announce_writes(
        &self,
        _: &Caller,
        AnnounceWrites { id, writer, writes }: AnnounceWrites,
    ) -> Result<Admitted, Refusal> {
        let running = &mut *self.lock_for_caller();
        running.with_id(&id).filter(|command| command.keeper.is_some()).ok_or_else(unknown)?;
        // A command that writes faster than its files are read waits for that, so nobody else must.
        running.announced += 1;
        if running.announced.is_multiple_of(FILES_PER_STEP / 2) {
            self.read_written(running)?;
        }
        self.hear(running)?;
        let (has_notices, mut admitted) = (self.tracker.is_watched(), Admitted::default());
        let mut announced = Vec::new();
        for Announced { path, kind } in writes {
            let writers = narrow(writers_of(running, &id, &writer), &path);
            if let Some(holder) = self.claim_against(&writers, &path) {
                for writer in &writers {
                    let Some(command) = running.command(writer.key()) else { continue };
                    command.record.outcome.add(Topic::Refused(holder.clone()), &path, true);
                }
                return Ok(Admitted { refused: true, ..admitted });
            }
            if let Some(folder) = self.tracker.unwatched_folder(&path) {
                admitted.unwatched.extend((!self.has_claim_within(&folder)).then_some(folder));
            } else if !writers.is_empty() {
                self.make_way(running, &writers, &path, kind)?;
                announced.push((path, kind, writers));
            }
        }
        // What was put back on the way must not pass for the announced calls.
        self.hear(running)?;
        let now = self.tracker.work_tree()?.now();
        for (path, kind, writers) in announced.into_iter().filter(|_| has_notices) {
            running.announcements.announce(path.as_str(), kind, writers, now);
        }
        self.note_running(running);
        Ok(admitted)
    }

    /// Has on record whatever others have left at a path that is about to be written.
    fn make_way(
        &self,
        running: &mut RunningCommands,
        writers: &[Writer],
        path: &WorkspacePath,
        kind: WriteKind,
    ) -> Result<(), Refusal> {
        let is_own =
            |others: &[Writer]| others.iter().map(Writer::key).eq(writers.iter().map(Writer::key));
        let (mut unread, mut unjudged) = (vec![path.clone()], vec![path.clone()]);
        if kind == WriteKind::MoveFolder {
            unread = self.tracker.reported_paths()?;
            unread.retain(|file| path.contains(file));
            unjudged = running.unjudged.paths(|file| path.contains(&file.sighting.path));
            unjudged.extend(unread.clone());
        }
        unread.retain(|path| {
            let (earlier, has_stray_write) = running.announcements.evidence(path.as_str());
            self.tracker.may_have_changed(path) && (has_stray_write || !is_own(&earlier))
        });
        self.observe(running, unread)?;
        unjudged.retain(|path| {
            let author = running.unjudged.get(path).map(|file| &file.author);
            author.is_some_and(|author| author.is_uncertain() || !is_own(author.writers()))
        });
        if !unjudged.is_empty() {
            self.judge(running, unjudged.clone(), |_| true)?;
            unjudged.retain(|path| self.tracker.may_have_changed(path));
            self.observe(running, unjudged)?;
        }
        Ok(())
    }

    /// The name of the session whose claim forbids a write. Git is refused nothing, since it would
    /// stop halfway.
    fn claim_against(&self, writers: &[Writer], path: &WorkspacePath) -> Option<String> {
        let holder = self.sessions.live().claims.covering(&self.shared.key(path))?.1.holder.clone();
        let family = Families::new(&self.sessions).head(&holder.id);
        let is_barred = |writer: &Writer| writer.git.is_none() && writer.command.family != family;
        (!writers.is_empty() && writers.iter().all(is_barred)).then_some(holder.name)
    }

    fn has_claim_within(&self, folder: &WorkspacePath) -> bool {
        let live = self.sessions.live();
        live.claims
            .iter()
            .any(|(_, claim)| folder.contains(&claim.path) || claim.path.contains(folder))
    }

    pub(crate) fn begin_git(
        &self,
        caller: &Caller,
        BeginGit { command: id, verb }: BeginGit,
    ) -> Result<GitBegun, Refusal> {
        caller.ran_command.store(true, Ordering::Relaxed);
        let (clock, mut running) = (&self.shared.clock, self.lock_for_caller());
        let deadline = clock.now() + GIT_WAIT;
        let profile = loop {
            let (profile, now) =
                (running.with_id(&id).ok_or_else(unknown)?.profile.clone(), clock.now());
            // A short command that has read a file is about to write it.
            let others = running.foreground(now).filter(|it| it.profile.family != profile.family);
            let head_starts = others.map(|command| command.head_start_left(now));
            let wait = head_starts.fold(running.git_wait(Some(&id), now), Duration::max);
            if wait.is_zero() || now >= deadline || !self.shared.threaded {
                break profile;
            }
            self.freed.wait_for(&mut running, wait.min(deadline - now));
        };
        self.observe_all(&mut running)?;
        self.make_whole_for(&mut running, &profile.family, Some(&profile.key))?;
        if let Some(command) = running.command(&profile.key) {
            command.git_runs.push((caller.connection, GitUse::of(&verb), clock.now()));
        }
        Ok(GitBegun { unprotected: self.tracker.unprotected(), nested: self.tracker.nested() })
    }

    pub(crate) fn end_git(&self, caller: &Caller, _: EndGit) -> Result<Done, Refusal> {
        self.end_git_run(&mut self.lock_for_caller(), caller).map(|()| Done {})
    }

    pub(super) fn end_git_run(
        &self,
        running: &mut RunningCommands,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        let is_its = |(connection, ..): &(u64, _, _)| *connection == caller.connection;
        let Some(key) = running.find(|it| it.git_runs.iter().any(is_its)) else { return Ok(()) };
        let observed = self.observe_all(running);
        running.command(&key).into_iter().for_each(|it| it.git_runs.retain(|run| !is_its(run)));
        self.freed.notify_all();
        observed
    }
}

/// The commands to which a process may belong that the keeper of the command `id` has seen.
fn writers_of(running: &RunningCommands, id: &str, process: &command::Writer) -> Vec<Writer> {
    let as_writer = |command: &Command| {
        let own = process.is_git.then(|| command.profile.text.git.unwrap_or(GitUse::AsNamed));
        Writer { git: command.git_run().or(own), ..command.writer() }
    };
    let named = process.command.as_deref().and_then(|id| running.with_id(id));
    let command = named.or(running.with_id(id)).filter(|it| it.record.begin.sort != Sort::Host);
    if let Some(command) = command {
        return vec![as_writer(command)];
    }
    let inside = running.commands.iter().filter(|command| {
        command.record.begin.inside.as_deref() == Some(id)
            && process.session.as_ref().is_none_or(|session| *session == command.key().session)
    });
    let mut writers: Vec<_> = inside.clone().filter(|it| !it.is_settled).map(as_writer).collect();
    // With no command running, it is a child that one has left behind, or else the host itself.
    if writers.is_empty() && process.session.is_some() {
        writers.extend(inside.map(as_writer).next_back());
    }
    writers
}

fn unknown() -> Refusal {
    Code::NotFound.refuse("No such command is running.", "Call `beginCommand` first.")
}
