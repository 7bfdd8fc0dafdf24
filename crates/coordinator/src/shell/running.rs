//! The running commands and those that wait for the tree, as plain values.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use onepen_protocol::{
    WallMs, WorkspacePath,
    command::{BeginCommand, CommandInfo, FOREGROUND},
    limits,
};
use serde::{Deserialize, Serialize};

use crate::{settling::Touch, shell::report::Outcome};

/// A command has the tree to itself for this long, which is all that a short one needs.
pub(super) const HEAD_START: Duration = Duration::from_millis(500);
/// A file that has not changed for this long is taken to be whole. No call waits much longer.
pub(super) const STILL: Duration = Duration::from_secs(1);
/// After a restart, the client of a running command shows itself well within this.
const RETURN_WITHIN: Duration = Duration::from_secs(3);
/// A detached command whose end has not been reported by then has lost its host.
const SECOND_HOOK_WITHIN: Duration = Duration::from_secs(15 * 60);
/// A waiter asks several times a second. One that has stopped must not hold up the line.
const WAITER_SILENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Key {
    pub session: String,
    pub id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Command {
    pub key: Key,
    /// Its session's name.
    pub name: String,
    pub begin: BeginCommand,
    /// Changes with a higher `seq` came while it ran.
    pub seq: u64,
    pub started: WallMs,
    /// As `started`, on the clock that stamps files.
    pub stamped: WallMs,
    pub outcome: Outcome,
    /// It is settled, and may still run.
    #[serde(skip)]
    pub background: bool,
    /// How old it was at which time of the monotonic clock.
    #[serde(skip)]
    was: (Duration, Duration),
    #[serde(skip)]
    connections: Vec<u64>,
    /// When it counts as dead, unless a connection comes first.
    #[serde(skip)]
    deadline: Option<Duration>,
}

impl Command {
    pub(super) fn new(
        key: Key,
        name: &str,
        begin: BeginCommand,
        seq: u64,
        (now, wall): (Duration, WallMs),
        stamped: WallMs,
    ) -> Self {
        Self {
            key,
            name: name.to_owned(),
            background: begin.background,
            begin,
            seq,
            started: wall,
            stamped,
            outcome: Outcome::default(),
            was: (Duration::ZERO, now),
            connections: Vec::new(),
            deadline: None,
        }
    }

    fn age(&self, now: Duration) -> Duration {
        self.was.0 + now.saturating_sub(self.was.1)
    }

    /// Nothing would ever end a detached command whose second hook does not come.
    pub(super) fn is_alone(&self) -> bool {
        self.begin.alone && !self.begin.detached
    }

    pub(super) fn attach(&mut self, connection: u64) {
        self.deadline = None;
        if !self.connections.contains(&connection) {
            self.connections.push(connection);
        }
    }

    pub(super) fn detach(&mut self, connection: u64, now: Duration) {
        if self.connections == [connection] {
            self.deadline = Some(now);
        }
        self.connections.retain(|other| *other != connection);
    }

    pub(super) fn is_abandoned(&self, now: Duration) -> bool {
        match self.begin.detached {
            true => self.age(now) >= SECOND_HOOK_WITHIN,
            false => self.deadline.is_some_and(|deadline| deadline <= now),
        }
    }

    pub(super) fn outstays(&self, now: Duration) -> bool {
        !self.background && !self.is_alone() && self.age(now) >= FOREGROUND
    }

    pub(super) fn info(&self, now: Duration) -> CommandInfo {
        CommandInfo {
            id: self.key.id.clone(),
            session: self.name.clone(),
            label: self.begin.label.clone(),
            seconds: self.age(now).as_secs(),
            alone: self.begin.alone,
            background: self.background,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ScanReason<'a> {
    /// A command is about to start.
    Begin,
    /// This command has ended, or is becoming background.
    End(&'a Key),
    /// This background command has ended.
    LateEnd(&'a Key),
    /// A tool call needs the file.
    Touch(Touch),
    /// The last coordinator left commands unsettled.
    Restart,
    /// Only background commands run.
    Idle,
}

impl ScanReason<'_> {
    /// Whether to put back now. A command that still runs may have set work aside for a moment.
    pub(super) fn is_final_for(self, command: &Key) -> bool {
        matches!(self, Self::Touch(Touch::Write) | Self::Restart)
            || self == ScanReason::End(command)
    }
}

/// The command that answers for a change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Attribution {
    pub command: Key,
    /// The ids of the other sessions whose commands were running too.
    pub others: Vec<String>,
}

/// A change that would be put back, and that its command may yet take back itself.
#[derive(Clone)]
pub(super) struct Deferred {
    pub author: Attribution,
    /// The commit from which the file's last known version differs.
    pub head: Option<String>,
}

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
    /// An earlier coordinator left commands unsettled, and the tree was not looked at since.
    pub resumed: bool,
    pub unread: Option<Unread>,
    pub deferred: BTreeMap<WorkspacePath, Deferred>,
    /// Which session was told of which unprotected file.
    told: HashSet<(String, WorkspacePath)>,
    /// The folder of the `git` shim, once that was tried.
    pub git_shim: Option<Option<String>>,
}

impl RunningCommands {
    pub(super) fn resume(mut commands: Vec<Command>, (now, wall): (Duration, WallMs)) -> Self {
        commands.sort_by_key(|command| command.stamped);
        for command in &mut commands {
            command.was = (Duration::from_millis((wall - command.started).max(0) as u64), now);
            command.deadline = Some(now + RETURN_WITHIN);
        }
        Self { resumed: !commands.is_empty(), commands, ..Self::default() }
    }

    pub(super) fn command(&mut self, key: &Key) -> Option<&mut Command> {
        self.commands.iter_mut().find(|command| command.key == *key)
    }

    pub(super) fn find(&self, chosen: impl Fn(&Command) -> bool) -> Option<Key> {
        self.commands.iter().find(|command| chosen(command)).map(|command| command.key.clone())
    }

    pub(super) fn foreground(&self) -> impl DoubleEndedIterator<Item = &Command> {
        self.commands.iter().filter(|command| !command.background)
    }

    /// The commands that keep this one from starting, and how long it is worth waiting before
    /// asking again. `None` if it is this one's turn.
    pub(super) fn obstacles(
        &mut self,
        key: &Key,
        begin: &BeginCommand,
        now: Duration,
    ) -> Option<(Vec<CommandInfo>, Duration)> {
        if begin.background {
            return None;
        }
        let outer =
            self.foreground().find(|command| begin.inside.as_ref() == Some(&command.key.id));
        let (is_inside, outer) = (outer.is_some(), outer.map(|command| command.key.clone()));
        let rivals = self.foreground().filter(|command| {
            command.key.session != key.session && outer.as_ref() != Some(&command.key)
        });
        let rivals: Vec<_> = rivals
            .filter(|command| begin.alone || command.is_alone() || command.age(now) < HEAD_START)
            .collect();
        let head_start =
            rivals.iter().filter_map(|command| HEAD_START.checked_sub(command.age(now))).max();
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
        (is_behind || !on.is_empty())
            .then(|| (on, head_start.filter(|left| !left.is_zero()).unwrap_or(limits::WAIT_SLICE)))
    }

    pub(super) fn admit(&mut self, command: Command) {
        self.line.retain(|(key, _)| *key != command.key);
        self.commands.push(command);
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
