//! One command, from its start until its last process has ended.

use std::{sync::Arc, time::Duration};

use onepen_protocol::{
    WallMs, WorkspacePath,
    command::{BeginCommand, CommandInfo, Coverage, FOREGROUND, Sort},
};
use serde::{Deserialize, Serialize};

use crate::shell::{
    attribution::{Key, Profile, Writer},
    report::Outcome,
    text::{GitUse, Text},
};

/// A command has the tree to itself for this long, which is all that a short one needs.
const HEAD_START: Duration = Duration::from_millis(500);
/// What PowerShell needs to get ready, on top of that.
const SLOW_START: Duration = Duration::from_secs(1);
/// After a restart, the client of a running command shows itself well within this.
const RETURN_WITHIN: Duration = Duration::from_secs(3);
/// A keeper reports every second or two. Soon after this it gives up on a coordinator that does not
/// answer, and lets writes through.
const KEEPER_SILENCE: Duration = Duration::from_millis(3_500);
/// A detached command whose end has not been reported by then has lost its host.
const SECOND_HOOK_WITHIN: Duration = Duration::from_secs(15 * 60);

/// What the journal keeps of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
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
}

#[derive(Clone, Copy)]
pub(super) struct Keeper {
    pub connection: u64,
    pub coverage: Coverage,
    pub heard: Duration,
}

impl Keeper {
    /// What it can be trusted to have announced.
    pub(super) fn coverage(&self, now: Duration) -> Coverage {
        match self.coverage {
            Coverage::Whole if now.saturating_sub(self.heard) > KEEPER_SILENCE => Coverage::Partial,
            coverage => coverage,
        }
    }
}

pub(super) struct Command {
    pub record: Record,
    pub profile: Arc<Profile>,
    /// Its caller has the result. A traced one may still have children.
    pub is_settled: bool,
    /// While its connection is open.
    pub keeper: Option<Keeper>,
    /// Its runs of git, outermost first, each with its shim's connection and its start.
    pub git_runs: Vec<(u64, GitUse, Duration)>,
    /// When its caller first asked to have it settled, also on the clock that stamps files.
    pub ended: Option<(Duration, WallMs)>,
    /// The files that its settling has yet to read.
    pub unread: Vec<WorkspacePath>,
    /// An earlier coordinator began it, and it has not shown itself since.
    is_unheard_of: bool,
    /// How old it was at which time of the monotonic clock.
    was: (Duration, Duration),
    connections: Vec<u64>,
    /// When it counts as dead, unless a connection comes first.
    deadline: Option<Duration>,
}

impl Command {
    /// `root` is the workspace's. The command's whole text goes no further than its profile.
    pub(super) fn new(mut record: Record, family: String, root: &str, now: Duration) -> Self {
        let (text, begin) = (record.begin.text.take(), &record.begin);
        let text = match begin.sort {
            Sort::Shell | Sort::Server | Sort::Tool => text.as_ref().unwrap_or(&begin.label),
            Sort::Agent | Sort::Host => "",
        };
        let profile = Profile {
            key: record.key.clone(),
            family,
            sort: begin.sort,
            text: Text::new(text, root, begin.folder.as_deref()),
            seq: record.seq,
            began: record.stamped,
            head_start_ends: record.stamped + head_start(begin).as_millis() as WallMs,
        };
        Self {
            record,
            profile: Arc::new(profile),
            is_settled: false,
            keeper: None,
            git_runs: Vec::new(),
            ended: None,
            unread: Vec::new(),
            is_unheard_of: false,
            was: (Duration::ZERO, now),
            connections: Vec::new(),
            deadline: None,
        }
    }

    /// For a command that an earlier coordinator began.
    pub(super) fn resumed(self, wall: WallMs) -> Self {
        let (age, now) = ((wall - self.record.started).max(0) as u64, self.was.1);
        let (was, deadline) = ((Duration::from_millis(age), now), Some(now + RETURN_WITHIN));
        Self { was, deadline, is_unheard_of: true, ..self }
    }

    pub(super) fn key(&self) -> &Key {
        &self.record.key
    }

    pub(super) fn writer(&self) -> Writer {
        Writer { command: self.profile.clone(), git: None }
    }

    pub(super) fn age(&self, now: Duration) -> Duration {
        self.was.0 + now.saturating_sub(self.was.1)
    }

    /// What is left of the time in which it has the tree to itself.
    pub(super) fn head_start_left(&self, now: Duration) -> Duration {
        head_start(&self.record.begin).saturating_sub(self.age(now))
    }

    /// Nothing would ever end a detached command whose second hook does not come.
    pub(super) fn is_alone(&self) -> bool {
        self.record.begin.alone && !self.record.begin.detached
    }

    /// Whether it is expected to end soon, so that others may wait for it.
    pub(super) fn is_foreground(&self, now: Duration) -> bool {
        let takes_turn = !self.is_settled && takes_turn(&self.record.begin);
        takes_turn && (self.is_alone() || self.age(now) < FOREGROUND)
    }

    /// Whether a write at this time may be its own, if that was not traced.
    pub(super) fn may_have_written(&self, changed: WallMs) -> bool {
        let is_early = changed - self.record.stamped <= FOREGROUND.as_millis() as WallMs;
        match self.record.begin.sort {
            _ if self.is_settled || self.record.begin.background => false,
            Sort::Host => false,
            Sort::Server => is_early,
            // Nobody knows when a command ended that died along with its coordinator.
            Sort::Shell | Sort::Tool | Sort::Agent => is_early || !self.is_unheard_of,
        }
    }

    pub(super) fn git_run(&self) -> Option<GitUse> {
        self.git_runs.first().map(|(_, git, _)| *git)
    }

    pub(super) fn attach(&mut self, connection: u64) {
        (self.deadline, self.is_unheard_of) = (None, false);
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
        match self.record.begin.detached {
            _ if self.is_settled => false,
            true => self.age(now) >= SECOND_HOOK_WITHIN,
            false => self.deadline.is_some_and(|deadline| deadline <= now),
        }
    }

    pub(super) fn info(&self, now: Duration) -> CommandInfo {
        CommandInfo {
            id: self.record.key.id.clone(),
            session: self.record.name.clone(),
            label: self.record.begin.label.clone(),
            seconds: self.age(now).as_secs(),
            alone: self.record.begin.alone,
            background: !self.is_foreground(now),
        }
    }
}

pub(super) fn takes_turn(begin: &BeginCommand) -> bool {
    !begin.background && matches!(begin.sort, Sort::Shell | Sort::Tool)
}

fn head_start(begin: &BeginCommand) -> Duration {
    // A test of what counts within it must not depend on how quick its machine is.
    #[cfg(debug_assertions)]
    if std::env::var_os("ONEPEN_TEST_LONG_HEAD_START").is_some() {
        return Duration::from_secs(20);
    }
    match begin.sort {
        Sort::Agent | Sort::Host => Duration::ZERO,
        _ if begin.slow_start => HEAD_START + SLOW_START,
        _ => HEAD_START,
    }
}
