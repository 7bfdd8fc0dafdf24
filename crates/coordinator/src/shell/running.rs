//! The running commands, those that wait for the tree, and what they have written, as plain values.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use onepen_protocol::{
    WallMs, WorkspacePath,
    command::{BeginCommand, CommandInfo, Coverage, Sort},
    limits,
};

use crate::shell::{
    announcements::Announcements,
    attribution::{Author, Key, Writer},
    command::{Command, Keeper, takes_turn},
    unjudged::{RecentPutBacks, Unjudged, UnjudgedFiles},
};

/// A file that has not changed for this long is taken to be whole. No call waits much longer.
pub(super) const STILL_MS: WallMs = 1_000;
/// As [`STILL_MS`], where a command waits for it.
pub(super) const PAUSE_MS: WallMs = 300;
/// Others wait for a run of git until it is this old. One with hooks can take minutes.
pub(super) const GIT_WAIT: Duration = Duration::from_secs(3);
/// A waiter asks several times a second. One that has stopped must not hold up the line.
const WAITER_SILENCE: Duration = Duration::from_secs(1);
/// The settled commands of traced hosts that are remembered, for the sake of their children.
const SETTLED_IN_HOSTS: usize = 200;

/// The files that a checkpoint has yet to read.
pub(super) struct Unread {
    paths: std::vec::IntoIter<WorkspacePath>,
    pub total: usize,
    pub was_interrupted: bool,
}

impl Unread {
    pub(super) fn of(paths: Vec<WorkspacePath>) -> Self {
        Self { total: paths.len(), paths: paths.into_iter(), was_interrupted: false }
    }

    pub(super) fn next(&mut self, count: usize) -> Option<Vec<WorkspacePath>> {
        (self.paths.len() > 0).then(|| self.paths.by_ref().take(count).collect())
    }

    pub(super) fn done(&self) -> usize {
        self.total - self.paths.len()
    }

    pub(super) fn interrupted(self) -> Self {
        Self { was_interrupted: true, ..self }
    }
}

#[derive(Default)]
pub(super) struct RunningCommands {
    /// Oldest first.
    pub commands: Vec<Command>,
    /// Those that wait for a turn, each with the time at which it last asked.
    line: Vec<(Key, Duration)>,
    pub unread: Option<Unread>,
    pub announcements: Announcements,
    /// How many system calls were announced.
    pub announced: usize,
    pub unjudged: UnjudgedFiles,
    pub put_backs: RecentPutBacks,
    /// The files that have changed while no command ran, and were not looked at since.
    pub changed_meanwhile: BTreeSet<String>,
    /// Git had stopped halfway when the tree was last read.
    pub git_was_stopped: bool,
    /// Which session was told of which unprotected file.
    told: HashSet<(String, WorkspacePath)>,
    /// The folder of the `git` shim, once that was tried.
    pub git_shim: Option<Option<String>>,
}

impl RunningCommands {
    pub(super) fn command(&mut self, key: &Key) -> Option<&mut Command> {
        self.commands.iter_mut().find(|command| command.key() == key)
    }

    /// Ids are random, so one needs no session.
    pub(super) fn with_id(&self, id: &str) -> Option<&Command> {
        self.commands.iter().rfind(|command| command.key().id == id)
    }

    pub(super) fn find(&self, chosen: impl Fn(&Command) -> bool) -> Option<Key> {
        self.commands.iter().find(|command| chosen(command)).map(|command| command.key().clone())
    }

    pub(super) fn unsettled(&self) -> impl DoubleEndedIterator<Item = &Command> {
        self.commands.iter().filter(|command| !command.is_settled)
    }

    pub(super) fn foreground(&self, now: Duration) -> impl DoubleEndedIterator<Item = &Command> {
        self.commands.iter().filter(move |command| command.is_foreground(now))
    }

    /// Whether any file may be half written, or set aside.
    pub(super) fn is_busy(&self) -> bool {
        let is_in_tree = |begin: &BeginCommand| begin.sort != Sort::Host && !begin.background;
        self.unsettled().any(|command| is_in_tree(&command.record.begin))
            || !self.announcements.is_empty()
            || self.unjudged.len() > 0
    }

    /// The keeper around a command, be it that of an outer one.
    fn keeper(&self, command: &Command) -> Option<Keeper> {
        let outer = |inner: &&Command| self.with_id(inner.record.begin.inside.as_ref()?);
        let mut line = std::iter::successors(Some(command), outer).take(self.commands.len());
        line.find_map(|command| command.keeper)
    }

    /// The commands that may have made a change at this time unannounced. Without `has_notices`,
    /// announcements cannot be told from others' writes.
    pub(super) fn untraced(
        &self,
        changed: WallMs,
        has_notices: bool,
        now: Duration,
    ) -> Vec<Writer> {
        let is_traced = |command: &Command| {
            has_notices
                && command.record.begin.sort != Sort::Tool
                && !command.profile.text.runs_containers
                && self.keeper(command).is_some_and(|it| it.coverage(now) != Coverage::Partial)
        };
        // A command that runs `exec` itself is waiting for that.
        let waits = |outer: &Command| {
            let inside =
                |inner: &Command| inner.record.begin.inside.as_ref() == Some(&outer.key().id);
            self.unsettled().any(|inner| inside(inner) && inner.may_have_written(changed))
        };
        let candidates = self.commands.iter().filter(|command| {
            command.may_have_written(changed) && !is_traced(command) && !waits(command)
        });
        candidates.map(|it| Writer { git: it.git_run(), ..it.writer() }).collect()
    }

