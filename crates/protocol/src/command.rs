//! Shell commands: the checkpoint before one, and the settling after it.
//!
//! The coordinator never runs a command. A client calls `beginCommand` until it says `started`,
//! runs the command itself, and calls `settleCommand`. In between, a keeper may announce the
//! command's writes, and the git shim its runs of git.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Done, WorkspacePath, method};

/// A command that has run for this long is in the background: nobody waits for it.
pub const FOREGROUND: Duration = Duration::from_secs(30);
/// Holds the id of the command that a process runs under.
pub const COMMAND_VARIABLE: &str = "ONEPEN_COMMAND";
/// Holds the id of the command of [`Sort::Host`] that a process runs under.
pub const HOST_VARIABLE: &str = "ONEPEN_TRACED_HOST";
/// Holds the name of the session that a process acts for.
pub const SESSION_VARIABLE: &str = "ONEPEN_SESSION";
/// The last name of [`Started::git_shim`], by which the `git` shim finds itself on `PATH`.
pub const GIT_SHIM_FOLDER: &str = "onepen-git-shim";

/// Checkpoints the tree and takes a turn at it, for the caller's session or for a person. It
/// blocks for one short slice; a call with the same id keeps its place, or finds it started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BeginCommand {
    /// Chosen by the caller, and never used again.
    pub id: String,
    /// What runs, for people.
    pub label: String,
    /// All of the command's text, if the label is not that. The paths that it names are evidence
    /// of who wrote them. It is not kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The absolute working folder, if it may not be the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(default)]
    pub sort: Sort,
    /// Its shell needs a while to get ready, as PowerShell does.
    #[serde(default)]
    pub slow_start: bool,
    /// Keeps every other session's commands out, and never becomes background.
    #[serde(default)]
    pub alone: bool,
    /// It runs outside the tree, so it takes no turn and is background from the start.
    #[serde(default)]
    pub background: bool,
    /// The command outlives this connection, as between two hooks. Otherwise a connection that
    /// closes ends the command, which is then settled.
    #[serde(default)]
    pub detached: bool,
    /// The id of the command that runs this one, which it never waits for.
    #[serde(default)]
    pub inside: Option<String>,
}
method!("beginCommand": BeginCommand => Begun);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sort {
    #[default]
    Shell,
    /// The host has started it in the background, as it does a dev server.
    Server,
    /// A call of another MCP server's tool, which may write from anywhere.
    Tool,
    /// A whole agent, whose own commands are unknown.
    Agent,
    /// A traced host, whose hooks begin its commands inside this one.
    Host,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Begun {
    Started(Started),
    /// The checkpoint has read `done` of `total` files. Call again.
    Reading {
        done: usize,
        total: usize,
    },
    /// These commands have the tree. Call again.
    Waiting {
        on: Vec<CommandInfo>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    /// Lines for the caller, such as files that are too large to protect.
    pub notes: Vec<String>,
    /// The roots of work trees inside this one, which have coordinators of their own.
    pub nested: Vec<WorkspacePath>,
    /// A folder to put first on the command's `PATH`. It holds the `git` shim.
    pub git_shim: Option<String>,
    /// The command should be traced, where that is possible.
    #[serde(default)]
    pub trace: bool,
}

/// Says which of a command's writes are announced on this connection from now on. If the
/// connection closes, none are. While it is open, the command outlasts its settling.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TraceCommand {
    pub id: String,
    pub coverage: Coverage,
    /// Nothing of the command has run yet.
    #[serde(default)]
    pub starts: bool,
}
method!("traceCommand": TraceCommand => Done);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Coverage {
    Whole,
    /// One of its processes can write unseen.
    Partial,
    /// It has no process left.
    Ended,
}

/// Announces the writes of one system call, which waits for the reply. By then whatever others
/// have left at these paths is on record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnnounceWrites {
    /// The command that is traced on this connection.
    pub id: String,
    pub writer: Writer,
    pub writes: Vec<Announced>,
}
method!("announceWrites": AnnounceWrites => Admitted);

/// The process that writes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Writer {
    /// Its [`COMMAND_VARIABLE`], which may name a command inside the traced one.
    pub command: Option<String>,
    /// The id of its session, where a traced host gives its commands that.
    pub session: Option<String>,
    pub is_git: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Announced {
    pub path: WorkspacePath,
    pub kind: WriteKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WriteKind {
    /// The file is opened for writing.
    Open,
    /// The name is removed, or a file is moved to it or from it.
    Move,
    /// The file gets another mode or length, or is made as a link.
    Alter,
    /// A folder is moved to or from this name.
    MoveFolder,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Admitted {
    /// The call must fail. The command's report says why.
    pub refused: bool,
    /// Folders around these paths in which no write needs announcing.
    pub unwatched: Vec<WorkspacePath>,
}

/// Says that a command starts a git that may change files. The run lasts until `endGit` on this
/// connection, or until it closes. It waits briefly for other commands' runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BeginGit {
    pub command: String,
    /// Git's own command, such as `checkout`.
    pub verb: String,
}
method!("beginGit": BeginGit => GitBegun);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitBegun {
    /// The files of which no copy is kept.
    pub unprotected: Vec<WorkspacePath>,
    /// As [`Started::nested`].
    pub nested: Vec<WorkspacePath>,
}

/// Ends this connection's run of git, and judges what it has changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndGit {}
method!("endGit": EndGit => Done);

/// Ends a command: records what it changed, and puts back what it may not change. A retry gives
/// the same report, and an id that never started gives an empty one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettleCommand {
    pub id: String,
}
method!("settleCommand": SettleCommand => Settled);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settled {
    /// The settling goes on, with about `left` files, and the other fields are empty. Call again.
    pub pending: bool,
    #[serde(default)]
    pub left: usize,
    /// The ids of the changes that record the command's effects.
    pub changes: Vec<String>,
    /// Something was put back, or should have been. The caller reports a failure.
    pub overruled: bool,
    /// Lines for whoever ran the command: what was put back, whose it was, and what to do.
    pub report: Vec<String>,
    /// As [`Started::nested`].
    pub nested: Vec<WorkspacePath>,
}

/// Lists the commands that run now, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListCommands {}
method!("listCommands": ListCommands => Commands);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commands {
    pub commands: Vec<CommandInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandInfo {
    pub id: String,
    /// The session's name.
    pub session: String,
    pub label: String,
    pub seconds: u64,
    pub alone: bool,
    /// Nobody waits for it.
    pub background: bool,
}

/// Lists the guarded work of every session but the caller's and its subagents'.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListGuardedWork {}
method!("listGuardedWork": ListGuardedWork => GuardedWork);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GuardedWork {
    pub files: Vec<GuardedFile>,
    /// A merge, a rebase or a cherry-pick waits to be finished.
    pub git_is_stopped: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuardedFile {
    pub path: WorkspacePath,
    /// The owners' names.
    pub sessions: Vec<String>,
}