    /// Whether a command was over by this time, and only waited to be settled.
    pub(super) fn had_ended(&self, key: &Key, by: WallMs) -> bool {
        self.commands.iter().any(|it| it.key() == key && it.ended.is_some_and(|(_, at)| at < by))
    }

    /// Whether a run of git may yet take back what it has written.
    pub(super) fn is_in_git_run(&self, author: &Author) -> bool {
        self.commands.iter().any(|it| !it.git_runs.is_empty() && author.involves(it.key()))
    }

    /// Whether a file's writer seems to be done with it for now.
    pub(super) fn has_paused(&self, file: &Unjudged, now: WallMs) -> bool {
        let is_gits = file.author.presumed().is_some_and(|writer| writer.git.is_some());
        let goes_on = self.unsettled().any(|command| file.author.involves(command.key()));
        !self.is_in_git_run(&file.author)
            && (is_gits || !goes_on || file.stillness(now) >= PAUSE_MS)
    }

    /// For how long it is worth waiting for the runs of git that are not this command's, or those
    /// of the commands around it.
    pub(super) fn git_wait(&self, id: Option<&str>, now: Duration) -> Duration {
        let outer = |inner: &&Command| self.with_id(inner.record.begin.inside.as_ref()?);
        let own = std::iter::successors(id.and_then(|id| self.with_id(id)), outer);
        let own: Vec<_> = own.take(self.commands.len()).map(Command::key).collect();
        let others = self.commands.iter().filter(|command| !own.contains(&command.key()));
        let began = others.filter_map(|command| command.git_runs.first()).map(|(.., at)| *at).max();
        began.map_or(Duration::ZERO, |began| (began + GIT_WAIT).saturating_sub(now))
    }

    /// The commands that keep this one from starting, and how long it is worth waiting before
    /// asking again. `None` if it is this one's turn.
    pub(super) fn obstacles(
        &mut self,
        key: &Key,
        begin: &BeginCommand,
        now: Duration,
    ) -> Option<(Vec<CommandInfo>, Duration)> {
        if !takes_turn(begin) {
            return None;
        }
        let is_outer = |command: &Command| begin.inside.as_ref() == Some(&command.key().id);
        let is_inside = self.foreground(now).any(is_outer);
        let rivals =
            self.foreground(now).filter(|it| it.key().session != key.session && !is_outer(it));
        let rivals: Vec<_> = rivals
            .filter(|it| begin.alone || it.is_alone() || !it.head_start_left(now).is_zero())
            .collect();
        let head_starts = rivals.iter().map(|command| command.head_start_left(now));
        let wait = head_starts.fold(self.git_wait(begin.inside.as_deref(), now), Duration::max);
        let on: Vec<_> = rivals.iter().map(|command| command.info(now)).collect();

        // One that waits for a whole test run, or that runs inside another, holds no place.
        let mut is_behind = false;
        if !begin.alone && !is_inside && !on.iter().any(|command| command.alone) {
            self.line.retain(|(other, asked)| {
                other == key || now.saturating_sub(*asked) < WAITER_SILENCE
            });
            match self.line.iter_mut().find(|(other, _)| other == key) {
                Some((_, asked)) => *asked = now,
                None => self.line.push((key.clone(), now)),
            }
            is_behind = self.line[0].0 != *key;
        }
        let patience = if wait.is_zero() { limits::WAIT_SLICE } else { wait };
        (is_behind || !on.is_empty() || !wait.is_zero()).then_some((on, patience))
    }

    pub(super) fn admit(&mut self, command: Command) {
        self.line.retain(|(key, _)| key != command.key());
        self.commands.push(command);
    }

    /// Forgets the settled commands of which no process can be left.
    pub(super) fn forget_ended(&mut self) {
        let (mut ended, mut room) = (Vec::new(), 0..SETTLED_IN_HOSTS);
        for command in self.commands.iter().rev().filter(|command| command.is_settled) {
            let is_kept = self.keeper(command).is_some_and(|it| it.coverage != Coverage::Ended);
            if !is_kept || (command.keeper.is_none() && room.next().is_none()) {
                ended.push(command.key().clone());
            }
        }
        ended.iter().for_each(|key| self.announcements.forget(key));
        self.commands.retain(|command| !ended.contains(command.key()));
    }

    /// The unprotected files of which a session has not heard yet.
    pub(super) fn news_of_unprotected(
        &mut self,
        session: &str,
        mut paths: Vec<WorkspacePath>,
    ) -> Vec<WorkspacePath> {
        paths.retain(|path| self.told.insert((session.to_owned(), path.clone())));
        paths
    }
}
